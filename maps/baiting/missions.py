"""A plan's route and speeds as an autopilot's mission. It has no feeder command, since those never time out."""

import json
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import shapely

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.mission_item import FRAME_GLOBAL, MissionItem, as_waypoints_file
from crabcore.translation import tr
from maps.baiting.fence import fence_rings
from maps.baiting.plan import Plan

# MAVLink's MAV_CMD, MAV_FRAME, MAV_AUTOPILOT and MAV_TYPE, so that writing a file does not need pymavlink.
NAV_WAYPOINT = 16
NAV_LOITER_UNLIM = 17
NAV_LOITER_TIME = 19
DO_CHANGE_SPEED = 178
FRAME_MISSION = 2
FRAME_GLOBAL_RELATIVE_ALT = 3
_ARDUPILOT = 3
_SURFACE_BOAT = 11
_GROUND_SPEED = 1
_SAME_THROTTLE = -1
_STRAIGHT_RAD = 1e-5
_SLIGHT_M = 0.02
_SHARP_RAD = np.radians(25)
_NEAREST_M = 0.5
"""Between two waypoints."""
_UNDER_WAY_M = 3.0
_SPAN_SLACK_M = 6.0
"""Rover turns to its next item before the boat reaches this one, and says so a little late."""


class _Step(NamedTuple):
    """A mission item that has yet to be given its place."""

    along_m: float
    speed_m_s: float
    command: int = NAV_WAYPOINT
    frame: int = FRAME_GLOBAL_RELATIVE_ALT
    params: tuple[float, float, float, float] = (0, 0, 0, 0)


class Mission:
    """A plan's mission items, and where each lies on its route. Item 0 is home, which is never steered to.

    It ends at the dock, since a return to launch ignores islands.
    """

    def __init__(self, plan: Plan) -> None:
        start = _Step(0, plan.legs[0].speed_m_s)
        wait_s = plan.settings.refill_wait_s
        steps = [start._replace(frame=FRAME_GLOBAL), start]
        for first, last in pairwise([0, *plan.refills, len(plan.legs)]):
            steps += _steps_along(plan, first, last)
            if last in plan.refills:
                command = NAV_LOITER_TIME if wait_s else NAV_LOITER_UNLIM
                steps[-1] = steps[-1]._replace(command=command, params=(wait_s or 0, 0, 0, 0))
        self.along_m = np.array([step.along_m for step in steps])
        """For each item, how far along the route the boat is when it is done with it."""
        self.speeds_m_s = [step.speed_m_s for step in steps]
        """For each item, the speed on the way to it."""
        places = np.column_stack(plan.pond.plane.lat_lon(*plan.points_at_m(self.along_m).T)).round(7).tolist()
        self.items: list[MissionItem] = []
        for step, (lat, lon) in zip(steps, places, strict=True):
            if step.frame == FRAME_MISSION:
                self.items.append(MissionItem(step.command, step.frame, step.params))
            else:
                self.items.append(MissionItem(step.command, step.frame, step.params, lat, lon))

    def span_m(self, seq: int) -> tuple[float, float]:
        """The part of the route on which a boat is that heads for this item."""
        return self.along_m[max(seq - 1, 0)] - _SPAN_SLACK_M, self.along_m[seq] + _SPAN_SLACK_M


def _steps_along(plan: Plan, first: int, last: int) -> Iterator[_Step]:
    """The steps for these legs, which begin at the start or after a wait."""
    marks_m = plan.along_m[first : last + 1]
    speeds_m_s = np.array([leg.speed_m_s for leg in plan.legs[first:last]])
    corners_m, turns_m = _turns_m(plan, first, last)
    # A corner that is too near the dock for a waypoint would be cut, and one a little way off it cuts less.
    corners_m = corners_m.clip(marks_m[0] + _NEAREST_M, marks_m[-1] - _NEAREST_M)
    extra_m = list(marks_m[1:-1][np.diff(speeds_m_s) != 0])
    if first:  # Rover discards a speed while it loiters, so it first gets a waypoint to get under way to
        extra_m.append(marks_m[0] + _UNDER_WAY_M)
    extra_m = [each for each in extra_m if not ((turns_m[:, 0] < each) & (each < turns_m[:, 1])).any()]
    stops_m = [marks_m[0]]
    for each_m in sorted([*corners_m, *turns_m.ravel(), *extra_m]):
        if stops_m[-1] + _NEAREST_M <= each_m <= marks_m[-1] - _NEAREST_M:
            stops_m.append(each_m)
    told_m_s = None
    for index, (from_m, to_m) in enumerate(pairwise([*stops_m, marks_m[-1]])):
        shared_m = np.minimum(marks_m[1:], to_m) - np.maximum(marks_m[:-1], from_m)
        speed_m_s = float(speeds_m_s[shared_m >= min(_NEAREST_M, shared_m.max())].min())
        if speed_m_s != told_m_s and (index or not first):
            told_m_s = speed_m_s
            yield _Step(
                from_m, speed_m_s, DO_CHANGE_SPEED, FRAME_MISSION, (_GROUND_SPEED, speed_m_s, _SAME_THROTTLE, 0)
            )
        yield _Step(to_m, speed_m_s)


def _turns_m(plan: Plan, first: int, last: int) -> tuple[np.ndarray, np.ndarray]:
    """Along the route: each slight corner of these legs, and where each sharp turn begins and ends.

    A boat with a rudder only starts to turn at a waypoint. From the corner itself, it would swing its radius outwards.
    """
    points_m = plan.points_m[first : last + 1]
    steps = np.diff(points_m @ [1, 1j])
    turning = np.flatnonzero([True, *(np.abs(np.angle(steps[1:] / steps[:-1])) > _STRAIGHT_RAD), True])
    numbered = shapely.LineString(np.column_stack([points_m[turning], turning]))
    kept = np.array([round(index) for _, _, index in numbered.simplify(_SLIGHT_M, preserve_topology=False).coords])
    sides = np.diff(points_m[kept] @ [1, 1j])
    angles_rad = np.abs(np.angle(sides[1:] / sides[:-1]))
    along_m = plan.along_m[first + kept[1:-1]]
    tangents_m = plan.settings.turn_radius_m * np.tan(angles_rad / 2)
    tangents_m = np.minimum(tangents_m, np.minimum(np.abs(sides[1:]), np.abs(sides[:-1])))
    sharp = (angles_rad > _SHARP_RAD) & (tangents_m > _NEAREST_M)
    return along_m[~sharp], np.column_stack([along_m - tangents_m, along_m + tangents_m])[sharp]


def mission_items(plan: Plan) -> list[MissionItem]:
    """The plan's mission, unless it is too long for the autopilot."""
    items = Mission(plan).items
    limit = plan.settings.max_mission_items
    if len(items) > limit:
        message = tr(
            "the mission needs {count} items, and the autopilot holds {limit}; plan the pond in parts, feed a"
            " smaller ration at a time, or raise max_mission_items if your autopilot holds more",
            count=len(items),
            limit=limit,
        )
        raise CrabmapError(Code.MISSION_TOO_LONG, message)
    return items


def waypoints_text(plan: Plan) -> str:
    return as_waypoints_file(mission_items(plan))


def qgroundcontrol_text(plan: Plan) -> str:
    """The mission and the fence as QGroundControl's `.plan`."""
    home, *items = mission_items(plan)
    listed = [_qgroundcontrol_item(item, number) for number, item in enumerate(items, 1)]
    mission = {
        "version": 2,
        "firmwareType": _ARDUPILOT,
        "vehicleType": _SURFACE_BOAT,
        "globalPlanAltitudeMode": 1,
        "cruiseSpeed": plan.settings.speed_m_s,
        "hoverSpeed": plan.settings.speed_m_s,
        "plannedHomePosition": [home.lat, home.lon, 0],
        "items": listed,
    }
    polygons = [
        {"version": 1, "inclusion": not index, "polygon": ring.tolist()} for index, ring in enumerate(fence_rings(plan))
    ]
    whole = {
        "fileType": "Plan",
        "version": 1,
        "groundStation": "crabmap",
        "mission": mission,
        "geoFence": {"version": 2, "circles": [], "polygons": polygons},
        "rallyPoints": {"version": 2, "points": []},
        "crabmap": plan.counting_summary(),  # QGroundControl passes over a key that it does not know
    }
    return json.dumps(whole, indent=2) + "\n"


def _qgroundcontrol_item(item: MissionItem, number: int) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "type": "SimpleItem",
        "doJumpId": number,
        "command": item.command,
        "frame": item.frame,
        "params": [*item.params, item.lat, item.lon, 0],
        "autoContinue": True,
    }
    if item.frame != FRAME_MISSION:
        fields |= {"Altitude": 0, "AltitudeMode": 1, "AMSLAltAboveTerrain": None}
    return fields
