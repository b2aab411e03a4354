"""From a time of day, and now and then a date, to a moment."""

import datetime

DAY_S = 86400
EARLIEST_LOG_DATE = datetime.date(2000, 1, 1)
EARLIEST_LIVE_DATE = datetime.date(2026, 1, 1)
"""No live receiver can truly be in a year before this software's first release."""

_ROLLOVER = datetime.timedelta(weeks=1024)


def midnight_s(date: datetime.date) -> float:
    return float((date - datetime.date(1970, 1, 1)).days * DAY_S)


def is_dated(time_s: float) -> bool:
    """Until a date is known, times count from 1970."""
    return time_s >= midnight_s(EARLIEST_LOG_DATE) - DAY_S


class DateResolver:
    def __init__(self, earliest: datetime.date, near_s: float | None) -> None:
        self._earliest = earliest
        self._last_s = near_s

    def nearest(self, clock_s: float) -> float:
        """The moment with this time of day that is nearest to the last fix, which carries over midnight."""
        if self._last_s is None:
            return clock_s
        return clock_s + DAY_S * round((self._last_s - clock_s) / DAY_S)

    def on(self, date: datetime.date, clock_s: float) -> float:
        while date < self._earliest:  # old receivers' week numbers have wrapped
            date += _ROLLOVER
        stated_s = midnight_s(date) + clock_s
        carried_s = self.nearest(clock_s)
        # Some receivers turn the date a moment before or after the clock.
        at_midnight = min(clock_s, DAY_S - clock_s) < 2 and abs(carried_s - (self._last_s or -DAY_S)) < 5
        return carried_s if at_midnight and round(abs(stated_s - carried_s)) == DAY_S else stated_s

    def advance(self, time_s: float) -> None:
        self._last_s = time_s
