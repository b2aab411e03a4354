"""What the farmer has chosen for the farm or for one pond. It is in the store, so that it merges like the rest."""

from typing import Any

from sqlalchemy import Connection, select

from maps.store import schema
from maps.store.edits import add_edit
from maps.store.ponds import pond_id_of, pond_named, ponds_by_id

_DOCK = "dock"


def read_farm_setting(connection: Connection, name: str) -> Any:
    """The latest value of a setting of the whole farm, or None for its default."""
    edits = _edits(connection, name)
    return edits[-1].value if edits else None


def set_farm_setting(connection: Connection, name: str, value: Any) -> None:
    add_edit(connection, schema.farm_setting, name=name, value=value)


def read_docks(connection: Connection) -> dict[str, tuple[float, float]]:
    """The latitude and longitude of each dock that has been chosen, by its pond's name."""
    ponds = ponds_by_id(connection)
    latest = {ponds[edit.pond_id].name: edit.value for edit in _edits(connection, _DOCK) if edit.pond_id in ponds}
    return {name: (value["lat"], value["lon"]) for name, value in latest.items() if value}


def read_dock(connection: Connection, pond_name: str) -> tuple[float, float] | None:
    return read_docks(connection).get(pond_named(connection, pond_name).name)


def set_dock(connection: Connection, pond_name: str, dock: tuple[float, float] | None) -> None:
    """Remember a pond's dock, or with None, forget it."""
    value = dock and {"lat": dock[0], "lon": dock[1]}
    add_edit(connection, schema.farm_setting, name=_DOCK, pond_id=pond_id_of(connection, pond_name), value=value)


def _edits(connection: Connection, name: str) -> list[Any]:
    return list(connection.execute(select(schema.farm_setting).filter_by(name=name).order_by("stored_s", "id")))
