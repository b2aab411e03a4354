"""The count of one clip that has no track and no settings: observations in, distinct crabs out."""

from collections import Counter
from dataclasses import dataclass

from edge.count.clip_tracker import ClipTrack, ClipTracker
from edge.count.conditions import LEAST_SHARE, faint_blocks, plain_cause
from edge.count.gaps import MAX_FRAME_GAP_S
from edge.count.observation import FrameObservation
from edge.count.returns import group_by_crab
from edge.count.track import BoxPath
from maps.records import GapCause, Picture

_AWAY_S = 1.0
"""A crab that is not found for longer than this has two spans."""


@dataclass(frozen=True)
class DistinctCrab:
    """One crab of a clip. Times are in seconds from the clip's first frame."""

    spans_s: list[tuple[float, float]]
    """From when until when it was in view."""
    best_s: float
    """The time of its picture."""
    confidence: float
    picture: Picture | None
    path: BoxPath


class ClipCounter:
    """One clip's counter, which also keeps account of the time in which no bottom showed."""

    def __init__(self, fps: float) -> None:
        self.hidden: list[tuple[float, float, GapCause]] = []
        """From when until when no bottom showed, and why."""
        self.unfollowed_s = 0.0
        """The time in which the bottom showed, and its motion could not be measured."""
        self._longest_step_s = max(MAX_FRAME_GAP_S, 2 / fps)
        self._tracker = ClipTracker()
        self._cause: GapCause | None = None
        self._last_s = 0.0
        self._clear_share = 0.0
        self._clear_s = 0.0
        self._faint_share = 0.0
        self._faint_s = 0.0

    def add(self, observation: FrameObservation) -> None:
        self._tracker.update(observation)
        had_bottom = self._cause is None
        self._account_until(observation.time_s)
        self._clear_share = float(observation.visibility.clear.mean())
        self._faint_share = float(faint_blocks(observation.visibility).mean())
        hidden = self._clear_share < LEAST_SHARE
        self._cause = (plain_cause(observation.visibility) or GapCause.MURKY) if hidden else None
        step = self._tracker.steps[-1]
        if had_bottom and not hidden and not step.measured and step.span_s <= self._longest_step_s:
            self.unfollowed_s += step.span_s

    def finish(self, duration_s: float) -> list[DistinctCrab]:
        """The crabs, in the order in which they appeared."""
        self._account_until(duration_s)
        return [_crab_of(tracks) for tracks in group_by_crab(self._tracker.finish(), self._tracker.steps)]

    @property
    def clear_share(self) -> float:
        """The share of the picture that showed clear bottom, as a mean over the time so far."""
        return self._clear_s / self._last_s if self._last_s else 0.0

    @property
    def faint_share(self) -> float:
        """The share of that bottom that was so faint that many of its crabs would be missed."""
        return self._faint_s / self._clear_s if self._clear_s else 0.0

    def _account_until(self, time_s: float) -> None:
        """A frame stands for the time until the next."""
        start_s = self._last_s
        if time_s <= start_s:
            return
        self._last_s = time_s
        cause = GapCause.NO_FRAMES if time_s - start_s > self._longest_step_s else self._cause
        if cause is None:
            self._clear_s += self._clear_share * (time_s - start_s)
            self._faint_s += self._faint_share * (time_s - start_s)
            return
        if self.hidden and self.hidden[-1][1:] == (start_s, cause):
            start_s = self.hidden.pop()[0]
        self.hidden.append((start_s, time_s, cause))


def most_at_once(crabs: list[DistinctCrab]) -> int:
    """The most crabs that were found in one frame, which needs no crab to be recognised again."""
    return max(Counter(time_s for crab in crabs for time_s, _ in crab.path).values(), default=0)


def _crab_of(tracks: list[ClipTrack]) -> DistinctCrab:
    best = min(tracks, key=lambda track: (track.best.cuts, -track.usual_score))
    boxes = {time_s: box for track in sorted(tracks, key=lambda track: track.hits) for time_s, box in track.path}
    path = [(time_s, boxes[time_s]) for time_s in sorted(boxes)]
    spans_s: list[tuple[float, float]] = []
    for start_s, end_s in sorted((track.path[0][0], track.path[-1][0]) for track in tracks):
        if spans_s and start_s - spans_s[-1][1] <= _AWAY_S:
            start_s, earlier_end_s = spans_s.pop()
            end_s = max(end_s, earlier_end_s)
        spans_s.append((start_s, end_s))
    return DistinctCrab(spans_s, best.best_s, max(track.confidence for track in tracks), best.picture, path)
