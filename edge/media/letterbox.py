"""From a frame to the network's input. Training and the boat both use this: fit, enhance, pad."""

import cv2
import numpy as np

from edge.native import kernels

PAD_LEVEL = 114


def size_of(picture: np.ndarray) -> tuple[int, int]:
    """A picture's width and height."""
    return picture.shape[1], picture.shape[0]


def fitted_size(size_px: tuple[int, int], within_px: tuple[int, int]) -> tuple[int, int]:
    scale = min(within_px[0] / size_px[0], within_px[1] / size_px[1])
    return max(1, round(size_px[0] * scale)), max(1, round(size_px[1] * scale))


def fit(bgr: np.ndarray, size_px: tuple[int, int]) -> np.ndarray:
    """Scale to the largest size that fits within this width and height."""
    fitted_px = fitted_size(size_of(bgr), size_px)
    width, height = fitted_px
    if fitted_px == size_of(bgr):
        return bgr
    if kernels and bgr.shape == (3 * height, 3 * width, 3) and bgr.dtype == np.uint8:
        out = np.empty((height, width, 3), np.uint8)
        kernels.shrink_to_third(np.ascontiguousarray(bgr), out, width, height)
        return out
    shrinks = width * height < bgr.shape[0] * bgr.shape[1]
    return cv2.resize(bgr, fitted_px, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def corner_of(fitted_px: tuple[int, int], size_px: tuple[int, int]) -> tuple[int, int]:
    """Where a fitted picture's top-left corner lies once it is padded."""
    return (size_px[0] - fitted_px[0]) // 2, (size_px[1] - fitted_px[1]) // 2


def pad(bgr: np.ndarray, size_px: tuple[int, int], out: np.ndarray | None = None) -> np.ndarray:
    """Centre a fitted picture on grey."""
    left, top = corner_of(size_of(bgr), size_px)
    right = size_px[0] - bgr.shape[1] - left
    bottom = size_px[1] - bgr.shape[0] - top
    return cv2.copyMakeBorder(bgr, top, bottom, left, right, cv2.BORDER_CONSTANT, out, [PAD_LEVEL] * 3)


def to_batch(pictures: np.ndarray) -> np.ndarray:
    """Convert padded BGR pictures to what a model file takes: RGB float32 from 0 to 1, channels before rows."""
    return np.multiply(pictures[..., ::-1].transpose(0, 3, 1, 2), np.float32(1 / 255), order="C")
