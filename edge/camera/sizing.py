"""The size at which a frame is counted."""

import numpy as np

from edge.camera.lens import undistort
from edge.camera.settings import CameraSettings
from edge.media.letterbox import fit, fitted_size, size_of


def working_picture(bgr: np.ndarray, settings: CameraSettings, input_size_px: tuple[int, int]) -> np.ndarray:
    """Resize and undistort a frame. The detector, the count and the preview all use the pixels of this picture."""
    ratio = bgr.shape[1] / fitted_size(size_of(bgr), input_size_px)[0]
    if 1 < ratio < 2 and not any(settings.distortion):
        return bgr  # letterboxing covers so small a step, on the GPU where there is one
    return undistort(fit(bgr, input_size_px), settings)
