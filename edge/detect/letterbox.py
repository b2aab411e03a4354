"""From a frame to the network's input. Training and the boat both use this: fit, enhance, pad."""

import cv2
import numpy as np

PAD_LEVEL = 114


def size_of(picture: np.ndarray) -> tuple[int, int]:
    """Width and height."""
    return picture.shape[1], picture.shape[0]


def fit(bgr: np.ndarray, size_px: tuple[int, int]) -> np.ndarray:
    """Scale to the largest size that fits within this width and height."""
    scale = min(size_px[0] / bgr.shape[1], size_px[1] / bgr.shape[0])
    if scale == 1:
        return bgr
    fitted_px = [max(1, round(side * scale)) for side in size_of(bgr)]
    return cv2.resize(bgr, fitted_px, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)


def pad(bgr: np.ndarray, size_px: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Centre a fitted picture on grey. Also returns where its top-left corner lies."""
    spare_x, spare_y = size_px[0] - bgr.shape[1], size_px[1] - bgr.shape[0]
    left, top = spare_x // 2, spare_y // 2
    padded = cv2.copyMakeBorder(
        bgr, top, spare_y - top, left, spare_x - left, cv2.BORDER_CONSTANT, value=[PAD_LEVEL] * 3
    )
    return padded, np.array([left, top])


def to_batch(pictures: list[np.ndarray]) -> np.ndarray:
    """RGB float32 from 0 to 1, as (picture, channel, row, column)."""
    return cv2.dnn.blobFromImages(pictures, 1 / 255, swapRB=True)
