"""Readings as a table with one row per fix."""

from collections.abc import Iterable, Iterator

from crabcore.times import iso_utc
from firmware_bridge.nmea.calendar import is_dated
from firmware_bridge.readings import Depth, Fix, Heading, NoFix, Reading

COLUMNS = (
    "time_utc", "lat", "lon", "quality", "satellites", "hdop", "speed_m_s", "course_deg", "heading_deg", "depth_m"
)  # fmt: skip


class FixTable:
    """Each fix with the first heading and depth of its epoch. With no date known, the time stands alone."""

    def __init__(self, readings: Iterable[Reading]) -> None:
        self._readings = readings
        self.count = 0
        self.undated = False

    def __iter__(self) -> Iterator[list[str]]:
        row: list[str] = []
        for reading in self._readings:
            if isinstance(reading, Fix | NoFix) and row:
                yield row
                row = []
            if isinstance(reading, Fix):
                row = _row(reading)
                self.count += 1
                self.undated |= not is_dated(reading.time_s)
            elif isinstance(reading, Heading) and row:
                row[-2] = row[-2] or _decimal(reading.heading_deg, 2)
            elif isinstance(reading, Depth) and row:
                row[-1] = row[-1] or _decimal(reading.below_transducer_m, 2)
        if row:
            yield row


def _row(fix: Fix) -> list[str]:
    moment = iso_utc(fix.time_s) if is_dated(fix.time_s) else iso_utc(fix.time_s).partition("T")[2]
    numbers = [(fix.satellites, 0), (fix.hdop, 2), (fix.speed_m_s, 3), (fix.course_deg, 2)]
    place = [_decimal(fix.lat, 9), _decimal(fix.lon, 9)]
    return [moment, *place, fix.quality.value, *(_decimal(*number) for number in numbers), "", ""]


def _decimal(value: float | None, places: int) -> str:
    return "" if value is None else f"{value:.{places}f}"
