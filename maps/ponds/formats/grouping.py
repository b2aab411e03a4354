"""Telling the ponds apart in one table of corners, or in one set of pins."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from maps.geo import DEGREE_M
from maps.ponds.names import Role, exact_key, role_of

_POND_HEADING = re.compile(r"塘|池|地块|pond|field|plot|polygon|ring|part", re.IGNORECASE)
_NAME_HEADING = re.compile(r"^$|名|号|类型|name|label|type|point|corner|(?<![a-z])(id|no)(?![a-z])|#", re.IGNORECASE)
_COUNT = re.compile(r"[\s_#-]*(\d{1,6})$")
_CORNER_NAME = re.compile(r"[\s_#-]*(?:\d{1,6}号?点?|[东西南北]{2}角?|[东西南北]角|(?<![A-Za-z])(?:[NS][EW]|[A-Z]))$")
_SAME_BANK_DEG = 3 / DEGREE_M


class Corner(NamedTuple):
    """A corner in a table, with the words round it."""

    line: int
    point: tuple[float, float]
    labels: list[tuple[str, str]]
    """The other cells of its row, each after its heading."""
    notes: list[str]
    """The lines between the last corner and this one."""


_Group = tuple[str, list[Corner]]


def group_corners(corners: list[Corner], path: Path) -> list[_Group]:
    """The name and the corners of each outline."""
    groups = by_names(corners)
    if few := next((members for _, members in groups if len(members) < 3), None):
        message = tr(
            "{path} line {number} names a pond that has fewer than three corners; is the name mistyped?",
            path=path,
            number=few[0].line,
        )
        raise CrabmapError(Code.BOUNDARY_INVALID, message)
    return [(name, ring) for name, members in groups or _by_breaks(corners, path) for ring in _closed_rings(members)]


def by_names(corners: list[Corner]) -> list[_Group]:
    """The outlines that the corners' own labels tell apart, or none."""
    return _by_label(corners) or _by_numbering(corners)


def _points(corners: list[Corner]) -> np.ndarray:
    return np.array([corner.point for corner in corners])


def _columns(corners: list[Corner]) -> Iterator[tuple[str, list[str]]]:
    """The heading and the cells of each column that could name a pond or a corner."""
    widest = max((corner.labels for corner in corners), key=len)
    for index, (heading, _) in enumerate(widest[:50]):
        cells = [corner.labels[index][1] if index < len(corner.labels) else "" for corner in corners]
        if re.search(r"[^\W\d]", cells[0]) or _POND_HEADING.search(heading) or _NAME_HEADING.search(heading):
            yield heading, cells


def _by_label(corners: list[Corner]) -> list[_Group]:
    """By a column of names, given once for each pond or with the corner's own, as in A1 or 一号塘东北角."""
    for heading, cells in sorted(_columns(corners), key=lambda column: not _POND_HEADING.search(column[0])):
        for names in (cells, [_CORNER_NAME.sub("", cell) for cell in cells]):
            groups = _grouped(corners, names)
            parts = [members for _, members in groups]
            if len(groups) < 2 or max(map(len, parts)) < 3:
                continue
            if _POND_HEADING.search(heading) or all(role_of(name) is Role.POND for name, _ in groups):
                return groups
            runs = 1 + sum(above != own for above, own in pairwise(filter(None, names)))
            if min(map(len, parts)) >= 3 and runs <= len(groups) and not _is_one_ring(parts):
                return groups
    return []


def _grouped(corners: list[Corner], names: list[str]) -> list[_Group]:
    groups: dict[str, _Group] = {}
    name = ""
    for own, corner in zip(names, corners, strict=True):
        name = own or name
        groups.setdefault(exact_key(name), (name, []))[1].append(corner)
    return list(groups.values())


def _by_numbering(corners: list[Corner]) -> list[_Group]:
    """By corners' numbers or letters that start again."""
    for _, cells in _columns(corners):
        matches = [_COUNT.search(cell) for cell in cells]
        numbers = [int(match[1]) for match in matches if match]
        if not numbers and all(map(_CORNER_NAME.fullmatch, cells)):
            order = list(dict.fromkeys(cells))
            numbers = [order.index(cell) for cell in cells]
        if len(numbers) == len(cells):
            starts = [index for index in range(len(numbers) - 2) if numbers[index : index + 3] == numbers[:3]]
            if len(starts) > 1 and numbers[:3] == [numbers[0] + step for step in range(3)]:
                return _cut(corners, starts)
    return []


def _by_breaks(corners: list[Corner], path: Path) -> list[_Group]:
    """By titles or empty lines, which may as well lie within one pond."""
    starts = [0] + [index for index, corner in enumerate(corners) if index and corner.notes]
    if min(np.diff([*starts, len(corners)])) < 3:  # as when every other line is empty
        starts = [index for index in starts if not index or any(corners[index].notes)]
    groups = _cut(corners, starts)
    parts = [members for _, members in groups]
    titles = [name for name, _ in groups]
    if len(groups) > 1 and all(role_of(title) not in (Role.UNNAMED, Role.UNKNOWN) for title in titles[1:]):
        return groups
    if len(groups) == 1 or min(map(len, parts)) < 3 or _is_one_ring(parts):
        return [(titles[0], corners)]
    each_closes = all(members[0].point == members[-1].point for members in parts)
    if all(titles) or each_closes or not shapely.Polygon(_points(corners)).is_valid:
        return groups
    message = tr(
        "{path} has a break before line {number}; take it out if this is one pond, or write each pond's name above "
        "its corners",
        path=path,
        number=parts[1][0].line,
    )
    raise CrabmapError(Code.BOUNDARY_INVALID, message)


def _cut(corners: list[Corner], starts: list[int]) -> list[_Group]:
    return [(_title(corners[start]), corners[start:end]) for start, end in pairwise([*starts, len(corners)])]


def _title(corner: Corner) -> str:
    named = [cell for _, cell in corner.labels if role_of(cell) is Role.POND]
    return next(filter(None, named + corner.notes[::-1]), "")


def _is_one_ring(parts: list[list[Corner]]) -> bool:
    """Whether each part would have to close by a side that is longer than any in the whole."""
    whole = _points([corner for part in parts for corner in part])
    longest = np.hypot(*(whole - np.roll(whole, 1, axis=0)).T).max()
    return all(np.hypot(*np.subtract(part[0].point, part[-1].point)) > 1.2 * longest for part in parts)


def _closed_rings(corners: list[Corner]) -> Iterator[list[Corner]]:
    """Cut where the corners come back to the first and then go elsewhere. A lap's overlap stays on the same bank."""
    while corners:
        points = _points(corners)
        ends = np.flatnonzero((points[3:-3] == points[0]).all(axis=1))[:20] + 4
        cuts = (end for end in ends if _leaves(shapely.Polygon(points[:end]), points[end : end + 3]))
        end = next(cuts, len(points))
        yield corners[:end]
        corners = corners[end:]


def _leaves(ring: shapely.Polygon, following: np.ndarray) -> bool:
    away_deg = shapely.distance(ring.exterior, shapely.points(following)).max()
    return bool(ring.area > _SAME_BANK_DEG**2 and away_deg > _SAME_BANK_DEG)
