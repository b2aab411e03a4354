"""Gathering a second's credited bottom and counted crabs into one effort row, in metres and degrees."""

import math

import numpy as np

from edge.camera.geometry import CameraGeometry
from edge.count.chance import ChanceEstimator
from edge.count.conditions import LEAST_SHARE
from edge.count.coverage import SettledPatch
from edge.count.odometry import OdometryStep
from edge.count.pictures import sighting_picture
from edge.count.tracker import GroundTrack
from firmware_bridge.readings import worst_quality
from maps.records import Effort, HeightSource, Sighting


def second_of(time_s: float) -> int:
    """The whole second of UTC that ends a frame's row.

    Rows then end as a fix arrives, and fall alike in a live count and a replay, so that one can replace the other.
    """
    return math.ceil(time_s - 1e-4)


class EffortAccumulator:
    """An effort row that is still being gathered.

    It stays in camera heights until it closes, when the height is known best.
    """

    def __init__(self, start: OdometryStep, second: int) -> None:
        self.start = self._end = start
        self.second = second
        self._patches: list[tuple[OdometryStep, SettledPatch]] = []
        self.tracks: list[GroundTrack] = []
        self._clarities: list[float] = []

    def add(self, step: OdometryStep, clarity: float, patch: SettledPatch | None, tracks: list[GroundTrack]) -> None:
        self._end = step
        self._clarities.append(clarity)
        self.tracks += tracks
        if patch:
            self._patches.append((step, patch))

    def close(
        self, camera: str, geometry: CameraGeometry, estimator: ChanceEstimator, height_m: float, source: HeightSource
    ) -> Effort | None:
        patches = [(step, patch) for step, patch in self._patches if patch.searched]
        passed = sum(patch.passed for _, patch in self._patches)
        searched = sum(patch.searched for _, patch in patches)
        # Scraps between what could not be seen are there by luck, and go with their crabs.
        if not (patches or self.tracks) or searched < LEAST_SHARE * passed:
            return None
        if not patches:  # a crab can step onto credited bottom in a second that credits none
            searched = 1e-9
            patches = [(self._end, SettledPatch(geometry.centre, searched=searched, effective=searched))]
        effective = sum(patch.effective for _, patch in patches)
        centres_m = [step.camera_m + step.rotation * patch.centre * height_m for step, patch in patches]
        centre_m = complex(np.average(centres_m, weights=[patch.searched for _, patch in patches]))
        plane = self._end.pose.plane
        travel_m = self._end.camera_m - self.start.camera_m

        def lat_lon(point_m: complex) -> tuple[float, float]:
            return plane.lat_lon(point_m.real, point_m.imag)

        def sighting(track: GroundTrack) -> Sighting:
            detection = track.best
            place = lat_lon(detection.step.camera_m + detection.step.rotation * detection.point * height_m)
            picture = sighting_picture(detection.crop)
            return Sighting(detection.step.time_s, *place, track.confidence, detection.size * height_m, picture)

        return Effort(
            camera,
            min(max(self.start.time_s, self.second - 1), self._end.time_s),
            self._end.time_s,
            *lat_lon(centre_m - travel_m / 2),
            *lat_lon(centre_m + travel_m / 2),
            width_m=geometry.extent(1j * travel_m / self._end.rotation) * height_m,
            area_m2=effective * height_m**2,
            height_m=height_m,
            height_source=source,
            clarity=sum(self._clarities) / len(self._clarities),
            fix_quality=worst_quality(step.pose.quality for step, _ in patches).value,
            sightings=tuple(map(sighting, self.tracks)),
            searched_m2=searched * height_m**2,
            passed_m2=max(passed, searched) * height_m**2,
            chance_error=estimator.error(effective / searched),
        )
