"""Keeping account of the time in which a camera gave no effort, and of where the boat was then."""

from dataclasses import replace

from edge.nav.pose import Pose
from maps.records import Gap, GapCause

MAX_FRAME_GAP_S = 2.0
_LONGEST_ROW_S = 3.0
"""For a gap with a place, so that its rows follow the boat round a turn."""
_LONGEST_UNPLACED_ROW_S = 30.0
"""A row is stored when it ends, and the power may go first."""


class GapLog:
    """One camera's log of gaps, which joins moments with the same cause into rows."""

    def __init__(self, camera: str) -> None:
        self._camera = camera
        self._open: Gap | None = None
        self._last_s: float | None = None
        self._last_place: tuple[float | None, float | None] = (None, None)

    def frame(self, time_s: float, pose: Pose | None, cause: GapCause | None) -> list[Gap]:
        """Blame the time since the last frame on `cause`. Returns the rows that have ended."""
        place = pose.plane.lat_lon(pose.antenna_m.real, pose.antenna_m.imag) if pose else (None, None)
        start_s = time_s if self._last_s is None else self._last_s
        self._last_s = time_s
        start_place = self._last_place
        self._last_place = place
        if cause is None and time_s - start_s > MAX_FRAME_GAP_S:
            cause = GapCause.NO_FRAMES
        longest_s = _LONGEST_ROW_S if pose else _LONGEST_UNPLACED_ROW_S
        if self._open and self._open.cause is cause and time_s - self._open.start_s <= longest_s:
            self._open = replace(self._open, end_s=time_s, end_lat=place[0], end_lon=place[1])
            return []
        if self._open and self._open.end_lat is None:  # a lost fix ends where the next one is
            self._open = replace(self._open, end_lat=place[0], end_lon=place[1])
        ended = self.finish()
        self._open = Gap(self._camera, start_s, time_s, cause, *start_place, *place) if cause else None
        return ended

    def finish(self) -> list[Gap]:
        gap = self._open
        self._open = None
        return [gap] if gap and gap.end_s > gap.start_s else []
