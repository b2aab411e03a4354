"""Light notes on what became of each frame's bottom and boxes, from which a video can be drawn afterwards."""

import zlib
from collections import deque
from dataclasses import dataclass

import numpy as np

from edge.count.coverage import CoverageGrid
from edge.count.odometry import OdometryStep
from edge.count.track import BoxPath
from edge.count.tracker import GroundTrack
from maps.records import Effort

_GRID = (36, 64)
_MOST_HELD = 400
"""A minute's frames. Only bottom that takes longer to leave the picture goes unnoted."""
_MIDDLES = np.stack(np.meshgrid(*((np.arange(count) + 0.5) / count for count in _GRID[::-1])), axis=-1)


@dataclass
class FrameNote:
    """A note of which effort row credited each part of one frame's bottom."""

    time_s: float
    moving: bool
    first_row: int
    packed: bytes = b""
    """A grid of rows, counted from 1 at `first_row`, and 0 where none did. Compressed, it takes some 100 bytes."""

    def credited(self, rows_kept: np.ndarray) -> np.ndarray:
        """A grid over the picture. `rows_kept` says, by a row's number, whether it was stored."""
        if not self.packed:
            return np.zeros(_GRID, bool)
        rows = np.frombuffer(zlib.decompress(self.packed), np.uint16).reshape(_GRID).astype(int)
        return np.asarray((rows > 0) & rows_kept[self.first_row + rows - 1])


@dataclass(frozen=True)
class RowNote:
    """An effort row's number, and the boxes of each of its sightings."""

    number: int
    paths: list[BoxPath]


@dataclass
class _HeldNote:
    note: FrameNote
    points: np.ndarray
    """Its grid, on the coverage's fixed ground."""
    in_view: np.ndarray
    rows: np.ndarray


class CountNotes:
    """One camera's notes. The counter only writes to them, so they cannot change a count."""

    def __init__(self) -> None:
        self.frames: list[FrameNote] = []
        self.rows: dict[tuple[float, float], list[RowNote]] = {}
        """By their start and end, in the order in which they closed."""
        self.open_row = 0
        self._held: deque[_HeldNote] = deque()

    def add(self, step: OdometryStep, coverage: CoverageGrid) -> None:
        """After each step of a strip. A frame is held until the coverage forgets its bottom."""
        note = FrameNote(step.time_s, step.moving, self.open_row)
        self.frames.append(note)
        if not step.moving:
            return
        top, bottom = step.geometry.view_xyxy[1::2]
        in_view = (top <= _MIDDLES[..., 1]) & (_MIDDLES[..., 1] <= bottom)
        points = coverage.camera(step.geometry.to_ground(_MIDDLES[in_view]))
        self._held.append(_HeldNote(note, points, in_view, np.zeros(len(points), np.uint16)))
        self.credit(coverage)
        while self._held and (len(self._held) > _MOST_HELD or not coverage.at(complex(self._held[0].points.mean()))):
            self._release()

    def credit(self, coverage: CoverageGrid) -> None:
        """Bottom that has been credited since the last call belongs to the open row."""
        for held in self._held:
            row = min(self.open_row - held.note.first_row + 1, np.iinfo(np.uint16).max)
            held.rows[(held.rows == 0) & coverage.credited(held.points)] = row

    def close_row(self, effort: Effort | None, tracks: list[GroundTrack]) -> None:
        """`effort` is None for a row that was dropped."""
        if effort:
            row = RowNote(self.open_row, [track.path for track in tracks])
            self.rows.setdefault((effort.start_s, effort.end_s), []).append(row)
        self.open_row += 1

    def end_strip(self) -> None:
        """Any row that is still open is dropped. It does no harm to call this twice."""
        while self._held:
            self._release()
        self.open_row += 1

    def _release(self) -> None:
        held = self._held.popleft()
        rows = np.zeros(_GRID, np.uint16)
        rows[held.in_view] = held.rows
        held.note.packed = zlib.compress(rows.tobytes())
