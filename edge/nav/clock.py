"""UTC from the fixes and the monotonic clock. A Jetson's own clock can start at 1970 and jump."""

import math
from typing import NamedTuple

from firmware_bridge.nmea.calendar import EARLIEST_LIVE_DATE, midnight_s
from firmware_bridge.readings import Fix, ReceivedReading

MOST_EARLY_S = 1.0
MOST_LATE_S = 1.5
_CRYSTAL_ERROR = 0.0002
_AGREE_FOR_S = 0.8
_AGREE_WITHIN_S = 0.5
_LONGEST_BACKLOG_S = 30.0


def is_timely(received: ReceivedReading) -> bool:
    """Whether a reading arrived close to its own time. Its arrival must be in UTC.

    One that is late is stale. One from the future has a wrong time, and would hold back all after it.
    """
    return -MOST_EARLY_S <= received.arrival_s - received.reading.time_s <= MOST_LATE_S


class _OffsetSample(NamedTuple):
    arrival_s: float
    offset_s: float


class Clock:
    """An estimate of the offset from the monotonic clock to UTC.

    The fix that came soonest after its own time ties the two clocks together.
    """

    def __init__(self) -> None:
        self.offset_s: float | None = None
        """UTC less the monotonic clock."""
        self.times_set = 0
        """How often it has been set. It only creeps in between."""
        self._arrival_s = self._fix_s = -math.inf
        self._went_back = False
        self._candidate: _OffsetSample | None = None
        """The first of a run of fixes that disagree with the clock."""

    def update(self, received: ReceivedReading) -> None:
        fix = received.reading
        if not isinstance(fix, Fix) or fix.time_s < midnight_s(EARLIEST_LIVE_DATE):
            return
        offset_s = fix.time_s - received.arrival_s
        self._went_back |= fix.time_s < self._fix_s
        self._fix_s = fix.time_s
        if self.offset_s is not None and -MOST_EARLY_S <= self.offset_s - offset_s <= MOST_LATE_S:
            self.offset_s = max(offset_s, self.offset_s - _CRYSTAL_ERROR * (received.arrival_s - self._arrival_s))
            self._arrival_s = received.arrival_s
            self._candidate = None
            self._went_back = False
        elif self._candidate is None or abs(offset_s - self._candidate.offset_s) > _AGREE_WITHIN_S:
            self._candidate = _OffsetSample(received.arrival_s, offset_s)
        elif received.arrival_s - self._candidate.arrival_s >= _AGREE_FOR_S and not self._is_backlog(offset_s):
            self.offset_s = max(offset_s, self._candidate.offset_s)
            self._arrival_s = received.arrival_s
            self.times_set += 1
            self._candidate = None
            self._went_back = False

    def _is_backlog(self, offset_s: float) -> bool:
        """Fixes that are late and in order are stuck in a queue. Following them would misplace every frame."""
        return self.offset_s is not None and 0 < self.offset_s - offset_s < _LONGEST_BACKLOG_S and not self._went_back
