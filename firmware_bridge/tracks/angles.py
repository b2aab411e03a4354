"""Numbers, latitudes and longitudes as tables spell them."""

import math
import re
from pathlib import Path

from crabcore.errors import CrabmapError
from crabcore.translation import tr
from firmware_bridge.tracks.source import unusable

_NUMBER = r"\d+(?:[.,]\d*)?"
_ANGLE = re.compile(
    rf"(?P<before>[nsew东西南北])?[经纬]?\s*(?P<sign>[-+])?(?P<degrees>{_NUMBER}(?:e[-+]?\d\d?)?)"
    rf"(?:[°度d:\s]+(?:(?P<minutes>{_NUMBER})(?:['′\u2019分:\s]+(?:(?P<seconds>{_NUMBER})['′\u2019\"”秒]*)?)?)?)?"
    r"\s*(?P<after>[nsew东西南北])?"
)
_NEGATIVE = ("s", "w", "西", "南")
_PACKED_SECONDS = re.compile(r"d\.?mm\.?ss|度\.?分秒|dms")
_PACKED_MINUTES = re.compile(r"ddmm|度\.?分|nmea")


def parse_number(text: str) -> float | None:
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def parse_angle(text: str, heading: str = "", hemisphere: str = "") -> float | None:
    """Parse lower-case text as signed degrees. The `heading` may say that a plain number is packed or scaled."""
    match = _ANGLE.fullmatch(text)
    if match is None:
        return None
    degrees, minutes, seconds = (parse_number(match[part] or "") or 0 for part in ("degrees", "minutes", "seconds"))
    if match["minutes"] is None:
        if _PACKED_SECONDS.search(heading):
            packed = round(degrees * (1 if degrees > 180 else 1e4), 6)
            degrees, rest = divmod(packed, 10000)
            minutes, seconds = divmod(rest, 100)
        elif _PACKED_MINUTES.search(heading):
            is_after_point = degrees <= 180 and "度.分" in heading
            degrees, minutes = divmod(degrees * (100 if is_after_point else 1), 100)
        elif re.search(r"e7|10\^7", heading):
            degrees /= 1e7
    if minutes >= 60 or seconds > 60:
        return None
    side = match["before"] or match["after"] or hemisphere[:1]
    is_negative = match["sign"] == "-" or side in _NEGATIVE
    return (degrees + minutes / 60 + seconds / 3600) * (-1 if is_negative else 1)


def unpacked_place(lat: float, lon: float) -> tuple[float, float]:
    """Undo NMEA's ddmm.mmm, or MAVLink's 1e-7 degrees, where the numbers can be nothing else."""
    if (abs(lat) > 90e6 or abs(lon) > 180e6) and lat % 1 == lon % 1 == 0:  # too large for millionths
        return lat / 1e7, lon / 1e7
    if abs(lat) > 180 and abs(lon) > 180 and abs(lat) % 100 < 60 and abs(lon) % 100 < 60:
        lat, lon = (math.copysign(abs(each) // 100 + abs(each) % 100 / 60, each) for each in (lat, lon))
    return lat, lon


def shifted_datum_error(path: Path) -> CrabmapError:
    return unusable(
        tr(
            "{path} says that it is in GCJ-02 or BD-09, which lie hundreds of metres from GPS; export it as WGS-84",
            path=path,
        )
    )
