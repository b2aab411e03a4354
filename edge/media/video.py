"""One camera's video, from a file or from a folder of chapters, and the two ways to write one."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from crabcore.translation import tr
from edge.media.chapters import VIDEO_SUFFIXES, are_chapters, chapter_paths, place_chapters
from edge.media.container import reaches, stops_early
from edge.media.phone_video import cannot_write, phone_video_writer
from edge.media.video_file import VideoFile

__all__ = ["VIDEO_SUFFIXES", "Video", "are_chapters", "phone_video_writer", "video_writer"]

_FPS_RANGE = (0.01, 1000.0)

# FFmpeg and OpenCV would print their own pages about a file that is then refused in one line.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
if hasattr(cv2, "setLogLevel"):
    cv2.setLogLevel(0)
else:
    cv2.utils.logging.setLogLevel(0)


class Video:
    """One camera's footage, which has been checked to open and to run to its stated end.

    Args:
        path: A video file, or a folder of one camera's chapters.
        fps: Frames per real second. It overrides the stamps, as a time-lapse needs.
        needs_time: If False, a stream that states no rate is taken at 25 frames a second, and is not refused.
        progress: Called while a file that has no index is read through.

    Attributes:
        files: The files that are read, in order.
        duration_s: From the first frame to the end of the last, with any pauses between recordings.
        size_px: The width and height as a player shows them: upright, and with square pixels.
        created_s: The first file's own creation time, in seconds since 1970, or None. Many cameras write their local
            time as if it were UTC, and some phones write the time of the end.
    """

    def __init__(
        self, path: Path, fps: float | None = None, *, needs_time: bool = True, progress: Progress = silent
    ) -> None:
        least, most = _FPS_RANGE
        if fps is not None and not least <= fps <= most:
            message = tr("--fps must be from {least:g} to {most:g}, not {fps:g}", least=least, most=most, fps=fps)
            raise CrabmapError(Code.OPTION_INVALID, message)
        self.path = path
        paths = chapter_paths(path) if path.is_dir() else [path]
        self._chapters = place_chapters([VideoFile(each, fps, needs_time, progress) for each in paths])
        first = self._chapters[0].file
        self.files = [chapter.file.path for chapter in self._chapters]
        self.fps = first.fps
        self.size_px = first.size_px
        self.created_s = first.created_s
        self.duration_s = self._chapters[-1].end_s

    def frames(
        self, wanted: Callable[[float], bool] = lambda time_s: True, most: int | None = None
    ) -> Iterator[tuple[float, np.ndarray]]:
        """Yield each frame with its time from the first. One that is not wanted is decoded, but not converted."""
        for time_s, to_bgr, frame in islice(self._decoded(), most):
            if wanted(time_s):
                yield time_s, to_bgr(frame)

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for path in self.files:
            with path.open("rb") as file:
                while chunk := file.read(1 << 20):
                    digest.update(chunk)
        return digest.hexdigest()

    def _decoded(self) -> Iterator[tuple[float, Callable[[av.VideoFrame], np.ndarray], av.VideoFrame]]:
        last_s = -1.0
        for chapter in self._chapters:
            file = chapter.file
            to_bgr = file.converter()
            found_s = 0.0
            for time_s, frame in file.decoded():
                found_s = time_s + 1 / file.fps
                if chapter.start_s + time_s > last_s:  # a chapter may repeat the end of the one before
                    last_s = chapter.start_s + time_s
                    yield last_s, to_bgr, frame
            stated_s = self.duration_s - chapter.start_s if chapter is self._chapters[-1] else file.duration_s
            if file.is_stamped and not reaches(found_s, stated_s, file.fps):
                raise stops_early(file.path, found_s, stated_s)


@contextmanager
def video_writer(path: Path, fps: float) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that appends a frame to an MP4 file, as MPEG-4 part 2 at an even rate.

    The simulator's videos are written so, and fitted figures depend on their bytes. For people, use
    `phone_video_writer`.
    """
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
        raise cannot_write(path) from error
