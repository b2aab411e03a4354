"""Survey days. One runs from solar noon to solar noon, so that a night stays whole, and has its evening's date."""

import re
from datetime import date, timedelta

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr

DAY_S = 86_400
_EPOCH = date(1970, 1, 1)


def day_numbers(times_s: np.ndarray, lon: np.ndarray | float) -> np.ndarray:
    """The survey day of each time, counted from 1970-01-01."""
    # The two terms of the equation of time: the orbit's shape and the axis's tilt.
    anomaly_rad = 6.24004 + 0.01720197 * (times_s / DAY_S - 10_957.5)
    sun_ahead_s = 60 * (-7.659 * np.sin(anomaly_rad) + 9.863 * np.sin(2 * anomaly_rad + 3.5932))
    return np.floor((times_s + lon / 360 * DAY_S + sun_ahead_s) / DAY_S - 0.5).astype(int)


def survey_day(time_s: float, lon: float) -> date:
    return date_of(day_numbers(np.array([time_s]), lon)[0])


def date_of(day_number: int) -> date:
    return _EPOCH + timedelta(days=int(day_number))


def number_of(day: date | str) -> int:
    """The number of a day. Text must have the year first, since 01/06/2026 could be January or June."""
    if isinstance(day, str):
        match = re.fullmatch(r"(\d{4})\D(\d\d?)\D(\d\d?)日?|(\d{4})(\d\d)(\d\d)", day.strip())
        refusal = tr("{day!r} is not a date such as 2026-06-01, with the year first", day=day)
        if not match:
            raise CrabmapError(Code.OPTION_INVALID, refusal)
        try:
            day = date(*(int(part) for part in match.groups() if part))
        except ValueError as error:
            raise CrabmapError(Code.OPTION_INVALID, refusal) from error
    return day.toordinal() - _EPOCH.toordinal()
