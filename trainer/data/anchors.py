"""Anchor boxes by K-means++, and how well a set of anchors fits the labels."""

from typing import Literal

import numpy as np
from sklearn.cluster import KMeans

from crabcore.codes import Code
from crabcore.errors import CrabmapError

MAX_ANCHOR_RATIO = 3.0
"""An anchor learns the boxes whose sides are within this factor of its own."""
COCO_ANCHORS_PX = np.array(
    [[10, 13], [16, 30], [33, 23], [30, 61], [62, 45], [59, 119], [116, 90], [156, 198], [373, 326]], float
)
"""As published with YOLOv3."""


def kmeans_anchors(
    sizes_px: np.ndarray,
    count: int = 9,
    seed: int = 0,
    init: Literal["k-means++", "random"] = "k-means++",
    tries: int = 10,
) -> np.ndarray:
    """Cluster box sizes into anchors, as widths and heights with the smallest first.

    They are clustered as logarithms: overlap depends on the ratio of sizes, and plain pixels would spend most anchors
    on the few largest boxes.
    """
    if len(np.unique(sizes_px, axis=0)) < count:
        raise CrabmapError(Code.DATASET_INVALID, f"{count} anchors need at least {count} boxes of different sizes")
    clusters = KMeans(count, init=init, n_init=tries, random_state=seed).fit(np.log(sizes_px))
    anchors_px = np.exp(clusters.cluster_centers_)
    return anchors_px[np.argsort(anchors_px.prod(axis=1))]


def mean_iou(sizes_px: np.ndarray, anchors_px: np.ndarray) -> float:
    """Return the mean IoU of each box with its best anchor, centre on centre."""
    shared = np.minimum(sizes_px[:, None], anchors_px).prod(axis=-1)
    return float((shared / (sizes_px.prod(axis=1)[:, None] + anchors_px.prod(axis=1) - shared)).max(axis=1).mean())


def best_possible_recall(sizes_px: np.ndarray, anchors_px: np.ndarray) -> float:
    """The share of boxes that training gives to at least one anchor."""
    misfits = np.abs(np.log(sizes_px[:, None] / anchors_px)).max(axis=-1)
    return float((misfits.min(axis=1) < np.log(MAX_ANCHOR_RATIO)).mean())
