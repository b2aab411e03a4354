"""When a video starts, on its track's clock."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from crabcore.times import iso_utc
from crabcore.translation import tr
from edge.nav.pose import MAX_FIX_GAP_S, is_usable
from edge.survey.replay import CameraVideo
from firmware_bridge.nmea.calendar import is_dated
from firmware_bridge.readings import Fix
from firmware_bridge.tracks import TrackFile


def first_fix_s(log: TrackFile) -> float:
    time_s = next(_fix_times_s(log))
    if not is_dated(time_s):
        raise CrabmapError(
            Code.TRACK_UNUSABLE,
            tr("{path} has no date (no RMC or ZDA sentence); give the start as a date and time", path=log.path),
        )
    return time_s


def _fix_times_s(log: TrackFile, progress: Progress = silent) -> Iterator[float]:
    found = False
    for reading in log.readings(progress):
        if isinstance(reading, Fix) and is_usable(reading):
            found = True
            yield reading.time_s
    if not found:
        raise CrabmapError(
            Code.TRACK_UNUSABLE,
            tr("{path} holds no usable GPS fix: the receiver never found its position", path=log.path),
        )


def check_shared_time(sources: Sequence[CameraVideo], log: TrackFile, progress: Progress) -> None:
    unplaced = list(sources)
    first_s = math.inf
    last_s = -math.inf
    for before_s, after_s in pairwise(_fix_times_s(log, progress)):
        first_s = min(first_s, before_s, after_s)
        last_s = max(last_s, before_s, after_s)
        if 0 < after_s - before_s <= MAX_FIX_GAP_S:
            unplaced = [source for source in unplaced if not (source.start_s < after_s and before_s < source.end_s)]
            if not unplaced:
                return
    source = unplaced[0]
    filmed = _period(source.start_s, source.end_s)
    if first_s <= last_s and (source.end_s <= first_s or last_s <= source.start_s):
        message = tr(
            "{video} ({filmed}) and {log} ({logged}) share no time; check the start and its time zone",
            video=source.video.path,
            filmed=filmed,
            log=log.path,
            logged=_period(first_s, last_s),
        )
    else:
        message = tr(
            "{log} has no usable fixes within {seconds} s of each other while {video} runs ({filmed})",
            log=log.path,
            seconds=MAX_FIX_GAP_S,
            video=source.video.path,
            filmed=filmed,
        )
    raise CrabmapError(Code.TRACK_UNUSABLE, message)


def _period(start_s: float, end_s: float) -> str:
    return tr("{start} to {end}", start=iso_utc(start_s), end=iso_utc(end_s))
