"""The store's ponds. Each change is a new row, which holds the pond's whole state."""

import unicodedata
import uuid
from dataclasses import replace

import shapely
from sqlalchemy import Connection, func, select

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from maps.ponds.pond import Pond, same_water
from maps.store import schema
from maps.store.edits import add_edit, latest_edits

MAX_NAME_LENGTH = 60
"""A Shapefile's text field holds 254 bytes."""


def list_ponds(connection: Connection) -> list[Pond]:
    return [pond for pond, _ in _ponds(connection).values()]


def former_waters(connection: Connection) -> list[shapely.Geometry]:
    """Every outline that any pond has had."""
    waters = connection.scalars(select(schema.pond.c.water).where(schema.pond.c.name.is_not(None)))
    return [shapely.from_geojson(each) for each in waters]


def pond_edit_count(connection: Connection) -> int:
    """It grows with any change to any pond, and is cheap."""
    return connection.scalar(select(func.count()).select_from(schema.pond)) or 0


def find_pond(connection: Connection, name: str) -> Pond | None:
    return _ponds(connection).get(_key(name), (None, []))[0]


def pond_named(connection: Connection, name: str) -> Pond:
    return _named(connection, name)[0]


def add_pond(connection: Connection, pond: Pond, replacing: bool = False) -> None:
    ids = _ponds(connection).get(_key(pond.name), (None, []))[1]
    if ids and not replacing:
        raise CrabmapError(
            Code.POND_NAME_TAKEN,
            tr("there is already a pond named {name}; add --replace to give it this boundary", name=pond.name),
        )
    _store(connection, ids or [str(uuid.uuid4())], pond)


def rename_pond(connection: Connection, name: str, new_name: str) -> None:
    pond, ids = _named(connection, name)
    if _ponds(connection).get(_key(new_name), (None, ids))[1] != ids:
        raise CrabmapError(Code.POND_NAME_TAKEN, tr("there is already a pond named {new_name}", new_name=new_name))
    _store(connection, ids, replace(pond, name=checked_name(new_name)))


def remove_pond(connection: Connection, name: str) -> None:
    for pond_id in _named(connection, name)[1]:
        add_edit(connection, schema.pond, pond_id=pond_id)


def checked_name(name: str) -> str:
    name = unicodedata.normalize("NFC", name.strip())
    unprintable = any(unicodedata.category(letter) in ("Cc", "Cs", "Cn", "Zl", "Zp") for letter in name)
    if not 0 < len(name) <= MAX_NAME_LENGTH or unprintable:
        raise CrabmapError(
            Code.POND_NAME_INVALID,
            tr(
                "a pond's name must be one line of 1 to {max_name_length} printable characters",
                max_name_length=MAX_NAME_LENGTH,
            ),
        )
    return name


def _store(connection: Connection, ids: list[str], pond: Pond) -> None:
    shapes = {"water": shapely.to_geojson(pond.water), "no_go": shapely.to_geojson(pond.no_go)}
    add_edit(connection, schema.pond, pond_id=ids[0], name=pond.name, **shapes)
    for twin_id in ids[1:]:
        add_edit(connection, schema.pond, pond_id=twin_id)


def _key(name: str) -> str:
    """Letter case and full-width digits do not make another name."""
    return unicodedata.normalize("NFKC", name.strip()).casefold()


def _named(connection: Connection, name: str) -> tuple[Pond, list[str]]:
    ponds = _ponds(connection)
    if _key(name) not in ponds:
        known = ", ".join(pond.name for pond, _ in ponds.values())
        hint = f"the store has {known}" if known else "`crabmap pond add` makes one"
        raise CrabmapError(Code.POND_UNKNOWN, tr("there is no pond named {name}; {hint}", name=name, hint=hint))
    return ponds[_key(name)]


def _ponds(connection: Connection) -> dict[str, tuple[Pond, list[str]]]:
    """Merged stores can share a name. Over the same water it is one pond, and elsewhere the later gets a number."""
    ponds: dict[str, tuple[Pond, list[str]]] = {}
    edits = [edit for edit in latest_edits(connection, schema.pond, "pond_id") if edit.name is not None]
    for edit in sorted(edits, key=lambda edit: (edit.stored_s, edit.id)):
        water = shapely.from_geojson(edit.water)
        name = edit.name
        number = 1
        while (other := ponds.get(_key(name))) and not same_water(water, other[0].water):
            number += 1
            name = f"{edit.name} ({number})"
        ponds[_key(name)] = (
            Pond(name, water, shapely.from_geojson(edit.no_go)),
            [edit.pond_id, *(other[1] if other else [])],
        )
    return dict(sorted(ponds.items()))
