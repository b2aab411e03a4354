"""Readings as a table with one row per fix."""

from collections.abc import Iterable, Iterator

from crabcore.times import iso_utc
from firmware_bridge.nmea.calendar import is_dated
from firmware_bridge.readings import Depth, Fix, Heading, Reading

COLUMNS = (
    "time_utc", "lat", "lon", "quality", "satellites", "hdop", "speed_m_s", "course_deg", "heading_deg", "depth_m"
)  # fmt: skip


def fix_rows(readings: Iterable[Reading]) -> Iterator[list[str]]:
    """Each fix with the first heading and depth of its epoch. With no date known, the time stands alone."""
    row: list[str] = []
    for reading in readings:
        if isinstance(reading, Heading):
            if row and not row[-2]:
                row[-2] = _decimal(reading.heading_deg, 2)
        elif isinstance(reading, Depth):
            if row and not row[-1]:
                row[-1] = _decimal(reading.below_transducer_m, 2)
        else:
            if row:
                yield row
            row = _row(reading) if isinstance(reading, Fix) else []
    if row:
        yield row


def _row(fix: Fix) -> list[str]:
    moment = iso_utc(fix.time_s) if is_dated(fix.time_s) else iso_utc(fix.time_s).partition("T")[2]
    numbers = [(fix.satellites, 0), (fix.hdop, 2), (fix.speed_m_s, 3), (fix.course_deg, 2)]
    place = [_decimal(fix.lat, 9), _decimal(fix.lon, 9)]
    return [moment, *place, fix.quality.value, *(_decimal(*number) for number in numbers), "", ""]


def _decimal(value: float | None, places: int) -> str:
    return "" if value is None else f"{value:.{places}f}"
