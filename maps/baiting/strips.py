"""The water on which feed falls from a path. Paths are arrays of complex places."""

from collections.abc import Sequence

import numpy as np
import shapely

from maps.baiting.dubins import places_of, rows

_ALONG = 3
_ACROSS = 16
_STRAIGHT_RAD = 1e-7


def swaths_m(paths: Sequence[np.ndarray], width_m: float, cap: str = "flat") -> np.ndarray:
    return np.asarray(shapely.buffer(lines_of(paths), width_m / 2, quad_segs=6, cap_style=cap))


def fed_water_m(paths: Sequence[np.ndarray], width_m: float, water_m: shapely.Geometry) -> shapely.Geometry:
    """The water within half the spread of these paths."""
    return shapely.union_all(swaths_m(_straight_runs(paths), width_m, "round")).intersection(water_m).buffer(0)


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
    if not len(paths):
        return np.empty(0, object)
    owners = np.arange(len(paths)).repeat([len(path) for path in paths])
    return np.asarray(shapely.linestrings(rows(np.concatenate(paths)), indices=owners))


def _straight_runs(paths: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The same lines, in which straight paths that carry on from each other are one. A lane has dozens."""
    runs: list[list[complex]] = []
    for path in paths:
        places = path.tolist()
        if runs and len(places) == len(runs[-1]) == 2 and places[0] == runs[-1][1]:
            bend = (places[1] - places[0]) * (runs[-1][1] - runs[-1][0]).conjugate()
            if abs(bend.imag) < _STRAIGHT_RAD * bend.real:
                runs[-1][1] = places[1]
                continue
        runs.append(places)
    return [np.array(places) for places in runs]
