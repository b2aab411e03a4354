"""Replaying videos with a track."""

from collections.abc import Sequence
from datetime import datetime
from itertools import combinations
from os import PathLike
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

import edge.survey.replay
from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from crabcore.translation import tr
from crabmap.settings import Settings, load_settings
from crabmap.wiring.models import backends_for_replay, model_of
from crabmap.wiring.recordings import AnyPath
from edge.detect.model_file import load_model
from edge.media import images
from edge.media.video import Video
from edge.survey.report import SurveyReport
from edge.survey.start import check_shared_time, first_fix_s
from firmware_bridge.tracks import open_track

Start = str | datetime


def replay(
    videos: AnyPath | Sequence[AnyPath],
    *,
    gps: AnyPath,
    start: Start | Sequence[Start],
    config: AnyPath,
    db: AnyPath,
    model: AnyPath | None = None,
    progress: Progress = silent,
) -> SurveyReport:
    """Count the crabs in one video per camera, and store the survey, as `crabmap replay` does.

    Args:
        videos: One video for each camera, in the order of the settings.
        gps: The receiver's NMEA log.
        start: When a video begins: "first-fix", a time such as "2026-06-01T21:00:00+08:00", or a `datetime` with a
            zone. Give one for all the videos, or one for each.
        config: The boat's settings file.
        db: The store: a file, or a PostgreSQL URL. It is made if need be.
        model: A model file, or a starter's name. By default it is the model of the settings.
        progress: Called as the work goes on.

    Returns:
        The stored survey's id, its count and area, and the time that could not be counted.

    Raises:
        CrabmapError: If a file cannot be used, or the video and the log share no time. The store is then unchanged.
        OSError: If a file cannot be read.
    """
    settings = load_settings(Path(config))
    paths = [Path(videos)] if isinstance(videos, str | PathLike) else [Path(video) for video in videos]
    starts = [start] if isinstance(start, str | datetime) else list(start)
    _check_videos(paths, len(starts), settings, config)

    starts_s = [_start_s(each) for each in starts]
    if len(starts_s) == 1:
        starts_s *= len(paths)
    known_start_s = next(filter(None, starts_s), None)  # which dates a log that has no date
    log = open_track(Path(gps), known_start_s, progress)
    camera_videos = []
    for camera, path, start_s in zip(settings.camera, paths, starts_s, strict=True):
        video = Video(path)
        video_start_s = first_fix_s(log) if start_s is None else start_s
        camera_videos.append(edge.survey.replay.CameraVideo(camera, video, video_start_s))
    check_shared_time(camera_videos, log, progress)
    chosen = load_model(model) if model else model_of(settings, Path(config))
    with backends_for_replay(chosen, settings.detector, Path(config)) as backends:
        return edge.survey.replay.replay(
            camera_videos, log, backends.detector, db, settings.boat.name, settings.model_dump(), progress
        )


def _check_videos(paths: list[Path], start_count: int, settings: Settings, config: AnyPath) -> None:
    if len(paths) != len(settings.camera):
        names = ", ".join(camera.name for camera in settings.camera)
        values = {"config": config, "names": names, "count": len(paths)}
        message = tr("give one video for each camera in {config} ({names}), not {count}", **values)
        raise CrabmapError(Code.OPTION_INVALID, message)
    if start_count not in (1, len(paths)):
        message = tr("give one start, or one for each video, not {count}", count=start_count)
        raise CrabmapError(Code.OPTION_INVALID, message)
    if any(a.samefile(b) for a, b in combinations(paths, 2)):
        raise CrabmapError(Code.OPTION_INVALID, tr("{path} is given for both cameras", path=paths[0]))
    for path in paths:
        if images.is_image(path):
            raise CrabmapError(Code.MEDIA_UNREADABLE, tr("{path} is a still picture, not a video", path=path))


def _start_s(start: Start) -> float | None:
    """A video's start in seconds since 1970, or None for the log's first fix."""
    text = start.isoformat() if isinstance(start, datetime) else start.strip()
    if text.lower() == "first-fix":
        return None
    try:
        moment = TypeAdapter(datetime).validate_python(text.replace("/", "-"))
    except ValidationError:
        moment = None
    if moment is None or not 2000 <= moment.year < 2100:
        message = tr("the start {text!r} is neither first-fix nor a time such as 2026-06-01T21:00:00+08:00", text=text)
        raise CrabmapError(Code.OPTION_INVALID, message)
    if moment.tzinfo is None:
        message = tr("the start {text!r} has no time zone; add Z for UTC, or an offset such as +08:00", text=text)
        raise CrabmapError(Code.OPTION_INVALID, message)
    return moment.timestamp()
