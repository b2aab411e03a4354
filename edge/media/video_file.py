"""Decoding one video file by its true time stamps, pixel shape and rotation."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.filter import Graph

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from crabcore.translation import tr
from edge.media.container import Demuxer, Extent, open_demuxer, reaches, stops_early, unreadable
from edge.media.frame_clock import FrameClock, without_strays
from edge.media.images import MAX_PIXELS

_ASSUMED_FPS = 25.0
"""As players assume."""
_LAG_FRAMES = 4
"""How many frames may wait in the decoder, and on their way from it, when a later one fails."""


class VideoFile:
    """One video file that has been checked to open and to run to its stated end. See `Video` for the arguments."""

    def __init__(
        self, path: Path, fps: float | None = None, needs_time: bool = True, progress: Progress = silent
    ) -> None:
        self.path = path
        with path.open("rb") as file:
            if not file.read(1):
                raise CrabmapError(Code.MEDIA_UNREADABLE, tr("{path} is empty", path=path))
        with open_demuxer(path) as demuxer:
            codec = demuxer.stream.codec_context
            self._check_size(codec.width, codec.height)
            self.first_stamp_s, first = demuxer.first_frame()
            self._scaled_px = (_square_width_px(first, demuxer), first.height)
            self._check_size(*self._scaled_px)
            self._transposed, self._flip_code = _orientation(first)
            self.size_px = self._scaled_px[::-1] if self._transposed else self._scaled_px
            self._has_misplaced_stamps = demuxer.has_misplaced_stamps()
            self.created_s = demuxer.created_s()
            stated_fps = demuxer.stated_fps()
            if needs_time and not (fps or stated_fps):
                message = tr(
                    "{path} does not say how many frames it has a second; give the camera's rate with --fps", path=path
                )
                raise CrabmapError(Code.MEDIA_UNREADABLE, message)
            self.fps = fps or stated_fps or _ASSUMED_FPS
            self._origin_s = None if fps else self.first_stamp_s
            """None if the frames are timed by their number."""
            extent = None if self._origin_s is None else demuxer.extent_of_tail()
            if extent is None or demuxer.shortfall(extent, self.fps):
                extent = self._read_through(stated_fps or self.fps, progress)
        if self._origin_s is None:
            self.duration_s = max(extent.frame_count, 1) / self.fps
        else:
            last_lasts_s = extent.picture_end_s - extent.last_frame_s
            if not 0 < last_lasts_s < 0.9 / self.fps:  # the mean is too long where frames were dropped
                last_lasts_s = 1 / self.fps
            self.duration_s = max(extent.last_frame_s - self._origin_s, 0) + last_lasts_s

    @property
    def is_stamped(self) -> bool:
        """Whether the frames are timed by their stamps, and not by their number."""
        return self._origin_s is not None

    def decoded(self) -> Iterator[tuple[float, av.VideoFrame]]:
        """Yield each frame with its time from the first, still in the file's own colours and shape."""
        clock = FrameClock(self.fps)

        def stamped(demuxer: Demuxer) -> Iterator[tuple[float | None, av.VideoFrame]]:
            for packet in demuxer.packets():
                try:
                    frames = demuxer.stream.decode(packet)
                except av.FFmpegError as error:
                    # A stream that was cut from a longer one begins and ends with broken frames.
                    if clock.time_s < 0 or reaches(clock.time_s + _LAG_FRAMES / self.fps, self.duration_s, self.fps):
                        continue
                    raise stops_early(self.path, clock.time_s + 1 / self.fps, self.duration_s) from error
                for frame in frames:
                    yield demuxer.stamp_s(frame) if self.is_stamped else None, frame

        with open_demuxer(self.path) as demuxer:
            demuxer.in_decode_order |= self._has_misplaced_stamps
            demuxer.stream.codec_context.thread_type = "AUTO"
            for stamp_s, frame in without_strays(stamped(demuxer)):
                yield clock.advance(stamp_s), frame

    def last_frames(self, count: int) -> list[av.VideoFrame]:
        """Up to so many, from after the last key frame. None of a raw stream, which cannot seek."""
        last: deque[av.VideoFrame] = deque(maxlen=count)
        with open_demuxer(self.path) as demuxer, suppress(av.FFmpegError):
            if not demuxer.is_raw:
                demuxer.seek_to_tail()
                for packet in demuxer.packets():
                    last.extend(demuxer.stream.decode(packet))
        return list(last)

    def converter(self) -> Callable[[av.VideoFrame], np.ndarray]:
        """A function that gives a frame as a player shows it, in BGR. It serves one thread at a time."""
        graph = None

        def to_bgr(frame: av.VideoFrame) -> np.ndarray:
            nonlocal graph
            try:
                graph = graph or _scaling_graph(frame, self._scaled_px)
                graph.push(frame)
                bgr: np.ndarray = graph.pull().to_ndarray()
            except av.FFmpegError as error:
                raise unreadable(self.path) from error
            if self._transposed:
                bgr = cv2.transpose(bgr)
            if self._flip_code is not None:
                bgr = cv2.flip(bgr, self._flip_code)
            return np.ascontiguousarray(bgr)

        return to_bgr

    def _read_through(self, stamped_fps: float, progress: Progress) -> Extent:
        """Some whole files cannot seek, so only reading all of their packets can tell. None is decoded."""
        with open_demuxer(self.path) as demuxer:
            extent = demuxer.extent_of_all(stamped_fps, progress)
            if shortfall := demuxer.shortfall(extent, stamped_fps):
                raise stops_early(self.path, *shortfall)
        return extent

    def _check_size(self, width_px: int, height_px: int) -> None:
        if width_px * height_px > MAX_PIXELS:
            limit = MAX_PIXELS // 10**6
            message = tr("{path} has frames above the limit of {limit} megapixels", path=self.path, limit=limit)
            raise CrabmapError(Code.MEDIA_UNREADABLE, message)


def _scaling_graph(frame: av.VideoFrame, size_px: tuple[int, int]) -> Graph:
    """Unlike `VideoFrame.reformat`, it obeys the frame's colour tags in every version, and uses its buffers again."""
    width, height = size_px
    graph = Graph()
    nodes = [
        graph.add_buffer(width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1, 1000)),
        graph.add("scale", f"{width}:{height}:flags=bicubic"),  # the same pixels as OpenCV, which reads live cameras
        graph.add("format", "bgr24"),
        graph.add("buffersink"),
    ]
    graph.link_nodes(*nodes).configure()
    return graph


def _square_width_px(frame: av.VideoFrame, demuxer: Demuxer) -> int:
    """The frame's width once its pixels are square."""
    return max(1, round(frame.width * float(demuxer.stream.sample_aspect_ratio or 1)))


def _orientation(frame: av.VideoFrame) -> tuple[bool, int | None]:
    """Whether to transpose the frame, and then OpenCV's code to flip it by, to obey its display matrix."""
    side_data = frame.side_data.get("DISPLAYMATRIX")
    if side_data is None:
        return False, None
    matrix = np.frombuffer(bytes(side_data), np.int32).reshape(3, 3).astype(float)
    transposed = math.fabs(matrix[0, 1]) > math.fabs(matrix[0, 0])
    x_scale, y_scale = (matrix[1, 0], matrix[0, 1]) if transposed else (matrix[0, 0], matrix[1, 1])
    return transposed, {(True, False): 1, (False, True): 0, (True, True): -1}.get((x_scale < 0, y_scale < 0))
