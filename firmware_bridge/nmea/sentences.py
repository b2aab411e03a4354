"""What one sentence says, checked and in SI units."""

import datetime
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pynmeagps import NMEAMessage, NMEAMessageError, NMEAParseError, NMEAReader, NMEATypeError

from firmware_bridge.readings import FixQuality

# Each in order of preference, where an epoch has several.
POSITION_KINDS = ("GGA", "GNS", "RMC", "GLL")
HEADING_KINDS = ("THS", "HDT", "HDG", "HDM")
DEPTH_KINDS = ("DPT", "DBT")
_KINDS = {*POSITION_KINDS, *HEADING_KINDS, *DEPTH_KINDS, "VTG", "ZDA"}
_NEWER_TALKERS = (b"GN", b"GL", b"GA", b"GB", b"BD")

_KNOT_M_S = 1852 / 3600
_QUALITY_CODES: dict[FixQuality, tuple[int | str, ...]] = {
    FixQuality.STANDALONE: (1, 3, "A", "P"),
    FixQuality.DIFFERENTIAL: (2, 9, "D"),
    FixQuality.RTK_FIXED: (4, "R"),
    FixQuality.RTK_FLOAT: (5, "F"),
    FixQuality.ESTIMATED: (6, 7, 8, "E", "M", "S"),
}
"""GGA's numbers, and the other sentences' mode letters."""
_QUALITIES = {code: quality for quality, codes in _QUALITY_CODES.items() for code in codes}


@dataclass
class Sentence:
    """One parsed NMEA sentence."""

    kind: str
    time_of_day_s: float | None = None
    """Since UTC midnight."""
    values: dict[str, Any] = field(default_factory=dict)
    """Only the fields that were present and valid."""
    void: bool = False
    """Whether it is a position sentence that says that there is no fix."""
    is_old: bool = False
    """Whether it is an RMC without the mode that NMEA 2.3 added, from a receiver that knows only GPS."""


def parse(raw: bytes) -> Sentence | None:
    """Parse a sentence. Return None for a wrong checksum, a malformed one or a kind that is of no use here."""
    kind = raw[3:6].decode()
    if kind not in _KINDS:
        return None
    try:
        message = NMEAReader.parse(raw)
    except (NMEAMessageError, NMEAParseError, NMEATypeError):
        return None
    if message is None:
        return None

    sentence = Sentence(kind, is_old=kind == "RMC" and raw.count(b",") < 12 and raw[1:3] not in _NEWER_TALKERS)
    clock = getattr(message, "time", None)
    if isinstance(clock, datetime.time):
        sentence.time_of_day_s = clock.hour * 3600 + clock.minute * 60 + clock.second + clock.microsecond / 1e6
    if kind in POSITION_KINDS:
        quality = _quality(kind, message)
        sentence.void = quality is None
        values = {} if sentence.void else {"quality": quality, **_position_values(message)}
    else:
        values = _other_values(kind, message)
    sentence.values = {name: value for name, value in values.items() if value is not None}
    return sentence


def _number(message: NMEAMessage, name: str, low: float, high: float) -> float | None:
    value = getattr(message, name, None)
    return value if isinstance(value, int | float) and low <= value <= high else None


def _east_positive(message: NMEAMessage, name: str, side: str) -> float | None:
    value = _number(message, name, 0, 180)
    return -value if value is not None and getattr(message, side, "") == "W" else value


def _speed_m_s(message: NMEAMessage, name: str) -> float | None:
    knots = _number(message, name, 0, 1000)
    return None if knots is None else knots * _KNOT_M_S


def _quality(kind: str, message: NMEAMessage) -> FixQuality | None:
    if kind == "GGA":
        return _QUALITIES.get(getattr(message, "quality", 0))
    modes = getattr(message, "posMode", "")
    if kind == "GNS":  # a letter per constellation
        return next((_QUALITIES[mode] for mode in "RFDPAEMS" if mode in modes), None)
    quality = _QUALITIES.get(modes or "A")  # old receivers give no mode
    return quality if getattr(message, "status", "") == "A" or quality is FixQuality.ESTIMATED else None


def _position_values(message: NMEAMessage) -> dict[str, Any]:
    lat = _number(message, "lat", -90, 90)
    lon = _number(message, "lon", -180, 180)
    signed = getattr(message, "NS", "") in ("N", "S") and getattr(message, "EW", "") in ("E", "W")
    has_place = signed and lat is not None and lon is not None and (lat, lon) != (0, 0)
    return {
        "place": (lat, lon) if has_place else None,
        "satellites": _number(message, "numSV", 0, 200),
        "hdop": _number(message, "HDOP", 0, 1000),
        "speed_m_s": _speed_m_s(message, "spd"),
        "course_deg": _number(message, "cog", 0, 360),
        "date": getattr(message, "date", None) or None,
        "variation_deg": _east_positive(message, "mv", "mvEW"),
    }


def _other_values(kind: str, message: NMEAMessage) -> dict[str, Any]:
    match kind:
        case "ZDA":
            with suppress(AttributeError, OverflowError, TypeError, ValueError):
                if 1980 <= message.year < 2100:
                    return {"date": datetime.date(message.year, message.month, message.day)}
        case "VTG" if getattr(message, "posMode", "") != "N":
            return {"speed_m_s": _speed_m_s(message, "sogn"), "course_deg": _number(message, "cogt", 0, 360)}
        case "THS" if getattr(message, "mi", "") == "A":
            return {"true_deg": _number(message, "headt", 0, 360)}
        case "HDT":
            return {"true_deg": _number(message, "headingT", 0, 360)}
        case "HDG" | "HDM" if (sensor_deg := _number(message, "headingM", 0, 360)) is not None:
            return {
                "magnetic_deg": sensor_deg + (_east_positive(message, "deviation", "deviationEW") or 0),
                "variation_deg": _east_positive(message, "variation", "variationEW"),
            }
        case "DPT" | "DBT":
            # Sounders send zero when they have lost the bottom.
            return {"depth_m": _number(message, "depth" if kind == "DPT" else "depthm", 0, 12000) or None}
    return {}
