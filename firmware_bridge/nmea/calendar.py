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
    """Whether a time has a real date. Until a date is known, times count from 1970."""
    return time_s >= midnight_s(EARLIEST_LOG_DATE) - DAY_S


class DateResolver:
    """A resolver that turns NMEA's times of day into UTC moments, across midnight and GPS week rollovers."""

    def __init__(self, earliest: datetime.date, near_s: float | None) -> None:
        self._earliest = earliest
        self._last_s = near_s

    def nearest(self, time_of_day_s: float) -> float:
        """Return the moment with this time of day that is nearest to the last fix, which carries over midnight."""
        if self._last_s is None:
            return time_of_day_s
        return time_of_day_s + DAY_S * round((self._last_s - time_of_day_s) / DAY_S)

    def on_date(self, date: datetime.date, time_of_day_s: float) -> float:
        """Return the moment with this time of day on the date that the receiver states."""
        while date < self._earliest:  # old receivers' week numbers have wrapped
            date += _ROLLOVER
        stated_s = midnight_s(date) + time_of_day_s
        carried_s = self.nearest(time_of_day_s)
        # Some receivers turn the date a moment before or after the clock.
        at_midnight = min(time_of_day_s, DAY_S - time_of_day_s) < 2
        follows_last_fix = abs(carried_s - (self._last_s or -DAY_S)) < 5
        is_a_day_out = round(abs(stated_s - carried_s)) == DAY_S
        return carried_s if at_midnight and follows_last_fix and is_a_day_out else stated_s

    def advance(self, time_s: float) -> None:
        self._last_s = time_s
