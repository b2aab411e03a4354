"""Video files."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from edge.media.images import MAX_PIXELS

VIDEO_SUFFIXES = {".avi", ".flv", ".h264", ".m4v", ".mkv", ".mov", ".mp4", ".mpg", ".mts", ".ts", ".webm", ".wmv"}
_SHORTFALL_S = 0.5
"""A header's length is an estimate, and may include a longer sound track."""

# FFmpeg and OpenCV would print their own pages about a file that is then refused in one line.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
if hasattr(cv2, "setLogLevel"):
    cv2.setLogLevel(0)
else:
    cv2.utils.logging.setLogLevel(0)


class Video:
    """A video file that has been checked to open and to run to its stated end."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            if not file.read(1):
                raise CrabmapError(Code.MEDIA_UNREADABLE, tr("{path} is empty", path=path))
        with self._capture() as capture:
            if capture.get(cv2.CAP_PROP_FRAME_WIDTH) * capture.get(cv2.CAP_PROP_FRAME_HEIGHT) > MAX_PIXELS:
                limit = MAX_PIXELS // 10**6
                message = tr("{path} has frames above the limit of {limit} megapixels", path=path, limit=limit)
                raise CrabmapError(Code.MEDIA_UNREADABLE, message)
            self.fps = capture.get(cv2.CAP_PROP_FPS)
            frame_count = capture.get(cv2.CAP_PROP_FRAME_COUNT)
            fourcc = int(capture.get(cv2.CAP_PROP_FOURCC)).to_bytes(8, "little", signed=True)
            is_text = fourcc.startswith(b"ansi")  # FFmpeg opens text files too, as animations of a terminal
            if not capture.grab() or not self.fps > 0 or is_text:
                message = tr("{path} is not a video, or is truncated or damaged", path=path)
                raise CrabmapError(Code.MEDIA_UNREADABLE, message)
            self.duration_s = max(frame_count, 0) / self.fps
            capture.set(cv2.CAP_PROP_POS_FRAMES, max(0, frame_count - 2))
            seeks_to_end = frame_count > 0 and capture.grab() and self._is_end(_timestamp_s(capture))
        if not seeks_to_end:  # some whole files cannot seek, so only reading it all can tell
            self.duration_s = max(time_s for time_s, _ in self._grab_frames()) + 1 / self.fps

    def frames(
        self, wanted: Callable[[float], bool] = lambda time_s: True, most: int | None = None
    ) -> Iterator[tuple[float, np.ndarray]]:
        """Yield each frame with its time from the first. One that is not wanted is decoded, but not converted."""
        for time_s, capture in islice(self._grab_frames(), most):
            if not wanted(time_s):
                continue
            _, bgr = capture.retrieve()
            if bgr is not None:
                yield time_s, bgr

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        with self.path.open("rb") as file:
            while chunk := file.read(1 << 20):
                digest.update(chunk)
        return digest.hexdigest()

    def _grab_frames(self) -> Iterator[tuple[float, cv2.VideoCapture]]:
        time_s = -1 / self.fps
        first_s = None
        with self._capture() as capture:
            while capture.grab():
                stamp_s = _timestamp_s(capture)
                if first_s is None:
                    first_s = stamp_s
                # Stamps keep time across dropped frames, but some streams have none, or none at the end.
                if stamp_s - first_s > time_s:
                    time_s = stamp_s - first_s
                else:
                    time_s += 1 / self.fps
                yield time_s, capture
        if not self._is_end(time_s + max(first_s or 0, 0)):
            message = tr(
                "{path} is truncated or damaged: it stops at {time_s:.1f} s of {duration_s:.1f} s",
                path=self.path,
                time_s=time_s + 1 / self.fps,
                duration_s=self.duration_s,
            )
            raise CrabmapError(Code.MEDIA_UNREADABLE, message)

    def _is_end(self, time_s: float) -> bool:
        return time_s + 2 / self.fps >= self.duration_s - min(_SHORTFALL_S, 0.1 * self.duration_s)

    @contextmanager
    def _capture(self) -> Iterator[cv2.VideoCapture]:
        capture = cv2.VideoCapture(str(self.path.absolute()), cv2.CAP_FFMPEG)
        try:
            yield capture
        finally:
            capture.release()


def _timestamp_s(capture: cv2.VideoCapture) -> float:
    return capture.get(cv2.CAP_PROP_POS_MSEC) / 1000


@contextmanager
def video_writer(path: Path, fps: float) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that appends a frame to an MP4 file. It is MPEG-4 part 2, which every OpenCV can write."""
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = cv2.VideoWriter()

    def write(bgr: np.ndarray) -> None:
        if not writer.isOpened():
            fourcc = cv2.VideoWriter.fourcc(*"mp4v")
            if not writer.open(str(path.absolute()), cv2.CAP_FFMPEG, fourcc, round(fps, 2), bgr.shape[1::-1]):
                raise CrabmapError(Code.OUTPUT_REFUSED, tr("cannot write the video {name}", name=path.name))
        writer.write(bgr)

    try:
        yield write
    finally:
        writer.release()
    try:
        Video(path)  # OpenCV does not report a full disk
    except CrabmapError as error:
        message = tr("cannot write the video {name}; is the disk full?", name=path.name)
        raise CrabmapError(Code.OUTPUT_REFUSED, message) from error
