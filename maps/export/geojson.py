"""GeoJSON as RFC 7946 has it: WGS-84, longitude first, rings anticlockwise."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.geometry import mapping

from crabcore.files import write_text
from maps.density import DensityMap
from maps.export.tables import cell_row, sighting_rows


def write_cells(density_map: DensityMap, path: Path) -> None:
    grid = density_map.grid

    def to_lon_lat(points_m: np.ndarray) -> np.ndarray:
        return np.column_stack(grid.plane.lat_lon(points_m[:, 0], points_m[:, 1])[::-1]).round(8)

    squares = [shapely.box(c.west_m, c.south_m, c.west_m + grid.cell_m, c.south_m + grid.cell_m) for c in grid.cells]
    _write(path, zip(shapely.transform(squares, to_lon_lat), map(cell_row, grid.cells), strict=True))


def write_sightings(density_map: DensityMap, path: Path) -> None:
    _write(path, ((shapely.Point(row.pop("lon"), row.pop("lat")), row) for row in sighting_rows(density_map)))


def _write(path: Path, features: Iterable[tuple[shapely.Geometry, dict[str, Any]]]) -> None:
    listed = [{"type": "Feature", "geometry": mapping(shape), "properties": row} for shape, row in features]
    write_text(path, json.dumps({"type": "FeatureCollection", "features": listed}, ensure_ascii=False) + "\n")
