"""Following crabs through the picture of a camera of which nothing is known. docs/count.md gives the method."""

from collections import deque
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from edge.count.ground_detection import PlacedDetection, place_in_picture
from edge.count.observation import FrameObservation
from edge.count.picture_motion import CarriedPoint, PictureOdometry, PictureStep
from edge.count.pictures import sighting_picture
from edge.count.track import MIN_HIT_SHARE, Track, link, variance_factors
from edge.detect.verifier import Verifier
from maps.records import Picture

_PICTURE_PX = (240, 240)
_WALK_SIZES_PER_S = 1.0
_MEASURED_SLIP = 0.05
_UNMEASURED_PICTURES_PER_S = 0.5
_MOST_DOUBT_SIZES = 0.35
_MOST_UNMEASURED_DOUBT_SIZES = 0.6
_MOST_GROWTH = 1.5
"""Over its largest box. What passes under a tilted camera grows without end, and would take any box."""
_MOST_SIZE_RATIO = 2.5
_REACH_SIZES = 0.6
"""A crab whose centre is further outside the picture cannot show in it."""
_LOST_S = 1.0
_LOST_IN_VIEW_S = 5.0
"""For a strong track that was last seen whole, so that the same thing is not verified again and again."""
_LOST_FRAMES = 3
_AMPLE_LOOKS = 20
"""Under a still camera, more looks than these do not count against a crab that was found only for a while."""
_EARLIER_S = 3.0
_EARLIER_FRAMES = 90
_LEAST_EARLIER_SIZE_SHARE = 0.6
"""Further off than that, a tilted camera is not expected to have found it."""
_STILL_PICTURES = 0.3
"""A picture that moved by less of its short side while a track lasted was still."""
_RIDING_SHARE = 0.4
_EDGE_CONFIDENCE = 0.9
_GLIMPSE_HITS = 5
"""So short a weak track at the edge is mostly one leg of a crab outside, whose next leg would be counted again."""


class TrackPlace(NamedTuple):
    """A track's place in one frame in which it was found."""

    frame: int
    """The index of that frame's step."""
    point_px: complex
    size_px: float
    flatness: float
    is_cut: bool

    def carried(self) -> CarriedPoint:
        return CarriedPoint.at(self.point_px, self.size_px)


@dataclass
class ClipTrack(Track[PlacedDetection]):
    """A track in the pixels of the latest frame."""

    size_px: float = 0.0
    largest_px: float = 0.0
    """The size of its largest box."""
    misses: int = 0
    """The frames in which its place was in the picture, and it was not found."""
    unseen_frames: int = 0
    best_s: float = 0.0
    picture: Picture | None = None
    """Of its best view, once it is taken for a crab."""
    places: list[TrackPlace] = field(default_factory=list)

    @property
    def size(self) -> float:
        return self.size_px


class ClipTracker:
    """A tracker that links boxes by the picture's motion, and decides on each track once, when it has ended."""

    def __init__(self) -> None:
        self.steps: list[PictureStep] = []
        """One for each frame."""
        self._odometry = PictureOdometry()
        self._tracks: list[ClipTrack] = []
        self._verified: list[ClipTrack] = []
        self._verifier: Verifier | None = None
        self._clear: deque[np.ndarray] = deque(maxlen=_EARLIER_FRAMES)
        self._size_px = (0, 0)

    def update(self, observation: FrameObservation) -> None:
        step = self._odometry.step(observation)
        self.steps.append(step)
        self._size_px = observation.size_px
        for track in self._tracks:
            self._predict(track, step)
        self._link(observation, step)
        self._clear.append(observation.visibility.clear)
        kept = []
        for track in self._tracks:
            if track.seen_s < step.time_s:
                track.unseen_frames += 1
                track.misses += self._shows(track.point, self._clear[-1])
            if self._is_lost(track, step.time_s):
                self._judge(track)
            else:
                kept.append(track)
        self._tracks = kept

    def finish(self) -> list[ClipTrack]:
        """The tracks that are crabs, in the order in which they began. One crab may have several."""
        for track in self._tracks:
            self._judge(track)
        self._tracks = []
        return sorted(self._verified, key=lambda track: track.places[0].frame)

    def _predict(self, track: ClipTrack, step: PictureStep) -> None:
        carried = CarriedPoint.at(track.point, track.size_px).through(step.warp)
        track.point = carried.point_px
        track.size_px = min(carried.size_px, _MOST_GROWTH * track.largest_px)
        # Clutter stays where it is, or its track would wander on to a crab's boxes.
        walk_px = _WALK_SIZES_PER_S * step.span_s * track.size_px if self._is_strong(track) else 0.0
        if step.measured:
            slip_px = _MEASURED_SLIP * step.travel_px
            most_px = _MOST_DOUBT_SIZES * track.size_px
        else:
            slip_px = _UNMEASURED_PICTURES_PER_S * step.span_s * min(self._size_px)
            most_px = _MOST_UNMEASURED_DOUBT_SIZES * track.size_px
        track.variance = min(track.variance + walk_px**2 + slip_px**2, most_px**2)

    def _link(self, observation: FrameObservation, step: PictureStep) -> None:
        shortlist = observation.shortlist
        boxes = shortlist.boxes if shortlist else observation.crabs
        self._verifier = shortlist.verifier if shortlist else None
        detections = [place_in_picture(xyxy, observation) for xyxy in boxes.xyxy]
        factors = variance_factors(boxes.scores, bool(shortlist))
        in_reach = [track for track in self._tracks if self._outside_px(track.point) < _REACH_SIZES * track.size_px]
        linked = link(detections, np.array([each.point for each in detections]), factors, in_reach, _MOST_SIZE_RATIO)
        errors_px = [detections[index].point - track.point for index, track in linked.items() if factors[index] == 1]
        if errors_px and not step.measured:  # where the bottom cannot be followed, the crabs show how it moves
            self._odometry.correct(complex(np.mean(errors_px)), step.span_s)
        for index, detection in enumerate(detections):
            variance = factors[index] * detection.variance
            if track := linked.get(index):
                track.correct(detection.point, variance)
                whole_px = max(detection.size, track.size_px) if detection.cuts else detection.size
                track.size_px += (whole_px - track.size_px) / 2 / factors[index]
            else:
                track = ClipTrack(detection.point, variance, detection, step.time_s, size_px=detection.size)
                track.misses = self._earlier_misses(detection)
                self._tracks.append(track)
            candidate = shortlist.candidates.get(index) if shortlist else None
            score = float(boxes.scores[index])
            track.add_hit(step.time_s, detection, detection.point, score, candidate, bool(shortlist))
            track.seen_s = step.time_s
            if track.best is detection:
                track.best_s = step.time_s
            track.unseen_frames = 0
            track.largest_px = max(track.largest_px, detection.size)
            track.places.append(
                TrackPlace(len(self.steps) - 1, track.point, track.size_px, detection.flatness, detection.cuts > 0)
            )
            track.path.append((step.time_s, boxes.xyxy[index] / (observation.size_px * 2)))

    def _earlier_misses(self, detection: PlacedDetection) -> int:
        """The frames just before this one in which a new track's place showed."""
        since_s = self.steps[-1].time_s - _EARLIER_S
        place = CarriedPoint.at(detection.point, detection.size)
        misses = 0
        recent = takewhile(lambda step: step.time_s > since_s, reversed(self.steps))
        for step, clear in zip(recent, reversed(self._clear), strict=False):
            place = place.through(np.linalg.inv(step.warp))
            if place.size_px < _LEAST_EARLIER_SIZE_SHARE * detection.size:
                break
            misses += self._shows(place.point_px, clear)
        return misses

    def _shows(self, point_px: complex, clear: np.ndarray) -> bool:
        across = point_px.real / self._size_px[0]
        down = point_px.imag / self._size_px[1]
        rows, columns = clear.shape
        return 0 <= across < 1 and 0 <= down < 1 and bool(clear[int(down * rows), int(across * columns)])

    def _outside_px(self, point_px: complex) -> float:
        return max(-point_px.real, -point_px.imag, point_px.real - self._size_px[0], point_px.imag - self._size_px[1])

    def _is_strong(self, track: ClipTrack) -> bool:
        return bool(track.candidates) or not self._verifier

    def _is_lost(self, track: ClipTrack, time_s: float) -> bool:
        stays = self._is_strong(track) and not track.places[-1].is_cut and self._shows(track.point, self._clear[-1])
        return track.unseen_frames >= _LOST_FRAMES and time_s - track.seen_s > (_LOST_IN_VIEW_S if stays else _LOST_S)

    def _judge(self, track: ClipTrack) -> None:
        if self._is_crab(track):
            track.picture = sighting_picture(track.best.crop, _PICTURE_PX)
            track.best = replace(track.best, crop=None)  # a long clip has thousands of tracks
            track.candidates = []
            self._verified.append(track)

    def _is_crab(self, track: ClipTrack) -> bool:
        steps = self.steps[track.places[0].frame + 1 : track.places[-1].frame + 1]
        looks = track.hits + track.misses
        is_still = sum(step.travel_px for step in steps) < _STILL_PICTURES * min(self._size_px)
        if track.hits < MIN_HIT_SHARE * (min(looks, _AMPLE_LOOKS) if is_still else looks):
            return False
        if track.hits == 1 and track.best.cuts:  # a glimpse at the edge, where no miss can count against it
            return False
        mean_score = track.mean_score
        if not self._verifier or not track.candidates:
            return track.judge(self._verifier, mean_score)
        info = self._verifier.info
        is_weak = mean_score < info.likely_score
        if is_weak and track.hits <= _GLIMPSE_HITS and all(place.is_cut for place in track.places):
            return False
        if is_weak and not is_still and self._rides_with_camera(track, steps):
            return False
        if track.hits > _AMPLE_LOOKS and len(track.scores_by_cuts[track.best.cuts]) >= _LOST_FRAMES:
            # A crab may rest for long with one leg in the picture. Its whole views still earn it a closer look.
            mean_score = max(mean_score, min(track.usual_score, info.track_score))
        if not track.judge(self._verifier, mean_score):
            return False
        # A survey leaves out what never came into the picture, and the verifier's threshold was chosen so.
        came_in = any(self._outside_px(place.point_px) < 0 for place in track.places)
        return came_in or track.confidence >= _EDGE_CONFIDENCE

    def _rides_with_camera(self, track: ClipTrack, steps: list[PictureStep]) -> bool:
        """Haze in the distance, dirt on the port and on-screen text stay in the picture while the bottom goes by."""
        first = track.places[0]
        place = first.carried()
        for step in steps:
            place = place.through(step.warp)
        bottom_px = abs(place.point_px - first.point_px)
        own_px = abs(track.places[-1].point_px - first.point_px)
        return bottom_px > min(self._size_px) and own_px < _RIDING_SHARE * min(bottom_px, max(self._size_px))
