"""Tracks that a phone or a spreadsheet wrote, which may be in any order, and whose speeds may be of any worth."""

import cmath
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from pathlib import Path

from crabcore.progress import Progress, silent
from crabcore.translation import tr
from firmware_bridge.readings import Depth, Fix, Heading, NoFix, Reading
from firmware_bridge.tracks.source import READING, unusable

_DEGREE_M = 111_000.0
"""Within 1% everywhere, which is enough for the comparisons here."""
_MAX_STEP_S = 6.0
_WINDOW_S = 4.5
_MIN_COARSE_PLACES = 12
_AT_REST_M_S = 0.15
_DRIFT_M = 4.0
"""How far the places may drift, however true the velocities are."""


@dataclass(frozen=True, slots=True)
class TrackPoint:
    """One row or point of a file."""

    fix: Fix | NoFix
    heading_deg: float | None = None
    depth_m: float | None = None


def is_place(lat: float, lon: float) -> bool:
    """Loggers write zeros while they have no fix."""
    return abs(lat) <= 90 and abs(lon) <= 180 and (lat, lon) != (0, 0)


def within(value: float | None, low: float, high: float) -> float | None:
    """Loggers write -1, NaN and the like for what they do not know."""
    return value if value is not None and low <= value <= high else None


class PointTrack:
    """A track that is held in memory, in order of time."""

    def __init__(self, path: Path, points: list[TrackPoint], *, check_velocity: bool = True) -> None:
        """With `check_velocity`, speeds and courses are dropped unless the places bear them out."""
        self.path = path
        ordered = in_order(points)
        if _is_interleaved(_fixes(ordered)):
            raise unusable(
                tr("{path} holds several tracks that run at the same time; save only this boat's", path=path)
            )
        self._points = [ordered[0], *(b for a, b in pairwise(ordered) if b.fix.time_s > a.fix.time_s)] if points else []
        self._keeps_velocity = not check_velocity or _velocity_fits(_fixes(self._points))

    def readings(self, progress: Progress = silent) -> Iterator[Reading]:
        for index, point in enumerate(self._points):
            fix = point.fix
            progress(READING, (index + 1) / len(self._points))
            if isinstance(fix, Fix) and not self._keeps_velocity:
                fix = replace(fix, speed_m_s=None, course_deg=None)
            yield fix
            if point.heading_deg is not None:
                yield Heading(fix.time_s, point.heading_deg % 360)
            if point.depth_m:
                yield Depth(fix.time_s, point.depth_m)


def in_order(points: list[TrackPoint]) -> list[TrackPoint]:
    """Of the points that share a second, the earliest stays first, even if the file has the newest first."""
    is_reversed = bool(points) and points[0].fix.time_s > points[-1].fix.time_s
    return sorted(points[::-1] if is_reversed else points, key=lambda point: point.fix.time_s)


def has_coarse_times(points: list[TrackPoint]) -> bool:
    """Whether many places share each time, and the times are seconds apart, so that they cannot be the places' own."""
    places = {(fix.time_s, fix.lat, fix.lon) for fix in _fixes(points)}
    times_s = sorted({time_s for time_s, _, _ in places})
    if len(places) < max(_MIN_COARSE_PLACES, 3 * len(times_s)):
        return False
    return all(later - earlier > 2 for earlier, later in pairwise(times_s))


def spread_out(points: list[TrackPoint]) -> list[TrackPoint]:
    """Space the points that share a time evenly up to the next one, so that a lap keeps all of its places."""
    runs = [list(run) for _, run in groupby(in_order(points), key=lambda point: point.fix.time_s)]
    spread = []
    for run, following in zip(runs, [*runs[1:], None], strict=False):
        start_s = run[0].fix.time_s
        step_s = min(1.0, (following[0].fix.time_s - start_s) / len(run)) if following else 1.0
        spread += [replace(each, fix=replace(each.fix, time_s=start_s + n * step_s)) for n, each in enumerate(run)]
    return spread


def stated_over_true_speed(points: list[TrackPoint]) -> float | None:
    """The ratio of the stated speeds to those that the places give, which shows their unit."""
    stated = moved_m = 0.0
    for window in _windows([fix for fix in _fixes(in_order(points)) if fix.speed_m_s is not None]):
        stated += sum(
            ((a.speed_m_s or 0) + (b.speed_m_s or 0)) / 2 * (b.time_s - a.time_s) for a, b in pairwise(window)
        )
        moved_m += abs(_step_m(window[0], window[-1]))
    return stated / moved_m if moved_m else None


def _fixes(points: list[TrackPoint]) -> list[Fix]:
    return [point.fix for point in points if isinstance(point.fix, Fix)]


def _step_m(a: Fix, b: Fix) -> complex:
    """East + i north."""
    return _DEGREE_M * complex(math.remainder(b.lon - a.lon, 360) * math.cos(math.radians(a.lat)), b.lat - a.lat)


def _is_interleaved(fixes: list[Fix]) -> bool:
    """Two tracks that are sorted together leap to and fro between them. So does, briefly, a clock that is reset."""
    leaps = 0
    for a, b, c in zip(fixes, fixes[1:], fixes[2:], strict=False):
        out_m = abs(_step_m(a, b))
        leaps += c.time_s - a.time_s <= _MAX_STEP_S and out_m > 10 and abs(_step_m(a, c)) < out_m / 2
    return leaps > max(30, len(fixes) / 4)


def _windows(fixes: list[Fix]) -> Iterator[list[Fix]]:
    """Runs of a few seconds without a gap, over which a fix's jitter is small beside the boat's travel."""
    window: list[Fix] = []
    for fix in fixes:
        if window and fix.time_s - window[-1].time_s > _MAX_STEP_S:
            window = []
        window.append(fix)
        if fix.time_s - window[0].time_s >= _WINDOW_S:
            yield window
            window = [fix]


def _velocity_m_s(fix: Fix) -> complex | None:
    if fix.speed_m_s is None or (fix.course_deg is None and fix.speed_m_s >= _AT_REST_M_S):
        return None
    return cmath.rect(fix.speed_m_s, math.radians(90 - (fix.course_deg or 0)))


def _velocity_fits(fixes: list[Fix]) -> bool:
    """Whether the velocities add up to the places, as a receiver's Doppler velocities do.

    They would set the picture's scale. A phone's may be rounded, late, or zero at a boat's pace.
    """
    pairs = []
    for window in _windows([fix for fix in fixes if _velocity_m_s(fix) is not None]):
        run_m = sum(
            ((_velocity_m_s(a) or 0j) + (_velocity_m_s(b) or 0j)) / 2 * (b.time_s - a.time_s)
            for a, b in pairwise(window)
        )
        pairs.append((run_m, _step_m(window[0], window[-1])))
    distance_m = sum(abs(run_m) for run_m, _ in pairs)
    if distance_m < 1:
        return False
    gain = sum(step_m * run_m.conjugate() for run_m, step_m in pairs) / sum(abs(run_m) ** 2 for run_m, _ in pairs)
    misfits = sum(abs(step_m - run_m) > 0.5 + 0.25 * abs(step_m) for run_m, step_m in pairs)
    return abs(gain - 1) <= 0.03 + _DRIFT_M / distance_m and misfits <= 0.1 * len(pairs)
