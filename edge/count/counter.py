"""One camera's count: observations with their poses in, records out."""

import math
from collections import deque
from dataclasses import replace

from edge.camera.geometry import CameraGeometry
from edge.camera.lens import undistorted_hfov_deg
from edge.camera.settings import CameraSettings
from edge.count.chance import ChanceEstimator
from edge.count.conditions import LEAST_SHARE, ViewingConditions, conditions_of
from edge.count.coverage import CoverageGrid, SettledPatch
from edge.count.effort import EffortAccumulator, second_of
from edge.count.gaps import MAX_FRAME_GAP_S, GapLog
from edge.count.notes import CountNotes
from edge.count.observation import FrameObservation
from edge.count.odometry import Odometry, OdometryStep
from edge.count.stretches import StretchSampler
from edge.count.tracker import CrabTracker, GroundTrack
from edge.count.visibility import Visibility
from edge.detect.verifier import VerifierFailed
from edge.nav.pose import Pose
from maps.geo import LocalPlane
from maps.records import Effort, GapCause, Record

_RECENT_SECONDS = 5
_MAX_HEEL_DEG = 20.0


class CrabCounter:
    """One camera's counter, which turns observations and poses into effort rows, sightings and gaps."""

    def __init__(self, settings: CameraSettings, estimator: ChanceEstimator, notes: CountNotes | None = None) -> None:
        self._notes = notes
        self._settings = settings
        self._estimator = estimator
        self._recent: deque[Visibility] = deque(maxlen=_RECENT_SECONDS)
        self._recent_second: int | None = None
        self._size_px = (0, 0)
        self._odometry = Odometry(settings)
        self._gaps = GapLog(settings.name)
        self._geometry: CameraGeometry | None = None
        self._plane: LocalPlane | None = None
        self._strip: _Strip | None = None

    def add(self, observation: FrameObservation, pose: Pose | None) -> list[Record]:
        records: list[Record] = []
        if second_of(observation.time_s) != self._recent_second:
            self._recent_second = second_of(observation.time_s)
            self._recent.append(observation.visibility)
            self._size_px = observation.size_px
        if pose is None or pose.plane is not self._plane:  # after a long loss, metres count from a new place
            self._plane = pose.plane if pose else None
            self._odometry.restart()
            records += self._end_strip()
        if pose is None:
            return [*records, *self._gaps.frame(observation.time_s, pose, GapCause.NO_FIX)]
        if pose.heel_deg > _MAX_HEEL_DEG:
            return [*records, *self.miss(observation.time_s, pose, GapCause.HEELED)]

        geometry = self._geometry
        tilt_deg = self._odometry.mount.tilt_deg
        if geometry is None or (geometry.tilt_deg, geometry.size_px) != (tilt_deg, observation.size_px):
            records += self._end_strip()
            geometry = self._geometry = self._level_geometry(observation.size_px)
        step = self._odometry.step(observation, pose, geometry)
        if step is None:
            return records

        if step.fault in (GapCause.STUCK_CAMERA, GapCause.STUCK_RECEIVER):
            # A codec holds a picture of nothing but murk quite still, and that is no fault of the camera.
            cause = self._cause(observation, step, geometry, None)
            cause = cause if cause in (GapCause.MURKY, GapCause.DARK) else step.fault
            return [*records, *self._end_strip(), *self._gaps.frame(observation.time_s, pose, cause)]

        if step.fault is GapCause.CARRIED:  # it takes some steps to tell, so what is still open was dry land too
            self._strip = None
            return [*records, *self._gaps.frame(observation.time_s, pose, step.fault)]

        if self._strip and step.time_s - self._strip.last.time_s > MAX_FRAME_GAP_S:
            records += self._end_strip()  # its bottom belongs to the time and place at which it was seen
        if self._strip is None:
            self._strip = _Strip(self._settings.name, geometry, self._odometry, self._estimator, step, self._notes)
        records += self._strip.close_before(step.time_s)
        try:
            self._strip.add(observation, step)
            cause = self._cause(observation, step, geometry, self._strip.credited_share) if step.moving else None
        except VerifierFailed:  # its open row has bottom whose crabs are unknown
            self._strip = None
            cause = GapCause.FAILED_DETECTOR
        # At rest nothing is being missed, whatever the picture shows.
        return [
            *records,
            *self._gaps.frame(observation.time_s, pose, (cause or observation.missed) if step.moving else None),
        ]

    def miss(self, time_s: float, pose: Pose | None, cause: GapCause) -> list[Record]:
        """A moment for which there is no frame."""
        self._odometry.restart()
        return [*self._end_strip(), *self._gaps.frame(time_s, pose, cause)]

    def expect(self, time_s: float) -> list[Effort]:
        """Told the time of the next frame, it need not wait for that frame's fix to close a row."""
        return self._strip.close_before(time_s) if self._strip else []

    def finish(self) -> list[Record]:
        return [*self._end_strip(), *self._gaps.finish()]

    def contradictions(self) -> list[str]:
        return self._odometry.mount.contradictions()

    def conditions(self) -> ViewingConditions | None:
        """The median conditions of the last few seconds, under way or not."""
        if not (recent := list(self._recent)):
            return None
        geometry = self._level_geometry(self._size_px)
        height_m = self._odometry.height.current()[0]
        each = [conditions_of(self._estimator, visibility, geometry, height_m) for visibility in recent]
        return sorted(each, key=lambda conditions: conditions.seen_share)[len(each) // 2]

    def _level_geometry(self, size_px: tuple[int, int]) -> CameraGeometry:
        return CameraGeometry(undistorted_hfov_deg(self._settings, size_px), self._odometry.mount.tilt_deg, size_px)

    def _cause(
        self, observation: FrameObservation, step: OdometryStep, geometry: CameraGeometry, credited_share: float | None
    ) -> GapCause | None:
        """Why this frame gives no effort. Bottom that cannot be followed is most often bottom that cannot be seen."""
        hidden = observation.visibility.clear.mean() < LEAST_SHARE
        if not step.fault and not hidden and (credited_share or 0) >= LEAST_SHARE:
            return None
        height_m = self._odometry.height.current()[0]
        cause = conditions_of(self._estimator, observation.visibility, geometry, height_m).cause or step.fault
        if cause or credited_share is None:
            return cause
        # The bottom that has just left was not credited, though what shows now may be.
        return observation.missed or (
            GapCause.WEED if observation.visibility.weed.mean() > LEAST_SHARE else GapCause.MURKY
        )

    def _end_strip(self) -> list[Effort]:
        strip = self._strip
        self._strip = None
        try:
            return strip.finish() if strip else []
        except VerifierFailed:
            return []


class _Strip:
    """An unbroken strip of bottom over which the camera's motion is known."""

    def __init__(
        self,
        camera: str,
        geometry: CameraGeometry,
        odometry: Odometry,
        estimator: ChanceEstimator,
        first: OdometryStep,
        notes: CountNotes | None,
    ) -> None:
        self._notes = notes
        if notes:
            notes.end_strip()
        self._camera = camera
        self._geometry = geometry
        self._height = odometry.height
        self._estimator = estimator
        self._coverage = CoverageGrid(geometry, estimator.chance)
        self._tracker = CrabTracker(geometry, self._coverage, keeps_boxes=notes is not None)
        self._stretches = StretchSampler(geometry, self._coverage)
        self._effort = EffortAccumulator(first, second_of(first.time_s))
        self.last = first
        self._clarity = 0.0
        self._passed = self._searched = 0.0

    @property
    def credited_share(self) -> float | None:
        """Of the bottom that left the picture last. None until some has."""
        return self._searched / self._passed if self._passed else None

    def add(self, observation: FrameObservation, step: OdometryStep) -> None:
        self.last = step
        self._clarity = float(observation.visibility.clear.mean())
        travelled = self._coverage.weight(step.motion) if step.moving else 0.0
        weight = 0.0 if step.fault else travelled

        self._coverage.move(step.motion, step.geometry)
        patch = self._coverage.settle() if step.moving else None
        counted = self._collect(step.moving)
        height_m = self._height.current()[0]
        if self._estimator.awaits_a_crab and (crab := self._tracker.surest()):
            self._estimator.glimpse(crab.best.size * height_m, crab.best.contrast)
        exposures = self._estimator.exposures(
            observation.time_s, observation.visibility, self._geometry, height_m, weight
        )
        self._coverage.add_frame(exposures, weight)
        self._tracker.update(observation, step, weight)
        counted += self._collect(step.moving)
        self._effort.add(step, self._clarity, patch, counted)
        self._remember(patch, travelled)
        if weight:
            self._stretches.offer(observation, step.geometry, self._effort.second)
        self._stretches.update(counted)
        if self._notes:
            self._notes.add(step, self._coverage)

    def _collect(self, moving: bool) -> list[GroundTrack]:
        """A crab teaches the chance only once its own bottom is settled, so it does not get that credited."""
        crabs = self._tracker.collect(moving)
        for crab in crabs:
            span_m = None if crab.best.cuts else crab.best.size * self._height.current()[0]
            self._estimator.learn(span_m, crab.best.contrast, crab.strength, crab.exposure)
        return [crab for crab in crabs if crab.counted]

    def _remember(self, patch: SettledPatch | None, looks: float) -> None:
        kept = math.exp(-looks)
        self._passed = kept * self._passed + (patch.passed if patch else 0.0)
        self._searched = kept * self._searched + (patch.searched if patch else 0.0)

    def close_before(self, time_s: float) -> list[Effort]:
        if second_of(time_s) <= self._effort.second:
            return []
        closed = self._close()
        self._effort = EffortAccumulator(self.last, second_of(time_s))
        return closed

    def finish(self) -> list[Effort]:
        patch = self._coverage.settle(everything=True)
        counted = self._collect(moving=True)
        self._effort.add(self.last, self._clarity, patch, counted)
        self._stretches.update(counted, ended=True)
        if self._notes:
            self._notes.credit(self._coverage)
        return self._close()

    def _close(self) -> list[Effort]:
        effort = self._effort.close(self._camera, self._geometry, self._estimator, *self._height.current())
        if self._notes:
            self._notes.close_row(effort, self._effort.tracks)
        return [replace(effort, picture=self._stretches.take(effort.height_m))] if effort else []
