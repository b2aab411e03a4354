"""Restoration from blurriness and light absorption."""

import cv2
import numpy as np

from edge.enhance.methods import haze
from edge.enhance.methods.pixels import grey, local_max, means, stretched

_FURTHEST_M = 8.0
_RED_ATTENUATION_PER_M = 1 / 7


def blurriness(i: np.ndarray, window_px: float = 7, t0: float = 0.1) -> np.ndarray:
    """Peng and Cosman, 2017: distance from blur, from red, and from red against the rest, mixed by the light."""
    y = grey(i)
    detail = np.mean([np.abs(y - cv2.GaussianBlur(y, (size, size), size)) for size in (9, 17, 33, 65)], axis=0)
    sharpness = haze.refined(i, haze.filled(local_max(detail, window_px)))
    a = _light(i, y, sharpness)

    red = local_max(i[..., 2].copy(), window_px)
    nearness = [
        stretched(each) for each in (red - local_max(np.maximum(i[..., 0], i[..., 1]), window_px), red, sharpness)
    ]
    well_lit = _step(float(a.mean()), 0.5)
    has_red = _step(float(means(i)[2]), 0.1)
    near = has_red * (well_lit * nearness[0] + (1 - well_lit) * nearness[1]) + (1 - has_red) * nearness[2]
    nearest = 1 - float(haze.contrast_to_light(i, a, 1).max())
    distance_m = _FURTHEST_M * (haze.refined(i, 1 - near) + nearest)
    return haze.recovered(i, a, haze.per_channel(np.exp(-_RED_ATTENUATION_PER_M * distance_m), a), t0)


def _step(value: float, threshold: float) -> float:
    return float(1 / (1 + np.exp(-32 * (value - threshold))))


def _light(i: np.ndarray, y: np.ndarray, sharpness: np.ndarray) -> np.ndarray:
    """Between the darkest and the brightest of three candidates, by how much of each channel is bright."""
    flattest = haze.best_quarter(y.shape, lambda region: -float(y[region].var()))
    blurriest = haze.best_quarter(y.shape, lambda region: -float(sharpness[region].mean()))
    candidates = np.array([haze.top(i, -sharpness).mean(axis=0), means(i[flattest]), means(i[blurriest])])
    bright = np.array([_step(share, 0.2) for share in (i > 0.5).mean(axis=(0, 1)).tolist()])
    return haze.as_light(bright * candidates.max(axis=0) + (1 - bright) * candidates.min(axis=0))
