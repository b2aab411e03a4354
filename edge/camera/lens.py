"""Taking a lens's distortion out, so that the rest of the count can treat the camera as a pinhole.

Rays are (x, y) at unit distance. The lens moves one at radius r to r (1 + k1 r² + k2 r⁴), as in OpenCV.
"""

import math
from functools import lru_cache

import cv2
import numpy as np

from edge.camera.settings import CameraSettings, distort
from edge.media.letterbox import size_of


def undistort(bgr: np.ndarray, settings: CameraSettings) -> np.ndarray:
    if not any(settings.distortion):
        return bgr
    maps = _undistortion_maps(settings.hfov_deg, settings.distortion, size_of(bgr))
    return cv2.remap(bgr, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def distort_boxes(xyxy: np.ndarray, settings: CameraSettings, size_px: tuple[int, int]) -> np.ndarray:
    """Move boxes in the undistorted picture to where the lens put their sides' middles."""
    if not any(settings.distortion):
        return xyxy
    sources_px = _undistortion_maps(settings.hfov_deg, settings.distortion, size_px)[0]
    width_px, height_px = size_px
    last_xyxy = np.array([width_px, height_px, width_px, height_px]) - 1
    left, top, right, bottom = np.minimum(xyxy, last_xyxy).astype(int).T
    x = (left + right) // 2
    y = (top + bottom) // 2
    sides = sources_px[y, left, 0], sources_px[top, x, 1], sources_px[y, right, 0], sources_px[bottom, x, 1]
    return np.column_stack(sides) + np.array([0.0, 0, 1, 1])


def undistorted_hfov_deg(settings: CameraSettings, size_px: tuple[int, int]) -> float:
    """The field of view of the undistorted picture, which is cropped so that it has no empty corner."""
    if not any(settings.distortion):
        return settings.hfov_deg
    return math.degrees(2 * math.atan(_cropped_half_width(settings.hfov_deg, settings.distortion, size_px)))


def _cropped_half_width(hfov_deg: float, distortion: tuple[float, float], size_px: tuple[int, int]) -> float:
    edge = math.tan(math.radians(hfov_deg) / 2)
    aspect = size_px[1] / size_px[0]
    along = np.linspace(0, 1, 20)
    border = np.concatenate([1 + 1j * aspect * along, along + 1j * aspect])
    half_widths = edge * np.linspace(1, 0.3, 701)
    rays = half_widths[:, None] * border
    distorted = rays / np.abs(rays) * distort(np.abs(rays), distortion) / distort(edge, distortion)
    inside = (distorted.real <= 1 + 1e-9) & (distorted.imag <= aspect + 1e-9)
    return float(half_widths[inside.all(axis=1).argmax()])


@lru_cache(maxsize=4)
def _undistortion_maps(
    hfov_deg: float, distortion: tuple[float, float], size_px: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    def matrix(half_width: float) -> np.ndarray:
        focal_px = size_px[0] / 2 / half_width
        return np.array([[focal_px, 0, (size_px[0] - 1) / 2], [0, focal_px, (size_px[1] - 1) / 2], [0, 0, 1]])

    real = matrix(distort(math.tan(math.radians(hfov_deg) / 2), distortion))
    ideal = matrix(_cropped_half_width(hfov_deg, distortion, size_px))
    return tuple(cv2.initUndistortRectifyMap(real, np.array([*distortion, 0, 0]), None, ideal, size_px, cv2.CV_16SC2))
