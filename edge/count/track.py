"""What the survey's tracker and the clip's share: a track, the linking of boxes to tracks, and the verdict on one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

import numpy as np
from scipy.optimize import linear_sum_assignment

from edge.count.ground_detection import PlacedDetection
from edge.detect.verifier import Verifier, VerifierCandidate

MIN_HIT_SHARE = 0.35
"""A crab must have been found in this share of the looks that its bottom had."""
_TOGETHER_SHARE = 0.4
_SAME_CRAB_SIZES = (0.55, 0.3)
"""Tracks nearer than this are one crab: if they were seldom in the same frame, and if they often were."""
_STRONG_SCORE = 0.25
"""Such proposals choose their tracks first, and a weaker one moves its track less."""
_CUT_MERIT = 0.6
"""What a view keeps of its worth to the verifier, for each edge of the picture that cuts it."""

BoxPath = list[tuple[float, np.ndarray]]
"""One crab's boxes with their times, in order. Each is xyxy, in shares of the picture."""
DetectionT = TypeVar("DetectionT", bound=PlacedDetection)
TrackT = TypeVar("TrackT", bound="Track[Any]")


@dataclass
class Track(Generic[DetectionT]):
    """One possible crab, followed from frame to frame."""

    point: complex
    """On its tracker's plane."""
    variance: float
    best: DetectionT
    seen_s: float
    hits: int = 0
    score_sum: float = 0.0
    confidence: float = 0.0
    candidates: list[tuple[float, VerifierCandidate]] = field(default_factory=list)
    """Its two best views for the verifier, best first, each with its merit."""
    best_point: complex = 0j
    """Where the best of those put it."""
    scores_by_cuts: dict[int, list[float]] = field(default_factory=dict)
    times_s: set[float] = field(default_factory=set)
    """Of its hits."""
    path: BoxPath = field(default_factory=list)
    """Empty unless its tracker keeps boxes."""

    @property
    def size(self) -> float:
        return self.best.size

    @property
    def mean_score(self) -> float:
        return self.score_sum / self.hits

    @property
    def usual_score(self) -> float:
        """The detector's mean, over the views that are as whole as its best. The best of many scores flatters."""
        return float(np.mean(self.scores_by_cuts[self.best.cuts]))

    def correct(self, point: complex, variance: float) -> None:
        """Move it towards a detection, as a Kalman filter does."""
        gain = self.variance / (self.variance + variance)
        self.point += gain * (point - self.point)
        self.variance *= 1 - gain

    def add_hit(
        self,
        time_s: float,
        detection: DetectionT,
        point: complex,
        score: float,
        candidate: VerifierCandidate | None,
        has_verifier: bool,
    ) -> None:
        self.scores_by_cuts.setdefault(detection.cuts, []).append(score)
        if candidate:
            merit = candidate.score * _CUT_MERIT**detection.cuts
            if not self.candidates or merit > self.candidates[0][0]:
                self.best = detection
                self.best_point = point
            self.candidates = sorted([*self.candidates, (merit, candidate)], key=lambda each: -each[0])[:2]
        plainer = (detection.cuts, detection.off_centre) < (self.best.cuts, self.best.off_centre)
        if not has_verifier and (plainer or not self.hits):
            self.best = detection
        self.hits += 1
        self.score_sum += score
        self.times_s.add(time_s)

    def judge(self, verifier: Verifier | None, mean_score: float) -> bool:
        """Decide whether it is a crab, and set its confidence."""
        self.confidence = mean_score
        if not verifier:
            return True
        if not self.candidates:
            return False
        candidates = [replace(each, score=self.usual_score) for _, each in self.candidates]
        self.confidence = verifier.judge_track(candidates, mean_score)
        return self.confidence >= verifier.threshold

    def repeats(self, other: "Track[Any]") -> bool:
        """A large crab's boxes are uneven, and can make two tracks. Two crabs so close would be seen together.

        One that walks has its best views in different places, but its tracks end in the same one.
        """
        apart = min(abs(self.best_point - other.best_point), abs(self.point - other.point))
        return apart < self.same_crab_sizes(other) * max(self.best.size, other.best.size)

    def same_crab_sizes(self, other: "Track[Any]") -> float:
        """How near the two must be to be one crab."""
        together = len(self.times_s & other.times_s) >= _TOGETHER_SHARE * min(self.hits, other.hits)
        return _SAME_CRAB_SIZES[together]


def variance_factors(scores: np.ndarray, has_verifier: bool) -> np.ndarray:
    """How much vaguer each box is than a strong one."""
    return np.maximum(_STRONG_SCORE / scores, 1) ** 2 if has_verifier else np.ones(len(scores))


def link(
    detections: Sequence[PlacedDetection],
    points: np.ndarray,
    factors: np.ndarray,
    tracks: Sequence[TrackT],
    most_size_ratio: float = math.inf,
) -> dict[int, TrackT]:
    """The track that each detection belongs to, by the detection's index. The strong ones choose first.

    A track takes no whole box that is smaller than it by more than `most_size_ratio`.
    """
    linked: dict[int, TrackT] = {}
    for group in (np.flatnonzero(factors == 1), np.flatnonzero(factors > 1)):
        free = [track for track in tracks if all(track is not taken for taken in linked.values())]
        assigned = _assign([detections[index] for index in group.tolist()], points[group], free, most_size_ratio)
        linked |= {int(group[row]): track for row, track in assigned.items()}
    return linked


def _assign(
    detections: list[PlacedDetection], points: np.ndarray, tracks: list[TrackT], most_size_ratio: float
) -> dict[int, TrackT]:
    if not detections or not tracks:
        return {}
    offsets = points[:, None] - np.array([track.point for track in tracks])
    distances = np.hypot(offsets.real, offsets.imag * np.array([[detection.flatness] for detection in detections]))
    variances = np.add.outer([detection.variance for detection in detections], [track.variance for track in tracks])
    sizes = np.maximum.outer([detection.size for detection in detections], [track.size for track in tracks])
    within = distances < 0.3 * sizes + 2.5 * np.sqrt(variances)
    if most_size_ratio < math.inf:
        within &= sizes < [[math.inf if each.cuts else most_size_ratio * each.size] for each in detections]
    # A likelihood, so that a vague old track cannot take a box from the one that saw the crab just now.
    costs = distances**2 / (variances + (0.1 * sizes) ** 2) / 2 + np.log(variances + (0.1 * sizes) ** 2)
    rows, columns = linear_sum_assignment(np.where(within, costs, 8 + np.log((0.2 * sizes.max()) ** 2)))
    return {row: tracks[column] for row, column in zip(rows, columns, strict=True) if within[row, column]}
