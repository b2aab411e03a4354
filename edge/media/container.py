"""Opening one video file with PyAV, and finding how long it is without decoding it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.video.stream import VideoStream
from pydantic import TypeAdapter, ValidationError

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.progress import Progress
from crabcore.translation import tr
from edge.media.frame_clock import CLOCK_RESTART_S, FrameClock

_RAW_FORMATS = {"av1", "h264", "hevc", "jpeg_pipe", "m4v", "mjpeg", "mpegvideo", "obu", "vc1"}
"""Streams with no container. Any stamps that FFmpeg gives them are made up, at 25 frames a second."""
_JOINABLE_FORMATS = {"mpeg", "mpegts"}
"""They state no length, and may be files joined end to end, each with a clock of its own."""
_DECODE_ORDER_FORMATS = {"asf", "avi"}
"""They have no presentation stamps."""
_OTHER_FORMATS = {"dhav", "dv", "flv", "gif", "ivf", "matroska", "mov", "mxf", "nut", "ogg", "rm", "yuv4mpegpipe"}
_OPEN_OPTIONS = {
    # Playlists and concat lists, which name other files and addresses, are not among these. Nor is text.
    "format_whitelist": ",".join(_RAW_FORMATS | _JOINABLE_FORMATS | _DECODE_ORDER_FORMATS | _OTHER_FORMATS),
    "protocol_whitelist": "file",
}
_TEXT_OPTIONS: dict[str, Any] = {"metadata_errors": "replace"} if hasattr(InputContainer, "metadata_errors") else {}
"""Older versions of PyAV fail on a tag that is not UTF-8."""
_CREATION_TAGS = ("com.apple.quicktime.creationdate", "creation_time")
_SHORTFALL_S = 0.5
"""A header's length is an estimate."""
_CLOCK_SAMPLES = 24
_FAR_FUTURE_S = 10**6
_KEY_FRAME_WITHIN_S = 5
_MOST_RAW_FPS = 500
"""Above this, a raw stream has stated the tick of its encoder's clock, such as 1 kHz or 90 kHz, and not its rate."""
_UNFINISHED_AVI_FRAMES = 2**30
"""What FFmpeg leaves in a header that it cannot go back to."""
_ORDER_PACKETS = 24


def unreadable(path: Path) -> CrabmapError:
    return CrabmapError(Code.MEDIA_UNREADABLE, tr("{path} is not a video, or is truncated or damaged", path=path))


def stops_early(path: Path, time_s: float, duration_s: float) -> CrabmapError:
    message = tr(
        "{path} is truncated or damaged: it stops at {time_s:.1f} s of {duration_s:.1f} s",
        path=path,
        time_s=time_s,
        duration_s=duration_s,
    )
    return CrabmapError(Code.MEDIA_UNREADABLE, message)


def reaches(end_s: float, duration_s: float, fps: float) -> bool:
    """Whether frames that last until `end_s` are all of a video, as nearly as a header can say."""
    return end_s + 1 / fps >= duration_s - min(_SHORTFALL_S, 0.1 * duration_s)


@dataclass
class Extent:
    """The reach of a file's packets, in the seconds of its own stamps."""

    last_frame_s: float = -math.inf
    picture_end_s: float = -math.inf
    any_end_s: float = -math.inf
    """Sound included."""
    frame_count: int = 0
    packet_count: int = 0
    """With those that are not shown, such as the ones before a cut."""


class Demuxer:
    """An open video file, and the stream that holds its picture."""

    def __init__(self, path: Path, container: InputContainer) -> None:
        self.path = path
        self.container = container
        self.format = container.format.name.split(",")[0]
        self.is_raw = self.format in _RAW_FORMATS
        self.in_decode_order = self.format in _DECODE_ORDER_FORMATS
        """Whether the stamps go by the order in which frames are decoded, and not that in which they are shown."""
        streams = [each for each in container.streams.video if each.codec_context and not _is_cover_art(each)]
        if not streams:
            raise unreadable(path)
        # Some cameras add a small preview.
        self.stream = max(streams, key=lambda each: each.codec_context.width * each.codec_context.height)

    def stamp_s(self, item: av.Packet | av.VideoFrame) -> float | None:
        ticks = item.dts if self.in_decode_order else item.pts
        return None if ticks is None or self.is_raw else _seconds(ticks, self.stream)

    def packets(self) -> Iterator[av.Packet]:
        """The picture's packets, and last an empty one, which drains a decoder."""
        return self.container.demux(self.stream)

    def first_frame(self) -> tuple[float | None, av.VideoFrame]:
        """The first frame that can be decoded, with its stamp."""
        key_stamp_s = None
        for packet in self.packets():
            if key_stamp_s is None and packet.is_keyframe:
                key_stamp_s = self.stamp_s(packet)
            with suppress(av.FFmpegError):  # a stream may begin before a key frame
                for frame in self.stream.decode(packet):
                    # In decoding order, a frame has the stamp of the later packet that let it out of the decoder.
                    return (key_stamp_s if self.in_decode_order else self.stamp_s(frame)), frame
        raise unreadable(self.path)

    def has_misplaced_stamps(self) -> bool:
        """Whether the next frames are reordered, but stamped as they came, as when a raw stream is copied into MP4."""
        if self.is_raw or self.in_decode_order or not self.stream.codec_context.has_b_frames:
            return False
        with suppress(av.FFmpegError):
            packets = [packet for packet in islice(self.packets(), _ORDER_PACKETS) if packet.size]
            if _rise([packet.pts for packet in packets]):
                return not _rise([frame.pts for packet in packets for frame in self.stream.decode(packet)])
        return False

    def stated_fps(self) -> float | None:
        """None if the file does not say. A raw stream says it in its headers, so decode a frame first."""
        if self.is_raw:
            codec = self.stream.codec_context
            # MPEG-4 part 2 states only its clock's tick, but times each frame by it.
            fps = float((self.stream.guessed_rate if codec.name == "mpeg4" else codec.framerate) or 0)
            return fps if 0 < fps <= _MOST_RAW_FPS else None
        average = float(self.stream.average_rate or 0)
        nominal = float(self.stream.guessed_rate or 0)
        if self.format == "avi" and 0 < nominal < average:  # its header counts empty frames too
            return nominal
        return (nominal if not average or math.isclose(average, nominal, rel_tol=0.02) else average) or None

    def created_s(self) -> float | None:
        tags = {key.lower(): text for key, text in (self.stream.metadata | self.container.metadata).items()}
        for key in _CREATION_TAGS:
            with suppress(KeyError, ValidationError):
                moment = TypeAdapter(datetime).validate_python(tags[key])
                if moment.year >= 2000:  # 1904 and 1970 stand for no time
                    return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()
        return None

    def seek_to_tail(self) -> None:
        """Go to the last key frame, or to a little before it."""
        tick_s = _seconds(1, self.stream)
        length = self.stream.duration or round(_FAR_FUTURE_S / tick_s)
        margin = round(_KEY_FRAME_WITHIN_S / tick_s) if self.format in _JOINABLE_FORMATS else 0  # they have no index
        self.container.seek((self.stream.start_time or 0) + max(0, length - margin), stream=self.stream)

    def extent_of_tail(self) -> Extent | None:
        """From the last key frame on. None if the file cannot seek, or if its clock starts again on the way."""
        with suppress(av.FFmpegError):
            if self.format in _JOINABLE_FORMATS and not self._clock_runs_on():
                return None
            self.seek_to_tail()
            extent = self._extent(self.container.demux())
            return extent if math.isfinite(extent.last_frame_s) else None
        return None

    def extent_of_all(self, fps: float, progress: Progress) -> Extent:
        size = self.path.stat().st_size
        clock = FrameClock(fps)

        def packets() -> Iterator[av.Packet]:
            for number, packet in enumerate(self.container.demux()):
                if number % 1000 == 999 and packet.pos:
                    progress(tr("Reading"), packet.pos / size)
                if packet.size and packet.stream_index == self.stream.index:
                    clock.advance(None if packet.dts is None else _seconds(packet.dts, self.stream))
                yield packet

        extent = self._extent(packets())
        if self.format in _JOINABLE_FORMATS:
            extent.last_frame_s = _seconds(self.stream.start_time or 0, self.stream) + clock.time_s
        return extent

    def shortfall(self, extent: Extent, fps: float) -> tuple[float, float] | None:
        """The seconds that are there and the seconds that the header promises, if some are missing."""
        stream = self.stream
        start_s = 0.0
        end_s = extent.picture_end_s
        if self.is_raw or self.format in _JOINABLE_FORMATS or 0 < stream.frames <= extent.packet_count:
            return None
        if self.format == "avi":  # FFmpeg shortens the duration of a cut file, but not its count of frames
            stated_s = 0.0 if stream.frames == _UNFINISHED_AVI_FRAMES else _seconds(stream.frames, stream)
        elif self.format == "mov":
            start_s = _seconds(stream.start_time or 0, stream)
            stated_s = _seconds(stream.duration or 0, stream)
        else:  # only the longest stream's length is stated, and that may be the sound's
            stated_s = (self.container.duration or 0) / av.time_base
            end_s = extent.any_end_s
        found_s = max(0.0, end_s - start_s)
        return None if reaches(found_s, stated_s, fps) else (found_s, stated_s)

    def _extent(self, packets: Iterator[av.Packet]) -> Extent:
        extent = Extent()
        with suppress(av.FFmpegError):  # damage ends the extent, which then falls short
            for packet in packets:
                stream = packet.stream
                if not packet.size or stream is None:
                    continue
                ticks = packet.dts if packet.pts is None else packet.pts
                end_s = -math.inf if ticks is None else _seconds(ticks + (packet.duration or 0), stream)
                extent.any_end_s = max(extent.any_end_s, end_s)
                if stream.index != self.stream.index:
                    continue
                extent.packet_count += 1
                extent.picture_end_s = max(extent.picture_end_s, end_s)
                if not packet.is_discard and (extent.frame_count or packet.is_keyframe or not self.is_raw):
                    extent.frame_count += 1
                    if (stamp_s := self.stamp_s(packet)) is not None:
                        extent.last_frame_s = max(extent.last_frame_s, stamp_s)
        return extent

    def _clock_runs_on(self) -> bool:
        size = self.path.stat().st_size
        stamps_s = []
        for sample in range(_CLOCK_SAMPLES):
            self.container.seek(size * sample // _CLOCK_SAMPLES, unsupported_byte_offset=True)
            ticks = next((packet.dts for packet in self.packets() if packet.dts is not None), None)
            if ticks is not None:
                stamps_s.append(_seconds(ticks, self.stream))
        stamps_s.append(_seconds((self.stream.start_time or 0) + (self.stream.duration or 0), self.stream))
        return all(later > earlier - CLOCK_RESTART_S for earlier, later in pairwise(stamps_s))


def _rise(stamps: list[int | None]) -> bool:
    return all(earlier <= later for earlier, later in pairwise(each for each in stamps if each is not None))


def _is_cover_art(stream: VideoStream) -> bool:
    """A still picture has no rate, but only FFmpeg's clock of 90 kHz. PyAV 14.0 does not give the flag."""
    return not stream.average_rate and stream.base_rate == 90_000


def _seconds(ticks: int, stream: av.stream.Stream) -> float:
    base = stream.time_base
    return ticks * base.numerator / base.denominator if base else 0.0


@contextmanager
def open_demuxer(path: Path) -> Iterator[Demuxer]:
    """Open this local file and no other. FFmpeg's errors within the block become one line."""
    try:
        with av.open(f"file:{path.absolute()}", container_options=_OPEN_OPTIONS, **_TEXT_OPTIONS) as container:
            yield Demuxer(path, container)
    except av.FFmpegError as error:
        raise unreadable(path) from error
