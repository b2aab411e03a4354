"""What the pipeline reports and the store keeps. Times are seconds since 1970 in UTC."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any


class HeightSource(str, Enum):
    """The source of a camera's height above the bottom."""

    MOTION = "motion"
    SOUNDER = "sounder"
    SETTING = "setting"


class GapCause(str, Enum):
    """The reason why a camera counted nothing for a time. The values are stored."""

    NO_FIX = "no usable fix"
    NO_LINK = "receiver unplugged or silent"
    GARBLED_LINK = "garbage from the receiver"
    NO_FRAMES = "no frames"
    NO_CAMERA = "camera disconnected"
    SLOW_DETECTOR = "detector too slow"
    FAILED_DETECTOR = "detector failed"
    NO_STORE = "store full or locked"
    HEELED = "boat heeled or lifted"
    STUCK_CAMERA = "stuck camera"
    STUCK_RECEIVER = "stuck receiver or slow drift"
    NO_BOTTOM = "no bottom in view"
    DARK = "darkness or glare"
    MURKY = "silt or blur"
    WEED = "weed"
    TOO_SMALL = "crabs too small in the picture"
    CARRIED = "boat carried"


@dataclass(frozen=True)
class Picture:
    """A JPEG of one crab or of a whole frame, with its boxes."""

    jpeg: bytes
    boxes_xyxy: list[list[float]]
    """In this picture's pixels."""
    counted: dict[str, Any] | None = None
    """Of a whole frame: what the count made of it."""


@dataclass(frozen=True)
class Sighting:
    """One crab that was counted, with its time and place."""

    time_s: float
    lat: float
    lon: float
    confidence: float
    size_m: float
    """The longer side of its box, legs included."""
    picture: Picture | None = None


@dataclass(frozen=True)
class Effort:
    """The bottom that one camera finished looking at within one second, with the crabs on it."""

    camera: str
    start_s: float
    end_s: float
    start_lat: float
    start_lon: float
    end_lat: float
    end_lon: float
    width_m: float
    area_m2: float
    """The bottom that was searched, times the chance that a crab on it was counted."""
    height_m: float
    height_source: HeightSource
    clarity: float
    """The share of the picture that showed clear bottom."""
    fix_quality: str
    sightings: tuple[Sighting, ...] = ()
    picture: Picture | None = None
    searched_m2: float | None = None
    """The bottom whose crabs were counted. This and the next two are None in a survey from before format 3."""
    passed_m2: float | None = None
    """That, and the bottom in the strip on which the chance was too low to count."""
    chance_error: float | None = None
    """The standard error of the chance's logarithm. Most of it is shared by the rows of a night."""


@dataclass(frozen=True)
class Gap:
    """A span of time in which one camera counted nothing, with its cause."""

    camera: str
    start_s: float
    end_s: float
    cause: GapCause
    start_lat: float | None = None
    start_lon: float | None = None
    end_lat: float | None = None
    end_lon: float | None = None
    """Where the antenna was, if that is known."""


Record = Effort | Gap


@dataclass(frozen=True)
class Footage:
    """One camera's part of a survey."""

    camera: str
    fingerprint: str
    start_s: float
    end_s: float
    spans_s: list[tuple[float, float]] | None = None
    """Of a recording, which can have holes: the intervals that it covers."""


def live_fingerprint(survey_id: str, camera: str) -> str:
    """The fingerprint that a live camera shares with every replay of its recording."""
    return f"{survey_id}/{camera}"


@dataclass(frozen=True)
class Survey:
    """One trip of one boat, with the model and the settings that counted it."""

    id: str
    boat: str
    start_s: float
    model_sha256: str
    threshold: float
    backend: str
    settings: dict[str, Any]
    footage: list[Footage] = field(default_factory=list)
    model_name: str | None = None
    """A starter's name, or the file's."""
    model_is_starter: bool | None = None


@dataclass(frozen=True)
class Feeding:
    """One use of a plan, from when it was made current."""

    id: str
    stored_s: float
    boat: str
    pond: str
    ration_kg: float
    plan: str
    """As JSON."""


@dataclass(frozen=True)
class FeedRecord:
    """About a second of the feeder's commands. The places are where the boat would be as that feed left it."""

    start_s: float
    end_s: float
    start_lat: float
    start_lon: float
    end_lat: float
    end_lon: float
    kg: float
    """By the calibration. Nothing weighs it."""
    leg: int
    """Of the plan, at its end."""
    dry_run: bool
