"""A camera's field of view and lens distortion, from pictures of a checkerboard under water."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from edge.camera.settings import distort
from edge.media.letterbox import fit, size_of

_WORKING_SIZE_PX = (1280, 1280)
_LEAST_VIEWS = 8
_MOST_VIEWS = 40
_NEW_VIEW_SHIFT = 0.03
"""Of the picture's width: how far a board's corners must lie from those of every view so far."""
_LEAST_REACH = 0.7
"""Of the way from the centre to the picture's corner. Beyond the board, the distortion is a guess."""
_LEAST_TILT_DEG = 15.0
_MOST_FOCAL_ERROR = 0.01
_MOST_RESIDUAL = 0.0015


@dataclass(frozen=True)
class LensCalibration:
    hfov_deg: float
    distortion: tuple[float, float]
    views: int
    residual_px: float


def calibrate(frames: Iterable[np.ndarray], corners: tuple[int, int]) -> LensCalibration:
    """`corners` counts the board's inner corners, across and down."""
    views, size_px = _views(frames, corners)
    if len(views) < _LEAST_VIEWS:
        raise CrabmapError(
            Code.CALIBRATION_FAILED,
            tr(
                "a board of {corners}x{corners2} inner corners was found in {count} different places, and "
                "{least_views} are needed; check --corners, keep the whole board in view, and move it slowly",
                corners=corners[0],
                corners2=corners[1],
                count=len(views),
                least_views=_LEAST_VIEWS,
            ),
        )
    views = [views[index] for index in np.linspace(0, len(views) - 1, min(len(views), _MOST_VIEWS)).astype(int)]
    reach = np.hypot(*(np.concatenate(views) - np.divide(size_px, 2)).T).max() / (math.hypot(*size_px) / 2)
    if reach < _LEAST_REACH:
        raise CrabmapError(
            Code.CALIBRATION_FAILED, tr("the board stayed near the middle of the picture; also show it in the corners")
        )

    board = np.float32([(x, y, 0) for y in range(corners[1]) for x in range(corners[0])])  # type: ignore[arg-type]
    flags = cv2.CALIB_FIX_ASPECT_RATIO | cv2.CALIB_ZERO_TANGENT_DIST | cv2.CALIB_FIX_K3
    residual_px, matrix, bends, turns, _, deviations, *_ = cv2.calibrateCameraExtended(
        [board] * len(views), views, size_px, np.eye(3), np.zeros(5), flags=flags
    )
    if residual_px > _MOST_RESIDUAL * size_px[0]:
        raise CrabmapError(
            Code.CALIBRATION_FAILED,
            tr(
                "the corners miss the fitted lens by {residual_px:.1f} px; use a stiff, flat board",
                residual_px=residual_px,
            ),
        )
    tilts_deg = [math.degrees(math.acos(abs(cv2.Rodrigues(turn)[0][2, 2]))) for turn in turns]
    if sorted(tilts_deg)[-3] < _LEAST_TILT_DEG or not deviations.ravel()[:2].max() < _MOST_FOCAL_ERROR * matrix[0, 0]:
        raise CrabmapError(
            Code.CALIBRATION_FAILED,
            tr("the board faced the camera too squarely to show its field of view; also tilt it by 30°"),
        )

    distortion = float(bends.ravel()[0]), float(bends.ravel()[1])
    rays = np.linspace(0, 3, 3001)
    beyond = distort(rays, distortion) >= size_px[0] / 2 / matrix[0, 0]
    if not beyond.any():
        raise CrabmapError(
            Code.CALIBRATION_FAILED,
            tr("the lens bends too far to be measured at the picture's sides; show the board there"),
        )
    return LensCalibration(math.degrees(2 * math.atan(rays[beyond.argmax()])), distortion, len(views), residual_px)


def _views(frames: Iterable[np.ndarray], corners: tuple[int, int]) -> tuple[list[np.ndarray], tuple[int, int]]:
    views: list[np.ndarray] = []
    size_px = (0, 0)
    for bgr in frames:
        grey = cv2.cvtColor(fit(bgr, _WORKING_SIZE_PX) if max(bgr.shape) > 1280 else bgr, cv2.COLOR_BGR2GRAY)
        if views and size_of(grey) != size_px:
            raise CrabmapError(
                Code.CALIBRATION_FAILED, tr("the pictures differ in size; use those of one camera in one mode")
            )
        found, points = cv2.findChessboardCornersSB(cv2.normalize(grey, None, 0, 255, cv2.NORM_MINMAX), corners)
        if found:
            points = points.reshape(-1, 2)
            size_px = size_of(grey)
            if all(np.hypot(*(points - view).T).max() > _NEW_VIEW_SHIFT * size_px[0] for view in views):
                views.append(points)
    return views, size_px
