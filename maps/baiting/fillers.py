"""Segments for the water that the main lap and the lanes miss: narrows, sharp corners and the ends of lanes."""

import numpy as np
import shapely
from scipy import sparse

from maps.baiting.roadmap import Roadmap, RouteSegment
from maps.baiting.strips import fed_water_m, lines_of, swaths_m

_WORTH_A_PASS = (0.4, 0.2)
"""Shares of a segment's strip that are still unfed."""
_ENOUGH_SHARE = 0.965
_LEAST_GAIN_SHARE = 0.0005
_POINTS = 1500
_MOST_TRIED = 5000
_DETOUR_M = 20.0


def along_banks(spare: list[RouteSegment], unfed_m: shapely.Geometry, width_m: float) -> list[RouteSegment]:
    """Those of the spare laps' segments that feed much that is new, in their order."""
    swaths = swaths_m([each.path for each in spare], width_m)
    taken = []
    fresh_shares = np.zeros(len(spare))  # each as it was last measured, and it can only fall
    fresh_shares[shapely.STRtree(swaths).query(unfed_m, "intersects")] = 1
    for least_share in _WORTH_A_PASS:
        for index in np.flatnonzero(fresh_shares > least_share):
            fresh_shares[index] = swaths[index].intersection(unfed_m).area / swaths[index].area
            if fresh_shares[index] > least_share:
                unfed_m = unfed_m.difference(swaths[index])
                taken.append(index)
    return [spare[index] for index in sorted(taken)]


def anywhere(
    roadmap: Roadmap, chosen: list[RouteSegment], reachable_m: shapely.Geometry, width_m: float
) -> list[RouteSegment]:
    """Any short steps of the roadmap, the most useful first, until nearly all of the reachable water is fed."""
    fed_m = fed_water_m([each.path for each in chosen], width_m, reachable_m)
    short_m2 = _ENOUGH_SHARE * reachable_m.area - fed_m.area
    if short_m2 <= 0:
        return []
    unfed_m = reachable_m.difference(fed_m)
    side_m = max(np.sqrt(unfed_m.area / _POINTS), np.sqrt(reachable_m.envelope.area) / 1000)
    points = _lattice(unfed_m, side_m)
    tried = roadmap.steps_near(unfed_m.buffer(width_m), 2 * width_m + 4 * roadmap.radius_m, _MOST_TRIED)
    if not tried:
        return []
    step, point = shapely.STRtree(points).query(lines_of([each.path for each in tried]), "dwithin", width_m / 2)
    feeds_m2 = sparse.csr_matrix((np.full(len(step), side_m**2), (step, point)), (len(tried), len(points)))
    costs_m = np.array([each.length_m + _DETOUR_M for each in tried])
    waiting = np.ones(len(points))
    taken = []
    while short_m2 > 0:
        gains_m2 = feeds_m2 @ waiting
        if gains_m2.max() <= _LEAST_GAIN_SHARE * reachable_m.area:
            break
        best = int((gains_m2 / costs_m).argmax())
        taken.append(tried[best])
        waiting[feeds_m2[best].indices] = 0
        short_m2 -= gains_m2[best]
    return taken


def _lattice(shape_m: shapely.Geometry, side_m: float) -> np.ndarray:
    """One point to each `side_m` squared. Its rows are sheared, or a sliver along a lane would get all or none."""
    west_m, south_m, east_m, north_m = shape_m.bounds
    east, north = np.mgrid[west_m:east_m:side_m, south_m:north_m:side_m]
    east, north = east + north * 0.618 % side_m, north + east * 0.414 % side_m
    inside = shapely.contains_xy(shape_m, east, north)
    return np.asarray(shapely.points(east[inside], north[inside]))
