"""One live survey: from the moment that the clock is set until it or the detector changes."""

import math
import uuid
from dataclasses import replace
from typing import Any

from crabcore import VERSION
from edge.camera.settings import CameraSettings
from edge.count.conditions import ViewingConditions
from edge.count.observation import FrameObservation
from edge.detect.detector import Detector
from edge.live.guard import DetectorFailed, GuardedFinder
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


class LiveSurvey:
    """A survey that is being counted live, and stored as it grows.

    `settings` is the settings file as it is to be stored.
    """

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
        self.finder = GuardedFinder(detector.crab_stream())
        self.last: dict[str, Record] = {}
        """Each camera's latest row."""
        self._survey = SurveyAppender(db, survey)
        self._store_writer = store_writer
        self._pipeline = build_pipeline(cameras, detector, finder=self.finder)
        self._live_pipeline = LivePipeline(self._pipeline)
        self._counted_s = {each.name: math.inf for each in cameras}

    @property
    def error(self) -> str | None:
        """The detector's or the verifier's error, if it failed when it last ran."""
        return self.finder.error

    def add(self, *events: Event) -> None:
        self._store(self._live_pipeline.add(*events))

    def count(self, arrivals: list[list[Frame]]) -> dict[str, FrameObservation]:
        """Count the newest of each camera's new frames, as one batch, and return those that were searched."""
        newest = []
        for *passed_over, frame in arrivals:
            slow = passed_over and frame.time_s - self._counted_s[frame.camera] > _SLOW_AFTER_S
            newest.append(replace(frame, missed=GapCause.SLOW_DETECTOR) if slow else frame)
            self._counted_s[frame.camera] = frame.time_s
        try:
            self.add(*newest)
        except DetectorFailed:
            self.add(*(MissedFrame(frame.camera, frame.time_s, GapCause.FAILED_DETECTOR) for frame in newest))
        searched = {}
        for frame in newest:
            observation = self._pipeline.latest_observation(frame.camera)
            if observation and observation.time_s == frame.time_s:
                searched[frame.camera] = observation
        return searched

    def finish(self) -> None:
        self._store(self._live_pipeline.finish())

    def contradictions(self) -> list[str]:
        return self._pipeline.contradictions()

    def conditions(self, camera: str) -> ViewingConditions | None:
        return self._pipeline.conditions(camera)

    def is_frozen(self, camera: str) -> bool:
        last = self.last.get(camera)
        return isinstance(last, Gap) and last.cause is GapCause.STUCK_CAMERA

    def _store(self, records: list[Record]) -> None:
        for record in records:
            self.report.tally(record)
            self.last[record.camera] = record
        self._store_writer.add(self._survey, records)
