"""A small frame split into the bands that visibility and motion are both measured from."""

from dataclasses import dataclass

import cv2
import numpy as np


@dataclass(frozen=True)
class FrameTexture:
    """A small frame split into frequency bands, as float32 grey levels."""

    bgr: np.ndarray
    noise: np.ndarray
    """What a blur of σ 1 px takes away."""
    detail: np.ndarray
    """Between σ 1 and σ 4 px. It leaves out the lamp's pattern, which travels with the camera."""

    @classmethod
    def of(cls, bgr: np.ndarray) -> "FrameTexture":
        grey = cv2.cvtColor(bgr.astype(np.float32), cv2.COLOR_BGR2GRAY)
        smooth = cv2.GaussianBlur(grey, (7, 7), 1)
        # At half size. With the σ 1 so far and the σ 1 of enlarging, this comes to σ 4.
        coarse = cv2.pyrUp(cv2.GaussianBlur(halved(smooth), (13, 13), 14**0.5 / 2), dstsize=grey.shape[::-1])
        return cls(bgr, cv2.subtract(grey, smooth, grey), cv2.subtract(smooth, coarse, smooth))


def halved(plane: np.ndarray) -> np.ndarray:
    """Every second pixel. That loses nothing of a smooth band, and leaves a fair sample of any other."""
    return np.ascontiguousarray(plane[::2, ::2])
