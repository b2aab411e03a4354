"""A table with a row for each fix, as crabmap, a logger or a spreadsheet saves it."""

import re
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from crabcore.errors import CrabmapError
from crabcore.progress import Progress
from crabcore.translation import tr
from firmware_bridge.readings import Fix, FixQuality, NoFix
from firmware_bridge.tracks.angles import parse_angle, parse_number, shifted_datum_error, unpacked_place
from firmware_bridge.tracks.columns import (
    SHIFTED_DATUM,
    SHIFTED_WORD,
    HeaderRow,
    TrackColumn,
    find_header,
    names_shifted_datum,
    plain,
    split_row,
    table_lines,
)
from firmware_bridge.tracks.csv_times import RowClock, no_seconds_error
from firmware_bridge.tracks.points import (
    TrackPoint,
    has_coarse_times,
    is_place,
    spread_out,
    stated_over_true_speed,
    within,
)
from firmware_bridge.tracks.source import READING, read_text, unusable

_SPEED_UNITS_M_S = {
    r"km\W?_?h|kph|公里|千米": 1 / 3.6,
    r"kn|kts?\b|节": 1852 / 3600,
    r"mph|mi/h": 0.44704,
    r"cm[/_]?s": 0.01,
    r"(?<![a-z])m[/_p ]?s|speedmp?s|米\W?每?秒": 1.0,
}
_USUAL_SPEED_UNITS_M_S = (1.0, 1852 / 3600, 1 / 3.6)
_DEPTH_UNITS_M = {r"cm|厘米": 0.01, r"ft|feet": 0.3048, r"(?<![a-z])m(?![a-z])|met[er]|米": 1.0}
_QUALITIES = {
    **{quality.value: quality for quality in FixQuality},
    "dgps": FixQuality.DIFFERENTIAL,
    **dict.fromkeys(("network", "cell", "lbs", "wifi", "基站", "网络"), FixQuality.ESTIMATED),
}
"""Numbers are left out, since each logger has its own."""
_VOID = re.compile(r"no[ _-]?fix|none|invalid|void|v|未定位|不定位|无效")
_BLANK = re.compile(r"|-+|nan|null|none|n/?a")
_CUT_BY_SPREADSHEET = re.compile(r"\d\d:\d\d[.,]\d|\d[.,]\d{1,6}e\+\d\d")
"""What Excel saves of a time with a fraction of a second, and of a long number."""
_MAX_UNREADABLE_SHARE = 0.05
_SAMPLE_ROWS = 50
_TRAILING_UNIT = re.compile(r"(?<=\d)\s*[^\d.,]+$")


class _RowReader:
    """The reader of all but the time in a table's rows."""

    def __init__(self, path: Path, header: HeaderRow, sample: list[list[str]]) -> None:
        self._path = path
        self._header = header
        self._lat, self._lon, self._both = (self._unshifted(role) for role in ("lat", "lon", "place"))
        if not (self._lat and self._lon) and not self._both:
            raise shifted_datum_error(path)
        is_unshifted = any(column and column.is_unshifted for column in (self._lat, self._both))
        if not is_unshifted and any(SHIFTED_WORD.fullmatch(plain(cell)) for row in sample for cell in row):
            raise shifted_datum_error(path)
        self._speed = header.first("speed")
        self.speed_unit_m_s = _unit(self._speed, _SPEED_UNITS_M_S, sample)
        self._depth_unit_m = _unit(header.first("depth"), _DEPTH_UNITS_M, sample)
        # Loggers call the course a heading. Only beside a course is it where the bow points.
        self._course = header.first("course") or header.first("heading")
        self._bow = header.first("bow") or (header.first("heading") if header.first("course") else None)

    def place(self, row: list[str]) -> tuple[float, float] | None:
        """The latitude and longitude, which are zero if the row leaves them blank. None if they cannot be read."""
        lat_column = self._lat if self._lat and self._lon else self._both
        lon_column = self._lon if self._lat and self._lon else self._both
        assert lat_column and lon_column
        texts = [lat_column.cell(row), lon_column.cell(row)]
        if any(_BLANK.fullmatch(text) for text in texts):
            return 0.0, 0.0
        if lat_column is lon_column:
            texts = re.split(r"\s*[,;]\s*|\s+", texts[0].strip("()[]"))[:2]
        # Ovital marks a shifted longitude with g or b.
        if any(re.match(r"[gb]\d", text) for text in texts) or names_shifted_datum(self._cell("datum", row)):
            raise shifted_datum_error(self._path)
        if len(texts) < 2:
            return None
        lat = parse_angle(texts[0], lat_column.words, self._cell("north_south", row) or _side(lat_column))
        lon = parse_angle(texts[1], lon_column.words, self._cell("east_west", row) or _side(lon_column))
        if lat is None or lon is None:
            return None
        if lat_column is lon_column:
            is_lon_first = re.search(r"经.*纬|lo?ng?.*lat", lat_column.words) and abs(lon) <= 90
            if abs(lat) > 90 or is_lon_first:
                lat, lon = lon, lat
            elif abs(lon) <= 90 and not re.search(r"纬.*经|lat", lat_column.words):
                return None  # either could be the latitude
        lat, lon = unpacked_place(lat, lon)
        return (lat, lon) if abs(lat) <= 90 and abs(lon) <= 180 else None

    def point(self, row: list[str], lat: float, lon: float) -> TrackPoint:
        """Its time is left at zero, since that may depend on the other rows."""
        states = [
            re.sub("(?<![未不])定位$", "", column.cell(row)) for column in self._header.columns.get("quality", ())
        ]
        if not is_place(lat, lon) or any(_VOID.fullmatch(state) for state in states):
            return TrackPoint(NoFix(0))
        speed = _number(self._speed, row, 100_000)
        satellites = _number(self._header.first("satellites"), row, 200)
        depth = _number(self._header.first("depth"), row, 100_000)
        fix = Fix(
            0,
            lat,
            lon,
            next((_QUALITIES[state] for state in states if state in _QUALITIES), FixQuality.STANDALONE),
            speed_m_s=None if speed is None else speed * (self.speed_unit_m_s or 1),
            course_deg=_number(self._course, row, 360),
            satellites=None if satellites is None else int(satellites),
            hdop=_number(self._header.first("hdop"), row, 1000),
        )
        depth_m = depth * self._depth_unit_m if depth and self._depth_unit_m else None
        return TrackPoint(fix, _number(self._bow, row, 360), depth_m)

    def _unshifted(self, role: str) -> TrackColumn | None:
        """Beside a column that says it is the receiver's own, a plain one is likely to be the map's."""
        columns = [column for column in self._header.columns.get(role, ()) if not column.is_shifted]
        return max(columns, key=lambda column: column.is_unshifted, default=None)

    def _cell(self, role: str, row: list[str]) -> str:
        column = self._header.first(role)
        return column.cell(row) if column else ""


def read_csv(path: Path, near_s: float | None, progress: Progress, *, any_zone: bool = False) -> list[TrackPoint]:
    """With `any_zone`, the times serve only to put the rows in order."""
    lines = table_lines(read_text(path))
    header = find_header(lines)
    if header is None or not header.has_time:
        message = tr("{path} is not a GPS log: it has no column of times, with a heading such as time_utc", path=path)
        raise unusable(message)
    title = plain("\n".join(lines[: header.line_index]))
    if SHIFTED_DATUM.search(title) or any(map(names_shifted_datum, re.findall(r"(?:坐标|datum|coord).*", title))):
        raise shifted_datum_error(path)
    indices = _data_lines(lines, header)
    sample = [split_row(lines[index], header.separator) for index in indices[:: 1 + len(indices) // _SAMPLE_ROWS]]
    reader = _RowReader(path, header, sample)
    clock = RowClock(path, header, title, sample, any_zone)

    kept = []
    unreadable = []
    for index in indices:
        progress(READING, index / len(lines))
        row = split_row(lines[index], header.separator)
        written = clock.columns.parse(row)
        place = reader.place(row)
        if written and place:
            kept.append((written, reader.point(row, *place)))
        elif written or place != (0, 0):
            unreadable.append(index)
    # A glitch costs one fix. Many mean that the table is not understood.
    if unreadable and (not kept or len(unreadable) > max(2, _MAX_UNREADABLE_SHARE * len(indices))):
        line = lines[unreadable[0]]
        time_text = clock.columns.clock.cell(split_row(line, header.separator))
        raise _unreadable_error(path, unreadable[0] + 1, line, time_text)
    if not kept:
        raise unusable(tr("{path} has no row with a time and a place", path=path))
    times_s = clock.resolve([written for written, _ in kept], near_s)
    points = [
        replace(point, fix=replace(point.fix, time_s=time_s)) for (_, point), time_s in zip(kept, times_s, strict=True)
    ]
    if has_coarse_times(points):
        if not any_zone:
            raise no_seconds_error(path)
        points = spread_out(points)
    return points if reader.speed_unit_m_s else _with_speeds_in_m_s(points)


def _unreadable_error(path: Path, number: int, line: str, time_text: str) -> CrabmapError:
    if _CUT_BY_SPREADSHEET.fullmatch(time_text):
        message = tr(
            "line {line} of {path} has the time {text}, which a spreadsheet has cut short; give the logger's own file",
            line=number,
            path=path,
            text=time_text.upper(),
        )
    else:
        message = tr(
            "line {line} of {path} does not hold a time, a latitude and a longitude under their headings: {text}",
            line=number,
            path=path,
            text=" ".join(line.split())[:80],
        )
    return unusable(message)


def _data_lines(lines: list[str], header: HeaderRow) -> list[int]:
    """Their indices. Comments, repeated headings and a last row that is cut short are left out."""
    indices = [
        index
        for index in range(header.line_index + 1, len(lines))
        if lines[index] != lines[header.line_index] and re.match(r"(?!#)\D*\d", lines[index])
    ]
    if indices and indices[-1] == len(lines) - 1:
        first, last = (split_row(lines[indices[end]], header.separator) for end in (0, -1))
        return indices[:-1] if len(last) < len(first) else indices
    return indices


@lru_cache(maxsize=8)
def _side(column: TrackColumn) -> str:
    """The hemisphere that a heading gives its whole column."""
    match = re.search(r"[(\[_ ]°?([sw])[)\]]?$|^([西南])", column.words)
    return match[1] or match[2] if match else ""


def _unit(column: TrackColumn | None, units: dict[str, float], sample: list[list[str]]) -> float | None:
    """The size of the one unit that a column's heading or cells name."""
    texts = [column.words, *(column.cell(row) for row in sample)] if column else []
    sizes = {next((size for pattern, size in units.items() if re.search(pattern, text)), None) for text in texts}
    sizes.discard(None)
    return sizes.pop() if len(sizes) == 1 else None


def _number(column: TrackColumn | None, row: list[str], high: float) -> float | None:
    return within(parse_number(_TRAILING_UNIT.sub("", column.cell(row))), 0, high) if column else None


def _with_speeds_in_m_s(points: list[TrackPoint]) -> list[TrackPoint]:
    """Find the unit of speeds from the distance that was covered. Drop them if no usual unit fits."""
    ratio = stated_over_true_speed(points) or 0
    unit_m_s = next((unit for unit in _USUAL_SPEED_UNITS_M_S if abs(ratio * unit - 1) < 0.12), None)

    def converted(fix: Fix | NoFix) -> Fix | NoFix:
        if isinstance(fix, NoFix) or fix.speed_m_s is None:
            return fix
        return replace(fix, speed_m_s=fix.speed_m_s * unit_m_s if unit_m_s else None)

    return [replace(point, fix=converted(point.fix)) for point in points]
