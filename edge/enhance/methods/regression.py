"""Dehazing with a transmission that a regression gives."""

import numpy as np

from edge.enhance.methods import haze
from edge.enhance.methods.pixels import by_deviations, grey, least, local_max, local_moments, means, most

COEFFICIENTS = (0.172, 0.05, -0.154, -0.036, 0.879, 0.079, -0.461)
"""From scripts/fit_regression.py."""


def features(i: np.ndarray, a: np.ndarray) -> list[np.ndarray]:
    """A constant, the dark channel at two scales, and the contrast to the light, saturation and deviation nearby."""
    relative = i / a
    darks = [np.minimum(haze.dark_channel(relative, window_px), 1) for window_px in (7, 31)]
    contrasts = [haze.contrast_to_light(i, a, window_px) for window_px in (7, 31)]
    saturation = local_max(1 - least(relative) / np.maximum(most(relative), 0.01), 15)
    return [np.ones_like(saturation), *darks, *contrasts, saturation, np.sqrt(local_moments(grey(i), 15)[1])]


def regression(i: np.ndarray, deviations: float = 3.0, t0: float = 0.3) -> np.ndarray:
    """Li et al., 2017: a colour correction, the light by quadtree, and a transmission learned from hazed patches.

    Departures: their trained random forest is not published, so a linear regression on like features stands in, and
    the colour correction is the stretch of Fu et al., 2014. `deviations` 0 leaves that out.
    """
    i = by_deviations(i, deviations) if deviations else i
    a = haze.as_light(means(i[haze.flat_and_bright(i)]))
    t = np.tensordot(np.array(COEFFICIENTS, np.float32), np.array(features(i, a)), 1)
    return haze.recovered(i, a, haze.refined(i, t), t0)
