"""The store's ponds. Each change is a new row, which holds the pond's whole state."""

import unicodedata
import uuid
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import shapely
from sqlalchemy import Connection, func, select

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from maps.ponds.order import natural_key
from maps.ponds.pond import Pond, same_water
from maps.store import schema
from maps.store.edits import add_edit, latest_edits

MAX_NAME_LENGTH = 60
"""A Shapefile's text field holds 254 bytes."""
_HEIRS_SHARE = 0.8


class _StoredPond(NamedTuple):
    pond: Pond
    ids: list[str]
    """Several where merged stores each had it. The first is the latest."""


def list_ponds(connection: Connection) -> list[Pond]:
    return [stored.pond for stored in _ponds(connection).values()]


def former_waters(connection: Connection) -> list[shapely.Geometry]:
    """Every outline that any pond has had."""
    waters = connection.scalars(select(schema.pond.c.water).where(schema.pond.c.name.is_not(None)))
    return [shapely.from_geojson(each) for each in waters]


def pond_edit_count(connection: Connection) -> int:
    """A cheap count that grows with any change to any pond."""
    return connection.scalar(select(func.count()).select_from(schema.pond)) or 0


def find_pond(connection: Connection, name: str) -> Pond | None:
    stored = _ponds(connection).get(_key(name))
    return stored.pond if stored else None


def pond_named(connection: Connection, name: str) -> Pond:
    return _stored_pond(connection, name).pond


def pond_id_of(connection: Connection, name: str) -> str:
    """The id under which to store what belongs to a pond. It outlasts a new name or a new boundary."""
    return _stored_pond(connection, name).ids[0]


def ponds_by_id(connection: Connection) -> dict[str, Pond]:
    """The pond that each id stands for now.

    An id that was removed, or gave way to its twin in a merge, passes to the pond that has its water now.
    """
    current = {pond_id: stored.pond for stored in _ponds(connection).values() for pond_id in stored.ids}
    found = dict(current)
    named = connection.execute(select(schema.pond).where(schema.pond.c.name.is_not(None)).order_by("stored_s", "id"))
    for pond_id, edit in {edit.pond_id: edit for edit in named if edit.pond_id not in current}.items():
        water = shapely.from_geojson(edit.water).buffer(0)
        if heir := next((pond for pond in current.values() if _inherits(pond, edit.name, water)), None):
            found[pond_id] = heir
    return found


def _inherits(pond: Pond, name: str, water: shapely.Geometry) -> bool:
    """Under another name it must be much the same water, or half of a divided pond would get all its crabs."""
    if _key(pond.name) == _key(name):
        return same_water(pond.water, water)
    own = pond.water.buffer(0)
    return bool(own.intersection(water).area > _HEIRS_SHARE * max(own.area, water.area))


def ponds_by_former_name(connection: Connection) -> dict[str, Pond]:
    """The pond that last had each name, whatever it is called now."""
    by_id = ponds_by_id(connection)
    edits = connection.execute(select(schema.pond.c.name, schema.pond.c.pond_id).order_by("stored_s", "id"))
    return {name: by_id[pond_id] for name, pond_id in edits if name is not None and pond_id in by_id}


def add_pond(connection: Connection, pond: Pond, replacing: bool = False) -> None:
    stored = _ponds(connection).get(_key(pond.name))
    if stored and not replacing:
        message = tr("there is already a pond named {name}; add --replace to give it this boundary", name=pond.name)
        raise CrabmapError(Code.POND_NAME_TAKEN, message)
    put_ponds(connection, [pond])


def put_ponds(connection: Connection, ponds: Iterable[Pond]) -> None:
    """Add ponds of different names, or give those that the store has these boundaries."""
    known = _ponds(connection)
    for pond in ponds:
        stored = known.get(_key(pond.name))
        _store(connection, stored.ids if stored else [str(uuid.uuid4())], pond)


def rename_pond(connection: Connection, name: str, new_name: str) -> None:
    pond, ids = _stored_pond(connection, name)
    other = _ponds(connection).get(_key(new_name))
    if other and other.ids != ids:
        raise CrabmapError(Code.POND_NAME_TAKEN, tr("there is already a pond named {name}", name=new_name))
    _store(connection, ids, replace(pond, name=checked_name(new_name)))


def remove_pond(connection: Connection, name: str) -> None:
    for pond_id in _stored_pond(connection, name).ids:
        add_edit(connection, schema.pond, pond_id=pond_id)


def checked_name(name: str) -> str:
    name = unicodedata.normalize("NFC", name.strip())
    unprintable = any(unicodedata.category(letter) in ("Cc", "Cs", "Cn", "Zl", "Zp") for letter in name)
    if not 0 < len(name) <= MAX_NAME_LENGTH or unprintable:
        message = tr("a pond's name must be one line of 1 to {limit} printable characters", limit=MAX_NAME_LENGTH)
        raise CrabmapError(Code.POND_NAME_INVALID, message)
    return name


def _store(connection: Connection, ids: list[str], pond: Pond) -> None:
    shapes = {"water": shapely.to_geojson(pond.water), "no_go": shapely.to_geojson(pond.no_go)}
    add_edit(connection, schema.pond, pond_id=ids[0], name=pond.name, **shapes)
    for twin_id in ids[1:]:
        add_edit(connection, schema.pond, pond_id=twin_id)


def _key(name: str) -> str:
    """Letter case and full-width digits do not make another name."""
    return unicodedata.normalize("NFKC", name.strip()).casefold()


def _stored_pond(connection: Connection, name: str) -> _StoredPond:
    ponds = _ponds(connection)
    if _key(name) in ponds:
        return ponds[_key(name)]
    if ponds:
        names = ", ".join(stored.pond.name for stored in ponds.values())
        message = tr("there is no pond named {name}; the store has {names}", name=name, names=names)
    else:
        message = tr("there is no pond named {name}; `crabmap pond add` makes one", name=name)
    raise CrabmapError(Code.POND_UNKNOWN, message)


def _ponds(connection: Connection) -> dict[str, _StoredPond]:
    """Merged stores can share a name. Over the same water it is one pond, and elsewhere the later gets a number."""
    ponds: dict[str, _StoredPond] = {}
    edits = [edit for edit in latest_edits(connection, schema.pond, "pond_id") if edit.name is not None]
    for edit in sorted(edits, key=lambda edit: (edit.stored_s, edit.id)):
        water = shapely.from_geojson(edit.water)
        name = edit.name
        number = 1
        while (other := ponds.get(_key(name))) and not same_water(water, other.pond.water):
            number += 1
            name = f"{edit.name} ({number})"
        pond = Pond(name, water, shapely.from_geojson(edit.no_go))
        twin_ids = other.ids if other else []
        ponds[_key(name)] = _StoredPond(pond, [edit.pond_id, *twin_ids])
    return dict(sorted(ponds.items(), key=lambda item: natural_key(item[0])))
