"""The functions behind `import crabmap`."""

from collections.abc import Sequence
from datetime import date, datetime
from functools import cache
from itertools import combinations
from os import PathLike
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter, ValidationError

import edge.survey.replay
import maps.density.read
import maps.export.map
from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from crabcore.translation import tr
from crabmap.settings import load_settings
from crabmap.wiring.baiting import export_plan as export_plan
from crabmap.wiring.baiting import plan as plan
from crabmap.wiring.models import backends_for_replay, model_of
from crabmap.wiring.ponds import add_pond as add_pond
from crabmap.wiring.recordings import AnyPath
from crabmap.wiring.recordings import replay_recordings as replay_recordings
from edge.detect.detections import Detections
from edge.detect.detector import Detector
from edge.detect.model_file import load_model
from edge.enhance import Enhancement
from edge.media import images
from edge.media.video import Video
from edge.survey.report import SurveyReport
from firmware_bridge.tracks.nmea_log import NmeaLog
from maps.density.density_map import DensityMap

Start = str | datetime


def read_image(path: AnyPath) -> np.ndarray:
    """A picture as a BGR uint8 array."""
    return images.read_image(Path(path))


def enhance(bgr: np.ndarray, method: AnyPath = "two-step") -> np.ndarray:
    """Clear one still picture."""
    return Enhancement.named(str(method)).build()(_checked(bgr))


def open_detector(model: AnyPath | None = None, confidence: float | None = None) -> Detector:
    """Load a model file, or a starter by its name, to use for many pictures."""
    return Detector(load_model(model), confidence)


def detect(bgr: np.ndarray, detector: Detector | None = None) -> Detections:
    """Find crabs in one raw, unenhanced picture."""
    return (detector or _default_detector()).stream()(_checked(bgr))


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
    """Count the crabs in one video per camera, and store the survey. `start` is one for all, or one each."""
    settings = load_settings(Path(config))
    paths = [Path(videos)] if isinstance(videos, str | PathLike) else [Path(video) for video in videos]
    starts = [start] if isinstance(start, str | datetime) else list(start)
    if len(paths) != len(settings.camera):
        names = ", ".join(camera.name for camera in settings.camera)
        raise CrabmapError(
            Code.OPTION_INVALID,
            tr(
                "give one video for each camera in {config} ({names}), not {count}",
                config=config,
                names=names,
                count=len(paths),
            ),
        )
    if len(starts) not in (1, len(paths)):
        raise CrabmapError(
            Code.OPTION_INVALID, tr("give one start, or one for each video, not {count}", count=len(starts))
        )
    if any(a.samefile(b) for a, b in combinations(paths, 2)):
        raise CrabmapError(Code.OPTION_INVALID, tr("{paths} is given for both cameras", paths=paths[0]))

    if stills := [path for path in paths if images.is_image(path)]:
        raise CrabmapError(Code.OPTION_INVALID, tr("{stills} is a still picture, not a video", stills=stills[0]))

    starts_s = [_start_s(each) for each in starts] * (len(paths) // len(starts))
    log = NmeaLog(Path(gps), next(filter(None, starts_s), None), progress)
    takes = [
        edge.survey.replay.CameraVideo(
            camera, Video(path), edge.survey.replay.first_fix_s(log) if start_s is None else start_s
        )
        for camera, path, start_s in zip(settings.camera, paths, starts_s, strict=True)
    ]
    chosen = load_model(model) if model else model_of(settings, Path(config))
    with backends_for_replay(chosen, settings.detector, Path(config)) as backends:
        return edge.survey.replay.replay(
            takes, log, backends.detector, db, settings.boat.name, settings.model_dump(), progress
        )


def read_map(
    db: AnyPath,
    cell_m: float | None = None,
    *,
    pond: str | None = None,
    first_day: date | str | None = None,
    last_day: date | str | None = None,
    compare: date | str | None = None,
    visible_fraction: float | None = None,
    trend: bool = True,
    progress: Progress = silent,
) -> DensityMap:
    """By default, the latest survey day in the pond that the boat was in."""
    request = maps.density.read.MapRequest(pond, first_day, last_day, compare, visible_fraction, cell_m, trend)
    return maps.density.read.read_map(db, request, progress)


def export(density_map: DensityMap, path: AnyPath, sightings: bool = False, language: str | None = None) -> None:
    """Write a map, or its sightings, in the format that the file's extension names."""
    maps.export.map.export(density_map, Path(path), sightings, language)


@cache
def _default_detector() -> Detector:
    return open_detector()


def _checked(bgr: np.ndarray) -> np.ndarray:
    if not isinstance(bgr, np.ndarray) or bgr.dtype != np.uint8 or bgr.shape[2:] != (3,) or not bgr.size:
        raise CrabmapError(
            Code.OPTION_INVALID, tr("a picture must be a uint8 array of shape (height, width, 3), in BGR order")
        )
    return np.ascontiguousarray(bgr)


def _start_s(start: Start) -> float | None:
    """None for the log's first fix."""
    text = start.isoformat() if isinstance(start, datetime) else start.strip()
    if text.lower() == "first-fix":
        return None
    try:
        moment = TypeAdapter(datetime).validate_python(text.replace("/", "-"))
    except ValidationError:
        moment = None
    if moment is None or not 2000 <= moment.year < 2100:
        raise CrabmapError(
            Code.OPTION_INVALID,
            tr("the start {text!r} is neither first-fix nor a time such as 2026-06-01T21:00:00+08:00", text=text),
        )
    if moment.tzinfo is None:
        raise CrabmapError(
            Code.OPTION_INVALID,
            tr("the start {text!r} has no time zone; add Z for UTC, or an offset such as +08:00", text=text),
        )
    return moment.timestamp()
