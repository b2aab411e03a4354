"""The camera's own motion, from points of the bottom that were matched between two frames.

A lean is a small rotation of the camera, in radians: where the ray thought to go straight down meets the ground.
"""

import math
from dataclasses import dataclass

import numpy as np

from edge.camera.geometry import CameraGeometry, GroundMotion
from edge.count.motion import PointMatches
from edge.nav.pose import Pose

_LEAST_DIP = 0.17
"""About 10° below the horizon. A flatter ray may not meet the bottom at all."""
_MIN_POINTS = 8
_POINT_ERROR_RAD = 0.002
_LEVELLED_BEYOND_DEG = 50.0
"""Of tilt. Beyond it a degree of pitch moves a crab by its own size, and the picture measures that pitch well."""
_MAX_LEAN_RAD = math.radians(12)
_FIRST_DOUBT_RAD = math.radians(5)
_MEASURED_DRIFT_RAD = math.radians(0.1)
"""From frame to frame, since the bottom is not one plane."""
_UNMEASURED_DRIFT_RAD = math.radians(1.5)
_QUICK_ROLL_RAD = math.radians(2)
"""From one frame to the next."""
_FREE = 1e-3 * np.eye(8)
"""A prior that says next to nothing. Points in one line, or a camera at rest, must not make the fit singular."""
_LEAN_CHANGE = slice(4, 6)
_LEAN_NOW = slice(6, 8)
_EARLIER_LEAN = np.hstack([np.zeros((2, 4)), -np.eye(2), np.eye(2)])
"""From the terms of the fit: the lean now, less its change."""


@dataclass(frozen=True)
class EgoMotion:
    """A camera's motion between two frames, in units of its height."""

    motion: GroundMotion
    rise: float
    """How far it rose. A camera that is tilted further than thought seems to sink as it goes where it looks."""
    lean: complex = 0j
    """What was allowed for in that, beyond the setting and the autopilot's attitude."""


class EgoMotionEstimator:
    """An estimator of one camera's motion and attitude from frame to frame.

    The attitude is the autopilot's, where there is one. A steeply tilted camera is also levelled against the bottom,
    by a Kalman filter on the way that its picture bends, which takes in the bottom's slope too.
    """

    def __init__(self, level: CameraGeometry, pose: Pose, yaw_deg: float) -> None:
        self.level = level
        self.geometry = level.with_attitude(pose.roll_deg, pose.pitch_deg, yaw_deg)
        """Of the last frame."""
        self._lean = 0j
        self._covariance = _FIRST_DOUBT_RAD**2 * np.eye(2)

    def measure(self, matches: PointMatches | None, pose: Pose, yaw_deg: float) -> EgoMotion | None:
        """None where too few points are on bottom that is near enough to measure by."""
        earlier = self.geometry
        heeled = self.level.with_attitude(pose.roll_deg, pose.pitch_deg, yaw_deg)
        self.geometry = _leaning(heeled, self._lean)
        weights = _weights(matches, earlier, self.geometry, heeled) if matches else None
        if matches is None or weights is None:
            self._covariance = self._covariance + _UNMEASURED_DRIFT_RAD**2 * np.eye(2)
            return None

        before = earlier.to_ground(matches.before)
        after = self.geometry.to_ground(matches.after)
        if abs(self.level.tilt_deg) <= _LEVELLED_BEYOND_DEG:
            motion = GroundMotion.fit(before, after, weights)
            return EgoMotion(motion, _rise(before, after, motion, weights))

        lean = self._lean
        after, rise = self._level(before, after, weights)
        self.geometry = _leaning(heeled, self._lean)
        return EgoMotion(GroundMotion.fit(before, after, weights), rise, lean)

    def _level(self, before: np.ndarray, after: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float]:
        """It updates the lean, and gives the later points as they then lie, and the rise."""
        prior = _EARLIER_LEAN.T @ np.linalg.inv(self._covariance) @ _EARLIER_LEAN
        # Until a first pass has taken it out, a change of pitch looks like a large shift.
        for lean_terms in (_LEAN_CHANGE, _LEAN_NOW):
            motion = GroundMotion.fit(before, after, weights)
            information, evidence = _normal_equations(before, motion(after), motion.shift, weights)
            covariance = np.linalg.inv(information + prior)
            terms = covariance @ evidence
            limited = self._lean + complex(*terms[lean_terms])
            limited /= max(1, abs(limited) / _MAX_LEAN_RAD)
            after = _leaned(after, limited - self._lean)
            self._lean = limited
        self._covariance = covariance[_LEAN_NOW, _LEAN_NOW] + _MEASURED_DRIFT_RAD**2 * np.eye(2)
        return after, float(terms[0])


def _rise(before: np.ndarray, after: np.ndarray, motion: GroundMotion, weights: np.ndarray) -> float:
    terms = np.linalg.solve(*_normal_equations(before, motion(after), motion.shift, weights))
    change = complex(*terms[_LEAN_CHANGE])
    # The fit is linear. What it misses of a quick roll looks like a bounce at twice the roll's frequency.
    if abs(change) > _QUICK_ROLL_RAD:
        after = _leaned(after, change)
        motion = GroundMotion.fit(before, after, weights)
        terms = np.linalg.solve(*_normal_equations(before, motion(after), motion.shift, weights))
    return float(terms[0])


def _leaned(points: np.ndarray, lean: complex) -> np.ndarray:
    """Points of the ground, had the camera leant this much more."""
    return np.asarray((points + lean) / np.maximum(1 - (points * lean.conjugate()).real, 0.1))


def _leaning(geometry: CameraGeometry, lean: complex) -> CameraGeometry:
    return geometry.with_attitude(-math.degrees(lean.real), math.degrees(lean.imag), yaw_deg=0)


def _weights(
    matches: PointMatches, earlier: CameraGeometry, later: CameraGeometry, unlevelled: CameraGeometry
) -> np.ndarray | None:
    """Each point's precision on the ground, where an error of a pixel grows as 1 / dip²."""
    dips = np.minimum(earlier.dip(matches.before), later.dip(matches.after))
    # A wrong lean must not let in points from near the horizon, which would keep it wrong.
    near = np.minimum(dips, unlevelled.dip(matches.after)) > _LEAST_DIP
    return near * (dips * dips / _POINT_ERROR_RAD) ** 2 if np.count_nonzero(near) >= _MIN_POINTS else None


def _normal_equations(
    before: np.ndarray, moved: np.ndarray, shift: complex, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For what a rigid motion leaves unexplained, by all that can bend the picture of a plane."""
    terms = np.empty((8, len(moved)), complex)
    terms[0] = moved  # a rise
    terms[1] = 1j * moved  # more turn and shift
    terms[2] = 1
    terms[3] = 1j
    terms[4] = moved * moved.real  # a change of lean
    terms[5] = moved * moved.imag
    terms[6] = -shift * moved.real  # a lean against the bottom, since nearer bottom passes faster
    terms[7] = -shift * moved.imag
    weighted = (terms * weights).view(float)
    return weighted @ terms.view(float).T + _FREE, weighted @ (before - moved).view(float)
