"""Linking a crab's boxes through the motion of the bottom, and counting it once."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from edge.camera.geometry import CameraGeometry
from edge.count.coverage import CoverageGrid
from edge.count.ground_detection import GroundDetection, project_to_ground
from edge.count.observation import FrameObservation
from edge.count.odometry import OdometryStep
from edge.count.track import MIN_HIT_SHARE, Track, link, variance_factors
from edge.detect.verifier import Verifier

_WALK_PER_S = 0.1
_MEASURED_SLIP = 0.05
_RECKONED_SLIP = 0.3
_PASSING_S = 1.0
_LEAST_SIZE_SHARE = 0.8


@dataclass
class GroundTrack(Track[GroundDetection]):
    """A track on the coverage's fixed ground."""

    looks: float = 0.0
    due: bool = False
    """Whether it stands on bottom that is yet to be judged."""
    settled: bool = False
    """Whether it has been taken for a crab or turned down."""
    is_crab: bool = False
    counted: bool = False
    """A crab is counted only on credited bottom."""
    exposure: float = 0.0
    """Of its bottom."""

    @property
    def strength(self) -> float:
        return strength_of(self.usual_score, self.confidence)


def strength_of(score: float, confidence: float) -> float:
    """How surely a crab was found, by both stages. Where those that are found are weak, many more are missed."""
    return (score + confidence) / 2


class CrabTracker:
    """A tracker that links boxes on the fixed ground, and decides once whether each track is a crab."""

    def __init__(self, geometry: CameraGeometry, coverage: CoverageGrid, keeps_boxes: bool = False) -> None:
        self._keeps_boxes = keeps_boxes
        self._geometry = geometry
        self._coverage = coverage
        self._tracks: list[GroundTrack] = []
        self._last_s = 0.0
        self._verifier: Verifier | None = None
        self._sizes: deque[float] = deque(maxlen=15)
        """Of the last crabs that were verified and seen whole."""

    def update(self, observation: FrameObservation, step: OdometryStep, weight: float) -> None:
        slip = (_MEASURED_SLIP if step.measured else _RECKONED_SLIP) * self._geometry.travel(step.motion)
        drift = slip**2 + (_WALK_PER_S * min(observation.time_s - self._last_s, 1)) ** 2
        self._last_s = observation.time_s
        for track in self._tracks:
            track.variance = min(track.variance + drift, self._geometry.short_side**2 / 36)

        shortlist = observation.shortlist
        boxes = shortlist.boxes if shortlist else observation.crabs
        candidates = shortlist.candidates if shortlist else {}
        self._verifier = shortlist.verifier if shortlist else None
        near = np.flatnonzero(self._geometry.in_view(boxes.xyxy))
        boxes = boxes[near]
        # A verifier knows a crab by one leg that reaches into the picture, but the crab itself is further out.
        least_size = _LEAST_SIZE_SHARE * float(np.median(self._sizes)) if self._sizes else 0.0
        detections = [project_to_ground(xyxy, observation, step, least_size) for xyxy in boxes.xyxy]
        points = self._coverage.camera(np.array([detection.point for detection in detections]))
        factors = variance_factors(boxes.scores, bool(shortlist))
        linked = link(detections, points, factors, self._tracks)
        for index, (detection, point) in enumerate(zip(detections, points.tolist(), strict=True)):
            variance = factors[index] * detection.variance
            if index in linked:
                track = linked[index]
                track.correct(point, variance)
            else:
                track = GroundTrack(point, variance, detection, observation.time_s)
                self._tracks.append(track)
            if weight:
                candidate = candidates.get(int(near[index]))
                score = float(boxes.scores[index])
                track.add_hit(observation.time_s, detection, point, score, candidate, bool(shortlist))
                track.looks += weight
            track.seen_s = observation.time_s
            if self._keeps_boxes:
                track.path.append((observation.time_s, boxes.xyxy[index] / (observation.size_px * 2)))

    def collect(self, moving: bool) -> list[GroundTrack]:
        """The crabs whose bottom has just been judged. One that walks there at a stop is not among them."""
        crabs = []
        kept = []
        for track in self._tracks:
            cell = self._coverage.at(track.point)
            if cell is None or (not track.hits and self._last_s - track.seen_s > _PASSING_S):
                continue
            kept.append(track)
            ready = cell.judged and moving and track.due and not track.settled
            if ready and track.looks >= MIN_HIT_SHARE * cell.looks:
                track.settled = True
                if self._is_crab(track):
                    track.is_crab = True
                    track.counted = cell.credited
                    track.exposure = cell.exposure
                    if self._verifier and not track.best.cuts:
                        self._sizes.append(track.best.size)
                    crabs.append(track)
            track.due = not cell.judged
        self._tracks = kept
        return crabs

    def surest(self) -> GroundTrack | None:
        """An open track that is seen whole, and that needs no verifier."""
        least_score = self._verifier.info.sure_score if self._verifier else 0.0
        sure = (each for each in self._tracks if len(each.scores_by_cuts.get(0, ())) > 1 and not each.best.cuts)
        return next((each for each in sure if each.usual_score >= least_score), None)

    def _is_crab(self, track: GroundTrack) -> bool:
        if self._verifier and any(other.is_crab and track.repeats(other) for other in self._tracks):
            return False
        return track.judge(self._verifier, track.mean_score)
