"""The lists of trips and of feedings, as CSV or JSON."""

import json
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import numpy as np

from crabcore.files import write_text
from crabcore.translation import tr
from maps.density.listings import FeedingListing, TripListing
from maps.export.formats import FileFormats, table_writers
from maps.export.tables import FeatureTable


def _write_json(table: FeatureTable, path: Path, language: str | None) -> None:
    write_text(path, json.dumps({table.name: list(table.rows())}, ensure_ascii=False, indent=1) + "\n")


LISTING_FORMATS: FileFormats[FeatureTable] = FileFormats(
    {**table_writers(lambda table, _: table, [".csv"]), ".json": _write_json},
    tr("cannot write {name}: a list's file must end in one of {suffixes}"),
)


def write_trips(trips: Sequence[TripListing], path: Path) -> None:
    """Write a list of trips, by the path's extension. A trip that saw no bottom has no density."""
    densities = [trip.crabs_seen / trip.area_viewed_m2 if trip.area_viewed_m2 else np.nan for trip in trips]
    columns = {
        "id": _texts([trip.id for trip in trips]),
        "pond": _texts([" + ".join(trip.ponds) for trip in trips]),
        "survey_day": _texts([trip.day for trip in trips]),
        "start": _times([trip.start for trip in trips]),
        "minutes": np.round([trip.duration_s / 60 for trip in trips], 2),
        "crabs_seen": np.array([trip.crabs_seen for trip in trips], int),
        "area_viewed_m2": np.round([trip.area_viewed_m2 for trip in trips], 2),
        "density_per_m2": np.round(densities, 4),
        "state": _texts([trip.state for trip in trips]),
        "backend": _texts([trip.backend for trip in trips]),
        "boat": _texts([trip.boat for trip in trips]),
    }
    _write("surveys", columns, path)


def write_feedings(feedings: Sequence[FeedingListing], path: Path) -> None:
    """Write a list of feedings, by the path's extension."""
    columns = {
        "id": _texts([each.id for each in feedings]),
        "pond": _texts([each.pond for each in feedings]),
        "farm_day": _texts([each.day for each in feedings]),
        "made_current": _times([each.made_current for each in feedings]),
        "first_fed": _times([each.first_fed for each in feedings]),
        "last_fed": _times([each.last_fed for each in feedings]),
        "ration_kg": np.round([each.ration_kg for each in feedings], 3),
        "fed_kg": np.round([each.fed_kg for each in feedings], 3),
        "dry_run_kg": np.round([each.dry_run_kg for each in feedings], 3),
        "boat": _texts([each.boat for each in feedings]),
    }
    _write("feedings", columns, path)


def _write(name: str, columns: dict[str, np.ndarray], path: Path) -> None:
    no_shapes = np.full(len(columns["id"]), None)
    LISTING_FORMATS.write(FeatureTable(name, "Point", no_shapes, columns, name, "", {}), path, None)


def _texts(values: Sequence[object]) -> np.ndarray:
    return np.array(["" if value is None else str(value) for value in values], object)


def _times(times: Sequence[datetime | None]) -> np.ndarray:
    return _texts([time and time.isoformat(timespec="seconds") for time in times])
