"""Multi-scale retinex: the logarithm of a picture over its blurred surround. A scale of 0 is left out."""

import cv2
import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from edge.enhance.methods.pixels import most, stretched

_ALPHA = 125.0


def _surround(levels: np.ndarray, sigma_px: float, most_kernel_px: float) -> np.ndarray:
    kernel_px = 2 * round(4 * sigma_px) + 1
    size_px = levels.shape[1::-1]
    if not most_kernel_px or kernel_px <= most_kernel_px:
        return cv2.GaussianBlur(levels, (kernel_px, kernel_px), sigma_px)
    small_px = [max(1, round(side * most_kernel_px / kernel_px)) for side in size_px]
    small = cv2.resize(levels, small_px, interpolation=cv2.INTER_AREA)
    across, down = (sigma_px * part / side for part, side in zip(small_px, size_px, strict=True))
    # This border mirrors about the picture's edge, as the full-size one all but does.
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), across, sigmaY=down, borderType=cv2.BORDER_REFLECT), size_px)


def _retinex(levels: np.ndarray, sigmas_px: list[float], most_kernel_px: float) -> np.ndarray:
    if not sigmas_px:
        raise CrabmapError(Code.METHOD_INVALID, tr("at least one scale must be above 0"))
    surrounds = np.ones_like(levels)
    for sigma_px in sigmas_px:
        surrounds *= _surround(levels, sigma_px, most_kernel_px)
    return np.log(levels) - np.log(surrounds) / len(sigmas_px)


def msrcr(
    picture: np.ndarray,
    small_px: float = 15,
    middle_px: float = 80,
    large_px: float = 250,
    clipped_share: float = 0.01,
    most_kernel_px: float = 169,
) -> np.ndarray:
    """Multi-scale retinex with colour restoration (Jobson, Rahman and Woodell, 1997), with a limited kernel.

    As in the domain paper, a blur whose kernel would be larger is made on a shrunken picture, and a single scale gets
    no colour restoration. Departure: each channel is then stretched, with 1% clipped at each end, which cancels the
    published gain, offset and β. With those alone the result is far outside 0 to 255.
    """
    levels = 255 * picture + 1
    sigmas_px = [each for each in (small_px, middle_px, large_px) if each]
    channels = cv2.split(levels)
    restored = []
    log_sum = np.log(sum(channels) / _ALPHA)
    for channel in channels:
        colour = np.log(channel) - log_sum if len(sigmas_px) > 1 else 1
        restored.append(stretched(_retinex(channel, sigmas_px, most_kernel_px) * colour, clipped_share))
    return cv2.merge(restored)


def msrcr_exact(
    picture: np.ndarray, small_px: float = 15, middle_px: float = 80, large_px: float = 250, clipped_share: float = 0.01
) -> np.ndarray:
    """`msrcr` with every blur at full size, on kernels of 8σ + 1."""
    return msrcr(picture, small_px, middle_px, large_px, clipped_share, most_kernel_px=0)


def msrcp(
    picture: np.ndarray,
    small_px: float = 15,
    middle_px: float = 80,
    large_px: float = 250,
    clipped_share: float = 0.01,
    most_kernel_px: float = 169,
) -> np.ndarray:
    """Multi-scale retinex with chromaticity preservation (Petro, Sbert and Morel, 2014): one gain for all channels.

    Departure: the limited kernel of `msrcr`.
    """
    levels = 255 * picture + 1
    sigmas_px = [each for each in (small_px, middle_px, large_px) if each]
    intensity = levels.mean(axis=2)
    wanted = 255 * stretched(_retinex(intensity, sigmas_px, most_kernel_px), clipped_share) + 1
    gain = np.minimum(256 / most(levels), wanted / intensity)
    return (levels * gain[..., None] - 1) / 255
