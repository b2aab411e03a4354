"""The second stage: a closer look at what the detector proposes, which gives each a calibrated probability."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from edge.detect.backends import Backend
from edge.detect.detections import Detections, drop_contained_boxes
from edge.detect.inference import MOST_CAMERAS, require_finite
from edge.detect.last_layer import LastLayer, log_odds, sigmoid
from edge.detect.model_file import VerifierInfo
from edge.media.letterbox import size_of

_MOST_UNLIKELY = 8
"""Of a picture's proposals that the detector alone would not box. Clutter can bring hundreds."""
_DECIDED_LOGITS = 2.5
"""A track's second view is judged only if the first leaves it this near the threshold."""


class VerifierFailed(Exception):
    """A failure of the verifier that the count should outlive. The bottom in question is then not credited."""


def square_crop(bgr: np.ndarray, xyxy: np.ndarray, side_px: int, context: float) -> np.ndarray:
    """A square of `context` times the box's longer side. What lies outside the picture takes the crop's mean colour."""
    span_px = max(context * float((xyxy[2:] - xyxy[:2]).max()), 4.0)
    corner_px = (xyxy[:2] + xyxy[2:] - span_px) / 2
    low = np.clip(np.round(corner_px), 0, np.subtract(size_of(bgr), 1)).astype(int)
    high = np.clip(np.round(corner_px + span_px), low + 1, size_of(bgr)).astype(int)
    start = np.clip(np.round((low - corner_px) * side_px / span_px), 0, side_px - 1).astype(int)
    end = np.clip(np.round((high - corner_px) * side_px / span_px), start + 1, side_px).astype(int)
    start[corner_px >= 0], end[corner_px + span_px <= size_of(bgr)] = 0, side_px  # rounding must leave no rim
    method = cv2.INTER_AREA if span_px > side_px else cv2.INTER_CUBIC
    inside = cv2.resize(bgr[low[1] : high[1], low[0] : high[0]], (end - start).tolist(), interpolation=method)
    left, top = start.tolist()
    right, bottom = (side_px - end).tolist()
    return cv2.copyMakeBorder(inside, top, bottom, left, right, cv2.BORDER_CONSTANT, value=cv2.mean(inside))


def shortlisted(proposals: Detections, likely_score: float) -> Detections:
    """Those that are worth a look, of proposals that come best first."""
    likely = int(np.count_nonzero(proposals.scores >= likely_score))
    return proposals[np.arange(min(len(proposals), likely + _MOST_UNLIKELY))]


def judged(
    proposals: Detections, features: np.ndarray, layers: Sequence[LastLayer], size_px: tuple[int, int]
) -> Detections:
    """Every proposal in its order, through the last layer of its class."""
    xyxy = proposals.xyxy.astype(float)
    scores = proposals.scores.astype(float)
    for class_id in np.unique(proposals.class_ids):
        own = proposals.class_ids == class_id
        layer = layers[class_id]
        scores[own] = sigmoid(layer.logits(features[own], scores[own]))
        xyxy[own] = layer.boxes(features[own], xyxy[own])
    return Detections(xyxy.clip(0, size_px * 2), scores, proposals.class_ids)


@dataclass(frozen=True)
class VerifierCandidate:
    """One proposal, as the verifier takes it."""

    crop: np.ndarray
    score: float
    """The detector's."""
    class_id: int


@dataclass(frozen=True)
class Verifier:
    """A model's second stage on a back end. What reaches `threshold`, a probability, is kept."""

    info: VerifierInfo
    backend: Backend
    threshold: float

    def shortlist(self, proposals: Detections) -> Detections:
        return shortlisted(proposals, self.info.likely_score)

    def candidates(self, bgr: np.ndarray, proposals: Detections) -> list[VerifierCandidate]:
        """From the raw picture."""
        return [
            VerifierCandidate(square_crop(bgr, xyxy, self.info.crop_px, self.info.context), float(score), int(class_id))
            for xyxy, score, class_id in zip(proposals.xyxy, proposals.scores, proposals.class_ids, strict=True)
        ]

    def features(self, candidates: Sequence[VerifierCandidate]) -> np.ndarray:
        """A row for each, which is what the last layer takes."""
        crops = np.array([each.crop for each in candidates])
        rows = [self.backend.infer(crops[at : at + MOST_CAMERAS]) for at in range(0, len(crops), MOST_CAMERAS)]
        return require_finite(np.vstack([np.empty((0, self.info.feature_count), np.float32), *rows]))

    def logits(self, candidates: Sequence[VerifierCandidate]) -> np.ndarray:
        rows = zip(candidates, self.features(candidates), strict=True)
        return np.array([self.info.layers[each.class_id].logits(row, np.array(each.score)) for each, row in rows])

    def verify_picture(self, bgr: np.ndarray, proposals: Detections) -> Detections:
        """The boxes that are kept, best first, refined and with their probabilities as scores."""
        proposals = self.shortlist(proposals)
        found = judged(proposals, self.features(self.candidates(bgr, proposals)), self.info.layers, size_of(bgr))
        return drop_contained_boxes(found[found.scores >= self.threshold])

    def judge_track(self, views: Sequence[VerifierCandidate], mean_score: float) -> float:
        """The probability that a track is an animal, from its best view and, if that leaves doubt, its next best."""
        if mean_score < self.info.track_score:
            return 0.0
        # One strong frame may be a fluke.
        if len(views) > 1 and mean_score >= self.info.sure_score and self.info.sure_probability >= self.threshold:
            return self.info.sure_probability
        logits = self.logits(views[:1])
        if abs(logits[0] - log_odds(self.threshold)) < _DECIDED_LOGITS:
            logits = np.append(logits, self.logits(views[1:2]))
        return float(sigmoid(logits.mean()))


@dataclass(frozen=True)
class Proposals(Detections):
    """A frame's boxes before they are verified. `xyxy` has the likely ones, which suit a picture for a person."""

    shortlist: Detections
    """All that are to be tracked, the likely ones included."""
    verifier: Verifier
