"""The method that Fu et al. call two-step, which has nothing to do with crabmap's."""

import cv2
import numpy as np

from edge.enhance.methods.pixels import TINY, equalise, from_lab, to_lab

_DARK_LEVEL = 40 / 255
_DARK_SHARE = 0.7


def fu_2017(picture: np.ndarray, shift: float = 0.4, alpha: float = 0.5, clip_limit: float = 2.0) -> np.ndarray:
    """Fu, Fan, Ling, Huang and Ding, 2017: each channel's mean is moved to mid-grey, and then lightness is equalised.

    Their optimal contrast is nearest to both the lightness and its CLAHE in one norm, so it is their weighted mean.
    """
    balanced = cv2.merge([_centre_on_grey(channel, shift) for channel in cv2.split(picture)])
    lightness, a, b = to_lab(balanced)
    return from_lab(alpha * lightness + (1 - alpha) * equalise(lightness, clip_limit), a, b)


def _centre_on_grey(channel: np.ndarray, shift: float) -> np.ndarray:
    mean = float(channel.mean())
    if (channel <= _DARK_LEVEL).mean() > _DARK_SHARE:  # stretching it would give only noise
        return channel - shift * (mean - 0.5)
    fixed = float(channel.min() if mean <= 0.5 else channel.max())
    gain = (fixed - 0.5) / (fixed - mean) if abs(fixed - mean) > TINY else 1
    return 0.5 + (channel - mean) * gain
