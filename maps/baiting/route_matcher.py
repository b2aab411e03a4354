"""Where a boat is on a plan's route, and so how much to feed there."""

from dataclasses import dataclass

import numpy as np

OFF_COURSE_DEG = 35.0
_LEAST_CORRIDOR_M = 3.0
"""A receiver can be this far out, however narrow the spread."""
_BEHIND_M = 5.0
_AHEAD_M = 12.0


@dataclass(frozen=True)
class Dose:
    """The rate at which to feed at one fix, and where on the route that fix lies."""

    kg_per_m: float
    """0 on a transit, and off the route."""
    leg: int | None
    """Its index. None off the route."""
    along_m: float
    """How far along the route the boat was last placed."""


class RouteMatcher:
    """A map matcher, which places a boat on a plan's route by its position and its course."""

    def __init__(self, points_m: np.ndarray, bait_kg: np.ndarray, spread_width_m: float) -> None:
        points = points_m @ [1, 1j]
        self._starts = points[:-1]
        self._lengths_m = np.abs(np.diff(points))
        self._directions = np.diff(points) / self._lengths_m
        self._ends_along_m = np.cumsum(self._lengths_m)
        self._kg_per_m = bait_kg / self._lengths_m
        self._corridor_m = max(spread_width_m / 2, _LEAST_CORRIDOR_M)

    def dose_at(
        self, place_m: np.ndarray, course_deg: float, last: Dose | None, likely_m: tuple[float, float] | None = None
    ) -> Dose:
        """The dose at a fix. Transits are matched too, so that one which crosses a lane does not pass for it."""
        last_m = last.along_m if last else 0.0
        starts_m = self._ends_along_m - self._lengths_m
        offsets = (place_m @ [1, 1j] - self._starts) / self._directions
        turned_deg = np.abs(np.angle(np.exp(1j * np.radians(90 - course_deg)) / self._directions, deg=True))

        # The rest of the route is searched only if the boat has left the part that it was on.
        spans_m = [(last_m - _BEHIND_M, last_m + _AHEAD_M), (0.0, np.inf)]
        if likely_m:
            spans_m = [(max(likely_m[0], spans_m[0][0]), min(likely_m[1], spans_m[0][1])), likely_m, *spans_m]
        for low_m, high_m in (span_m for span_m in spans_m if span_m[0] < span_m[1]):
            into_m = offsets.real.clip(low_m - starts_m, high_m - starts_m).clip(0, self._lengths_m)
            away_m = np.abs(offsets - into_m)
            near = (away_m <= self._corridor_m) & (starts_m <= high_m) & (self._ends_along_m >= low_m)
            if near.any():
                break
        fits = np.flatnonzero(near & (turned_deg <= OFF_COURSE_DEG))
        if not fits.size:
            return Dose(0.0, None, last_m)
        leg = fits[np.argmin(np.hypot(away_m / self._corridor_m, turned_deg / OFF_COURSE_DEG)[fits])]
        return Dose(float(self._kg_per_m[leg]), int(leg), float(starts_m[leg] + into_m[leg]))
