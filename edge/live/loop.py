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
        components: LoopComponents,
        settings: dict[str, Any],
        db: Db,
        started_s: float,
        now: Callable[[], float] = time.monotonic,
    ) -> None:
        """`settings` is the settings file as it is to be stored."""
        self.components = components
        self.now = now
        self._settings = settings
        self._db = db
        self.clock = Clock()
        self.started_s = started_s
        self.preview = PreviewBuffer()
        self.survey: LiveSurvey | None = None
        self.last_fix: ReceivedReading | None = None
        self.camera_stats = {camera.settings.name: CameraStats() for camera in components.cameras}
        self._uncounted_since_s = self.started_s
        self._clock_times_set = 0
        self._lead_in: deque[LinkChunk] = deque()

    def tick(self) -> None:
        """Take whatever has come, and count each camera's newest frame."""
        self._check_threads()
        self.components.backends.poll()
        self._read_link()
        arrivals = {}
        for camera in self.components.cameras:
            if frames := self._take_frames(camera, camera.drain()):
                arrivals[camera] = frames
        if arrivals:
            self._count(arrivals)
            self._read_link()  # the detector may have taken a while

    def finish(self) -> None:
        """End the survey that is being counted."""
        if not self.survey:
            return
        self.survey.finish()
        report = self.survey.report
        self.survey = None
        self._uncounted_since_s = self.now()
        log.info(
            tr(
                "survey {id} ended: {crabs} crabs on {area_m2:.1f} m2",
                id=report.survey_id,
                crabs=report.crabs_seen,
                area_m2=report.area_viewed_m2,
            )
        )

    def _check_threads(self) -> None:
        components = self.components
        workers: list[Any] = [components.link, components.store_writer, components.recorder, components.supervisor]
        if components.feeding:
            workers += [components.feeding, components.feeding.store_writer]
        for worker in (*workers, *components.cameras):
            if worker and not worker.thread.is_alive():
                message = tr("the {name} thread has died; see the log", name=worker.thread.name)
                raise CrabmapError(Code.LOOP_FAILED, message)

    def _read_link(self) -> None:
        for chunk in self.components.link.drain():
            for received in chunk.readings:
                self.clock.update(received)
                if isinstance(received.reading, Fix | NoFix):
                    self.last_fix = received
                if isinstance(received.reading, Fix) and is_usable(received.reading):
                    self.preview.add_fix(received.reading)
            self._lead_in.append(chunk)
            while chunk.arrival_s - self._lead_in[0].arrival_s > _LEAD_IN_S:
                self._lead_in.popleft()
            if self.clock.offset_s is None:
                continue
            survey = self.survey
            if (
                survey
                and self.clock.times_set == self._clock_times_set
                and survey.detector is self.components.backends.detector
            ):
                self._pass_on(chunk.shifted(self.clock.offset_s))
            else:
                self._begin_survey(self.clock.offset_s)

    def _begin_survey(self, offset_s: float) -> None:
        """A survey has one clock and one back end, so a change of either begins another."""
        self.finish()
        components = self.components
        start_s = self._uncounted_since_s + offset_s
        settings = self._settings | ({"fallback": components.backends.fallback} if components.backends.fallback else {})
        cameras = [camera.settings for camera in components.cameras]
        self.survey = LiveSurvey(
            cameras, settings, components.backends.detector, start_s, self._db, components.store_writer
        )
        self._clock_times_set = self.clock.times_set
        log.info(
            tr(
                "survey {id} began at {time}, on {backend}",
                id=self.survey.report.survey_id,
                time=iso_utc(start_s),
                backend=self.survey.detector.backend.name,
            )
        )
        if components.recorder:
            components.recorder.begin(self.survey.manifest)
        for chunk in self._lead_in:
            self._pass_on(chunk.shifted(offset_s))
        for camera in cameras:  # the wait for the first fix is a gap too
            for time_s in (start_s, self.now() + offset_s - camera.latency_s - _MISS_AGE_S):
                self.survey.add(MissedFrame(camera.name, time_s, GapCause.NO_FIX))

    def _take_frames(self, camera: LiveCamera, captures: list[CapturedFrame]) -> list[Frame]:
        """Returns the frames that can be counted."""
        name = camera.settings.name
        now_s = self.now()
        fault = camera.fault
        stats = self.camera_stats[name]
        offset_s = self.clock.offset_s
        stats.captures_s += [capture.capture_s for capture in captures]
        if captures:
            self.preview.add_picture(name, now_s, captures[-1].bgr)
        if self.survey is None or offset_s is None:
            return []
        if not captures and fault and now_s - stats.missed_s >= _MISS_EVERY_S:
            stats.missed_s = now_s
            self._pass_on(MissedFrame(name, now_s + offset_s - camera.settings.latency_s - _MISS_AGE_S, fault.cause))
        frames = [Frame(name, capture.capture_s + offset_s, capture.bgr) for capture in captures]
        for frame in frames:
            self._record(frame)
        return frames

    def _count(self, arrivals: dict[LiveCamera, list[Frame]]) -> None:
        survey = self.survey
        assert survey
        for name, observation in survey.count(list(arrivals.values())).items():
            assert observation.picture is not None
            self.preview.add_picture(name, self.now(), observation.picture, observation.crabs)
        if survey.error and survey.finder.consecutive_failures >= _FAILURES_TO_LEAVE_GPU:
            self.components.backends.give_up_gpu(survey.error)
        for camera in arrivals:
            stats = self.camera_stats[camera.settings.name]
            now_s = self.now()
            stats.delay_s = now_s - stats.captures_s[-1]
            stats.counts_s.append(stats.captures_s[-1])
            if survey.is_frozen(camera.settings.name) and now_s - stats.unfrozen_s > _UNFREEZE_EVERY_S:
                stats.unfrozen_s = now_s
                camera.unfreeze()

    def _pass_on(self, event: LinkChunk | MissedFrame) -> None:
        assert self.survey
        self._record(event)
        self.survey.add(event)

    def _record(self, event: Event) -> None:
        if self.components.recorder:
            self.components.recorder.add(event)
