"""Copying a store into a SQLite file as it stood at one moment, without holding up a loop that writes to it.

A reader of a SQLite store blocks its writer, and SQLite's own backup starts again at every write. But rows are only
added, except in three tables. So the rows are copied in order, in short transactions, and the transaction that
finds nothing more to add also brings those three up to date.
"""

import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from sqlalchemy import JSON, Column, ColumnElement, MetaData, NullPool, Text, cast, create_engine, event, func, select

from crabcore.progress import Progress
from crabcore.translation import tr
from maps.store import schema
from maps.store.database import VERSION_TABLE, reading_unchecked
from maps.store.location import Db, StoreLocation

_LOCK_WAIT_S = 60
_TURN_S = 0.1
"""How long the store is held at a time. The loop waits a second for it."""
_ROWS_AT_ONCE = 2000
_PLANS_AT_ONCE = 10
_FEW_SURVEYS = 2
_REWRITTEN = ("footage", "supersession", VERSION_TABLE)
"""The short tables whose rows change. A survey's pictures change too, but only as it gains effort or gaps."""
_SCRATCH = ("PRAGMA main.journal_mode = OFF", "PRAGMA main.synchronous = OFF")
_COPYING = tr("Copying the store")


def copy_file(store: Path, copy: Path, progress: Progress) -> dict[str, int]:
    """Copy a SQLite store, in its own format. Returns how many rows each table should have."""

    def between_turns(done: float) -> None:
        # Gigabytes that waited in memory for the disk would hold up the loop's own writes, and the feeder's ledger.
        with copy.open("rb+") as file:
            os.fsync(file.fileno())
        progress(_COPYING, done)

    while True:
        copy.unlink(missing_ok=True)
        with closing(sqlite3.connect(copy.absolute().as_uri(), _LOCK_WAIT_S, isolation_level=None, uri=True)) as both:
            for statement in _SCRATCH:
                both.execute(statement)
            both.execute("ATTACH ? AS store", [f"{store.absolute().as_uri()}?mode=rw"])  # which never makes a file
            if counts := _FileCopier(both).run(between_turns):
                return counts


class _FileCopier:
    """The copy as `main`, and the store as `store`, on one connection, so that no row passes through Python."""

    def __init__(self, both: sqlite3.Connection) -> None:
        self._both = both
        self._columns: dict[str, str] = {}
        self._reached: dict[str, int] = {}
        """The last rowid that was copied, for each table that only grows."""
        self._stale: set[str] = set()
        """The surveys whose pictures are still to be copied."""
        self._turn_ends_s = 0.0

    def run(self, between_turns: Callable[[float], None]) -> dict[str, int] | None:
        """None if the store was migrated or vacuumed meanwhile, which changes its tables or its rowids."""
        layout = None
        counts = None
        while not counts:
            self._both.execute("BEGIN")
            now = self._scalar("PRAGMA store.schema_version")
            if layout is None:
                self._make_tables()
            elif now != layout:
                return None
            layout = now
            self._turn_ends_s = time.monotonic() + _TURN_S
            if self._add_rows() and self._renew_pictures():
                counts = self._finish()
            self._both.execute("COMMIT")
            between_turns(min(self._scalar("PRAGMA main.page_count") / self._scalar("PRAGMA store.page_count"), 1))
        return counts

    def _make_tables(self) -> None:
        query = "SELECT type, name, sql FROM store.sqlite_master WHERE sql NOT NULL AND name NOT GLOB 'sqlite_*'"
        for kind, name, statement in self._both.execute(f"{query} AND type != 'trigger' ORDER BY rowid").fetchall():
            self._both.execute(statement)
            if kind == "table":
                columns = self._both.execute("SELECT name FROM pragma_table_info(?, 'store')", [name])
                self._columns[name] = ", ".join(_quoted(column) for (column,) in columns)
        self._reached = {name: 0 for name in self._columns if name not in (*_REWRITTEN, "picture")}

    def _add_rows(self) -> bool:
        """Whether all rows have been added. A turn ends only where more may be left, so a slow copy ends too."""
        for name in self._reached:
            limit = _PLANS_AT_ONCE if name == "feeding" else _ROWS_AT_ONCE
            while self._add_some(name, limit) == limit:
                if time.monotonic() > self._turn_ends_s:
                    return False
        return True

    def _add_some(self, name: str, limit: int) -> int:
        table = _quoted(name)
        columns = f"rowid, {self._columns[name]}"
        reached = self._reached[name]
        rows = f"SELECT {columns} FROM store.{table} WHERE rowid > ? ORDER BY rowid LIMIT ?"
        count = self._both.execute(f"INSERT INTO main.{table} ({columns}) {rows}", [reached, limit]).rowcount
        if count:
            self._reached[name] = self._scalar(f"SELECT max(rowid) FROM main.{table}")
        if count and name in ("effort", "gap"):
            grown = self._both.execute(f"SELECT DISTINCT +survey_id FROM main.{table} WHERE rowid > ?", [reached])
            self._stale.update(survey_id for (survey_id,) in grown)
        return count

    def _renew_pictures(self) -> bool:
        while self._stale:
            survey_id = self._stale.pop()
            self._both.execute("DELETE FROM main.picture WHERE survey_id = ?", [survey_id])
            self._both.execute("INSERT INTO main.picture SELECT * FROM store.picture WHERE survey_id = ?", [survey_id])
            if len(self._stale) > _FEW_SURVEYS and time.monotonic() > self._turn_ends_s:
                return False
        return True

    def _finish(self) -> dict[str, int]:
        counts = {name: self._scalar(f"SELECT count(*) FROM store.{name}") for name in _REWRITTEN}
        for name in _REWRITTEN:
            self._both.execute(f"INSERT INTO main.{name} SELECT * FROM store.{name}")
        return counts | self._reached

    def _scalar(self, query: str) -> int:
        return int(self._both.execute(query).fetchone()[0])


def copy_server(db: Db, copy: Path, progress: Progress) -> dict[str, int]:
    """Like `copy_file`, for PostgreSQL, where one long reader holds up nobody."""
    tables = MetaData()

    @event.listens_for(tables, "column_reflect")
    def portable(inspector: object, table: object, column: dict) -> None:
        column["type"] = column["type"].as_generic()

    def as_stored(column: Column) -> ColumnElement:
        return cast(column, Text) if isinstance(column.type, JSON) else column

    with reading_unchecked(db, _LOCK_WAIT_S) as origin:
        ours = {VERSION_TABLE, *schema.metadata.tables}
        tables.reflect(origin, only=lambda name, _: name in ours)
        tables.create_all(create_engine(StoreLocation.of(copy).url, poolclass=NullPool))
        counts = {
            name: origin.scalar(select(func.count()).select_from(each)) or 0 for name, each in tables.tables.items()
        }
        done = 0
        with closing(sqlite3.connect(copy)) as target:
            for statement in _SCRATCH:
                target.execute(statement)
            for table in tables.sorted_tables:
                at_once = 10 * _PLANS_AT_ONCE if table.name in ("feeding", "picture") else 10 * _ROWS_AT_ONCE
                query = select(*map(as_stored, table.c)).order_by(*table.primary_key)
                insert = f"INSERT INTO {table.name} VALUES ({', '.join('?' * len(table.c))})"
                for rows in origin.execute(query.execution_options(yield_per=at_once)).partitions():
                    target.executemany(insert, rows)
                    done += len(rows)
                    progress(_COPYING, done / sum(counts.values()))
            target.commit()
    return counts


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
