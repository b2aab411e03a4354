"""Opening a store: one transaction, in the current format, or a one-line refusal."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import URL, Connection, NullPool, create_engine, event, inspect
from sqlalchemy.exc import DBAPIError

from crabcore.errors import CrabmapError

VERSION_TABLE = "crabmap_version"
"""Not Alembic's usual name, so that another program's Alembic database is never taken for a store."""
_LOCK_WAIT_S = 30


@contextmanager
def reading(db: Path) -> Iterator[Connection]:
    """A consistent view of an existing store."""
    _refuse_url(db)
    if not db.exists():
        raise CrabmapError(f"there is no store at {db}; `crabmap replay` makes one")
    with _transaction(db, "BEGIN") as connection:
        if _revision(connection, db) is None:
            raise CrabmapError(f"{db} holds no survey yet")
        _upgrade(connection)
        yield connection


@contextmanager
def writing(db: Path) -> Iterator[Connection]:
    """All that is written commits together or not at all. The store is made if need be."""
    _refuse_url(db)
    db.parent.mkdir(parents=True, exist_ok=True)
    with _transaction(db, "BEGIN IMMEDIATE") as connection:
        _revision(connection, db)
        _upgrade(connection)
        yield connection


def check_writable(db: Path) -> None:
    """Refuse now what `writing` would refuse after an hour's work. Nothing is made or changed."""
    _refuse_url(db)
    if db.exists():
        if not os.access(db, os.W_OK):
            raise CrabmapError(f"the store {db} is read-only")
        with _transaction(db, "BEGIN") as connection:
            _revision(connection, db)


def _refuse_url(db: Path) -> None:
    if re.match(r"\w\w+:[/\\]", str(db)):  # else any password in it would end up in a folder name or a message
        raise CrabmapError("the store must be a SQLite file's path, not a URL")


@contextmanager
def _transaction(db: Path, begin: str) -> Iterator[Connection]:
    engine = create_engine(
        URL.create("sqlite", database=str(db.absolute())),
        poolclass=NullPool,
        connect_args={"timeout": _LOCK_WAIT_S},
    )

    @event.listens_for(engine, "connect")
    def configure(driver: sqlite3.Connection, _: object) -> None:
        driver.isolation_level = None  # left to itself, the driver runs reads and CREATE outside any transaction
        driver.execute("PRAGMA foreign_keys = ON")
        driver.execute("PRAGMA synchronous = EXTRA")

    try:
        with engine.begin() as connection:
            connection.exec_driver_sql(begin)
            yield connection
    except DBAPIError as error:
        raise CrabmapError(f"cannot use {db} as a store: {error.orig}") from error


def _config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "maps.store:migrations")
    return config


def _revision(connection: Connection, db: Path) -> str | None:
    """None for a database with nothing in it."""
    if not inspect(connection).get_table_names():
        return None
    revision = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE}).get_current_revision()
    if revision is None:
        raise CrabmapError(f"{db} is another program's database, not a crabmap store")
    if revision not in {known.revision for known in ScriptDirectory.from_config(_config(connection)).walk_revisions()}:
        raise CrabmapError(f"{db} is a store of format {revision}, from a newer crabmap; upgrade crabmap")
    return revision


def _upgrade(connection: Connection) -> None:
    command.upgrade(_config(connection), "head")
