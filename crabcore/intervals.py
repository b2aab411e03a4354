"""95% intervals, and how independent errors combine in them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import gammaincinv

Z_95 = 1.96


@dataclass(frozen=True)
class Interval:
    """An estimate with 95% limits."""

    estimate: float
    low: float
    high: float

    def times(self, factor: float) -> "Interval":
        return Interval(self.estimate * factor, self.low * factor, self.high * factor)


def count_limits(counts: np.ndarray) -> np.ndarray:
    """Garwood's 95% limits on a Poisson mean, for counts that need not be whole."""
    return np.array([np.nan_to_num(gammaincinv(counts, 0.025)), gammaincinv(counts + 1, 0.975)])


def multiplied(values: np.ndarray, factor: Any, factor_low: Any, factor_high: Any) -> np.ndarray:
    """Multiply rows of estimates, low limits and high limits by an independent factor.

    The errors of the logarithms add squared.
    """
    estimate, low, high = values
    product = estimate * factor

    def reach(limit: np.ndarray, factors_limit: Any) -> np.ndarray:
        return np.exp(np.hypot(np.log(limit / estimate), np.log(np.divide(factors_limit, factor))))

    with np.errstate(divide="ignore", invalid="ignore"):
        limits = product / reach(low, factor_low), product * reach(high, factor_high)
    return np.array([product, *np.where(product > 0, limits, [low * factor_low, high * factor_high])])


def widened(values: np.ndarray, log_error: Any) -> np.ndarray:
    """Add a further standard error of the logarithm to rows of estimates, low limits and high limits."""
    reach = np.exp(Z_95 * log_error)
    return np.where(log_error > 0, multiplied(values, 1, 1 / reach, reach), values)
