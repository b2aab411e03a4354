"""Readings as a table with one row per fix."""

from collections.abc import Iterable, Iterator

from crabcore.times import iso_utc
from firmware_bridge.nmea.calendar import EARLIEST_TRIP_DATE, is_dated, unwrapped_s
from firmware_bridge.readings import Depth, Fix, Heading, NoFix, Reading

COLUMNS = (
    "time_utc", "lat", "lon", "quality", "satellites", "hdop", "speed_m_s", "course_deg", "heading_deg", "depth_m"
)  # fmt: skip
_HEADING = COLUMNS.index("heading_deg")
_DEPTH = COLUMNS.index("depth_m")


class FixTable:
    """A table of `COLUMNS` with a row for each fix.

    A row has the first heading and depth of its epoch. With no date known, the time stands alone.
    """

    def __init__(self, readings: Iterable[Reading]) -> None:
        self._readings = readings
        self.count = 0
        self.undated = False
        self.seems_wrapped = False
        """Whether a survey would take a listed date to be 1,024 weeks early."""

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
                self.seems_wrapped |= unwrapped_s(reading.time_s, EARLIEST_TRIP_DATE) != reading.time_s
            elif isinstance(reading, Heading) and row:
                row[_HEADING] = row[_HEADING] or _decimal(reading.heading_deg, 2)
            elif isinstance(reading, Depth) and row:
                row[_DEPTH] = row[_DEPTH] or _decimal(reading.below_transducer_m, 2)
        if row:
            yield row


def _row(fix: Fix) -> list[str]:
    time_utc = iso_utc(fix.time_s)
    if not is_dated(fix.time_s):
        time_utc = time_utc.partition("T")[2]
    return [
        time_utc,
        _decimal(fix.lat, 9),
        _decimal(fix.lon, 9),
        fix.quality.value,
        _decimal(fix.satellites, 0),
        _decimal(fix.hdop, 2),
        _decimal(fix.speed_m_s, 3),
        _decimal(fix.course_deg, 2),
        "",  # the heading and the depth come later
        "",
    ]


def _decimal(value: float | None, places: int) -> str:
    return "" if value is None else f"{value:.{places}f}"
