"""Minimal colour loss and locally adaptive contrast enhancement."""

import cv2
import numpy as np

from edge.enhance.methods.pixels import TINY, channel_means, channel_min, from_lab, local_moments, stretched, to_lab
from edge.enhance.two_step.reference import guided_filter

_MAX_LOSS = 0.01
_MAX_ROUNDS = 30


def mlle(picture: np.ndarray, gamma: float = 1.2, block_px: float = 25, most_gain: float = 2.0) -> np.ndarray:
    """Zhang et al., 2022: the weaker channels are made up from the strongest, where most is lost; then local contrast.

    Departure: the local mean and variance are taken round every pixel, and not in overlapping blocks.
    """
    attenuation = (1 - channel_min(picture) ** gamma)[..., None]
    detail = picture - cv2.GaussianBlur(picture, (0, 0), 1.5)
    lightness, a, b = to_lab(detail + attenuation * _compensate_weak_channels(picture) + (1 - attenuation) * picture)

    mean, variance = local_moments(lightness, block_px)
    gain = np.minimum(float(lightness.var()) / (variance + TINY**2), most_gain)
    lightness = mean + gain * (lightness - mean)
    lightness = guided_filter(lightness, lightness, 5, 1e-4)
    # As bytes, where 128 is neutral. The lower of a and b is raised towards the other.
    lower, higher = sorted((a, b), key=np.mean)
    low = float(lower.mean()) + 128
    high = float(higher.mean()) + 128
    lower += (high - low) / (high + low) * (lower + 128)
    return from_lab(lightness, a, b)


def _compensate_weak_channels(picture: np.ndarray) -> np.ndarray:
    channels = list(cv2.split(picture))
    order = np.argsort(channel_means(picture))
    strongest = stretched(channels[order[2]])
    channels[order[2]] = strongest
    for weaker in order[:2]:
        for _ in range(_MAX_ROUNDS):
            loss = float(strongest.mean() - channels[weaker].mean())
            if abs(loss) <= _MAX_LOSS:
                break
            channels[weaker] = np.clip(channels[weaker] + loss * strongest, 0, 1)
    return cv2.merge(channels)
