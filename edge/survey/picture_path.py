"""A camera's path over the bottom, from its pictures alone."""

import cmath
import math
from dataclasses import dataclass

import numpy as np

from edge.camera.geometry import CameraGeometry, GroundMotion
from edge.camera.lens import undistort, undistorted_hfov_deg
from edge.camera.settings import CameraSettings
from edge.count.appearance import WORKING_SIZE_PX
from edge.count.egomotion import EgoMotionEstimator
from edge.count.observation import FrameAnalyzer
from edge.detect.detections import Detections
from edge.media.letterbox import fit, size_of
from edge.nav.pose import Pose
from firmware_bridge.readings import FixQuality
from maps.geo import LocalPlane

_LEVEL = Pose(LocalPlane(0, 0), 0j, 0j, False, 0j, None, None, FixQuality.ESTIMATED)
_NO_CRABS = Detections.certain(np.empty((0, 4)))
_LONGEST_STEP_S = 0.19
_STEP_SHARE = 0.22
"""Of the picture. The next frame is taken once the bottom has crossed this much."""
_REPEAT_SHARE = 0.02
_BRIDGED_S = 0.7
"""A shorter loss of the bottom is filled with the motion after it."""
_TRIES = 6
_PAUSE_S = 0.5
"""After so many frames in a row that cannot be followed, since a search costs several times what a step does."""
_MOVING_HEIGHTS_S = 0.1
_MIN_FRAMES = 8


@dataclass(frozen=True)
class PicturePath:
    """A camera's path for as long as the bottom was followed without a break. It has its own origin and north."""

    times_s: np.ndarray
    places: np.ndarray
    """Right + i ahead of the first frame, in camera heights."""
    turns_rad: np.ndarray
    """Anticlockwise from the first frame."""


class BottomFollower:
    """A follower of the bottom through one camera's frames, with no detector and no receiver."""

    def __init__(self, camera: CameraSettings) -> None:
        self.moving_s = 0.0
        """For how long the bottom has been seen to move."""
        self._camera = camera
        self._analyzer = FrameAnalyzer(camera.tilt_deg)
        self._ego: EgoMotionEstimator | None = None
        self._paths: list[list[tuple[float, GroundMotion]]] = []
        self._last: tuple[float, np.ndarray] | None = None
        self._due_s = -math.inf
        self._failures = 0
        self._crossed = 0.0
        """The share of the picture that the bottom crossed in the last step, if it was moving."""

    def wants(self, time_s: float) -> bool:
        return time_s >= self._due_s

    def add(self, time_s: float, bgr: np.ndarray) -> None:
        picture = undistort(fit(bgr, WORKING_SIZE_PX), self._camera)
        last = self._last
        # A frozen camera must not pass for a boat that has stopped.
        if last and (time_s <= last[0] or np.array_equal(picture, last[1])):
            return
        self._last = (time_s, picture)
        if self._ego is None or self._ego.level.size_px != size_of(picture):
            hfov_deg = undistorted_hfov_deg(self._camera, size_of(picture))
            level = CameraGeometry(hfov_deg, self._camera.tilt_deg, size_of(picture))
            self._ego = EgoMotionEstimator(level, _LEVEL, self._camera.yaw_deg)
        matches = self._analyzer.analyze(time_s, picture, _NO_CRABS).matches
        ego = self._ego.measure(matches, _LEVEL, self._camera.yaw_deg)
        if last is None or ego is None:
            self._failures += 1
            self._due_s = time_s + (0 if self._failures % _TRIES else _PAUSE_S)
            return

        self._failures = 0
        crossed = abs(ego.motion.shift) / self._ego.level.extent(ego.motion.shift)
        if crossed < _REPEAT_SHARE * self._crossed:  # no boat stops so short: it is the same picture, coded again
            self._last = (last[0], picture)
            return
        self._extend(last[0], time_s, ego.motion)
        span_s = time_s - last[0]
        moving = abs(ego.motion.shift) > _MOVING_HEIGHTS_S * span_s
        self.moving_s += moving * span_s
        self._crossed = moving * crossed
        self._due_s = time_s + min(_LONGEST_STEP_S, span_s * _STEP_SHARE / max(crossed, 1e-3))

    def paths(self) -> list[PicturePath]:
        return [
            PicturePath(
                np.array([time_s for time_s, _ in path]),
                np.array([motion.shift for _, motion in path]),
                np.array([motion.turn_rad for _, motion in path]),
            )
            for path in self._paths
            if len(path) >= _MIN_FRAMES
        ]

    def _extend(self, from_s: float, to_s: float, step: GroundMotion) -> None:
        if not self._paths or from_s - self._paths[-1][-1][0] > _BRIDGED_S:
            self._paths.append([(from_s, GroundMotion())])
        path = self._paths[-1]
        lost_s, so_far = path[-1]
        if lost_s < from_s:
            share = (from_s - lost_s) / (to_s - from_s)
            shift = step.shift * share * cmath.exp(0.5j * step.turn_rad * (share - 1))
            so_far = so_far.then(GroundMotion(shift, step.turn_rad * share))
        path.append((to_s, so_far.then(step)))
