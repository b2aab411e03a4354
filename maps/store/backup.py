"""A backup of a store: a copy that is checked before it takes its place, and never takes that of other rows."""

import math
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, func, select

from crabcore import file_kinds
from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import refuse_overwrites, refuse_replacement, scratch_place, sync_folder
from crabcore.progress import Progress, silent
from crabcore.translation import Message, tr
from maps.store import schema
from maps.store.database import reading
from maps.store.feed_runs import list_runs
from maps.store.live_copy import copy_file, copy_server
from maps.store.location import Db, StoreLocation

SPARE_BYTES = 200_000_000
"""What a copy on the store's own disk leaves free, for the rows of the nights to come."""
_SCRATCH_PREFIX = ".crabmap-backup-"
_GROWTH = 1.05


@dataclass(frozen=True)
class BackupSummary:
    """The size of a backup, and how much it holds."""

    size_bytes: int
    surveys: int
    feedings: int


def write_backup(
    db: Db, out: str | os.PathLike[str], progress: Progress = silent, spare_bytes: float = SPARE_BYTES
) -> BackupSummary:
    """Copy a store to a SQLite file. If that is on the store's own disk, `spare_bytes` are left free."""
    if not (named := StoreLocation.of(out).path):
        raise CrabmapError(Code.OUTPUT_REFUSED, tr("a backup is a file; `crabmap merge` copies a store to a server"))
    target = named.resolve()
    _refuse_loss(named, db)
    with checked_copy(db, target.parent, progress, spare_bytes) as (copy, summary):
        with copy.open("rb+") as file:
            os.fsync(file.fileno())
        _refuse_loss(named, db, copy)  # again, since it may have gained rows meanwhile
        target.parent.mkdir(parents=True, exist_ok=True)
        copy.replace(target)
        sync_folder(target.parent)
    return summary


@contextmanager
def checked_copy(
    db: Db, folder: Path, progress: Progress = silent, spare_bytes: float = SPARE_BYTES
) -> Iterator[tuple[Path, BackupSummary]]:
    """Yield a scratch copy of a store on the disk of `folder`. It is removed when the block ends."""
    store = StoreLocation.of(db).path
    with _scratch_folder(scratch_place(folder)) as scratch:
        _check_room(db, scratch, spare_bytes)
        copy = scratch / "copy.db"
        try:
            counts = copy_file(store, copy, progress) if store else copy_server(db, copy, progress)
            counts = _verify(copy, db, counts, progress)
        except sqlite3.Error as error:
            message = tr("cannot back up {store}: {cause}", store=StoreLocation.of(db), cause=Message(str(error), {}))
            raise CrabmapError(Code.STORE_UNUSABLE, message) from error
        yield copy, BackupSummary(copy.stat().st_size, counts["survey"], counts.get("feeding", 0))


def remove_leftovers(folder: Path) -> None:
    """Remove the scratch copies that a power cut left in a folder. One that is being made is locked, and stays."""
    for scratch in folder.glob(f"{_SCRATCH_PREFIX}*") if os.name == "posix" else []:
        with suppress(OSError), _locked(scratch):
            if any(scratch.iterdir()):  # an empty one may not have been locked yet
                shutil.rmtree(scratch)


@contextmanager
def _scratch_folder(place: Path) -> Iterator[Path]:
    remove_leftovers(place)
    with tempfile.TemporaryDirectory(dir=place, prefix=_SCRATCH_PREFIX) as scratch, ExitStack() as stack:
        if os.name == "posix":
            with suppress(OSError):  # a network disk may have no locks, and then nothing is removed from it
                stack.enter_context(_locked(Path(scratch)))
        yield Path(scratch)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    import fcntl  # Windows has none

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def _check_room(db: Db, scratch: Path, spare_bytes: float) -> None:
    store = StoreLocation.of(db).path
    with reading(db) as connection:
        if store:
            shares_disk = store.stat().st_dev == scratch.stat().st_dev
            needed_bytes = _GROWTH * store.stat().st_size + shares_disk * spare_bytes
        else:
            needed_bytes = sum(connection.scalar(select(func.pg_table_size(name))) for name in schema.metadata.tables)
    free_bytes = shutil.disk_usage(scratch).free
    if free_bytes < needed_bytes:
        message = tr(
            "the backup needs {needed_mb:,.0f} MB free, and {folder} has {free_mb:,.0f} MB; "
            "use `crabmap backup` with --out on another disk",
            needed_mb=math.ceil(needed_bytes / 1e6),
            folder=scratch.parent,
            free_mb=free_bytes // 1e6,
        )
        raise CrabmapError(Code.DISK_UNUSABLE, message)


def _verify(copy: Path, db: Db, expected: dict[str, int], progress: Progress) -> dict[str, int]:
    """Check the copy's structure, its references and its numbers of rows, and return those."""
    counts = {}
    with closing(sqlite3.connect(copy)) as connection:
        tables = [name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        done = 0
        for name in (name for name in tables if name in schema.metadata.tables):
            progress(tr("Checking the copy"), done / sum(expected.values()))
            is_sound = connection.execute(f"PRAGMA integrity_check({name})").fetchone() == ("ok",)
            has_orphan = connection.execute(f"PRAGMA foreign_key_check({name})").fetchone()
            (counts[name],) = connection.execute(f"SELECT count(*) FROM {name}").fetchone()
            is_short = counts[name] != expected.get(name, counts[name]) and _has_lost_rows(db, name, connection)
            if not is_sound or has_orphan or is_short:
                why = tr("its table {table} cannot be copied whole; keep your earlier backups", table=name)
                message = tr("{path} is damaged: {why}", path=StoreLocation.of(db), why=why)
                raise CrabmapError(Code.FILE_UNREADABLE, message)
            done += expected.get(name, 0)
    return counts


def _has_lost_rows(db: Db, name: str, copy: sqlite3.Connection) -> bool:
    """Rowids with holes mean damage, or that somebody deleted rows. The store's index tells which."""
    if not StoreLocation.of(db).path:
        return True
    count, last = copy.execute(f"SELECT count(*), max(rowid) FROM {name}").fetchone()
    query = f"SELECT (SELECT count(*) FROM main.{name}) - (SELECT count(*) FROM main.{name} WHERE rowid > ?)"
    with reading(db) as connection:
        return bool(connection.exec_driver_sql(query, (last,)).scalar() != count)


def _refuse_loss(out: Path, db: Db, copy: Path | None = None) -> None:
    """Refuse to replace anything but a store whose rows are all in the copy, or in `db` while there is none."""
    location = StoreLocation.of(db)
    if location.path and out.exists() and location.path.exists() and out.samefile(location.path):
        message = tr("{path} is the store itself; choose another name", path=out)
        raise CrabmapError(Code.OUTPUT_REFUSED, message)
    if out.is_file() and file_kinds.kind_of(out) is file_kinds.DATABASE:
        _refuse_other_store(out, copy or db)
    elif out.is_file() and out.stat().st_size:
        message = tr(
            "{path} is {kind}, which would be lost; choose another name", path=out, kind=tr("a file of another kind")
        )
        raise CrabmapError(Code.OUTPUT_REFUSED, message)
    else:
        refuse_overwrites([out], [location.cache_path])
        refuse_replacement(out, out)
    for journal in (Path(f"{out.resolve()}-{ending}") for ending in ("journal", "wal")):
        if journal.exists() and journal.stat().st_size:  # SQLite would play it into the backup
            message = tr("{path} is the journal of another store of that name; choose another name", path=journal)
            raise CrabmapError(Code.OUTPUT_REFUSED, message)


def _refuse_other_store(out: Path, db: Db) -> None:
    with reading(db) as connection:
        own = _holdings(connection)
    try:
        with reading(out) as connection:
            other = _holdings(connection)
    except CrabmapError as error:
        message = tr("{path} would be lost, so choose another name: {error}", path=out, error=error)
        raise CrabmapError(Code.OUTPUT_REFUSED, message) from error
    if any(own.get(key, -1) < last_seq for key, last_seq in other.items()):
        message = tr(
            "{path} is a store with rows that this one lacks; choose another name, or join them with `crabmap merge`",
            path=out,
        )
        raise CrabmapError(Code.OUTPUT_REFUSED, message)


def _holdings(connection: Connection) -> dict[tuple[str, str], int]:
    """Each id by its table, and how far each survey's and each run's rows go. It reads no long table."""
    held = {("feed", run_id): seq for run_id, seq in list_runs(connection).items()}
    for name, table in schema.metadata.tables.items():
        if "id" in table.c:
            held |= {(name, row_id): 0 for row_id in connection.scalars(select(table.c.id))}
    survey_id = schema.survey.c.id
    for table in (schema.effort, schema.gap):
        last_seq = select(func.coalesce(func.max(table.c.seq), -1)).where(table.c.survey_id == survey_id)
        held |= {
            (table.name, row[0]): row[1] for row in connection.execute(select(survey_id, last_seq.scalar_subquery()))
        }
    return held
