"""Effort and sightings summed in square cells. Only cells with effort exist."""

from dataclasses import dataclass

import numpy as np

from crabcore.errors import CrabmapError
from maps.geo import LocalPlane

MIN_CELL_AREA_M2 = 1.0
"""With less bottom seen than this, one crab more or less would swing a cell across the whole scale."""
MAX_SPAN_M = 50_000


@dataclass(frozen=True)
class Cell:
    west_m: float
    south_m: float
    crabs_seen: int
    area_viewed_m2: float

    @property
    def density_per_m2(self) -> float | None:
        return self.crabs_seen / self.area_viewed_m2 if self.area_viewed_m2 >= MIN_CELL_AREA_M2 else None


@dataclass(frozen=True)
class Grid:
    plane: LocalPlane
    cell_m: float
    cells: list[Cell]


def grid_of(efforts: np.ndarray, cell_m: float) -> Grid:
    """A row's crabs go to the cell that gets its area, so that no cell has the one without the other."""
    if not len(efforts):
        return Grid(LocalPlane(0, 0), cell_m, [])
    plane = LocalPlane(efforts["start_lat"][0], efforts["start_lon"][0])
    ends_m = np.array([plane.east_north_m(efforts[f"{end}_lat"], efforts[f"{end}_lon"]) for end in ("start", "end")])
    if not np.abs(ends_m).max() < MAX_SPAN_M:
        raise CrabmapError(f"the surveys lie more than {MAX_SPAN_M // 1000} km apart; keep one store per farm")
    # The first row lies mid-cell, so that a straight lane does not run along the edge between two cells.
    indices, owners = np.unique(np.round(ends_m.mean(axis=0).T / cell_m).astype(int), axis=0, return_inverse=True)
    crabs, areas_m2 = (np.bincount(owners.ravel(), efforts[name]).tolist() for name in ("crabs", "area_m2"))
    corners_m = ((indices - 0.5) * cell_m).tolist()
    cells = [
        Cell(west_m, south_m, round(count), area_m2)
        for (west_m, south_m), count, area_m2 in zip(corners_m, crabs, areas_m2, strict=True)
    ]
    return Grid(plane, cell_m, cells)
