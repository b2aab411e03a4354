"""The UTC time of each row of a table, or the reason why the table does not settle it."""

import re
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from crabcore.errors import CrabmapError
from crabcore.translation import tr
from firmware_bridge.nmea.calendar import DAY_S, EARLIEST_LOG_DATE, DateResolver, gps_to_utc_s
from firmware_bridge.tracks.angles import parse_number
from firmware_bridge.tracks.columns import HeaderRow, TrackColumn
from firmware_bridge.tracks.source import unusable
from firmware_bridge.tracks.timestamps import (
    DATE_ORDERS,
    WrittenTime,
    days_as_text,
    from_utc_s,
    parse_time,
    zone_offset_s,
)

_STATED_ORDERS = {
    "ymd": re.compile(r"yy\W?m+\W?d|年\W?月\W?日"),
    "dmy": re.compile(r"d\W?m+\W?y|日\W?月\W?年"),
    "mdy": re.compile(r"m\W?d+\W?y|月\W?日\W?年"),
}
_MIDNIGHT_S = 600
"""How near to midnight two rows must be for the clock to have passed it between them."""
_TITLE_ZONE = re.compile(r"(?:time[ _]?zone|时区|times?\s+(?:are\s+)?in|时间均?[为是])\W*?([-+\w].*)")


@dataclass(frozen=True)
class TimeColumns:
    """The columns that together give a row's time."""

    clock: TrackColumn
    date: TrackColumn | None = None
    zone: TrackColumn | None = None
    week: TrackColumn | None = None
    counts_days: bool = False
    """Whether the clock's cells are a spreadsheet's days and fractions of a day."""

    @property
    def words(self) -> str:
        return f"{self.clock.words} {self.date.words if self.date else ''}"

    def parse(self, row: list[str]) -> WrittenTime | None:
        text = self.clock.cell(row)
        if self.week:
            week = parse_number(self.week.cell(row))
            week_ms = parse_number(text)
            return from_utc_s(gps_to_utc_s(week, week_ms)) if week and week_ms is not None else None
        if self.counts_days:
            text = days_as_text(text)
        elif self.date and (packed := re.fullmatch(r"(\d{1,6})([.,]\d+)?", text)):  # a spreadsheet drops leading zeros
            digits = packed[1].zfill(6)
            text = f"{digits[:2]}:{digits[2:4]}:{digits[4:]}{packed[2] or ''}"
        written = parse_time(text)
        if written and written.offset_s is None and self.zone and zone_offset_s(self.zone.cell(row)) is not None:
            text = f"{text} {self.zone.cell(row)}"
            written = parse_time(text)
        if written and written.dates is None and self.date:
            day = re.sub(r"[ t]0?0:00(:00)?$", "", self.date.cell(row))
            return parse_time(f"{day} {text}") if day else None
        return written


class RowClock:
    """The reader of a table's times. Of several columns, it takes one that states its date and zone."""

    def __init__(self, path: Path, header: HeaderRow, title: str, sample: list[list[str]], any_zone: bool) -> None:
        """With `any_zone`, only the order of the rows matters, so nothing that is left open is refused."""
        self._path = path
        self._any_zone = any_zone
        stated = _TITLE_ZONE.search(title)
        self._title_offset_s = zone_offset_s(stated[1]) if stated else None
        # GPS Logger by BasicAirData writes UTC, and does not say so.
        words = {each.words.replace(" ", "") for columns in header.columns.values() for each in columns}
        if {"type", "datetime", "sat_used"} <= words:
            self._title_offset_s = 0.0
        self.columns = max(_candidates(header, sample), key=lambda columns: self._merit(columns, sample))

    def resolve(self, written: list[WrittenTime], near_s: float | None) -> list[float]:
        """Turn the rows' times into UTC. `near_s` dates a table that has only times of day."""
        heading = self.columns.clock.heading
        offset_s = self._offset_s(self.columns)
        if not self._any_zone and not any(each.has_seconds for each in written):
            raise no_seconds_error(self._path)
        if not self._any_zone and offset_s is None and any(each.offset_s is None for each in written):
            message = tr(
                "the times in {path} have no time zone; rename the heading '{heading}' "
                "to '{heading} (UTC+8)' for Beijing time, or to '{heading} (UTC)'",
                path=self._path,
                heading=heading,
            )
            raise unusable(message)
        order = self._date_order(written)
        times_s = [each.utc_s(order, offset_s or 0) for each in written]
        if self.columns.date:
            times_s = [time_s + DAY_S * days for time_s, days in zip(times_s, _days_behind(written), strict=True)]
        first_dated_s = next((time_s for time_s, each in zip(times_s, written, strict=True) if each.dates), near_s)
        dates = DateResolver(EARLIEST_LOG_DATE, first_dated_s)
        for index, each in enumerate(written):
            if not each.dates:
                times_s[index] = dates.nearest(times_s[index] % DAY_S)
            dates.advance(times_s[index])
        return times_s

    def _offset_s(self, columns: TimeColumns) -> float | None:
        offset_s = _heading_offset_s(columns.words)
        return self._title_offset_s if offset_s is None else offset_s

    def _merit(self, columns: TimeColumns, sample: list[list[str]]) -> tuple[bool, ...]:
        written = [each for row in sample if (each := columns.parse(row))]
        days = {next(iter(each.dates.values())) for each in written if each.dates}
        return (
            len(written) > len(sample) / 2,
            bool(written),
            len({each.time_of_day_s for each in written}) > 1,
            all(each.dates for each in written),
            # Microseconds since the logger was switched on can pass for Unix time, but then the rows are days apart.
            len(days) <= max(2, len(written) / 2),
            self._offset_s(columns) is not None or all(each.offset_s is not None for each in written),
            all(len(set((each.dates or {}).values())) == 1 for each in written),
            bool(columns.week) or bool(re.search("gps|gnss|定位|卫星", columns.words)),  # and not the logger's clock
        )

    def _date_order(self, written: list[WrittenTime]) -> str:
        dates = [each.dates for each in written if each.dates]
        stated = [order for order, pattern in _STATED_ORDERS.items() if pattern.search(self.columns.words)]
        orders = [order for order in stated or DATE_ORDERS if all(order in each for each in dates)]
        if not orders or (not self._any_zone and any(len({each[order] for order in orders}) > 1 for each in dates)):
            raise self._open_order_error()
        return orders[0]

    def _open_order_error(self) -> CrabmapError:
        message = tr(
            "the dates in {path} do not show which number is the day and which the month; "
            "add their order to the heading '{heading}', as in '{heading} (DD/MM/YYYY)'",
            path=self._path,
            heading=(self.columns.date or self.columns.clock).heading,
        )
        return unusable(message)


def no_seconds_error(path: Path) -> CrabmapError:
    message = tr(
        "the times in {path} have no seconds; give the logger's own file, which a spreadsheet has not saved", path=path
    )
    return unusable(message)


def _heading_offset_s(words: str) -> float | None:
    return zone_offset_s(re.sub(r"[(\[]\s*(?=[-+]\d)", " utc", words))


def _days_behind(written: list[WrittenTime]) -> list[int]:
    """By how many days each row's date lags, where the trip's first date was filled down the column past midnight."""
    days = [0]
    for before, after in pairwise(written):
        passed_midnight = before.time_of_day_s - after.time_of_day_s > DAY_S - _MIDNIGHT_S
        days.append(days[-1] + passed_midnight if after.dates and after.dates == before.dates else 0)
    return days


def _candidates(header: HeaderRow, sample: list[list[str]]) -> list[TimeColumns]:
    zone = header.first("zone")
    dates = header.columns.get("date", [])
    candidates = []
    for clock in header.columns.get("time", []):
        # A table may have a date and a time in UTC, and both again in local time.
        alike = [date for date in dates if zone_offset_s(date.words) == zone_offset_s(clock.words)]
        if not alike and len(dates) == len(header.columns["time"]) == 1:
            is_zoned = zone_offset_s(clock.words) is not None or re.search("local|本地|当地", clock.words)
            alike = [] if is_zoned and zone_offset_s(dates[0].words) is not None else dates
        candidates.append(TimeColumns(clock, alike[0] if alike else None, zone))
    candidates += [TimeColumns(date, zone=zone) for date in dates]
    # Beside a time in UTC, a column of zones says where the logger was, and not how to read the time.
    candidates = [each if _heading_offset_s(each.words) is None else replace(each, zone=None) for each in candidates]
    candidates = [replace(each, counts_days=_counts_days(each.clock, sample)) for each in candidates]
    if week_ms := header.first("week_ms"):
        candidates.append(TimeColumns(week_ms, week=header.first("week")))
    return candidates


def _counts_days(clock: TrackColumn, sample: list[list[str]]) -> bool:
    """Seconds since the start, or since midnight, would not stay within a day or two of each other."""
    cells = [cell for row in sample if days_as_text(cell := clock.cell(row))]
    days = [parse_number(cell) or 0 for cell in cells]
    is_fine = any(re.search(r"[.,]\d{5}", cell) for cell in cells)
    return is_fine and len(cells) > len(sample) / 2 and len({int(each) for each in days}) <= max(2, len(days) / 4)
