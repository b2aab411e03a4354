"""The summary as JSON, and cells and sightings as CSV."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from crabcore.files import spreadsheet_text, write_csv, write_text
from crabcore.times import iso_utc
from maps.density import DensityMap
from maps.density.grid import Cell

SIGHTING_COLUMNS = ("time_utc", "lat", "lon", "confidence", "size_m", "camera", "survey")
CELL_COLUMNS = ("crabs_seen", "area_viewed_m2", "density_per_m2")


def sighting_rows(density_map: DensityMap) -> Iterator[dict[str, Any]]:
    for time_s, lat, lon, confidence, size_m, survey_id, camera in density_map.sightings.tolist():
        values = (
            iso_utc(time_s),
            round(lat, 8),
            round(lon, 8),
            round(confidence, 3),
            round(size_m, 3),
            camera,
            survey_id,
        )
        yield dict(zip(SIGHTING_COLUMNS, values, strict=True))


def cell_row(cell: Cell) -> dict[str, Any]:
    density = None if cell.density_per_m2 is None else round(cell.density_per_m2, 4)
    return dict(zip(CELL_COLUMNS, (cell.crabs_seen, round(cell.area_viewed_m2, 4), density), strict=True))


def write_summary(density_map: DensityMap, path: Path) -> None:
    write_text(path, json.dumps(density_map.summary(), indent=2) + "\n")


def write_sightings(density_map: DensityMap, path: Path) -> None:
    rows = (row | {"camera": spreadsheet_text(row["camera"])} for row in sighting_rows(density_map))
    write_csv(path, SIGHTING_COLUMNS, (list(row.values()) for row in rows))


def write_cells(density_map: DensityMap, path: Path) -> None:
    grid, rows = density_map.grid, []
    for cell in grid.cells:
        lat, lon = grid.plane.lat_lon(cell.west_m + grid.cell_m / 2, cell.south_m + grid.cell_m / 2)
        rows.append([round(lat, 8), round(lon, 8), *cell_row(cell).values()])
    write_csv(path, ("lat", "lon", *CELL_COLUMNS), rows)
