"""Measures of one BGR uint8 picture, with no reference. docs/quality.md gives each convention."""

import math

import cv2
import numpy as np
import scipy.special
import scipy.stats

from trainer.research.quality.full_reference import grey_levels

_BLOCK_PX = 10
_LEVELS = np.arange(256, dtype=np.float32) / 255
_LINEAR = np.where(_LEVELS > 0.04045, ((_LEVELS + 0.055) / 1.055) ** 2.4, _LEVELS / 12.92).astype(np.float32)
_TO_XYZ_D50 = np.array([[0.1431, 0.3851, 0.4361], [0.0606, 0.7169, 0.2225], [0.7141, 0.0971, 0.0139]])
_LUMA_BGR = (0.114, 0.587, 0.299)


def entropy_bits(bgr: np.ndarray) -> float:
    return float(scipy.stats.entropy(np.bincount(grey_levels(bgr).astype(int).ravel()), base=2))


def uciqe(bgr: np.ndarray) -> float:
    """Underwater colour image quality evaluation (Yang and Sowmya, 2015).

    It follows the MATLAB code behind most published figures, and not their paper.
    """
    lightness, a, b = (each / 255 for each in _lab_bytes(bgr))
    chroma = np.hypot(a, b)  # a and b keep their offset of 128
    spread = np.sqrt(np.mean(np.abs(1 - (chroma.mean() / chroma) ** 2)))
    low, high = np.quantile(lightness, [0.01, 0.99], method="inverted_cdf")
    return float(0.4680 * spread + 0.2745 * (high - low) + 0.2576 * np.mean(chroma / np.hypot(chroma, lightness)))


def _lab_bytes(bgr: np.ndarray) -> list[np.ndarray]:
    """As MATLAB's `srgb2lab`, whose white is D50. OpenCV's is D65, which moves UCIQE by up to 0.016."""
    xyz = cv2.transform(cv2.LUT(bgr, _LINEAR), _TO_XYZ_D50 / _TO_XYZ_D50.sum(axis=1, keepdims=True))
    x, y, z = cv2.split(np.where(xyz > (6 / 29) ** 3, np.cbrt(xyz), xyz * (29 / 6) ** 2 / 3 + 4 / 29))
    return [
        np.rint(each).clip(0, 255).astype(float)
        for each in (2.55 * (116 * y - 16), 500 * (x - y) + 128, 200 * (y - z) + 128)
    ]


def uiqm(bgr: np.ndarray) -> dict[str, float]:
    """The underwater image quality measure (Panetta, Gao and Agaian, 2016).

    It comes with its parts for colour, sharpness and contrast, and is NaN for a picture smaller than one block.
    """
    parts = {"uicm": _colourfulness(bgr), "uism": math.nan, "uiconm": math.nan}
    if min(bgr.shape[:2]) >= _BLOCK_PX:
        parts |= {"uism": _sharpness(bgr), "uiconm": _contrast(bgr)}
    return {"uiqm": 0.0282 * parts["uicm"] + 0.2953 * parts["uism"] + 3.5753 * parts["uiconm"], **parts}


def _colourfulness(bgr: np.ndarray) -> float:
    blue, green, red = (each.ravel().astype(float) for each in cv2.split(bgr))
    opponents = red - green, (red + green) / 2 - blue
    means = [scipy.stats.trim_mean(each, 0.1) for each in opponents]
    variance = sum(np.mean((each - mean) ** 2) for each, mean in zip(opponents, means, strict=True))
    return float(-0.0268 * math.hypot(*means) + 0.1586 * math.sqrt(variance))


def _extremes(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each whole block, over all its channels."""
    rows, columns = (side // _BLOCK_PX for side in picture.shape[:2])
    blocks = picture[: rows * _BLOCK_PX, : columns * _BLOCK_PX].reshape(rows, _BLOCK_PX, columns, -1)
    return blocks.min(axis=(1, 3)).astype(float), blocks.max(axis=(1, 3)).astype(float)


def _sharpness(bgr: np.ndarray) -> float:
    total = 0.0
    for channel, weight in zip(cv2.split(bgr), _LUMA_BGR, strict=True):
        slopes = (cv2.Sobel(channel, cv2.CV_64F, *order, borderType=cv2.BORDER_REFLECT) for order in ((1, 0), (0, 1)))
        low, high = _extremes(np.hypot(*slopes) * channel)
        total += weight * 2 * np.log(high[low > 0] / low[low > 0]).sum() / low.size
    return float(total)


def _contrast(bgr: np.ndarray) -> float:
    low, high = _extremes(bgr)
    return float(scipy.special.entr((high - low) / np.maximum(high + low, 1)).mean())
