"""Methods that know nothing of water: curves, equalising, sharpening and white balance."""

import cv2
import numpy as np
import skimage

from edge.enhance.methods.pixels import TINY, equalised, from_lab, means, stretched, to_lab


def gamma_up(i: np.ndarray, gamma: float = 0.5) -> np.ndarray:
    """A power curve that brightens. scikit-image's `adjust_gamma`."""
    return skimage.exposure.adjust_gamma(i, gamma)


def gamma_down(i: np.ndarray, gamma: float = 2.0) -> np.ndarray:
    """A power curve that darkens. scikit-image's `adjust_gamma`."""
    return skimage.exposure.adjust_gamma(i, gamma)


def log(i: np.ndarray, gain: float = 1.0) -> np.ndarray:
    """log2(1 + I), which lifts shadows a little. scikit-image's `adjust_log`."""
    return skimage.exposure.adjust_log(i, gain)


def sigmoid(i: np.ndarray, cutoff: float = 0.5, gain: float = 10.0) -> np.ndarray:
    """An S-curve that spreads the middle tones and crushes both ends. scikit-image's `adjust_sigmoid`."""
    return skimage.exposure.adjust_sigmoid(i, cutoff, gain)


def auto_contrast(i: np.ndarray, clipped_share: float = 0.0) -> np.ndarray:
    """Each channel stretched on its own to the whole range, as Pillow's `autocontrast`. A flat one is left alone."""
    return cv2.merge([stretched(each, clipped_share) if np.ptp(each) else each for each in cv2.split(i)])


def ahe(i: np.ndarray, tiles: float = 8) -> np.ndarray:
    """Adaptive histogram equalisation (Pizer et al., 1987) of each channel, with no limit. OpenCV's."""
    return cv2.merge([equalised(each, 0, tiles) for each in cv2.split(i)])


def clahe(i: np.ndarray, clip_limit: float = 2.0, tiles: float = 8) -> np.ndarray:
    """Contrast-limited adaptive histogram equalisation (Pizer et al., 1987) of CIELAB's lightness. OpenCV's."""
    lightness, a, b = to_lab(i)
    return from_lab(equalised(lightness, clip_limit, tiles), a, b)


def unsharp_mask(i: np.ndarray, radius_px: float = 2.0, amount: float = 1.0) -> np.ndarray:
    """Adds what a Gaussian blur takes away, which steepens edges. The same sum as scikit-image's, on OpenCV's blur."""
    return i + amount * (i - cv2.GaussianBlur(i, (0, 0), radius_px, borderType=cv2.BORDER_REFLECT))


def grey_world(i: np.ndarray) -> np.ndarray:
    """A gain for each channel that makes the mean colour grey (Buchsbaum, 1980)."""
    mean = means(i)
    return i * (mean.mean() / np.maximum(mean, TINY))
