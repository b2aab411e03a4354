"""Counting a recording again. The result replaces the earlier count only where the recording covers it."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from crabcore.progress import Progress, silent
from edge.camera.settings import CameraSettings
from edge.detect.detector import Detector
from edge.recording.read import RecordedCamera, Recording
from edge.survey.annotated_video import check_video_output
from edge.survey.build import build_pipeline
from edge.survey.live_pipeline import LivePipeline
from edge.survey.report import SurveyReport, store_survey, survey_by
from edge.survey.survey_video import SurveyVideo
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
    language: str | None = None,
) -> SurveyReport | None:
    """None for a recording that covers no whole second, such as one that was cut off as it began."""
    check_writable(db)
    check_video_output(annotated)
    manifest = recording.manifest
    spans_s = recording.spans_s(progress)
    if not spans_s:
        return None
    footage = [
        Footage(camera, live_fingerprint(manifest.survey_id, camera), spans[0][0], spans[-1][1], spans)
        for camera, spans in spans_s.items()
    ]
    survey = survey_by(detector, manifest.boat, settings, footage)
    video = SurveyVideo(cameras) if annotated else None
    live_pipeline = LivePipeline(build_pipeline(cameras, detector, notes=video.notes if video else None))

    def counted() -> Iterator[Record]:
        for event in recording.events(progress):
            yield from live_pipeline.add(event)
        yield from live_pipeline.finish()

    covered = (each for each in counted() if within(spans_s.get(each.camera, []), each.start_s, each.end_s))
    report = store_survey(survey, map(video.keep, covered) if video else covered, live_pipeline.pipeline, detector, db)
    if video and annotated:
        films = {camera.name: (_frames(recording, camera.name), camera.max_fps) for camera in cameras}
        video.write(annotated, survey, films, language, progress)
    return report


def _frames(recording: Recording, camera: str) -> Iterator[tuple[float, np.ndarray]]:
    """One camera's frames, with their times in UTC. As in the count, one that is out of order is dropped."""
    last_s = -math.inf
    for time_s, bgr in RecordedCamera(recording, camera).frames():
        if time_s > last_s:
            last_s = time_s
            yield recording.manifest.start_s + time_s, bgr
