"""Precision, recall and AP, pooled over pictures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from trainer.evaluate.matching import IGNORED, MatchedPicture

RECALLS = np.linspace(0, 1, 101)
_DRAWS_AT_ONCE = 250


def interpolate_precision(precision: np.ndarray, recall: np.ndarray) -> np.ndarray:
    """Return the best precision at or beyond each of `RECALLS`. By COCO's convention, their mean is AP."""
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return np.append(envelope, 0)[np.searchsorted(recall, RECALLS)]


def mean_ap(aps: np.ndarray) -> np.ndarray:
    """Average rows of APs, leaving out the NaN of a class that has no label."""
    return _share(np.nansum(aps, axis=0), np.isfinite(aps).sum(axis=0))


@dataclass(frozen=True)
class PrecisionRecallCurve:
    """Precision and recall with the threshold at each detection's score, highest first."""

    scores: np.ndarray
    precision: np.ndarray
    recall: np.ndarray

    def ap(self) -> float:
        return float(interpolate_precision(self.precision, self.recall).mean())

    def threshold(self) -> float:
        """Return the score threshold at which F0.5 is highest, which puts precision before recall.

        A crab that one frame misses is found in the next, while a false stone is false in all of them.
        """
        if not self.recall.any():
            return 0.5
        best = int((self.precision * self.recall / (0.25 * self.precision + self.recall + 1e-12)).argmax())
        below = np.append(self.scores, 0)[best + 1]
        return float(np.clip(np.floor(500 * (self.scores[best] + below)) / 1000, 0.01, 0.95))


class DetectionMetrics:
    """The pooled detections of many pictures, from which precision, recall and AP are computed.

    The `resampled_` methods take the `weights` of a bootstrap: a row for each draw, which says how many times that
    draw takes each of `domains`. They return a value for each draw.
    """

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
        self._each_once = np.ones((1, len(self.domains)))

    def curve(self, class_id: int | None = None) -> PrecisionRecallCurve:
        """Return the curve at an IoU of 0.5, for one class or for all together."""
        kept = self._claims[0] != IGNORED
        label_count = len(self._true_classes)
        if class_id is not None:
            kept &= self._classes == class_id
            label_count = int(np.count_nonzero(self._true_classes == class_id))
        hits = np.cumsum(self._claims[0, kept] >= 0)
        return PrecisionRecallCurve(self._scores[kept], hits / np.arange(1, len(hits) + 1), hits / max(label_count, 1))

    def ap(self, iou_indices: Sequence[int] = (0,)) -> float:
        """Return the mean AP of the classes that have labels, by default AP50. With no label at all it is NaN."""
        return float(self.resampled_ap(self._each_once, iou_indices)[0])

    def figures(self, threshold: float) -> dict[str, float]:
        """Return every metric of docs/evaluation.md by name. One that is undefined is NaN."""
        return {name: float(values[0]) for name, values in self.resampled_figures(self._each_once, threshold).items()}

    def resampled_ap(self, weights: np.ndarray, iou_indices: Sequence[int] = (0,)) -> np.ndarray:
        aps = [
            self.resampled_class_ap(weights, class_id, iou_index)
            for class_id in np.unique(self._true_classes)
            for iou_index in iou_indices
        ]
        return mean_ap(np.reshape(aps, (len(aps), len(weights))))

    def resampled_class_ap(self, weights: np.ndarray, class_id: int, iou_index: int = 0) -> np.ndarray:
        """Return one class's AP in each draw, or NaN where a draw has no label of that class."""
        kept = (self._classes == class_id) & (self._claims[iou_index] != IGNORED)
        is_hit = self._claims[iou_index, kept] >= 0
        domains = self._domains[kept]
        label_counts = self._resampled_sum(weights, self._true_domains, self._true_classes == class_id)
        # Precision peaks only at hits, so it is enough to count each domain's boxes from one hit to the next.
        next_hits = np.cumsum(is_hit) - is_hit
        shape = (is_hit.sum() + 1, len(self.domains))
        boxes_per_hit = csr_matrix((np.ones(len(domains)), (next_hits, domains)), shape)[:-1]

        aps = np.full(len(weights), np.nan)
        for start in range(0, len(weights), _DRAWS_AT_ONCE):
            block = weights[start : start + _DRAWS_AT_ONCE]
            hits = block[:, domains[is_hit]].cumsum(axis=1)
            boxes = (boxes_per_hit @ block.T).T.cumsum(axis=1)
            precision = hits / np.maximum(boxes, 1)
            for row, label_count in enumerate(label_counts[start : start + _DRAWS_AT_ONCE]):
                if label_count:
                    aps[start + row] = interpolate_precision(precision[row], hits[row] / label_count).mean()
        return aps

    def resampled_figures(self, weights: np.ndarray, threshold: float) -> dict[str, np.ndarray]:
        counted = (self._scores >= threshold) & (self._claims[0] != IGNORED)
        boxes = self._resampled_sum(weights, self._domains, counted)
        hits = self._resampled_sum(weights, self._domains, counted & (self._claims[0] >= 0))
        scores = self._resampled_sum(weights, self._domains, counted * self._scores)
        labels = self._resampled_sum(weights, self._true_domains)
        empty = self._resampled_sum(weights, self._picture_domains, self._is_empty)
        is_boxed = self._top_scores >= threshold
        empty_boxed = self._resampled_sum(weights, self._picture_domains, self._is_empty & is_boxed)
        return {
            "ap50": self.resampled_ap(weights),
            "ap50_95": self.resampled_ap(weights, range(len(self._claims))),
            "precision": _share(hits, boxes),
            "recall": _share(hits, labels),
            "detection_rate": _share(boxes, labels),
            "mean_confidence": _share(scores, boxes),
            "empty_boxed": _share(empty_boxed, empty),
        }

    def _resampled_sum(self, weights: np.ndarray, domains: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """For each draw, the sum of `values`, or else the count of the items. Each item is in one of `domains`."""
        return np.asarray(weights @ np.bincount(domains, values, len(self.domains)))


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.asarray(np.divide(part, whole, out=np.full(len(whole), np.nan), where=whole > 0))
