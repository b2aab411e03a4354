"""95% intervals by resampling whole videos, since the frames of one video are not independent."""

import numpy as np
from scipy.special import stdtrit

from crabcore.intervals import Z_95, Interval

DRAWS = 400
ENOUGH_VIDEOS = 5
"""With fewer, one model wins them all by chance more often than one time in ten."""


def bootstrap_weights(domain_count: int, draws: int = DRAWS) -> np.ndarray:
    """Return how many times each draw takes each domain, after a first row that takes each once.

    The same count always gives the same draws, so the difference between two models is paired.
    """
    chances = np.full(domain_count, 1 / domain_count)
    return np.vstack([np.ones(domain_count), np.random.default_rng(0).multinomial(domain_count, chances, draws)])


def percentile_interval(values: np.ndarray) -> Interval:
    """Return the first value as the estimate, with limits from the draws that follow it. With none they are NaN."""
    draws = values[1:]
    draws = draws[np.isfinite(draws)]
    if not len(draws):
        return Interval(float(values[0]), np.nan, np.nan)
    low, high = np.percentile(draws, [2.5, 97.5]).tolist()
    return Interval(float(values[0]), low, high)


def format_interval(interval: Interval, signed: bool = False) -> str:
    """Write it as `0.512 (0.400 to 0.630)`, leaving out what is NaN."""
    spec = "+.3f" if signed else ".3f"
    if np.isnan(interval.estimate):
        return "n/a"
    if np.isnan(interval.low):
        return f"{interval.estimate:{spec}}"
    return f"{interval.estimate:{spec}} ({interval.low:{spec}} to {interval.high:{spec}})"


def verdict(difference: Interval, videos: int) -> str:
    """Say which model is better, from A's AP50 less B's and the number of videos with boxes."""
    if abs(difference.estimate) < 0.0005 or difference.low <= 0 <= difference.high:
        return f"No difference shown: A's AP50 less B's is {format_interval(difference)}."
    if difference.estimate > 0:
        winner = "A"
        lead = difference
    else:
        winner = "B"
        lead = Interval(-difference.estimate, -difference.high, -difference.low)
    shown = format_interval(lead)
    if videos < ENOUGH_VIDEOS:
        return f"{winner} leads by {shown} AP50, but it takes {ENOUGH_VIDEOS} labelled videos to be sure, not {videos}."
    if lead.estimate <= _small_sample_factor(videos) * (lead.estimate - lead.low):
        return f"{winner} leads by {shown} AP50, but {videos} labelled videos are too few to be sure of that lead."
    return f"{winner} is better, by {shown} AP50."


def _small_sample_factor(videos: int) -> float:
    """How much wider Student's interval is than a percentile bootstrap's, which is too narrow over few videos.

    Without it, one of two equally good models is called better about one time in five on five videos.
    """
    return float(stdtrit(videos - 1, 0.975) / Z_95 * np.sqrt(videos / (videos - 1)))
