"""Counting the crabs in clips that have no track."""

import json
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import check_output, refuse_overwrite, write_text
from crabcore.languages import check_language
from crabcore.progress import Progress, silent
from crabcore.translation import tr
from crabmap.wiring.recordings import AnyPath
from edge.detect.detector import Detector
from edge.detect.model_file import load_model
from edge.media.images import is_image
from edge.media.video import Video
from edge.survey.annotated_video import check_video_output
from edge.survey.clip_pictures import SHEET_SUFFIXES, write_clips_video, write_sheet
from edge.survey.clips import CountReport, count_clips


def count(
    videos: AnyPath | Sequence[AnyPath],
    *,
    model: AnyPath | None = None,
    fps: float | None = None,
    json_file: AnyPath | None = None,
    sheet: AnyPath | None = None,
    video: AnyPath | None = None,
    language: str | None = None,
    progress: Progress = silent,
) -> CountReport:
    """Count the distinct crabs in clips that have no GPS, as `crabmap count` does. It gives no density.

    Args:
        videos: One clip or several. A folder of chapters is one clip. The camera may move or be held still.
        model: A model file, or a starter's name. None is the slim starter.
        fps: Frames per real second, for a time-lapse or a file that does not say.
        json_file: A file to write the report's `summary()` to.
        sheet: A PNG or JPEG to write, with each crab's picture.
        video: An MP4 to write, with each crab's number and the running count.
        language: "en" or "zh", for the sheet and the video. None is English.
        progress: Called as the work goes on.

    Returns:
        The number of crabs, each one's times and picture, and the time in which no bottom showed.

    Raises:
        CrabmapError: If a video or the model cannot be used, or an output would replace a file that it must not.
        OSError: If a file cannot be read or written.
    """
    paths = [Path(videos)] if isinstance(videos, str | PathLike) else [Path(each) for each in videos]
    json_path, sheet_path, video_path = (None if each is None else Path(each) for each in (json_file, sheet, video))
    check_language(language)
    opened = _open_clips(paths, fps, progress)
    chosen = load_model(model)
    inputs = [*paths, *(file for clip in opened for file in clip.files), chosen.path]
    _check_outputs(json_path, sheet_path, inputs)
    check_video_output(video_path, *inputs)

    report = count_clips(opened, Detector(chosen), progress)
    if json_path:
        write_text(json_path, json.dumps(report.summary(), indent=2) + "\n")
    if sheet_path:
        write_sheet(report, sheet_path, language)
    if video_path:
        write_clips_video(report, opened, video_path, language, progress)
    return report


def _open_clips(paths: list[Path], fps: float | None, progress: Progress) -> list[Video]:
    if not paths:
        raise CrabmapError(Code.OPTION_INVALID, tr("give at least one video"))
    for path in paths:
        if is_image(path):
            raise CrabmapError(Code.MEDIA_UNREADABLE, tr("{path} is a still picture, not a video", path=path))
    videos = [Video(path, fps, progress=progress) for path in paths]
    seen = set()
    for path in (file for video in videos for file in video.files):
        status = path.stat()
        if (identity := (status.st_dev, status.st_ino or path.resolve())) in seen:
            raise CrabmapError(Code.OPTION_INVALID, tr("{path} is given twice", path=path))
        seen.add(identity)
    return videos


def _check_outputs(json_path: Path | None, sheet_path: Path | None, inputs: list[Path]) -> None:
    for path in filter(None, (json_path, sheet_path)):
        refuse_overwrite(path, *inputs)
    check_output(json_path, ".json")
    if sheet_path:
        suffix = sheet_path.suffix.lower()
        if suffix not in SHEET_SUFFIXES:
            message = tr("{path} must be a file whose name ends in .png or .jpg", path=sheet_path)
            raise CrabmapError(Code.OUTPUT_REFUSED, message)
        check_output(sheet_path, suffix)
