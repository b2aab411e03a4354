"""The cells of a map."""

from dataclasses import dataclass

import numpy as np
import shapely

from maps.density.estimate import LEAST_VIEWED_M2, Estimate, count_limits
from maps.density.mesh import Mesh
from maps.density.tally import Tally


@dataclass(frozen=True)
class Cells:
    """Arrays with one value for each cell. Densities are NaN where it is not surveyed."""

    cell_m: float
    corner_m: np.ndarray
    """The south-west corner of the square in column 0 and row 0."""
    squares: np.ndarray
    """Column and row."""
    shapes_m: np.ndarray
    crabs_seen: np.ndarray
    viewed_m2: np.ndarray
    density_per_m2: np.ndarray
    low_per_m2: np.ndarray
    high_per_m2: np.ndarray
    hot: np.ndarray

    def __len__(self) -> int:
        return len(self.shapes_m)

    @property
    def surveyed(self) -> np.ndarray:
        return np.asarray(np.isfinite(self.density_per_m2))

    @property
    def areas_m2(self) -> np.ndarray:
        return np.asarray(shapely.area(self.shapes_m))


def pond_cells(mesh: Mesh, tally: Tally, estimate: Estimate | None) -> Cells:
    values, hot = np.full((3, len(mesh)), np.nan), np.zeros(len(mesh), bool)
    if estimate:
        values, hot = np.where(estimate.surveyed, [estimate.density, *estimate.limits], np.nan), estimate.hot
    density, low, high = values
    return Cells(
        mesh.cell_m, mesh.corner_m, mesh.squares, mesh.shapes_m, tally.crabs, tally.viewed_m2, density, low, high, hot
    )


def plain_cells(efforts: np.ndarray, cell_m: float) -> Cells:
    """With no boundary, any smoothing might cross a dyke. So each square that was visited stands alone."""
    # The plane's origin is on the track and mid-square, so that a straight lane does not run along an edge.
    places, owners = np.unique(np.round(efforts["middle_m"].astype(float) / cell_m) @ [1, 1j], return_inverse=True)
    squares, corner_m = np.column_stack([places.real, places.imag]).astype(int), np.full(2, -cell_m / 2)
    shapes_m = shapely.box(*(corner_m + squares * cell_m).T, *(corner_m + (squares + 1) * cell_m).T)
    tally = Tally.of(efforts, owners, len(squares))
    viewed_m2 = np.where(tally.viewed_m2 >= LEAST_VIEWED_M2, tally.viewed_m2, np.nan)
    low, high = count_limits(tally.crabs / tally.repeats) * tally.repeats / viewed_m2
    hot = np.zeros(len(squares), bool)
    return Cells(
        cell_m, corner_m, squares, shapes_m, tally.crabs, tally.viewed_m2, tally.crabs / viewed_m2, low, high, hot
    )
