"""How like its reference a picture is. Both are BGR uint8, and docs/quality.md gives each convention."""

import math

import cv2
import numpy as np
import skimage

_WINDOW_PX = 11
_SIGMA_PX = 1.5


def grey_levels(bgr: np.ndarray) -> np.ndarray:
    """MATLAB's `rgb2gray`, on which the metrics' own code runs: whole levels, as floats."""
    return np.floor(bgr @ np.array([0.114020904255103, 0.587043074451121, 0.298936021293775]) + 0.5)


def mse(bgr: np.ndarray, reference: np.ndarray) -> float:
    return float(cv2.norm(bgr, reference, cv2.NORM_L2SQR)) / bgr.size


def psnr_db(bgr: np.ndarray, reference: np.ndarray) -> float:
    error = mse(bgr, reference)
    return 10 * math.log10(255**2 / error) if error else math.inf


def ssim(bgr: np.ndarray, reference: np.ndarray) -> float:
    """Structural similarity (Wang, Bovik, Sheikh and Simoncelli, 2004). NaN for a picture smaller than its window."""
    if min(bgr.shape[:2]) < _WINDOW_PX:
        return math.nan
    conventions = {"data_range": 255, "gaussian_weights": True, "sigma": _SIGMA_PX, "use_sample_covariance": False}
    return float(skimage.metrics.structural_similarity(grey_levels(bgr), grey_levels(reference), **conventions))


def pcqi(bgr: np.ndarray, reference: np.ndarray) -> float:
    """The patch-based contrast quality index (Wang, Ma, Yeganeh, Wang and Lin, 2015).

    It is 1 for the same picture, and higher for one of more contrast.
    """
    if min(bgr.shape[:2]) < _WINDOW_PX:
        return math.nan

    def mean(plane: np.ndarray) -> np.ndarray:
        edge = _WINDOW_PX // 2
        return cv2.GaussianBlur(plane, (_WINDOW_PX, _WINDOW_PX), _SIGMA_PX)[edge:-edge, edge:-edge]

    x = grey_levels(reference)
    y = grey_levels(bgr)
    mean_x = mean(x)
    mean_y = mean(y)
    variance_x = np.maximum(mean(x * x) - mean_x**2, 0)
    variance_y = np.maximum(mean(y * y) - mean_y**2, 0)
    shared = mean(x * y) - mean_x * mean_y + 3
    strength = 4 / np.pi * np.arctan(shared / (variance_x + 3))
    structure = shared / (np.sqrt(variance_x * variance_y) + 3)
    return float(np.mean(strength * structure * np.exp(-np.abs(mean_x - mean_y) / 256)))
