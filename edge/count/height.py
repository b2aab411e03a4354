"""The camera's height above the bottom, which sets the width of the strip."""

import cmath
from collections import deque
from dataclasses import dataclass

from edge.camera.geometry import GroundMotion
from edge.camera.settings import CameraSettings
from edge.count.path_fit import MAX_FORESEEN_RATIO
from maps.records import HeightSource

MIN_HEIGHT_M = 0.1
MAX_HEIGHT_M = 5.0
_WINDOW_S = 1.5
_WINDOW_M = 1.5
_ROUGH_WINDOW_M = 8.0
"""For a receiver that gives no velocity, whose positions wander."""
_FRESH_M = 2.0
_USABLE_M = 25.0
_EVEN_CHORD = 1.5
"""In camera heights. A guess from a chord this long is trusted as much as the height before it."""
_MAX_GUESS_RATIO = 2.0


@dataclass(frozen=True)
class _TravelTotals:
    """Running totals over the frames whose motion was measured."""

    seconds: float = 0.0
    path_m: float = 0.0
    run_m: complex = 0j
    flow: complex = 0j


class HeightEstimator:
    """An estimator of the camera's height above the bottom.

    Height is the camera's travel in metres over the same travel in camera heights, as the picture shows it.
    """

    def __init__(self, settings: CameraSettings) -> None:
        self._settings = settings
        self._totals = deque([_TravelTotals()])
        self._turn_rad = 0.0
        self._measured_m = 0.0
        self._age_m = float("inf")
        self._good_for_m = 0.0
        self.sounded_m: float | None = None
        self.is_guess = False
        """Whether the height from motion rests on travel that was only foreseen, or is in doubt."""
        self._doubted_m: float | None = None
        """The measured height that a guess is weighed against, if there is one."""

    @property
    def setting_m(self) -> float:
        return self._settings.height_m

    def sound(self, depth_m: float | None) -> None:
        offset_m = self._settings.below_sounder_m
        self.sounded_m = None if depth_m is None or offset_m is None else depth_m - offset_m

    def travel(self, span_s: float, step_m: complex, motion: GroundMotion, measured: bool, precise: bool) -> None:
        self._age_m += abs(step_m)
        flow = motion.shift * cmath.exp(1j * self._turn_rad)
        self._turn_rad += motion.turn_rad
        if not measured:
            if self._age_m > _FRESH_M:
                self._totals = deque([_TravelTotals()])
            return
        last = self._totals[-1]
        now = _TravelTotals(last.seconds + span_s, last.path_m + abs(step_m), last.run_m + step_m, last.flow + flow)
        self._totals.append(now)
        window_m = _WINDOW_M if precise else _ROUGH_WINDOW_M
        while now.path_m - self._totals[1].path_m > window_m and now.seconds - self._totals[1].seconds > _WINDOW_S:
            self._totals.popleft()

        # Chords, not path lengths: rolling and the receiver's noise lengthen a path and leave its chord alone.
        first = self._totals[0]
        chord_m = abs(now.run_m - first.run_m)
        chord = abs(now.flow - first.flow)
        long_enough = chord_m > max(window_m / 5, (now.path_m - first.path_m) / 2)
        if long_enough and MIN_HEIGHT_M * chord < chord_m < MAX_HEIGHT_M * chord:
            # A short chord will do for the moment, but is too rough to carry far.
            self.take(chord_m / chord, _USABLE_M if chord_m > 0.8 * window_m else _FRESH_M)

    def take(self, height_m: float, good_for_m: float = _USABLE_M) -> None:
        """Take a height that has just been measured from motion."""
        if MIN_HEIGHT_M < height_m < MAX_HEIGHT_M:
            self._measured_m = height_m
            self._age_m = 0.0
            self._good_for_m = good_for_m
            self.is_guess = False

    def doubt(self) -> None:
        """The bottom was lost, and may lie at another depth when it is found again."""
        if self.current()[1] is HeightSource.MOTION and not self.is_guess:
            self._doubted_m = self._measured_m
            self.is_guess = True

    def guess(self, height_m: float, chord: float) -> None:
        """Take a rough height from motion, if there is only the setting, an earlier guess or a height in doubt."""
        source = self.current()[1]
        if source is HeightSource.SETTING:
            self._doubted_m = None
        elif source is HeightSource.SOUNDER or not self.is_guess:
            return
        if self._doubted_m and not 1 / MAX_FORESEEN_RATIO < height_m / self._doubted_m < MAX_FORESEEN_RATIO:
            return
        before_m = self._doubted_m or self.setting_m
        good_for_m = _USABLE_M if self._doubted_m else _FRESH_M
        ratio = min(max(height_m / before_m, 1 / _MAX_GUESS_RATIO), _MAX_GUESS_RATIO)
        self.take(before_m * ratio ** (chord**2 / (chord**2 + _EVEN_CHORD**2)), good_for_m)
        self.is_guess = True

    def current(self) -> tuple[float, HeightSource]:
        if self._age_m > _FRESH_M and self.sounded_m is not None and self.sounded_m >= MIN_HEIGHT_M:
            return self.sounded_m, HeightSource.SOUNDER
        if self._age_m <= self._good_for_m:
            return self._measured_m, HeightSource.MOTION
        return self._settings.height_m, HeightSource.SETTING
