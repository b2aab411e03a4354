"""How much of the ration each part of the water gets."""

import numpy as np
import shapely
from scipy.optimize import brentq
from scipy.spatial import KDTree

from maps.baiting.basis import PlanBasis
from maps.baiting.settings import BaitingSettings
from maps.baiting.strips import strip_points, swaths_m
from maps.density.observations import Observations, lengths_m
from maps.density.passes import points_along_m
from maps.geo import LocalPlane
from maps.records import GapCause

_WEED_VOTERS = 5
_WEED_REACH_M = 10.0


def share_out(
    paths: list[np.ndarray], water_m: shapely.Geometry, basis: PlanBasis | None, settings: BaitingSettings
) -> tuple[np.ndarray, np.ndarray]:
    """For each path, its share of the ration and the water that it feeds. Strips that overlap share the water."""
    points_m, areas_m2 = strip_points(paths, settings.spread_width_m)
    points = shapely.points(points_m)
    under = shapely.STRtree(points).query(swaths_m(paths, settings.spread_width_m), "contains")[1]
    areas_m2 = areas_m2 / np.bincount(under, minlength=len(points)).clip(1) * shapely.contains_xy(water_m, points_m)
    multiples = prescribe(basis, points_m, areas_m2, settings) if basis else 1
    shares, water_m2 = (each.reshape(len(paths), -1).sum(axis=1) for each in (multiples * areas_m2, areas_m2))
    return shares / shares.sum(), water_m2


def prescribe(basis: PlanBasis, points_m: np.ndarray, areas_m2: np.ndarray, settings: BaitingSettings) -> np.ndarray:
    """The feed at each point, as a multiple of the mean over all of them. Each stands for its area."""
    forecast, history = basis.forecast, basis.history
    multiples = np.ones(len(points_m))
    under = forecast.mesh.locate(points_m)[0]
    known = forecast.surveyed[under] & (areas_m2 > 0) & ~_is_weedy(history.observations, history.pond.plane, points_m)
    if not known.any():
        return multiples
    wanted = forecast.multiples[under[known]]
    weights = areas_m2[known] / areas_m2[known].sum()

    # What the floor adds and the cap takes away is made up by the rest, so that unknown water keeps exactly the mean.
    def bounded(scale: float) -> np.ndarray:
        return np.asarray((scale * wanted).clip(settings.floor, settings.cap))

    if settings.floor < 1 < settings.cap:
        multiples[known] = bounded(brentq(lambda scale: bounded(scale) @ weights - 1, 0, settings.cap / wanted.min()))
    return multiples


def _is_weedy(seen: Observations, plane: LocalPlane, points_m: np.ndarray) -> np.ndarray:
    """Where most of the nearest seconds of the surveys met weed. The map fills such places in from the bare bottom."""
    weed = seen.gaps[(seen.gaps["cause"] == GapCause.WEED.value) & np.isfinite(seen.gaps["end_lat"])]
    if not len(weed):
        return np.zeros(len(points_m), bool)
    seconds = np.minimum(weed["end_s"] - weed["start_s"], 2 * lengths_m(weed)).round().clip(1).astype(int)
    weed_m = points_along_m(weed, seconds, plane)
    tree = KDTree(np.vstack([weed_m, seen.efforts["middle_m"]]))
    away_m, nearest = tree.query(points_m, _WEED_VOTERS, distance_upper_bound=_WEED_REACH_M)
    return np.asarray(2 * (nearest < len(weed_m)).sum(axis=1) > np.isfinite(away_m).sum(axis=1))
