"""Small steps that many methods share."""

from functools import reduce

import cv2
import numpy as np

TINY = 1e-4


def to_float(bgr: np.ndarray) -> np.ndarray:
    return bgr.astype(np.float32) / 255


def to_bytes(picture: np.ndarray) -> np.ndarray:
    return np.rint(255 * np.clip(picture, 0, 1)).astype(np.uint8)


def grey(picture: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)


def channel_means(picture: np.ndarray) -> np.ndarray:
    return np.array(cv2.mean(picture)[:3], np.float32)


def channel_min(picture: np.ndarray) -> np.ndarray:
    """Each pixel's lowest channel."""
    return reduce(np.minimum, cv2.split(picture))


def most(picture: np.ndarray) -> np.ndarray:
    """Each pixel's highest channel."""
    return reduce(np.maximum, cv2.split(picture))


def kernel_size(window_px: float) -> tuple[int, int]:
    """A square window's width and height, made odd."""
    side_px = 2 * int(window_px / 2) + 1
    return side_px, side_px


def local_min(plane: np.ndarray, window_px: float) -> np.ndarray:
    return cv2.erode(plane, np.ones(kernel_size(window_px), np.uint8))


def local_max(plane: np.ndarray, window_px: float) -> np.ndarray:
    return cv2.dilate(plane, np.ones(kernel_size(window_px), np.uint8))


def local_moments(plane: np.ndarray, window_px: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the variance in a window round each pixel."""
    mean = cv2.blur(plane, kernel_size(window_px))
    return mean, np.maximum(cv2.blur(plane * plane, kernel_size(window_px)) - mean * mean, 0)


def stretched(values: np.ndarray, clipped_share: float = 0.0) -> np.ndarray:
    """Stretch values to fill 0 to 1, with this share cut off at each end. What is flat becomes 0.5."""
    step = 1 + int(values.size**0.5) // 400 if clipped_share else 1  # a large picture's quantiles need only a sample
    low, high = np.quantile(values[::step, ::step], [clipped_share, 1 - clipped_share]).tolist()
    return np.clip((values - low) / (high - low), 0, 1) if high - low > TINY else np.full_like(values, 0.5)


def stretch_by_std(picture: np.ndarray, deviations: float) -> np.ndarray:
    """Stretch each channel so that this many standard deviations either side of its mean fill the range."""
    mean, deviation = (each.ravel().astype(np.float32) for each in cv2.meanStdDev(picture))
    return np.clip(0.5 + (picture - mean) / (2 * deviations * np.maximum(deviation, 1 / 255)), 0, 1)


def equalise(plane: np.ndarray, clip_limit: float, tiles: float = 8) -> np.ndarray:
    """Apply OpenCV's adaptive histogram equalisation. A limit of 0 is none."""
    return to_float(cv2.createCLAHE(clip_limit, (int(tiles), int(tiles))).apply(to_bytes(plane)))


def to_lab(picture: np.ndarray) -> list[np.ndarray]:
    """CIELAB's lightness from 0 to 1, and a and b."""
    lightness, a, b = cv2.split(cv2.cvtColor(np.clip(picture, 0, 1), cv2.COLOR_BGR2Lab))
    return [lightness / 100, a, b]


def from_lab(lightness: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cv2.merge([100 * np.clip(lightness, 0, 1).astype(np.float32), a, b]), cv2.COLOR_Lab2BGR)
