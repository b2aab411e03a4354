"""Replaying videos with a track."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import combinations
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

import edge.survey.replay
from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.languages import check_language
from crabcore.progress import Progress, silent
from crabcore.translation import tr
from crabmap.settings import Settings, load_settings
from crabmap.wiring.models import backends_for_replay, model_of
from crabmap.wiring.recordings import AnyPath
from edge.detect.model_file import load_model
from edge.media import images
from edge.media.video import Video, are_chapters
from edge.survey.annotated_video import check_video_output
from edge.survey.report import SurveyReport
from edge.survey.start import UnplacedVideo, check_shared_time, first_fix_s, place_videos
from edge.survey.video_start import StartBasis, VideoStart
from firmware_bridge.tracks import open_track
from maps.store.database import check_writable

Start = str | datetime
_AUTO = "auto"
_FIRST_FIX = "first-fix"


def replay(
    videos: AnyPath | Sequence[AnyPath],
    *,
    gps: AnyPath,
    start: Start | Sequence[Start] = "auto",
    config: AnyPath,
    db: AnyPath,
    model: AnyPath | None = None,
    fps: float | Sequence[float] | None = None,
    trust_start: bool = False,
    video: AnyPath | None = None,
    language: str | None = None,
    progress: Progress = silent,
) -> SurveyReport:
    """Count the crabs in one video per camera, and store the survey, as `crabmap replay` does.

    Args:
        videos: One video for each camera, in the order of the settings. A folder is one camera's chapters.
        gps: The boat's track: an NMEA log, GPX, CSV, or an autopilot's log.
        start: When a video begins. "auto" finds that from the turns and stops in its pictures. Otherwise it is
            "first-fix", a time such as "2026-06-01T21:00:00+08:00", or a `datetime` with a zone, and the pictures
            check it. Give one for all the videos, or one for each.
        config: The boat's settings file.
        db: The store: a file, or a PostgreSQL URL. It is made if need be.
        model: A model file, or a starter's name. By default it is the model of the settings.
        fps: Frames per real second, where a video's own rate is missing or wrong, as in a time-lapse. Give one for
            all the videos, or one for each.
        trust_start: Take the given start and the rate as they are, whatever the pictures show.
        video: An MP4 to write, which shows what was counted.
        language: "en" or "zh", for that video. None is English.
        progress: Called as the work goes on.

    Returns:
        The stored survey's id, its count and area, the time that could not be counted, and each video's start.

    Raises:
        CrabmapError: If a file cannot be used, a start cannot be found, or the track contradicts a start or a rate.
            The store is then unchanged.
        OSError: If a file cannot be read.
    """
    settings = load_settings(Path(config))
    paths = [Path(videos)] if isinstance(videos, str | PathLike) else [Path(each) for each in videos]
    _check_videos(paths, settings, config)
    starts = [_parse_start(each) for each in _one_each(start, len(paths), "--start")]
    rates = _one_each(fps, len(paths), "--fps")
    if trust_start and _AUTO in starts:
        raise CrabmapError(Code.OPTION_INVALID, tr("--trust-start needs --start TIME or --start first-fix"))
    annotated = None if video is None else Path(video)
    check_language(language)
    opened = [Video(path, rate, progress=progress) for path, rate in zip(paths, rates, strict=True)]
    others = (Path(each) for each in (gps, config, db, model) if each)
    check_video_output(annotated, *paths, *(file for each in opened for file in each.files), *others)
    chosen = load_model(model) if model else model_of(settings, Path(config))
    check_writable(db)

    known_start_s = next((each for each in starts if isinstance(each, float)), None)  # which dates an undated log
    log = open_track(Path(gps), known_start_s, progress)
    starts_s = [first_fix_s(log) if each == _FIRST_FIX else None if isinstance(each, str) else each for each in starts]
    sources = [
        UnplacedVideo(camera, each, start_s, rate_is_given=rate is not None)
        for camera, each, start_s, rate in zip(settings.camera, opened, starts_s, rates, strict=True)
    ]
    if trust_start:
        placed = [VideoStart(each.camera.name, each.given_start_s or 0.0, StartBasis.TRUSTED) for each in sources]
    else:
        placed = place_videos(sources, log, progress)
    camera_videos = [
        edge.survey.replay.CameraVideo(source.camera, source.video, each.start_s)
        for source, each in zip(sources, placed, strict=True)
    ]
    check_shared_time(camera_videos, log, progress)
    with backends_for_replay(chosen, settings.detector, Path(config)) as backends:
        report = edge.survey.replay.replay(
            camera_videos,
            log,
            backends.detector,
            db,
            settings.boat.name,
            settings.model_dump(),
            progress,
            annotated,
            language,
        )
    report.starts = placed
    return report


def _one_each(given: Any, count: int, option: str) -> list[Any]:
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if len(values) not in (1, count):
        message = tr("give one {option}, or one for each video, not {count}", option=option, count=len(values))
        raise CrabmapError(Code.OPTION_INVALID, message)
    return values * (count // len(values))


def _check_videos(paths: list[Path], settings: Settings, config: AnyPath) -> None:
    for first, second in combinations(paths, 2):
        if first.is_file() and second.is_file() and not first.samefile(second) and are_chapters(first, second):
            message = tr(
                "{first} and {second} are chapters from one camera; put each camera's in a folder, and give that",
                first=first,
                second=second,
            )
            raise CrabmapError(Code.OPTION_INVALID, message)
    if len(paths) != len(settings.camera):
        names = ", ".join(camera.name for camera in settings.camera)
        values = {"config": config, "names": names, "count": len(paths)}
        message = tr("give one video for each camera in {config} ({names}), not {count}", **values)
        raise CrabmapError(Code.OPTION_INVALID, message)
    if any(a.samefile(b) for a, b in combinations(paths, 2)):
        raise CrabmapError(Code.OPTION_INVALID, tr("{path} is given for both cameras", path=paths[0]))
    for path in paths:
        if not path.is_dir() and images.is_image(path):
            raise CrabmapError(Code.MEDIA_UNREADABLE, tr("{path} is a still picture, not a video", path=path))


def _parse_start(start: Start) -> float | str:
    """A video's start in seconds since 1970, or one of the two words for it."""
    text = start.isoformat() if isinstance(start, datetime) else start.strip()
    if text.lower() in (_AUTO, _FIRST_FIX):
        return text.lower()
    try:
        moment = TypeAdapter(datetime).validate_python(text.replace("/", "-"))
    except ValidationError:
        moment = None
    if moment is None or not 2000 <= moment.year < 2100:
        message = tr(
            "the start {text!r} is not auto, and is neither first-fix nor a time such as 2026-06-01T21:00:00+08:00",
            text=text,
        )
        raise CrabmapError(Code.OPTION_INVALID, message)
    if moment.tzinfo is None:
        message = tr("the start {text!r} has no time zone; add Z for UTC, or an offset such as +08:00", text=text)
        raise CrabmapError(Code.OPTION_INVALID, message)
    return moment.timestamp()
