"""A pond cut into cells, and which cells are joined by water."""

from functools import cached_property

import numpy as np
import shapely
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr

MAX_CELLS = 12_000
_USUAL_CELLS = 2500
_MOST_ACROSS = 600
_LOOKUP_M = 0.5
_MOST_LOOKUPS_ACROSS = 1500
BANK_WIDTHS_M = np.array([3.0, 8.0])


def usual_cell_m(water_m: shapely.Geometry) -> float:
    """A cell size that is fine enough to follow a patch of crabs, with few enough cells for a phone to draw."""
    fitting = [side for side, most in ((1, 700), (2.5, _USUAL_CELLS), (5, 10_000)) if _fits(water_m, side, most)]
    return float(fitting[0] if fitting else 10)


def _fits(water_m: shapely.Geometry, cell_m: float, most: int) -> bool:
    west, south, east, north = water_m.bounds
    return bool(water_m.area <= most * cell_m**2 and max(east - west, north - south) <= _MOST_ACROSS * cell_m)


class Mesh:
    """A pond's water, cut into cells.

    A cell is one piece of the water in a square. A square that a dyke cuts in two holds two cells.
    """

    def __init__(self, water_m: shapely.Geometry, cell_m: float) -> None:
        if not _fits(water_m, cell_m, MAX_CELLS):
            message = tr(
                "cells of {cell_m:g} m are too small for this pond; try {usual_m:g}",
                cell_m=cell_m,
                usual_m=usual_cell_m(water_m),
            )
            raise CrabmapError(Code.OPTION_INVALID, message)
        self.water_m = water_m
        self.cell_m = cell_m
        shapely.prepare(water_m)
        low_m, high_m = np.reshape(water_m.bounds, (2, 2))
        self._counts = np.maximum(np.ceil((high_m - low_m) / cell_m - 0.01), 1).astype(int)
        self.corner_m = (low_m + high_m - self._counts * cell_m) / 2
        self._per_cell = max(3, min(round(cell_m / _LOOKUP_M), _MOST_LOOKUPS_ACROSS // int(self._counts.max())))
        self._step_m = cell_m / self._per_cell

        squares = np.indices(self._counts).reshape(2, -1).T
        boxes = shapely.box(*(self.corner_m + squares * cell_m).T, *(self.corner_m + (squares + 1) * cell_m).T)
        whole = shapely.contains_properly(water_m, boxes)
        cut = shapely.intersects(water_m, boxes) & ~whole
        boxes[cut] = shapely.intersection(boxes[cut], water_m)
        boxes[~cut & ~whole] = None
        pieces, owners = shapely.get_parts(boxes, return_index=True)
        kept = shapely.area(pieces) > min(1e-3 * cell_m**2, 0.02)  # thinner slivers do not survive rounding to degrees
        self.shapes_m = pieces[kept]
        self.squares = squares[owners[kept]]
        self.areas_m2 = shapely.area(self.shapes_m)
        self.centres_m = shapely.get_coordinates(shapely.centroid(self.shapes_m))

    def __len__(self) -> int:
        return len(self.shapes_m)

    @cached_property
    def links(self) -> sparse.csr_array:
        """For each pair of cells, the share of a square's side along which their water meets."""
        a, b = shapely.STRtree(self.shapes_m).query(self.shapes_m).astype(np.int32)  # as older SciPy's graphs need
        steps = self.squares[b] - self.squares[a]
        a, b = (each[(steps >= 0).all(axis=1) & (steps.sum(axis=1) == 1)] for each in (a, b))
        shares = np.ones(len(a))
        whole = self.areas_m2 > 0.9999 * self.cell_m**2
        cut = ~(whole[a] & whole[b])
        shares[cut] = shapely.length(shapely.intersection(self.shapes_m[a[cut]], self.shapes_m[b[cut]])) / self.cell_m
        one_way = sparse.csr_array((shares[shares > 0], (a[shares > 0], b[shares > 0])), (len(self),) * 2)
        return one_way + one_way.T

    @cached_property
    def _steps_m(self) -> sparse.csr_array:
        """Two links at once as well, so that a path may run diagonally."""
        a, b = (self.links @ self.links + self.links).nonzero()
        return sparse.csr_array((np.hypot(*(self.centres_m[a] - self.centres_m[b]).T), (a, b)), (len(self),) * 2)

    def within_reach(self, sources: np.ndarray, reach_m: float) -> np.ndarray:
        """Which cells are that near to one of the `sources`, by water."""
        if not sources.any():
            return sources
        return np.isfinite(dijkstra(self._steps_m, indices=np.flatnonzero(sources), min_only=True, limit=reach_m))

    def locate(self, points_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nearest cell to each point, and about how far it is from the bank: negative on land."""
        cells, from_bank_m = self._lookup
        places = np.floor((points_m - self.corner_m) / self._step_m)
        clipped = np.clip(places, 0, np.array(cells.shape) - 1)
        index = tuple(clipped.astype(int).T)
        return cells[index], from_bank_m[index] - np.hypot(*(places - clipped).T) * self._step_m

    @cached_property
    def near_bank(self) -> np.ndarray:
        """The bank's terms, averaged over each cell's water."""
        cells, from_bank_m = self._lookup
        return mean_bank_terms(cells[from_bank_m >= 0], from_bank_m[from_bank_m >= 0], None, len(self))

    @cached_property
    def _lookup(self) -> tuple[np.ndarray, np.ndarray]:
        """A fine raster, since a season has too many rows to test against polygons."""
        within = np.indices((self._per_cell,) * 2).reshape(2, -1).T
        places = (self.squares[:, None] * self._per_cell + within).reshape(-1, 2)
        owners = np.arange(len(self)).repeat(len(within))
        wet = shapely.contains_xy(self.shapes_m[owners], self.corner_m + (places + 0.5) * self._step_m)
        cells = np.full(self._counts * self._per_cell, -1, np.int32)
        cells[tuple(places[wet].T)] = owners[wet]
        to_water, nearest = ndimage.distance_transform_edt(cells < 0, return_indices=True)
        to_land = ndimage.distance_transform_edt(np.pad(cells >= 0, 1))[1:-1, 1:-1]
        from_bank_m = np.where(cells < 0, 0.5 - to_water, to_land - 0.5) * self._step_m
        return np.maximum(cells[tuple(nearest)], 0), from_bank_m.astype(np.float32)


def mean_bank_terms(cells: np.ndarray, from_bank_m: np.ndarray, weights: np.ndarray | None, count: int) -> np.ndarray:
    """Columns that fall from 1 at the bank, each over one of `BANK_WIDTHS_M`. A cell with no points has 1."""
    terms = np.exp(-np.maximum(from_bank_m, 0) / BANK_WIDTHS_M[:, None]) * (1 if weights is None else weights)
    sums = np.column_stack([np.bincount(cells, term, count) for term in terms])
    return np.asarray((sums + 1e-9) / (np.bincount(cells, weights, count)[:, None] + 1e-9))
