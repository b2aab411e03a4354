"""One item of an autopilot's mission or fence, as the planner writes it and the link sends it."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class MissionItem:
    """`command` and `frame` are MAVLink's MAV_CMD and MAV_FRAME."""

    command: int
    frame: int
    params: tuple[float, float, float, float] = (0, 0, 0, 0)
    lat: float = 0
    lon: float = 0


def as_waypoints_file(items: Sequence[MissionItem]) -> str:
    """Mission Planner's `.waypoints`, which holds a mission or a fence."""
    lines = ["QGC WPL 110"]
    for index, item in enumerate(items):
        numbers = (f"{value:.7f}" for value in (*item.params, item.lat, item.lon, 0))
        lines.append("\t".join(map(str, (index, int(index == 0), item.frame, item.command, *numbers, 1))))
    return "\n".join(lines) + "\n"
