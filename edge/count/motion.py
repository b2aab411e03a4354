"""Following the bottom from one frame to the next."""

from dataclasses import dataclass

import cv2
import numpy as np

_MIN_POINTS = 12
_CONTRAST_LEVELS = 32.0
_MAX_MISMATCH_LEVELS = 0.7 * _CONTRAST_LEVELS
"""Patches that have nothing in common differ by about 1.1 times the contrast."""
_STILL_PX = 0.25
_MIN_OVERLAP = 0.12


@dataclass(frozen=True)
class Matches:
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


class MotionMeter:
    def __init__(self) -> None:
        self._last: tuple[np.ndarray, np.ndarray] | None = None
        self._warp = np.eye(3)

    def measure(self, bgr: np.ndarray, bottom: np.ndarray) -> Matches | None:
        """`bottom` is non-zero where the frame shows clear, bare bottom."""
        after = _flatten(bgr)
        last, self._last = self._last, (after, bottom)
        if last is None or last[0].shape != after.shape:
            return None
        before, was_bottom = last

        def follow(guess: np.ndarray) -> _Flow | None:
            return _follow(before, after, was_bottom, bottom, guess)

        # The last motion is nearly always a good guess. A search is for starts, jolts and dropped frames.
        flow = follow(self._warp)
        if flow is None or flow.support < 0.6:
            tries = [
                flow,
                follow(flow.warp) if flow else None,
                follow(_search(before, after, was_bottom, bottom)),
            ]
            flow = max(filter(None, tries), key=lambda each: len(each.after_px), default=None)
        if flow is None:
            return None
        self._warp, size_px = flow.warp, np.array(after.shape[::-1])
        return Matches((flow.before_px + 0.5) / size_px, (flow.after_px + 0.5) / size_px)


def _flatten(bgr: np.ndarray) -> np.ndarray:
    """Texture at even contrast, without the lamp's pattern, which travels with the camera."""
    grey = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY).astype(np.float32)
    detail = cv2.GaussianBlur(grey, (0, 0), 0.9) - cv2.GaussianBlur(grey, (0, 0), 4)
    contrast = np.sqrt(np.maximum(cv2.blur(detail * detail, (25, 25)), 0) + 0.05)
    return np.clip(128 + _CONTRAST_LEVELS * detail / contrast, 0, 255).astype(np.uint8)


def _follow(
    before: np.ndarray, after: np.ndarray, was_bottom: np.ndarray, bottom: np.ndarray, guess: np.ndarray
) -> _Flow | None:
    """Warp the earlier frame by the guess, and measure what is left with Lucas-Kanade."""
    size_px = after.shape[::-1]
    warped = cv2.warpPerspective(before, guess, size_px, borderValue=128)
    shared = cv2.warpPerspective(was_bottom, guess, size_px, flags=cv2.INTER_NEAREST) & bottom
    shared = cv2.erode(shared, np.ones((9, 9), np.uint8), borderValue=0)
    starts = cv2.goodFeaturesToTrack(warped, 160, 0.05, 9, mask=shared)
    if starts is None or len(starts) < _MIN_POINTS:
        return None
    ends, found, mismatch = cv2.calcOpticalFlowPyrLK(warped, after, starts, None, winSize=(15, 15), maxLevel=3)
    good = (found.ravel() == 1) & (mismatch.ravel() < _MAX_MISMATCH_LEVELS)
    before_px = cv2.perspectiveTransform(starts.reshape(-1, 1, 2), np.linalg.inv(guess)).reshape(-1, 2)[good]
    after_px = ends.reshape(-1, 2)[good]

    # Dirt on the port and a camera's on-screen text stand still while the bottom moves.
    moving = np.hypot(*(after_px - before_px).T) > _STILL_PX
    if moving.sum() >= max(_MIN_POINTS, 0.4 * len(moving)):
        before_px, after_px = before_px[moving], after_px[moving]
    if len(after_px) < _MIN_POINTS:
        return None
    warp, inliers = cv2.findHomography(before_px, after_px, cv2.RANSAC, 1.5, maxIters=200)
    if warp is None or not 0.5 < np.linalg.det(warp) < 2:
        return None
    agree = inliers.ravel() == 1
    if agree.sum() < max(_MIN_POINTS, 0.2 * len(starts)):
        return None
    return _Flow(before_px[agree], after_px[agree], warp, float(agree.sum() / len(starts)))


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
