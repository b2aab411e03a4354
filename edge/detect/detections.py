"""Boxes in one picture, and their non-maximum suppression."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

_NESTED_SHARE = 0.75


@dataclass(frozen=True)
class Detections:
    """The boxes in one picture, with their scores and classes.

    `xyxy` is in pixels, from the picture's top-left corner to its width and height.
    """

    xyxy: np.ndarray
    scores: np.ndarray
    class_ids: np.ndarray

    def __post_init__(self) -> None:
        count = len(self.xyxy)
        if (self.xyxy.shape, self.scores.shape, self.class_ids.shape) != ((count, 4), (count,), (count,)):
            raise ValueError("detections need xyxy of shape (n, 4), and scores and class_ids of shape (n,)")

    @classmethod
    def certain(cls, xyxy: np.ndarray) -> "Detections":
        """Known boxes of the first class."""
        return cls(xyxy, np.ones(len(xyxy)), np.zeros(len(xyxy), int))

    def __len__(self) -> int:
        return len(self.xyxy)

    def __getitem__(self, which: np.ndarray) -> "Detections":
        return Detections(self.xyxy[which], self.scores[which], self.class_ids[which])

    def rescaled(self, from_size_px: tuple[int, int], to_size_px: tuple[int, int]) -> "Detections":
        scales = (to_size_px[0] / from_size_px[0], to_size_px[1] / from_size_px[1]) * 2
        return Detections(self.xyxy * scales, self.scores, self.class_ids)


Find = Callable[[np.ndarray], Detections]
"""From a raw BGR frame to its boxes, in that frame's pixels."""


def box_areas(xyxy: np.ndarray) -> np.ndarray:
    return np.maximum(xyxy[..., 2:] - xyxy[..., :2], 0).prod(axis=-1)


def box_overlaps(a_xyxy: np.ndarray, b_xyxy: np.ndarray) -> np.ndarray:
    """The area that every box in `a` (rows) shares with every box in `b` (columns)."""
    a = a_xyxy[:, None]
    b = b_xyxy[None]
    return box_areas(np.concatenate([np.maximum(a, b)[..., :2], np.minimum(a, b)[..., 2:]], axis=-1))


def box_iou(a_xyxy: np.ndarray, b_xyxy: np.ndarray) -> np.ndarray:
    """Intersection over union of every box in `a` (rows) with every box in `b` (columns)."""
    shared = box_overlaps(a_xyxy, b_xyxy)
    return shared / np.maximum(box_areas(a_xyxy)[:, None] + box_areas(b_xyxy) - shared, 1e-12)


def nms(detections: Detections, max_iou: float, limit: int = 300) -> Detections:
    """Keep the best box of each overlapping group of one class, best first."""
    ranked = detections[np.argsort(-detections.scores, kind="stable")[: 10 * limit]]
    left, top, right, bottom = ranked.xyxy.T.copy()
    areas = box_areas(ranked.xyxy)
    free = np.ones(len(ranked), bool)
    kept = list[int]()
    while free.any() and len(kept) < limit:
        best = int(free.argmax())
        kept.append(best)
        across = np.minimum(right, right[best]) - np.maximum(left, left[best])
        down = np.minimum(bottom, bottom[best]) - np.maximum(top, top[best])
        shared = np.maximum(across, 0) * np.maximum(down, 0)
        free &= (shared <= max_iou * (areas + areas[best] - shared)) | (ranked.class_ids != ranked.class_ids[best])
        free[best] = False
    return ranked[np.array(kept, int)]


def drop_contained_boxes(detections: Detections) -> Detections:
    """Best first, and less any box that lies within a better one of its class, or round it: a leg, or a loose fit."""
    ranked = detections[np.argsort(-detections.scores, kind="stable")]
    areas = box_areas(ranked.xyxy)
    nested = box_overlaps(ranked.xyxy, ranked.xyxy) > _NESTED_SHARE * np.minimum.outer(areas, areas)
    nested &= ranked.class_ids[:, None] == ranked.class_ids
    kept = np.zeros(len(ranked), bool)
    for index in range(len(ranked)):
        kept[index] = not (nested[index] & kept).any()
    return ranked[kept]
