"""95% intervals by resampling whole videos, since the frames of one video are not independent."""

from dataclasses import dataclass

import numpy as np

from crabcore.progress import Progress
from trainer.evaluate.scores import DetectionMetrics

DRAWS = 400
ENOUGH_VIDEOS = 5
"""With fewer, one model wins them all by chance more often than one time in ten."""


@dataclass(frozen=True)
class Estimate:
    """NaN where there is nothing to rest on."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        if np.isnan(self.value):
            return "n/a"
        return f"{self.value:.3f}" + ("" if np.isnan(self.low) else f" ({self.low:.3f} to {self.high:.3f})")


def resampled(pool: DetectionMetrics, threshold: float, progress: Progress) -> list[dict[str, float]]:
    """Pools of the same pictures get the same draws."""
    count = len(pool.domains)
    draws = []
    for weights in np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), DRAWS):
        draws.append(pool.figures(threshold, weights))
        progress("Resampling", len(draws) / DRAWS)
    return draws


def estimates(figures: dict[str, float], draws: list[dict[str, float]]) -> dict[str, Estimate]:
    def interval(name: str) -> list[float]:
        values = [draw[name] for draw in draws if np.isfinite(draw[name])]
        return np.percentile(values, [2.5, 97.5]).tolist() if values else [np.nan, np.nan]

    return {name: Estimate(value, *interval(name)) for name, value in figures.items()}


def verdict(gap: Estimate, videos: int) -> str:
    """From A's AP50 less B's."""
    if abs(gap.value) < 0.0005 or gap.low <= 0 <= gap.high:
        return f"No difference shown: A's AP50 less B's is {gap}."
    winner, lead = ("A", gap) if gap.value > 0 else ("B", Estimate(-gap.value, -gap.high, -gap.low))
    if videos < ENOUGH_VIDEOS:
        return f"{winner} leads by {lead} AP50, but it takes {ENOUGH_VIDEOS} labelled videos to be sure, not {videos}."
    return f"{winner} is better, by {lead} AP50."
