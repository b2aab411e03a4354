"""A pond over time: one day's point of the trend, and the change between two days."""

import math
from dataclasses import dataclass
from datetime import date

import numpy as np

from crabcore.intervals import Interval
from maps.density.estimate import DensityEstimate
from maps.density.mesh import Mesh

_MARKED_Z = 3.0
"""A map makes dozens of comparisons at once, so the usual 1.96 would mark something on most quiet ponds."""


@dataclass(frozen=True)
class DayFigure:
    """One survey day's mean density, as a point of the trend."""

    day: date
    per_m2: Interval
    surveyed_share: float

    @classmethod
    def of(cls, day: date, mesh: Mesh, estimate: DensityEstimate) -> "DayFigure":
        area_m2 = float(mesh.areas_m2[estimate.surveyed].sum())
        return cls(day, estimate.total(estimate.surveyed).times(1 / area_m2), area_m2 / float(mesh.areas_m2.sum()))


@dataclass(frozen=True)
class DensityChange:
    """The change in density since an earlier day, over the water that both days surveyed."""

    since: date
    shared_m2: float
    total: Interval
    per_m2: np.ndarray
    """For each cell, or NaN."""
    marks: np.ndarray
    """1 or -1 where a cell's rise or fall exceeds the noise, and else 0."""

    @property
    def direction(self) -> int:
        return int(self.total.low > 0) - int(self.total.high < 0)


def change_between(mesh: Mesh, since: date, before: DensityEstimate, after: DensityEstimate) -> DensityChange | None:
    """The change from one estimate to another, or None if they share no water."""
    shared = before.surveyed & after.surveyed
    if not shared.any():
        return None
    old = before.total(shared)
    new = after.total(shared)
    difference = new.estimate - old.estimate
    low = difference - math.hypot(new.estimate - new.low, old.high - old.estimate)
    high = difference + math.hypot(new.high - new.estimate, old.estimate - old.low)
    variances = sum(each.log_variance + each.chance_errors.of_cells() ** 2 for each in (before, after))
    z = (after.log_density - before.log_density) / np.sqrt(variances)
    per_m2 = np.where(shared, after.density - before.density, np.nan)
    marks = np.where(shared & (np.abs(z) > _MARKED_Z) & (z * per_m2 > 0), np.sign(z), 0).astype(int)
    return DensityChange(since, float(mesh.areas_m2[shared].sum()), Interval(difference, low, high), per_m2, marks)
