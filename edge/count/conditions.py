"""Why bottom cannot be credited, and from what height it could."""

from dataclasses import dataclass

import numpy as np

from edge.camera.geometry import CameraGeometry
from edge.count.chance import FULL_PASS_LOOKS, LEAST_CHANCE, ChanceEstimator
from edge.count.fitted import FITTED
from edge.count.visibility import AMPLE_SPAN_PX, Visibility, crab_inputs
from maps.records import GapCause

LEAST_SHARE = 0.1
"""With less of the bottom than this credited, a camera is not counting."""
_LOWEST_HEIGHT_M = 0.15
_FAIR_LEVELS = np.log([30, 225])
"""Only for naming the cause."""
_FAIR_OPTICAL_DEPTH = 0.8
"""The starter counts about four crabs in five through this much water."""


@dataclass(frozen=True)
class ViewingConditions:
    """A forecast of what a camera would count if the bottom went on looking as it does in one frame."""

    seen_share: float
    """The chance of detection over the picture, with none where it is too low."""
    cause: GapCause | None
    """Where next to nothing would be credited."""
    better_height_m: float | None = None
    """Where a lower camera would do, and a boat can carry one so low."""


def conditions_of(
    estimator: ChanceEstimator, visibility: Visibility, geometry: CameraGeometry, height_m: float
) -> ViewingConditions:
    rows = (np.arange(len(visibility.clear)) + 0.5) / len(visibility.clear)
    in_zone = np.abs(rows - rows.clip(*geometry.view_xyxy[1::2])) <= 0.5 / len(rows)
    inputs = estimator.inputs(visibility, geometry, height_m)

    def chances(**changes: np.ndarray | float) -> np.ndarray:
        """For each column, since the bottom passes through all of its rows."""
        exposures = FULL_PASS_LOOKS * np.exp(FITTED.exposure({**inputs, **changes}).clip(-20, 20)) * visibility.clear
        return estimator.chance(exposures[in_zone].mean(axis=0))

    now = chances()
    seen_share = min(float(now.mean()), 1)
    if np.mean(now > 0) >= LEAST_SHARE:
        return ViewingConditions(seen_share, None)
    if plain := plain_cause(visibility, in_zone):
        return ViewingConditions(seen_share, plain)

    ample = crab_inputs(AMPLE_SPAN_PX)
    small = np.median(chances(span=ample["span"], smallness=ample["smallness"])) > 0
    span_px = float(np.exp(np.median(np.asarray(inputs["span"])[in_zone])))
    optical_depth = float(np.median(FITTED.optical_depth(visibility.appearance)[in_zone]))
    share = min(span_px / AMPLE_SPAN_PX, 1 if small else _FAIR_OPTICAL_DEPTH / max(optical_depth, 0.1), 0.75)
    better_m = round(share * height_m * 20) / 20
    cause = GapCause.TOO_SMALL if small else GapCause.MURKY
    return ViewingConditions(seen_share, cause, better_m if better_m >= _LOWEST_HEIGHT_M else None)


def faint_blocks(visibility: Visibility) -> np.ndarray:
    """Where the bottom shows, but too faintly for a survey to credit it, even if its crabs were large."""
    log_odds = FITTED.exposure(visibility.appearance | crab_inputs(AMPLE_SPAN_PX)) + np.log(FULL_PASS_LOOKS)
    return np.asarray(visibility.clear & (log_odds < np.log(LEAST_CHANCE / (1 - LEAST_CHANCE))))


def plain_cause(visibility: Visibility, rows: np.ndarray | slice = slice(None)) -> GapCause | None:
    """Darkness, glare or weed, where one of them explains why these rows of blocks show no bottom."""
    level = np.median(visibility.appearance["level"][rows])
    if not _FAIR_LEVELS[0] < level < _FAIR_LEVELS[1]:
        return GapCause.DARK
    return GapCause.WEED if visibility.weed[rows].mean() > 0.5 else None
