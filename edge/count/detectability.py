"""Calibrating a model's chance of detection: its crabs are faded behind ever thicker veils, until it loses them."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from edge.count.appearance import WORKING_SIZE_PX, bare_mask
from edge.count.chance import FULL_PASS_LOOKS
from edge.count.fitted import FITTED
from edge.count.texture import FrameTexture
from edge.count.tracker import strength_of
from edge.count.visibility import Visibility, crab_inputs
from edge.detect.backends.agreement import PROBE_PATH
from edge.detect.detections import box_iou
from edge.detect.detector import Detector
from edge.detect.model_file import Detectability, StrengthLine
from edge.media.images import read_image
from edge.media.letterbox import fit, size_of

_CONTRASTS_PASSED = (1.0, 0.35, 0.23, 0.16, 0.11)
_NOISE_LEVELS = 1.5
_ON_A_CRAB_IOU = 0.3
_STILL_LOG_ODDS = 1.7
"""By how much a whole crab behind a plain veil is easier than one in murky video, as both starters show."""
_STRENGTH_GAIN_LOG_ODDS = 0.8
"""For each standard deviation by which crabs are found more surely than the line says."""
CROPS_PER_CRAB = len(_CONTRASTS_PASSED)
LEAST_CRABS = 20
"""That a model must find, for a calibration."""
_NEW_POND_ERROR = 0.08
_UNKNOWN_CEILING_ERROR = 0.25
_BUILT_IN_TRUST = 0.3
"""It has three crabs, which set the two starters over three times as far apart as they are."""
_PROBE_CRABS_XYXY = np.array([[321, 99, 389, 168], [360, 225, 447, 300], [503, 125, 639, 226]], float)
_calibrated: dict[str, Detectability] = {}

Labelled = tuple[np.ndarray, np.ndarray]
"""A raw picture, and its crabs' boxes in pixels."""


@dataclass(frozen=True)
class VeilTrials:
    """The results of fading crabs behind veils, with a row for each crab and veil."""

    passed: np.ndarray
    """The share of the contrast."""
    log_odds: np.ndarray
    """Of the default starter's finding it."""
    strengths: np.ndarray
    """NaN where it was not found."""

    @property
    def found(self) -> np.ndarray:
        return np.asarray(np.isfinite(self.strengths))


def detectability_of(detector: Detector) -> Detectability:
    """The one in its file, or a starter's, or else what the built-in picture tells."""
    model = detector.model
    if known := model.info.detectability or FITTED.starters.get(model.sha256[:16]):
        return known
    if model.sha256 not in _calibrated:
        # The built-in crabs show how a model bears murk, and not how well it knows the crabs of its own pond.
        offset = _BUILT_IN_TRUST * curve_of(trials_of(Detector(model), _built_in())).offset
        _calibrated[model.sha256] = Detectability(offset=offset, error=_UNKNOWN_CEILING_ERROR)
    return _calibrated[model.sha256]


def calibrated(detector: Detector, pictures: Iterable[Labelled]) -> Detectability | None:
    """From pictures of its own pond that it has not learned from. None if too few of their crabs are found."""
    trials = trials_of(detector, pictures)
    if np.count_nonzero(trials.found & (trials.passed == 1)) < LEAST_CRABS:
        return None
    curve = curve_of(trials)
    found = trials.found
    line = strength_line(expit(trials.log_odds[found] + curve.offset), trials.strengths[found])
    crabs = len(found) / len(_CONTRASTS_PASSED)
    sampling_error = math.sqrt(max(1 - curve.ceiling, 0.1) / curve.ceiling / crabs)
    return curve.model_copy(update={"strength": line, "error": math.hypot(sampling_error, _NEW_POND_ERROR)})


def strength_line(chances: np.ndarray, strengths: np.ndarray) -> StrengthLine:
    """Of the crabs that were found."""
    centred = chances - chances.mean()
    slope = float(centred @ strengths / (centred @ centred + 0.1))
    scatter = max(float(np.std(strengths - slope * centred)), 0.03)
    intercept = float(strengths.mean() - slope * chances.mean())
    return StrengthLine(intercept=intercept, slope=slope, gain=_STRENGTH_GAIN_LOG_ODDS / scatter)


def curve_of(trials: VeilTrials) -> Detectability:
    """The most likely ceiling and offset, under weak priors."""

    def cost(guess: np.ndarray) -> float:
        chances = (expit(guess[0]) * expit(trials.log_odds + guess[1])).clip(1e-6, 1 - 1e-6)
        likelihoods = np.where(trials.found, chances, 1 - chances)
        return float(-np.log(likelihoods).sum() + ((guess[0] - 2) / 2) ** 2 / 2 + (guess[1] / 1.5) ** 2 / 2)

    ceiling_log_odds, offset = minimize(cost, np.array([2.0, 0.0]), method="Nelder-Mead").x
    return Detectability(ceiling=float(expit(ceiling_log_odds)), offset=float(offset))


def trials_of(detector: Detector, pictures: Iterable[Labelled]) -> VeilTrials:
    rng = np.random.default_rng(0)
    rows = [np.empty((0, 3))]
    for picture, xyxy in pictures:
        bgr = fit(picture, detector.input_size_px)
        boxes = xyxy * bgr.shape[1] / picture.shape[1]
        for passed in _CONTRASTS_PASSED:
            faded = veiled(bgr, passed, _NOISE_LEVELS * math.sqrt(1 - passed**2), rng)
            columns = np.full(len(boxes), passed), _log_odds(faded, boxes), _strengths(detector, faded, boxes)
            rows.append(np.column_stack(columns))
    return VeilTrials(*np.concatenate(rows).T)


def veiled(bgr: np.ndarray, passed: float, noise_levels: float, rng: np.random.Generator) -> np.ndarray:
    """Behind a veil of its own mean colour, which lets the share `passed` of its contrast through."""
    faded = np.float32(passed) * bgr + np.float32(1 - passed) * np.array(cv2.mean(bgr)[:3], np.float32)
    faded += noise_levels * rng.standard_normal((*bgr.shape[:2], 1), np.float32)
    return np.asarray(faded.clip(0, 255).astype(np.uint8))


def _log_odds(bgr: np.ndarray, xyxy: np.ndarray) -> np.ndarray:
    small = fit(bgr, WORKING_SIZE_PX)
    shares = xyxy / (size_of(bgr) * 2)
    visibility = Visibility.of(FrameTexture.of(small), bare_mask(size_of(small), shares * (size_of(small) * 2)))
    contrast = float(np.mean([visibility.contrast_of(box) for box in shares]))
    blocks = tuple(np.array([visibility.block_of(box) for box in shares]).T)
    inputs = {name: grid[blocks] for name, grid in visibility.appearance.items()}
    crabs = crab_inputs((xyxy[:, 2:] - xyxy[:, :2]).max(axis=1), contrast=contrast, known=0.9)
    return np.asarray(FITTED.exposure(inputs | crabs) + math.log(FULL_PASS_LOOKS) + _STILL_LOG_ODDS)


def _strengths(detector: Detector, bgr: np.ndarray, xyxy: np.ndarray) -> np.ndarray:
    """Only the best box on each crab is verified."""
    found = detector.stream().propose(bgr)
    verifier = detector.verifier
    found = found[found.class_ids == detector.model.crab_class_id()]
    strengths = np.full(len(xyxy), np.nan)
    for index, overlaps in enumerate(box_iou(xyxy, found.xyxy)):
        if not len(best := found[np.flatnonzero(overlaps >= _ON_A_CRAB_IOU)[:1]]):
            continue
        score = float(best.scores[0])
        confidence = verifier.judge_track(verifier.candidates(bgr, best), score) if verifier else score
        if confidence >= detector.threshold:
            strengths[index] = strength_of(score, confidence)
    return strengths


def _built_in() -> Iterator[Labelled]:
    """The built-in picture, mirrored each way."""
    bgr = read_image(PROBE_PATH)
    xyxy = _PROBE_CRABS_XYXY
    for axis in (0, 1, 0, 1):
        yield bgr, xyxy
        bgr = np.flip(bgr, 1 - axis).copy()
        xyxy = xyxy.copy()
        xyxy[:, axis::2] = size_of(bgr)[axis] - xyxy[:, axis::2][:, ::-1]
