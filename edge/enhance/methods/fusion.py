"""Enhancement by multi-scale fusion."""

import cv2
import numpy as np

from edge.enhance.methods.pixels import TINY, channel_means, equalise, from_lab, to_lab

_LEVELS = 5
_BINOMIAL = np.array([1, 4, 6, 4, 1], np.float32) / 16


def fusion(picture: np.ndarray, brightening: float = 0.2, clip_limit: float = 2.0) -> np.ndarray:
    """Ancuti et al., 2012: a white-balanced picture and an equalised copy, blended in a Laplacian pyramid.

    The weights are global contrast, local contrast, saliency and exposedness. Departures: the balance is a shift that
    puts each channel's mean at 0.5 + λ (mean − 0.5), and the denoising is within one frame.
    """
    mean = channel_means(picture)
    balanced = np.clip(picture - mean + 0.5 + brightening * (mean - 0.5), 0, 1)
    lightness, a, b = to_lab(cv2.bilateralFilter(balanced, 5, 0.05, 2))
    contrasted = from_lab(equalise(lightness, clip_limit), a, b)
    balanced_weight = _weight(balanced)
    share = balanced_weight / (balanced_weight + _weight(contrasted))
    return blend(balanced, contrasted, share, _LEVELS)


def _weight(picture: np.ndarray) -> np.ndarray:
    lightness, a, b = to_lab(picture)
    smooth = cv2.sepFilter2D(cv2.merge([lightness, a / 255, b / 255]), -1, _BINOMIAL, _BINOMIAL)
    saliency = np.sqrt(sum(cv2.split((smooth - channel_means(smooth)) ** 2)))
    contrast = np.abs(cv2.Laplacian(lightness, -1)) + np.abs(lightness - smooth[..., 0])
    exposedness = np.exp(-((lightness - 0.5) ** 2) / (2 * 0.25**2))
    return np.asarray(contrast + saliency + exposedness + TINY)


def blend(first: np.ndarray, second: np.ndarray, share: np.ndarray, levels: int) -> np.ndarray:
    """Blend two pictures in a Laplacian pyramid. `share` is the first's.

    Each band is mixed by a share as smooth as it is, which leaves no halo.
    """
    if levels == 1:
        return np.asarray(second + share[..., None] * (first - second))
    size_px = share.shape[::-1]
    small_first = cv2.pyrDown(first)
    small_second = cv2.pyrDown(second)
    first_band = first - cv2.pyrUp(small_first, dstsize=size_px)
    second_band = second - cv2.pyrUp(small_second, dstsize=size_px)
    coarse = blend(small_first, small_second, cv2.pyrDown(share), levels - 1)
    return blend(first_band, second_band, share, 1) + cv2.pyrUp(coarse, dstsize=size_px)
