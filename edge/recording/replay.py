"""Counting a recording again. The result replaces the earlier count only where the recording covers it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from crabcore.progress import Progress, silent
from edge.camera.settings import CameraSettings
from edge.detect.detector import Detector
from edge.recording.read import Recording
from edge.survey.build import build_pipeline
from edge.survey.live_pipeline import LivePipeline
from edge.survey.report import SurveyReport, store_survey, survey_by
from maps.records import Footage, Record, live_fingerprint
from maps.store.database import check_writable
from maps.store.location import Db
from maps.store.supersede import within


def replay_recording(
    recording: Recording,
    cameras: Sequence[CameraSettings],
    detector: Detector,
    db: Db,
    settings: dict[str, Any],
    progress: Progress = silent,
    annotated: Path | None = None,
) -> SurveyReport | None:
    """None for a recording that covers no whole second, such as one that was cut off as it began."""
    check_writable(db)
    manifest = recording.manifest
    spans_s = recording.spans_s(progress)
    if not spans_s:
        return None
    footage = [
        Footage(camera, live_fingerprint(manifest.survey_id, camera), spans[0][0], spans[-1][1], spans)
        for camera, spans in spans_s.items()
    ]
    survey = survey_by(detector, manifest.boat, settings, footage)
    live_pipeline = LivePipeline(build_pipeline(cameras, detector))

    def counted() -> Iterator[Record]:
        for event in recording.events(progress):
            yield from live_pipeline.add(event)
        yield from live_pipeline.finish()

    covered = (each for each in counted() if within(spans_s.get(each.camera, []), each.start_s, each.end_s))
    return store_survey(survey, covered, live_pipeline.pipeline, detector, db)
