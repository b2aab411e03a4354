"""Turning a video's stamps into times, though some are missing, repeated or wrong."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

CLOCK_RESTART_S = 1.0
"""A stamp that goes back by more than this belongs to a new clock, as where two files were joined."""

_Frame = TypeVar("_Frame")


class FrameClock:
    """A clock that gives each frame a rising time from the first. It follows the stamps as far as they make sense."""

    def __init__(self, fps: float) -> None:
        self._step_s = 1 / fps
        self._origin_s = 0.0
        self._last_stamp_s: float | None = None
        self.time_s = -self._step_s

    def advance(self, stamp_s: float | None) -> float:
        next_s = self.time_s + self._step_s
        if stamp_s is not None:
            if self._last_stamp_s is None or stamp_s < self._last_stamp_s - CLOCK_RESTART_S:
                self._origin_s = stamp_s - next_s
            elif stamp_s > self._last_stamp_s:
                next_s = max(stamp_s - self._origin_s, self.time_s + self._step_s / 1000)
            self._last_stamp_s = stamp_s
        self.time_s = next_s
        return next_s


def without_strays(stamped: Iterable[tuple[float | None, _Frame]]) -> Iterator[tuple[float | None, _Frame]]:
    """Blank each stamp that is not between its neighbours, where they are in order. It would shift all later times."""
    before_s = None
    held = None
    for after_s, next_frame in stamped:
        if held is not None:
            stamp_s, frame = held
            if before_s is not None and stamp_s is not None and after_s is not None and before_s < after_s:
                stamp_s = stamp_s if before_s <= stamp_s <= after_s else None
            yield stamp_s, frame
            before_s = stamp_s
        held = (after_s, next_frame)
    if held is not None:
        yield held
