"""Keeping a pond's record in a store."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date

from sqlalchemy import Connection

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from crabcore.translation import tr
from maps.density.days import date_of, farm_day, number_of
from maps.farm.record import ADDITIVE_KINDS, checked_entry, describe_entry
from maps.farm.status import PondStatus, read_farm
from maps.store.database import editing, reading
from maps.store.entries import PondEntry, add_entry, entry_named, read_records, replace_entry
from maps.store.location import Db
from maps.store.ponds import pond_named


def today_at(db: Db, pond: str, now_s: float | None = None) -> date:
    """The farm day that it is at a pond."""
    with reading(db) as connection:
        return _today(connection, pond, now_s)


def log_entries(db: Db, pond: str, entries: Sequence[PondEntry], now_s: float | None = None) -> list[PondEntry]:
    """Add entries to a pond's record, as `crabmap pond log` does. It adds all or none.

    Args:
        db: The store: a file, or a PostgreSQL URL.
        pond: The pond's name.
        entries: What to add.
        now_s: The present time, since no entry may be for a later day. By default it is the computer's.

    Returns:
        The entries, with their ids.

    Raises:
        CrabmapError: If the pond is unknown, a figure or a day cannot be right, or an amount is already on record.
    """
    return log_ponds(db, {pond: entries}, now_s)[pond]


def read_status(db: Db, pond: str, day: date | str | None = None, progress: Progress = silent) -> PondStatus:
    """Work out a pond's stock, growth and ration from its record, as `crabmap ration --db` does.

    Args:
        db: The store: a file, or a PostgreSQL URL.
        pond: The pond's name.
        day: The farm day. By default it is today.
        progress: Called as the work goes on.

    Returns:
        How the pond stood at the end of that day. A figure that the record does not give is None, and never zero.

    Raises:
        CrabmapError: If there is no such store, pond or day.
    """
    with reading(db) as connection:
        found = pond_named(connection, pond)
        dated = _today(connection, pond, None) if day is None else date_of(number_of(day))
    return read_farm(db, progress).status_on(found, dated)


def log_ponds(
    db: Db, entries_by_pond: Mapping[str, Sequence[PondEntry]], now_s: float | None = None
) -> dict[str, list[PondEntry]]:
    """Like `log_entries`, for several ponds at once."""
    added: dict[str, list[PondEntry]] = {}
    with editing(db) as connection:
        records = read_records(connection)
        for pond, entries in entries_by_pond.items():
            name = pond_named(connection, pond).name
            today = _today(connection, pond, now_s)
            record = records.setdefault(name, [])
            added[pond] = []
            for entry in (checked_entry(each, today) for each in entries):
                _refuse_repeat(entry, record, name)
                added[pond].append(add_entry(connection, name, entry))
                record.append(added[pond][-1])
    return added


def find_entry(db: Db, pond: str, entry_id: str) -> PondEntry:
    """One of the pond's entries, by the start of its id."""
    with reading(db) as connection:
        return entry_named(connection, pond, entry_id)


def correct_entry(db: Db, pond: str, entry_id: str, entry: PondEntry, now_s: float | None = None) -> PondEntry:
    """Put an entry in the place of one of the pond's, and return it."""
    with editing(db) as connection:
        name = pond_named(connection, pond).name
        old = entry_named(connection, name, entry_id)
        entry = checked_entry(entry, _today(connection, name, now_s))
        _refuse_repeat(entry, [each for each in read_records(connection)[name] if each.id != old.id], name)
        replace_entry(connection, name, old.id, entry)
    return replace(entry, id=old.id)


def remove_entry(db: Db, pond: str, entry_id: str) -> PondEntry:
    """Remove one of the pond's entries, and return it."""
    with editing(db) as connection:
        return replace_entry(connection, pond, entry_id, None)


def _today(connection: Connection, pond: str, now_s: float | None) -> date:
    return farm_day(now_s or time.time(), pond_named(connection, pond).water.bounds[0])


def _refuse_repeat(entry: PondEntry, record: Sequence[PondEntry], pond: str) -> None:
    """Equal entries are one, so a second real amount must be told apart from the same one sent twice."""
    if entry.kind in ADDITIVE_KINDS and any(replace(entry, id=each.id) == each for each in record):
        message = tr(
            "{pond} already has this entry for {day} ({entry}); if this is a second one, give it a note",
            pond=pond,
            day=entry.day,
            entry=describe_entry(entry),
        )
        raise CrabmapError(Code.ENTRY_REPEATED, message)
