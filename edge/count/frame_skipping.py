"""Skipping the frames that add nothing at the boat's speed.

Only the bottom's motion decides, and never what was found on it, so bottom with crabs is not favoured.
"""

import numpy as np

from edge.count.observation import FrameObservation

_STEP_SHARE = 0.08
"""Of the picture, along the way that the bottom moves. Skipping then leaves each crab in six to twelve frames."""
_LONGEST_S = 0.15
"""Crabs walk, and a boat at rest sets off."""
_LEAST_CLEAR = 0.1
_GROWTH_S = 0.02
"""Per frame taken. A repeated frame shows no motion, and must not be taken for a stop."""


class FrameSkipper:
    """A schedule of which frames to count, which follows the bottom's speed through the picture."""

    def __init__(self) -> None:
        self.due_s = -float("inf")
        """Frames before this are skipped."""
        self._wait_s = 0.0
        self._last_s = 0.0

    def take(self, time_s: float) -> None:
        """When the next is due is settled before this one is looked at, so a decoder can go on to it meanwhile."""
        self.due_s = self.due_after(time_s)

    def due_after(self, time_s: float) -> float:
        return time_s + self._wait_s

    def update(self, observation: FrameObservation) -> None:
        """Where the bottom shows and could not be followed, every frame is taken until it can."""
        span_s = observation.time_s - self._last_s
        self._last_s = observation.time_s
        if observation.matches is None:
            self._wait_s = 0.0 if observation.visibility.clear.mean() >= _LEAST_CLEAR else self._wait_s
            return
        moved = float(np.abs(observation.matches.after - observation.matches.before).mean(axis=0).max())
        self._wait_s = min(span_s * _STEP_SHARE / max(moved, 1e-9), _LONGEST_S, self._wait_s + _GROWTH_S)
