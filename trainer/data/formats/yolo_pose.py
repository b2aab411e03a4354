"""Telling YOLO's pose labels, which are a box and its keypoints, from its polygons and turned boxes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from enum import Enum

import numpy as np
from shapely import LinearRing

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from trainer.data.formats.yolo_settings import Settings

_MOST_VOTES = 200
_MAJORITY = 3
"""How many times as many lines must look like one kind as like the other."""


class LineKind(Enum):
    """What the numbers after the class on a line of YOLO labels are."""

    BOX = "box"
    POSE = "pose"
    POLYGON = "polygon"
    AMBIGUOUS = "ambiguous"
    INVALID = "invalid"


def line_kinds(lines: Iterable[Sequence[float]], settings: Settings) -> dict[int, LineKind]:
    """Return the kind of the lines of each length, by the YAML file or else by what those lines look like together."""
    by_length = defaultdict(list)
    for values in lines:
        by_length[len(values)].append(values)
    pose_length = _pose_length(settings)
    task = str(settings.get("task", "")).lower()
    kinds = {}
    unstated = {}
    for length, alike in by_length.items():
        if length < 6:
            kinds[length] = LineKind.BOX if length > 3 else LineKind.INVALID
        elif pose_length:
            kinds[length] = LineKind.POSE if length == pose_length else LineKind.INVALID
        elif task == "pose":
            kinds[length] = LineKind.POSE
        elif task in ("segment", "obb"):
            kinds[length] = LineKind.INVALID if length % 2 else LineKind.POLYGON
        else:
            unstated[length] = np.array(alike[:: len(alike) // _MOST_VOTES + 1])
    seeming = {length: _kind_by_looks(alike, len(unstated) - 1) for length, alike in unstated.items()}
    if LineKind.POSE in seeming.values():  # then a line of another length must show by itself that it is a polygon
        seeming = {length: _kind_by_looks(alike, 0) for length, alike in unstated.items()}
    return kinds | seeming


def _pose_length(settings: Settings) -> int | None:
    if not (shape := settings.get("kpt_shape")):
        return None
    try:
        keypoints, numbers_each = map(int, shape if isinstance(shape, list) else ())
    except (ValueError, TypeError) as error:
        raise CrabmapError(
            Code.DATASET_INVALID, "kpt_shape in the YAML file must be two whole numbers, such as [17, 3]"
        ) from error
    return 4 + keypoints * numbers_each


def _kind_by_looks(lines: np.ndarray, other_lengths: int) -> LineKind:
    length = lines.shape[1]
    visibilities = lines[:, 6::3]
    if length % 3 == 1 and np.isin(visibilities, (0, 1, 2)).all():
        # A polygon's corners on the picture's edge are 0 or 1 too.
        keypoints = lines[:, 4:].reshape(len(lines), -1, 3)[..., :2]
        if length % 2 or (visibilities == 2).any() or (not other_lengths and all(map(_fits, lines, keypoints))):
            return LineKind.POSE
    if length % 2:
        return LineKind.INVALID
    votes = Counter(_vote(line) for line in lines if (np.abs(line) <= 2).all())
    # Every pose has the same number of keypoints, while outlines seldom have the same number of corners.
    if votes[LineKind.POSE] > _MAJORITY * (votes[LineKind.POLYGON] + other_lengths):
        return LineKind.POSE
    if votes[LineKind.POLYGON] > _MAJORITY * votes[LineKind.POSE] or other_lengths or not votes:
        return LineKind.POLYGON
    return LineKind.AMBIGUOUS


def _fits(line: np.ndarray, keypoints: np.ndarray, reach: float = 0.75) -> bool:
    """Whether the line starts with a box in the picture, with these keypoints within `reach` sides of its centre."""
    centre = line[:2]
    size = line[2:4]
    placed = keypoints[keypoints.any(axis=1)]  # one that is hidden is at 0, 0
    in_picture = (size > 0).all() and (np.abs(centre - 0.5) + size / 2 < 0.55).all()
    return bool(in_picture and (np.abs(placed - centre) <= reach * size).all())


def _vote(line: np.ndarray) -> LineKind:
    """A pose that is read as a polygon has a stray corner at its width and height, and its sides mostly cross."""
    points = line.reshape(-1, 2)
    if (
        len(points) == 4
        and np.abs(points[0] + points[2] - points[1] - points[3]).max() < 0.02 * np.ptp(points, 0).max()
    ):
        return LineKind.POLYGON  # a turned box
    others = np.delete(points, 1, axis=0)
    extent = np.linalg.norm(np.ptp(others, axis=0))
    sides = np.linalg.norm(np.diff(points, axis=0), axis=1)
    if len(points) > 7 and max(*sides[:2], np.median(sides)) < 0.15 * extent:
        return LineKind.POLYGON  # traced from a mask, so it may touch itself
    stray = np.linalg.norm(others - points[1], axis=1).min() > 1.5 * extent
    if stray or not LinearRing(points).is_simple:
        if _fits(line, points[2:], reach=1.5):  # legs reach beyond a box round the shell
            return LineKind.POSE
        return LineKind.AMBIGUOUS if stray else LineKind.POLYGON
    # A small outline always lies within the large box that its first two corners would spell.
    small = (np.ptp(points, axis=0) < 0.3 * points[1]).all()
    return LineKind.POLYGON if small or len(points) > 7 or not _fits(line, points[2:]) else LineKind.AMBIGUOUS
