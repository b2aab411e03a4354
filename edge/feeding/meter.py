"""From progress along the route to a feeder's rate.

Each stretch's feed falls due once, as the boat reaches it. So no mistake of speed, and no second pass, feeds it twice.
"""

import math
from collections.abc import Sequence

import numpy as np

from edge.feeding.states import MissedFeedCause
from maps.baiting.plan import Plan

STEP_M = 0.25
_MAX_CATCH_UP_M = 8.0
"""Feed for a corner that was cut, or a short loss of fix, is made up. A longer stretch waits for another pass."""
_MAX_OWED_S = 6.0
"""At the highest rate. More would be a heap in the wrong place."""
_TRAILING_M = 3.0
_MIN_SMOOTHING_S = 1.0
_CAUSES = [None, *MissedFeedCause]


def kg_by_step(plan: Plan) -> np.ndarray:
    """The feed for each `STEP_M` of the route."""
    edges_m = np.arange(math.ceil(plan.along_m[-1] / STEP_M) + 1) * STEP_M
    return np.diff(np.interp(edges_m, plan.along_m, np.cumsum([0, *plan.bait_kg])))


def steps_in(spans: Sequence[tuple[float, float]], count: int) -> np.ndarray:
    """Which of a route's steps lie in these spans, which are in metres along it."""
    inside = np.zeros(count, bool)
    for start_m, end_m in spans:
        inside[max(round(start_m / STEP_M), 0) : max(round(end_m / STEP_M), 0)] = True
    return inside


def spans_m(steps: np.ndarray) -> list[tuple[float, float]]:
    """The reverse of `steps_in`: the spans, in metres, that the marked steps make."""
    edges_m = np.flatnonzero(np.diff(steps, prepend=False, append=False)) * STEP_M
    return list(zip(edges_m[::2].tolist(), edges_m[1::2].tolist(), strict=True))


class FeedMeter:
    """A meter that turns progress along the route into a feed rate, and notes which steps were fed or missed."""

    def __init__(
        self,
        plan: Plan,
        rates_kg_per_min: tuple[float, float],
        min_pulse_s: float,
        fed_m: Sequence[tuple[float, float]],
        along_m: float = 0.0,
    ) -> None:
        """`rates_kg_per_min` are the lowest and highest that the feeder holds. The boat was last at `along_m`."""
        self.smoothing_s = max(_MIN_SMOOTHING_S, min_pulse_s)
        """What falls due is paid over about this long, so look that much further ahead."""
        self._min_kg_per_s = rates_kg_per_min[0] / 60
        self._max_kg_per_s = rates_kg_per_min[1] / 60
        self._pulse_kg = self._min_kg_per_s * min_pulse_s
        self._step_kg = kg_by_step(plan)
        self._fed = steps_in(fed_m, len(self._step_kg))
        self._missed_causes = np.zeros(len(self._step_kg), np.int8)
        """Why each step was last passed over, as an index into `_CAUSES`."""
        self._next_step = self._step_at(along_m)
        self._missed_causes[: self._next_step] = _CAUSES.index(MissedFeedCause.STOPPED)
        self._owed_kg = 0.0

    @property
    def fed_m(self) -> list[tuple[float, float]]:
        return spans_m(self._fed)

    @property
    def has_begun(self) -> bool:
        """Whether the boat has been along the first metres of the route."""
        return bool(self._fed[: self._step_at(_MAX_CATCH_UP_M)].any())

    @property
    def missed_kg(self) -> dict[MissedFeedCause, float]:
        """The feed of the steps that the boat has passed and not fed, by cause, the largest first."""
        totals_kg = np.bincount(self._missed_causes, self._step_kg * ~self._fed, len(_CAUSES))
        missed_kg = {}
        for index in np.argsort(-totals_kg):
            cause = _CAUSES[index]
            if cause and totals_kg[index]:
                missed_kg[cause] = float(totals_kg[index])
        return missed_kg

    def reach(self, along_m: float, lead_m: float, cause: MissedFeedCause = MissedFeedCause.OFF_ROUTE) -> None:
        """Move the boat to `along_m`, which makes the feed due up to `lead_m` further on.

        `cause` is noted for any step that is missed.
        """
        start = self._next_step
        end = self._step_at(along_m + lead_m)
        if end - start > (_MAX_CATCH_UP_M + lead_m) / STEP_M:
            self._missed_causes[start : self._step_at(along_m)] = _CAUSES.index(cause)
            start = self._step_at(along_m)
        self._next_step = end
        max_owed_kg = max(_MAX_OWED_S * self._max_kg_per_s, 2 * self._pulse_kg)
        for step in start + np.flatnonzero(~self._fed[start:end]):
            if self._owed_kg + self._step_kg[step] <= max_owed_kg:
                self._fed[step] = True
                self._owed_kg += float(self._step_kg[step])
            else:  # it stays due, for another pass
                self._missed_causes[step] = _CAUSES.index(cause)

    def end(self, cause: MissedFeedCause) -> None:
        """The boat has finished, so all that lies ahead of where it was last placed is missed."""
        self._missed_causes[self._next_step :] = _CAUSES.index(cause)

    def pay(self, kg: float) -> None:
        """Take feed that has been commanded off what is owed."""
        self._owed_kg -= kg

    def kg_per_s(self, running: bool, lead_m: float) -> float:
        """Return the rate to command.

        Below the lowest rate, it pulses: it starts once a whole pulse is owed, and runs until nothing is.
        """
        first_recent_step = max(self._next_step - self._step_at(lead_m + _TRAILING_M), 0)
        on_transit = not self._step_kg[first_recent_step : self._next_step].any()
        threshold_kg = 0 if running else self._pulse_kg
        if on_transit or self._owed_kg <= threshold_kg:
            return 0.0
        return min(max(self._owed_kg / self.smoothing_s, self._min_kg_per_s), self._max_kg_per_s)

    def _step_at(self, along_m: float) -> int:
        return min(max(round(along_m / STEP_M), 0), len(self._step_kg))
