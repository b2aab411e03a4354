"""The boat's path between fixes that are sparse or have no velocity.

The picture gives the path's shape, and the fixes give its scale, direction and place. The two are compared only at the
moments of fixes, since the straight line between those is wrong at every turn and stop.
"""

import cmath
import math
from collections import deque
from dataclasses import replace

from edge.camera.geometry import GroundMotion
from edge.count.height import HeightEstimator
from edge.count.path_fit import PathFitter, PictureTravel
from edge.nav.pose import MIN_SPEED_M_S, Pose, TrackLeg

ADRIFT_AFTER_HEIGHTS = 1.5
_SMOOTHING_S = 1.5
"""About one roll, which moves the picture of a boat at rest."""
_LATELY_S = 0.5
_STEADY_SHARE = 0.25
_LONGEST_COAST_S = 1.0
_STUCK_CAMERA_M = 4.0
_STUCK_CAMERA_S = 15.0
"""Fixes that go so far in this time are not just wandering."""


class FixBridge:
    """A source of poses that follow the picture from one fix to the next, as if the receiver gave velocities.

    Where the picture is lost, or it or the receiver is stuck, it gives the straight line between the fixes.
    """

    def __init__(self, height: HeightEstimator) -> None:
        self._height = height
        self._fitter = PathFitter(height.setting_m)
        self._offset_m = 0j
        self._last: tuple[float, Pose] | None = None
        self._lead_m = 0j
        """Of the run that is given out, over the receiver's."""
        self._recent: deque[tuple[float, GroundMotion]] = deque()
        """The spans and motions of the last frames."""
        self._coasted_s = 0.0
        self._facing = 1 + 0j
        """Turns the camera's ground now into its first ground."""
        self._to_world: complex | None = None
        """Turns that first ground into the world."""
        self._anchor_s = 0.0
        self._anchor_m = 0j
        """The last fix, or where the picture was found again after it."""
        self._anchor_is_fix = False
        self._travel = PictureTravel()
        """Since the anchor, as is `_has_moved`."""
        self._has_moved = False
        self._still: deque[TrackLeg] = deque()
        """The latest legs that began since the picture last moved."""
        self._camera_is_stuck = False
        self._adrift = GroundMotion()

    def restart(self) -> None:
        """Start again after a time with no pose."""
        self._last = None
        self._still.clear()

    def follow(self, time_s: float, pose: Pose, motion: GroundMotion | None, offset_m: complex) -> Pose:
        """Give a frame's pose, from the receiver's and the motion since the last frame.

        `offset_m` leads from the antenna to the camera, on the camera's ground.
        """
        self._offset_m = offset_m
        last_s, last = self._last or (time_s, pose)
        self._last = time_s, pose
        span_s = time_s - last_s
        leg = pose.leg
        motion = self._or_coasting(motion, span_s) if leg and span_s > 0 else None
        if leg is None or motion is None:
            return self._on_chord(time_s, pose)

        step = self._advance(motion, span_s)
        velocity_m_s = self._velocity_m_s(_SMOOTHING_S)
        # A height that was measured far too low must not keep the boat at rest, where it is never measured again.
        moving = abs(velocity_m_s) * max(1, self._height.setting_m / self._height_m) >= MIN_SPEED_M_S
        if leg == last.leg:
            self._travel += step
        else:
            before = max(leg.start_s - last_s, 0.0) / span_s
            self._travel += step.part(before)
            self._pass_fix(leg)
            self._travel = step.part(1 - before)
        if moving:
            self._has_moved = True
            self._still.clear()
            self._camera_is_stuck = False
        if self._camera_is_stuck or self._receiver_is_stuck(pose, leg, motion):
            return self._on_chord(time_s, pose)

        whole = self._travel + self._foreseen(leg.end_s - time_s)
        if moving:
            self._measure(leg, whole)
        to_world = self._to_world or 1
        self._lead_m += to_world * step.antenna_m(self._height_m) - (pose.run_m - last.run_m)
        return replace(
            pose,
            antenna_m=self._place_m(time_s, leg, whole, to_world) if self._to_world else pose.antenna_m,
            run_m=pose.run_m + self._lead_m,
            velocity_m_s=to_world * self._facing * velocity_m_s if self._to_world else 0j,
        )

    @property
    def _height_m(self) -> float:
        return self._height.current()[0]

    def _on_chord(self, time_s: float, pose: Pose) -> Pose:
        """Give the receiver's pose. The picture's path up to now cannot be joined to what follows."""
        self._recent.clear()
        self._fitter.clear()
        if pose.leg:
            self._height.doubt()
        self._to_world = None
        self._anchor_s = time_s
        self._anchor_m = pose.antenna_m
        self._anchor_is_fix = pose.leg is not None and time_s - pose.leg.start_s < 1e-3
        self._travel = PictureTravel()
        self._has_moved = False
        return replace(pose, run_m=pose.run_m + self._lead_m) if self._lead_m else pose

    def _or_coasting(self, motion: GroundMotion | None, span_s: float) -> GroundMotion | None:
        """A moving boat is taken to go on as it was, through a few frames that could not be matched."""
        if motion is not None:
            self._coasted_s = 0.0
            return motion
        self._coasted_s += span_s
        if self._coasted_s > _LONGEST_COAST_S or not self._recent:
            return None
        last_span_s, last = self._recent[-1]
        if abs(last.shift) * self._height_m < MIN_SPEED_M_S * last_span_s:  # a picture that froze has missed some way
            return None
        rate = self._rate(_LATELY_S)
        return GroundMotion(rate.shift * span_s, rate.turn_rad * span_s)

    def _advance(self, motion: GroundMotion, span_s: float) -> PictureTravel:
        self._recent.append((span_s, motion))
        while sum(each_s for each_s, _ in self._recent) - self._recent[0][0] >= _SMOOTHING_S:
            self._recent.popleft()
        step = self._from_here(motion, span_s)
        self._facing *= cmath.exp(1j * motion.turn_rad)
        return step

    def _from_here(self, motion: GroundMotion, span_s: float) -> PictureTravel:
        swing_m = self._offset_m * (cmath.exp(1j * motion.turn_rad) - 1)
        return PictureTravel(span_s, self._facing * motion.shift, self._facing * swing_m)

    def _rate(self, over_s: float) -> GroundMotion:
        """The mean motion in a second. It is on the camera's own ground, where a steady turn does not change it."""
        total_s = 0.0
        shift = 0j
        turn_rad = 0.0
        for span_s, motion in reversed(self._recent):
            total_s += span_s
            shift += motion.shift * cmath.exp(-0.5j * motion.turn_rad)
            turn_rad += motion.turn_rad
            if total_s >= over_s:
                break
        return GroundMotion(shift / total_s, turn_rad / total_s)

    def _velocity_m_s(self, over_s: float) -> complex:
        """The antenna's, on the camera's ground."""
        rate = self._rate(over_s)
        return rate.shift * self._height_m - 1j * rate.turn_rad * self._offset_m

    def _foreseen(self, span_s: float) -> PictureTravel:
        """The travel to come, if the boat keeps its speed and its rate of turn."""
        rate = self._rate(_LATELY_S)
        half_rad = rate.turn_rad * span_s / 2
        chord = rate.shift * span_s * cmath.exp(1j * half_rad) * (math.sin(half_rad) / half_rad if half_rad else 1)
        return self._from_here(GroundMotion(chord, 2 * half_rad), span_s)

    def _pass_fix(self, leg: TrackLeg) -> None:
        """Take in the fix that begins this leg. How the fixes wander while the boat is at rest is left out."""
        if self._anchor_is_fix and self._has_moved:
            self._fitter.add(leg.start_m - self._anchor_m, self._travel)
        self._anchor_s = leg.start_s
        self._anchor_m = leg.start_m
        self._anchor_is_fix = True
        self._has_moved = False
        self._still.append(leg)
        while leg.start_s - self._still[0].start_s > _STUCK_CAMERA_S:
            self._still.popleft()
        self._camera_is_stuck |= abs(leg.start_m - self._still[0].start_m) > _STUCK_CAMERA_M

    def _receiver_is_stuck(self, pose: Pose, leg: TrackLeg, motion: GroundMotion) -> bool:
        """A boat that stops just after a fix goes the whole of a short chord, while that says it is at rest."""
        self._adrift = GroundMotion() if pose.under_way else self._adrift.then(motion)
        return abs(self._adrift.shift) > ADRIFT_AFTER_HEIGHTS + abs(leg.end_m - leg.start_m) / self._height_m

    def _measure(self, leg: TrackLeg, whole: PictureTravel) -> None:
        """Update the height and the direction. What is foreseen helps only while the boat's speed is steady."""
        velocity_m_s = self._velocity_m_s(_SMOOTHING_S)
        steady = abs(self._velocity_m_s(_LATELY_S) - velocity_m_s) < _STEADY_SHARE * abs(velocity_m_s)
        passed = self._fitter.fit
        ahead = self._fitter.with_next(leg.end_m - self._anchor_m, whole)
        if passed:
            self._to_world = passed.to_world
            self._height.take((ahead if ahead and steady else passed).height_m)
        elif ahead:
            self._to_world = ahead.to_world
            if steady:
                self._height.guess(ahead.height_m, chord=2 * ahead.spread)

    def _place_m(self, time_s: float, leg: TrackLeg, whole: PictureTravel, to_world: complex) -> complex:
        """Reckoned from the anchor, and drawn to the next fix late, when little is left to foresee."""
        miss_m = leg.end_m - self._anchor_m - to_world * whole.antenna_m(self._height_m)
        share = (time_s - self._anchor_s) / (leg.end_s - self._anchor_s)
        return self._anchor_m + to_world * self._travel.antenna_m(self._height_m) + share**3 * miss_m
