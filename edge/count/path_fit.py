"""Laying the picture's path over the fixes, which gives the camera's height and which way it faces."""

import cmath
import statistics
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_SHORT_WINDOW_M = 3.0
"""Of fixes in a fit that keeps up with the depth."""
_LONG_WINDOW_M = 12.0
"""Of fixes in a fit that evens out their noise."""
_DEPTH_CHANGE = 0.07
"""The share by which the true heights over those two windows usually differ."""
_OWN_BEND_RAD = 0.08
"""The picture's path bends about this much by itself, where the bottom is deeper on one side."""
_NOISE_MEMORY_S = 120.0
_LEAST_SPREAD_M = 1.0
"""A boat that goes to and fro shows no scale."""
_MAX_MISFIT = 0.35
"""As a share of the spread."""
MAX_FORESEEN_RATIO = 1.5
"""A height that changes by more than this before the next fix is really a change of speed."""


@dataclass(frozen=True)
class PictureTravel:
    """Some of a camera's travel as its picture shows it, on the ground that the camera had at first."""

    span_s: float = 0.0
    shift: complex = 0j
    """In camera heights."""
    swing_m: complex = 0j
    """What the camera moved by swinging round the antenna."""

    def __add__(self, other: "PictureTravel") -> "PictureTravel":
        return PictureTravel(self.span_s + other.span_s, self.shift + other.shift, self.swing_m + other.swing_m)

    def part(self, share: float) -> "PictureTravel":
        return PictureTravel(self.span_s * share, self.shift * share, self.swing_m * share)

    def antenna_m(self, height_m: float) -> complex:
        return self.shift * height_m - self.swing_m


_Pair = tuple[complex, PictureTravel]
"""The chord between two fixes, and the picture's travel in the same time."""


@dataclass(frozen=True)
class PathFit:
    """The turn and the scale that lay the picture's path over some fixes."""

    to_world: complex
    height_m: float
    spread: float
    """The deviation of the picture's path about its centre, in camera heights."""
    misfit_m: float


class PathFitter:
    """A fit of the picture's path to the latest fixes. It uses more of them, the noisier they are."""

    def __init__(self, height_m: float) -> None:
        self.fit: PathFit | None = None
        """Up to the last fix. It is None until there are enough fixes, and while they disagree with the picture."""
        self._height_m = height_m
        self._short_height_m = height_m
        self._pairs: list[_Pair] = []
        self._time_s = 0.0
        self._bends: deque[tuple[float, float]] = deque()
        """When and by what angle the fixes bent away from the picture's path, from one short window to the next."""
        self._variance = 0.0
        """The relative variance of a height from the short window."""

    def clear(self) -> None:
        """The path so far cannot be joined to what follows."""
        self._pairs = []
        self.fit = None

    def add(self, chord_m: complex, travel: PictureTravel) -> None:
        """Add the way from one fix to the next."""
        self._time_s += travel.span_s
        self._pairs = self._latest([*self._pairs, (chord_m, travel)], _LONG_WINDOW_M)
        recent = self._latest(self._pairs, _SHORT_WINDOW_M)
        earlier = self._latest(self._pairs[: -len(recent)], _SHORT_WINDOW_M)
        long = _fit(self._pairs, self._height_m)
        short = _fit(recent, self._height_m)
        self.fit = None
        if not (long and short) or self._length_m(recent) < _SHORT_WINDOW_M:
            return
        if self._length_m(earlier) >= _SHORT_WINDOW_M / 2 and (before := _fit(earlier, self._height_m)):
            self._learn_noise(abs(cmath.phase(short.to_world / before.to_world)))
        spread_m = long.spread * long.height_m
        if spread_m >= _LEAST_SPREAD_M and long.misfit_m <= _MAX_MISFIT * spread_m:
            self._height_m = long.height_m
            self._short_height_m = short.height_m
            self.fit = self._blend(long, short)

    def with_next(self, chord_m: complex, foreseen: PictureTravel) -> PathFit | None:
        """Fit up to the next fix, by the travel that is foreseen. The height then does not lag behind the depth."""
        pairs = [*self._pairs, (chord_m, foreseen)]
        long = _fit(self._latest(pairs, _LONG_WINDOW_M), self._height_m)
        if self.fit is None:
            return long
        short = _fit(self._latest(pairs, _SHORT_WINDOW_M), self._height_m)
        if long and short and 1 / MAX_FORESEEN_RATIO < short.height_m / self._short_height_m < MAX_FORESEEN_RATIO:
            return self._blend(long, short)
        return self.fit

    def _learn_noise(self, bend_rad: float) -> None:
        """Fixes err as much along the path as across it, and across it no change of depth is mistaken for noise."""
        self._bends.append((self._time_s, bend_rad))
        while self._time_s - self._bends[0][0] > _NOISE_MEMORY_S:
            self._bends.popleft()
        # The median size of a difference between two normal errors is about the deviation of one.
        usual_rad = statistics.median_low(each for _, each in self._bends)
        self._variance = max(usual_rad**2 - _OWN_BEND_RAD**2, 0.0)

    def _blend(self, long: PathFit, short: PathFit) -> PathFit:
        trust = _DEPTH_CHANGE**2 / (_DEPTH_CHANGE**2 + self._variance)
        height_m = long.height_m + trust * (short.height_m - long.height_m)
        to_world = long.to_world * cmath.exp(1j * trust * cmath.phase(short.to_world / long.to_world))
        return PathFit(to_world, height_m, long.spread, long.misfit_m)

    def _length_m(self, pairs: Sequence[_Pair]) -> float:
        return sum(abs(travel.antenna_m(self._height_m)) for _, travel in pairs)

    def _latest(self, pairs: list[_Pair], window_m: float) -> list[_Pair]:
        length_m = 0.0
        for index in reversed(range(len(pairs))):
            length_m += abs(pairs[index][1].antenna_m(self._height_m))
            if length_m >= window_m:
                return pairs[index:]
        return pairs


def _fit(pairs: Sequence[_Pair], height_m: float) -> PathFit | None:
    """By least squares, from a first guess at the height. None if the picture or the fixes show no travel."""
    paths = np.cumsum([(0j, 0j, 0j), *((chord_m, each.shift, each.swing_m) for chord_m, each in pairs)], axis=0)
    fixes_m, shifts, swings_m = (paths - paths.mean(axis=0)).T
    power = np.vdot(shifts, shifts).real
    if not power or not fixes_m.any():
        return None
    for _ in range(4):  # the camera's offset is in metres, so the turn and the scale depend on each other
        to_world = cmath.exp(1j * cmath.phase(np.vdot(shifts * height_m - swings_m, fixes_m)))
        height_m = float(np.vdot(shifts, fixes_m / to_world + swings_m).real / power)
    misfits_m = fixes_m - to_world * (shifts * height_m - swings_m)
    return PathFit(to_world, height_m, float(shifts.std()), float(misfits_m.std())) if height_m > 0 else None
