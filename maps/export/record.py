"""A pond's record as a table."""

from collections.abc import Sequence
from pathlib import Path

from maps.export.text_formats import write_rows_csv
from maps.store.entries import PondEntry

_COLUMNS = ("id", "pond", "day", "kind", "value", "weighed", "spread_g", "weight_kg", "note")


def write_record(pond: str, entries: Sequence[PondEntry], path: Path) -> None:
    rows = [vars(each) | {"pond": pond, "day": each.day.isoformat(), "kind": each.kind.value} for each in entries]
    texts = [pond, *(each.note for each in entries)]
    write_rows_csv(path, _COLUMNS, ([row[name] for name in _COLUMNS] for row in rows), texts)
