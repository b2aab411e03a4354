"""The settings of a training run, and its schedule."""

import re
import time
from dataclasses import dataclass

from crabcore.codes import Code
from crabcore.errors import CrabmapError

FROM_SCRATCH_RATE = 0.02
FINE_TUNING_RATE = 0.005
BOX_LOSSES = ("diou", "giou")
ANCHORS = ("auto", "kmeans++", "kmeans", "coco")
_SIDES_PX = range(64, 2049, 32)


def input_size(text: str) -> tuple[int, int]:
    """Parse a size such as `640x384`."""
    sides = re.fullmatch(r"\s*(\d{1,5})\s*[x×*]\s*(\d{1,5})\s*", text, re.IGNORECASE)
    if not sides or not all(int(side) in _SIDES_PX for side in sides.groups()):
        raise CrabmapError(
            Code.OPTION_INVALID,
            f"the size is a width and a height such as 640x384, in steps of 32 up to 2048, not {text!r}",
        )
    return int(sides[1]), int(sides[2])


@dataclass(frozen=True)
class Recipe:
    """The length and the hyperparameters of a training run."""

    steps: int | None = None
    """A run of so many steps can be repeated exactly."""
    minutes: float | None = None
    """Or else the run takes as many steps as fit, and its schedule follows the clock."""
    seed: int = 0
    learning_rate: float = FROM_SCRATCH_RATE
    weight_decay: float = 0.05
    small_tiles: int = 16
    """The size of one process's batch."""
    checks: int = 10
    """How many times the network is scored on the validation videos. With none, the last is kept."""
    patience: int = 4
    """Stop after this many checks in a row that fall short of the best."""
    teacher: str | None = None
    """A name in `distil.TEACHERS`."""
    checkpoint_s: float = 30
    box_loss: str = "diou"
    anchors: str = "auto"
    """Those of the starting network unless they fit badly, and else K-means++."""
    dmcl: bool = False

    def __post_init__(self) -> None:
        if (self.steps is None) == (self.minutes is None):
            raise CrabmapError(Code.OPTION_INVALID, "give the length of the training in minutes or in steps, not both")
        if not 0 < (self.steps or self.minutes or 0) < float("inf"):
            raise CrabmapError(Code.OPTION_INVALID, "the length of the training must be a number above zero")
        for what, value, known in (("box loss", self.box_loss, BOX_LOSSES), ("anchor set", self.anchors, ANCHORS)):
            if value not in known:
                raise CrabmapError(
                    Code.OPTION_INVALID, f"there is no {what} named {value!r}; choose from {', '.join(known)}"
                )

    def learning_rate_at(self, step: int, done: float) -> float:
        """A short warm-up, a plateau, and a straight fall over the last 70%."""
        return self.learning_rate * min(1, max((step + 1) / 60, done / 0.05)) * min(1, 0.02 + (1 - done) / 0.7)


class TrainingClock:
    """A clock that says what share of a run is done. Time before a kill counts up to the last checkpoint."""

    def __init__(self, recipe: Recipe, started_s: float, spent_s: float, done: float, closing_s: float) -> None:
        """`started_s` is on the monotonic clock. `closing_s` is kept back for the work after the last step."""
        self._recipe = recipe
        self._zero_s = started_s - spent_s
        self._from_s = self.spent_s
        self._from_done = done
        self._left_s = 60 * (recipe.minutes or 0) - closing_s - self._from_s

    @property
    def spent_s(self) -> float:
        return time.monotonic() - self._zero_s

    def done_after(self, steps: int) -> float:
        if self._recipe.steps:
            return steps / self._recipe.steps
        share = (self.spent_s - self._from_s) / max(self._left_s, 1e-9)
        return min(1, self._from_done + (1 - self._from_done) * share)
