"""Dehazers that read the transmission from one prior."""

import cv2
import numpy as np

from edge.enhance.methods import haze
from edge.enhance.methods.pixels import TINY, grey, least, local_max, local_min, stretched


def dcp(i: np.ndarray, window_px: float = 15, omega: float = 0.95, t0: float = 0.1) -> np.ndarray:
    """The dark channel prior (He, Sun and Tang, 2011): a clear patch is nearly black in some channel."""
    a = haze.brightest(haze.top(i, haze.dark_channel(i, window_px)))
    return haze.recovered(i, a, haze.refined(i, 1 - omega * haze.dark_channel(i / a, window_px)), t0)


def udcp(i: np.ndarray, window_px: float = 15, omega: float = 0.95, t0: float = 0.1) -> np.ndarray:
    """The underwater dark channel prior (Drews et al., 2013): only blue and green count, as red is dark anyway."""
    a = haze.brightest(haze.top(i, haze.dark_channel(i[..., :2], window_px)))
    return haze.recovered(i, a, haze.refined(i, 1 - omega * haze.dark_channel((i / a)[..., :2], window_px)), t0)


def gdcp(i: np.ndarray, window_px: float = 15, t0: float = 0.3) -> np.ndarray:
    """The generalised dark channel prior (Peng, Cao and Cosman, 2018), which also suits a light darker than the scene.

    Smooth regions are taken as far, and a regression on that finds which way each channel goes with distance.
    Departure: the paper's adaptive colour correction is left out.
    """
    y = grey(i)
    edges = cv2.magnitude(cv2.Sobel(y, -1, 1, 0), cv2.Sobel(y, -1, 0, 1))
    far = 1 - stretched(haze.filled(local_max(edges, window_px)))
    far -= far.mean()
    slopes = (i * far[..., None]).mean(axis=(0, 1)) / max(float(far.var()), TINY)
    distance = local_min(least(1 - np.tanh(4 * np.abs(slopes)) * np.abs((slopes > 0) - i)), window_px)
    a = haze.as_light(haze.top(i, distance).mean(axis=0))
    return haze.recovered(i, a, haze.refined(i, haze.contrast_to_light(i, a, window_px)), t0)


def cap(i: np.ndarray, window_px: float = 15, beta: float = 1.0) -> np.ndarray:
    """The colour attenuation prior (Zhu, Mai and Shao, 2015): haze is bright and unsaturated.

    It has their learned coefficients. Departure: no noise is added to the distance.
    """
    _, saturation, value = cv2.split(cv2.cvtColor(i, cv2.COLOR_BGR2HSV))
    distance = haze.refined(i, local_min(0.121779 + 0.959710 * value - 0.780245 * saturation, window_px))
    return haze.recovered(i, haze.brightest(haze.top(i, distance)), np.minimum(np.exp(-beta * distance), 0.9), 0.1)


def arcr(
    i: np.ndarray, window_px: float = 15, saturation_weight: float = 1.0, t0: float = 0.1, balanced: float = 1
) -> np.ndarray:
    """Automatic red-channel restoration (Galdran et al., 2015): the dark channel with red reversed.

    Unsaturated patches are taken as lamp-lit and near. A weight of 0 leaves that out. `balanced` 0 inverts the image
    model exactly, without the paper's last term of (1 − A) A in place of A, and its stretch.
    """
    flip = np.array([0, 0, 1], np.float32)
    candidates = haze.top(i, haze.dark_channel(np.abs(flip - i), window_px), 0.1)
    a = haze.as_light(candidates[candidates[:, 2].argmin()])
    veil = haze.dark_channel(np.abs(flip - i) / np.abs(flip - a), window_px)
    if saturation_weight:
        veil = np.minimum(
            veil, saturation_weight * local_min(cv2.cvtColor(i, cv2.COLOR_BGR2HSV)[..., 1].copy(), window_px)
        )
    j = haze.recovered(i, a, haze.refined(i, 1 - veil), t0)
    return stretched(j - a * a) if balanced else j
