"""Following the bottom from one frame to the next."""

from collections import deque
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from edge.count.texture import FrameTexture, halved

_MIN_POINTS = 12
_SPACING_PX = 9
_CONTRAST_LEVELS = 32.0
_MAX_MISMATCH_LEVELS = 0.7 * _CONTRAST_LEVELS
"""Patches that have nothing in common differ by about 1.1 times the contrast."""
_STILL_PX = 0.25
_MIN_OVERLAP = 0.12
_GLANCE_POINTS = 41
_GLANCE_SUPPORT = 0.75
_MARGIN_PX = 9
_MAX_AREA_RATIO = 4.0
"""Bottom that a low camera runs towards grows quickly."""
_CORNERS_PX = np.array([[[-4, -4, 4, 4]], [[-4, 4, -4, 4]]])
_HORIZONS = (-0.8, -0.15, 0.2, 1.8, 1.15, 0.8)
"""Rows, in picture heights: those of a usual lens at tilts of about 45°, 63° and 77°, either way."""
_RECTIFIED_DEPTH_RATIO = 3.0
"""Of the furthest bottom that is searched to the nearest."""


@dataclass(frozen=True)
class PointMatches:
    """The same points of the bottom in two frames, as shares of the picture's width and height."""

    before: np.ndarray
    after: np.ndarray


@dataclass(frozen=True)
class _Flow:
    before_px: np.ndarray
    after_px: np.ndarray
    warp: np.ndarray
    support: float
    """The share of the points tried that agree with `warp`."""


class FeatureTracker:
    """A tracker of points on the bottom from one frame to the next, by optical flow."""

    def __init__(self) -> None:
        self._last: tuple[np.ndarray, np.ndarray] | None = None
        self._warp = np.eye(3)
        self._horizons = deque(_HORIZONS)

    def measure(self, bands: FrameTexture, bottom: np.ndarray) -> PointMatches | None:
        """`bottom` is non-zero where the frame shows clear, bare bottom."""
        after = _flatten(bands.detail)
        last = self._last
        self._last = (after, bottom)
        if last is None or last[0].shape != after.shape:
            return None
        before, was_bottom = last
        if min(cv2.countNonZero(was_bottom), cv2.countNonZero(bottom)) < _MIN_POINTS * _SPACING_PX**2:
            return None

        def follow(guess: np.ndarray) -> _Flow | None:
            return _follow(before, after, was_bottom, bottom, guess)

        # The last motion is nearly always a good guess. A search is for starts, jolts and dropped frames.
        flow = _glance(before, after, was_bottom, bottom, self._warp) or follow(self._warp)
        if flow is None or flow.support < 0.6:
            tries = [
                flow,
                follow(flow.warp) if flow else None,
                follow(_search(before, after, was_bottom, bottom)),
            ]
            flow = max(filter(None, tries), key=lambda each: len(each.after_px), default=None)
        if flow is None:
            # A low, tilted camera's picture bends too much for a shift to match it. One tilt is tried in each frame.
            flow = follow(_search_rectified(before, after, was_bottom, bottom, self._horizons[0]))
            if flow is None:
                self._horizons.rotate(-1)
            elif (refined := follow(flow.warp)) and len(refined.after_px) > len(flow.after_px):
                flow = refined
        if flow is None:
            return None
        self._warp, size_px = flow.warp, np.array(after.shape[::-1])
        return PointMatches((flow.before_px + 0.5) / size_px, (flow.after_px + 0.5) / size_px)


def _flatten(detail: np.ndarray) -> np.ndarray:
    """Texture at even contrast."""
    power = cv2.blur(halved(detail) ** 2, (13, 13))
    gain = cv2.resize(_CONTRAST_LEVELS / np.sqrt(np.abs(power) + 0.05), detail.shape[::-1])
    return cv2.add(cv2.multiply(detail, gain, gain), 128.0, dtype=cv2.CV_8U)


def _glance(
    before: np.ndarray, after: np.ndarray, was_bottom: np.ndarray, bottom: np.ndarray, guess: np.ndarray
) -> _Flow | None:
    """A few points of a grid, with no search for corners and no warping. It is believed only if nearly all agree."""
    height_px, width_px = after.shape
    starts = _grid(width_px, height_px)
    ends = cv2.perspectiveTransform(starts[None], guess)[0]
    inside = ((ends >= _MARGIN_PX) & (ends < (width_px - _MARGIN_PX, height_px - _MARGIN_PX))).all(axis=1)
    starts = starts[inside]
    ends = ends[inside]
    shared = np.flatnonzero(_holds(was_bottom, starts) & _holds(bottom, ends))
    if len(shared) < _GLANCE_POINTS:
        return None
    chosen = shared[np.arange(_GLANCE_POINTS) * len(shared) // _GLANCE_POINTS]
    ends, good = _track(before, after, starts[chosen], ends[chosen], levels=2)
    flow = _fit(starts[chosen][good], ends[good], _GLANCE_POINTS)
    return flow if flow and flow.support >= _GLANCE_SUPPORT else None


@cache
def _grid(width_px: int, height_px: int) -> np.ndarray:
    rows, columns = np.mgrid[_MARGIN_PX : height_px - _MARGIN_PX : 14, _MARGIN_PX : width_px - _MARGIN_PX : 14]
    return np.column_stack([columns.ravel(), rows.ravel()]).astype(np.float32)


def _holds(mask: np.ndarray, points_px: np.ndarray) -> np.ndarray:
    """Whether the mask holds a small square round each point."""
    columns, rows = points_px.astype(int).T[..., None] + _CORNERS_PX
    return np.asarray(mask[rows, columns].all(axis=1))


def _follow(
    before: np.ndarray, after: np.ndarray, was_bottom: np.ndarray, bottom: np.ndarray, guess: np.ndarray
) -> _Flow | None:
    """Warp the earlier frame by the guess, and measure what is left at its best corners."""
    size_px = after.shape[::-1]
    warped = cv2.warpPerspective(before, guess, size_px, borderValue=128)
    shared = cv2.warpPerspective(was_bottom, guess, size_px, flags=cv2.INTER_NEAREST) & bottom
    shared = cv2.erode(shared, np.ones((9, 9), np.uint8), borderValue=0)
    starts = cv2.goodFeaturesToTrack(warped, 160, 0.05, _SPACING_PX, mask=shared)
    if starts is None or len(starts) < _MIN_POINTS:
        return None
    ends, good = _track(warped, after, starts, starts.copy(), levels=3)
    before_px = cv2.perspectiveTransform(starts.reshape(-1, 1, 2), np.linalg.inv(guess)).reshape(-1, 2)
    return _fit(before_px[good], ends[good], len(starts))


def _track(
    before: np.ndarray, after: np.ndarray, starts_px: np.ndarray, guesses_px: np.ndarray, levels: int
) -> tuple[np.ndarray, np.ndarray]:
    """By Lucas-Kanade: where each point went, and whether it was found there."""
    ends_px, found, mismatch = cv2.calcOpticalFlowPyrLK(
        before, after, starts_px, guesses_px, winSize=(16, 16), maxLevel=levels, flags=cv2.OPTFLOW_USE_INITIAL_FLOW
    )
    return ends_px.reshape(-1, 2), (found.ravel() == 1) & (mismatch.ravel() < _MAX_MISMATCH_LEVELS)


def _fit(before_px: np.ndarray, after_px: np.ndarray, tried: int) -> _Flow | None:
    """One plane through the points that were found."""
    # Dirt on the port and a camera's on-screen text stand still while the bottom moves.
    moving = np.hypot(*(after_px - before_px).T) > _STILL_PX
    if moving.sum() >= max(_MIN_POINTS, 0.4 * len(moving)):
        before_px = before_px[moving]
        after_px = after_px[moving]
    if len(after_px) < _MIN_POINTS:
        return None
    warp, inliers = cv2.findHomography(before_px, after_px, cv2.RANSAC, 1.5, maxIters=200)
    if warp is None:
        return None
    agree = inliers.ravel() == 1
    if agree.sum() < max(_MIN_POINTS, 0.2 * tried) or not _is_plausible(warp, before_px[agree].mean(axis=0)):
        return None
    return _Flow(before_px[agree], after_px[agree], warp, float(agree.sum() / tried))


def _is_plausible(warp: np.ndarray, centre_px: np.ndarray) -> bool:
    """By how much it changes areas among the points. The picture's corner may be above the horizon."""
    cube = float(warp[2, :2] @ centre_px + warp[2, 2]) ** 3
    return cube != 0 and 1 / _MAX_AREA_RATIO < np.linalg.det(warp) / cube < _MAX_AREA_RATIO


def _search_rectified(
    before: np.ndarray, after: np.ndarray, was_bottom: np.ndarray, bottom: np.ndarray, horizon: float
) -> np.ndarray:
    """The same search on the bottom as it would look from above, if the horizon were at this row."""
    size_px = after.shape[::-1]
    near = float(horizon < 0.5)
    far = float(np.clip(horizon + (near - horizon) / _RECTIFIED_DEPTH_RATIO, 0, 1))
    widening = np.sqrt((near - horizon) / (far - horizon))
    sides = np.array([-0.5, 0.5])
    seen = np.column_stack([0.5 + np.tile(sides, 2), [near, near, far, far]])
    above = np.column_stack(
        [0.5 + np.concatenate([sides / widening, sides * widening]), [near, near, 1 - near, 1 - near]]
    )
    rectify = cv2.getPerspectiveTransform(*((corners * size_px).astype(np.float32) for corners in (seen, above)))
    planes = (cv2.warpPerspective(plane, rectify, size_px) for plane in (before, after, was_bottom, bottom))
    return np.asarray(np.linalg.inv(rectify) @ _search(*planes) @ rectify)


def _search(before: np.ndarray, after: np.ndarray, was_bottom: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """The shift, however large, with the most significant correlation."""
    a, b = (
        cv2.pyrDown((picture.astype(np.float32) - 128) * mask)
        for picture, mask in ((before, was_bottom), (after, bottom))
    )
    padded = (2 * a.shape[0], 2 * a.shape[1])
    correlation = np.fft.irfft2(np.fft.rfft2(b, padded) * np.fft.rfft2(a, padded).conj())
    rows, columns = (np.fft.fftfreq(side, 1 / side) for side in padded)
    overlap = np.outer(1 - np.abs(rows) / a.shape[0], 1 - np.abs(columns) / a.shape[1])
    score = correlation * (overlap > _MIN_OVERLAP) / np.sqrt(np.maximum(overlap, _MIN_OVERLAP))
    row, column = np.unravel_index(score.argmax(), score.shape)
    return np.array([[1, 0, 2 * columns[column]], [0, 1, 2 * rows[row]], [0, 0, 1]])
