"""Dehazers that read the transmission from one prior."""

import cv2
import numpy as np

from edge.enhance.methods import haze
from edge.enhance.methods.pixels import TINY, channel_min, grey, local_max, local_min, stretched


def dcp(picture: np.ndarray, window_px: float = 15, omega: float = 0.95, t0: float = 0.1) -> np.ndarray:
    """The dark channel prior (He, Sun and Tang, 2011): a clear patch is nearly black in some channel."""
    dark = haze.dark_channel(picture, window_px)
    light = haze.brightest_light(haze.top_pixels(picture, dark))
    t = 1 - omega * haze.dark_channel(picture / light, window_px)
    return haze.recover_scene(picture, light, haze.refine_edges(picture, t), t0)


def udcp(picture: np.ndarray, window_px: float = 15, omega: float = 0.95, t0: float = 0.1) -> np.ndarray:
    """The underwater dark channel prior (Drews et al., 2013): only blue and green count, as red is dark anyway."""
    dark = haze.dark_channel(picture[..., :2], window_px)
    light = haze.brightest_light(haze.top_pixels(picture, dark))
    t = 1 - omega * haze.dark_channel((picture / light)[..., :2], window_px)
    return haze.recover_scene(picture, light, haze.refine_edges(picture, t), t0)


def gdcp(picture: np.ndarray, window_px: float = 15, t0: float = 0.3) -> np.ndarray:
    """The generalised dark channel prior (Peng, Cao and Cosman, 2018), which also suits a light darker than the scene.

    Smooth regions are taken as far, and a regression on that finds which way each channel goes with distance.
    Departure: the paper's adaptive colour correction is left out.
    """
    luma = grey(picture)
    edges = cv2.magnitude(cv2.Sobel(luma, -1, 1, 0), cv2.Sobel(luma, -1, 0, 1))
    far = 1 - stretched(haze.fill_holes(local_max(edges, window_px)))
    far -= far.mean()
    slopes = (picture * far[..., None]).mean(axis=(0, 1)) / max(float(far.var()), TINY)
    weights = np.tanh(4 * np.abs(slopes))
    far_colour = slopes > 0
    distance = local_min(channel_min(1 - weights * np.abs(far_colour - picture)), window_px)
    light = haze.clip_light(haze.top_pixels(picture, distance).mean(axis=0))
    t = haze.contrast_to_light(picture, light, window_px)
    return haze.recover_scene(picture, light, haze.refine_edges(picture, t), t0)


def cap(picture: np.ndarray, window_px: float = 15, beta: float = 1.0) -> np.ndarray:
    """The colour attenuation prior (Zhu, Mai and Shao, 2015): haze is bright and unsaturated.

    It has their learned coefficients. Departure: no noise is added to the distance.
    """
    _, saturation, value = cv2.split(cv2.cvtColor(picture, cv2.COLOR_BGR2HSV))
    distance = haze.refine_edges(picture, local_min(0.121779 + 0.959710 * value - 0.780245 * saturation, window_px))
    light = haze.brightest_light(haze.top_pixels(picture, distance))
    t = np.minimum(np.exp(-beta * distance), 0.9)
    return haze.recover_scene(picture, light, t, 0.1)


def arcr(
    picture: np.ndarray, window_px: float = 15, saturation_weight: float = 1.0, t0: float = 0.1, balanced: float = 1
) -> np.ndarray:
    """Automatic red-channel restoration (Galdran et al., 2015): the dark channel with red reversed.

    Unsaturated patches are taken as lamp-lit and near. A weight of 0 leaves that out. `balanced` 0 inverts the image
    model exactly, without the paper's last term of (1 − A) A in place of A, and its stretch.
    """
    flip = np.array([0, 0, 1], np.float32)
    candidates = haze.top_pixels(picture, haze.dark_channel(np.abs(flip - picture), window_px), 0.1)
    light = haze.clip_light(candidates[candidates[:, 2].argmin()])
    veil = haze.dark_channel(np.abs(flip - picture) / np.abs(flip - light), window_px)
    if saturation_weight:
        saturation = cv2.cvtColor(picture, cv2.COLOR_BGR2HSV)[..., 1].copy()
        veil = np.minimum(veil, saturation_weight * local_min(saturation, window_px))
    scene = haze.recover_scene(picture, light, haze.refine_edges(picture, 1 - veil), t0)
    return stretched(scene - light * light) if balanced else scene
