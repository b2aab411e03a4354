"""Running the pipeline over videos and a receiver's log, and storing the survey."""

import math
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from crabcore.progress import Progress, silent
from crabcore.translation import tr
from edge.camera.settings import CameraSettings
from edge.detect.detector import Detector
from edge.media.video import Video
from edge.nav.pose import MAX_FIX_GAP_S
from edge.pipeline import Frame, Pipeline
from edge.survey.annotated_video import check_video_output
from edge.survey.build import build_pipeline
from edge.survey.report import SurveyReport, store_survey, survey_by
from edge.survey.survey_video import SurveyVideo
from firmware_bridge.readings import Reading
from firmware_bridge.tracks import TrackFile
from maps.records import Footage, Record
from maps.store.database import check_writable
from maps.store.location import Db

_BATCH_SPAN_S = 0.2


@dataclass(frozen=True)
class CameraVideo:
    """One camera's video, with the time at which it starts."""

    camera: CameraSettings
    video: Video
    start_s: float
    most_frames: int | None = None

    @property
    def end_s(self) -> float:
        return self.start_s + (self.most_frames / self.video.fps if self.most_frames else self.video.duration_s)

    def frames(self) -> Iterator[tuple[float, np.ndarray]]:
        """Every frame, with its time in UTC."""
        return ((self.start_s + time_s, bgr) for time_s, bgr in self.video.frames(most=self.most_frames))


class _FramePrefetcher:
    """A video's next frame to be counted, which another thread decodes while the one before is counted."""

    def __init__(self, source: CameraVideo, pipeline: Pipeline, pool: Executor) -> None:
        self._source = source
        self._pipeline = pipeline
        self._pool = pool
        self._due_s = -math.inf
        self._frames = source.video.frames(lambda time_s: source.start_s + time_s >= self._due_s, source.most_frames)
        self.next = pool.submit(self._decode)

    def move_past(self, frame: Frame) -> None:
        self._due_s = self._pipeline.due_after(frame)
        self.next = self._pool.submit(self._decode)

    def _decode(self) -> Frame | None:
        name = self._source.camera.name
        for time_s, bgr in self._frames:
            return self._pipeline.prepare(Frame(name, self._source.start_s + time_s, bgr))
        return None


def replay(
    sources: Sequence[CameraVideo],
    log: TrackFile,
    detector: Detector,
    db: Db,
    boat: str,
    settings: dict[str, Any],
    progress: Progress = silent,
    annotated: Path | None = None,
    language: str | None = None,
) -> SurveyReport:
    """The survey is stored whole once the last frame is counted. Until then the store is not touched.

    The `annotated` video is written after that, in `language`.
    """
    check_writable(db)
    check_video_output(annotated, *(path for source in sources for path in (source.video.path, *source.video.files)))
    cameras = [source.camera for source in sources]
    video = SurveyVideo(cameras) if annotated else None
    pipeline = build_pipeline(cameras, detector, notes=video.notes if video else None)
    footage = [
        Footage(source.camera.name, source.video.fingerprint(), source.start_s, source.end_s) for source in sources
    ]
    survey = survey_by(detector, boat, settings, footage)
    records = counted(pipeline, sources, log.readings(), progress)
    report = store_survey(survey, map(video.keep, records) if video else records, pipeline, detector, db)
    if video and annotated:
        films = {source.camera.name: (source.frames(), source.video.fps) for source in sources}
        video.write(annotated, survey, films, language, progress)
    return report


def counted(
    pipeline: Pipeline, sources: Sequence[CameraVideo], readings: Iterable[Reading], progress: Progress = silent
) -> Iterator[Record]:
    """The same records as if the pipeline were handed every frame."""
    start_s = min(source.start_s for source in sources)
    end_s = max(source.end_s for source in sources)
    margin_s = 2 * MAX_FIX_GAP_S
    readings = (reading for reading in readings if start_s - margin_s < reading.time_s < end_s + margin_s)
    reading = next(readings, None)
    with ThreadPoolExecutor(len(sources), "decoder") as pool:
        prefetchers = [_FramePrefetcher(source, pipeline, pool) for source in sources]
        while waiting := {prefetcher: frame for prefetcher in prefetchers if (frame := prefetcher.next.result())}:
            time_s = min(frame.time_s for frame in waiting.values())
            batch = {
                prefetcher: frame for prefetcher, frame in waiting.items() if frame.time_s < time_s + _BATCH_SPAN_S
            }
            for prefetcher, frame in batch.items():
                prefetcher.move_past(frame)
            due = []
            while reading and reading.time_s <= time_s + _BATCH_SPAN_S + MAX_FIX_GAP_S:
                due.append(reading)
                reading = next(readings, None)
            yield from pipeline.step(batch.values(), due)
            progress(tr("Counting"), (time_s - start_s) / (end_s - start_s))
    yield from pipeline.finish()
