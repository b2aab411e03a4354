"""What the headings of a table of corners say: which columns hold the position, and how it is written."""

import csv
import math
import re
from dataclasses import dataclass

from maps.ponds.datums import Datum, stated_datum
from maps.ponds.formats.angles import LAT_WORDS, LON_WORDS, Angle, from_parts, readings

_LON = re.compile(LON_WORDS + r"|(?<=wgs|gcj|gps)(?:lon|lng)", re.IGNORECASE)
_LAT = re.compile(LAT_WORDS + r"|(?<=wgs|gcj|gps)lat", re.IGNORECASE)
_POSITION = re.compile(r"经纬度|坐标(?!系)|coordinates?$|position|location|位置", re.IGNORECASE)
_PACKED_SECONDS = re.compile(
    r"度\W?分分?\W?秒|°\W?'\W?\"|六十进制|d\.mm?\.?s|d\.ffmm|dmmss|(?:(?<![a-z])|lon|lng|lat)dms(?![a-z])"
    r"|deg\w*\W{0,2}min\w*\W{0,2}sec",
    re.IGNORECASE,
)
_PACKED_MINUTES = re.compile(r"dmm\.m|(?<![经纬年精])度分(?!\W?秒)", re.IGNORECASE)  # 经纬度分布 is a title
_DECIMAL = re.compile(r"或|\bor\b|(?<!六)十进制|(?<!位)小数(?![点位])|[为成]度(?!\W?分)|decimal(?! p)", re.IGNORECASE)
_IN_DEGREES = re.compile(r"\((度|°|deg\w*)\)", re.IGNORECASE)
_NO_POSITION = re.compile(r"误差|精度|中央|基站|base|err|sigma|std|accuracy", re.IGNORECASE)
_NEGATIVE = re.compile(r"南纬|西经|\(°?[SW]\)")
_HEMISPHERES = re.compile("[EW东西][NS北南]")
_MOST_HEADING_LETTERS = 10_000
_PREFERRED = (Datum.WGS84, Datum.GCJ02, Datum.BD09, None, Datum.UNCLEAR, Datum.OLD)


@dataclass(frozen=True)
class Headings:
    """A table's row of headings."""

    separator: str
    cells: list[str]
    choices: list[list[int]]
    """The columns of each position in a row, with the best first: a longitude and a latitude, or one for both."""

    @property
    def columns(self) -> list[int]:
        return self.choices[0]

    def text(self, columns: list[int]) -> str:
        return " ".join(self.cells[column] for column in columns)

    def signed(self, point: list[Angle], columns: list[int], row: list[str]) -> tuple[float, float]:
        """The longitude and latitude, made negative if their headings or the next cells say west or south."""
        beside = "".join(cell for column in columns for cell in row[column + 1 : column + 2])
        letters = beside if _HEMISPHERES.fullmatch(beside) else "EN"  # one letter alone names a bank
        lon, lat = (
            -abs(angle.degrees) if letter in "WS西南" or _NEGATIVE.search(self.cells[column]) else angle.degrees
            for angle, column, letter in zip(point, columns, letters, strict=True)
        )
        return lon, lat

    @property
    def datum(self) -> Datum | None:
        best, *others = (stated_datum(self.text(columns)) for columns in self.choices)
        return Datum.BOTH if best is Datum.WGS84 and set(others) - {best} else best

    @property
    def lon_first(self) -> bool | None:
        line = " ".join(self.cells)
        lon = _LON.search(line)
        lat = _LAT.search(line)
        return lon.start() < lat.start() if lon and lat else None


def headings_in(line: str) -> Headings | None:
    """The line as headings, if it names the columns of a position and holds none."""
    if not any(words.search(line) for words in (_LON, _POSITION)):
        return None
    if len(line) > _MOST_HEADING_LETTERS or any(not angle.is_whole for angle in next(readings(line))):
        return None
    for separator in "\t;|, ":
        cells = split_cells(line, separator)
        usable = ["" if _NO_POSITION.search(cell) else cell for cell in cells]
        # A longitude goes with the latitude of its own datum, wherever that stands.
        order = sorted(range(len(cells)), key=lambda index: _rank(cells[index]))
        lons, lats = ([index for index in order if words.search(usable[index])] for words in (_LON, _LAT))
        choices = [[lon, lat] for lon, lat in zip(lons, lats, strict=False) if lon != lat]
        if not choices and separator != " " and sum(map(bool, cells)) > 1:
            choices = [[index] for index in order if _POSITION.search(usable[index]) or index in lons]
        if choices:
            return Headings(separator, cells, choices)
    return None


def split_cells(line: str, separator: str) -> list[str]:
    if separator == " " or len(line) > csv.field_size_limit():
        return line.split()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def packing_of(heading: str, notes: str = "") -> str | None:
    """The last part, "seconds" or "minutes", that is said to be run together with the degrees."""
    if _DECIMAL.search(heading):
        return None
    if not _IN_DEGREES.search(heading) and not _DECIMAL.search(notes):
        heading += f" {notes}"
    if _PACKED_SECONDS.search(heading):
        return "seconds"
    return "minutes" if _PACKED_MINUTES.search(heading) else None


def unpacked(angle: Angle, packing: str | None) -> Angle:
    """The angle that 31.371240, 313712.40 or, in minutes, 3137.2067 stands for."""
    size = abs(angle.degrees)
    if not packing or angle.has_minutes or not math.isfinite(size):
        return angle
    places = 10_000 if packing == "seconds" else 100
    is_whole = angle.is_whole and size <= 180
    digits = size if size > 180 else round(size * places, 8)
    degrees, rest = divmod(digits, places)
    minutes, seconds = divmod(rest, 100) if packing == "seconds" else (rest, 0)
    value = math.copysign(from_parts(degrees, minutes, seconds), angle.degrees)
    return angle._replace(degrees=value, is_whole=is_whole)


def _rank(heading: str) -> tuple[int, bool]:
    return _PREFERRED.index(stated_datum(heading)), bool(packing_of(heading))
