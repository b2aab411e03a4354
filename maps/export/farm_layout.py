"""Where each pond and its label go on a map of the whole farm that is as wide as a phone.

Ponds may lie kilometres apart, or in one long row. So the map is cut into frames, which share one scale, and the
land between them is left out. Lengths are in the map's pixels, whose y runs north like that of the metres.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from scipy.sparse.csgraph import connected_components
from shapely.affinity import affine_transform

from maps.geo import DEGREE_M
from maps.ponds.pond import Pond

WIDTH_PX = 340
FONT_PX = 12
LABEL_HEIGHT_PX = 26
"""With the room round its text in which a tap counts."""
_LEAST_LABEL_PX = 26
_MOST_LABEL_PX = 130
_LEAST_POND_PX = 28
_MOST_POND_PX = 100
"""The side of a square as large as the farm's median pond."""
_MOST_FRAME_PX = np.array([WIDTH_PX, 440])
_USUAL_HEIGHT_PX = 260
_MARGIN_PX = 7
_BETWEEN_FRAMES_PX = 6
_APART_SIDES = 2.5
"""Ponds with more land than this between them, in those sides, are in different frames."""
_LABEL_ROOM = 1.3
"""Labels are placed one by one, which leaves gaps."""
_STEP_PX = 3
_WORD = re.compile(r"\d+|[A-Za-z]+|.")


@dataclass(frozen=True)
class PlacedPond:
    """A pond on the farm's map."""

    name: str
    water_px: shapely.Geometry
    label: str
    """The name, shortened if need be."""
    label_px: shapely.Polygon
    """The label's box, which overlaps no other."""


@dataclass(frozen=True)
class FarmLayout:
    """A map of the farm, from x = 0 to `WIDTH_PX`, and from y = 0 down to minus `height_px`."""

    ponds: list[PlacedPond]
    frames_px: list[shapely.Polygon]
    px_per_m: float
    height_px: float


def lay_out_farm(ponds: Sequence[Pond]) -> FarmLayout:
    """Lay out one pond or more. The frames are in the order of their first ponds."""
    side_m = float(np.median([math.sqrt(pond.area_m2) for pond in ponds]))
    least_scale = min(_LEAST_POND_PX / side_m, *(_scale_to_fit([pond.water_m]) for pond in ponds))
    groups = [part for group in _groups(ponds, side_m) for part in _cut_to_fit(group, least_scale)]
    groups.sort(key=min)
    scale = min(_MOST_POND_PX / side_m, *(_scale_to_fit(list(group.values())) for group in groups))
    while 0.9 * scale > least_scale and _packed([_size_px(group, scale) for group in groups])[1] > _USUAL_HEIGHT_PX:
        scale *= 0.9
    labels = _labels([pond.name for pond in ponds], side_m * scale)
    sizes_px = [_size_px(group, scale, [labels[index] for index in group]) for group in groups]
    frames_px, height_px = _packed(sizes_px)
    placed = {}
    for group, frame_px in zip(groups, frames_px, strict=True):
        middle_m = shapely.total_bounds(list(group.values())).reshape(2, 2).mean(axis=0)
        transform = [scale, 0, 0, scale, *(frame_px.centroid.coords[0] - scale * middle_m)]
        taken: list[shapely.Polygon] = []
        for index in sorted(group, key=lambda index: group[index].area):  # a large pond has room to give way in
            water_px = affine_transform(group[index], transform).simplify(0.3)
            taken.append(_label_box(labels[index], water_px, frame_px, taken))
            placed[index] = PlacedPond(ponds[index].name, water_px, labels[index], taken[-1])
    return FarmLayout([placed[index] for index in sorted(placed)], frames_px, scale, height_px)


def _text_width_px(text: str) -> float:
    """Roughly, since the font is the reader's."""
    is_wide = (letter in "MWmw@%" or unicodedata.east_asian_width(letter) in "WFA" for letter in text)
    ems = (1.05 if wide else 0.78 if letter.isupper() else 0.66 for letter, wide in zip(text, is_wide, strict=True))
    return FONT_PX * sum(ems)


def _groups(ponds: Sequence[Pond], side_m: float) -> list[dict[int, shapely.Geometry]]:
    """The water of neighbouring ponds, in metres, by each pond's index."""
    # Not on a local plane, which fails for a pond that a mistake has put on another continent.
    degree_m = DEGREE_M * np.array([math.cos(math.radians(ponds[0].water.bounds[1])), 1])
    waters_m = shapely.transform([pond.water.envelope for pond in ponds], lambda points: degree_m * points)
    apart_m = shapely.distance(waters_m[:, None].copy(), waters_m)  # under NumPy 1.x, Shapely crashes on a view
    count, owners = connected_components(apart_m < _APART_SIDES * side_m)
    members = [np.flatnonzero(owners == group).tolist() for group in range(count)]
    return [{index: ponds[own[0]].plane.in_metres(ponds[index].water).buffer(0) for index in own} for own in members]


def _extent_m(waters_m: Sequence[shapely.Geometry]) -> np.ndarray:
    return np.asarray(np.ptp(shapely.total_bounds(waters_m).reshape(2, 2), axis=0))


def _scale_to_fit(waters_m: Sequence[shapely.Geometry]) -> float:
    return float(((_MOST_FRAME_PX - 2 * _MARGIN_PX) / _extent_m(waters_m)).min())


def _cut_to_fit(group: dict[int, shapely.Geometry], scale: float) -> list[dict[int, shapely.Geometry]]:
    """Halve a group that is too long for a frame, at the widest step between its ponds near the middle."""
    waters_m = list(group.values())
    if len(group) == 1 or _scale_to_fit(waters_m) >= scale:
        return [group]
    axis = int((_extent_m(waters_m) / _MOST_FRAME_PX).argmax())
    places_m = shapely.get_coordinates(shapely.centroid(waters_m))[:, axis]
    order = np.array(list(group))[places_m.argsort()].tolist()
    before = np.arange(1, len(order))
    cut = before[(np.diff(np.sort(places_m)) * before * before[::-1]).argmax()]
    halves = [{index: group[index] for index in half} for half in (order[:cut], order[cut:])]
    return [part for half in halves for part in _cut_to_fit(half, scale)]


def _size_px(group: dict[int, shapely.Geometry], scale: float, labels: Sequence[str] = ()) -> np.ndarray:
    """A frame's size, with room for its water, and ample room for its labels."""
    size_px = np.minimum(scale * _extent_m(list(group.values())) + 2 * _MARGIN_PX, _MOST_FRAME_PX)
    if labels:
        widest_px = max(map(_label_width_px, labels))
        size_px[0] = max(size_px[0], widest_px + _MARGIN_PX)
        rows = _LABEL_ROOM * (len(labels) - 1) / (size_px[0] // widest_px) + 1
        size_px[1] = max(size_px[1], min(rows, 2 * len(labels) - 1) * LABEL_HEIGHT_PX)
    return np.asarray(size_px)


def _packed(sizes_px: Sequence[np.ndarray]) -> tuple[list[shapely.Polygon], float]:
    """Frames of at least these sizes, in rows that fill the map's width, and the height of them all."""
    rows: list[list[np.ndarray]] = [[]]
    for size_px in sizes_px:
        if rows[-1] and sum(each[0] + _BETWEEN_FRAMES_PX for each in rows[-1]) + size_px[0] > WIDTH_PX:
            rows.append([])
        rows[-1].append(size_px)
    frames_px = []
    top_px = 0.0
    for row in rows:
        widths_px, heights_px = np.transpose(row)
        widths_px += (WIDTH_PX - widths_px.sum() - _BETWEEN_FRAMES_PX * (len(row) - 1)) / len(row)
        lefts_px = np.cumsum(widths_px + _BETWEEN_FRAMES_PX) - widths_px - _BETWEEN_FRAMES_PX
        frames_px += list(shapely.box(lefts_px, top_px - heights_px.max(), lefts_px + widths_px, top_px))
        top_px -= heights_px.max() + _BETWEEN_FRAMES_PX
    return frames_px, -top_px - _BETWEEN_FRAMES_PX


def _labels(names: Sequence[str], room_px: float) -> list[str]:
    """Names that are too long lose the words that all share, as 12号塘 becomes 12, and are then cut short."""
    if max(map(_text_width_px, names)) <= room_px:
        return list(names)
    words = [_WORD.findall(name) for name in names]
    for end in (0, -1):
        while len(names) > 1 and all(len(each) > 1 and each[end] == words[0][end] for each in words):
            words = [each[:-1] if end else each[1:] for each in words]
    choices = [_short_forms("".join(each).strip(), max(room_px, 4 * FONT_PX)) for each in words]
    alike = list(zip(*choices, strict=True))
    return [
        next((label for label, others in zip(own, alike, strict=True) if others.count(label) == 1), own[-1])
        for own in choices
    ]


def _short_forms(text: str, room_px: float) -> list[str]:
    """Ways to shorten a name, the plainest first: its start, its start and its number, and both its ends."""
    number = ["", *re.findall(r"\d+", text)][-1][-4:]
    return [
        _shortened(text, room_px, lambda kept: f"{text[:kept].rstrip()}…"),
        _shortened(text, room_px, lambda kept: f"{text[:kept].rstrip()}…{number}"),
        _shortened(text, _MOST_LABEL_PX, lambda kept: f"{text[: kept // 2]}…{text[-(kept - kept // 2) :]}"),
    ]


def _shortened(text: str, room_px: float, keeping: Callable[[int], str]) -> str:
    forms = [text, *map(keeping, range(len(text) - 1, 0, -1))]
    return next((form for form in forms if _text_width_px(form) <= min(room_px, _MOST_LABEL_PX)), forms[-1])


def _label_width_px(label: str) -> float:
    return max(_text_width_px(label) + 4, _LEAST_LABEL_PX)


def _label_box(
    label: str, water_px: shapely.Geometry, frame_px: shapely.Polygon, taken: Sequence[shapely.Polygon]
) -> shapely.Polygon:
    """The free place in the frame that is nearest to the middle of the water."""
    half_px = np.array([_label_width_px(label), LABEL_HEIGHT_PX]) / 2
    middle = water_px.centroid if water_px.contains(water_px.centroid) else water_px.point_on_surface()
    low_px, high_px = np.reshape(frame_px.bounds, (2, 2)) + np.array([half_px, -half_px])
    wanted_px = np.clip(middle.coords[0], low_px, high_px)
    wanted_box = shapely.box(*(wanted_px - half_px), *(wanted_px + half_px))
    if not shapely.intersects(wanted_box, taken).any():
        return wanted_box
    steps_px = [np.r_[wanted_px[axis], np.arange(low_px[axis], high_px[axis], _STEP_PX)] for axis in (0, 1)]
    places_px = np.stack(np.meshgrid(*steps_px), axis=-1).reshape(-1, 2)
    overlaps = np.zeros(len(places_px))
    for west, south, east, north in (box.bounds for box in taken):
        across = np.minimum(places_px[:, 0] + half_px[0], east) - np.maximum(places_px[:, 0] - half_px[0], west)
        down = np.minimum(places_px[:, 1] + half_px[1], north) - np.maximum(places_px[:, 1] - half_px[1], south)
        overlaps += across.clip(0) * down.clip(0)
    best_px = places_px[np.lexsort([np.hypot(*(places_px - wanted_px).T), overlaps])[0]]
    return shapely.box(*(best_px - half_px), *(best_px + half_px))
