"""The smooth pattern that several nights' counts show together."""

import numpy as np
from scipy import sparse

from maps.baiting.nights import NightTallies, blurred
from maps.density.chance_errors import ChanceErrors
from maps.density.estimate import DensityEstimate
from maps.density.field import GaussianField
from maps.density.tally import CellTally

_DETAIL_M = 4.5


def smooth_pattern(nights: NightTallies, expected: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """In each cell, the crabs over those `expected`, by the map's own model. Each night has a weight."""
    mesh = nights.mesh
    if not nights.crabs.any():
        return np.ones(len(mesh))
    worth = weights @ expected.sum(axis=1) / (weights**2 @ expected.sum(axis=1))
    crabs, expected = (worth * weights[:, None] * each for each in (nights.crabs, expected))
    exposure = expected.sum(axis=0)
    no_errors = ChanceErrors(sparse.csr_array((len(mesh), 1)))
    repeats = np.full(len(mesh), _repeats(nights, crabs, expected))
    tally = CellTally(crabs.sum(axis=0), exposure, exposure, no_errors, repeats, nights.near_bank)
    estimate = DensityEstimate(mesh, GaussianField(mesh), tally, nights.surveyed, None)
    return np.asarray(np.exp(estimate.log_density))


def _repeats(nights: NightTallies, crabs: np.ndarray, expected: np.ndarray) -> float:
    """How many times over the nights have counted the same things, judged by detail that is too fine for a patch.

    The lanes repeat, so a crab that keeps to its burrow, or a stone, is met night after night and is no new evidence.
    """
    near = blurred(nights.mesh, expected, _DETAIL_M) + 1e-12
    detail = crabs
    for _ in range(2):  # once would leave the tips of the patches in
        detail = detail - expected * blurred(nights.mesh, detail, _DETAIL_M) / near
    return max(float(np.sum(detail.sum(axis=0) ** 2) / (np.sum(detail**2) + 1e-12)), 1.0)
