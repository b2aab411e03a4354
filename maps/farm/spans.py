"""The crabs' span across the legs on each night, from the boxes round them. docs/growth.md has the method."""

import numpy as np

from maps.density.sizes import SIZE_EDGES_M

_FIELDS = [("day", "i8"), ("crabs", "i8"), *((name, "f8") for name in ("log_span", "variance", "log_height", "missed"))]
_LOG_SIZES = (np.log(SIZE_EDGES_M[1:]) + np.log(SIZE_EDGES_M[:-1])) / 2
_POOLED_DAYS = 7
_ENOUGH_CRABS = 15
"""For a night to have a median of its own."""
_WIDEST_RATIO = 1.8
"""A box that is this much larger or smaller than the usual one is not round a whole crab of this pond."""
_USUAL_SPREAD, _USUAL_SPREAD_CRABS = 0.14, 10
_NIGHT_ERROR = 0.02
"""Of the scale that all of a night's boxes share."""
_LASTING_ERROR = 0.04
"""Of the boxes and the height, which all nights share."""
_SIZE_LOG_ODDS = 2.0
"""How the log odds of finding a crab rise with its log span. The starter has about this slope from 30 to 55 pixels."""


def nightly_spans(visits: np.ndarray) -> np.ndarray:
    """A row for each night on which crabs were measured, in order.

    `log_span` is the logarithm of the span, in metres, of a crab of the mean weight, and `variance` is its own error.
    `missed` is the share of the crabs on the searched bottom that were not found. `setups` has the share of the boxes
    that each camera and model drew.
    """
    visits = visits[np.argsort(visits["day"], kind="stable")]
    found = visits["sizes"]["counts"].sum(axis=1)
    visits = visits[found > 0]
    found = found[found > 0]
    sizes = visits["sizes"]
    setups = np.unique(sizes["setup"])
    days, firsts = np.unique(visits["day"], return_index=True)
    nights = np.zeros(len(days), [*_FIELDS, ("setups", "f8", (len(setups),))])
    if not len(nights):
        return nights

    def by_night(values: np.ndarray) -> np.ndarray:
        return np.asarray(np.add.reduceat(values * found, firsts, axis=-1) / np.add.reduceat(found, firsts))

    counts = np.add.reduceat(sizes["counts"].astype(float), firsts)
    recent = np.searchsorted(days, days - _POOLED_DAYS, side="right")
    is_enough = counts.sum(axis=1, keepdims=True) >= _ENOUGH_CRABS
    pooled = np.where(is_enough, counts, _summed_from(recent, counts)).cumsum(axis=1)
    medians = _LOG_SIZES[(pooled >= pooled[:, -1:] / 2).argmax(axis=1)]
    counts *= np.abs(_LOG_SIZES - medians[:, None]) <= np.log(_WIDEST_RATIO)
    crabs = counts.sum(axis=1)
    divisors = crabs.clip(min=1)
    means = counts @ _LOG_SIZES / divisors
    squares = counts @ _LOG_SIZES**2 - crabs * means**2
    spreads = (_summed_from(recent, squares) + _USUAL_SPREAD_CRABS * _USUAL_SPREAD**2) / (
        _summed_from(recent, divisors - 1) + _USUAL_SPREAD_CRABS
    )
    nights["day"] = days
    nights["crabs"] = crabs
    nights["log_height"] = by_night(np.log(sizes["height_m"].clip(min=0.05)))
    nights["missed"] = (1 - by_night(sizes["chance"])).clip(0, 0.6)
    nights["setups"] = by_night(sizes["setup"] == setups[:, None]).T
    # Weight goes with the cube of the span. Finding the larger ones shifts the mean by the variance times the slope.
    nights["log_span"] = means + spreads * (3 / 2 - _SIZE_LOG_ODDS * nights["missed"])
    nights["variance"] = spreads / divisors + _NIGHT_ERROR**2
    return nights[crabs > 0]


def _summed_from(firsts: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each row, the sum of the rows from its own first one up to itself."""
    totals = values.cumsum(axis=0)
    return np.asarray(totals - totals[firsts] + values[firsts])


def mean_log_span(nights: np.ndarray) -> tuple[float, float]:
    """The mean of some nights, and its standard error, with the part that no number of nights removes."""
    precisions = 1 / nights["variance"]
    return float(np.average(nights["log_span"], weights=precisions)), (1 / precisions.sum() + _LASTING_ERROR**2) ** 0.5
