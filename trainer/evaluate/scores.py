"""Precision, recall and AP, pooled over pictures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trainer.evaluate.matching import IGNORED, MatchedPicture

_RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class PrecisionRecallCurve:
    """Precision and recall with the threshold at each detection's score, highest first."""

    scores: np.ndarray
    precision: np.ndarray
    recall: np.ndarray

    def ap(self) -> float:
        """COCO's convention: the best precision at or beyond each of 101 recalls."""
        best = np.append(np.maximum.accumulate(self.precision[::-1])[::-1], 0)
        return float(best[np.searchsorted(self.recall, _RECALLS)].mean())

    def threshold(self) -> float:
        """Where F0.5 is highest, which puts precision before recall.

        A crab that one frame misses is found in the next, while a false stone is false in all of them.
        """
        if not self.recall.any():
            return 0.5
        best = int((self.precision * self.recall / (0.25 * self.precision + self.recall + 1e-12)).argmax())
        below = np.append(self.scores, 0)[best + 1]
        return float(np.clip(np.floor(500 * (self.scores[best] + below)) / 1000, 0.01, 0.95))


class DetectionMetrics:
    """The detections of many pictures, best first. Weights count each domain so many times, for resampling."""

    def __init__(self, matched: Sequence[MatchedPicture]) -> None:
        self.domains, domain_ids = np.unique([each.sample.domain for each in matched], return_inverse=True)
        scores = np.concatenate([each.found.scores for each in matched])
        order = np.argsort(-scores, kind="stable")
        self._scores = scores[order]
        self._claims = np.hstack([each.claims for each in matched])[:, order]
        self._classes = np.concatenate([each.found.class_ids for each in matched])[order]
        self._domains = np.repeat(domain_ids, [len(each.found) for each in matched])[order]
        self._true_classes = np.concatenate([each.sample.class_ids for each in matched])
        self._true_domains = np.repeat(domain_ids, [len(each.sample.labels) for each in matched])
        self._picture_domains = domain_ids
        self._is_empty = np.array([not each.sample.labels and not each.sample.crowds for each in matched])
        self._top_scores = np.array([each.found.scores.max(initial=0) for each in matched])

    def curve(
        self, class_id: int | None = None, iou_index: int = 0, weights: np.ndarray | None = None
    ) -> PrecisionRecallCurve:
        """Of one class, or of all together."""
        weights = np.ones(len(self.domains)) if weights is None else weights
        own = weights[self._domains]
        true = weights[self._true_domains]
        kept = (own > 0) & (self._claims[iou_index] != IGNORED)
        if class_id is not None:
            kept = kept & (self._classes == class_id)
            true = true[self._true_classes == class_id]
        hits = np.cumsum(own[kept] * (self._claims[iou_index, kept] >= 0))
        return PrecisionRecallCurve(self._scores[kept], hits / np.cumsum(own[kept]), hits / max(true.sum(), 1))

    def ap(self, iou_indices: Sequence[int] = (0,), weights: np.ndarray | None = None) -> float:
        """The mean over the classes that have labels. By default AP50. With no label at all it is NaN."""
        classes = np.unique(
            self._true_classes if weights is None else self._true_classes[weights[self._true_domains] > 0]
        )
        aps = [self.curve(class_id, index, weights).ap() for class_id in classes for index in iou_indices]
        return float(np.mean(aps)) if aps else np.nan

    def figures(self, threshold: float, weights: np.ndarray | None = None) -> dict[str, float]:
        """See docs/evaluation.md. A figure with nothing to rest on is NaN."""
        weights = np.ones(len(self.domains)) if weights is None else weights
        boxes = weights[self._domains] * (self._scores >= threshold) * (self._claims[0] != IGNORED)
        hits = boxes * (self._claims[0] >= 0)
        true = weights[self._true_domains].sum()
        empty = weights[self._picture_domains] * self._is_empty
        return {
            "ap50": self.ap(weights=weights),
            "ap50_95": self.ap(range(len(self._claims)), weights),
            "precision": _share(hits.sum(), boxes.sum()),
            "recall": _share(hits.sum(), true),
            "detection_rate": _share(boxes.sum(), true),
            "mean_confidence": _share(boxes @ self._scores, boxes.sum()),
            "empty_boxed": _share(empty @ (self._top_scores >= threshold), empty.sum()),
        }


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else np.nan
