"""How a run has gone so far."""

from dataclasses import dataclass, field

_LOSS_ROW_STEPS = 7
"""One cycle of the tile sizes, which differ in their loss."""
_NOISE_AP50 = 0.015


@dataclass
class TrainingHistory:
    """A run's progress, losses and validation scores."""

    steps: int = 0
    done: float = 0.0
    spent_s: float = 0.0
    losses: list[dict[str, float]] = field(default_factory=list)
    """The step, and each part's mean over the few steps up to it."""
    checks: list[tuple[int, float]] = field(default_factory=list)
    """The step, and AP50 on the validation videos."""
    stale_checks: int = 0
    stopped_early: bool = False

    @property
    def best_check(self) -> tuple[int, float]:
        """The latest check that is about as good as any.

        A lucky score at a high learning rate does not last elsewhere.
        """
        least = max((ap50 for _, ap50 in self.checks), default=0) - _NOISE_AP50
        return max((check for check in self.checks if check[1] >= least), default=(self.steps, 0.0))

    def add_step(self, losses: dict[str, float]) -> None:
        count = self.steps % _LOSS_ROW_STEPS + 1
        self.steps += 1
        means = self.losses.pop() if count > 1 else losses
        row = {name: means[name] + (loss - means[name]) / count for name, loss in losses.items()}
        self.losses.append({"step": self.steps} | row)

    def add_check(self, ap50: float, patience: int) -> None:
        """Record a validation score, and stop early if it is time to.

        Only the second half counts against `patience`: scores jump about until the learning rate falls.
        """
        self.checks.append((self.steps, ap50))
        stale = self.done > 0.5 and self.best_check[0] < self.steps
        self.stale_checks = self.stale_checks + 1 if stale else 0
        if self.stale_checks >= patience and self.done < 1:
            self.done = 1.0
            self.stopped_early = True
