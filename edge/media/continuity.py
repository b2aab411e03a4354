"""Whether one video file carries on from another, by their stamps or their pictures."""

from itertools import islice

import cv2
import numpy as np

from edge.media.video_file import VideoFile

_SIZE_PX = (256, 144)
_CLEAR_MATCH = 0.25
"""As the peak of the phase correlation, which is 1 for equal pictures and seldom above 0.1 for unrelated ones."""
_SURE_MATCH = 0.4
_LEAST_SHIFT_PX = 1.0


def stamps_run_on(before: VideoFile, after: VideoFile) -> bool:
    """Whether one clock stamped both files without a break, as a camcorder's does."""
    if before.first_stamp_s is None or after.first_stamp_s is None or after.first_stamp_s <= before.first_stamp_s:
        return False
    return abs(after.first_stamp_s - before.first_stamp_s - before.duration_s) < 1.5 / before.fps


def pictures_run_on(before: VideoFile, after: VideoFile) -> bool | None:
    """Whether the bottom moves across the join as it does just after it.

    None if the pictures cannot tell. They cannot in murk, or at rest, where the camera may have been off for any time.
    """
    closing = [_detail(bgr) for bgr in map(before.converter(), before.last_frames(2))]
    opening = [_detail(bgr) for bgr in map(after.converter(), (frame for _, frame in islice(after.decoded(), 2)))]
    if not closing or len(opening) < 2:
        return None
    step_px, step_match = cv2.phaseCorrelate(opening[0], opening[1])
    join_px, join_match = cv2.phaseCorrelate(closing[-1], opening[0])
    _, closing_match = cv2.phaseCorrelate(closing[0], closing[-1])
    speed_px = float(np.hypot(*step_px))
    if not step_match >= _CLEAR_MATCH or speed_px < _LEAST_SHIFT_PX:
        return None
    if join_match >= _CLEAR_MATCH / 2 and np.hypot(*np.subtract(join_px, step_px)) < speed_px / 2:
        return True
    # A sharp turn spoils the match too, but then also on one side of the join.
    beside_match = min(step_match, closing_match)
    return False if beside_match >= _SURE_MATCH and join_match < beside_match / 4 else None


def _detail(bgr: np.ndarray) -> np.ndarray:
    """Small, without the lamps' slow shading, and faded towards the edges."""
    grey = cv2.cvtColor(cv2.resize(bgr, _SIZE_PX, interpolation=cv2.INTER_AREA), cv2.COLOR_BGR2GRAY).astype(np.float32)
    return (grey - cv2.GaussianBlur(grey, (0, 0), 8)) * cv2.createHanningWindow(_SIZE_PX, cv2.CV_32F)
