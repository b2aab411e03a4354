"""Changes to how a tile looks that move no box: colour, lamp, focus, motion, noise and compression."""

import cv2
import numpy as np

from pondsim.water import streak


def tint(bgr: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    saturation = rng.uniform(0.4, 1.4)
    mix = (saturation * np.eye(3) + (1 - saturation) / 3) * rng.uniform(0.88, 1.12, (3, 1)) * rng.uniform(0.7, 1.3)
    return cv2.transform(bgr, np.column_stack([mix, np.full(3, rng.uniform(-20, 20))]))


def degrade(bgr: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Add uneven light, blur, noise and compression at random.

    It comes after pasting, so that what was pasted shares the faults of the rest.
    """
    if rng.random() < 0.25:
        lamp = cv2.resize(rng.uniform(0.55, 1.25, (2, 2)).astype(np.float32), bgr.shape[1::-1])
        bgr = cv2.multiply(bgr, cv2.merge([lamp] * 3), dtype=cv2.CV_8U)
    blur = rng.random()
    if blur < 0.15:
        bgr = cv2.filter2D(bgr, -1, streak(rng.normal(0, 3.5, 2).clip(-9, 9)))
    elif blur < 0.3:
        bgr = cv2.GaussianBlur(bgr, (0, 0), rng.uniform(0.5, 1.5))
    if rng.random() < 0.25:
        noise = rng.standard_normal(bgr.shape[:2], np.float32) * rng.uniform(1, 6)
        bgr = cv2.add(bgr, cv2.merge([noise] * 3), dtype=cv2.CV_8U)
    if rng.random() < 0.4:
        content = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(30, 90))])[1]
        bgr = np.asarray(cv2.imdecode(content, cv2.IMREAD_COLOR))
    return bgr
