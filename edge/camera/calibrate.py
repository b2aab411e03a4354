"""A camera's field of view and lens distortion, from pictures of a checkerboard under water."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import Message, tr
from edge.camera.settings import distort
from edge.media.letterbox import fit, size_of

_WORKING_SIZE_PX = (1280, 1280)
_MIN_VIEWS = 8
_MAX_VIEWS = 40
_NEW_VIEW_SHIFT = 0.03
"""Of the picture's width: how far a board's corners must lie from those of every view so far."""
_MIN_REACH = 0.7
"""Of the way from the centre to the picture's corner. Beyond the board, the distortion is a guess."""
_MIN_TILT_DEG = 15.0
_MAX_FOCAL_ERROR = 0.01
_MAX_RESIDUAL = 0.0015


@dataclass(frozen=True)
class LensCalibration:
    """A lens's measured field of view and distortion, with the number of views and the error of the fit."""

    hfov_deg: float
    distortion: tuple[float, float]
    views: int
    residual_px: float


def calibrate(frames: Iterable[np.ndarray], corners: tuple[int, int]) -> LensCalibration:
    """Measure a lens from pictures of a checkerboard. `corners` counts its inner corners, across and down."""
    columns, rows = corners
    views, size_px = _find_views(frames, corners)
    if len(views) < _MIN_VIEWS:
        message = tr(
            "a board of {columns}x{rows} inner corners was found in {count} different places, and "
            "{needed} are needed; check --corners, keep the whole board in view, and move it slowly",
            columns=columns,
            rows=rows,
            count=len(views),
            needed=_MIN_VIEWS,
        )
        raise _failed(message)
    chosen = np.linspace(0, len(views) - 1, min(len(views), _MAX_VIEWS)).astype(int)
    views = [views[index] for index in chosen]
    if _reach(views, size_px) < _MIN_REACH:
        raise _failed(tr("the board stayed near the middle of the picture; also show it in the corners"))

    board = np.array([(x, y, 0) for y in range(rows) for x in range(columns)], np.float32)
    flags = cv2.CALIB_FIX_ASPECT_RATIO | cv2.CALIB_ZERO_TANGENT_DIST | cv2.CALIB_FIX_K3
    residual_px, matrix, coefficients, rotations, _, deviations, *_ = cv2.calibrateCameraExtended(
        [board] * len(views), views, size_px, np.eye(3), np.zeros(5), flags=flags
    )
    if residual_px > _MAX_RESIDUAL * size_px[0]:
        message = tr(
            "the corners miss the fitted lens by {error_px:.1f} px; use a stiff, flat board", error_px=residual_px
        )
        raise _failed(message)

    focal_px = matrix[0, 0]
    tilts_deg = sorted(_tilt_deg(rotation) for rotation in rotations)
    focal_is_known = deviations.ravel()[:2].max() < _MAX_FOCAL_ERROR * focal_px
    if tilts_deg[-3] < _MIN_TILT_DEG or not focal_is_known:
        raise _failed(tr("the board faced the camera too squarely to show its field of view; also tilt it by 30°"))

    k1, k2 = coefficients.ravel()[:2].tolist()
    return LensCalibration(_hfov_deg((k1, k2), focal_px, size_px[0]), (k1, k2), len(views), residual_px)


def _failed(message: Message) -> CrabmapError:
    return CrabmapError(Code.CALIBRATION_FAILED, message)


def _reach(views: list[np.ndarray], size_px: tuple[int, int]) -> float:
    """How far out the board was seen, as a share of the way from the picture's centre to its corner."""
    offsets_px = np.concatenate(views) - np.divide(size_px, 2)
    return float(np.hypot(*offsets_px.T).max() / (math.hypot(*size_px) / 2))


def _tilt_deg(rotation_vector: np.ndarray) -> float:
    rotation, _ = cv2.Rodrigues(rotation_vector)
    return math.degrees(math.acos(abs(rotation[2, 2])))


def _hfov_deg(distortion: tuple[float, float], focal_px: float, width_px: int) -> float:
    rays = np.linspace(0, 3, 3001)
    beyond_side = distort(rays, distortion) >= width_px / 2 / focal_px
    if not beyond_side.any():
        raise _failed(tr("the lens bends too far to be measured at the picture's sides; show the board there"))
    return math.degrees(2 * math.atan(rays[beyond_side.argmax()]))


def _find_views(frames: Iterable[np.ndarray], corners: tuple[int, int]) -> tuple[list[np.ndarray], tuple[int, int]]:
    views: list[np.ndarray] = []
    size_px = (0, 0)
    for bgr in frames:
        if max(bgr.shape) > max(_WORKING_SIZE_PX):
            bgr = fit(bgr, _WORKING_SIZE_PX)
        grey = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
        if views and size_of(grey) != size_px:
            raise _failed(tr("the pictures differ in size; use those of one camera in one mode"))
        grey = cv2.normalize(grey, None, 0, 255, cv2.NORM_MINMAX)
        found, points = cv2.findChessboardCornersSB(grey, corners)
        if found:
            points = points.reshape(-1, 2)
            size_px = size_of(grey)
            if all(np.hypot(*(points - view).T).max() > _NEW_VIEW_SHIFT * size_px[0] for view in views):
                views.append(points)
    return views, size_px
