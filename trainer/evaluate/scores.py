"""Precision, recall and AP50 of one class, pooled over pictures."""

from dataclasses import dataclass

import numpy as np

from crabcore.progress import Progress, silent
from edge.detect.detections import box_iou
from edge.detect.detector import Detector
from edge.detect.letterbox import size_of
from edge.media.images import read_image
from trainer.data.samples import Sample


@dataclass(frozen=True)
class Curve:
    """Precision and recall with the threshold at each detection's score, highest first."""

    scores: np.ndarray
    precision: np.ndarray
    recall: np.ndarray

    def ap(self) -> float:
        """COCO's convention: the best precision at or beyond each of 101 recalls."""
        best = np.append(np.maximum.accumulate(self.precision[::-1])[::-1], 0)
        return float(best[np.searchsorted(self.recall, np.linspace(0, 1, 101))].mean())

    def threshold_for(self, precision: float) -> float:
        """The lowest threshold that reaches this precision, or else comes nearest to it."""
        return float(self.scores[self.precision >= min(precision, self.precision.max())][-1])

    def at(self, threshold: float) -> tuple[float, float]:
        """Precision and recall."""
        kept = int((self.scores >= threshold).sum())
        return (float(self.precision[kept - 1]), float(self.recall[kept - 1])) if kept else (0.0, 0.0)


def match(found_xyxy: np.ndarray, true_xyxy: np.ndarray) -> np.ndarray:
    """Which detections, given best first, claim a true box by an IoU of at least 0.5."""
    overlaps, hits = box_iou(found_xyxy, true_xyxy), np.zeros(len(found_xyxy), bool)
    for index, row in enumerate(overlaps):
        if row.max(initial=0) >= 0.5:
            hits[index] = True
            overlaps[:, row.argmax()] = 0
    return hits


def pooled_curve(scores: np.ndarray, hits: np.ndarray, true_count: int) -> Curve:
    order = np.argsort(-scores, kind="stable")
    found = np.cumsum(hits[order])
    return Curve(scores[order], found / np.arange(1, len(found) + 1), found / max(true_count, 1))


def evaluate(detector: Detector, samples: list[Sample], progress: Progress = silent) -> Curve:
    """Run raw pictures through the boat's own path. Give the detector a low confidence, for a whole curve."""
    scores, hits = [], []
    for sample in samples:
        picture = read_image(sample.path)
        found = detector.stream()(picture)
        scores.append(found.scores)
        hits.append(match(found.xyxy, sample.xyxy * (size_of(picture) * 2)))
        progress("Scoring", len(scores) / len(samples))
    return pooled_curve(np.concatenate(scores), np.concatenate(hits), sum(len(s.xyxy) for s in samples))
