"""The video of a count. It is drawn afterwards, so that a crab wears its number from the moment that it shows."""

import heapq
import os
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from pathlib import Path

import cv2
import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import atomic_path, check_output, refuse_overwrite
from crabcore.progress import Progress
from crabcore.translation import tr
from edge.camera.lens import undistort
from edge.camera.settings import CameraSettings
from edge.count.gaps import MAX_FRAME_GAP_S
from edge.count.track import BoxPath
from edge.media.letterbox import corner_of, fit, fitted_size, size_of
from edge.media.video import phone_video_writer
from edge.survey.lettering import WHITE, Lettering
from maps.density.gap_messages import CAUSE_MESSAGES
from maps.records import GapCause

_LARGEST_PX = (1280, 720)
"""Of all the cameras' pictures together."""
_NARROWEST_PX = 400
_BAR_PX = 44
_LABEL_PX = 34
_MOST_FPS = 32
_HELD_BOX_S = 0.08
_BRIDGED_S = 1.0
"""A crab keeps its box through a loss of this length."""
_TINT_BGR = (255, 150, 0)
_TINT_SHARE = 0.2
BOX_BGR = (0, 220, 255)
_WARNING_BGR = (40, 40, 170)
_SIGNATURE = b"\0\0\0\x14freecrabmap:show"
"""An MP4 box that players skip. It tells these videos, which may be replaced, from footage, which may not."""

COUNTED = tr("Crabs on the blue bottom are counted")
AT_REST = tr("Not counting: the boat is at rest")
NOT_CREDITED = tr("Not counting: this bottom was not seen well enough")
NOT_RECORDED = tr("Not counting: the recording is incomplete here")


@dataclass(frozen=True)
class Caption:
    """What a frame says of its bottom."""

    text: str = ""
    warns: bool = False
    credited: np.ndarray | None = None
    """A grid over the picture, from 0 to 1."""

    @classmethod
    def of_gap(cls, cause: GapCause, credited: np.ndarray | None = None) -> "Caption":
        return cls(tr("Not counting: {cause}", cause=CAUSE_MESSAGES[cause.value].phrase), True, credited)

    @classmethod
    def of_hidden_bottom(cls, cause: GapCause) -> "Caption":
        return cls(tr("No bottom shows: {cause}", cause=CAUSE_MESSAGES[cause.value].phrase), True)


@dataclass(frozen=True)
class CameraPanel:
    """One camera's part of the video."""

    name: str
    frames: Iterable[tuple[float, np.ndarray]]
    fps: float
    crabs: dict[int, BoxPath]
    """By number."""
    caption_at: Callable[[float], Caption]
    lens: CameraSettings | None = None
    """Boxes and grids are those of the undistorted picture."""


def check_video_output(path: Path | None, *inputs: Path) -> None:
    """Refuse, before the work, a video that cannot be written or that would replace footage. None passes."""
    if not path:
        return
    refuse_overwrite(path, *inputs)
    check_output(path, ".mp4")
    if any(each.is_dir() and each.resolve() == path.resolve().parent for each in inputs):
        message = tr("{path} would be taken for a chapter of the footage; choose another folder", path=path)
        raise CrabmapError(Code.OUTPUT_REFUSED, message)
    if path.is_file() and (size := path.stat().st_size):
        with path.open("rb") as file:
            file.seek(max(size - len(_SIGNATURE), 0))
            if file.read() != _SIGNATURE:
                message = tr("{path} exists, and --video did not write it; choose another name", path=path)
                raise CrabmapError(Code.OUTPUT_REFUSED, message)


def write_annotated_video(
    path: Path, scenes: Sequence[Sequence[CameraPanel]], duration_s: float, language: str | None, progress: Progress
) -> None:
    """The scenes follow each other, and the panels of each go side by side. Crabs are numbered as they appear."""
    panels = [panel for scene in scenes for panel in scene]
    lettering = Lettering(language, _every_text(), [panel.name for panel in panels])
    total = sum(len(panel.crabs) for panel in panels)
    cell_px = None
    earlier_crabs = 0
    earlier_s = 0.0
    with atomic_path(path) as scratch:
        with phone_video_writer(scratch, min(panels[0].fps, _MOST_FPS)) as write:
            for scene in scenes:
                painters = [_PanelPainter(panel, lettering) for panel in scene]
                first_s = None
                shown_s = 0.0
                for time_s, frames in _moments(scene):
                    first_s = time_s if first_s is None else first_s
                    shown_s = time_s - first_s
                    cell_px = cell_px or _cell_size_px(frames)
                    cells = [each.paint(bgr, time_s, cell_px) for each, bgr in zip(painters, frames, strict=True)]
                    count = earlier_crabs + sum(painter.appeared for painter in painters)
                    header = _header(len(cells) * cell_px[0], count, total, shown_s, lettering)
                    write(np.vstack([header, np.hstack(cells)]), earlier_s + shown_s)
                    progress(tr("Writing the video"), min((earlier_s + shown_s) / duration_s, 1))
                earlier_crabs += sum(len(panel.crabs) for panel in scene)
                earlier_s += shown_s + 1 / scene[0].fps
        with scratch.open("rb+") as file:
            file.seek(0, os.SEEK_END)
            file.write(_SIGNATURE)


def clock_text(time_s: float) -> str:
    """As a player shows it: 0:07, or 1:02:07."""
    minutes, seconds = divmod(int(time_s + 1e-3), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes}:{seconds:02}"


def _moments(panels: Sequence[CameraPanel]) -> Iterator[tuple[float, list[np.ndarray | None]]]:
    """Each time at which the video changes, with every camera's frame. A camera that has stopped has None."""
    stale_s = max(MAX_FRAME_GAP_S, *(2 / panel.fps for panel in panels))
    latest: list[tuple[float, np.ndarray | None]] = [(-np.inf, None)] * len(panels)
    streams = [zip(panel.frames, repeat(index)) for index, panel in enumerate(panels)]
    begun_s = None
    for event in chain(heapq.merge(*streams, key=lambda event: event[0][0]), [None]):
        next_s = event[0][0] if event else np.inf
        if begun_s is not None and next_s - begun_s >= 1 / _MOST_FPS:
            yield begun_s, [bgr if begun_s - time_s < stale_s else None for time_s, bgr in latest]
            if event and next_s - begun_s > stale_s:
                yield begun_s + stale_s / 2, [None] * len(panels)
            begun_s = None
        if event:
            latest[event[1]] = event[0]
            begun_s = next_s if begun_s is None else begun_s


def _cell_size_px(frames: list[np.ndarray | None]) -> tuple[int, int]:
    first = next(bgr for bgr in frames if bgr is not None)
    width_px, height_px = fitted_size(size_of(first), (max(_LARGEST_PX[0] // len(frames), 640), _LARGEST_PX[1]))
    return max(width_px, _NARROWEST_PX), height_px


def _running_count(count: int, total: int) -> str:
    return tr("Crabs: {count} of {total}", count=count, total=total)


def _every_text() -> list[str]:
    """All that a font must be able to draw."""
    captions = [make(cause).text for cause in GapCause for make in (Caption.of_gap, Caption.of_hidden_bottom)]
    return [COUNTED, AT_REST, NOT_CREDITED, NOT_RECORDED, _running_count(0, 0), *captions]


def _header(width_px: int, count: int, total: int, time_s: float, lettering: Lettering) -> np.ndarray:
    bar = np.zeros((_BAR_PX, width_px, 3), np.uint8)
    clock = clock_text(time_s)
    left_px = width_px - lettering.width_px(clock, _BAR_PX) - 10
    lettering.write(bar, clock, (left_px, 0), _BAR_PX)
    lettering.write(bar[:, : left_px - 10], _running_count(count, total), (10, 0), _BAR_PX, BOX_BGR)
    return bar


def draw_number(bgr: np.ndarray, number: int, corner_px: tuple[int, int], lettering: Lettering) -> None:
    """A crab's label, with its top-left corner as near that place as the picture allows."""
    width_px = lettering.width_px(str(number), _LABEL_PX) + 10
    left = max(min(corner_px[0], bgr.shape[1] - width_px), 0)
    top = max(min(corner_px[1], bgr.shape[0] - _LABEL_PX), 0)
    bgr[top : top + _LABEL_PX, left : left + width_px] = BOX_BGR
    lettering.write(bgr, str(number), (left + 5, top), _LABEL_PX, (0, 0, 0))


class _PanelPainter:
    """Draws one camera's frames, in order of time."""

    def __init__(self, panel: CameraPanel, lettering: Lettering) -> None:
        self._panel = panel
        self._lettering = lettering
        self._numbers = sorted(panel.crabs, key=lambda number: panel.crabs[number][0][0])
        self._showing: list[int] = []
        self.appeared = 0

    def paint(self, bgr: np.ndarray | None, time_s: float, size_px: tuple[int, int]) -> np.ndarray:
        crabs = self._panel.crabs
        appeared = bisect_right(self._numbers, time_s + 1 / _MOST_FPS, key=lambda number: crabs[number][0][0])
        showing = self._showing + self._numbers[self.appeared : appeared]
        self._showing = [number for number in showing if time_s < crabs[number][-1][0] + _HELD_BOX_S]
        self.appeared = appeared

        cell = np.zeros((size_px[1] + _BAR_PX, size_px[0], 3), np.uint8)
        caption = Caption.of_gap(GapCause.NO_FRAMES) if bgr is None else self._panel.caption_at(time_s)
        if bgr is not None:
            fitted = fit(bgr, size_px)
            left, top = corner_of(size_of(fitted), size_px)
            picture = cell[top : top + fitted.shape[0], left : left + fitted.shape[1]]
            fitted = undistort(fitted, self._panel.lens) if self._panel.lens else fitted.copy()
            picture[:] = self._marked(fitted, time_s, caption.credited)
        bar = cell[size_px[1] :]
        bar[:] = _WARNING_BGR if caption.warns else 0
        name_px = min(
            self._lettering.width_px(self._panel.name, _LABEL_PX) + 12, size_px[0] // (3 if caption.text else 1)
        )
        self._lettering.write(bar[:, :name_px], self._panel.name, (10, 5), _LABEL_PX, (190, 190, 190))
        if caption.text:
            self._lettering.write(bar, caption.text, (name_px + 20, 5), _LABEL_PX, WHITE)
        return cell

    def _marked(self, bgr: np.ndarray, time_s: float, credited: np.ndarray | None) -> np.ndarray:
        if credited is not None and credited.any():
            share = cv2.resize(np.float32(_TINT_SHARE) * credited.astype(np.float32), size_of(bgr))
            blue = cv2.repeat(np.array([[_TINT_BGR]], np.uint8), *bgr.shape[:2])
            bgr = cv2.blendLinear(bgr, blue, 1 - share, share)
            # The water may be blue itself.
            outlines = cv2.findContours(
                (share > _TINT_SHARE / 2).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
            )[0]
            cv2.drawContours(bgr, outlines, -1, _TINT_BGR, 2)
        for number in self._showing:
            if (box := box_at(self._panel.crabs[number], time_s)) is not None:
                left, top, right, bottom = (box * (size_of(bgr) * 2)).round().astype(int).tolist()
                cv2.rectangle(bgr, (left, top), (right, bottom), BOX_BGR, 2)
                draw_number(bgr, number, (left - 1, top - _LABEL_PX), self._lettering)
        return bgr


def box_at(path: BoxPath, time_s: float) -> np.ndarray | None:
    """A crab's box between the frames in which it was found. None while it is lost or away."""
    after = bisect_left(path, time_s, key=lambda each: each[0])
    near = path[max(after - 1, 0) : after + 1]
    if len(near) == 2 and near[1][0] - near[0][0] <= _BRIDGED_S:
        (start_s, start), (end_s, end) = near
        return np.asarray(start + (end - start) * (time_s - start_s) / (end_s - start_s))
    return next((box for found_s, box in near if abs(found_s - time_s) < _HELD_BOX_S), None)
