"""How the camera moved between two frames, from the picture and the receiver together."""

import cmath
import math
from dataclasses import dataclass

from edge.camera.geometry import CameraGeometry, GroundMotion
from edge.camera.settings import CameraSettings
from edge.count.bridge import ADRIFT_AFTER_HEIGHTS, FixBridge
from edge.count.egomotion import EgoMotionEstimator
from edge.count.gait import GaitDetector
from edge.count.height import MAX_HEIGHT_M, MIN_HEIGHT_M, HeightEstimator
from edge.count.mount import MountEstimator
from edge.count.observation import FrameObservation
from edge.nav.heading import HeadingFilter
from edge.nav.pose import Pose
from maps.records import GapCause, HeightSource

_STUCK_AFTER_M = 1.0
_NO_OVERLAP = 1.5
"""In pictures' lengths, with room for a height that is out of date."""
_DEEP_WATER_M = 1.2
"""A height to judge the overlap by until one is measured, since the setting may be far too low."""
_SURE_OVERLAP = 0.55
"""With this much of the picture shared, a real bottom can always be followed."""


@dataclass(frozen=True)
class OdometryStep:
    """A frame's place in the world, and the motion that led to it."""

    time_s: float
    pose: Pose
    camera_m: complex
    rotation: complex
    """Turns the camera's ground into the world."""
    motion: GroundMotion
    measured: bool
    moving: bool
    fault: GapCause | None
    geometry: CameraGeometry
    """Of this frame, with the boat's roll and pitch."""


class Odometry:
    """One camera's odometry, which fuses the picture's motion with the receiver's positions."""

    def __init__(self, settings: CameraSettings) -> None:
        self.height = HeightEstimator(settings)
        self.mount = MountEstimator(settings)
        self._offset_m = complex(settings.starboard_m, settings.forward_m)
        self._heading = HeadingFilter()
        self._gait = GaitDetector()
        self._bridge = FixBridge(self.height)
        self._last: OdometryStep | None = None
        self._ego: EgoMotionEstimator | None = None
        self._unplaced = GroundMotion()
        self._adrift = GroundMotion()
        self._stuck = False

    def restart(self) -> None:
        """Start again after a time with no pose."""
        self._last = None
        self._bridge.restart()
        self._heading = HeadingFilter()
        self._unplaced = GroundMotion()

    def step(self, observation: FrameObservation, pose: Pose, level: CameraGeometry) -> OdometryStep | None:
        """None for a frame that adds nothing because it repeats the one before."""
        last = self._last
        if self._ego is None or self._ego.level is not level:
            self._ego = EgoMotionEstimator(level, pose, self.mount.yaw_deg)
        ego = self._ego.measure(observation.matches if last else None, pose, self.mount.yaw_deg)
        geometry = self._ego.geometry
        self.height.sound(pose.depth_m)
        if pose.leg and last and ego:
            chord_run_m = abs(pose.velocity_m_s) * (observation.time_s - last.time_s)
            ego = None if self._cannot_overlap(chord_run_m, ego.motion, geometry) else ego
        offset_m = self._offset_m * cmath.exp(1j * math.radians(self.mount.yaw_deg))
        pose = self._bridge.follow(observation.time_s, pose, ego.motion if ego else None, offset_m)
        if last is None:
            self._heading.update_from_receiver(pose, 0j)
            return self._place(observation, pose, geometry, fault=GapCause.STUCK_CAMERA if self._stuck else None)

        span_s = observation.time_s - last.time_s
        run_m = pose.run_m - last.pose.run_m
        if ego is None:
            return self._reckon(observation, pose, geometry, last)

        motion = self._unplaced.then(ego.motion)
        if pose.under_way and geometry.travel(motion) * MAX_HEIGHT_M < abs(run_m):
            if not self._stuck and abs(run_m) < _STUCK_AFTER_M:
                self._unplaced = motion
                return None
            self._stuck = True
            return self._place(observation, pose, geometry, fault=GapCause.STUCK_CAMERA)

        if self._cannot_overlap(abs(run_m), motion, geometry):
            return self._reckon(observation, pose, geometry, last)

        # The camera swings round the antenna. The picture measures that turn better than a course does.
        bow = self._heading.bow
        astern = self._heading.is_astern(pose) if pose.heading_rad is None else None
        step_m = run_m + bow * self._offset_m * (cmath.exp(1j * motion.turn_rad) - 1)
        self._heading.update_from_picture(pose, run_m, motion, self.mount.yaw_deg)
        if pose.under_way:
            self._stuck = False
            # Between rough fixes the step is the picture's own, and the bridge measures the height.
            self.height.travel(span_s, step_m, motion, measured=pose.leg is None, precise=pose.run_is_precise)
            height_m, source = self.height.current()
            self._gait.travel(observation.time_s, span_s, ego.rise * height_m)
            if not self._gait.carried:
                self.mount.travel(step_m / bow, ego, geometry, astern)
                if source is HeightSource.MOTION and not self.height.is_guess:
                    self.mount.compare_height(abs(run_m), height_m, self.height.sounded_m)
        # Some receivers hold their position still at a boat's speeds.
        self._adrift = GroundMotion() if pose.under_way else self._adrift.then(motion)
        fault = GapCause.STUCK_RECEIVER if abs(self._adrift.shift) > ADRIFT_AFTER_HEIGHTS else None
        return self._place(observation, pose, geometry, motion, measured=True, moving=pose.under_way, fault=fault)

    def _cannot_overlap(self, run_m: float, motion: GroundMotion, geometry: CameraGeometry) -> bool:
        """Frames that match all the same show a pattern that repeats, which would falsify the height."""
        height_m, source = self.height.current()
        if source is HeightSource.SETTING:
            height_m = max(height_m, _DEEP_WATER_M)
        return run_m > _NO_OVERLAP * height_m * geometry.longest_chord(motion.shift)

    def _reckon(
        self, observation: FrameObservation, pose: Pose, geometry: CameraGeometry, last: OdometryStep
    ) -> OdometryStep:
        """The bottom could not be followed, so the receiver says how far it went."""
        run_m = pose.run_m - last.pose.run_m if pose.under_way else 0j
        bow = self._heading.bow
        turn = self._heading.update_from_receiver(pose, run_m)
        step_m = run_m + bow * self._offset_m * (turn - 1)
        motion = GroundMotion(step_m / last.rotation / self.height.current()[0], cmath.phase(turn))
        self.height.travel(observation.time_s - last.time_s, step_m, motion, measured=False, precise=False)
        # Frames that overlap well and still do not match show ripples, bubbles or drifting silt.
        should_match = abs(motion.shift) < (1 - _SURE_OVERLAP) * geometry.extent(motion.shift)
        fault = GapCause.STUCK_CAMERA if self._stuck else GapCause.NO_BOTTOM if should_match else None
        return self._place(observation, pose, geometry, motion, moving=pose.under_way, fault=fault)

    def _place(
        self,
        observation: FrameObservation,
        pose: Pose,
        geometry: CameraGeometry,
        motion: GroundMotion | None = None,
        measured: bool = False,
        moving: bool = False,
        fault: GapCause | None = None,
    ) -> OdometryStep:
        if self.height.sounded_m is not None and self.height.sounded_m < MIN_HEIGHT_M:
            fault = GapCause.NO_BOTTOM
        if self._gait.carried and fault in (None, GapCause.NO_BOTTOM):
            fault = GapCause.CARRIED
        camera_m = pose.antenna_m + self._heading.bow * self._offset_m
        rotation = self._heading.bow * cmath.exp(-1j * math.radians(self.mount.yaw_deg))
        self._last = OdometryStep(
            observation.time_s, pose, camera_m, rotation, motion or GroundMotion(), measured, moving, fault, geometry
        )
        self._unplaced = GroundMotion()
        return self._last
