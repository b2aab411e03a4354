"""Linking a crab's boxes through the motion of the bottom, and counting it once."""

from collections import deque
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from edge.camera.geometry import CameraGeometry
from edge.count.coverage import CoverageGrid
from edge.count.ground_detection import GroundDetection, project_to_ground
from edge.count.observation import FrameObservation
from edge.count.odometry import OdometryStep
from edge.detect.verifier import Verifier, VerifierCandidate

_MIN_HIT_SHARE = 0.35
"""A crab must have been found in this share of the looks that its bottom had."""
_WALK_PER_S = 0.1
_MEASURED_SLIP = 0.05
_RECKONED_SLIP = 0.3
_PASSING_S = 1.0
_TOGETHER_SHARE = 0.4
_SAME_CRAB_SIZES = (0.55, 0.3)
"""Tracks nearer than this are one crab: if they were seldom in the same frame, and if they often were."""
_STRONG_SCORE = 0.25
"""Such proposals choose their tracks first, and a weaker one moves its track less."""
_LEAST_SIZE_SHARE = 0.8
_CUT_MERIT = 0.6
"""What a view keeps of its worth to the verifier, for each edge of the picture that cuts it."""


@dataclass
class Track:
    """One possible crab, followed from frame to frame."""

    point: complex
    """On the coverage's fixed ground."""
    variance: float
    best: GroundDetection
    seen_s: float
    looks: float = 0.0
    hits: int = 0
    score_sum: float = 0.0
    due: bool = False
    """Whether it stands on bottom that is yet to be judged."""
    settled: bool = False
    """Whether it has been taken for a crab or turned down."""
    is_crab: bool = False
    counted: bool = False
    """A crab is counted only on credited bottom."""
    exposure: float = 0.0
    """Of its bottom."""
    confidence: float = 0.0
    candidates: list[tuple[float, VerifierCandidate]] = field(default_factory=list)
    """Its two best views for the verifier, best first, each with its merit."""

    best_point: complex = 0j
    """Where the best of those put it, on the fixed ground."""
    scores_by_cuts: dict[int, list[float]] = field(default_factory=dict)
    times_s: set[float] = field(default_factory=set)
    """Of its hits."""

    def offer(
        self, detection: GroundDetection, point: complex, score: float, candidate: VerifierCandidate | None
    ) -> None:
        self.scores_by_cuts.setdefault(detection.cuts, []).append(score)
        if not candidate:
            return
        merit = candidate.score * _CUT_MERIT**detection.cuts
        if not self.candidates or merit > self.candidates[0][0]:
            self.best = detection
            self.best_point = point
        self.candidates = sorted([*self.candidates, (merit, candidate)], key=lambda each: -each[0])[:2]

    @property
    def usual_score(self) -> float:
        """The detector's mean, over the views that are as whole as its best. The best of many scores flatters."""
        return float(np.mean(self.scores_by_cuts[self.best.cuts]))

    @property
    def strength(self) -> float:
        return strength_of(self.usual_score, self.confidence)

    def repeats(self, other: "Track") -> bool:
        """A large crab's boxes are uneven, and can make two tracks. Two crabs so close would be seen together.

        One that walks has its best views in different places, but its tracks end in the same one.
        """
        together = len(self.times_s & other.times_s) >= _TOGETHER_SHARE * min(self.hits, other.hits)
        apart = min(abs(self.best_point - other.best_point), abs(self.point - other.point))
        return apart < _SAME_CRAB_SIZES[together] * max(self.best.size, other.best.size)


def strength_of(score: float, confidence: float) -> float:
    """How surely a crab was found, by both stages. Where those that are found are weak, many more are missed."""
    return (score + confidence) / 2


class CrabTracker:
    """A tracker that links boxes on the fixed ground, and decides once whether each track is a crab."""

    def __init__(self, geometry: CameraGeometry, coverage: CoverageGrid) -> None:
        self._geometry = geometry
        self._coverage = coverage
        self._tracks: list[Track] = []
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
        variance_factors = np.maximum(_STRONG_SCORE / boxes.scores, 1) ** 2 if shortlist else np.ones(len(boxes))
        assigned_tracks: dict[int, Track] = {}
        for group in (np.flatnonzero(variance_factors == 1), np.flatnonzero(variance_factors > 1)):
            free = [track for track in self._tracks if all(track is not taken for taken in assigned_tracks.values())]
            assigned = _assign([detections[index] for index in group], points[group], free)
            assigned_tracks |= {int(group[row]): track for row, track in assigned.items()}
        for index, (detection, point) in enumerate(zip(detections, points.tolist(), strict=True)):
            if index not in assigned_tracks:
                track = Track(point, variance_factors[index] * detection.variance, detection, observation.time_s)
                self._tracks.append(track)
            else:
                track = assigned_tracks[index]
                gain = track.variance / (track.variance + variance_factors[index] * detection.variance)
                track.point += gain * (point - track.point)
                track.variance *= 1 - gain
            if weight:
                track.offer(detection, point, float(boxes.scores[index]), candidates.get(int(near[index])))
                plainer = (detection.cuts, detection.off_centre) < (track.best.cuts, track.best.off_centre)
                if not shortlist and (plainer or not track.hits):
                    track.best = detection
                track.looks += weight
                track.hits += 1
                track.score_sum += float(boxes.scores[index])
                track.times_s.add(observation.time_s)
            track.seen_s = observation.time_s

    def collect(self, moving: bool) -> list[Track]:
        """The crabs whose bottom has just been judged. One that walks there at a stop is not among them."""
        crabs = []
        kept = []
        for track in self._tracks:
            cell = self._coverage.at(track.point)
            if cell is None or (not track.hits and self._last_s - track.seen_s > _PASSING_S):
                continue
            kept.append(track)
            ready = cell.judged and moving and track.due and not track.settled
            if ready and track.looks >= _MIN_HIT_SHARE * cell.looks:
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

    def surest(self) -> Track | None:
        """An open track that is seen whole, and that needs no verifier."""
        least_score = self._verifier.info.sure_score if self._verifier else 0.0
        sure = (each for each in self._tracks if len(each.scores_by_cuts.get(0, ())) > 1 and not each.best.cuts)
        return next((each for each in sure if each.usual_score >= least_score), None)

    def _is_crab(self, track: Track) -> bool:
        """Decide on a track, and set its confidence."""
        track.confidence = track.score_sum / track.hits
        if not self._verifier:
            return True
        if not track.candidates or any(other.is_crab and track.repeats(other) for other in self._tracks):
            return False
        candidates = [replace(each, score=track.usual_score) for _, each in track.candidates]
        track.confidence = self._verifier.judge_track(candidates, track.confidence)
        return track.confidence >= self._verifier.threshold


def _assign(detections: list[GroundDetection], points: np.ndarray, tracks: list[Track]) -> dict[int, Track]:
    """The track that each detection belongs to, by the detection's index."""
    if not detections or not tracks:
        return {}
    distances = np.abs(points[:, None] - np.array([track.point for track in tracks]))
    variances = np.add.outer([detection.variance for detection in detections], [track.variance for track in tracks])
    sizes = np.maximum.outer([detection.size for detection in detections], [track.best.size for track in tracks])
    within = distances < 0.3 * sizes + 2.5 * np.sqrt(variances)
    # A likelihood, so that a vague old track cannot take a box from the one that saw the crab just now.
    costs = distances**2 / (variances + (0.1 * sizes) ** 2) / 2 + np.log(variances + (0.1 * sizes) ** 2)
    rows, columns = linear_sum_assignment(np.where(within, costs, 8 + np.log((0.2 * sizes.max()) ** 2)))
    return {row: tracks[column] for row, column in zip(rows, columns, strict=True) if within[row, column]}
