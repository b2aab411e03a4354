"""One camera's count: looks with their poses in, records out."""

from dataclasses import replace

from edge.count.coverage import Coverage
from edge.count.effort import Row, second_of
from edge.count.gaps import GapLog
from edge.count.geometry import Geometry
from edge.count.lens import straight_hfov_deg
from edge.count.look import Look
from edge.count.odometry import Odometry, Step
from edge.count.pose import Pose
from edge.count.settings import CameraSettings
from edge.count.stretches import Stretches
from edge.count.tracker import Tracker
from edge.detect.verifier import VerifierFailed
from maps.geo import LocalPlane
from maps.records import Effort, GapCause, Record

_MIN_CLARITY = 0.1
_MAX_HEEL_DEG = 20.0


class Counter:
    def __init__(self, settings: CameraSettings) -> None:
        self._settings = settings
        self._odometry, self._gaps = Odometry(settings), GapLog(settings.name)
        self._geometry: Geometry | None = None
        self._plane: LocalPlane | None = None
        self._strip: _Strip | None = None

    def add(self, look: Look, pose: Pose | None) -> list[Record]:
        records: list[Record] = []
        if pose is None or pose.plane is not self._plane:  # after a long loss, metres count from a new place
            self._plane = pose.plane if pose else None
            self._odometry.restart()
            records += self._end_strip()
        if pose is None:
            return [*records, *self._gaps.frame(look.time_s, pose, GapCause.NO_FIX)]
        if pose.heel_deg > _MAX_HEEL_DEG:
            return [*records, *self.miss(look.time_s, pose, GapCause.HEELED)]

        geometry, tilt_deg = self._geometry, self._odometry.mount.tilt_deg
        if geometry is None or (geometry.tilt_deg, geometry.size_px) != (tilt_deg, look.size_px):
            records += self._end_strip()
            geometry = self._geometry = Geometry(
                straight_hfov_deg(self._settings, look.size_px), tilt_deg, look.size_px
            )
        step = self._odometry.step(look, pose, geometry)
        if step is None:
            return records

        if step.fault in (GapCause.STUCK_CAMERA, GapCause.STUCK_RECEIVER):
            return [*records, *self._end_strip(), *self._gaps.frame(look.time_s, pose, step.fault)]

        cause = look.visibility.obstacle if look.visibility.clear.mean() < _MIN_CLARITY else step.fault
        self._strip = self._strip or _Strip(self._settings.name, geometry, self._odometry, step)
        records += self._strip.close_before(step.time_s)
        try:
            self._strip.add(look, step, usable=cause is None)
        except VerifierFailed:  # its open row has bottom whose crabs are unknown
            self._strip, cause = None, GapCause.FAILED_DETECTOR
        # At rest nothing is being missed, whatever the picture shows.
        return [*records, *self._gaps.frame(look.time_s, pose, (cause or look.missed) if step.moving else None)]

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

    def _end_strip(self) -> list[Effort]:
        strip, self._strip = self._strip, None
        try:
            return strip.finish() if strip else []
        except VerifierFailed:
            return []


class _Strip:
    """An unbroken stretch over which the camera's motion is known."""

    def __init__(self, camera: str, geometry: Geometry, odometry: Odometry, first: Step) -> None:
        self._camera, self._geometry, self._height = camera, geometry, odometry.height
        self._coverage = Coverage(geometry)
        self._tracker = Tracker(geometry, self._coverage)
        self._stretches = Stretches(geometry, self._coverage)
        self._row, self._last, self._clarity = Row(first, second_of(first.time_s)), first, 0.0

    def add(self, look: Look, step: Step, usable: bool) -> None:
        self._last, self._clarity = step, float(look.visibility.clear.mean())
        weight = self._coverage.weight(step.motion) if usable and step.moving else 0.0

        self._coverage.move(step.motion, step.geometry)
        patch = self._coverage.settle() if step.moving else None
        counted = self._tracker.collect(step.moving)
        self._coverage.look(look.visibility.clear, weight)
        self._tracker.update(look, step, weight)
        counted += self._tracker.collect(step.moving)
        self._row.add(step, self._clarity, patch, counted)
        if weight:
            self._stretches.offer(look, step.geometry, self._row.second)
        self._stretches.follow(counted)

    def close_before(self, time_s: float) -> list[Effort]:
        if second_of(time_s) <= self._row.second:
            return []
        closed, self._row = self._close(), Row(self._last, second_of(time_s))
        return closed

    def finish(self) -> list[Effort]:
        patch = self._coverage.settle(everything=True)
        self._row.add(self._last, self._clarity, patch, counted := self._tracker.collect(moving=True))
        self._stretches.follow(counted, ended=True)
        return self._close()

    def _close(self) -> list[Effort]:
        effort = self._row.close(self._camera, self._geometry, *self._height.current())
        return [replace(effort, picture=self._stretches.take(effort.height_m))] if effort else []
