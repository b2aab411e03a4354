"""Times are seconds since 1970 in UTC everywhere; this is how they are shown."""

from datetime import datetime, timedelta, timezone

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


def utc_datetime(time_s: float) -> datetime:
    """The time as a datetime in UTC, rounded to the millisecond so that float error never shows as .999."""
    return _EPOCH + timedelta(milliseconds=round(time_s * 1000))


def iso_utc(time_s: float) -> str:
    return utc_datetime(time_s).isoformat(timespec="milliseconds").replace("+00:00", "Z")
