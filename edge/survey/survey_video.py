"""The video of a survey. It shows the records that were stored, and nothing else, so the two cannot disagree."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import describe_error
from crabcore.progress import Progress
from crabcore.translation import tr
from edge.camera.settings import CameraSettings
from edge.count.gaps import MAX_FRAME_GAP_S
from edge.count.notes import CountNotes, RowNote
from edge.survey.annotated_video import (
    AT_REST,
    COUNTED,
    NOT_CREDITED,
    NOT_RECORDED,
    CameraPanel,
    Caption,
    write_annotated_video,
)
from maps.records import Footage, Gap, Record, Survey
from maps.store.supersede import within

_SKIPPED_S = 0.25
"""Frames are skipped for less than this."""
Film = tuple[Iterable[tuple[float, np.ndarray]], float]
"""A camera's frames with their times in UTC, and their rate."""


class SurveyVideo:
    """A survey's video in the making. Give its `notes` to the pipeline, and pass each stored record through `keep`."""

    def __init__(self, cameras: Sequence[CameraSettings]) -> None:
        self._cameras = cameras
        self.notes = {camera.name: CountNotes() for camera in cameras}
        self._rows: dict[str, list[RowNote]] = {name: [] for name in self.notes}
        self._gaps: dict[str, list[Gap]] = {name: [] for name in self.notes}

    def keep(self, record: Record) -> Record:
        if isinstance(record, Gap):
            self._gaps[record.camera].append(record)
        else:
            self._rows[record.camera].append(self.notes[record.camera].rows[record.start_s, record.end_s].pop(0))
        return record

    def write(
        self, path: Path, survey: Survey, films: Mapping[str, Film], language: str | None, progress: Progress
    ) -> None:
        """Call it once the survey is stored. A failure says that the survey is safe."""
        duration_s = max(each.end_s for each in survey.footage) - survey.start_s
        try:
            write_annotated_video(path, [self.panels(survey, films)], duration_s, language, progress)
        except (CrabmapError, OSError) as error:
            values = {"survey": survey.id, "cause": describe_error(error)}
            message = tr("survey {survey} is stored, but its video is not: {cause}", **values)
            raise CrabmapError(Code.OUTPUT_REFUSED, message) from error

    def panels(self, survey: Survey, films: Mapping[str, Film]) -> list[CameraPanel]:
        paths = [(name, path) for name, rows in self._rows.items() for row in rows for path in row.paths]
        numbered = list(enumerate(sorted(paths, key=lambda each: each[1][0][0]), 1))
        footage = {each.camera: each for each in survey.footage}
        panels = []
        for camera in self._cameras:
            name = camera.name
            crabs = {number: path for number, (owner, path) in numbered if owner == name}
            captions = _Captions(self.notes[name], self._rows[name], self._gaps[name], footage.get(name))
            panels.append(CameraPanel(name, *films[name], crabs, captions.at, camera))
        return panels


class _Captions:
    """What became of one camera's bottom at any moment."""

    def __init__(self, notes: CountNotes, rows: list[RowNote], gaps: list[Gap], footage: Footage | None) -> None:
        notes.end_strip()
        self._frames = notes.frames
        self._rows_kept = np.zeros(notes.open_row + 1, bool)
        self._rows_kept[[row.number for row in rows]] = True
        self._gaps = gaps
        self._spans_s = footage.spans_s if footage else []

    def at(self, time_s: float) -> Caption:
        after = bisect_right(self._frames, time_s, key=lambda note: note.time_s)
        before = self._frames[after - 1] if after else None
        gap = self._gap_at(time_s)
        # A frame in a gap may have no note, and the last one's bottom is not its own.
        if before and time_s - before.time_s > (_SKIPPED_S if gap else MAX_FRAME_GAP_S):
            before = None
        credited = before.credited(self._rows_kept) if before else None
        if gap:
            return Caption.of_gap(gap.cause, credited)
        if credited is not None and credited.any():
            return Caption(COUNTED, credited=credited)
        if self._spans_s is not None and not within(self._spans_s, time_s, time_s):
            return Caption(NOT_RECORDED, warns=True)
        return Caption(AT_REST) if before and not before.moving else Caption(NOT_CREDITED, warns=True)

    def _gap_at(self, time_s: float) -> Gap | None:
        index = bisect_left(self._gaps, time_s, key=lambda gap: gap.end_s)
        return next((gap for gap in self._gaps[index : index + 1] if gap.start_s <= time_s), None)
