"""Which way the bow points, with or without a compass."""

import cmath
import math

from edge.camera.geometry import GroundMotion
from edge.nav.pose import Pose

_COURSE_MEMORY_M = 0.7
_BEARING_MEMORY_M = 1.5
"""Long enough that pitching does not look like a reversal."""
_MIN_SEEN_M = 0.15
_BOW_FIRST_AFTER_M = 2.0
"""Of travel with no sight of the bottom, before which the boat may have spun round unseen."""
OPPOSITE_DEG = 120.0
"""Directions that differ by more than this are opposite, with room for a boat that the wind pushes sideways."""


class HeadingFilter:
    """An estimate of the boat's heading.

    Without a compass it follows the picture's turning, and leans towards the line of the course while under way.
    A course that reverses with no turn is then a boat going astern. The picture says which end of the line is the bow.
    """

    def __init__(self) -> None:
        self.bow = 1 + 0j
        """Turns starboard + i forward into the world."""
        self.known = False
        self._bearing = 0j
        """Its phase is the camera's yaw, if the heading is right."""
        self._seen_m = 0.0
        self._unseen_m = 0.0

    def is_astern(self, pose: Pose) -> bool:
        return (pose.velocity_m_s / self.bow).imag < 0

    def update_from_picture(self, pose: Pose, run_m: complex, motion: GroundMotion, yaw_deg: float) -> None:
        """Update with a step whose motion the picture has measured."""
        self._unseen_m = 0.0
        if self.known:
            self.bow *= cmath.exp(1j * motion.turn_rad)
        gain = -math.expm1(-abs(run_m) / _COURSE_MEMORY_M)
        self._correct(pose, gain)
        if pose.heading_rad is not None or not pose.under_way or not run_m:
            return
        self._seen_m += abs(run_m)
        self._bearing *= math.exp(-abs(run_m) / _BEARING_MEMORY_M)
        self._bearing += motion.shift * self.bow * abs(run_m) / run_m
        off_deg = math.remainder(math.degrees(cmath.phase(self._bearing)) - yaw_deg, 360)
        if self._seen_m >= _MIN_SEEN_M and abs(off_deg) > OPPOSITE_DEG:
            self.bow = -self.bow
            self._bearing = -self._bearing

    def update_from_receiver(self, pose: Pose, run_m: complex) -> complex:
        """Update with a step for which there is only the receiver. Return the turn, as a rotation."""
        before = self.bow if self.known else None
        self._correct(pose, 1.0)
        turn = self.bow / before if before else 1
        self._unseen_m += abs(run_m)
        if pose.heading_rad is None and self._unseen_m > _BOW_FIRST_AFTER_M:
            self._assume_bow_first(pose)
        return turn

    def _correct(self, pose: Pose, gain: float) -> None:
        """Take the compass, or else move by `gain` towards the line of the course."""
        if pose.heading_rad is not None:
            self.bow = cmath.exp(-1j * pose.heading_rad)
            self.known = True
        elif not self.known:
            self._assume_bow_first(pose)
        elif pose.under_way:
            error_rad = math.remainder(cmath.phase(pose.velocity_m_s / (1j * self.bow)), math.pi)
            self.bow *= cmath.exp(1j * gain * error_rad)

    def _assume_bow_first(self, pose: Pose) -> None:
        """Take the course for the heading, until the picture says otherwise."""
        if pose.under_way:
            self.bow = pose.velocity_m_s / abs(pose.velocity_m_s) / 1j
            self.known = True
            self._bearing = 0j
            self._seen_m = 0.0
