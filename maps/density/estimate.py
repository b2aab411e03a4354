"""From a pond's tally to its densities and total, with the smoothing and the noise taken from the data."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from crabcore.intervals import Z_95, Interval, count_limits, widened
from maps.density.chance_errors import ChanceErrors
from maps.density.field import PRIOR_CRABS, FieldCounts, FieldPosterior, GaussianField
from maps.density.mesh import Mesh
from maps.density.tally import CellTally

REACH_M = 10.0
"""Water further than this from any effort is not surveyed."""
LEAST_VIEWED_M2 = 1.0
# Log-normal priors on the field's range and deviation. They matter only where there are few crabs.
_PRIOR_MEANS = np.log([30, 0.6])
_PRIOR_DEVIATIONS = np.array([0.8, 0.8])
_BLOCK_M = 10.0
_PATCHY_EVIDENCE = 3.0
_HOT_RATIO = 1.5


def estimate_of(
    mesh: Mesh, field: GaussianField, tally: CellTally, like: "DensityEstimate | None" = None
) -> "DensityEstimate | None":
    """Fit a density, or return None if nothing is surveyed. The search for the smoothing starts from that of `like`."""
    # A glimpse surveys nothing: a cell and its neighbours must have seen enough together.
    near_m2 = tally.viewed_m2 + (mesh.links > 0) @ tally.viewed_m2
    surveyed = mesh.within_reach((tally.viewed_m2 > 0) & (near_m2 >= LEAST_VIEWED_M2), REACH_M)
    return DensityEstimate(mesh, field, tally, surveyed, like) if surveyed.any() else None


class DensityEstimate:
    """The fitted density of a pond. Its arrays have a value for every cell, surveyed or not."""

    def __init__(
        self, mesh: Mesh, field: GaussianField, tally: CellTally, surveyed: np.ndarray, like: "DensityEstimate | None"
    ) -> None:
        self._mesh = mesh
        self._field = field
        self._tally = tally
        self.surveyed = surveyed
        self._log_params: np.ndarray = like._log_params if like else _PRIOR_MEANS
        self._weights = 1 / tally.repeats
        self._posterior = self._best_fit(None)
        self._weights = np.minimum(self._weights / self._dispersion(), 1)
        self._posterior = self._best_fit(self._posterior)
        counts = self._counts
        self.patchy = self._posterior.evidence - counts.even_evidence > _PATCHY_EVIDENCE

        # The fit is the mode of the log density, and a total needs the mean of the density itself.
        raised = replace(counts, viewed_m2=counts.viewed_m2 * np.exp(self._posterior.variances(counts.effects) / 2))
        centred = FieldPosterior(field.prior(*np.exp(self._log_params)), raised, self._posterior)
        self._observed_share = counts.crabs.sum() / (counts.crabs.sum() + PRIOR_CRABS)
        by_cell = np.argsort(field.order)
        self.log_density = centred.log_density(field.effects)[by_cell]
        self.log_variance = self._posterior.variances(field.effects)[by_cell]
        self._mean = np.exp(self.log_density + self.log_variance / 2)
        # The smoothing spreads an error in the chance of detection just as it spreads the crabs.
        shifts = tally.chance_errors.by_day.toarray()[field.order]
        moves = self._posterior.response(counts, field.effects, shifts)[by_cell]
        self.chance_errors = ChanceErrors(sparse.csr_array(moves))

    @property
    def range_m(self) -> float:
        """The distance at which two places have little to do with each other."""
        return float(np.exp(self._log_params[0]))

    @property
    def density(self) -> np.ndarray:
        return np.asarray(self._mean * self._observed_share)

    @cached_property
    def count_limits(self) -> np.ndarray:
        """Each cell's 95% limits, taking the chance of detection as exact."""
        low, high = np.exp(self.log_density + np.outer([-Z_95, Z_95], np.sqrt(self.log_variance)))
        return np.array([low * self._observed_share, np.maximum(high, self._mean)])

    @cached_property
    def hot(self) -> np.ndarray:
        """Which cells are surely above the pond's mean, and well above it. Only a clearly uneven pond has any."""
        mean = self.total(self.surveyed).estimate / self._mesh.areas_m2[self.surveyed].sum()
        means_error = self.chance_errors.mean(self._mean * self._mesh.areas_m2 * self.surveyed)
        low = widened(np.array([self.density, *self.count_limits]), self.chance_errors.of_cells(less=means_error))[1]
        return np.asarray(self.surveyed & self.patchy & (low > mean) & (self.density > _HOT_RATIO * mean))

    def total(self, cells: np.ndarray, shared_error: bool = True) -> Interval:
        """The crabs in these cells.

        The limits are those of a plain count that would be just as precise, and not below the crabs seen.
        They allow for the error in the chance of detection. Without `shared_error`, they leave out the part of it
        that moves the crabs on the searched bottom too, which a field check measures.
        """
        crabs = self._mean * self._mesh.areas_m2 * cells
        effective_count = crabs.sum() ** 2 / self._posterior.variance_of_sum(
            self._field.effects, crabs[self._field.order]
        )
        limits = count_limits(np.maximum(effective_count - PRIOR_CRABS, 0)) * crabs.sum() / effective_count
        moves = self.chance_errors.mean(crabs)
        if not shared_error:
            moves -= self.chance_errors.mean(self._mean * self._tally.searched_m2 * self.surveyed)
        estimate, low, high = widened(np.array([crabs.sum() * self._observed_share, *limits]), np.linalg.norm(moves))
        seen = (self._tally.crabs / self._tally.repeats) @ cells
        return Interval(float(estimate), float(min(max(low, seen), estimate)), float(high))

    @property
    def _counts(self) -> FieldCounts:
        """Crabs and area, both cut down to what they are worth as independent evidence."""
        crabs, viewed_m2 = (np.array([self._tally.crabs, self._tally.viewed_m2]) * self._weights)[:, self._field.order]
        return FieldCounts(crabs, viewed_m2, self._field.effects_of(self._tally.near_bank))

    def _best_fit(self, start: FieldPosterior | None) -> FieldPosterior:
        counts = self._counts
        cell_m = self._mesh.cell_m
        bounds = np.log([[max(2.5 * cell_m, 6), max(min(60 * cell_m, 200), 10 * cell_m)], [0.1, 2.5]])
        best = start
        best_cost = np.inf

        def cost(log_params: np.ndarray) -> float:
            nonlocal best, best_cost
            fit = FieldPosterior(self._field.prior(*np.exp(log_params)), counts, best)
            value = float(np.sum(((log_params - _PRIOR_MEANS) / _PRIOR_DEVIATIONS) ** 2) / 2 - fit.evidence)
            if value < best_cost:
                best = fit
                best_cost = value
                self._log_params = log_params.copy()
            return value

        first = np.clip(self._log_params, bounds[:, 0] + 0.3, bounds[:, 1])
        options = {"initial_simplex": np.vstack([first, first - 0.3 * np.eye(2)]), "xatol": 0.15, "fatol": 0.2}
        minimize(cost, first, method="Nelder-Mead", bounds=bounds, options=options)
        assert best
        return best

    def _dispersion(self) -> float:
        """How much noisier than assumed the counts are, in blocks that are wide enough to hold repeated passes.

        Crabs that huddle raise it. Passes that turn out to have seen different crabs lower it.
        """
        counts = self._counts
        expected = counts.viewed_m2 * np.exp(self._posterior.log_density(counts.effects))
        _, block_of_cell = np.unique(np.floor(self._mesh.centres_m / _BLOCK_M) @ [1, 1j], return_inverse=True)
        blocks = block_of_cell[self._field.order]
        seen = np.bincount(blocks, counts.crabs)
        block_expected = np.bincount(blocks, expected)
        used = block_expected > 0.3
        freedom = used.sum() - (expected * self._posterior.variances(counts.effects))[used[blocks]].sum()
        if freedom < used.sum() / 3:  # the field is too fine for these blocks to tell
            return 1.0
        return float((np.sum((seen - block_expected)[used] ** 2 / block_expected[used]) + 10) / (freedom + 10))
