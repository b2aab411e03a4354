"""The chance that a crab on a patch of bottom is counted. docs/chance.md has the method."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from edge.camera.geometry import CameraGeometry
from edge.count.fitted import FITTED
from edge.count.visibility import AMPLE_SPAN_PX, USUAL_CONTRAST, Visibility, crab_inputs
from edge.detect.model_file import Detectability, StrengthLine
from edge.media.letterbox import fitted_size

FULL_PASS_LOOKS = 5.0
"""What bottom gathers on its way across the picture."""
USUAL_SPAN_M, _LARGEST_SPAN_M = 0.15, 0.35
"""Of a crab with its legs."""
STRENGTH_DOUBT_CRABS = 4.0
_MEMORY_CRABS = 40
_SETTLING_CRABS = 8
_SPAN_PRIOR_CRABS = 0.4
"""A pond's crabs are of one age, so one of them says more of their size than any guess."""
_LARGE_SPAN_SHARE = 0.28
LEAST_CHANCE = 0.6
"""As a share of the model's best. A lower chance is too uncertain to divide by."""
_SETTLED_ERROR_LOG_ODDS, _FIRST_ERROR_LOG_ODDS = 0.7, 1.4
"""Once many crabs have been found, and before any."""
LOOKS_DISCOUNT = 0.6
"""A second look at a crab adds less than the first, since it meets the same crab on the same bottom."""


def exposure_of(summed: np.ndarray, looks: np.ndarray) -> np.ndarray:
    """The odds of the default starter's counting a crab, from the sum of what each look at it was worth."""
    return np.asarray(summed * (FULL_PASS_LOOKS / looks) ** LOOKS_DISCOUNT)


def usual_strength(line: StrengthLine, chances: Any, span_share: float) -> Any:
    """For one chance, or each of an array's. `span_share` is a crab's width over the frame's."""
    return line.intercept + line.slope * chances + line.large * oversize(span_share)


def oversize(span_share: float) -> float:
    return max(span_share - _LARGE_SPAN_SHARE, 0)


class RecentMean:
    """A mean over the last few dozen crabs, which starts from a prior that is worth `prior_crabs` of them."""

    def __init__(self, prior: float, prior_crabs: float) -> None:
        self._prior = prior
        self._prior_crabs = prior_crabs
        self._sum = self.crabs = 0.0

    def add(self, value: float) -> None:
        kept = 1 - 1 / _MEMORY_CRABS
        self._sum = kept * self._sum + value
        self.crabs = kept * self.crabs + 1

    @property
    def value(self) -> float:
        return self.under(self._prior)

    def under(self, prior: float) -> float:
        return (self._sum + prior * self._prior_crabs) / (self.crabs + self._prior_crabs)


def _unknown_crabs() -> tuple[RecentMean, RecentMean]:
    """For the logarithms of their span and their contrast. The span's prior depends on the camera's height."""
    return RecentMean(0.0, _SPAN_PRIOR_CRABS), RecentMean(USUAL_CONTRAST, 1.0)


class ChanceEstimator:
    """One camera's chance of detection: from the look of the bottom, and from the crabs that it has found.

    Unless `span_m` is given, crabs are taken to be large enough to find until the first few show otherwise.
    """

    def __init__(
        self, detectability: Detectability, input_size_px: tuple[int, int], span_m: float | None = None
    ) -> None:
        self._model = detectability
        self._input_size_px = input_size_px
        self._given_span_m = span_m
        self.awaits_a_crab = True
        self._log_span, self._contrast = _unknown_crabs()
        self._surprise = RecentMean(0.0, STRENGTH_DOUBT_CRABS)
        """How much more surely the crabs were found than the exposure foretold, in log odds."""
        self._span_px = 0.0
        """In the middle of the last frame."""
        self._scales: dict[tuple[object, ...], _PixelScale] = {}

    def exposures(
        self, time_s: float, visibility: Visibility, geometry: CameraGeometry, height_m: float, looks: float
    ) -> np.ndarray:
        """What a frame that is worth so many looks adds to each block."""
        self._span_px = self._middle_span_px(self._scale(geometry, visibility.clear.shape), height_m)
        log_odds = FITTED.exposure(self.inputs(visibility, geometry, height_m))
        return np.asarray(np.float32(looks) * np.exp(log_odds.clip(-20, 20)) * visibility.clear)

    def inputs(
        self, visibility: Visibility, geometry: CameraGeometry, height_m: float
    ) -> Mapping[str, np.ndarray | float]:
        scale = self._scale(geometry, visibility.clear.shape)
        span_px = scale.across_px * np.float32(self._middle_span_px(scale, height_m) / scale.middle_px)
        return visibility.appearance | crab_inputs(span_px, scale.foreshortening, self._contrast.value, self._known)

    def chance(self, exposures: np.ndarray) -> np.ndarray:
        """0 where it is too low to credit the bottom. A model's ceiling is the same everywhere, so it has no say."""
        odds = exposures * math.exp(self._model.offset + self._surprise.value)
        shares = odds / (1 + odds)
        return np.asarray(self._ceiling * shares * (shares >= LEAST_CHANCE))

    def error(self, chance: float) -> float:
        """The standard error of its logarithm."""
        unsettled = math.exp(-self._surprise.crabs / _SETTLING_CRABS)
        log_odds_error = _SETTLED_ERROR_LOG_ODDS + unsettled * (_FIRST_ERROR_LOG_ODDS - _SETTLED_ERROR_LOG_ODDS)
        return math.hypot(self._model.error, log_odds_error * max(1 - chance / self._ceiling, 0))

    def learn(self, span_m: float | None, contrast: float, strength: float, exposure: float) -> None:
        """From a crab that was found, on credited bottom or not. One that the picture's edge cut has no span."""
        if self.awaits_a_crab:
            self.awaits_a_crab = False
            self._log_span, self._contrast = _unknown_crabs()
        if span_m:
            self._log_span.add(math.log(span_m))
        self._contrast.add(contrast)
        if line := self._model.strength:
            odds = exposure * math.exp(self._model.offset)
            self._surprise.add(line.gain * (strength - usual_strength(line, odds / (1 + odds), self._span_share)))

    def glimpse(self, span_m: float, contrast: float) -> None:
        """While it `awaits_a_crab`, one beyond doubt that is still in the picture stands in."""
        self._log_span, self._contrast = _unknown_crabs()
        self._log_span.add(math.log(span_m))
        self._contrast.add(contrast)

    def _middle_span_px(self, scale: "_PixelScale", height_m: float) -> float:
        px_per_m = scale.middle_px / height_m
        ample_m = min(max(AMPLE_SPAN_PX / px_per_m, USUAL_SPAN_M), _LARGEST_SPAN_M)
        return px_per_m * math.exp(self._log_span.under(math.log(self._given_span_m or ample_m)))

    @property
    def _span_share(self) -> float:
        return min(self._span_px / self._input_size_px[0], 0.6)

    @property
    def _ceiling(self) -> float:
        return self._model.ceiling * (1 + self._model.spill * self._span_share)

    @property
    def _known(self) -> float:
        return self._contrast.crabs / (self._contrast.crabs + 2)

    def _scale(self, geometry: CameraGeometry, shape: tuple[int, ...]) -> "_PixelScale":
        key = (geometry.tilt_deg, geometry.size_px, shape)
        if key not in self._scales:
            searched_px = min(geometry.size_px, fitted_size(geometry.size_px, self._input_size_px))
            self._scales = {key: _PixelScale(geometry, shape, searched_px)}
        return self._scales[key]


class _PixelScale:
    """For each block: the detector's pixels across one camera height of ground, and the foreshortening."""

    def __init__(self, geometry: CameraGeometry, shape: tuple[int, ...], searched_px: tuple[int, int]) -> None:
        rows, columns = ((np.arange(count) + 0.5) / count for count in shape)
        middles = np.stack(np.meshgrid(columns, rows.clip(*geometry.view_xyxy[1::2])), axis=-1)
        across, down = (
            np.abs(geometry.to_ground(middles + step) - geometry.to_ground(middles))
            for step in np.diag(np.divide(1, searched_px))
        )
        self.across_px = (1 / across).astype(np.float32)
        self.foreshortening = np.log(down / across, dtype=np.float32)
        self.middle_px = float(self.across_px[int(geometry.view_xyxy[1::2].mean() * len(rows))].mean())
