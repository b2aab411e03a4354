"""The shortest path from one place and heading to another, for a boat that turns no tighter than a radius.

These are Dubins's paths, with each arc given as the corners that it is inscribed in. There must also be room where
a real boat swings out at a turn's end. Places are complex metres, east plus i times north. Headings have length 1.
"""

import numpy as np
import shapely

SHARPEST_RAD = np.radians(100)
_CORNERS_PER_ARC = 4
_CORNER_COST_M = 1.5
"""Each takes an item of the mission, and slows the boat."""
_AT_ONCE = 10_000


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


class DubinsPlanner:
    """A planner of the shortest paths between poses that stay in the free water.

    A pose is a place and a heading, and arrays of them have those two columns.
    """

    def __init__(self, free_m: shapely.Geometry, radius_m: float) -> None:
        self._free_m = free_m
        self.radius_m = radius_m
        shapely.prepare(free_m)

    def costs_m(self, starts: np.ndarray, ends: np.ndarray, most_turn_rad: float = np.inf) -> np.ndarray:
        """The cost from each start to its end, which is infinite where no path stays in the free water."""
        parts = [slice(first, first + _AT_ONCE) for first in range(0, len(starts), _AT_ONCE)]
        return np.concatenate([[], *(self._best(starts[part], ends[part], most_turn_rad)[0] for part in parts)])

    def paths(self, starts: np.ndarray, ends: np.ndarray, most_turn_rad: float = np.inf) -> list[np.ndarray]:
        """The start, the corners and the end of each, for poses that have a cost."""
        _, straights_m, turns_rad = self._best(starts, ends, most_turn_rad)
        corners, _, turned = self._outline(starts, straights_m, turns_rad)
        return [
            np.array([start, *each[kept], end])
            for start, each, kept, end in zip(starts[:, 0], corners, turned, ends[:, 0], strict=True)
        ]

    def _best(self, starts: np.ndarray, ends: np.ndarray, most_turn_rad: float) -> tuple[np.ndarray, ...]:
        straights_m, turns_rad, last_m = _candidates(starts, ends, self.radius_m)
        turned_rad = np.abs(turns_rad).sum(axis=2)
        costs_m = straights_m.sum(axis=2) + last_m + self.radius_m * turned_rad
        costs_m += _CORNER_COST_M * np.ceil(np.abs(turns_rad) / SHARPEST_RAD).sum(axis=2)
        costs_m[~np.isfinite(costs_m) | (turned_rad > most_turn_rad)] = np.inf
        every = np.arange(len(starts))
        pending = every
        while True:
            pending = pending[np.isfinite(costs_m[pending].min(axis=1))]
            if not pending.size:
                break
            tried = costs_m[pending].argmin(axis=1)
            corners, inside, _ = self._outline(starts[pending], straights_m[pending, tried], turns_rad[pending, tried])
            # The curve lies between the corners and the chords, so the test goes out by one and back by the other.
            loops = np.column_stack([starts[pending, 0], corners, ends[pending, 0], inside[:, ::-1]])
            failed = ~shapely.contains_properly(self._free_m, shapely.linestrings(rows(loops)))
            pending = pending[failed]
            costs_m[pending, tried[failed]] = np.inf
        best = costs_m.argmin(axis=1)
        return costs_m[every, best], straights_m[every, best], turns_rad[every, best]

    def _outline(self, starts: np.ndarray, straights_m: np.ndarray, turns_rad: np.ndarray) -> tuple[np.ndarray, ...]:
        """The corners, points that the boat passes, and which of the corners turn at all."""
        counts = np.ceil(np.abs(turns_rad) / SHARPEST_RAD).clip(1)[..., None]
        slots = np.arange(_CORNERS_PER_ARC)
        turns = np.where(slots < counts, turns_rad[..., None] / counts, 0).reshape(len(starts), 3 * len(slots))
        before_m = np.where(slots == 0, straights_m[..., None], 0).reshape(turns.shape)
        after = starts[:, 1:] * np.exp(1j * np.cumsum(turns, axis=1))
        before = after * np.exp(-1j * turns)
        tangents_m = self.radius_m * np.tan(np.abs(turns) / 2)
        leaving = starts[:, :1] + np.cumsum((before_m + tangents_m) * before + tangents_m * after, axis=1)
        corners = leaving - tangents_m * after
        entering = corners - tangents_m * before
        halfway = entering + 2 * self.radius_m * np.sin(np.abs(turns) / 4) * before * np.exp(0.25j * turns)
        ahead_m = self.radius_m * np.sin(np.abs(turns) / 2)
        out_m = np.sign(turns) * swing_m(self.radius_m, turns)
        # At both ends, since a path may be driven either way.
        swung = entering - (ahead_m + 1j * out_m) * before, leaving + (ahead_m - 1j * out_m) * after
        driven = np.stack([entering, swung[0], entering, halfway, leaving, swung[1], leaving], axis=2)
        return corners, driven.reshape(len(starts), 21 * len(slots)), turns != 0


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
    table = np.transpose(shapes, (2, 0, 1))
    return table[..., :3], table[..., 3:6], table[..., 6]


def _turn(before: np.ndarray, after: np.ndarray, side: int) -> np.ndarray:
    """To the left for a side of 1. Rounding must not make a whole circle of no turn at all."""
    angle_rad = side * np.angle(after / before)
    return np.asarray(side * np.where(np.abs(angle_rad) < 1e-6, 0, angle_rad % (2 * np.pi)))
