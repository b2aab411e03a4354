"""What a replay, a recording's replay and a live survey share: the survey, and the report of it."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edge.detect.detector import Detector
from edge.pipeline import Pipeline
from edge.survey.video_start import VideoStart
from maps.records import Effort, Footage, Record, Survey
from maps.store.database import writing
from maps.store.location import Db
from maps.store.spool import spooled
from maps.store.write import add_survey


@dataclass
class SurveyReport:
    """The totals of one survey, as it was counted and stored."""

    survey_id: str
    model_path: Path
    crabs_seen: int = 0
    area_viewed_m2: float = 0.0
    gaps_s: dict[tuple[str, str], float] = field(default_factory=dict)
    """Seconds without effort, by camera and cause."""
    contradictions: list[str] = field(default_factory=list)
    superseded: list[str] = field(default_factory=list)
    starts: list[VideoStart] = field(default_factory=list)
    """For a replay of videos: when each was taken to begin, and on what grounds."""

    def tally(self, record: Record) -> Record:
        if isinstance(record, Effort):
            self.crabs_seen += len(record.sightings)
            self.area_viewed_m2 += record.area_m2
        else:
            key = (record.camera, record.cause.value)
            self.gaps_s[key] = self.gaps_s.get(key, 0.0) + record.end_s - record.start_s
        return record


def survey_by(
    detector: Detector, boat: str, settings: dict[str, Any], footage: list[Footage], id: str | None = None
) -> Survey:
    model = detector.model
    return Survey(
        id or str(uuid.uuid4()),
        boat,
        min(each.start_s for each in footage),
        model.sha256,
        detector.threshold,
        detector.backend.name,
        settings,
        footage,
        model_name=model.starter_name or model.path.name,
        model_is_starter=model.is_starter,
    )


def store_survey(
    survey: Survey, records: Iterator[Record], pipeline: Pipeline, detector: Detector, db: Db
) -> SurveyReport:
    """`records` come from `pipeline`, and are run to their end before the store is opened."""
    report = SurveyReport(survey.id, detector.model.path)
    with spooled(map(report.tally, records), db) as rows, writing(db) as connection:
        report.superseded = add_survey(connection, survey, rows)
    report.contradictions = pipeline.contradictions()
    return report
