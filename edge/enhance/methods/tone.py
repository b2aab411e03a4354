"""Methods that know nothing of water: curves, equalising, sharpening and white balance."""

import cv2
import numpy as np
import skimage

from edge.enhance.methods.pixels import TINY, channel_means, equalise, from_lab, stretched, to_lab


def gamma_up(picture: np.ndarray, gamma: float = 0.5) -> np.ndarray:
    """A power curve that brightens. scikit-image's `adjust_gamma`."""
    return skimage.exposure.adjust_gamma(picture, gamma)


def gamma_down(picture: np.ndarray, gamma: float = 2.0) -> np.ndarray:
    """A power curve that darkens. scikit-image's `adjust_gamma`."""
    return skimage.exposure.adjust_gamma(picture, gamma)


def log(picture: np.ndarray, gain: float = 1.0) -> np.ndarray:
    """log2(1 + I), which lifts shadows a little. scikit-image's `adjust_log`."""
    return skimage.exposure.adjust_log(picture, gain)


def sigmoid(picture: np.ndarray, cutoff: float = 0.5, gain: float = 10.0) -> np.ndarray:
    """An S-curve that spreads the middle tones and crushes both ends. scikit-image's `adjust_sigmoid`."""
    return skimage.exposure.adjust_sigmoid(picture, cutoff, gain)


def auto_contrast(picture: np.ndarray, clipped_share: float = 0.0) -> np.ndarray:
    """Each channel stretched on its own to the whole range, as Pillow's `autocontrast`. A flat one is left alone."""
    return cv2.merge([stretched(each, clipped_share) if np.ptp(each) else each for each in cv2.split(picture)])


def ahe(picture: np.ndarray, tiles: float = 8) -> np.ndarray:
    """Adaptive histogram equalisation (Pizer et al., 1987) of each channel, with no limit. OpenCV's."""
    return cv2.merge([equalise(each, 0, tiles) for each in cv2.split(picture)])


def clahe(picture: np.ndarray, clip_limit: float = 2.0, tiles: float = 8) -> np.ndarray:
    """Contrast-limited adaptive histogram equalisation (Pizer et al., 1987) of CIELAB's lightness. OpenCV's."""
    lightness, a, b = to_lab(picture)
    return from_lab(equalise(lightness, clip_limit, tiles), a, b)


def unsharp_mask(picture: np.ndarray, radius_px: float = 2.0, amount: float = 1.0) -> np.ndarray:
    """Adds what a Gaussian blur takes away, which steepens edges. The same sum as scikit-image's, on OpenCV's blur."""
    return picture + amount * (picture - cv2.GaussianBlur(picture, (0, 0), radius_px, borderType=cv2.BORDER_REFLECT))


def grey_world(picture: np.ndarray) -> np.ndarray:
    """A gain for each channel that makes the mean colour grey (Buchsbaum, 1980)."""
    mean = channel_means(picture)
    return picture * (mean.mean() / np.maximum(mean, TINY))
