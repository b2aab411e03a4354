"""One live survey: from the moment that the clock is set until it or the detector changes."""

import math
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from crabcore import VERSION
from edge.camera.settings import CameraSettings
from edge.count.conditions import ViewingConditions
from edge.detect.backends import Backend
from edge.detect.detections import Detections, FindAll
from edge.detect.detector import Detector
from edge.detect.inference import require_finite
from edge.detect.verifier import Proposals, VerifierFailed
from edge.pipeline import Frame, MissedFrame
from edge.recording.format import Manifest
from edge.survey.build import build_pipeline
from edge.survey.live_pipeline import Event, LivePipeline
from edge.survey.report import SurveyReport, survey_by
from maps.records import Footage, Gap, GapCause, Record, live_fingerprint
from maps.store.appender import SurveyAppender
from maps.store.location import Db
from maps.store.writer import StoreWriter

_SLOW_AFTER_S = 1.0
"""Between the frames that are counted. At a boat's speed, bottom then passes unseen."""


class _DetectorError(Exception):
    pass


class _Guard:
    """One stage's failures."""

    def __init__(self, raised: type[Exception]) -> None:
        self._raised = raised
        self.error: str | None = None
        """That of its last run."""
        self.failures = 0
        """In a row."""

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # back ends' errors share no narrower base
            self.error, self.failures = " ".join(str(error).split()), self.failures + 1
            raise self._raised from error
        self.error = None
        self.failures = 0


class _GuardedBackend:
    def __init__(self, backend: Backend, guard: _Guard) -> None:
        self.name = backend.name
        self._backend = backend
        self._guard = guard

    def infer(self, pictures: np.ndarray) -> np.ndarray:
        with self._guard.running():
            return require_finite(self._backend.infer(pictures))


class LiveSurvey:
    """`settings` is the settings file as it is to be stored."""

    def __init__(
        self,
        cameras: list[CameraSettings],
        settings: dict[str, Any],
        detector: Detector,
        start_s: float,
        db: Db,
        store_writer: StoreWriter,
    ) -> None:
        id = str(uuid.uuid4())
        boat = settings["boat"]["name"]
        model = detector.model
        footage = [Footage(each.name, live_fingerprint(id, each.name), start_s, start_s) for each in cameras]
        survey = survey_by(detector, boat, settings, footage, id)
        self.manifest = Manifest(
            survey_id=id,
            boat=boat,
            start_s=start_s,
            cameras=cameras,
            system_id=settings["gps"]["system_id"],
            model_sha256=model.sha256,
            model_is_starter=model.is_starter,
            settings=settings,
            software=VERSION,
        )
        self.detector = detector
        self.report = SurveyReport(id, model.path)
        self._detecting = _Guard(_DetectorError)
        self._verifying = _Guard(VerifierFailed)
        self.last: dict[str, Record] = {}
        """Each camera's latest row."""
        self.searched: dict[str, tuple[np.ndarray, Detections]] = {}
        """Each camera's latest picture as the detector had it, with its crabs."""
        self._survey = SurveyAppender(db, survey)
        self._store_writer = store_writer
        self._pipeline = LivePipeline(build_pipeline(cameras, detector, find=self._finder()))
        self._counted_s = {each.name: math.inf for each in cameras}

    @property
    def error(self) -> str | None:
        """The detector's or the verifier's, if it failed when it last ran."""
        return self._detecting.error or self._verifying.error

    @property
    def failures(self) -> int:
        """In a row."""
        return max(self._detecting.failures, self._verifying.failures)

    def add(self, *events: Event) -> None:
        self._keep(self._pipeline.add(*events))

    def count(self, arrivals: list[list[Frame]]) -> None:
        """Each camera's frames since the last call. The newest of each are counted, as one batch."""
        newest = []
        for *passed_over, frame in arrivals:
            slow = passed_over and frame.time_s - self._counted_s[frame.camera] > _SLOW_AFTER_S
            newest.append(replace(frame, missed=GapCause.SLOW_DETECTOR) if slow else frame)
            self._counted_s[frame.camera] = frame.time_s
        try:
            self.add(*newest)
        except _DetectorError:
            self.add(*(MissedFrame(frame.camera, frame.time_s, GapCause.FAILED_DETECTOR) for frame in newest))

    def finish(self) -> None:
        self._keep(self._pipeline.finish())

    def contradictions(self) -> list[str]:
        return self._pipeline.pipeline.contradictions()

    def conditions(self, camera: str) -> ViewingConditions | None:
        return self._pipeline.pipeline.conditions(camera)

    def is_frozen(self, camera: str) -> bool:
        return isinstance(last := self.last.get(camera), Gap) and last.cause is GapCause.STUCK_CAMERA

    def _keep(self, records: list[Record]) -> None:
        self.last |= {record.camera: self.report.tally(record) for record in records}
        self._store_writer.add(self._survey, records)

    def _finder(self) -> FindAll:
        find = self.detector.crab_finder()

        def guarded(frames: Mapping[str, np.ndarray]) -> list[Detections]:
            with self._detecting.running():
                found = list(map(self._guarded, find(frames)))
            self.searched |= zip(frames, zip(frames.values(), found, strict=True), strict=True)
            return found

        return guarded

    def _guarded(self, found: Detections) -> Detections:
        if not isinstance(found, Proposals):
            return found
        backend = _GuardedBackend(found.verifier.backend, self._verifying)
        return replace(found, verifier=replace(found.verifier, backend=backend))
