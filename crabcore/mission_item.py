"""One item of an autopilot's mission or fence, as the planner writes it and the link sends it."""

from collections.abc import Sequence
from dataclasses import dataclass

FRAME_GLOBAL = 0


@dataclass(frozen=True)
class MissionItem:
    """One command of a MAVLink mission or fence. `command` and `frame` are MAVLink's MAV_CMD and MAV_FRAME."""

    command: int
    frame: int
    params: tuple[float, float, float, float] = (0, 0, 0, 0)
    lat: float = 0
    lon: float = 0


def as_waypoints_file(items: Sequence[MissionItem]) -> str:
    """The text of Mission Planner's `.waypoints` file, which holds a mission or a fence."""
    lines = ["QGC WPL 110"]
    for index, item in enumerate(items):
        is_current = int(index == 0)
        altitude_m = 0
        autocontinue = 1
        numbers = [f"{value:.7f}" for value in (*item.params, item.lat, item.lon, altitude_m)]
        fields = [index, is_current, item.frame, item.command, *numbers, autocontinue]
        lines.append("\t".join(map(str, fields)))
    return "\n".join(lines) + "\n"
