"""A Gaussian process for the logarithm of the crabs' mean weight. docs/growth.md has the method.

Weighings see it directly. The camera sees three times the logarithm of the span, plus a calibration that is unknown
until the first weighing and then drifts. Every constant here is a standard deviation in log weight, unless it says not.
"""

import math

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular

WEIGHING_DTYPE = np.dtype([("day", "i8"), ("log_g", "f8"), ("variance", "f8")])
STEP_DTYPE = np.dtype([("day", "i8"), ("variance", "f8")])
"""A sudden change of unknown size at the start of a day."""
NO_STEPS = np.zeros(0, STEP_DTYPE)
_USUAL_RATE = 0.013
"""The mean growth in a day. It takes a crab from 10 to 150 g in about seven months."""
_RATES = ((0.028, 4.0), (0.005, 80.0))
"""How the daily growth varies, and for how many days that lasts: from moult to moult, and over the season."""
_DAILY_DRIFT = 0.01
_SPELL, _SPELL_DAYS = 0.045, 6.0
_PER_LOG_HEIGHT, _PER_MISSED, _PER_SETUP = 0.12, 0.3, 0.2
_POWER_ERROR = 0.08
"""As a share of the growth."""
_UNKNOWN = 30.0
_NEW_SCALE = 2.0
_USUAL_LOG_G_PER_M3 = 9.8
"""Only to keep the numbers small. The calibration's prior is so wide that it has no say in any weight."""
_JUMP_SIGMAS = 4.0
_DAILY_WANDER = 0.05
_FASTEST_RATE = 0.06
_RETURNS_WITHIN_DAYS = 14


class WeightModel:
    """The mean weight on any day, given at least one weighing and the nights' spans. Days are numbers.

    `steps` are changes to the crabs, such as a harvest, and `slips` are changes to the camera's calibration.
    """

    def __init__(
        self, weighings: np.ndarray, nights: np.ndarray, steps: np.ndarray, slips: np.ndarray = NO_STEPS
    ) -> None:
        self._steps = steps
        self._count = count = len(weighings)
        self._days = np.concatenate([weighings["day"], nights["day"]])
        self._offset = np.mean(weighings["log_g"] - _USUAL_RATE * weighings["day"])
        self._night_days = nights["day"]
        scales, self._grown = _follow(nights, steps)
        covariance = self._prior(self._days, self._days)
        covariance[:count, :count] += self._allometry(weighings["day"], weighings["day"])
        covariance[count:, count:] += _calibration(nights, scales, slips)
        covariance[np.diag_indices_from(covariance)] += np.concatenate([weighings["variance"], 9 * nights["variance"]])
        seen = np.concatenate([weighings["log_g"], 3 * nights["log_span"] + _USUAL_LOG_G_PER_M3])
        self._lower = cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)
        self._weights = cho_solve((self._lower, True), seen - self._trend(self._days), check_finite=False)

    def log_weights(self, days: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the covariance."""
        cross = self._prior(self._days, days)
        cross[: self._count] += self._allometry(self._days[: self._count], days)
        known = solve_triangular(self._lower, cross, lower=True, check_finite=False)
        covariance = self._prior(days, days) + self._allometry(days, days) - known.T @ known
        return self._trend(days) + self._weights @ cross, covariance

    def surprises(self) -> tuple[np.ndarray, np.ndarray]:
        """How far each weighing is from what all else foretells: in log weight, and in standard deviations."""
        columns = solve_triangular(self._lower, np.eye(len(self._days), self._count), lower=True, check_finite=False)
        precisions = (columns**2).sum(axis=0)
        own = self._weights[: self._count]
        return own / precisions, own / np.sqrt(precisions)

    def _trend(self, days: np.ndarray) -> np.ndarray:
        return np.asarray(self._offset + _USUAL_RATE * days)

    def _allometry(self, days: np.ndarray, others: np.ndarray) -> np.ndarray | float:
        """The covariance that comes of weight not going exactly with the cube of the span.

        It is on the weighings' side. On the camera's, it would explain the nights' own noise away, and the moults too.
        """
        if not len(self._grown):
            return 0.0
        return _POWER_ERROR**2 * np.outer(*(np.interp(at, self._night_days, self._grown) for at in (days, others)))

    def _prior(self, days: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The variance of a level that is unknown, less half that of the change between two days."""
        lags = np.abs(days[:, None] - others)
        each = np.arange(lags.max() + 1)
        halves = np.sum([(rate * held) ** 2 * (each / held + np.expm1(-each / held)) for rate, held in _RATES], axis=0)
        return np.asarray((_UNKNOWN**2 - halves)[lags] - _between(self._steps, days, others) / 2)


def _calibration(nights: np.ndarray, scales: np.ndarray, slips: np.ndarray) -> np.ndarray:
    """The covariance of what the camera adds to the log weight."""
    days = nights["day"]
    lags = np.abs(days[:, None] - days)
    each = np.arange(lags.max(initial=0) + 1)
    by_lag = _UNKNOWN**2 - _DAILY_DRIFT**2 / 2 * each + _SPELL**2 * np.exp(-each / _SPELL_DAYS)
    causes = np.column_stack(
        [
            _PER_LOG_HEIGHT * nights["log_height"],
            _PER_MISSED * nights["missed"],
            _PER_SETUP * nights["setups"],
            _NEW_SCALE * (scales[:, None] == np.unique(scales)),
        ]
    )
    return np.asarray(by_lag[lags] + causes @ causes.T - _between(slips, days, days) / 2)


def _follow(nights: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each night's scale, and the rough growth up to it.

    The scale is a number that changes where the span jumps as no crab can, as with a new model or a wrong setting.
    Each has a Kalman filter of its own, and a night joins the one that it fits best. Else the return from one odd
    night would read as growth.
    """
    filters: dict[int, tuple[int, float, float, float]] = {}
    found: list[int] = []
    grown: list[float] = []
    origins = {}
    columns = (nights["day"], 3 * nights["log_span"], 9 * nights["variance"], _so_far(steps, nights["day"]))
    for place, (day, seen, noise, stepped) in enumerate(zip(*(each.tolist() for each in columns), strict=True)):
        fits = []
        for scale, (last_day, level, variance, last_stepped) in filters.items():
            days = day - last_day
            if days > _RETURNS_WITHIN_DAYS and scale != found[-1]:
                continue
            variance += _DAILY_WANDER**2 * days + stepped - last_stepped
            spread = variance + noise
            reach = _JUMP_SIGMAS * math.sqrt(spread)
            if -reach <= seen - level <= reach + _FASTEST_RATE * days:
                gain = variance / spread
                misfit = (seen - level) ** 2 / spread + math.log(spread)
                fits.append((misfit, scale, (day, level + gain * (seen - level), gain * noise, stepped)))
        _, chosen, state = min(fits, default=(0.0, place, (day, seen, noise, stepped)))
        if not fits:
            origins[place] = seen - (grown[-1] if grown else 0)
        filters[chosen] = state
        found.append(chosen)
        grown.append(state[1] - origins[chosen])
    return np.array(found, int), np.array(grown)


def _so_far(steps: np.ndarray, days: np.ndarray) -> np.ndarray:
    return np.asarray((steps["day"] <= days[:, None]) @ steps["variance"])


def _between(steps: np.ndarray, days: np.ndarray, others: np.ndarray) -> np.ndarray | float:
    """The variance of the steps between each pair of days."""
    return np.abs(_so_far(steps, days)[:, None] - _so_far(steps, others)) if len(steps) else 0.0
