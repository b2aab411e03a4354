"""Reading a recording, whatever a power cut, a full disk or the cap has left of it."""

import base64
import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from crabcore.translation import tr
from edge.nav.clock import is_timely
from edge.pipeline import Frame, MissedFrame
from edge.recording.format import (
    LINES,
    FrameLine,
    Line,
    LinkLine,
    journal_path,
    read_manifest,
    read_part,
    segments,
    video_path,
)
from edge.survey.live_pipeline import Event
from firmware_bridge.decoder import MAVLINK_HINT, LinkChunk, LinkDecoder, has_mavlink
from firmware_bridge.readings import Fix

Spans = list[tuple[float, float]]
_LINK_HOLE_S = 1.5
"""The link is journalled several times a second, even while it is silent."""
_FRAME_HOLE_S = 0.5
"""Frames that were lost for less than this cost no bottom."""


@dataclass(frozen=True)
class _RecordedFrame:
    camera: str
    time_s: float
    jpeg: bytes | None
    """None if it was not recorded, or is damaged."""


_Entry = LinkChunk | MissedFrame | _RecordedFrame | None
"""None is a damaged line."""


class Recording:
    """A recording on disk, opened for reading."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = read_manifest(folder)
        self.cameras = [camera.name for camera in self.manifest.cameras]
        self._segments = [number for number in segments(folder) if journal_path(folder, number).exists()]

    def events(self, progress: Progress = silent) -> Iterator[Event]:
        """The frames, misses and link data, in the order in which the boat had them."""
        for entry in self._entries(tr("Counting"), progress):
            if isinstance(entry, LinkChunk | MissedFrame):
                yield entry
            elif entry and entry.jpeg:
                yield Frame(
                    entry.camera, entry.time_s, cv2.imdecode(np.frombuffer(entry.jpeg, np.uint8), cv2.IMREAD_COLOR)
                )

    def jpegs(self, camera: str) -> Iterator[tuple[float, bytes]]:
        """One camera's whole frames, with their times from the survey's start."""
        for entry in self._entries("", silent):
            if isinstance(entry, _RecordedFrame) and entry.camera == camera and entry.jpeg:
                yield entry.time_s - self.manifest.start_s, entry.jpeg

    def spans_s(self, progress: Progress = silent) -> dict[str, Spans]:
        """For each camera, the whole seconds that the recording covers with both pictures and link."""
        linked = _Runs()
        filmed = {camera: _Runs() for camera in self.cameras}
        arrival_s = -math.inf
        received = False
        for entry in self._entries(tr("Checking the recording"), progress):
            if entry is None or (isinstance(entry, LinkChunk) and entry.arrival_s - arrival_s > _LINK_HOLE_S):
                for runs in (linked, *filmed.values()):
                    runs.lose(within_s=0)
            if isinstance(entry, LinkChunk):
                arrival_s = entry.arrival_s
                received = received or bool(entry.data)
                for each in entry.readings:
                    if isinstance(each.reading, Fix) and is_timely(each):
                        linked.add(each.reading.time_s)
            elif isinstance(entry, MissedFrame) or (entry and entry.jpeg):
                filmed[entry.camera].add(entry.time_s)
            elif entry:
                filmed[entry.camera].lose(within_s=_FRAME_HOLE_S)
        if received and not linked.spans_s and not has_mavlink():
            raise CrabmapError(
                Code.RECORDING_UNUSABLE,
                tr("{folder} holds no NMEA fix; {hint}", folder=self.folder, hint=MAVLINK_HINT),
            )
        shared = {camera: _whole_seconds(runs.spans_s, linked.spans_s) for camera, runs in filmed.items()}
        return {camera: spans for camera, spans in shared.items() if spans}

    def _entries(self, task: str, progress: Progress) -> Iterator[_Entry]:
        decoder = LinkDecoder(self.manifest.system_id)
        for done, segment in enumerate(self._segments):
            videos = [video_path(self.folder, segment, camera) for camera in range(len(self.cameras))]
            contents = [read_part(path) if path.exists() else b"" for path in videos]
            texts = read_part(journal_path(self.folder, segment)).splitlines()
            for index, text in enumerate(texts):
                progress(task, (done + index / len(texts)) / len(self._segments))
                try:
                    entry = self._entry(LINES.validate_json(text), decoder, contents)
                except (ValueError, IndexError):
                    entry = None
                yield entry

    def _entry(self, line: Line, decoder: LinkDecoder, videos: list[bytes]) -> _Entry:
        if isinstance(line, LinkLine):
            return decoder.feed(base64.b64decode(line.base64), line.time_s)
        camera = self.cameras[line.camera]
        if isinstance(line, FrameLine):
            jpeg = videos[line.camera][line.offset : line.offset + line.size]
            is_whole = zlib.crc32(jpeg) == line.crc32
            return _RecordedFrame(camera, line.time_s, jpeg if is_whole else None)
        if line.cause:
            return MissedFrame(camera, line.time_s, line.cause)
        return _RecordedFrame(camera, line.time_s, None)


class RecordedCamera:
    """One camera of a recording, which reads like a `Video`."""

    def __init__(self, recording: Recording, camera: str) -> None:
        self.path = recording.folder
        self._recording = recording
        self._camera = camera

    @cached_property
    def duration_s(self) -> float:
        return max((time_s for time_s, _ in self._recording.jpegs(self._camera)), default=0) + 0.1

    def frames(self) -> Iterator[tuple[float, np.ndarray]]:
        for time_s, jpeg in self._recording.jpegs(self._camera):
            yield time_s, cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)


class _Runs:
    """Moments, gathered into intervals that break where something was lost."""

    def __init__(self) -> None:
        self.spans_s: Spans = []
        self._within_s = 0.0

    def add(self, time_s: float) -> None:
        if self.spans_s and abs(time_s - self.spans_s[-1][1]) < self._within_s:
            self.spans_s[-1] = self.spans_s[-1][0], max(time_s, self.spans_s[-1][1])
        else:
            self.spans_s.append((time_s, time_s))
        self._within_s = math.inf

    def lose(self, within_s: float) -> None:
        """The interval goes on only if the next moment is this near."""
        self._within_s = min(self._within_s, within_s)


def _whole_seconds(filmed: Spans, linked: Spans) -> Spans:
    """The first second lacks bottom that was seen before it, and the last takes what is still in view."""
    shared = ((math.ceil(max(a[0], b[0]) + 0.9), math.ceil(min(a[1], b[1]) - 1e-3) - 1) for a in filmed for b in linked)
    return sorted((float(start_s), float(end_s)) for start_s, end_s in shared if start_s < end_s)
