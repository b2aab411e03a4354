"""A plan's open water as an autopilot's fence: one outline to stay in, and others to stay out of."""

import numpy as np
import shapely

from crabcore.mission_item import FRAME_GLOBAL, MissionItem
from maps.baiting.plan import Plan

MOST_CORNERS = 70
"""What the smallest boards hold."""
_INCLUSION = 5001
_EXCLUSION = 5002
_FINEST_M = 0.1


def fence_rings(plan: Plan) -> list[np.ndarray]:
    """The corners of each fence, as latitude and longitude. The first is the bank, less any zone that touches it."""
    route_m = shapely.LineString(plan.points_m)
    exact_m = min(shapely.get_parts(plan.pond.open_water_m), key=route_m.distance)
    tolerance_m = _FINEST_M
    fence_m = exact_m.simplify(_FINEST_M)
    while _corners(fence_m) > MOST_CORNERS:
        tolerance_m *= 1.3
        # A fence that came near the route would stop the boat, so a coarse one gives way towards the land.
        outwards_m = max(tolerance_m - plan.settings.bank_margin_m / 4, 0)
        fence_m = exact_m.buffer(outwards_m, join_style="mitre").simplify(tolerance_m)
    rings = shapely.get_rings(plan.pond.plane.in_degrees(fence_m))
    return [shapely.get_coordinates(ring)[:-1, ::-1].round(7) for ring in rings]


def fence_items(plan: Plan) -> list[MissionItem]:
    return [
        MissionItem(_EXCLUSION if index else _INCLUSION, FRAME_GLOBAL, (len(ring), 0, 0, 0), lat, lon)
        for index, ring in enumerate(fence_rings(plan))
        for lat, lon in ring.tolist()
    ]


def _corners(polygon: shapely.Geometry) -> int:
    return int((shapely.get_num_points(shapely.get_rings(polygon)) - 1).sum())
