"""Dehazing with the least loss of information, and a prior on the histogram."""

import cv2
import numpy as np

from edge.enhance.methods import haze
from edge.enhance.methods.pixels import local_max, local_min, to_bytes

_LEVELS = (np.arange(256) + 0.5) / 256
TEMPLATE = np.cumsum(_LEVELS**1.2 * (1 - _LEVELS) ** 1.5)
TEMPLATE /= TEMPLATE[-1]
"""The share of pixels at or below each level."""


def histogram_prior(i: np.ndarray, window_px: float = 15, t0: float = 0.1, matched: float = 1) -> np.ndarray:
    """Li et al., 2016: the lowest red transmission that clips nothing, and then each channel matched to one histogram.

    `matched` 0 gives the paper's first output, which is only dehazed. Departures: the template is a smooth bell, as
    their mean histogram of natural scenes is given only as a plot, and their last adaptive exposure is left out.
    """
    block = i[haze.flat_and_bright(i)]
    candidates = haze.top(block, haze.dark_channel(block, window_px))
    a = haze.as_light(candidates[(candidates[:, 0] - candidates[:, 2]).argmax()])
    red = i[..., 2].copy()
    red_t = np.maximum((a[2] - local_min(red, window_px)) / a[2], (local_max(red, window_px) - a[2]) / (1 - a[2]))
    j = haze.recovered(i, a, haze.per_channel(haze.refined(i, red_t), a), t0)
    return cv2.merge([_matched(each) for each in cv2.split(to_bytes(j))]) if matched else j


def _matched(channel: np.ndarray) -> np.ndarray:
    counts = np.bincount(channel.ravel(), minlength=256)
    return np.interp((np.cumsum(counts) - counts / 2) / channel.size, TEMPLATE, _LEVELS).astype(np.float32)[channel]
