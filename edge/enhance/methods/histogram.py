"""Dehazing with the least loss of information, and a prior on the histogram."""

import cv2
import numpy as np

from edge.enhance.methods import haze
from edge.enhance.methods.pixels import local_max, local_min, to_bytes

_LEVELS = (np.arange(256) + 0.5) / 256
TEMPLATE = np.cumsum(_LEVELS**1.2 * (1 - _LEVELS) ** 1.5)
TEMPLATE /= TEMPLATE[-1]
"""The share of pixels at or below each level."""


def histogram_prior(picture: np.ndarray, window_px: float = 15, t0: float = 0.1, matched: float = 1) -> np.ndarray:
    """Li et al., 2016: the lowest red transmission that clips nothing, and then each channel matched to one histogram.

    `matched` 0 gives the paper's first output, which is only dehazed. Departures: the template is a smooth bell, as
    their mean histogram of natural scenes is given only as a plot, and their last adaptive exposure is left out.
    """
    block = picture[haze.light_region(picture)]
    candidates = haze.top_pixels(block, haze.dark_channel(block, window_px))
    light = haze.clip_light(candidates[(candidates[:, 0] - candidates[:, 2]).argmax()])
    red = picture[..., 2].copy()
    t_for_darkest = (light[2] - local_min(red, window_px)) / light[2]
    t_for_brightest = (local_max(red, window_px) - light[2]) / (1 - light[2])
    red_t = haze.refine_edges(picture, np.maximum(t_for_darkest, t_for_brightest))
    scene = haze.recover_scene(picture, light, haze.channel_transmissions(red_t, light), t0)
    if not matched:
        return scene
    return cv2.merge([_match_histogram(channel) for channel in cv2.split(to_bytes(scene))])


def _match_histogram(channel: np.ndarray) -> np.ndarray:
    counts = np.bincount(channel.ravel(), minlength=256)
    shares_below = (np.cumsum(counts) - counts / 2) / channel.size
    lookup = np.interp(shares_below, TEMPLATE, _LEVELS).astype(np.float32)
    return lookup[channel]
