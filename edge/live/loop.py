"""The live loop. Its thread owns the detector, and never waits for a device or the store."""

import logging
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.times import iso_utc
from crabcore.translation import tr
from edge.camera.capture import CapturedFrame, LiveCamera
from edge.detect.backend_manager import BackendManager
from edge.feeding.controller import FeedController
from edge.feeding.supervisor import PlanSupervisor
from edge.live.preview import PreviewBuffer
from edge.live.recorder import Recorder
from edge.live.survey import LiveSurvey
from edge.nav.clock import Clock
from edge.nav.pose import is_usable
from edge.pipeline import Frame, MissedFrame
from edge.survey.live_pipeline import Event
from firmware_bridge.decoder import LinkChunk
from firmware_bridge.link import Link
from firmware_bridge.readings import Fix, NoFix, ReceivedReading
from maps.records import GapCause
from maps.store.location import Db
from maps.store.writer import StoreWriter

_LEAD_IN_S = 5.0
_MISS_EVERY_S = 0.25
_MISS_AGE_S = 0.3
"""A miss is dated back, so that it comes before a frame that is already on its way."""
_UNFREEZE_EVERY_S = 15.0
_FAILURES_TO_LEAVE_GPU = 3

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LoopComponents:
    """The devices and workers that the live loop uses."""

    cameras: Sequence[LiveCamera]
    link: Link
    backends: BackendManager
    store_writer: StoreWriter
    recorder: Recorder | None
    feeding: FeedController | None = None
    supervisor: PlanSupervisor | None = None


class CameraStats:
    """The timings of one camera's recent frames, on the monotonic clock."""

    def __init__(self) -> None:
        self.missed_s = self.unfrozen_s = -float("inf")
        self.delay_s = 0.0
        """From the last frame's capture until its boxes were found."""
        self.captures_s: deque[float] = deque(maxlen=30)
        self.counts_s: deque[float] = deque(maxlen=30)


class LiveLoop:
    """The live loop, which takes frames and fixes as they come, and counts them into surveys."""

    def __init__(
        self,
        parts: LoopComponents,
        settings: dict[str, Any],
        db: Db,
        started_s: float,
        now: Callable[[], float] = time.monotonic,
    ) -> None:
        """`settings` is the settings file as it is to be stored."""
        self.parts = parts
        self.now = now
        self._settings = settings
        self._db = db
        self.clock = Clock()
        self.started_s = started_s
        self.preview = PreviewBuffer()
        self.trip: LiveSurvey | None = None
        self.last_fix: ReceivedReading | None = None
        self.watches = {camera.settings.name: CameraStats() for camera in parts.cameras}
        self._uncounted_since_s = self.started_s
        self._clock_settings = 0
        self._lead_in: deque[LinkChunk] = deque()

    def tick(self) -> None:
        """Take whatever has come, and count each camera's newest frame."""
        parts = self.parts
        feeding = (parts.feeding, parts.feeding.store_writer) if parts.feeding else ()
        for part in (parts.link, parts.store_writer, parts.recorder, parts.supervisor, *feeding, *parts.cameras):
            if part and not part.thread.is_alive():
                raise CrabmapError(
                    Code.LOOP_FAILED, tr("the {name} thread has died; see the log", name=part.thread.name)
                )
        parts.backends.poll()
        self._listen()
        arrivals = {camera: frames for camera in parts.cameras if (frames := self._watch(camera, camera.take()))}
        if arrivals:
            self._count(arrivals)
            self._listen()  # the detector may have taken a while

    def finish(self) -> None:
        if self.trip:
            self.trip.finish()
            report, self.trip, self._uncounted_since_s = self.trip.report, None, self.now()
            log.info("survey %s ended: %d crabs on %.1f m2", report.survey_id, report.crabs_seen, report.area_viewed_m2)

    def _listen(self) -> None:
        for chunk in self.parts.link.take():
            for heard in chunk.heard:
                self.clock.hear(heard)
                if isinstance(heard.reading, Fix | NoFix):
                    self.last_fix = heard
                if isinstance(heard.reading, Fix) and is_usable(heard.reading):
                    self.preview.follow(heard.reading)
            self._lead_in.append(chunk)
            while chunk.arrival_s - self._lead_in[0].arrival_s > _LEAD_IN_S:
                self._lead_in.popleft()
            if self.clock.offset_s is None:
                continue
            trip = self.trip
            if trip and self.clock.settings == self._clock_settings and trip.detector is self.parts.backends.detector:
                self._pass_on(chunk.shifted(self.clock.offset_s))
            else:
                self._begin(self.clock.offset_s)

    def _begin(self, offset_s: float) -> None:
        """A survey has one clock and one back end, so a change of either begins another."""
        self.finish()
        parts = self.parts
        start_s = self._uncounted_since_s + offset_s
        settings = self._settings | ({"fallback": parts.backends.fallback} if parts.backends.fallback else {})
        cameras = [camera.settings for camera in parts.cameras]
        self.trip = LiveSurvey(cameras, settings, parts.backends.detector, start_s, self._db, parts.store_writer)
        self._clock_settings = self.clock.settings
        log.info(
            "survey %s began at %s, on %s",
            self.trip.report.survey_id,
            iso_utc(start_s),
            self.trip.detector.backend.name,
        )
        if parts.recorder:
            parts.recorder.begin(self.trip.manifest)
        for chunk in self._lead_in:
            self._pass_on(chunk.shifted(offset_s))
        for camera in cameras:  # the wait for the first fix is a gap too
            for time_s in (start_s, self.now() + offset_s - camera.latency_s - _MISS_AGE_S):
                self.trip.add(MissedFrame(camera.name, time_s, GapCause.NO_FIX))

    def _watch(self, camera: LiveCamera, captures: list[CapturedFrame]) -> list[Frame]:
        """Returns the frames that can be counted."""
        name = camera.settings.name
        now_s = self.now()
        fault = camera.fault
        watch = self.watches[name]
        offset_s = self.clock.offset_s
        watch.captures_s += [capture.capture_s for capture in captures]
        if captures:
            self.preview.see(name, now_s, captures[-1].bgr)
        if self.trip is None or offset_s is None:
            return []
        if not captures and fault and now_s - watch.missed_s >= _MISS_EVERY_S:
            watch.missed_s = now_s
            self._pass_on(MissedFrame(name, now_s + offset_s - camera.settings.latency_s - _MISS_AGE_S, fault.cause))
        frames = [Frame(name, capture.capture_s + offset_s, capture.bgr) for capture in captures]
        for frame in frames:
            self._record(frame)
        return frames

    def _count(self, arrivals: dict[LiveCamera, list[Frame]]) -> None:
        trip = self.trip
        assert trip
        for name, observation in trip.count(list(arrivals.values())).items():
            assert observation.picture is not None
            self.preview.see(name, self.now(), observation.picture, observation.crabs)
        if trip.error and trip.finder.consecutive_failures >= _FAILURES_TO_LEAVE_GPU:
            self.parts.backends.give_up_gpu(trip.error)
        for camera in arrivals:
            watch = self.watches[camera.settings.name]
            now_s = self.now()
            watch.delay_s = now_s - watch.captures_s[-1]
            watch.counts_s.append(watch.captures_s[-1])
            if trip.is_frozen(camera.settings.name) and now_s - watch.unfrozen_s > _UNFREEZE_EVERY_S:
                watch.unfrozen_s = now_s
                camera.unfreeze()

    def _pass_on(self, event: LinkChunk | MissedFrame) -> None:
        assert self.trip
        self._record(event)
        self.trip.add(event)

    def _record(self, event: Event) -> None:
        if self.parts.recorder:
            self.parts.recorder.add(event)
