"""How much of the ration each part of the water gets."""

import numpy as np
import shapely
from scipy.optimize import brentq
from scipy.spatial import KDTree

from crabcore.intervals import Z_95
from maps.baiting.settings import BaitingSettings
from maps.baiting.strips import strip_points, swaths_m
from maps.density.density_map import DensityMap
from maps.density.observations import lengths_m, middles
from maps.density.passes import points_along_m
from maps.records import GapCause

_HALF_TRUSTED = 3.0
_WEED_VOTERS = 5
_WEED_REACH_M = 10.0


def share_out(
    paths: list[np.ndarray], water_m: shapely.Geometry, density_map: DensityMap | None, settings: BaitingSettings
) -> tuple[np.ndarray, np.ndarray]:
    """For each path, its share of the ration and the water that it feeds. Strips that overlap share the water."""
    points_m, areas_m2 = strip_points(paths, settings.spread_width_m)
    points = shapely.points(points_m)
    under = shapely.STRtree(points).query(swaths_m(paths, settings.spread_width_m), "contains")[1]
    areas_m2 = areas_m2 / np.bincount(under, minlength=len(points)).clip(1) * shapely.contains_xy(water_m, points_m)
    multiples = prescribe(density_map, points_m, areas_m2, settings) if density_map else 1
    shares, water_m2 = (each.reshape(len(paths), -1).sum(axis=1) for each in (multiples * areas_m2, areas_m2))
    return shares / shares.sum(), water_m2


def prescribe(
    density_map: DensityMap, points_m: np.ndarray, areas_m2: np.ndarray, settings: BaitingSettings
) -> np.ndarray:
    """The feed at each point, as a multiple of the mean over all of them. Each stands for its area."""
    cells = density_map.cells_as_counted
    multiples = np.ones(len(points_m))
    under = np.full(len(points_m), -1)
    owners, inside = shapely.STRtree(shapely.points(points_m)).query(cells.shapes_m, "intersects")
    under[inside] = owners
    known = (under >= 0) & (areas_m2 > 0) & (cells.density_per_m2[under] > 0) & ~_is_weedy(density_map, points_m)
    if not known.any():
        return multiples
    density, high = (each[under[known]] for each in (cells.density_per_m2, cells.pattern_high_per_m2))
    weights = areas_m2[known] / areas_m2[known].sum()

    # The map has already drawn each place towards the mean by its doubt. So a place is drawn further only where that
    # doubt dwarfs the pond's whole unevenness, and the pattern may be nothing but noise.
    logs = np.log(density / (density @ weights))
    unevenness = (logs - logs @ weights) ** 2 @ weights
    doubt = (np.log(high / np.maximum(cells.pattern_low_per_m2[under[known]], 1e-12)) / (2 * Z_95)) ** 2
    wanted = np.exp(logs / (1 + (doubt / (_HALF_TRUSTED * unevenness + 1e-12)) ** 2))

    # What the floor adds and the cap takes away is made up by the rest, so that unknown water keeps exactly the mean.
    def bounded(scale: float) -> np.ndarray:
        return np.asarray((scale * wanted).clip(settings.floor, settings.cap))

    if settings.floor < 1 < settings.cap:
        multiples[known] = bounded(brentq(lambda scale: bounded(scale) @ weights - 1, 0, settings.cap / wanted.min()))
    return multiples


def _is_weedy(density_map: DensityMap, points_m: np.ndarray) -> np.ndarray:
    """Where most of the nearest seconds of the survey met weed. The map fills such places in from the bare bottom."""
    seen = density_map.observations
    weed = seen.gaps[(seen.gaps["cause"] == GapCause.WEED.value) & np.isfinite(seen.gaps["end_lat"])]
    if not len(weed):
        return np.zeros(len(points_m), bool)
    plane = density_map.plane
    seconds = np.minimum(weed["end_s"] - weed["start_s"], 2 * lengths_m(weed)).round().clip(1).astype(int)
    weed_m = points_along_m(weed, seconds, plane)
    bare_m = np.column_stack(plane.east_north_m(*middles(seen.efforts)))
    tree = KDTree(np.vstack([weed_m, bare_m]))
    away_m, nearest = tree.query(points_m, _WEED_VOTERS, distance_upper_bound=_WEED_REACH_M)
    return np.asarray(2 * (nearest < len(weed_m)).sum(axis=1) > np.isfinite(away_m).sum(axis=1))
