"""The process that reads one camera. A driver can hang or crash, and only a process can then be got rid of.

It takes one line of JSON on standard input, so that no password shows in its arguments, and ends when that closes.
It imports nothing of crabmap's, so that it starts quickly.
"""

import json
import math
import os
import struct
import sys
import threading
import time
from contextlib import suppress
from typing import Any, BinaryIO

HEADER = struct.Struct("dII")
"""The moment of capture on the monotonic clock, a width and a height. BGR bytes follow."""
CANNOT_OPEN = 1
NO_GSTREAMER = 2
"""Error codes, sent in place of the height after a width of zero. The parent turns them into messages."""
_OPEN_WAIT_MS = 3000
_READ_WAIT_MS = 4000
_RETRY_S = 0.5
_SETTLING_S = 0.3
"""Frames that queued up while the stream was being opened come in a burst, with no way to tell their age."""
_STALE_AFTER_S = 1.0
_CLOCK_ERROR = 0.002
RELEASE_WAIT_S = 3.0
"""For it to let go of its camera. A Jetson's nvargus-daemon can wedge when a client is killed."""
_ending = threading.Event()


class TimestampMapper:
    """A map from a camera's own timestamps to the monotonic clock.

    The frame that came soonest after its stamp ties the two together.
    """

    def __init__(self) -> None:
        self._offset_s = math.inf
        self._stamp_s = -math.inf
        self._arrival_s = 0.0

    def capture_s(self, stamp_s: float, arrival_s: float) -> float:
        if not stamp_s > self._stamp_s:  # it has no stamps, or has begun them again
            self._offset_s = math.inf
        self._offset_s = min(self._offset_s + _CLOCK_ERROR * (arrival_s - self._arrival_s), arrival_s - stamp_s)
        self._stamp_s = stamp_s
        self._arrival_s = arrival_s
        return stamp_s + self._offset_s


def _open(cv2: Any, kind: str, source: str | int, capture_px: list[int] | None) -> Any:
    if kind == "gstreamer":
        return cv2.VideoCapture(source, cv2.CAP_GSTREAMER)
    if kind == "usb":
        capture = cv2.VideoCapture(source, cv2.CAP_V4L2)
        capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))  # two raw streams do not fit on one bus
        if capture_px:
            capture.set(cv2.CAP_PROP_FRAME_WIDTH, capture_px[0])
            capture.set(cv2.CAP_PROP_FRAME_HEIGHT, capture_px[1])
        return capture
    options = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, _OPEN_WAIT_MS, cv2.CAP_PROP_READ_TIMEOUT_MSEC, _READ_WAIT_MS]
    options += [cv2.CAP_PROP_N_THREADS, 1]  # each thread holds a frame
    return cv2.VideoCapture(source, cv2.CAP_FFMPEG, options)


def _grab(out: BinaryIO, kind: str, source: str | int, capture_px: list[int] | None, fps: float, width_px: int) -> None:
    import cv2

    cv2.setNumThreads(1)
    while True:
        capture = _open(cv2, kind, source, capture_px)
        if capture.isOpened():
            break
        if _ending.is_set():
            return
        no_gstreamer = kind == "gstreamer" and not cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER)
        out.write(HEADER.pack(0, 0, NO_GSTREAMER if no_gstreamer else CANNOT_OPEN))
        out.flush()
        time.sleep(_RETRY_S)
    try:
        _send_frames(cv2, capture, out, kind, fps, width_px)
    finally:
        capture.release()


def _send_frames(cv2: Any, capture: Any, out: BinaryIO, kind: str, fps: float, width_px: int) -> None:
    timestamps = TimestampMapper()
    due_s = None
    while not _ending.is_set() and capture.grab():
        capture_s = arrival_s = time.monotonic()
        if kind in ("rtsp", "usb"):  # other sources' stamps may be made up from a nominal rate
            capture_s = timestamps.capture_s(capture.get(cv2.CAP_PROP_POS_MSEC) / 1000, arrival_s)
        due_s = due_s or arrival_s + _SETTLING_S
        if capture_s < due_s or arrival_s - capture_s > _STALE_AFTER_S:
            continue
        due_s = max(due_s + 1 / fps, capture_s + 0.5 / fps)
        _, bgr = capture.retrieve()
        if bgr is None:
            continue
        if bgr.ndim == 2:
            bgr = cv2.cvtColor(bgr, cv2.COLOR_GRAY2BGR)
        scale = width_px / bgr.shape[1]
        if scale < 1:
            bgr = cv2.resize(bgr, (width_px, round(bgr.shape[0] * scale)), interpolation=cv2.INTER_AREA)
        out.write(HEADER.pack(capture_s, bgr.shape[1], bgr.shape[0]) + bgr[..., :3].tobytes())
        out.flush()


def _end_with_parent() -> None:
    os.read(0, 1)
    _ending.set()
    time.sleep(RELEASE_WAIT_S)
    os._exit(0)


if __name__ == "__main__":
    request = json.loads(sys.stdin.readline())
    threading.Thread(target=_end_with_parent, daemon=True).start()
    frames = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # drivers print to standard output
    os.environ.pop("OPENCV_FFMPEG_LOGLEVEL", None)
    os.environ["OPENCV_FFMPEG_CAPTURE_OPTIONS"] = "rtsp_transport;tcp|analyzeduration;200000|fpsprobesize;0"
    with suppress(BrokenPipeError):
        _grab(frames, **request)
    os._exit(0)
