"""Days and local time.

A survey day runs from solar noon to solar noon, so that a night stays whole, and has its evening's date. A farm day,
which has one ration, runs from five in the morning, so that it holds a morning's feed and the night that follows.
"""

import re
from datetime import date, datetime, timedelta, timezone

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.times import utc_datetime
from crabcore.translation import tr
from maps.ponds.gcj02 import in_china

DAY_S = 86_400
_EPOCH = date(1970, 1, 1)
_FARM_DAY_STARTS_H = 5
_ZONE_REACH_H = 3.5
_CHINA_H = 8


def day_numbers(times_s: np.ndarray, lon: np.ndarray | float) -> np.ndarray:
    """The survey day of each time, counted from 1970-01-01."""
    # The two terms of the equation of time: the orbit's shape and the axis's tilt.
    anomaly_rad = 6.24004 + 0.01720197 * (times_s / DAY_S - 10_957.5)
    sun_ahead_s = 60 * (-7.659 * np.sin(anomaly_rad) + 9.863 * np.sin(2 * anomaly_rad + 3.5932))
    return np.floor((times_s + lon / 360 * DAY_S + sun_ahead_s) / DAY_S - 0.5).astype(int)


def survey_day(time_s: float, lon: float) -> date:
    return date_of(day_numbers(np.array([time_s]), lon)[0])


def farm_day_numbers(times_s: np.ndarray, lon: np.ndarray | float) -> np.ndarray:
    """The farm day of each time, counted from 1970-01-01. It goes by the sun, so that every computer agrees."""
    return np.floor(times_s / DAY_S + lon / 360 - _FARM_DAY_STARTS_H / 24).astype(int)


def farm_day(time_s: float, lon: float) -> date:
    return date_of(farm_day_numbers(np.array([time_s]), lon)[0])


def local_time(time_s: float, lat: float | None = None, lon: float | None = None) -> datetime:
    """The time at a place: in this computer's zone, unless that cannot be the place's, as on a boat left in UTC."""
    own = utc_datetime(time_s).astimezone()
    if lat is None or lon is None:
        return own
    own_h = (own.utcoffset() or timedelta()) / timedelta(hours=1)
    if abs((own_h - lon / 15 + 12) % 24 - 12) <= _ZONE_REACH_H:
        return own
    hours = _CHINA_H if in_china(np.array([[lon, lat]]))[0] else round(lon / 15)
    return own.astimezone(timezone(timedelta(hours=hours)))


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
