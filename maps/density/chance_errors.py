"""How an error in the chance of detection reaches a map. It is common to a survey day, and independent between days."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class ChanceErrors:
    """The shift in each cell's log density when one day's chances are off by their standard error."""

    by_day: sparse.csr_array
    """A row for each cell, and a column for each day that states an error."""

    @classmethod
    def of(cls, efforts: np.ndarray, cells: np.ndarray, viewed_m2: np.ndarray) -> "ChanceErrors":
        """The errors of these rows of effort, each of which weighs as its share of its cell's area."""
        stated = np.flatnonzero((efforts["chance_error"] > 0) & (efforts["area_m2"] > 0))
        days, columns = np.unique(efforts["day"][stated], return_inverse=True)
        moves = efforts["chance_error"][stated] * efforts["area_m2"][stated] / viewed_m2[cells[stated]]
        # At least one column, so that no solver is given an empty matrix.
        return cls(sparse.csr_array((moves, (cells[stated], columns)), (len(viewed_m2), max(len(days), 1))))

    def mean(self, weights: np.ndarray) -> np.ndarray:
        """For each day, how far a sum over the cells moves, of which these are the terms."""
        return np.asarray(self.by_day.T @ weights / (weights.sum() or 1))

    def of_cells(self, less: np.ndarray | None = None) -> np.ndarray:
        """The standard error of each cell's log density, or of its ratio to a sum that moves by `less`."""
        variances = self.by_day.multiply(self.by_day) @ np.ones(self.by_day.shape[1])
        if less is not None:
            variances = variances - 2 * (self.by_day @ less) + less @ less
        return np.asarray(np.sqrt(np.maximum(variances, 0)))
