"""Dates and times as people and programs write them. Nothing here guesses a zone, or a day from a month."""

import datetime
import re
from dataclasses import dataclass
from functools import lru_cache

from firmware_bridge.nmea.calendar import GPS_EPOCH_S, midnight_s

DATE_ORDERS = ("ymd", "dmy", "mdy")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = re.compile(rf"({'|'.join(_MONTHS)})[a-z]*")
_WEEKDAY = re.compile(r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?:星期|周)[一二三四五六日天]")
_CHINA = re.compile(r"北京|beijing|\bbjt\b|东八区|中国标准|china\s+standard|asia/shanghai")
_OFFSET = r"([-+])(\d\d?)(?::?(\d\d))?"
_NAMED_ZONE = re.compile(
    rf"(?:(?<![a-z])|(?<=time)|(?<=stamp))(?:utc|gmt|z(?![a-z]))(?!\s*\d\d?\b)(?:\s*{_OFFSET})?|世界时|^\s*{_OFFSET}"
)
_CLOCK = re.compile(r"(?<!\d)(\d\d?)\s*[:时点]\s*(\d\d?)(?:\s*[:分]\s*(\d\d?(?:[.,]\d+)?)秒?|分)?")
_PACKED_CLOCK = re.compile(r"(?:(?<=^\d{8})[t _-]?|(?<=[t _]))(\d\d)(\d\d)(\d\d(?:[.,]\d+)?)(?!\d)")
_HALF_DAY = re.compile(r"(?<![a-z])([ap])\.?m\.?(?![a-z])|(上午|凌晨|早上)|下午|晚上")
_UNIX = re.compile(r"(\d{10}|\d{13}|\d{16}|\d{19})(?:[.,](\d*))?")
_SERIAL_DAYS = re.compile(r"(0|4[5-9]\d{3})(?:[.,](\d+))?")
_RESPELLINGS = [
    (re.compile(pattern), spelling)
    for pattern, spelling in (
        (r"^(\d{4}):(\d\d):(\d\d) ", r"\1-\2-\3 "),  # Exif
        (r"^(\d{4}-\d\d-\d\d)[ _t](\d\d)-(\d\d)-(\d\d)", r"\1 \2:\3:\4"),  # as in a file's name
        (r"(:\d\d:\d\d)[: ](\d{3})(?!\d)", r"\1.\2"),
        (r"^(20\d{12})(\d{3})$", r"\1.\2"),
    )
]


@dataclass(frozen=True, slots=True)
class WrittenTime:
    """A time as it is written, with whatever it leaves open."""

    dates: dict[str, datetime.date] | None
    """The date in each order of year, month and day that gives one. None if there is only a time of day."""
    time_of_day_s: float
    offset_s: float | None
    """How far its zone is ahead of UTC, if it says."""
    has_seconds: bool = True

    def utc_s(self, order: str, default_offset_s: float) -> float:
        day_s = midnight_s(self.dates[order]) if self.dates else 0
        return day_s + self.time_of_day_s - (default_offset_s if self.offset_s is None else self.offset_s)


def zone_offset_s(text: str) -> float | None:
    """The offset of the zone that lower-case text names. CST is not taken, since it is America's too."""
    if _CHINA.search(text):
        return 8 * 3600.0
    offsets_s: list[float] = []
    for match in _NAMED_ZONE.finditer(text):
        sign, hours, minutes = match.groups()[:3] if match[1] else match.groups()[3:]
        offset_s = int(hours or 0) * 3600 + int(minutes or 0) * 60
        offsets_s.append(-offset_s if sign == "-" else offset_s)
    return max((each for each in offsets_s if abs(each) <= 14 * 3600), key=abs, default=None)


def parse_time(text: str) -> WrittenTime | None:
    """Parse lower-case text with a time of day, and perhaps a date and a zone. Unix time may be in s, ms, µs or ns."""
    if match := _UNIX.fullmatch(text):
        return from_utc_s(float(f"{match[1]}.{match[2] or 0}") / 10 ** max(0, len(match[1]) - 10))
    for pattern, spelling in _RESPELLINGS:
        text = pattern.sub(spelling, text)
    clock = _CLOCK.search(text) if ":" in text[:-5] or ":" not in text else None
    clock = clock or _PACKED_CLOCK.search(text) or _CLOCK.search(text)
    if clock is None:
        return None
    hours = int(clock[1])
    seconds = float((clock[3] or "0").replace(",", "."))
    before = text[: clock.start()]
    after = text[clock.end() :]
    if half := _HALF_DAY.search(f"{before} {after}"):
        is_morning = half[1] == "a" or bool(half[2])
        hours = hours % 12 + (0 if is_morning else 12)
        before = _HALF_DAY.sub("", before)
        after = _HALF_DAY.sub("", after)
    if hours > 23 or int(clock[2]) > 59 or seconds >= 61:
        return None
    # Some programs put the year last, or the whole date.
    after_zone = _NAMED_ZONE.sub("", after)
    date_text = _WEEKDAY.sub("", f"{before} {after_zone}")
    dates = _dates(date_text) if re.search(r"\d", date_text) else None
    if dates == {} or (re.match(r"\s*[-+]\d", after) and zone_offset_s(after) is None):
        return None
    time_of_day_s = hours * 3600 + int(clock[2]) * 60 + seconds
    return WrittenTime(dates, time_of_day_s, zone_offset_s(after), has_seconds=clock[3] is not None)


def days_as_text(text: str) -> str:
    """Spell out a spreadsheet's count of days, or its fraction of one day. Empty if the text is neither."""
    match = _SERIAL_DAYS.fullmatch(text)
    if match is None:
        return ""
    fraction = match[2] or "0"
    # Five decimals resolve 0.9 s, so what is finer than the digits is only their rounding.
    seconds = min(round(float(f"0.{fraction}") * 86400, min(3, max(0, len(fraction) - 5))), 86399.999)
    day = "" if match[1] == "0" else f"{match[1]} "
    return f"{day}{seconds // 3600:.0f}:{seconds % 3600 // 60:02.0f}:{seconds % 60:06.3f}"


def from_utc_s(time_s: float) -> WrittenTime | None:
    if not GPS_EPOCH_S <= time_s < 2**32:
        return None
    days, time_of_day_s = divmod(time_s, 86400)
    date = datetime.date(1970, 1, 1) + datetime.timedelta(days=days)
    return WrittenTime(_dates(date.isoformat()), time_of_day_s, 0.0)


@lru_cache(maxsize=64)
def _dates(text: str) -> dict[str, datetime.date]:
    """Where the spelling settles the order, every order has the same date."""
    numbers = re.findall(r"\d+", text)
    # A spreadsheet's count of days, from 2023 to 2036. No ddmmyy that has lost its first zero is in this range.
    if len(numbers) == 1 and re.fullmatch(r"4[5-9]\d{3}", numbers[0]):
        return dict.fromkeys(DATE_ORDERS, datetime.date(1899, 12, 30) + datetime.timedelta(days=int(numbers[0])))
    if len(numbers) == 1 and len(packed := numbers[0]) in (6, 8):
        numbers = [packed[:-4], packed[-4:-2], packed[-2:]]
    if (month := _MONTH.search(text)) and len(numbers) == 2:
        numbers.insert(1, str(_MONTHS.index(month[1]) + 1))
        order = "ymd" if len(numbers[0]) == 4 else "dmy"
    elif len(numbers) != 3:
        return {}
    elif len(numbers[0]) == 4 or "年" in text:
        order = "ymd"
    elif len(numbers[2]) == 4 and text.count(".") == 2:  # nobody who writes dots puts the month first
        order = "dmy"
    else:
        return {order: date for order in DATE_ORDERS if (date := _date(numbers, order))}
    date = _date(numbers, order)
    return dict.fromkeys(DATE_ORDERS, date) if date else {}


def _date(numbers: list[str], order: str) -> datetime.date | None:
    year, month, day = (numbers[order.index(letter)] for letter in "ymd")
    if len(year) not in (2, 4) or max(len(month), len(day)) > 2:
        return None
    try:
        date = datetime.date(int(year) + (2000 if len(year) == 2 else 0), int(month), int(day))
    except ValueError:
        return None
    return date if 1980 <= date.year < 2100 else None
