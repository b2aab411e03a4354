"""The crabs seen over the effective area on some nights, from a farm's index. No map is fitted."""

import numpy as np
from scipy.special import stdtrit

from crabcore.intervals import Z_95, Interval, count_limits
from maps.density.estimate import LEAST_VIEWED_M2

NIGHT_DTYPE = np.dtype([("day", "i8"), ("crabs", "f8"), ("area_m2", "f8"), ("searched_m2", "f8")])
_TIMES_SEEN = 2.0
_MODEL_ERROR, _MURK_ERROR = 0.25, 0.7
"""The index has neither the repeated passes nor the error of the chance of detection, so these are taken high: every
crab may have been seen twice, by a model that was never calibrated. The counter's own error grows so in murk."""
_ASSUMED_NIGHTS = 2
"""What those assumptions are worth, beside the nights' own scatter."""


def nightly_counts(visits: np.ndarray) -> np.ndarray:
    """The sums of each survey day that saw some bottom, in order. `visits` are one pond's."""
    days, owners = np.unique(visits["day"], return_inverse=True)
    nights = np.zeros(len(days), NIGHT_DTYPE)
    nights["day"] = days
    for name in ("crabs", "area_m2", "searched_m2"):
        nights[name] = np.bincount(owners, visits[name], len(days))
    return nights[nights["area_m2"] >= LEAST_VIEWED_M2]


def track_density(nights: np.ndarray) -> Interval | None:
    """The visible crabs per m² along the boat's track, or None with no night.

    The limits are those of a count that is as precise as the assumptions allow, or as the nights agree if that is less.
    """
    if not len(nights):
        return None
    crabs = nights["crabs"].sum()
    area_m2 = nights["area_m2"].sum()
    shares = nights["area_m2"] / area_m2
    errors = np.hypot(_MODEL_ERROR, _MURK_ERROR * np.maximum(1 - nights["area_m2"] / nights["searched_m2"], 0))
    dispersion = _TIMES_SEEN + crabs * np.sum((errors * shares) ** 2)
    if crabs and len(nights) > 1:
        scatter = np.sum((nights["crabs"] - crabs * shares) ** 2) / (1 - shares @ shares) / crabs
        dispersion = max(dispersion, scatter * (stdtrit(len(nights) - 1 + _ASSUMED_NIGHTS, 0.975) / Z_95) ** 2)
    low, high = count_limits(crabs / dispersion) * dispersion / area_m2
    return Interval(float(crabs / area_m2), float(low), float(high))
