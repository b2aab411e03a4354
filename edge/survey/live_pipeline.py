"""The pipeline as a live boat feeds it: with a link that is not always to be believed. Recordings replay through it.

Every time here is in UTC, arrivals too.
"""

from collections import deque
from dataclasses import replace

from edge.nav.clock import is_timely
from edge.pipeline import Frame, MissedFrame, Pipeline
from firmware_bridge.decoder import LinkChunk
from firmware_bridge.link import NOISY_BYTES, SILENT_AFTER_S
from maps.records import Gap, GapCause, Record

Event = LinkChunk | Frame | MissedFrame


class LivePipeline:
    """A `Pipeline` behind the rules for a live link: it drops untimely readings, and names the link's faults."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self._last_s: dict[str, float] = {}
        self._understood_s = float("inf")
        self._noise = 0
        self._heard_until_s = -float("inf")
        self._silences: deque[tuple[float, float, GapCause]] = deque(maxlen=10)

    def add(self, *events: Event) -> list[Record]:
        """Take link data, and at most one frame or miss for each camera."""
        chunks = [each for each in events if isinstance(each, LinkChunk)]
        for chunk in chunks:
            self._note_silence(chunk)
        frames = [event for event in events if not isinstance(event, LinkChunk)]
        frames = [frame for frame in frames if frame.time_s > self._last_s.get(frame.camera, 0)]
        readings = [each.reading for chunk in chunks for each in chunk.readings if is_timely(each)]
        records = self.pipeline.step(frames, readings)
        self._last_s |= {frame.camera: frame.time_s for frame in frames}
        return list(map(self._explained, records))

    def finish(self) -> list[Record]:
        return list(map(self._explained, self.pipeline.finish()))

    def _note_silence(self, chunk: LinkChunk) -> None:
        self._heard_until_s = chunk.arrival_s
        if chunk.has_valid_message:
            self._silences += self._open_silence()
            self._understood_s = chunk.arrival_s
            self._noise = 0
        else:
            self._noise += len(chunk.data)

    def _open_silence(self) -> list[tuple[float, float, GapCause]]:
        cause = GapCause.GARBLED_LINK if self._noise > NOISY_BYTES else GapCause.NO_LINK
        silent = self._heard_until_s - self._understood_s > SILENT_AFTER_S
        return [(self._understood_s, self._heard_until_s, cause)] if silent else []

    def _explained(self, record: Record) -> Record:
        if isinstance(record, Gap) and record.cause is GapCause.NO_FIX:
            for start_s, end_s, cause in (*self._silences, *self._open_silence()):
                if start_s <= (record.start_s + record.end_s) / 2 <= end_s:
                    return replace(record, cause=cause)
        return record
