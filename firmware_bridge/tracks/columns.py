"""Finding a table's heading row, and what each of its columns holds."""

import csv
import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

_SEPARATORS = ",;\t|， "
_MAX_TITLE_LINES = 60
SHIFTED_DATUM = re.compile(r"gcj|bd[-_ ]?09|火星坐标|国测局|高德坐标|百度坐标|腾讯坐标", re.IGNORECASE)
"""The words for China's shifted map coordinates."""
SHIFTED_WORD = re.compile(
    rf"(?<![a-z\d/+-])(?:{SHIFTED_DATUM.pattern})(?:[-_ ]?0?2|ll|mc)?(?![a-z\d/+-])", re.IGNORECASE
)
"""As a word of its own, since an id or a picture in base64 may spell anything."""
_MAP_MAKERS = re.compile(r"火星|高德|百度|腾讯|amap|gaode|baidu|tencent")
_UNSHIFTED = re.compile(r"wgs|cgcs|gps|gnss|原始")
_NAMES = {
    "lat": r"(location)?(lat|latitude|[北南]?纬度|[北南]纬)(ns|n|s|b|y)?",
    "lon": r"(location)?(lon|lng|long|longitude|[东西]?经度|[东西]经)(ew|e|w|l|x)?",
    "place": r"经纬度|经度纬度|纬度经度|latlo?ng?|lo?ng?lat|coordinates?|坐标|position|location|位置",
    "north_south": r"ns|lat(itude)?(dir|direction|ref|hemisphere)|南北纬?|纬度(方向|半球)",
    "east_west": r"ew|lon(gitude)?(dir|direction|ref|hemisphere)|东西经?|经度(方向|半球)",
    "time": r"(fix|record|recorded|log|logged|logging|location|point|sample|system)?"
    r"(date(and)?time|time|timestamp|ts|t|at)|clock|epoch"
    r"|(定位|记录|采集|采样|卫星|轨迹|日期|日期和)?(时间|时刻|时间戳)|",
    "date": r"date|day|(定位|记录|采集)?日期",
    "zone": r"timezone|tz|zone|offset|时区",
    "week": r"gwk|week",
    "week_ms": r"gms",
    "speed": r"(ground)?speed(overground)?|spd|sog|velocity|(对地|瞬时)?速度|航速|时速",
    "course": r"course(overground)?|cog|gcrs|bearing|track|direction|方向角?|方位角?|对地航向|航迹向",
    "heading": r"(true)?heading|hdg|航向角?",
    "bow": r"船?艏向|船?首向",
    "depth": r"(water)?depth|水深|深度",
    "satellites": r"(num|n)?(sats?|satellites)(used)?|numsv|卫星(数|数量|颗数)?",
    "hdop": r"hdop|水平精度因子",
    "quality": r"quality|(fix)?(type|mode|quality)|fix|status|valid|provider|定位(状态|类型|方式)",
    "datum": r"datum|crs|coord(inate)?(type|system|sys)|坐标(系|系统|类型)",
}
"""What is left of a heading without its unit, zone and datum. A heading of only a zone, such as `UTC`, is a time."""
_QUALIFIERS = re.compile(
    r"[(\[【].*?[)\]】]|(?:utc|gmt)(?:\s*[-+][\d:]+)?|wgs[-_ ]?(?:19)?84|cgcs[-_ ]?2000|gcj[-_ ]?0?2?|bd[-_ ]?09(?:ll)?"
    r"|gps|gnss|unix|iso(?:[-_ ]?8601)?|beijing|bjt|cst|local|"
    rf"since ?1970|北京|本地|当地|世界|原始|东八区|(?:{_MAP_MAKERS.pattern})(?:坐标)?"
)
_UNIT = re.compile(
    r"(?:(?<!^n)[-_ /](?:m[_/ ]?s|mps|km[_/ ]?h|kph|mph|knots?|kts?|kn|deg|degrees?|dd|e7|m|cm|ft"
    r"|s|sec|seconds|millis|us|usec)|(?<=speed)(?:kmh|kph|mph|mps|ms|knots|kn)"
    r"|(?<=timestamp)ms|(?<=tude)e7|(?<=[度速])(?:km/h|m/s)|°)$"
)


@dataclass(frozen=True)
class TrackColumn:
    """A column of a track's table."""

    index: int
    heading: str
    """As the file has it."""

    @cached_property
    def words(self) -> str:
        return plain(self.heading)

    @property
    def is_shifted(self) -> bool:
        return names_shifted_datum(self.words)

    @property
    def is_unshifted(self) -> bool:
        """Whether the heading says so. One that is silent may be either."""
        return not self.is_shifted and bool(_UNSHIFTED.search(self.words))

    def cell(self, row: list[str]) -> str:
        return plain(row[self.index]) if self.index < len(row) else ""


@dataclass(frozen=True)
class HeaderRow:
    """The row that names a track's columns."""

    line_index: int
    separator: str
    columns: dict[str, list[TrackColumn]]
    """By what they hold."""

    @property
    def has_time(self) -> bool:
        return bool(self.columns.keys() & {"time", "date", "week_ms"})

    def first(self, role: str) -> TrackColumn | None:
        return self.columns[role][0] if role in self.columns else None


def plain(text: str) -> str:
    """Lower case, with full-width signs made plain, and without the marks that make a spreadsheet keep text."""
    text = unicodedata.normalize("NFKC", text.replace("º", "°")).replace("−", "-")
    return text.strip().lstrip("='").strip('"').lower()


def names_shifted_datum(words: str) -> bool:
    """For text that is known to be about coordinates, where a map maker's name is enough."""
    return bool(SHIFTED_DATUM.search(words) or _MAP_MAKERS.search(words))


def table_lines(text: str) -> list[str]:
    """Some loggers pad their fields with zero bytes."""
    return re.split(r"\r\n|\r|\n", text.replace("\0", ""))


def split_row(line: str, separator: str) -> list[str]:
    """One line at a time, so that a stray quote cannot swallow the rest of the file."""
    try:
        return next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []


def find_header(lines: list[str]) -> HeaderRow | None:
    """Find the row that names a latitude and a longitude. One that also names a time is preferred to a title."""
    found = []
    for line_index, line in enumerate(lines[:_MAX_TITLE_LINES]):
        for separator in _SEPARATORS:
            columns: dict[str, list[TrackColumn]] = {}
            for index, heading in enumerate(split_row(line[:10_000], separator)):
                if role := _role(heading):
                    columns.setdefault(role, []).append(TrackColumn(index, heading.strip()))
            if {"lat", "lon"} <= columns.keys() or "place" in columns:
                found.append(HeaderRow(line_index, separator, columns))
                break
    return max(found, key=lambda row: (row.has_time, "lat" in row.columns), default=None)


def _role(heading: str) -> str | None:
    words = plain(heading)
    if len(words) > 80:
        return None
    words = re.sub(r"^[a-z_]+(\[\d\])?\.(?=[a-z])", "", words)  # ArduPilot's tools write GPS.Lat
    words = re.sub(r"^gps ?\((lat|long)\.\)", r"\1", words)  # GoPro's telemetry
    if words == "timeus":  # since the autopilot was switched on
        return None
    name = re.sub(r"[\W_]", "", _UNIT.sub("", _QUALIFIERS.sub("", words).strip(" _")))
    if not name and not re.match(r"utc|gmt|unix", words):
        return None
    return next((role for role, pattern in _NAMES.items() if re.fullmatch(pattern, name)), None)
