"""When a video was taken to begin, and on what grounds."""

from dataclasses import dataclass
from enum import Enum

from crabcore.times import iso_utc
from crabcore.translation import tr

_WORTH_SAYING_S = 0.5


class StartBasis(str, Enum):
    """The grounds for a video's start."""

    PICTURES = "pictures"
    FILE_TIME = "file-time"
    """The pictures fit several starts, of which the file's own time allows one."""
    OTHER_CAMERA = "other-camera"
    CONFIRMED = "confirmed"
    """It was given, and the pictures agree."""
    UNCHECKED = "unchecked"
    """It was given, and the pictures can neither confirm nor contradict it."""
    TRUSTED = "trusted"
    """It was given, and the pictures were not asked."""


@dataclass(frozen=True)
class VideoStart:
    """The start of one camera's video, in seconds since 1970."""

    camera: str
    start_s: float
    basis: StartBasis
    fitted_s: float | None = None
    """The start that the pictures show, where they show one."""

    def describe(self) -> str:
        grounds = {
            StartBasis.PICTURES: tr("found from its turns and stops"),
            StartBasis.FILE_TIME: tr("found from its turns and stops, and the file's own time"),
            StartBasis.OTHER_CAMERA: tr("found with the other camera's help"),
            StartBasis.CONFIRMED: tr("as given; its turns and stops agree"),
            StartBasis.UNCHECKED: tr("as given; its pictures cannot confirm that"),
            StartBasis.TRUSTED: tr("as given, unchecked"),
        }[self.basis]
        if self.fitted_s is not None and abs(self.fitted_s - self.start_s) > _WORTH_SAYING_S:
            grounds = tr("as given; {start} would fit a little better", start=iso_utc(self.fitted_s))
        values = {"camera": self.camera, "start": iso_utc(self.start_s), "grounds": grounds}
        return tr("The video of camera {camera} starts at {start}, {grounds}", **values)
