"""Opening a store: one transaction, in the current format, or a one-line refusal."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import (
    Column,
    Connection,
    MetaData,
    NullPool,
    Table,
    cast,
    create_engine,
    event,
    inspect,
    null,
    select,
    table,
    text,
)
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import DBAPIError, OperationalError

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.file_kinds import is_store_journal
from crabcore.translation import Message, tr
from crabcore.versions import refuse_newer_version
from maps.store import schema
from maps.store.location import Db, StoreLocation

VERSION_TABLE = "crabmap_version"
"""Not Alembic's usual name, so that another program's Alembic database is never taken for a store."""
_UNRELEASED = "3"
"""The revision that may still gain tables, which a store that was made with it earlier then lacks."""
_LOCK_WAIT_S = 60
_CONNECT_WAIT_S = 10
_WRITERS_LOCK = int.from_bytes(b"crabmap", "big")
_ALEMBIC_LOCK = threading.Lock()
"""Alembic keeps its context in globals."""
_SQLITE_CAUSES: dict[str, str] = {
    str(cause): cause
    for cause in (
        tr("file is not a database"),
        tr("database disk image is malformed"),
        tr("database is locked"),
        tr("database or disk is full"),
        tr("unable to open database file"),
        tr("attempt to write a readonly database"),
        tr("disk I/O error"),
    )
}
"""SQLite's own messages, so that they can be translated."""


class StoreUnavailableError(CrabmapError):
    """The error for a store that is locked, full or out of reach, which may pass."""


@contextmanager
def reading(db: Db) -> Iterator[Connection]:
    """A consistent view of an existing store. An older one is seen in the current format, and left as it is."""
    with _existing(StoreLocation.of(db), writes=False) as connection:
        yield connection


@contextmanager
def editing(db: Db) -> Iterator[Connection]:
    """Like `writing`, for a store that must exist."""
    with _existing(StoreLocation.of(db), writes=True) as connection:
        yield connection


@contextmanager
def writing(db: Db, lock_wait_s: float = _LOCK_WAIT_S) -> Iterator[Connection]:
    """A transaction in which all that is written commits together or not at all. The store is made if need be."""
    location = StoreLocation.of(db)
    _refuse_mistaken_file(location)
    if location.path:
        location.path.parent.mkdir(parents=True, exist_ok=True)
    with _transaction(location, writes=True, lock_wait_s=lock_wait_s) as connection:
        _upgrade(connection, _revision(connection, location))
        yield connection


@contextmanager
def appending(db: Db, lock_wait_s: float) -> Iterator[Connection]:
    """Like `writing`, but quick, for a store that `writing` has already checked."""
    with _transaction(StoreLocation.of(db), writes=True, lock_wait_s=lock_wait_s) as connection:
        yield connection


@contextmanager
def reading_unchecked(db: Db, lock_wait_s: float) -> Iterator[Connection]:
    """Like `reading`, but quick, for a store that `writing` has already checked."""
    location = StoreLocation.of(db)
    if location.path and not location.path.exists():
        raise StoreUnavailableError(Code.STORE_MISSING, tr("there is no store at {location}", location=location))
    with _transaction(location, writes=False, lock_wait_s=lock_wait_s) as connection:
        yield connection


def check_writable(db: Db, lock_wait_s: float = _LOCK_WAIT_S) -> None:
    """Refuse now what `writing` would refuse after an hour's work. Nothing is made or changed."""
    location = StoreLocation.of(db)
    _refuse_mistaken_file(location)
    if location.path and not location.path.exists():
        return
    if location.path and not os.access(location.path, os.W_OK):
        raise CrabmapError(Code.OUTPUT_REFUSED, tr("the store {location} is read-only", location=location))
    with _transaction(location, writes=False, lock_wait_s=lock_wait_s) as connection:
        _revision(connection, location)


def check_intact(connection: Connection, db: Db) -> None:
    """Refuse a store that is damaged anywhere. Reading it could otherwise miss rows without any error."""
    location = StoreLocation.of(db)
    if location.path and connection.exec_driver_sql("PRAGMA main.integrity_check(1)").scalar() != "ok":
        raise CrabmapError(Code.FILE_UNREADABLE, _unusable(location, tr("database disk image is malformed")))


def _refuse_mistaken_file(location: StoreLocation) -> None:
    """SQLite refuses other files by itself. It takes one of a single byte for empty, and deletes a stray journal."""
    path = location.path
    if path and (is_store_journal(path) or (path.is_file() and path.stat().st_size == 1)):
        raise CrabmapError(Code.FILE_UNREADABLE, _unusable(location, tr("file is not a database")))


def _unusable(location: StoreLocation, error: object) -> Message:
    cause = str(error).splitlines()[0]
    return tr("cannot use {location} as a store: {cause}", location=location, cause=_SQLITE_CAUSES.get(cause, cause))


@contextmanager
def _existing(location: StoreLocation, writes: bool) -> Iterator[Connection]:
    if location.path and not location.path.exists():
        message = tr("there is no store at {location}; `crabmap replay` makes one", location=location)
        raise CrabmapError(Code.STORE_MISSING, message)
    with _transaction(location, writes) as connection:
        revision = _revision(connection, location)
        if revision is None:
            raise CrabmapError(Code.STORE_EMPTY, tr("{location} holds no survey yet", location=location))
        if writes:
            _upgrade(connection, revision)
        else:
            _show_as_current(connection)
        yield connection


@contextmanager
def _transaction(location: StoreLocation, writes: bool, lock_wait_s: float = _LOCK_WAIT_S) -> Iterator[Connection]:
    """Writers take turns, so that each sees all that it may supersede."""
    options: dict[str, object]
    if location.path:
        # Left to itself, the driver runs reads and CREATE outside any transaction.
        options = {"timeout": lock_wait_s, "isolation_level": None}
        opening = ["PRAGMA foreign_keys = ON", "PRAGMA synchronous = EXTRA", "BEGIN IMMEDIATE" if writes else "BEGIN"]
    else:
        options = {"connect_timeout": _CONNECT_WAIT_S, "client_encoding": "utf8"}
        if writes:
            opening = [f"SELECT pg_advisory_xact_lock({_WRITERS_LOCK})"]
        else:
            opening = ["SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"]
    engine = create_engine(location.url, poolclass=NullPool, connect_args=options)

    @event.listens_for(engine, "handle_error")
    def blame(context: ExceptionContext) -> None:
        """With several stores open, an error passes first through the one that was opened last."""
        if context.sqlalchemy_exception:
            vars(context.sqlalchemy_exception)["store_location"] = location

    try:
        with engine.begin() as connection:
            for statement in opening:
                connection.exec_driver_sql(statement)
            yield connection
    except DBAPIError as error:
        message = _unusable(getattr(error, "store_location", location), error.orig)
        if isinstance(error, OperationalError):
            raise StoreUnavailableError(Code.STORE_UNUSABLE, message) from error
        raise CrabmapError(Code.FILE_UNREADABLE, message) from error
    except sqlite3.DatabaseError as error:  # long tables are read through the driver's own cursor
        raise CrabmapError(Code.FILE_UNREADABLE, _unusable(location, error)) from error


def _config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "maps.store:migrations")
    return config


def _revision(connection: Connection, location: StoreLocation) -> str | None:
    """None for a database with nothing in it, or only PostGIS's own table."""
    if not set(inspect(connection).get_table_names()) - {"spatial_ref_sys"}:
        return None
    revision = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE}).get_current_revision()
    known = {script.revision for script in ScriptDirectory.from_config(_config(connection)).walk_revisions()}
    if revision and revision.isdecimal():
        refuse_newer_version(int(revision), max(map(int, known)), tr("{location} is a store", location=location))
    if revision not in known:
        message = tr("{location} is another program's database, not a crabmap store", location=location)
        raise CrabmapError(Code.FILE_UNREADABLE, message)
    return revision


def _upgrade(connection: Connection, revision: str | None) -> None:
    with _ALEMBIC_LOCK:
        command.upgrade(_config(connection), "head")
    if revision == _UNRELEASED:
        schema.metadata.create_all(connection)


def _show_as_current(connection: Connection) -> None:
    """A reader may have no right to migrate, and the boat that made the store may run an older crabmap.

    Temporary tables and views are enough only while revisions do nothing but add tables and nullable columns.
    """
    inspector = inspect(connection)
    stored = {name: {each["name"] for each in columns} for (_, name), columns in inspector.get_multi_columns().items()}
    for name, current in schema.metadata.tables.items():
        if name not in stored:
            columns = (Column(each.name, each.type) for each in current.columns)
            Table(name, MetaData(), *columns, prefixes=["TEMPORARY"]).create(connection)
            continue
        added = [cast(null(), each.type).label(each.name) for each in current.c if each.name not in stored[name]]
        if added:
            query = select(text("*"), *added).select_from(table(name, schema=inspector.default_schema_name))
            connection.exec_driver_sql(f"CREATE TEMPORARY VIEW {name} AS {query.compile(connection)}")
