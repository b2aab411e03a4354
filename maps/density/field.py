"""The model behind the map: counts are Poisson, and their log density is a smooth random field.

The field is Matérn, written as a sparse precision on the mesh's links (Lindgren, Rue and Lindström, 2011), so it
spreads only through water. The posterior is Laplace's approximation, and every matrix is banded.
"""

from dataclasses import dataclass
from functools import cached_property
from math import comb

import numpy as np
from scipy import sparse
from scipy.linalg import cho_solve_banded, cholesky_banded
from scipy.linalg.blas import dsbmv
from scipy.sparse.csgraph import reverse_cuthill_mckee

from maps.density.mesh import Mesh

_ORDER = 3
_BANK_DEVIATION = 1.2
"""Crabs often keep to the banks, where the boat seldom goes. This is the prior on that effect, in log density."""
PRIOR_CRABS = 0.5
"""Jeffreys's prior on the level, which keeps a count of zero finite."""


class GaussianField:
    """A Gaussian random field on a mesh.

    Its arrays are in an order of its own, which keeps the bands narrow. `order` gives each one's cell.
    """

    def __init__(self, mesh: Mesh) -> None:
        orders = [np.arange(len(mesh)), np.lexsort(mesh.squares.T), reverse_cuthill_mckee(mesh.links, True)]
        self.order = min(orders, key=lambda order: _width(mesh.links[order][:, order]))
        links = mesh.links[self.order][:, self.order]
        self._masses = np.maximum(mesh.areas_m2[self.order], mesh.cell_m**2 / 4)  # slivers would ruin the conditioning
        laplacian = sparse.diags(links.sum(axis=1)) - links
        terms = [sparse.diags(self._masses)]
        for _ in range(_ORDER):
            terms.append(laplacian @ sparse.diags(1 / self._masses) @ terms[-1])
        self._bands = [_bands(term) for term in terms]
        self.effects = self.effects_of(mesh.near_bank)

    def effects_of(self, near_bank: np.ndarray | None) -> np.ndarray:
        """The pond's level, and the bank's terms."""
        assert near_bank is not None
        return np.column_stack([np.ones(len(near_bank)), near_bank[self.order]])

    def prior(self, range_m: float, deviation: float) -> "FieldPrior":
        kappa2 = 8 * (_ORDER - 1) / range_m**2
        scale = 1 / (4 * np.pi * (_ORDER - 1) * kappa2 ** (_ORDER - 1) * deviation**2)
        weights = [scale * comb(_ORDER, k) * kappa2 ** (_ORDER - k) for k in range(_ORDER + 1)]
        root = _cholesky(_combined([kappa2, 1], self._bands[:2]))
        log_det = (
            len(self._masses) * np.log(scale) + _ORDER * _log_det(root) - (_ORDER - 1) * np.log(self._masses).sum()
        )
        return FieldPrior(_combined(weights, self._bands), log_det)


@dataclass(frozen=True)
class FieldPrior:
    """The field's prior precision matrix, as bands, with its log determinant."""

    bands: np.ndarray
    log_det: float

    def times(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(dsbmv(len(self.bands) - 1, 1.0, self.bands, values, lower=1))


@dataclass(frozen=True)
class FieldCounts:
    """The crabs, effective area and fixed effects of each cell, in the field's order."""

    crabs: np.ndarray
    viewed_m2: np.ndarray
    effects: np.ndarray

    @property
    def even_evidence(self) -> float:
        """The log marginal likelihood of one density for the whole pond."""
        count = self.crabs.sum() + PRIOR_CRABS
        return float(count * np.log(count / self.viewed_m2.sum()) - count - np.log(count) / 2)


class FieldPosterior:
    """The posterior of the log density, which is the field's `values` plus the effects times their `weights`."""

    def __init__(self, prior: FieldPrior, counts: FieldCounts, start: "FieldPosterior | None" = None) -> None:
        crabs = counts.crabs
        viewed_m2 = counts.viewed_m2
        effects = counts.effects
        level = np.eye(effects.shape[1])[0]
        precisions = (1 - level) / _BANK_DEVIATION**2
        self.values: np.ndarray = start.values if start else np.zeros(len(crabs))
        self.weights: np.ndarray = (
            start.weights if start else level * np.log((crabs.sum() + PRIOR_CRABS) / viewed_m2.sum())
        )
        for _ in range(50):  # Newton's steps
            expected = viewed_m2 * np.exp(self.log_density(effects))
            bands = prior.bands.copy(order="F")
            tied = expected[:, None] * effects
            bands[0] += expected
            self._root = _cholesky(bands)
            self._expected = expected
            slope = crabs - expected - prior.times(self.values)
            solved = self._solve(np.column_stack([slope, tied]))
            # The effects are few but touch every cell, so they are kept out of the bands by a Schur complement.
            self._taken = solved[:, 1:]
            self._schur = tied.T @ (effects - self._taken) + np.diag(precisions)
            effect_slope = effects.T @ (crabs - expected) - precisions * self.weights + PRIOR_CRABS * level
            effect_step = np.linalg.solve(self._schur, effect_slope - self._taken.T @ slope)
            step = solved[:, 0] - self._taken @ effect_step
            largest = np.abs(step + effects @ effect_step).max()
            share = min(1, 1 / max(largest, 1e-9))
            self.values = self.values + share * step
            self.weights = self.weights + share * effect_step
            if largest < 0.03:
                break
        logs = self.log_density(effects)
        fit = crabs @ logs - viewed_m2 @ np.exp(logs) + PRIOR_CRABS * self.weights[0]
        roughness = self.values @ prior.times(self.values) + precisions @ self.weights**2
        volume = prior.log_det + np.log(precisions[1:]).sum() - _log_det(self._root) - np.linalg.slogdet(self._schur)[1]
        self.evidence = float(fit - roughness / 2 + volume / 2)
        """The log marginal likelihood, up to a constant that it shares with `even_evidence`."""

    def log_density(self, effects: np.ndarray) -> np.ndarray:
        return np.asarray(self.values + effects @ self.weights)

    def variances(self, effects: np.ndarray) -> np.ndarray:
        left = effects - self._taken
        return np.asarray(self._field_variances + (left * np.linalg.solve(self._schur, left.T).T).sum(axis=1))

    def variance_of_sum(self, effects: np.ndarray, weights: np.ndarray) -> float:
        left = (effects - self._taken).T @ weights
        return float(weights @ self._solve(weights) + left @ np.linalg.solve(self._schur, left))

    def response(self, counts: FieldCounts, effects: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """How far each log density moves if the logarithms of the counts move by each column of `shifts`."""
        slopes = self._expected[:, None] * shifts
        effect_steps = np.linalg.solve(self._schur, (counts.effects - self._taken).T @ slopes)
        return np.asarray(self._solve(slopes) + (effects - self._taken) @ effect_steps)

    @cached_property
    def _field_variances(self) -> np.ndarray:
        return _inverse_diagonal(self._root)

    def _solve(self, right: np.ndarray) -> np.ndarray:
        return np.asarray(cho_solve_banded((self._root, True), right, check_finite=False))


def _width(matrix: sparse.csr_array) -> int:
    return int(np.abs(np.subtract(*matrix.nonzero())).max(initial=0))


def _bands(matrix: sparse.csr_array) -> np.ndarray:
    """LAPACK's lower form."""
    lower = sparse.tril(matrix, format="coo")
    bands = np.zeros((_width(lower) + 1, matrix.shape[0]), order="F")
    bands[lower.row - lower.col, lower.col] = lower.data
    return bands


def _combined(weights: list[float], bands: list[np.ndarray]) -> np.ndarray:
    total = np.zeros((max(map(len, bands)), bands[0].shape[1]), order="F")
    for weight, each in zip(weights, bands, strict=True):
        total[: len(each)] += weight * each
    return total


def _cholesky(bands: np.ndarray) -> np.ndarray:
    return np.asarray(cholesky_banded(bands, overwrite_ab=True, lower=True, check_finite=False))


def _log_det(root: np.ndarray) -> float:
    return float(2 * np.log(root[0]).sum())


def _inverse_diagonal(root: np.ndarray) -> np.ndarray:
    """Takahashi's recursion. It needs only the band of the inverse, which it keeps in a window that wraps round."""
    size, count = root.shape
    window = np.zeros((size, size))
    column = np.zeros(size)
    diagonal = np.empty(count)
    for row in reversed(range(count)):
        own = row % size
        column[own:] = root[: size - own, row]
        column[:own] = root[size - own :, row]
        column /= root[0, row]
        column[own] = 0
        covariances = -(window @ column)
        covariances[own] = diagonal[row] = root[0, row] ** -2 - column @ covariances
        window[own] = covariances
        window[:, own] = covariances
    return diagonal
