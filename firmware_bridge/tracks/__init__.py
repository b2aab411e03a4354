"""Files that hold a boat's track. See docs/position.md."""

import datetime
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from crabcore.translation import tr
from firmware_bridge.decoder import MAVLINK_HINT, has_mavlink
from firmware_bridge.nmea.calendar import EARLIEST_LISTED_DATE, EARLIEST_LOG_DATE, EARLIEST_TRIP_DATE, unwrapped_s
from firmware_bridge.readings import Reading
from firmware_bridge.tracks.csv_track import read_csv
from firmware_bridge.tracks.dataflash import DataflashLog
from firmware_bridge.tracks.formats import TrackFormat, detect_format, is_track
from firmware_bridge.tracks.gpx import read_gpx
from firmware_bridge.tracks.nmea_log import NmeaLog
from firmware_bridge.tracks.points import PointTrack
from firmware_bridge.tracks.source import check_size

__all__ = ["TrackFile", "is_track", "open_lap", "open_listing", "open_track"]


class TrackFile(Protocol):
    """A file with a boat's track, in any format."""

    path: Path

    def readings(self, progress: Progress = silent) -> Iterator[Reading]:
        """Its readings in order of time, streamed afresh on each call."""


@dataclass
class UnwrappedTrack:
    """A track whose dates are moved on wherever the receiver's week number has wrapped."""

    path: Path
    stated: TrackFile
    earliest: datetime.date
    near_s: float | None
    was_moved: bool = False
    """Whether any reading so far had a wrapped date."""

    def readings(self, progress: Progress = silent) -> Iterator[Reading]:
        for reading in self.stated.readings(progress):
            time_s = unwrapped_s(reading.time_s, self.earliest, self.near_s)
            self.was_moved |= time_s != reading.time_s
            yield reading if time_s == reading.time_s else replace(reading, time_s=time_s)


def open_track(path: Path, near_s: float | None = None, progress: Progress = silent) -> TrackFile:
    """Open the track of a present-day trip, in the format that its content shows.

    `near_s`, within 12 hours of the first fix, dates a track that holds no date of its own. It also settles whether
    an old date is true, or comes from a receiver that is 1,024 weeks early.
    """
    return UnwrappedTrack(path, _open(path, near_s, progress), EARLIEST_TRIP_DATE, near_s)


def open_listing(path: Path, near_s: float | None = None, progress: Progress = silent) -> UnwrappedTrack:
    """Open a track of any age, to list it. Its speeds and courses are given even if a survey would not trust them."""
    track = _open(path, near_s, progress, check_velocity=False)
    is_old = isinstance(track, NmeaLog) and track.has_old_sentences
    return UnwrappedTrack(path, track, EARLIEST_LOG_DATE if is_old else EARLIEST_LISTED_DATE, near_s)


def open_lap(path: Path, progress: Progress = silent) -> TrackFile:
    """Open a track for its places alone. Its times are in order, but their zone and date may be wrong."""
    return _open(path, None, progress, any_zone=True)


def _open(
    path: Path, near_s: float | None, progress: Progress, *, check_velocity: bool = True, any_zone: bool = False
) -> TrackFile:
    check_size(path)
    kind = detect_format(path)
    match kind:
        case TrackFormat.GPX:
            return PointTrack(path, read_gpx(path, progress), check_velocity=check_velocity)
        case TrackFormat.CSV:
            return PointTrack(path, read_csv(path, near_s, progress, any_zone=any_zone), check_velocity=check_velocity)
        case TrackFormat.DATAFLASH | TrackFormat.DATAFLASH_TEXT:
            return DataflashLog(path, progress, is_text=kind is TrackFormat.DATAFLASH_TEXT)
        case TrackFormat.TLOG | TrackFormat.TLOG_TEXT:
            if not has_mavlink():
                message = tr("{path} is a MAVLink log; {remedy}", path=path, remedy=MAVLINK_HINT)
                raise CrabmapError(Code.EXTRA_MISSING, message)
            from firmware_bridge.tracks.tlog import TelemetryLog

            return TelemetryLog(path, progress, is_text=kind is TrackFormat.TLOG_TEXT)
    # A receiver's first sentence may come after any amount of noise.
    return NmeaLog(path, near_s, progress, is_text=kind is TrackFormat.NMEA_TEXT)
