"""A table of corners, in order round the pond, as a spreadsheet saves it or a person types it.

Each row may be typed in its own way. The rows that are plain say roughly where the pond is, and in any other row
the numbers near that place are its longitude and latitude.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np

from crabcore.codes import Code
from crabcore.decoding import decode_text
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from maps.ponds import rings
from maps.ponds.datums import Datum, stated_datum
from maps.ponds.formats.angles import LAT_WORDS, LON_WORDS, UNIT_WORDS, Angle, normalized, readings
from maps.ponds.formats.grouping import Corner, group_corners
from maps.ponds.formats.headings import Headings, headings_in, packing_of, split_cells, unpacked
from maps.ponds.formats.outline import Outline
from maps.ponds.names import names_landmark

_Point = tuple[float, float]
_NEAR_DEG = 0.1
_SLIP_DEG = 2
_SAMPLE_ROWS = 200
_MOST_NOTES = 1000
_CHINA = np.array([[73, 18], [135, 54]])
_HASHED = re.compile(r"\s*#(?! ?\d+[^\d.°])")
_DATE_OR_TIME = re.compile(r"\d{4}[-/.年]\d\d?[-/.月]\d\d?(?!\d)|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?:\d\d(:\d\d)?")
_OVITAL_MARKS = {"g": Datum.GCJ02, "b": Datum.BD09}
_ONE_LABELLED = re.compile(rf"\s*(?:(?P<lon>{LON_WORDS})|{LAT_WORDS})[ :=]*-?\d[^,;\t经纬l]*", re.IGNORECASE)
_MEASURE = re.compile(rf"(?<![\d.])[\d.]+{UNIT_WORDS}|中央(?:子午|经)线[ :=,]*[\d.°'\"度分秒]+", re.IGNORECASE)
_FAILED_CELL = re.compile(r"#(?:N/A|VALUE!|REF!|DIV/0!|NUM!|NAME\?)|#{3,}[,;\t]#{3}")
_SPACE_IN_NUMBER = re.compile(r"\d\.\d+ ?, ?\d+\.\d+ \d+ ?(?:[,;]|$)")
_NUMBERED = re.compile(r"\W*[^\W\d]{0,2}\d+(?!\d|[-/.:年]\d)")
_LABEL_END = re.compile(r"(?<![\d.])[NSEW-]?\d+(?:\.\d|[°度])|[东西]经|[南北]纬|[经纬]度")


@dataclass(frozen=True)
class _Row:
    """A line of the file, with the headings that it stands under."""

    number: int
    text: str
    headings: Headings | None
    packing: str | None

    @cached_property
    def cells(self) -> list[str]:
        return split_cells(self.text, self.headings.separator) if self.headings else []

    @cached_property
    def headed_point(self) -> _Point | None:
        return self.point_in(self.headings.columns) if self.headings else None

    @property
    def lon_first(self) -> bool | None:
        return self.headings.lon_first if self.headings else None

    def angles(self, text: str) -> Iterator[list[Angle]]:
        for angles in readings(text):
            yield [unpacked(angle, self.packing) for angle in angles]

    def point_in(self, columns: list[int]) -> _Point | None:
        """The position in those columns, if the row keeps to its headings."""
        if not self.headings or max(columns) >= len(self.cells):
            return None
        if any(re.search(r"\d", cell) for cell in self.cells[len(self.headings.cells) :]):
            return None
        wanted = 2 // len(columns)
        found = []
        for column in columns:
            found += next((each for each in self.angles(self.cells[column]) if len(each) == wanted), [])
        if (
            len(found) != 2
            or all(angle.is_whole for angle in found)
            or not math.isfinite(found[0].degrees + found[1].degrees)
        ):
            return None
        if len(columns) == 1 or found[0].axis == 1:
            return _oriented(found[0], found[1], self.lon_first)
        return self.headings.signed(found, columns, self.cells)

    def pairs(self) -> list[tuple[Angle, Angle]]:
        """Neighbouring numbers that could be a position, by the plainest reading in which any has a clear order."""
        found = []
        for angles in self.angles(self.text[:1000]):
            pairs = list(pairwise(angle for angle in angles if not angle.is_whole and math.isfinite(angle.degrees)))
            if any(_oriented(*pair, None) for pair in pairs):
                return pairs
            found += pairs
        return found

    @property
    def label_form(self) -> str:
        """Its first cell, spelled alike for J1 and J12, for A and B, and for 东北角 and 西南角."""
        label = re.split(r"[,;\t| :、]", self.text.strip(), maxsplit=1)[0]
        return re.sub(r"(\d+)|([东西南北]+)|^([NS][EW]|[A-Z])$", lambda part: f"*{part.lastindex}", label)

    def labels(self) -> list[tuple[str, str]]:
        """The cells beside the position, each after its heading."""
        if self.headings and self.headed_point:
            taken = {column for columns in self.headings.choices for column in columns}
            both = enumerate(zip(self.headings.cells, self.cells, strict=False))
            return [each for column, each in both if column not in taken]
        before = _LABEL_END.split(self.text, maxsplit=1)[0]
        after = re.search(r"[,;\t| ](\d{0,3}#?[^\W\d][^,;\t|.°]{1,30})$", self.text.rstrip(" ,;\t|"))
        cells = [after[1] if after else "", *re.split(r"[,;\t|]", before)]
        return [("", cell.strip(' ".:、()[]')) for cell in cells]


def read(path: Path) -> list[Outline]:
    text = decode_text(path.read_bytes())
    if "\0" in text:
        message = tr("{path} is not a table of plain text; save it as CSV UTF-8", path=path)
        raise CrabmapError(Code.BOUNDARY_INVALID, message)
    _check_length(text, path)
    lines = _joined([normalized(line) for line in text.splitlines()])
    rows = list(_rows(lines))
    place = _rough_place([row for row in rows if re.search(r"\d", row.text)], path)
    found = {row.number: _points(row, place, path) for row in rows}
    rows_by_number = {row.number: row for row in rows}
    _check_rows(rows, found, path)

    corners = []
    notes: list[str] = []
    for number, line in enumerate(lines, 1):
        if points := found.get(number):
            row = rows_by_number[number]
            labels = row.labels()
            above = notes or ([""] if len(points) >= 3 else [])  # a whole pond may be on one line
            corners += [Corner(number, point, labels, [] if index else above) for index, point in enumerate(points)]
            notes = []
        else:
            notes.append("" if headings_in(line) else line.strip(' \t,;|#/":'))
    in_file = _datum("\n".join(lines))
    around = lines[: corners[0].line - 1] + lines[corners[-1].line :]
    outlines = []
    for name, members in group_corners(corners, path):
        row = rows_by_number[members[0].line]
        datum = row.headings.datum if row.headings else None
        if in_file and not datum:
            # What is said only of another pond or of one corner need not hold for these.
            datum = _datum("\n".join([*around, *members[0].notes, row.text]))
            datum = datum or (in_file if in_file is Datum.WGS84 else Datum.UNCLEAR)
        outlines.append(Outline(name, [np.array([corner.point for corner in members])], datum=datum))
    return outlines


def _check_length(text: str, path: Path) -> None:
    """Refuse too long a table before the slow work. A corner may have an empty line after it, and an elevation."""
    lines = text.splitlines()
    most = rings.MAX_POINTS + _MOST_NOTES
    if len(lines) > 2 * most or sum(map(bool, lines)) > most or any(line.count(".") > 3 * most for line in lines):
        message = tr("{path} is longer than the limit of {limit:,} corners", path=path, limit=rings.MAX_POINTS)
        raise CrabmapError(Code.BOUNDARY_INVALID, message)


def _joined(lines: list[str]) -> list[str]:
    """Put a labelled longitude and latitude that have a line each on the first of the two."""
    lines = list(lines)
    for index in range(len(lines) - 1):
        first, second = (_ONE_LABELLED.fullmatch(line) for line in lines[index : index + 2])
        if first and second and bool(first["lon"]) != bool(second["lon"]):
            lines[index : index + 2] = f"{lines[index]} {lines[index + 1]}", ""
    return lines


def _rows(lines: list[str]) -> Iterator[_Row]:
    """The lines that hold anything, but for headings and comments."""
    notes = " ".join(lines[:20] + lines[-20:])
    headings = None
    packing = packing_of("", notes)
    for number, line in enumerate(lines, 1):
        # A note such as "二号塘,坐标" does not displace proper headings.
        if (new := headings_in(line)) and (not headings or len(new.columns) >= len(headings.columns)):
            headings = new
            others = notes.replace(line, "")
            packing = packing_of(new.text(new.columns), others)
        elif re.search(r"[\w#]", line) and not line.lstrip().startswith("//"):
            yield _Row(number, line, headings, packing)


def _datum(text: str) -> Datum | None:
    marked = re.search(r"(?<![^\s,;\"])([gb])\d{2,3}\.\d{3}", text)
    return _OVITAL_MARKS[marked[1]] if marked else stated_datum(text)


def _oriented(first: Angle, second: Angle, lon_first: bool | None) -> _Point | None:
    """The longitude and latitude, if their marks, their sizes or the headings say which is which."""
    if 90 < abs(first.degrees) <= 180 and 90 < abs(second.degrees) <= 180:
        return None
    if max(abs(first.degrees), abs(second.degrees)) > 90:
        lon_first = abs(first.degrees) > 90
    elif first.axis != second.axis:
        lon_first = first.axis == 0 or second.axis == 1
    if lon_first is None:
        return None
    return (first.degrees, second.degrees) if lon_first else (second.degrees, first.degrees)


def _rough_place(rows: list[_Row], path: Path) -> _Point:
    """The position that most rows agree on."""
    sample = rows[:_SAMPLE_ROWS]
    points = [row.headed_point for row in sample if row.headed_point]
    unordered = False
    if not points:
        pairs = [_oriented(*pair, row.lon_first) for row in sample for pair in row.pairs()]
        points = [pair for pair in pairs if pair][: 10 * _SAMPLE_ROWS]
        unordered = bool(pairs)
    if points:
        lon_lat = np.array(points)
        near = (np.abs(lon_lat[:, None] - lon_lat) <= _NEAR_DEG).all(axis=2)
        in_china = ((_CHINA[0] < lon_lat) & (lon_lat < _CHINA[1])).all(axis=1)
        # An elevation beside the longitude can be as steady as a latitude.
        votes = near.sum(axis=1) * np.where(in_china, 2, 1)
        best = votes.argmax()
        rings.check_degrees(lon_lat[best])
        if votes[best] < 3 or votes[~near[best]].max(initial=0) < votes[best] or sample[-1].headed_point:
            return points[best]
    if points or unordered:
        message = tr("{path} does not say which column is the latitude; add a first row such as lat,lon", path=path)
    elif row := next((row for row in sample if row.packing and re.search(r"\d\.\d{3}", row.text)), None):
        raise _unclear(row, path)
    else:
        message = tr("{path} has no row with a latitude and a longitude, such as 31.62010,119.74025", path=path)
    raise CrabmapError(Code.BOUNDARY_INVALID, message)


def _is_near(point: _Point, place: _Point) -> bool:
    return abs(point[0] - place[0]) <= _NEAR_DEG and abs(point[1] - place[1]) <= _NEAR_DEG


def _points(row: _Row, place: _Point, path: Path) -> list[_Point]:
    """The row's corners. A row with none is a note, and must not look like a corner."""
    if _HASHED.match(row.text):  # a comment, a spreadsheet's #VALUE!, or a corner that was meant to count
        if _looks_like_corner(row, place):
            raise _unclear(row, path)
        return []
    if row.headed_point and _is_near(row.headed_point, place):
        return [row.headed_point]
    for angles in row.angles(row.text):
        for with_whole in (False, True):
            some = {index: each.degrees for index, each in enumerate(angles) if with_whole or not each.is_whole}
            lons, lats = ([index for index in some if abs(some[index] - near) <= _NEAR_DEG] for near in place)
            if lons and len(lons) == len(lats) and lons != lats:
                if not _is_tidy(angles, lons, lats):
                    raise _unclear(row, path)
                return [(some[lon], some[lat]) for lon, lat in zip(lons, lats, strict=True)]
    if not row.headed_point and not _looks_like_corner(row, place):
        return []
    # A stray corner is left for the check of the pond's size, and a point with no fix for the lap to drop.
    plain = [angle for angle in next(row.angles(row.text)) if not angle.is_whole]
    point = row.headed_point or (_oriented(plain[0], plain[1], None) if len(plain) == 2 else None)
    if not point or not (math.dist(point, place) <= _SLIP_DEG or point == (0, 0)):
        raise _unclear(row, path)
    return [point]


def _looks_like_corner(row: _Row, place: _Point) -> bool:
    """Whether it has the pond's degrees, a number as fine as a coordinate, or little else than digits."""
    text = _MEASURE.sub("", _DATE_OR_TIME.sub("", row.text))
    degrees = "|".join(str(int(abs(each))) for each in place)
    numbers = re.findall(r"\d+", text)
    is_digits = len(numbers) > 1 and len("".join(numbers)) >= 8 and sum(map(str.isalpha, text)) <= 2
    return is_digits or bool(re.search(rf"(?<![\d./:-])({degrees})[.,°度点 ]{{1,2}}\d|\d\.\d{{4}}|\d°\d", text))


def _is_tidy(angles: list[Angle], lons: list[int], lats: list[int]) -> bool:
    """A number between a corner's two is a slip, as is one too many in a line of several corners."""
    if any(abs(lon - lat) > 1 and angles[lon].axis != 0 for lon, lat in zip(lons, lats, strict=True)):
        return False
    decimals = [angle.degrees for angle in angles if not angle.is_whole]
    return len(lons) == 1 or (len(decimals) in (2 * len(lons), 3 * len(lons)) and not math.isnan(sum(decimals)))


def _check_rows(rows: list[_Row], found: dict[int, list[_Point]], path: Path) -> None:
    """Refuse a position that may be no corner, a corner with no position, and two positions to a row."""
    placed = [row for row in rows if found[row.number]]
    first = placed[0]
    last = placed[-1]
    is_numbered = all(_NUMBERED.match(row.text) and re.search(r"\d", str(row.labels())) for row in (first, last))
    is_headed = last.headed_point is not None
    odd = set[int]()
    for is_odd in (names_landmark, _SPACE_IN_NUMBER.search):
        numbers = [row.number for row in placed if is_odd(row.text)]
        odd.update(numbers if 2 * len(numbers) <= len(placed) else [])  # what most rows have is just the table's way
    forms = {row.label_form for row in (first, last) if any(cell for _, cell in row.labels())}
    for row in rows:
        if found[row.number]:
            doubtful = (is_headed and not row.headings) or row.number in odd
        elif first.number < row.number < last.number and is_numbered and _NUMBERED.match(row.text):
            doubtful = not _is_title(row)
        else:
            doubtful = _lost_its_position(row, forms)
        if doubtful:
            raise _unclear(row, path)
    if all(len(found[row.number]) == 2 for row in placed) or _has_rival_columns(first):
        message = tr(
            "{path} has two positions in each row; keep one, or name its datum in its headings, as in WGS84 lon",
            path=path,
        )
        raise CrabmapError(Code.BOUNDARY_INVALID, message)


def _lost_its_position(row: _Row, forms: set[str]) -> bool:
    """Whether it has a spreadsheet's error, or a label like the corners' and too few words for a numbered note."""
    is_labelled = "*" in row.label_form and row.label_form in forms and not _is_title(row)
    return bool(_FAILED_CELL.search(row.text)) or (is_labelled and len(re.findall(r"\w", row.text)) <= 8)


def _is_title(row: _Row) -> bool:
    return bool(re.search(r"[塘池岛区]|pond|island", row.text, re.IGNORECASE))


def _has_rival_columns(row: _Row) -> bool:
    if not row.headings or not row.headed_point or row.headings.datum:
        return False
    plain = [columns for columns in row.headings.choices[1:] if not packing_of(row.headings.text(columns))]
    rivals = filter(None, map(row.point_in, plain))
    return any(_is_near(each, row.headed_point) and math.dist(each, row.headed_point) > 3e-5 for each in rivals)


def _unclear(row: _Row, path: Path) -> CrabmapError:
    if row.packing:
        message = tr(
            "{path} line {number} is not a corner in the degrees, minutes and seconds that the file states: {text!r}",
            path=path,
            number=row.number,
            text=row.text[:60],
        )
    else:
        message = tr(
            "{path} line {number} may be a corner, but is not clearly one: {text!r}; correct it, or put // before it",
            path=path,
            number=row.number,
            text=row.text[:60],
        )
    return CrabmapError(Code.BOUNDARY_INVALID, message)
