"""From a time of day, and now and then a date, to a moment."""

import datetime
import math

DAY_S = 86400
EARLIEST_LOG_DATE = datetime.date(2000, 1, 1)
EARLIEST_LIVE_DATE = datetime.date(2026, 1, 1)
"""No live receiver can truly be in a year before this software's first release."""
EARLIEST_TRIP_DATE = datetime.date(2016, 1, 1)
"""A trip that reads as earlier than this is taken to be 1,024 weeks early. That serves for trips until 2035."""
EARLIEST_LISTED_DATE = datetime.date(2009, 1, 1)
"""The same for a log that is only listed, which may be from any receiver's past."""
GPS_EPOCH_S = 315_964_800.0

_ROLLOVER = datetime.timedelta(weeks=1024)
_ROLLOVER_S = _ROLLOVER.total_seconds()
_LEAP_S = 18
"""GPS time has been this far ahead of UTC since 2017."""
_NEAR_S = 7 * DAY_S


def midnight_s(date: datetime.date) -> float:
    return float((date - datetime.date(1970, 1, 1)).days * DAY_S)


EARLIEST_WRAPPED_S = midnight_s(EARLIEST_LIVE_DATE) - _ROLLOVER_S
"""The earliest that a receiver which is 1,024 weeks early can report of the present."""


def gps_to_utc_s(week: float, week_ms: float) -> float:
    return GPS_EPOCH_S + week * 7 * DAY_S + week_ms / 1000 - _LEAP_S


def unwrapped_s(time_s: float, earliest: datetime.date, near_s: float | None = None) -> float:
    """Undo GPS week rollovers: add 1,024 weeks until the time is within a week of `near_s`, or else past `earliest`."""
    if time_s < GPS_EPOCH_S:  # it has no date
        return time_s
    if near_s is not None and near_s > time_s - _NEAR_S and abs(math.remainder(near_s - time_s, _ROLLOVER_S)) < _NEAR_S:
        return time_s + _ROLLOVER_S * round((near_s - time_s) / _ROLLOVER_S)
    return time_s + _ROLLOVER_S * max(0, math.ceil((midnight_s(earliest) - time_s) / _ROLLOVER_S))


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
