"""Restoration from blurriness and light absorption."""

import cv2
import numpy as np

from edge.enhance.methods import haze
from edge.enhance.methods.pixels import channel_means, grey, local_max, stretched

_FURTHEST_M = 8.0
_RED_ATTENUATION_PER_M = 1 / 7


def blurriness(picture: np.ndarray, window_px: float = 7, t0: float = 0.1) -> np.ndarray:
    """Peng and Cosman, 2017: distance from blur, from red, and from red against the rest, mixed by the light."""
    luma = grey(picture)
    detail = np.mean([np.abs(luma - cv2.GaussianBlur(luma, (size, size), size)) for size in (9, 17, 33, 65)], axis=0)
    sharpness = haze.refine_edges(picture, haze.fill_holes(local_max(detail, window_px)))
    light = _background_light(picture, luma, sharpness)

    red = local_max(picture[..., 2].copy(), window_px)
    blue_green = local_max(np.maximum(picture[..., 0], picture[..., 1]), window_px)
    near_by_colour = stretched(red - blue_green)
    near_by_red = stretched(red)
    near_by_sharpness = stretched(sharpness)
    well_lit = _soft_step(float(light.mean()), 0.5)
    has_red = _soft_step(float(channel_means(picture)[2]), 0.1)
    near = has_red * (well_lit * near_by_colour + (1 - well_lit) * near_by_red) + (1 - has_red) * near_by_sharpness
    nearest = 1 - float(haze.contrast_to_light(picture, light, 1).max())
    distance_m = _FURTHEST_M * (haze.refine_edges(picture, 1 - near) + nearest)
    red_t = np.exp(-_RED_ATTENUATION_PER_M * distance_m)
    return haze.recover_scene(picture, light, haze.channel_transmissions(red_t, light), t0)


def _soft_step(value: float, threshold: float) -> float:
    return float(1 / (1 + np.exp(-32 * (value - threshold))))


def _background_light(picture: np.ndarray, luma: np.ndarray, sharpness: np.ndarray) -> np.ndarray:
    """Between the darkest and the brightest of three candidates, by how much of each channel is bright."""
    flattest = haze.quadtree_search(luma.shape, lambda region: -float(luma[region].var()))
    blurriest = haze.quadtree_search(luma.shape, lambda region: -float(sharpness[region].mean()))
    candidates = np.array(
        [
            haze.top_pixels(picture, -sharpness).mean(axis=0),
            channel_means(picture[flattest]),
            channel_means(picture[blurriest]),
        ]
    )
    bright = np.array([_soft_step(share, 0.2) for share in (picture > 0.5).mean(axis=(0, 1)).tolist()])
    return haze.clip_light(bright * candidates.max(axis=0) + (1 - bright) * candidates.min(axis=0))
