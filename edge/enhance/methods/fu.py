"""The method that Fu et al. call two-step, which has nothing to do with crabmap's."""

import cv2
import numpy as np

from edge.enhance.methods.pixels import TINY, equalised, from_lab, to_lab

_DARK_LEVEL = 40 / 255
_MOSTLY = 0.7


def fu_2017(i: np.ndarray, shift: float = 0.4, alpha: float = 0.5, clip_limit: float = 2.0) -> np.ndarray:
    """Fu, Fan, Ling, Huang and Ding, 2017: each channel's mean is moved to mid-grey, and then lightness is equalised.

    Their optimal contrast is nearest to both the lightness and its CLAHE in one norm, so it is their weighted mean.
    """
    lightness, a, b = to_lab(cv2.merge([_centred(each, shift) for each in cv2.split(i)]))
    return from_lab(alpha * lightness + (1 - alpha) * equalised(lightness, clip_limit), a, b)


def _centred(channel: np.ndarray, shift: float) -> np.ndarray:
    mean = float(channel.mean())
    if (channel <= _DARK_LEVEL).mean() > _MOSTLY:  # stretching it would give only noise
        return channel - shift * (mean - 0.5)
    fixed = float(channel.min() if mean <= 0.5 else channel.max())
    return 0.5 + (channel - mean) * ((fixed - 0.5) / (fixed - mean) if abs(fixed - mean) > TINY else 1)
