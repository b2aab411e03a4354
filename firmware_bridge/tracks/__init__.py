"""Files that hold a boat's track."""

from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from crabcore.progress import Progress, silent
from firmware_bridge.readings import Reading
from firmware_bridge.tracks.formats import is_track
from firmware_bridge.tracks.nmea_log import NmeaLog

__all__ = ["TrackFile", "is_track", "open_track"]


class TrackFile(Protocol):
    """A file with a boat's track, in any format."""

    path: Path

    def readings(self, progress: Progress = silent) -> Iterator[Reading]:
        """Its readings in order of time, streamed afresh on each call."""


def open_track(path: Path, near_s: float | None = None, progress: Progress = silent) -> TrackFile:
    """`near_s`, within 12 hours of the first fix, dates a track that holds no date of its own."""
    return NmeaLog(path, near_s, progress)
