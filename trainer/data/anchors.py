"""Anchor boxes by K-means++."""

import numpy as np
from sklearn.cluster import KMeans

from crabcore.errors import CrabmapError


def kmeans_anchors(sizes_px: np.ndarray, count: int = 9, seed: int = 0) -> np.ndarray:
    """Widths and heights, smallest first.

    Clustered as logarithms: overlap depends on the ratio of sizes, and plain pixels would spend most
    anchors on the few largest boxes.
    """
    if len(np.unique(sizes_px, axis=0)) < count:
        raise CrabmapError(f"{count} anchors need at least {count} boxes of different sizes")
    clusters = KMeans(count, init="k-means++", n_init=10, random_state=seed).fit(np.log(sizes_px))
    anchors_px = np.exp(clusters.cluster_centers_)
    return anchors_px[np.argsort(anchors_px.prod(axis=1))]
