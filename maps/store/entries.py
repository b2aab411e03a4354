"""The ponds' records: what was put in, taken out, weighed and measured. The latest edit of an entry holds."""

import uuid
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import date
from enum import Enum
from typing import Any

from sqlalchemy import Connection, select

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from maps.store import schema
from maps.store.edits import add_edit
from maps.store.ponds import pond_id_of, pond_named, ponds_by_id

_LEAST_ID = 4
_FIGURES = ("value", "weighed", "spread_g", "weight_kg", "note")


class EntryKind(str, Enum):
    """The thing that an entry records, with its unit. The values are stored. A day's entries apply in this order."""

    STOCKED = "stocked"
    LOST = "lost"
    HARVESTED = "harvested"
    STOCK = "stock"
    """The farmer's own figure for the crabs in the pond at the end of that day."""
    WEIGHT_G = "weight_g"
    WATER_C = "water_c"
    OXYGEN_MG_L = "oxygen_mg_l"
    MOULTING_PERCENT = "moulting_percent"
    HAND_FED_KG = "hand_fed_kg"
    LEFTOVER_KG = "leftover_kg"
    LEFTOVER_PERCENT = "leftover_percent"
    RATION_KG = "ration_kg"
    """The farmer's own daily ration from that day on."""


@dataclass(frozen=True)
class PondEntry:
    """One entry of a pond's record."""

    day: date
    kind: EntryKind
    value: float | None
    """In its kind's unit. It is None for a harvest known only by weight, and for a return to the suggested ration."""
    weighed: int | None = None
    """Of a weighing: how many crabs were weighed."""
    spread_g: float | None = None
    """Of a weighing: the standard deviation of their weights."""
    weight_kg: float | None = None
    """Of a harvest: its whole weight."""
    note: str = ""
    id: str = ""


_ORDER = {kind: place for place, kind in enumerate(EntryKind)}


def read_records(connection: Connection) -> dict[str, list[PondEntry]]:
    """Each pond's entries by its name, in order of day, of kind and then of entering."""
    records: dict[str, list[PondEntry]] = defaultdict(list)
    for (name, *figures), ids in _twins(connection).items():
        records[name].append(_entry(ids[0], *figures))
    for entries in records.values():
        entries.sort(key=lambda entry: (entry.day, _ORDER[entry.kind]))
    return dict(records)


def read_record(connection: Connection, pond_name: str) -> list[PondEntry]:
    return read_records(connection).get(pond_named(connection, pond_name).name, [])


def add_entry(connection: Connection, pond_name: str, entry: PondEntry) -> PondEntry:
    """Add an entry, and return it with its id."""
    entry = replace(entry, id=str(uuid.uuid4()))
    _store(connection, pond_name, entry)
    return entry


def replace_entry(connection: Connection, pond_name: str, start_of_id: str, entry: PondEntry | None) -> PondEntry:
    """Put another entry in the place of one of this pond's, or with None, remove it. Returns the one that was there."""
    old, ids = _find(connection, pond_name, start_of_id)
    if entry:
        _store(connection, pond_name, replace(entry, id=old.id))
    for entry_id in ids[1:] if entry else ids:
        add_edit(connection, schema.entry, entry_id=entry_id)
    return old


def entry_named(connection: Connection, pond_name: str, start_of_id: str) -> PondEntry:
    return _find(connection, pond_name, start_of_id)[0]


def _find(connection: Connection, pond_name: str, start_of_id: str) -> tuple[PondEntry, list[str]]:
    name = pond_named(connection, pond_name).name
    wanted = start_of_id.strip().lower()
    found = [
        (_entry(ids[0], *figures), ids)
        for (owner, *figures), ids in _twins(connection).items()
        if owner == name and any(each.startswith(wanted) for each in ids)
    ]
    if len(wanted) < _LEAST_ID or len(found) > 1:
        raise CrabmapError(Code.ENTRY_UNKNOWN, tr("give more of the entry's id than {id!r}", id=start_of_id))
    if not found:
        message = tr("the record of {pond} has no entry whose id starts with {id!r}", pond=name, id=start_of_id[:40])
        raise CrabmapError(Code.ENTRY_UNKNOWN, message)
    return found[0]


def _store(connection: Connection, pond_name: str, entry: PondEntry) -> None:
    figures = {name: getattr(entry, name) for name in _FIGURES}
    key = {"entry_id": entry.id, "pond_id": pond_id_of(connection, pond_name)}
    add_edit(connection, schema.entry, **key, day=entry.day.isoformat(), kind=entry.kind.value, **figures)


def _entry(entry_id: str, day: str, kind: str, *figures: Any) -> PondEntry:
    return PondEntry(date.fromisoformat(day), EntryKind(kind), *figures, id=entry_id)  # type: ignore[misc]


def _twins(connection: Connection) -> dict[tuple[Any, ...], list[str]]:
    """The ids of the entries, by their pond's name and all that they say. The last entered is last.

    Entries that say just the same are one, so that a stocking typed into two stores is not doubled by their merge.
    """
    names = {pond_id: pond.name for pond_id, pond in ponds_by_id(connection).items()}
    columns = (schema.entry.c[name] for name in ("entry_id", "pond_id", "day", "kind", *_FIGURES))
    edits = connection.execute(select(*columns).order_by(schema.entry.c.stored_s, schema.entry.c.id)).all()
    found: dict[tuple[Any, ...], list[str]] = {}
    for entry_id, pond_id, *said in {edit[0]: edit for edit in edits}.values():
        if pond_id in names:
            key = names[pond_id], *said
            found[key] = [*found.pop(key, []), entry_id]
    return found
