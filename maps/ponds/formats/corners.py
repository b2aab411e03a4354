"""A table of corners, in order round the pond, as a spreadsheet saves it or a person types it."""

import csv
import re
import unicodedata
from pathlib import Path

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from maps.ponds.formats.outline import Outline

_HEADINGS = (
    re.compile(r"(?<![a-z])(lon|lng|long|longitude)(?![a-z])|经度|东经", re.IGNORECASE),
    re.compile(r"(?<![a-z])(lat|latitude)(?![a-z])|纬度|北纬", re.IGNORECASE),
)
_NUMBER = r"(\d+(?:[.,]\d+)?(?:E[-+]\d+)?)"
_ANGLE = re.compile(
    rf"'?([-+NSEW]|[东西]经|[南北]纬)?\s*{_NUMBER}\s*(?:[°度]\s*(?:{_NUMBER}\s*['′分]\s*(?:{_NUMBER}\s*[\"'′秒]*)?)?)?\s*([NSEW])?",
    re.IGNORECASE,
)
_Row = tuple[int, list[str]]
"""A line's number, and its cells."""


def read(path: Path) -> list[Outline]:
    # Digits survive in any encoding that a spreadsheet uses for CSV, and only they are needed.
    text = unicodedata.normalize("NFKC", path.read_text(encoding="utf-8-sig", errors="replace"))
    lines = [(number, line) for number, line in enumerate(text.splitlines(), 1) if not line.lstrip().startswith("#")]
    if "\0" in text or any(len(line) > csv.field_size_limit() for _, line in lines):
        message = tr("{path} is not a table of plain text; save it as CSV UTF-8", path=path)
        raise CrabmapError(Code.BOUNDARY_INVALID, message)
    separator = max(
        "\t;|, ", key=lambda each: sum(len(_angle_columns(_cells(line, each))) > 1 for _, line in lines[:100])
    )
    rows = [(number, _cells(line, separator)) for number, line in lines]
    first = next((index for index, (_, cells) in enumerate(rows) if len(_angle_columns(cells)) > 1), None)
    if first is None:
        message = tr("{path} has no row with a latitude and a longitude, such as 31.62010,119.74025", path=path)
        raise CrabmapError(Code.BOUNDARY_INVALID, message)

    header, columns = _header(rows[:first])
    if columns:
        points = _points(rows[header + 1 :], columns, path)
    else:
        points = _longitude_first(_points(rows[first:], _angle_columns(rows[first][1])[:2], path), path)
    return [Outline("", [points])]


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        return line.split()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _degrees(cell: str) -> float | None:
    if not (match := _ANGLE.fullmatch(cell.replace("−", "-"))):
        return None
    prefix, degrees, minutes, seconds, suffix = match.groups("")
    sign = -1 if set((prefix + suffix).upper()) & set("-SW西南") else 1
    parts = (degrees, minutes, seconds)
    return sign * sum(float(part.replace(",", ".")) / 60**power for power, part in enumerate(parts) if part)


def _angle_columns(cells: list[str]) -> list[int]:
    """The columns that could be coordinates. A whole number is more likely to be the corner's own."""
    return [index for index, cell in enumerate(cells) if _degrees(cell) is not None and not cell.isdigit()]


def _header(rows: list[_Row]) -> tuple[int, list[int]]:
    """The header's row, and the columns of longitude and latitude, if any row names both."""
    for index, (_, cells) in reversed(list(enumerate(rows))):
        found = [[column for column, cell in enumerate(cells) if heading.search(cell)] for heading in _HEADINGS]
        if all(found) and found[0][0] != found[1][0]:
            return index, [found[0][0], found[1][0]]
    return 0, []


def _points(rows: list[_Row], columns: list[int], path: Path) -> np.ndarray:
    points = []
    for number, cells in rows:
        wanted = [cells[column] if column < len(cells) else "" for column in columns]
        point = [_degrees(cell) for cell in wanted]
        if None not in point:
            points.append(point)
        elif any(value is not None for value in point) or _angle_columns(cells):  # else a note or an empty row
            message = tr(
                "{path} line {number} needs a latitude and a longitude, and has {first!r} and {second!r}",
                path=path,
                number=number,
                first=wanted[0],
                second=wanted[1],
            )
            raise CrabmapError(Code.BOUNDARY_INVALID, message)
    return np.array(points, float)


def _longitude_first(points: np.ndarray, path: Path) -> np.ndarray:
    beyond_a_pole = (np.abs(points) > 90).any(axis=0)
    if not beyond_a_pole.any():
        message = tr("{path} does not say which column is the latitude; add a first row such as lat,lon", path=path)
        raise CrabmapError(Code.BOUNDARY_INVALID, message)
    return points if beyond_a_pole[0] else points[:, ::-1]
