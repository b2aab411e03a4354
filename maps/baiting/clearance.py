"""How far a place is from the edge of the free water, quickly and never overstated."""

import numpy as np
import shapely
from scipy.ndimage import distance_transform_edt

_CELL_M = 0.5
_MOST_CELLS_ACROSS = 400


class ClearanceGrid:
    """A grid of the least distance from each of its cells to the edge of a shape."""

    def __init__(self, shape_m: shapely.Geometry) -> None:
        west_m, south_m, east_m, north_m = shape_m.bounds
        self._corner = complex(west_m, south_m)
        self._cell_m = max(_CELL_M, max(east_m - west_m, north_m - south_m) / _MOST_CELLS_ACROSS)
        self._last = [int(side_m / self._cell_m) for side_m in (east_m - west_m, north_m - south_m)]
        east, north = (np.arange(last + 1) + 0.5 for last in self._last)
        inside = shapely.contains_xy(shape_m, west_m + east[:, None] * self._cell_m, south_m + north * self._cell_m)
        # A net may be thinner than a cell, so the edge is drawn in too.
        edge = shapely.get_coordinates(shape_m.boundary.segmentize(self._cell_m / 2)) @ [1, 1j]
        inside[self._cells(edge)] = False
        # Two places may each be in a far corner of their cells, and the edge may run between its drawn points.
        self._least_m = (distance_transform_edt(inside) - np.sqrt(2) - 0.25) * self._cell_m
        self._least_m[~inside] = -np.inf

    def at(self, places: np.ndarray) -> np.ndarray:
        """At most the distance from each complex place to the edge. It is negative outside, and may be so near it."""
        return np.asarray(self._least_m[self._cells(places)])

    def _cells(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cells = (places - self._corner) / self._cell_m
        return cells.real.clip(0, self._last[0]).astype(int), cells.imag.clip(0, self._last[1]).astype(int)
