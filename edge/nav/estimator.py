"""Where the boat is now. The count can wait for the next fix, and a feeder cannot."""

import cmath
import math
from dataclasses import dataclass

from edge.nav.clock import Clock, is_timely
from edge.nav.pose import Pose, PoseTrack
from firmware_bridge.decoder import LinkChunk
from firmware_bridge.mavlink.autopilot import AutopilotState
from firmware_bridge.readings import Fix, NoFix, ReceivedReading

REST_M_S = 0.2
"""Above a receiver's noise, and below the slowest speed that a plan may have."""
_SILENT_AFTER_S = 1.35
_OLD_AFTER_S = 1.7
"""From the moment of the fix itself, which a slow link delivers late."""
_RAW_FIX_GOOD_FOR_S = 1.2


@dataclass(frozen=True)
class NavState:
    """The boat's latest pose and its age, from which its place now is extrapolated."""

    pose: Pose
    age_s: float

    @property
    def speed_m_s(self) -> float:
        return abs(self.pose.velocity_m_s)

    @property
    def course_deg(self) -> float:
        return (90 - math.degrees(cmath.phase(self.pose.velocity_m_s))) % 360

    def lat_lon(self, ahead_s: float = 0.0) -> tuple[float, float]:
        """Extrapolate the antenna's place to now, or to `ahead_s` later."""
        place_m = self.pose.antenna_m + self.pose.velocity_m_s * (self.age_s + ahead_s)
        return self.pose.plane.lat_lon(place_m.real, place_m.imag)


@dataclass(frozen=True)
class BoatState:
    """A snapshot of the boat's time, place, speed and mode, for the preflight rules."""

    utc_s: float | None = None
    place: tuple[float, float] | None = None
    """Latitude and longitude."""
    moving_m_s: float = 0.0
    """Its speed, unless it is at rest."""
    has_autopilot: bool = False
    in_auto: bool = False
    """Whether an upload would go to a mission that is under way, or that would not start."""


class NavEstimator:
    """An estimator of where the boat is now, from the link's chunks. Its times are on the monotonic clock."""

    def __init__(self) -> None:
        self.autopilot = AutopilotState()
        self._clock = Clock()
        self._poses = PoseTrack(allow_sparse=False)
        self._pose: Pose | None = None
        self._fix: Fix | None = None
        self._fix_arrival_s = -math.inf

    def utc_s(self, now_s: float) -> float | None:
        return None if self._clock.offset_s is None else now_s + self._clock.offset_s

    def update(self, chunk: LinkChunk) -> None:
        self.autopilot.update(chunk)
        for received in chunk.readings:
            times_set = self._clock.times_set
            self._clock.update(received)
            if self._clock.times_set != times_set:
                self._poses = PoseTrack(allow_sparse=False)
                self._pose = None
            fix = received.reading
            utc_s = self.utc_s(received.arrival_s)
            if isinstance(fix, NoFix):
                self._pose = None
            if isinstance(fix, Fix | NoFix) and utc_s and is_timely(ReceivedReading(fix, utc_s)):
                self._add_fix(fix, chunk.arrival_s)

    def nav_state(self, now_s: float) -> NavState | None:
        """Return the boat's place and velocity now, or None without a fix that is usable and fresh."""
        utc_s = self.utc_s(now_s)
        autopilot = self.autopilot
        if not (self._pose and self._fix and utc_s) or now_s - self._fix_arrival_s > _SILENT_AFTER_S:
            return None
        if autopilot.is_present and now_s - autopilot.raw_fix_s > _RAW_FIX_GOOD_FOR_S:
            return None
        age_s = utc_s - self._fix.time_s
        return NavState(self._pose, age_s) if age_s <= _OLD_AFTER_S else None

    def boat_state(self, now_s: float) -> BoatState:
        """Take a snapshot for the preflight rules."""
        nav_state = self.nav_state(now_s)
        speed_m_s = nav_state.speed_m_s if nav_state else 0.0
        autopilot = self.autopilot
        return BoatState(
            utc_s=self.utc_s(now_s),
            place=nav_state.lat_lon() if nav_state else None,
            moving_m_s=speed_m_s if speed_m_s >= REST_M_S else 0.0,
            has_autopilot=autopilot.is_present,
            # Rover stays in Auto after a mission, disarmed or not, and starts no other until it has left it.
            in_auto=autopilot.is_in_auto if autopilot.is_ardupilot else autopilot.is_on_mission,
        )

    def _add_fix(self, fix: Fix | NoFix, arrival_s: float) -> None:
        if fix.time_s <= self._poses.known_until_s:
            return
        self._poses.add(fix)
        pose = self._poses.at(fix.time_s)
        if isinstance(fix, NoFix) or pose is None:
            self._pose = None
            return
        # A receiver that repeats its last place and speed under a new time is as good as silent.
        has_moved = not self._fix or (fix.lat, fix.lon) != (self._fix.lat, self._fix.lon)
        if has_moved or abs(pose.velocity_m_s) < REST_M_S:
            self._pose = pose
            self._fix = fix
            self._fix_arrival_s = arrival_s
