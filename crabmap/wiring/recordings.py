"""Replaying the boat's own recordings."""

from os import PathLike
from pathlib import Path

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from crabcore.translation import tr
from crabmap.settings import load_settings
from crabmap.wiring.models import backends_for_replay, model_of
from edge.detect.model_file import STARTERS, load_model
from edge.detect.settings import DetectorSettings
from edge.recording.format import recordings_in
from edge.recording.read import Recording
from edge.recording.replay import replay_recording
from edge.survey.report import SurveyReport

AnyPath = str | PathLike[str]


def replay_recordings(
    *folders: AnyPath,
    db: AnyPath,
    config: AnyPath | None = None,
    model: AnyPath | None = None,
    progress: Progress = silent,
) -> list[SurveyReport]:
    """Count recordings, or folders of them, again. `config` replaces the settings that they were made with."""
    settings = None if config is None else load_settings(Path(config))
    chosen = load_model(model) if model else model_of(settings, Path(config)) if settings and config else None
    starters = {} if chosen else {each.sha256: each for each in map(load_model, STARTERS)}
    jobs = []
    for recording in (Recording(path) for folder in folders for path in _found(Path(folder))):
        manifest = recording.manifest
        if not chosen and not manifest.model_is_starter:
            raise CrabmapError(
                Code.RECORDING_UNUSABLE,
                tr("{folder} was not counted with the starter; give --model or --config", folder=recording.folder),
            )
        cameras = [each for each in settings.camera if each.name in recording.cameras] if settings else manifest.cameras
        if len(cameras) < len(recording.cameras):
            raise CrabmapError(
                Code.RECORDING_UNUSABLE,
                tr(
                    "{config} lacks a camera of {folder}, which has {cameras}",
                    config=config,
                    folder=recording.folder,
                    cameras=", ".join(recording.cameras),
                ),
            )
        stored = settings.model_dump() if settings else {k: v for k, v in manifest.settings.items() if k != "fallback"}
        counting = chosen or starters.get(manifest.model_sha256) or load_model()
        # A confidence that was set for one model means nothing to another.
        same_model = settings or counting.sha256 == manifest.model_sha256
        confidence = stored.get("detector", {}).get("confidence") if same_model else None
        detector = settings.detector if settings else DetectorSettings(confidence=confidence)
        jobs.append((recording, cameras, stored, counting, detector))
    reports = []
    for recording, cameras, stored, counting, detector in jobs:
        with backends_for_replay(counting, detector, Path(config) if config else None) as backends:
            reports.append(replay_recording(recording, cameras, backends.detector, db, stored, progress))
    if not any(reports):
        raise CrabmapError(
            Code.RECORDING_UNUSABLE,
            tr("{folders} holds no whole second with both pictures and a fix", folders=folders[0]),
        )
    return list(filter(None, reports))


def _found(folder: Path) -> list[Path]:
    if not (found := recordings_in(folder)):
        raise CrabmapError(
            Code.RECORDING_UNUSABLE,
            tr("{folder} is neither a recording nor a folder of them; for videos, name each file", folder=folder),
        )
    return found
