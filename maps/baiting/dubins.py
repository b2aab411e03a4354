"""The shortest path from one place and heading to another, for a boat that turns no tighter than a radius.

These are Dubins's paths, with each arc given as the corners that it is inscribed in. There must also be room where
a real boat swings out at a turn's end. Places are complex metres, east plus i times north. Headings have length 1.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import shapely

from maps.baiting.clearance import ClearanceGrid

SHARPEST_RAD = np.radians(100)
_OVERHANG = 0.91
"""In turning radii: no corner or swing is farther than this from the curve."""
_CORNER_COST_M = 1.5
"""Each takes an item of the mission, and slows the boat."""
_AT_ONCE = 4000
"""Pairs of poses. More would not fit in the processor's cache."""


def swing_m(radius_m: float, turn_rad: np.ndarray | float) -> np.ndarray:
    """How far outwards a boat goes at a turn's end. It comes along the chord, and answers its rudder late."""
    half_rad = np.abs(turn_rad) / 2
    return np.asarray(radius_m * (0.35 * np.sin(half_rad) + 0.6 * (1 - np.cos(half_rad))))


def rows(places: np.ndarray) -> np.ndarray:
    """Complex places as rows of east and north."""
    return np.stack([places.real, places.imag], axis=-1)


def places_of(shape: shapely.Geometry) -> np.ndarray:
    """A shape's coordinates as complex places."""
    return np.asarray(shapely.get_coordinates(shape) @ [1, 1j])


class _Bends(NamedTuple):
    """The corners of some paths, one path after another, and the arc that each corner stands for."""

    owners: np.ndarray
    corners: np.ndarray
    turns_rad: np.ndarray
    before: np.ndarray
    """The heading on which it is entered."""
    tangents_m: np.ndarray
    """From the corner to either end of its arc."""


class DubinsPlanner:
    """A planner of the shortest paths between poses that stay in the free water.

    A pose is a place and a heading, and arrays of them have those two columns.
    """

    def __init__(self, free_m: shapely.Geometry, radius_m: float) -> None:
        self._free_m = free_m
        self.radius_m = radius_m
        shapely.prepare(free_m)
        self._clearance = ClearanceGrid(free_m)

    def costs_m(self, starts: np.ndarray, ends: np.ndarray, most_turn_rad: float = np.inf) -> np.ndarray:
        """The cost from each start to its end, which is infinite where no path stays in the free water."""
        parts = [slice(first, first + _AT_ONCE) for first in range(0, len(starts), _AT_ONCE)]
        return np.concatenate([[], *(self._best(starts[part], ends[part], most_turn_rad)[0] for part in parts)])

    def paths(self, starts: np.ndarray, ends: np.ndarray, most_turn_rad: float = np.inf) -> list[np.ndarray]:
        """The start, the corners and the end of each, for poses that have a cost."""
        _, straights_m, turns_rad = self._best(starts, ends, most_turn_rad)
        bends = self._bends(starts, straights_m, turns_rad)
        places, owners = _by_owner(len(starts), starts[:, 0], (bends.corners, bends.owners), ends[:, 0])
        return [places[first:last] for first, last in pairwise(np.searchsorted(owners, range(len(starts) + 1)))]

    def _best(self, starts: np.ndarray, ends: np.ndarray, most_turn_rad: float) -> tuple[np.ndarray, ...]:
        straights_m, turns_rad, last_m = _candidates(starts, ends, self.radius_m)
        sizes_rad = np.abs(turns_rad)
        turned_rad = sizes_rad.sum(axis=2)
        lengths_m = straights_m.sum(axis=2) + last_m + self.radius_m * turned_rad
        costs_m = lengths_m + _CORNER_COST_M * np.ceil(sizes_rad / SHARPEST_RAD).sum(axis=2)
        costs_m[~np.isfinite(costs_m) | (turned_rad > most_turn_rad)] = np.inf
        # A path that is shorter than the clearances of its two ends cannot reach a bank, whatever its shape.
        open_m = self._clearance.at(starts[:, 0]) + self._clearance.at(ends[:, 0]) - 2 * _OVERHANG * self.radius_m
        every = np.arange(len(starts))
        best = costs_m.argmin(axis=1)
        pending = every
        while True:
            tried = pending, best[pending]
            pending = pending[np.isfinite(costs_m[tried]) & (lengths_m[tried] >= open_m[pending])]
            if not pending.size:
                return costs_m[every, best], straights_m[every, best], turns_rad[every, best]
            tried = pending, best[pending]
            bends = self._bends(starts[pending], straights_m[tried], turns_rad[tried])
            pending = pending[~self._stays_free(starts[pending, 0], bends, ends[pending, 0])]
            costs_m[pending, best[pending]] = np.inf
            best[pending] = costs_m[pending].argmin(axis=1)

    def _bends(self, starts: np.ndarray, straights_m: np.ndarray, turns_rad: np.ndarray) -> _Bends:
        """Each arc is cut into equal parts that turn no more than `SHARPEST_RAD`."""
        counts = np.ceil(np.abs(turns_rad) / SHARPEST_RAD).astype(int)
        parts_rad = turns_rad / counts.clip(1)
        headings = starts[:, 1:] * np.exp(1j * (np.cumsum(turns_rad, axis=1) - turns_rad))
        to_centres = 1j * np.sign(turns_rad) * self.radius_m
        across = to_centres * headings * (1 - np.exp(1j * turns_rad))
        centres = starts[:, :1] + np.cumsum(straights_m * headings + across, axis=1) - across + to_centres * headings
        counts = counts.ravel()
        arcs = np.arange(len(counts)).repeat(counts)
        turns = parts_rad.ravel()[arcs]
        earlier = np.arange(len(arcs)) - (np.cumsum(counts) - counts)[arcs]
        before = headings.ravel()[arcs] * np.exp(1j * earlier * turns)
        tangents_m = self.radius_m * np.tan(np.abs(turns) / 2)
        corners = centres.ravel()[arcs] + (tangents_m - to_centres.ravel()[arcs]) * before
        return _Bends(arcs // turns_rad.shape[1], corners, turns, before, tangents_m)

    def _stays_free(self, starts: np.ndarray, bends: _Bends, ends: np.ndarray) -> np.ndarray:
        """Whether each path, with the boat's swing at its turns, is wholly in the free water."""
        # Most paths that fail have a corner on land, and points are much quicker to test than lines.
        free = np.ones(len(starts), bool)
        doubtful = self._clearance.at(bends.corners) <= 0
        corners = bends.corners[doubtful]
        free[bends.owners[doubtful][~shapely.contains_xy(self._free_m, corners.real, corners.imag)]] = False
        kept = free[bends.owners]
        bends = _Bends(*(each[kept] for each in bends))
        ranks = (np.cumsum(free) - 1)[bends.owners]
        # The curve lies between the corners and the chords, so the test goes out by one and back by the other.
        driven = self._driven(bends)
        out = bends.corners, ranks
        back = driven.ravel()[::-1], ranks.repeat(driven.shape[1])[::-1]
        places, owners = _by_owner(free.sum(), starts[free], out, ends[free], back)
        if len(places):
            free[free] = shapely.contains_properly(self._free_m, shapely.linestrings(rows(places), indices=owners))
        return free

    def _driven(self, bends: _Bends) -> np.ndarray:
        """For each bend, a row of points that the boat passes."""
        _, corners, turns, before, tangents_m = bends
        quarter = np.exp(0.25j * turns)
        after = before * quarter**4
        entering = corners - tangents_m * before
        leaving = corners + tangents_m * after
        halfway = entering + 2 * self.radius_m * np.abs(quarter.imag) * before * quarter
        ahead_m = self.radius_m * np.sin(np.abs(turns) / 2)
        out_m = np.sign(turns) * swing_m(self.radius_m, turns)
        # At both ends, since a path may be driven either way.
        swung = entering - (ahead_m + 1j * out_m) * before, leaving + (ahead_m - 1j * out_m) * after
        return np.column_stack([entering, swung[0], entering, halfway, leaving, swung[1], leaving])


def _by_owner(count: int, *parts: np.ndarray | tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The places of `count` paths, one path after another, and the path of each.

    A part is a place for each path, or any number of places with their paths.
    """
    owned = [part if isinstance(part, tuple) else (part, np.arange(count)) for part in parts]
    places, owners = map(np.concatenate, zip(*owned, strict=True))
    order = np.argsort(owners, kind="stable")
    return places[order], owners[order]


def _candidates(starts: np.ndarray, ends: np.ndarray, radius_m: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each pair, seven candidates: three straights, the left turn after each, and a last straight. NaN if none."""
    start, out = starts.T
    end, into = ends.T
    none = np.zeros(len(starts))
    shapes = []
    with np.errstate(invalid="ignore", divide="ignore"):
        for first, last in ((1, 1), (-1, -1), (1, -1), (-1, 1)):
            apart = (end + last * radius_m * 1j * into) - (start + first * radius_m * 1j * out)
            aside_m = (last - first) * radius_m
            straight_m = np.sqrt(np.abs(apart) ** 2 - aside_m**2)
            along = np.where(np.abs(apart) > 1e-9, apart / (straight_m + 1j * aside_m), out)
            shapes.append([none, straight_m, none, _turn(out, along, first), _turn(along, into, last), none, none])
            if first == last:  # by way of a third circle
                bulge = first * 1j * apart * np.sqrt(4 * radius_m**2 / np.abs(apart) ** 2 - 0.25)
                a, b = (1j * first * (bulge + side * apart / 2) for side in (1, -1))
                shapes.append([none, none, none, _turn(out, a, first), _turn(a, b, -first), _turn(b, into, last), none])

        # One corner, where the two headings cross: a little longer than the best curve, and one waypoint fewer.
        bend = into / out
        seen = (end - start) / out
        after_m = seen.imag / bend.imag
        tangent_m = radius_m * np.tan(np.abs(np.angle(bend)) / 2)
        spare_m = np.array([seen.real - after_m * bend.real, after_m]) - tangent_m
        spare_m[:, (spare_m < 0).any(axis=0) | (np.abs(bend.imag) < 1e-6)] = np.nan
        shapes.append([spare_m[0], none, none, np.angle(bend), none, none, spare_m[1]])
    table = np.transpose(shapes, (2, 0, 1))  # each column stays in one piece, which makes sums over a path quick
    return table[..., :3], table[..., 3:6], table[..., 6]


def _turn(before: np.ndarray, after: np.ndarray, side: int) -> np.ndarray:
    """To the left for a side of 1. Rounding must not make a whole circle of no turn at all."""
    angle_rad = side * np.angle(after * before.conj())
    angle_rad[np.abs(angle_rad) < 1e-6] = 0
    return np.asarray(side * (angle_rad + 2 * np.pi * (angle_rad < 0)))
