"""The cells of a map."""

from dataclasses import dataclass

import numpy as np
import shapely

from crabcore.intervals import count_limits, widened
from maps.density.chance_errors import ChanceErrors
from maps.density.estimate import LEAST_VIEWED_M2, DensityEstimate
from maps.density.mesh import Mesh
from maps.density.passes import seen_shares
from maps.density.tally import CellTally


@dataclass(frozen=True)
class MapCells:
    """The cells of a map, as arrays with one value for each. Densities are NaN where a cell is not surveyed."""

    cell_m: float
    corner_m: np.ndarray
    """The south-west corner of the square in column 0 and row 0."""
    squares: np.ndarray
    """Column and row."""
    shapes_m: np.ndarray
    crabs_seen: np.ndarray
    viewed_m2: np.ndarray
    """Searched bottom, times the chance of detection."""
    searched_m2: np.ndarray
    density_per_m2: np.ndarray
    low_per_m2: np.ndarray
    high_per_m2: np.ndarray
    pattern_low_per_m2: np.ndarray
    pattern_high_per_m2: np.ndarray
    """The limits without the error of the chance of detection that the whole map shares."""
    hot: np.ndarray
    passed_m2: np.ndarray
    seen_share: np.ndarray
    """Effective area over the bottom passed. NaN where the boat never went, or went only on old surveys."""

    def __len__(self) -> int:
        return len(self.shapes_m)

    @property
    def surveyed(self) -> np.ndarray:
        return np.asarray(np.isfinite(self.density_per_m2))

    @property
    def areas_m2(self) -> np.ndarray:
        return np.asarray(shapely.area(self.shapes_m))

    @property
    def stated_chance(self) -> float:
        """The share of the crabs on the searched bottom that these densities take to have been counted."""
        density = np.nan_to_num(self.density_per_m2)
        weights = density if density.any() else np.ones(len(self))
        return float(self.viewed_m2 @ weights / (self.searched_m2 @ weights)) if self.searched_m2.any() else 1.0

    def seen_share_of(self, cells: np.ndarray | slice = slice(None)) -> float | None:
        """`seen_share` of some cells together, or of all."""
        passed_m2 = self.passed_m2[cells]
        return float(np.nan_to_num(self.seen_share[cells]) @ passed_m2 / passed_m2.sum()) if passed_m2.any() else None


def pond_cells(mesh: Mesh, tally: CellTally, estimate: DensityEstimate | None, passes: np.ndarray) -> MapCells:
    values = np.full((3, len(mesh)), np.nan)
    if estimate:
        values = np.where(estimate.surveyed, [estimate.density, *estimate.count_limits], np.nan)
    return MapCells(
        cell_m=mesh.cell_m,
        corner_m=mesh.corner_m,
        squares=mesh.squares,
        shapes_m=mesh.shapes_m,
        hot=estimate.hot if estimate else np.zeros(len(mesh), bool),
        **_count_fields(tally, values, estimate.chance_errors if estimate else tally.chance_errors),
        **_pass_fields(passes, mesh.locate(passes["middle_m"])[0], len(mesh)),
    )


def plain_cells(efforts: np.ndarray, passes: np.ndarray, cell_m: float) -> MapCells:
    """The cells of a map with no pond. Any smoothing might cross a dyke, so each visited square stands alone."""
    # The plane's origin is on the track and mid-square, so that a straight lane does not run along an edge.
    middles_m = np.concatenate([efforts["middle_m"], passes["middle_m"]]).astype(float)
    places, owners = np.unique(np.round(middles_m / cell_m) @ [1, 1j], return_inverse=True)
    squares = np.column_stack([places.real, places.imag]).astype(int)
    corner_m = np.full(2, -cell_m / 2)
    tally = CellTally.of(efforts, owners[: len(efforts)], len(squares))
    viewed_m2 = np.where(tally.viewed_m2 >= LEAST_VIEWED_M2, tally.viewed_m2, np.nan)
    values = np.array([tally.crabs, *count_limits(tally.crabs / tally.repeats) * tally.repeats]) / viewed_m2
    return MapCells(
        cell_m=cell_m,
        corner_m=corner_m,
        squares=squares,
        shapes_m=shapely.box(*(corner_m + squares * cell_m).T, *(corner_m + (squares + 1) * cell_m).T),
        hot=np.zeros(len(squares), bool),
        **_count_fields(tally, values, tally.chance_errors),
        **_pass_fields(passes, owners[len(efforts) :], len(squares)),
    )


def _count_fields(tally: CellTally, values: np.ndarray, errors: ChanceErrors) -> dict[str, np.ndarray]:
    """`values` are the densities, and their limits from the counts alone."""
    density, low, high = widened(values, errors.of_cells())
    shared = errors.mean(np.nan_to_num(density) * tally.searched_m2)
    _, pattern_low, pattern_high = widened(values, errors.of_cells(less=shared))
    return {
        "crabs_seen": tally.crabs,
        "viewed_m2": tally.viewed_m2,
        "searched_m2": tally.searched_m2,
        "density_per_m2": density,
        "low_per_m2": low,
        "high_per_m2": high,
        "pattern_low_per_m2": pattern_low,
        "pattern_high_per_m2": pattern_high,
    }


def _pass_fields(passes: np.ndarray, cells: np.ndarray, count: int) -> dict[str, np.ndarray]:
    area_m2, passed_m2 = (np.bincount(cells, passes[name], count).astype(float) for name in ("area_m2", "passed_m2"))
    return {"passed_m2": passed_m2, "seen_share": seen_shares(area_m2, passed_m2)}
