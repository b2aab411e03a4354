"""Running the counter over a simulated trip, and comparing the result with the truth."""

from dataclasses import dataclass, replace
from functools import cached_property
from heapq import merge

import numpy as np
from scipy.optimize import linear_sum_assignment

from edge.camera.settings import CameraSettings
from edge.count.chance import ChanceEstimator
from edge.count.counter import CrabCounter
from edge.count.fitted import FITTED
from edge.count.motion import PointMatches
from edge.count.observation import FrameObservation
from edge.count.texture import FrameTexture
from edge.count.visibility import Visibility
from edge.detect.detections import Detections
from edge.detect.model_file import Detectability, load_model
from edge.nav.pose import PoseTrack
from edge.pipeline import Frame, Pipeline
from firmware_bridge.nmea.reader import NmeaReader
from maps.geo import LocalPlane
from maps.records import Effort, Gap, GapCause
from pondsim.render import Renderer
from pondsim.truth import true_boxes, true_count

PERFECT = Detectability(offset=30)
"""Of a detector that is given the true boxes. It finds every crab on bottom that shows at all."""
_SOME_BOTTOM = FrameTexture.of(np.random.default_rng(0).integers(90, 130, (72, 128, 3), np.uint8))
ALL_CLEAR = replace(Visibility.of(_SOME_BOTTOM, np.ones((72, 128), np.uint8)), clear=np.ones((9, 16), bool))


def perfect_estimator():
    return ChanceEstimator(PERFECT, (640, 384))


def starters_estimator(**changes):
    return ChanceEstimator(FITTED.starters[load_model().sha256[:16]].model_copy(update=changes), (640, 384))


def settings_for(camera, **changes):
    names = ("name", "hfov_deg", "tilt_deg", "yaw_deg", "forward_m", "starboard_m")
    return CameraSettings(**{name: getattr(camera, name) for name in names} | changes)


def readings_of(trip):
    reader = NmeaReader()
    return reader.feed(b"".join(trip.nmea())) + reader.flush()


@dataclass
class Outcome:
    trip: object
    records: list
    contradictions: list

    @property
    def efforts(self):
        return [record for record in self.records if isinstance(record, Effort)]

    @property
    def sightings(self):
        return [sighting for effort in self.efforts for sighting in effort.sightings]

    @property
    def area_m2(self):
        return sum(effort.area_m2 for effort in self.efforts)

    @property
    def searched_m2(self):
        return sum(effort.searched_m2 for effort in self.efforts)

    def gaps(self, cause):
        return [record for record in self.records if isinstance(record, Gap) and record.cause is cause]

    def gap_s(self, cause):
        return sum(gap.end_s - gap.start_s for gap in self.gaps(cause))

    @cached_property
    def truths(self):
        """Per camera, over the time in which the receiver had a fix."""
        start_s = self.trip.start_utc_s
        skip_s = [(gap.start_s - start_s + 1e-3, gap.end_s - start_s + 1e-3) for gap in self.gaps(GapCause.NO_FIX)]
        return [true_count(self.trip, camera, skip_s) for camera in self.trip.scenario.cameras]

    def totals(self):
        """Crabs and area as counted, and then as they truly were."""
        true = sum(len(truth.crabs) for truth in self.truths), sum(truth.area_m2 for truth in self.truths)
        return np.array([len(self.sightings), self.area_m2, *true])

    def places_m(self):
        pond = self.trip.pond.settings
        lat, lon = np.array([(sighting.lat, sighting.lon) for sighting in self.sightings]).T
        return np.column_stack(LocalPlane(pond.corner_lat, pond.corner_lon).east_north_m(lat, lon))

    def nearest_crabs(self):
        """For each sighting, the crab that was nearest at that moment, and how far off it was."""
        offsets_m = (
            np.hypot(*(self.trip.pond.crabs_m(sighting.time_s - self.trip.start_utc_s) - place_m).T)
            for sighting, place_m in zip(self.sightings, self.places_m(), strict=True)
        )
        crabs, distances_m = zip(*((each.argmin(), each.min()) for each in offsets_m), strict=True)
        return np.array(crabs), np.array(distances_m)

    def matched_crabs(self, within_m):
        """The crabs that sightings can be paired with, one to one. For a trip of one pass."""
        if not self.sightings:
            return np.empty(0, int)
        moments_m = np.array([self.trip.pond.crabs_m(s.time_s - self.trip.start_utc_s) for s in self.sightings])
        distances_m = np.linalg.norm(moments_m - self.places_m()[:, None], axis=2)
        rows, crabs = linear_sum_assignment(np.minimum(distances_m, within_m))
        return crabs[distances_m[rows, crabs] < within_m]


def density_error(totals):
    crabs, area_m2, true_crabs, true_area_m2 = totals
    return crabs / area_m2 / (true_crabs / true_area_m2) - 1


def count_unrendered(trip, spoil=lambda boxes, rng: boxes, readings=None, **changes):
    """With true boxes, and true points of the bottom measured to half a pixel."""
    rng, records, contradictions = np.random.default_rng(trip.scenario.seed), [], []
    for camera in trip.scenario.cameras:
        counter, poses, last = CrabCounter(settings_for(camera, **changes), perfect_estimator()), PoseTrack(), None
        waiting = (readings or readings_of(trip))[::-1]
        for time_s in trip.frame_times_s:
            utc_s, view = trip.start_utc_s + time_s, trip.view(camera, time_s)
            while waiting and waiting[-1].time_s < utc_s + 3:
                poses.add(waiting.pop())
            crabs = Detections.certain(spoil(true_boxes(view, time_s)[0], rng))
            look = FrameObservation(utc_s, tuple(view.size_px), crabs, ALL_CLEAR, _matches(last, view, rng))
            records += counter.add(look, poses.at(utc_s))
            last = view
        records += counter.finish()
        contradictions += counter.contradictions()
    return Outcome(trip, records, contradictions)


def _matches(last, view, rng):
    if last is None:
        return None
    after = rng.random((80, 2)) * view.size_px
    before = rng.normal(last.project(view.cast(after)), 0.5)
    shared = last.holds(before)
    return PointMatches(before[shared] / view.size_px, after[shared] / view.size_px) if shared.sum() >= 12 else None


class StandInFinder:
    """A `CrabFinder` made of a function, from each camera's picture to a list of their boxes."""

    def __init__(self, find, input_size_px=(640, 384)):
        self._find, self.input_size_px = find, input_size_px

    def find_crabs(self, pictures, timer):
        return self._find(pictures)


def found_truly(view, time_s):
    return Detections.certain(true_boxes(view, time_s)[0])


def count_rendered(
    trip, spoil=lambda bgr, time_s: bgr, detect=found_truly, readings=None, estimator=perfect_estimator, **changes
):
    """Through the whole pipeline, by default with true boxes."""
    cameras, renderer, found = trip.scenario.cameras, Renderer(trip), None
    settings = [settings_for(camera, **changes) for camera in cameras]
    pipeline, records = Pipeline(settings, StandInFinder(lambda frames: [found]), estimator), []
    # In order of arrival, as on the boat: each frame has to wait for the fix after it.
    arrivals = [(reading.time_s - trip.start_utc_s + 0.2, reading) for reading in readings or readings_of(trip)]
    for time_s, reading in merge(arrivals, ((t, None) for t in trip.frame_times_s), key=lambda event: event[0]):
        if reading:
            records += pipeline.step(readings=[reading])
            continue
        for camera in cameras:
            found = detect(trip.view(camera, time_s), time_s)
            if (bgr := spoil(renderer.frame(camera, time_s), time_s)) is not None:
                records += pipeline.step([Frame(camera.name, trip.start_utc_s + time_s, bgr)])
    return Outcome(trip, records + pipeline.finish(), pipeline.contradictions())
