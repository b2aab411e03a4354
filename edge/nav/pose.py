"""The boat's pose at any moment, from the readings round it."""

import cmath
import math
from bisect import bisect_right
from collections import deque
from dataclasses import dataclass
from operator import attrgetter
from typing import TypeVar

from firmware_bridge.readings import Attitude, Depth, Fix, FixQuality, Heading, Reading, worst_quality
from maps.geo import LocalPlane

MAX_READING_GAP_S = 2.5
MAX_FIX_GAP_S = 6.5
"""For a track that is regularly sparse: 5 s, from a logger that may be a second late."""
_SLOW_SPAN_S = 1.5
_SPANS_KEPT = 8
MIN_SPEED_M_S = 0.15
"""Slower than this is at rest, as far as a receiver can tell."""
_MAX_SPEED_M_S = 8.0
_MAX_JITTER_M = 3.0
_MAX_HDOP = 8.0
_STALE_AFTER_M = 2.0
"""Of travel with no change of place, which is more than a coarse receiver's last digit."""
_LONGEST_JUMP_S = 60.0
_LONG_JUMP_M = 15.0
"""A shorter one may be the receiver correcting itself."""
_KEEP_S = 20.0
_TIME = attrgetter("time_s")


@dataclass(frozen=True)
class TrackLeg:
    """The two fixes round a moment."""

    start_s: float
    start_m: complex
    end_s: float
    end_m: complex


@dataclass(frozen=True)
class Pose:
    """The boat's place, velocity and attitude at one moment.

    Places and velocities are east + i north, on `plane`.
    """

    plane: LocalPlane
    antenna_m: complex
    run_m: complex
    """The sum of the boat's movements. Only its changes mean anything, and they are free of the fix's drift."""
    run_is_precise: bool
    velocity_m_s: complex
    heading_rad: float | None
    """From a compass, clockwise from north."""
    depth_m: float | None
    quality: FixQuality
    heel_deg: float = 0.0
    """Roll and pitch together, at their worst round this moment, where an autopilot gives them."""
    roll_deg: float = 0.0
    """Positive with starboard down."""
    pitch_deg: float = 0.0
    """Positive with the bow up."""
    leg: TrackLeg | None = None
    """Given where the fixes are too sparse or rough to show turns and stops. The pose is then on their chord."""

    @property
    def under_way(self) -> bool:
        return abs(self.velocity_m_s) >= MIN_SPEED_M_S


@dataclass(frozen=True)
class _Node:
    """An accepted fix, on the track's plane."""

    time_s: float
    antenna_m: complex
    run_m: complex
    velocity_m_s: complex
    doppler: bool
    quality: FixQuality
    is_continuous: bool
    """Whether the boat's path from the node before is known."""
    positions_only: bool
    """Whether the fixes before it had no velocity either. A single one may lack its course."""


def is_usable(fix: Fix) -> bool:
    return fix.quality is not FixQuality.ESTIMATED and (fix.hdop or 0) <= _MAX_HDOP


class PoseTrack:
    """A buffer of the recent readings, from which the pose at any moment among them is interpolated."""

    def __init__(self, allow_sparse: bool = True) -> None:
        """Without `allow_sparse`, fixes over `MAX_READING_GAP_S` apart never give a pose."""
        self.known_until_s = -math.inf
        self._allow_sparse = allow_sparse
        self._spans_s: deque[float] = deque(maxlen=_SPANS_KEPT)
        """Between the receiver's latest reports, with a fix or without."""
        self._last_doppler_s = -math.inf
        self._plane: LocalPlane | None = None
        self._nodes: list[_Node] = []
        self._headings: list[Heading] = []
        self._depths: list[Depth] = []
        self._attitudes: list[Attitude] = []
        self._fix_lost = False
        self._last_outlier: tuple[float, complex] | None = None
        self._last_moved: Fix | None = None
        """The last fix whose place differed from the one before."""

    def add(self, reading: Reading) -> None:
        if isinstance(reading, Heading):
            _append(self._headings, reading)
        elif isinstance(reading, Depth):
            _append(self._depths, reading)
        elif isinstance(reading, Attitude):
            _append(self._attitudes, reading)
        elif reading.time_s > self.known_until_s:
            node = None
            if isinstance(reading, Fix) and is_usable(reading) and not self._is_stale(reading):
                node = self._make_node(reading)
            self._fix_lost = node is None
            if node:
                _append(self._nodes, node)
            if math.isfinite(self.known_until_s):
                self._spans_s.append(reading.time_s - self.known_until_s)
            self.known_until_s = reading.time_s

    @property
    def max_gap_s(self) -> float:
        """How long after the last fix the next may come. A quick receiver's silence is a fault, and is not bridged."""
        if not (self._allow_sparse and self._nodes):
            return MAX_READING_GAP_S
        spans_s = self._spans_s
        if self._nodes[-1].positions_only:  # phones and watches log at uneven times
            sparse = sum(span_s > _SLOW_SPAN_S for span_s in spans_s) >= len(spans_s) / 4
        else:
            sparse = sum(span_s > MAX_READING_GAP_S for span_s in spans_s) > len(spans_s) / 2
        return MAX_FIX_GAP_S if sparse else MAX_READING_GAP_S

    def _is_stale(self, fix: Fix) -> bool:
        """Some receivers and bridges repeat their last place and speed under a new time."""
        if self._last_moved is None or (fix.lat, fix.lon) != (self._last_moved.lat, self._last_moved.lon):
            self._last_moved = fix
        speed_m_s = fix.speed_m_s or 0
        return speed_m_s >= MIN_SPEED_M_S and speed_m_s * (fix.time_s - self._last_moved.time_s) > _STALE_AFTER_M

    def _make_node(self, fix: Fix) -> _Node | None:
        last = self._nodes[-1] if self._nodes else None
        if self._plane is None or last is None or fix.time_s - last.time_s > _LONGEST_JUMP_S:
            self._plane = LocalPlane(fix.lat, fix.lon)
            self._nodes = []
            last = None
        antenna_m = complex(*self._plane.east_north_m(fix.lat, fix.lon))
        velocity_m_s = _doppler_m_s(fix)
        doppler = velocity_m_s is not None
        if doppler:
            self._last_doppler_s = fix.time_s
        positions_only = fix.time_s - self._last_doppler_s > MAX_FIX_GAP_S
        if last is None:
            self._last_outlier = None
            return _Node(fix.time_s, antenna_m, 0j, velocity_m_s or 0j, doppler, fix.quality, False, positions_only)

        span_s = fix.time_s - last.time_s
        step_m = antenna_m - last.antenna_m
        if self._has_jumped(fix.time_s, antenna_m, last):
            return None
        is_continuous = span_s <= self.max_gap_s and not self._fix_lost
        is_close = is_continuous and span_s <= MAX_READING_GAP_S
        if velocity_m_s is None:
            # Over about a second, since between quick fixes the jitter is larger than the step.
            index = bisect_right(self._nodes, fix.time_s - 0.9, key=_TIME) - 1
            earlier = self._nodes[max(0, index)]
            velocity_m_s = (antenna_m - earlier.antenna_m) / (fix.time_s - earlier.time_s)
        elif is_close and last.doppler and not (fix.quality is last.quality is FixQuality.RTK_FIXED):
            step_m = _arc_m(last.velocity_m_s, velocity_m_s, span_s)
        run_m = last.run_m + step_m
        return _Node(fix.time_s, antenna_m, run_m, velocity_m_s, doppler, fix.quality, is_continuous, positions_only)

    def _has_jumped(self, time_s: float, antenna_m: complex, last: _Node) -> bool:
        """Fixes that carry on from a long jump are as wrong as it, even once the boat could have got there."""

        def reachable(from_s: float, from_m: complex) -> bool:
            return abs(antenna_m - from_m) <= _MAX_JITTER_M + _MAX_SPEED_M_S * (time_s - from_s)

        outlier = self._last_outlier
        self._last_outlier = None
        continues_outlier = outlier is not None and time_s - outlier[0] <= self.max_gap_s and reachable(*outlier)
        jumped = continues_outlier or not reachable(last.time_s, last.antenna_m)
        if continues_outlier or (jumped and abs(antenna_m - last.antenna_m) > _LONG_JUMP_M):
            self._last_outlier = time_s, antenna_m
        return jumped

    def at(self, time_s: float) -> Pose | None:
        """Interpolate the pose at a moment. Return None unless there are usable fixes close before and after."""
        pair = _bracket(self._nodes, time_s, MAX_FIX_GAP_S)
        if pair is None or self._plane is None:
            return None
        a, b, share = pair
        if not b.is_continuous:
            return None
        span_s = b.time_s - a.time_s
        sparse = span_s > MAX_READING_GAP_S
        doppler = a.doppler and b.doppler and not sparse
        # With velocities at both ends, the path between is a curve and not a chord.
        bulge_m = (a.velocity_m_s - b.velocity_m_s) * span_s * share * (1 - share) / 2 if doppler else 0j
        velocity_m_s = _lerp(a.velocity_m_s, b.velocity_m_s, share) if doppler else b.velocity_m_s
        if sparse:
            velocity_m_s = (b.antenna_m - a.antenna_m) / span_s
        quality = worst_quality((a.quality, b.quality))
        rough = sparse or (b.positions_only and quality is not FixQuality.RTK_FIXED)
        roll_deg, pitch_deg = self._roll_pitch_deg(time_s)
        return Pose(
            plane=self._plane,
            antenna_m=_lerp(a.antenna_m, b.antenna_m, share) + bulge_m,
            run_m=_lerp(a.run_m, b.run_m, share) + bulge_m,
            run_is_precise=not sparse and (doppler or quality is FixQuality.RTK_FIXED),
            velocity_m_s=velocity_m_s,
            heading_rad=self._heading_rad(time_s),
            depth_m=self._depth_m(time_s),
            quality=quality,
            heel_deg=self._heel_deg(time_s),
            roll_deg=roll_deg,
            pitch_deg=pitch_deg,
            leg=TrackLeg(a.time_s, a.antenna_m, b.time_s, b.antenna_m) if rough else None,
        )

    def _roll_pitch_deg(self, time_s: float) -> tuple[float, float]:
        pair = _bracket(self._attitudes, time_s)
        if pair is None:
            return 0.0, 0.0
        a, b, share = pair
        return _lerp(a.roll_deg, b.roll_deg, share), _lerp(a.pitch_deg, b.pitch_deg, share)

    def _heel_deg(self, time_s: float) -> float:
        index = bisect_right(self._attitudes, time_s, key=_TIME)
        near = [each for each in self._attitudes[max(index - 1, 0) : index + 1] if abs(each.time_s - time_s) < 1]
        return max((math.hypot(each.roll_deg, each.pitch_deg) for each in near), default=0.0)

    def _heading_rad(self, time_s: float) -> float | None:
        pair = _bracket(self._headings, time_s)
        if pair is None:
            return None
        a, b, share = pair
        return math.radians(a.heading_deg + math.remainder(b.heading_deg - a.heading_deg, 360) * share)

    def _depth_m(self, time_s: float) -> float | None:
        pair = _bracket(self._depths, time_s)
        if pair is None:
            return None
        a, b, share = pair
        return _lerp(a.below_transducer_m, b.below_transducer_m, share)


def _doppler_m_s(fix: Fix) -> complex | None:
    if fix.speed_m_s is None:
        return None
    if fix.course_deg is None:  # receivers blank the course at low speed
        return 0j if fix.speed_m_s < MIN_SPEED_M_S else None
    return cmath.rect(fix.speed_m_s, math.radians(90 - fix.course_deg))


def _arc_m(start_m_s: complex, end_m_s: complex, span_s: float) -> complex:
    """The step along a steady turn. The mean of the two velocities alone would cut it short."""
    half_turn = abs(cmath.phase(end_m_s * start_m_s.conjugate())) / 2
    arc_factor = math.tan(half_turn) / half_turn if 0 < half_turn < 0.8 else 1.0
    return (start_m_s + end_m_s) / 2 * span_s * arc_factor


_Timed = TypeVar("_Timed", _Node, Heading, Depth, Attitude)
_Number = TypeVar("_Number", float, complex)


def _lerp(start: _Number, end: _Number, share: float) -> _Number:
    return start + (end - start) * share


def _append(series: list[_Timed], item: _Timed) -> None:
    if not series or item.time_s > series[-1].time_s:
        series.append(item)
        del series[: bisect_right(series, item.time_s - _KEEP_S, key=_TIME)]


def _bracket(
    series: list[_Timed], time_s: float, max_gap_s: float = MAX_READING_GAP_S
) -> tuple[_Timed, _Timed, float] | None:
    """The items before and after a moment, and how far it lies from the one to the other."""
    index = min(bisect_right(series, time_s, key=_TIME), len(series) - 1)
    if index < 1:
        return None
    a = series[index - 1]
    b = series[index]
    if time_s > b.time_s or b.time_s - a.time_s > max_gap_s:
        return None
    return a, b, (time_s - a.time_s) / (b.time_s - a.time_s)
