"""Dehazing with a transmission that a regression gives."""

import numpy as np

from edge.enhance.methods import haze
from edge.enhance.methods.pixels import channel_means, channel_min, grey, local_max, local_moments, most, stretch_by_std

COEFFICIENTS = (0.172, 0.05, -0.154, -0.036, 0.879, 0.079, -0.461)
"""From scripts/fit_regression.py."""


def features(picture: np.ndarray, light: np.ndarray) -> list[np.ndarray]:
    """A constant, the dark channel at two scales, and the contrast to the light, saturation and deviation nearby."""
    relative = picture / light
    darks = [np.minimum(haze.dark_channel(relative, window_px), 1) for window_px in (7, 31)]
    contrasts = [haze.contrast_to_light(picture, light, window_px) for window_px in (7, 31)]
    saturation = local_max(1 - channel_min(relative) / np.maximum(most(relative), 0.01), 15)
    _, variance = local_moments(grey(picture), 15)
    return [np.ones_like(saturation), *darks, *contrasts, saturation, np.sqrt(variance)]


def regression(picture: np.ndarray, deviations: float = 3.0, t0: float = 0.3) -> np.ndarray:
    """Li et al., 2017: a colour correction, the light by quadtree, and a transmission learned from hazed patches.

    Departures: their trained random forest is not published, so a linear regression on like features stands in, and
    the colour correction is the stretch of Fu et al., 2014. `deviations` 0 leaves that out.
    """
    if deviations:
        picture = stretch_by_std(picture, deviations)
    light = haze.clip_light(channel_means(picture[haze.light_region(picture)]))
    t = np.tensordot(np.array(COEFFICIENTS, np.float32), np.array(features(picture, light)), 1)
    return haze.recover_scene(picture, light, haze.refine_edges(picture, t), t0)
