"""Writing H.264 videos that a phone plays."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import atomic_path
from crabcore.translation import tr

_TICKS_PER_S = 90_000
_ENCODER_OPTIONS = {
    "preset": "veryfast",
    "crf": "20",
    "bf": "0",  # reordered frames with uneven times give a wrong length in the header
    # Players take an untagged large picture for BT.709, but the conversion here is BT.601.
    "colorspace": "smpte170m",
    "color_range": "tv",
}
_KEY_FRAME_EVERY_S = 2


@contextmanager
def phone_video_writer(path: Path, fps: float) -> Iterator[Callable[[np.ndarray, float], None]]:
    """Yield `write(bgr, time_s)`, which appends a frame to an MP4 file: H.264, yuv420p, with its index first.

    Each frame is shown from its own time until the next one's, so frames may be skipped. Times are in seconds on any
    clock, and the video begins at the first. `fps` is the usual rate, and sets how long the last frame lasts.
    All frames take the first one's size, and an odd size gains a row or a column.
    The file appears only if the block ends without an error, and with at least one frame.
    """
    with atomic_path(path) as scratch:
        encoder = _Encoder(scratch, fps)
        try:
            yield encoder.write
            encoder.finish()
        finally:
            encoder.abandon()


def cannot_write(path: Path) -> CrabmapError:
    return CrabmapError(Code.OUTPUT_REFUSED, tr("cannot write the video {name}; is the disk full?", name=path.name))


class _Encoder:
    def __init__(self, path: Path, fps: float) -> None:
        self._path = path
        self._fps = fps
        self._container = av.open(f"file:{path}", "w", format="mp4", container_options={"movflags": "+faststart"})
        self._reformatter = VideoReformatter()
        self._stream: VideoStream | None = None
        self._first_s = 0.0
        self._last_tick = -1

    def write(self, bgr: np.ndarray, time_s: float) -> None:
        height, width = bgr.shape[:2]
        even = cv2.copyMakeBorder(bgr, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        if self._stream is None:
            self._stream = self._open_stream(even.shape[1], even.shape[0])
            self._first_s = time_s
        codec = self._stream.codec_context
        frame = av.VideoFrame.from_ndarray(even, format="bgr24")
        frame = self._reformatter.reformat(frame, codec.width, codec.height, "yuv420p")
        self._last_tick = max(round((time_s - self._first_s) * _TICKS_PER_S), self._last_tick + 1)
        frame.pts = self._last_tick
        frame.time_base = Fraction(1, _TICKS_PER_S)
        with self._reporting():
            self._mux(self._stream.encode(frame))

    def finish(self) -> None:
        with self._reporting():
            if self._stream is not None:
                self._mux(self._stream.encode(None))
            self._container.close()

    def abandon(self) -> None:
        with suppress(av.FFmpegError):
            self._container.close()

    def _open_stream(self, width_px: int, height_px: int) -> VideoStream:
        try:
            stream = self._container.add_stream("h264", Fraction(self._fps).limit_denominator(1001), _ENCODER_OPTIONS)
            codec = stream.codec_context
            codec.width = width_px
            codec.height = height_px
            codec.pix_fmt = "yuv420p"
            codec.time_base = Fraction(1, _TICKS_PER_S)
            codec.gop_size = max(1, round(_KEY_FRAME_EVERY_S * self._fps))
            codec.thread_type = "AUTO"
            codec.open()
        except (av.FFmpegError, ValueError) as error:  # no H.264 encoder, or none for this size
            message = tr("cannot write the video {name}", name=self._path.name)
            raise CrabmapError(Code.OUTPUT_REFUSED, message) from error
        return stream

    def _mux(self, packets: list[av.Packet]) -> None:
        for packet in packets:
            packet.duration = round(_TICKS_PER_S / self._fps)  # only the last one's is used
            self._container.mux(packet)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            raise cannot_write(self._path) from error
