"""From progress along the route to a feeder's rate.

Each stretch's feed falls due once, as the boat reaches it. So no mistake of speed, and no second pass, feeds it twice.
"""

import math
from collections.abc import Sequence

import numpy as np

from edge.feeding.states import MissedFeedCause
from maps.baiting.plan import Plan

STEP_M = 0.25
_LONGEST_STRIDE_M = 8.0
"""Feed for a corner that was cut, or a short loss of fix, is made up. A longer stretch waits for another pass."""
_MOST_OWED_S = 6.0
"""At the highest rate. More would be a heap in the wrong place."""
_TRAILING_M = 3.0
_LEAST_SMOOTHING_S = 1.0
_CAUSES = [None, *MissedFeedCause]


def kg_by_step(plan: Plan) -> np.ndarray:
    edges_m = np.arange(math.ceil(plan.along_m[-1] / STEP_M) + 1) * STEP_M
    return np.diff(np.interp(edges_m, plan.along_m, np.cumsum([0, *plan.bait_kg])))


def steps_in(spans: Sequence[tuple[float, float]], count: int) -> np.ndarray:
    """Which of a route's steps lie in these spans, which are in metres along it."""
    inside = np.zeros(count, bool)
    for start_m, end_m in spans:
        inside[max(round(start_m / STEP_M), 0) : max(round(end_m / STEP_M), 0)] = True
    return inside


def spans_m(steps: np.ndarray) -> list[tuple[float, float]]:
    edges_m = np.flatnonzero(np.diff(steps, prepend=False, append=False)) * STEP_M
    return list(zip(edges_m[::2].tolist(), edges_m[1::2].tolist(), strict=True))


class FeedMeter:
    def __init__(
        self,
        plan: Plan,
        rates_kg_per_min: tuple[float, float],
        min_pulse_s: float,
        fed_m: Sequence[tuple[float, float]],
        along_m: float = 0.0,
    ) -> None:
        """`rates_kg_per_min` are the lowest and highest that the feeder holds. The boat was last at `along_m`."""
        self.smoothing_s = max(_LEAST_SMOOTHING_S, min_pulse_s)
        """What falls due is paid over about this long, so look that much further ahead."""
        self._least_kg_s, self._most_kg_s = (rate / 60 for rate in rates_kg_per_min)
        self._pulse_kg = self._least_kg_s * min_pulse_s
        self._kg = kg_by_step(plan)
        self._taken = steps_in(fed_m, len(self._kg))
        self._missed = np.zeros(len(self._kg), np.int8)
        """Why each step was last passed over, as an index into `_CAUSES`."""
        self._at = self._step(along_m)
        self._missed[: self._at] = _CAUSES.index(MissedFeedCause.STOPPED)
        self._owed_kg = 0.0

    @property
    def fed_m(self) -> list[tuple[float, float]]:
        return spans_m(self._taken)

    @property
    def has_begun(self) -> bool:
        """Whether the boat has been along the first metres of the route."""
        return bool(self._taken[: self._step(_LONGEST_STRIDE_M)].any())

    @property
    def missed_kg(self) -> dict[MissedFeedCause, float]:
        """Of the steps that the boat has passed and not fed, the largest first."""
        totals_kg = np.bincount(self._missed, self._kg * ~self._taken, len(_CAUSES))
        return {cause: float(totals_kg[i]) for i in np.argsort(-totals_kg) if (cause := _CAUSES[i]) and totals_kg[i]}

    def reach(self, along_m: float, lead_m: float, cause: MissedFeedCause = MissedFeedCause.OFF_ROUTE) -> None:
        """The boat is this far along the route, and the feed for `lead_m` more is due. `cause` is of any missed."""
        was = self._at
        at = self._step(along_m + lead_m)
        if at - was > (_LONGEST_STRIDE_M + lead_m) / STEP_M:
            self._missed[was : self._step(along_m)] = _CAUSES.index(cause)
            was = self._step(along_m)
        self._at, most_owed_kg = at, max(_MOST_OWED_S * self._most_kg_s, 2 * self._pulse_kg)
        for step in was + np.flatnonzero(~self._taken[was:at]):
            if self._owed_kg + self._kg[step] <= most_owed_kg:
                self._taken[step], self._owed_kg = True, self._owed_kg + float(self._kg[step])
            else:  # it stays due, for another pass
                self._missed[step] = _CAUSES.index(cause)

    def end(self, cause: MissedFeedCause) -> None:
        """The boat has finished, so all that lies ahead of where it was last placed is missed."""
        self._missed[self._at :] = _CAUSES.index(cause)

    def pay(self, kg: float) -> None:
        self._owed_kg -= kg

    def kg_per_s(self, running: bool, lead_m: float) -> float:
        """Below the lowest rate, it pulses: it starts once a whole pulse is owed, and runs until nothing is."""
        at = self._at
        on_transit = not self._kg[max(at - self._step(lead_m + _TRAILING_M), 0) : at].any()
        if on_transit or self._owed_kg <= (0 if running else self._pulse_kg):
            return 0.0
        return min(max(self._owed_kg / self.smoothing_s, self._least_kg_s), self._most_kg_s)

    def _step(self, along_m: float) -> int:
        return min(max(round(along_m / STEP_M), 0), len(self._kg))
