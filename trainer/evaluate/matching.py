"""Which detections are right, by COCO's rules."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from crabcore.progress import Progress, silent
from edge.detect.detections import Detections, box_areas, box_iou, box_overlaps
from edge.detect.detector import Detector
from edge.media.images import read_image
from edge.media.letterbox import size_of
from trainer.data.samples import Sample

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
LEAST_CONFIDENCE = 0.001
"""Low enough for a whole precision-recall curve."""
FALSE = -1
IGNORED = -2
_MOST_PER_CLASS = 100


@dataclass(frozen=True)
class MatchedPicture:
    """One picture's detections, matched to its labels at each IoU threshold."""

    sample: Sample
    found: Detections
    """Best first, with boxes as shares of the picture's sides."""
    claims: np.ndarray
    """Per IoU threshold and detection: the index of the label that it claims, or FALSE, or IGNORED."""


def match(sample: Sample, found: Detections) -> MatchedPicture:
    """Match detections to labels, best first.

    `found` is in shares of the picture's sides, which leaves IoU as it is.
    """
    found = found[np.argsort(-found.scores, kind="stable")]
    ranks = np.triu(found.class_ids[:, None] == found.class_ids).sum(axis=0)
    found = found[ranks <= _MOST_PER_CLASS]
    overlaps = box_iou(found.xyxy, sample.xyxy) * (found.class_ids[:, None] == sample.class_ids)
    claims = np.full((len(IOU_THRESHOLDS), len(found)), FALSE)
    for row, threshold in zip(claims, IOU_THRESHOLDS, strict=True):
        free = overlaps.copy()
        for index in np.flatnonzero((overlaps >= threshold).any(axis=1)):
            if free[index].max() >= threshold:
                row[index] = free[index].argmax()
                free[:, row[index]] = 0
        for crowd in sample.crowds:
            inside = box_overlaps(found.xyxy, np.array([crowd.xyxy]))[:, 0] >= threshold * box_areas(found.xyxy)
            row[(row == FALSE) & inside & (found.class_ids == crowd.class_id)] = IGNORED
    return MatchedPicture(sample, found, claims)


def match_all(
    samples: list[Sample], find: Callable[[Sample], Detections], progress: Progress = silent
) -> list[MatchedPicture]:
    matched = []
    for sample in samples:
        matched.append(match(sample, find(sample)))
        progress("Scoring", len(matched) / len(samples))
    return matched


def as_on_the_boat(detector: Detector) -> Callable[[Sample], Detections]:
    """Return a function that detects in a sample's raw picture, through the model's own enhancement."""

    def find(sample: Sample) -> Detections:
        picture = read_image(sample.path)
        return detector.stream()(picture).rescaled(size_of(picture), (1, 1))

    return find
