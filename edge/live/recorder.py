"""Recording on a thread of its own. When it cannot keep up or write, the recording has a hole and the count goes on."""

import math
import queue
import threading
from contextlib import suppress
from pathlib import Path

from crabcore.errors import CrabmapError
from crabcore.files import describe_error
from crabcore.translation import tr
from edge.nav.pose import MIN_SPEED_M_S
from edge.pipeline import Frame
from edge.recording.format import Manifest
from edge.recording.quota import DiskQuota
from edge.recording.settings import RecordingSettings
from edge.recording.write import RecordingWriter, UnrecordedFrame
from edge.survey.live_pipeline import Event
from firmware_bridge.decoder import LinkChunk
from firmware_bridge.readings import Fix
from maps.records import GapCause

_MOST_FRAMES_WAITING = 80
_MOST_WAITING = 20_000
_RETRY_S = 2.5
"""The shortest pause, so that every hole shows in the journal."""
_LINGER_S = 60.0
"""After the boat was last under way. A moored boat would push every trip off the disk."""


class Recorder:
    """The thread that records frames and the link while the boat is under way."""

    def __init__(self, root: Path, settings: RecordingSettings) -> None:
        self.problem: str | None = None
        self._root = root
        self._quota = DiskQuota(root, settings)
        self._queue: queue.Queue[Event | Manifest | None] = queue.Queue()
        self._frames = threading.Semaphore(_MOST_FRAMES_WAITING)
        self._writer: RecordingWriter | None = None
        self._now_s = self._under_way_s = self._failed_s = -math.inf
        self.thread = threading.Thread(target=self._run, name="recorder", daemon=True)
        self.thread.start()

    @property
    def folder(self) -> Path | None:
        return self._writer.folder if self._writer else None

    @property
    def backlog(self) -> int:
        return self._queue.unfinished_tasks

    def begin(self, manifest: Manifest) -> None:
        self._queue.put(manifest)

    def add(self, event: Event) -> None:
        if self.backlog > _MOST_WAITING:
            return
        if isinstance(event, Frame) and not self._frames.acquire(blocking=False):
            event = UnrecordedFrame(event.camera, event.time_s, GapCause.NO_FRAMES)
        self._queue.put(event)

    def close(self) -> None:
        self._queue.put(None)
        self.thread.join(10)

    def _run(self) -> None:
        while (item := self._queue.get()) is not None:
            if isinstance(item, Manifest):
                self._pause()
                self._writer = RecordingWriter(self._root, item, self._quota)
                self._now_s = self._under_way_s = self._failed_s = -math.inf
            else:
                self._write(item)
            if isinstance(item, Frame):
                self._frames.release()
            self._queue.task_done()
        self._pause()

    def _write(self, event: Event) -> None:
        if isinstance(event, LinkChunk):
            self._now_s = event.arrival_s
            speeds_m_s = [each.reading.speed_m_s for each in event.readings if isinstance(each.reading, Fix)]
            under_way = self._under_way_s < 0 or any(each is None or each >= MIN_SPEED_M_S for each in speeds_m_s)
            just_paused = _LINGER_S < self._now_s - self._under_way_s < _LINGER_S + _RETRY_S
            if under_way and not just_paused:
                self._under_way_s = self._now_s
        if self._now_s - self._under_way_s > _LINGER_S or self._now_s - self._failed_s < _RETRY_S:
            self._pause()
        elif self._writer:
            try:
                self._writer.add(event)
                self.problem = None
            except (CrabmapError, OSError) as error:
                self.problem = tr("nothing is being recorded: {error}", error=describe_error(error))
                self._failed_s = self._now_s
                self._pause()

    def _pause(self) -> None:
        if self._writer:
            with suppress(OSError):
                self._writer.end_segment()
