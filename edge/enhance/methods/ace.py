"""Automatic colour equalisation."""

import cv2
import numpy as np
from scipy import fft

from edge.enhance.methods.pixels import TINY

_LEVELS = 21
_COARSE_PX = 96


def ace(picture: np.ndarray, slope: float = 5.0) -> np.ndarray:
    """Rizzi, Gatta and Marini, 2003: each pixel against every other, weighted by 1 / distance.

    As in Getreuer, 2012, the sum is found at fixed levels by convolution and interpolated between them.
    Departure: the other pixels are pooled into at most 96 cells a side.
    """
    height, width = picture.shape[:2]
    scale = min(1, _COARSE_PX / max(height, width))
    rows = max(1, round(height * scale))
    columns = max(1, round(width * scale))
    down, across = (np.abs(fft.fftfreq(2 * side, 1 / (2 * side))).astype(np.float32) for side in (rows, columns))
    distances = np.hypot(down[:, None], across)
    # A cell holds the pixel's own neighbours too, unless it is that pixel alone.
    distances[0, 0] = np.inf if (rows, columns) == (height, width) else 0.3
    weights = fft.rfft2(1 / distances)

    def weighted_sum(cells: np.ndarray) -> np.ndarray:
        return np.asarray(fft.irfft2(fft.rfft2(cells, distances.shape) * weights)[:rows, :columns])

    total_weight = np.maximum(weighted_sum(np.ones((rows, columns), np.float32)), TINY)
    channels = []
    for channel in cv2.split(picture):
        low = float(channel.min())
        span = float(np.ptp(channel))
        level_index = (channel - low) * ((_LEVELS - 1) / max(span, TINY))
        relative = np.zeros_like(channel)
        for index, level in enumerate(np.linspace(low, low + span, _LEVELS).tolist()):
            cells = cv2.resize(np.clip(slope * (level - channel), -1, 1), (columns, rows), interpolation=cv2.INTER_AREA)
            at_level = cv2.resize(weighted_sum(cells) / total_weight, (width, height))
            relative += np.maximum(1 - np.abs(level_index - index), 0) * at_level
        channels.append(0.5 + 0.5 * relative / max(float(relative.max()), 0.01))  # grey world, and white patch
    return cv2.merge(channels)
