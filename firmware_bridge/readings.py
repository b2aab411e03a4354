"""What the instruments report. `time_s` is seconds since 1970 in UTC."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum


class FixQuality(str, Enum):
    """The kind of a fix, from worst to best."""

    ESTIMATED = "estimated"
    """Dead-reckoned, typed in or simulated by the receiver: not a measurement."""
    STANDALONE = "standalone"
    DIFFERENTIAL = "differential"
    RTK_FLOAT = "rtk-float"
    RTK_FIXED = "rtk-fixed"


def worst_quality(qualities: Iterable[FixQuality]) -> FixQuality:
    return min(qualities, key=list(FixQuality).index)


@dataclass(frozen=True)
class Fix:
    """A position from the receiver, with what else it said of that moment."""

    time_s: float
    lat: float
    lon: float
    quality: FixQuality = FixQuality.STANDALONE
    speed_m_s: float | None = None
    course_deg: float | None = None
    satellites: int | None = None
    hdop: float | None = None


@dataclass(frozen=True)
class NoFix:
    """A receiver's report that it does not know where it is."""

    time_s: float


@dataclass(frozen=True)
class Heading:
    """The direction in which the bow points, clockwise from north."""

    time_s: float
    heading_deg: float


@dataclass(frozen=True)
class Depth:
    """A depth from the echo sounder."""

    time_s: float
    below_transducer_m: float


@dataclass(frozen=True)
class Attitude:
    """The boat's roll and pitch, from an autopilot."""

    time_s: float
    roll_deg: float
    """Positive with starboard down."""
    pitch_deg: float
    """Positive with the bow up."""


Reading = Fix | NoFix | Heading | Depth | Attitude


@dataclass(frozen=True)
class ReceivedReading:
    """A reading with the time at which it arrived."""

    reading: Reading
    arrival_s: float
    """When the instrument began to send it, on the listener's clock."""
