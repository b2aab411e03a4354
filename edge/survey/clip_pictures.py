"""What lets a person check the count of some clips: a sheet of the crabs' pictures, and a video."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from crabcore.files import write_bytes
from crabcore.progress import Progress
from crabcore.translation import tr
from edge.count.clip_counter import DistinctCrab
from edge.media.images import encode
from edge.media.letterbox import corner_of, fit, size_of
from edge.media.video import Video
from edge.survey.annotated_video import BOX_BGR, CameraPanel, Caption, clock_text, draw_number, write_annotated_video
from edge.survey.clips import CountedClip, CountReport
from edge.survey.lettering import Lettering

SHEET_SUFFIXES = (".png", ".jpg", ".jpeg")
_TILE_PX = 240
_SMALL_TILE_PX = 120
_MOST_LARGE_TILES = 400
_LEAST_COLUMNS = 3
_LINE_PX = 30
_TITLE_PX = 44
_MARGIN_PX = 4
_SHOWN_CONTRAST_LEVELS = 22.0
_MOST_GAIN = 3.0


def write_sheet(report: CountReport, path: Path, language: str | None) -> None:
    """Each crab's best picture, with its number and that picture's time."""
    title = tr("Distinct crabs seen: {count}", count=report.crabs)
    values = {"hidden_s": report.no_bottom_s, "duration_s": report.duration_s}
    subtitle = tr("No bottom showed for {hidden_s:.1f} s of {duration_s:.1f} s", **values)
    lettering = Lettering(language, [title, subtitle], [clip.path.name for clip in report.clips])
    columns = max(math.ceil(math.sqrt(report.crabs)), _LEAST_COLUMNS)
    side_px = _TILE_PX if report.crabs <= _MOST_LARGE_TILES else _SMALL_TILE_PX
    pitch_px = side_px + _MARGIN_PX
    row_px = pitch_px + _LINE_PX
    top_px = _TITLE_PX + _LINE_PX + _MARGIN_PX
    size_px = (top_px + math.ceil(report.crabs / columns) * row_px, columns * pitch_px + _MARGIN_PX)
    sheet = np.zeros((*size_px, 3), np.uint8)
    lettering.write(sheet, title, (10, 0), _TITLE_PX, BOX_BGR)
    lettering.write(sheet, subtitle, (10, _TITLE_PX), _LINE_PX)
    for clip in report.clips:
        for number, crab in clip.crabs.items():
            row, column = divmod(number - 1, columns)
            tile = sheet[top_px + row * row_px :, _MARGIN_PX + column * pitch_px :][:row_px, :side_px]
            _paste(crab, tile[:side_px])
            draw_number(tile, number, (0, 0), lettering)
            name = f"  {clip.path.name}" if len(report.clips) > 1 else ""
            lettering.write(tile, clock_text(crab.best_s) + name, (2, side_px), _LINE_PX)
    write_bytes(path, encode(sheet, ".png" if path.suffix.lower() == ".png" else ".jpg", 90))


def write_clips_video(
    report: CountReport, videos: Sequence[Video], path: Path, language: str | None, progress: Progress
) -> None:
    """The clips follow each other."""
    scenes = []
    for clip, video in zip(report.clips, videos, strict=True):
        paths = {number: crab.path for number, crab in clip.crabs.items()}
        scenes.append([CameraPanel(clip.path.name, video.frames(), video.fps, paths, partial(_caption_at, clip))])
    write_annotated_video(path, scenes, report.duration_s, language, progress)


def _caption_at(clip: CountedClip, time_s: float) -> Caption:
    index = bisect_right(clip.hidden, time_s, key=lambda span: span[0]) - 1
    if index >= 0 and time_s < clip.hidden[index][1]:
        return Caption.of_hidden_bottom(clip.hidden[index][2])
    return Caption()


def _paste(crab: DistinctCrab, tile: np.ndarray) -> None:
    """With more contrast where the water is murky, and with its box, since a neighbour may show too."""
    if crab.picture is None:
        return
    stored = cv2.imdecode(np.frombuffer(crab.picture.jpeg, np.uint8), cv2.IMREAD_COLOR)
    bgr = fit(stored, size_of(tile))
    mean = bgr.mean(axis=(0, 1))
    gain = np.clip(_SHOWN_CONTRAST_LEVELS / ((bgr - mean).std() + 1e-6), 1, _MOST_GAIN)
    bgr = np.clip(mean + gain * (bgr - mean), 0, 255).astype(np.uint8)
    box = np.round(np.multiply(crab.picture.boxes_xyxy[0], len(bgr) / len(stored))).astype(int).tolist()
    cv2.rectangle(bgr, box[:2], box[2:], BOX_BGR, 1)
    left, top = corner_of(size_of(bgr), size_of(tile))
    tile[top : top + bgr.shape[0], left : left + bgr.shape[1]] = bgr
