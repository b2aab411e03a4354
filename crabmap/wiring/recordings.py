"""Replaying the boat's own recordings."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.languages import check_language
from crabcore.progress import Progress, silent
from crabcore.translation import tr
from crabmap.settings import Settings, load_settings
from crabmap.wiring.models import backends_for_replay, model_of
from edge.camera.settings import CameraSettings
from edge.detect.model_file import STARTERS, ModelFile, load_model
from edge.detect.settings import DetectorSettings
from edge.recording.format import recordings_and_remains_in
from edge.recording.read import Recording
from edge.recording.replay import replay_recording
from edge.survey.annotated_video import check_video_output
from edge.survey.report import SurveyReport

AnyPath = str | PathLike[str]


@dataclass(frozen=True)
class _Job:
    """A recording, and what it is to be counted with."""

    recording: Recording
    cameras: Sequence[CameraSettings]
    stored_settings: dict[str, Any]
    model: ModelFile
    detector: DetectorSettings


def _warn(message: str) -> None:
    warnings.warn(str(message), stacklevel=2)


def replay_recordings(
    *folders: AnyPath,
    db: AnyPath,
    config: AnyPath | None = None,
    model: AnyPath | None = None,
    progress: Progress = silent,
    on_skip: Callable[[str], None] = _warn,
    video: AnyPath | None = None,
    language: str | None = None,
) -> list[SurveyReport]:
    """Count the boat's own recordings again, and store a survey for each.

    Args:
        *folders: Recordings, or folders of them.
        db: The store: a file, or a PostgreSQL URL. It is made if need be.
        config: A settings file, in place of the settings that each was made with.
        model: A model file, or a starter's name. By default it is the model of `config`, or else the starter that
            each was counted with.
        progress: Called as the work goes on.
        on_skip: Called with a message that names each recording that is too damaged to count. The rest are still
            counted. By default it is a warning. Where only one recording is given, its damage is an error.
        video: An MP4 to write, of what was counted. It is refused for more than one recording.
        language: "en" or "zh", for that video. None is English.

    Returns:
        A report for each recording that has a whole second with both pictures and a fix.

    Raises:
        CrabmapError: If a folder holds no usable recording, `config` lacks one of its cameras, or it was counted
            with a model that is not a starter and no model is given.
        OSError: If a file cannot be read.
    """
    paths = [path for folder in folders for path in _find_recordings(Path(folder))]
    config_path = None if config is None else Path(config)
    video_path = None if video is None else Path(video)
    if video_path and len(paths) > 1:
        message = tr("a video shows one recording, and there are {count}; name one of them", count=len(paths))
        raise CrabmapError(Code.OPTION_INVALID, message)
    check_video_output(video_path, *(Path(each) for each in (db, config, model) if each))
    check_language(language)
    settings = load_settings(config_path) if config_path else None
    chosen_model = None
    if model:
        chosen_model = load_model(model)
    elif settings and config_path:
        chosen_model = model_of(settings, config_path)
    starters = {} if chosen_model else {each.sha256: each for each in map(load_model, STARTERS)}

    @contextmanager
    def skipped_if_unusable() -> Iterator[None]:
        try:
            yield
        except CrabmapError as error:
            if error.code != Code.RECORDING_UNUSABLE or len(paths) == 1:
                raise
            on_skip(tr("Skipped a recording: {cause}", cause=error))

    # Every recording is checked before any is counted.
    recordings = []
    for path in paths:
        with skipped_if_unusable():
            recordings.append(Recording(path))
    jobs = []
    for recording in recordings:
        job_model = chosen_model or _starter_for(recording, starters)
        if settings and config_path:
            jobs.append(_job_by_settings(recording, job_model, settings, config_path))
        else:
            jobs.append(_job_as_recorded(recording, job_model))

    reports = []
    for job in jobs:
        with skipped_if_unusable():
            reports.append(_count(job, db, config_path, progress, video_path, language))
    if not reports:
        raise _nothing_to_count(Path(folders[0]))
    return reports


def _count(
    job: _Job, db: AnyPath, config: Path | None, progress: Progress, video: Path | None, language: str | None
) -> SurveyReport:
    with backends_for_replay(job.model, job.detector, config) as backends:
        report = replay_recording(
            job.recording,
            job.cameras,
            backends.detector,
            db,
            job.stored_settings,
            progress,
            annotated=video,
            language=language,
        )
    if not report:
        raise _nothing_to_count(job.recording.folder)
    return report


def _nothing_to_count(folder: Path) -> CrabmapError:
    message = tr("{folder} holds no whole second with both pictures and a fix", folder=folder)
    return CrabmapError(Code.RECORDING_UNUSABLE, message)


def _find_recordings(folder: Path) -> list[Path]:
    found = recordings_and_remains_in(folder)
    if not found:
        message = tr("{folder} is neither a recording nor a folder of them; for videos, name each file", folder=folder)
        raise CrabmapError(Code.RECORDING_UNUSABLE, message)
    return found


def _starter_for(recording: Recording, starters: dict[str, ModelFile]) -> ModelFile:
    """The starter that counted it, or today's if that one is no longer shipped. `starters` is by SHA-256."""
    if not recording.manifest.model_is_starter:
        message = tr("{folder} was not counted with the starter; give --model or --config", folder=recording.folder)
        raise CrabmapError(Code.RECORDING_UNUSABLE, message)
    return starters.get(recording.manifest.model_sha256) or load_model()


def _job_by_settings(recording: Recording, model: ModelFile, settings: Settings, config: Path) -> _Job:
    cameras = [each for each in settings.camera if each.name in recording.cameras]
    if len(cameras) < len(recording.cameras):
        values = {"config": config, "folder": recording.folder, "cameras": ", ".join(recording.cameras)}
        message = tr("{config} lacks a camera of {folder}, which has {cameras}", **values)
        raise CrabmapError(Code.RECORDING_UNUSABLE, message)
    return _Job(recording, cameras, settings.model_dump(), model, settings.detector)


def _job_as_recorded(recording: Recording, model: ModelFile) -> _Job:
    manifest = recording.manifest
    stored_settings = {key: value for key, value in manifest.settings.items() if key != "fallback"}
    confidence = None
    if model.sha256 == manifest.model_sha256:  # a confidence that was set for one model means nothing to another
        confidence = stored_settings.get("detector", {}).get("confidence")
    return _Job(recording, manifest.cameras, stored_settings, model, DetectorSettings(confidence=confidence))
