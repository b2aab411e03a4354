"""Minimal colour loss and locally adaptive contrast enhancement."""

import cv2
import numpy as np

from edge.enhance.methods.pixels import TINY, from_lab, least, local_moments, means, stretched, to_lab
from edge.enhance.two_step.reference import guided_filter

_MOST_LOSS = 0.01
_MOST_ROUNDS = 30


def mlle(i: np.ndarray, gamma: float = 1.2, block_px: float = 25, most_gain: float = 2.0) -> np.ndarray:
    """Zhang et al., 2022: the weaker channels are made up from the strongest, where most is lost; then local contrast.

    Departure: the local mean and variance are taken round every pixel, and not in overlapping blocks.
    """
    attenuation = (1 - least(i) ** gamma)[..., None]
    detail = i - cv2.GaussianBlur(i, (0, 0), 1.5)
    lightness, a, b = to_lab(detail + attenuation * _with_least_colour_loss(i) + (1 - attenuation) * i)

    mean, variance = local_moments(lightness, block_px)
    lightness = mean + np.minimum(float(lightness.var()) / (variance + TINY**2), most_gain) * (lightness - mean)
    lightness = guided_filter(lightness, lightness, 5, 1e-4)
    # As bytes, where 128 is neutral. The lower of a and b is raised towards the other.
    lower, higher = sorted((a, b), key=np.mean)
    low = float(lower.mean()) + 128
    high = float(higher.mean()) + 128
    lower += (high - low) / (high + low) * (lower + 128)
    return from_lab(lightness, a, b)


def _with_least_colour_loss(i: np.ndarray) -> np.ndarray:
    channels = list(cv2.split(i))
    order = np.argsort(means(i))
    strongest = channels[order[2]] = stretched(channels[order[2]])
    for weaker in order[:2]:
        for _ in range(_MOST_ROUNDS):
            if abs(loss := float(strongest.mean() - channels[weaker].mean())) <= _MOST_LOSS:
                break
            channels[weaker] = np.clip(channels[weaker] + loss * strongest, 0, 1)
    return cv2.merge(channels)
