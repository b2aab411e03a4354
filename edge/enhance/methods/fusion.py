"""Enhancement by multi-scale fusion."""

import cv2
import numpy as np

from edge.enhance.methods.pixels import TINY, equalised, from_lab, means, to_lab

_LEVELS = 5
_BINOMIAL = np.array([1, 4, 6, 4, 1], np.float32) / 16


def fusion(i: np.ndarray, brightening: float = 0.2, clip_limit: float = 2.0) -> np.ndarray:
    """Ancuti et al., 2012: a white-balanced picture and an equalised copy, blended in a Laplacian pyramid.

    The weights are global contrast, local contrast, saliency and exposedness. Departures: the balance is a shift that
    puts each channel's mean at 0.5 + λ (mean − 0.5), and the denoising is within one frame.
    """
    mean = means(i)
    balanced = np.clip(i - mean + 0.5 + brightening * (mean - 0.5), 0, 1)
    lightness, a, b = to_lab(cv2.bilateralFilter(balanced, 5, 0.05, 2))
    inputs = balanced, from_lab(equalised(lightness, clip_limit), a, b)
    first, second = map(_weight, inputs)
    return blend(*inputs, first / (first + second), _LEVELS)


def _weight(picture: np.ndarray) -> np.ndarray:
    lightness, a, b = to_lab(picture)
    smooth = cv2.sepFilter2D(cv2.merge([lightness, a / 255, b / 255]), -1, _BINOMIAL, _BINOMIAL)
    saliency = np.sqrt(sum(cv2.split((smooth - means(smooth)) ** 2)))
    contrast = np.abs(cv2.Laplacian(lightness, -1)) + np.abs(lightness - smooth[..., 0])
    return np.asarray(contrast + saliency + np.exp(-((lightness - 0.5) ** 2) / (2 * 0.25**2)) + TINY)


def blend(first: np.ndarray, second: np.ndarray, share: np.ndarray, levels: int) -> np.ndarray:
    """`share` is the first's. Each band is mixed by a share as smooth as it is, which leaves no halo."""
    if levels == 1:
        return np.asarray(second + share[..., None] * (first - second))
    size_px = share.shape[::-1]
    small = [cv2.pyrDown(each) for each in (first, second, share)]
    bands = [whole - cv2.pyrUp(part, dstsize=size_px) for whole, part in zip((first, second), small, strict=False)]
    return blend(bands[0], bands[1], share, 1) + cv2.pyrUp(
        blend(small[0], small[1], small[2], levels - 1), dstsize=size_px
    )
