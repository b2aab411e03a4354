"""The water on which feed falls from a path. Paths are arrays of complex places."""

from collections.abc import Sequence

import numpy as np
import shapely

from maps.baiting.dubins import places_of, rows

_ALONG = 3
_ACROSS = 16


def swaths_m(paths: Sequence[np.ndarray], width_m: float, cap: str = "flat") -> np.ndarray:
    return np.asarray(shapely.buffer(lines_of(paths), width_m / 2, quad_segs=6, cap_style=cap))


def fed_water_m(paths: Sequence[np.ndarray], width_m: float, water_m: shapely.Geometry) -> shapely.Geometry:
    """The water within half the spread of these paths."""
    return shapely.union_all(swaths_m(paths, width_m, "round")).intersection(water_m).buffer(0)


def strip_points(paths: Sequence[np.ndarray], width_m: float) -> tuple[np.ndarray, np.ndarray]:
    """The same number of points over each path's strip, and the area that each stands for."""
    lines = lines_of(paths)
    marks = shapely.line_interpolate_point(lines[:, None], np.linspace(0, 1, _ALONG + 1), normalized=True)
    places = places_of(marks).reshape(marks.shape)
    lefts = 1j * np.exp(1j * np.angle(np.diff(places)))
    aside_m = ((np.arange(_ACROSS) + 0.5) / _ACROSS - 0.5) * width_m
    grid = (places[:, 1:] + places[:, :-1])[..., None] / 2 + lefts[..., None] * aside_m
    return rows(grid.ravel()), (shapely.length(lines) * width_m / (_ALONG * _ACROSS)).repeat(_ALONG * _ACROSS)


def lines_of(paths: Sequence[np.ndarray]) -> np.ndarray:
    return np.array([shapely.LineString(rows(path)) for path in paths], object)
