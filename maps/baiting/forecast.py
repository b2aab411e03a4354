"""Tonight's pattern of crabs, forecast from a pond's recent nights. docs/forecast.md has the method."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from maps.baiting.nights import NightTallies, blurred
from maps.baiting.pattern import smooth_pattern
from maps.baiting.persistence import COARSE_M, PULLS, Persistence, ScalePersistence, measure_persistence
from maps.density.mesh import Mesh

_BLUR_M = COARSE_M / 12**0.5
"""A blur that keeps what a coarse block does."""
_LEAST_WEIGHT = 0.03
_LEAST_MULTIPLE = 0.01
_CHASING_PULLS = (0.6, 1.1)
"""Between these, the feed comes to decide where the crabs are, and any unevenness in it would grow."""
_TELLING_SHARE = 0.15
"""A night that could see less than this, beside the best night in that place, does not renew the map there."""
_PRIOR_DAYS = 8.0
_PRIOR_MOVES = 2.0
"""Before any night is seen, a pond is taken to have changed wholly so many times in `_PRIOR_DAYS`."""


@dataclass(frozen=True)
class Forecast:
    """A forecast of where a pond's crabs will be on one night. Its arrays have a value for each cell of the mesh."""

    mesh: Mesh
    surveyed: np.ndarray
    multiples: np.ndarray
    """The density, over the mean of the surveyed water. 1 where that is not surveyed."""
    persistence: Persistence
    trust: float
    """The share of the pattern that the nights show which is kept, from 0 for even feeding to 1."""
    age_share: float
    """How much of that trust its age leaves it, or would leave it if it faded."""


def forecast(
    nights: NightTallies, tonight: int, *, pooled: bool = False, fades: bool = True, credit: float = 1.0
) -> Forecast:
    """Forecast the night with this day number, which is after the last of the `nights`.

    Args:
        nights: What was seen.
        tonight: The day's number.
        pooled: Count all the nights alike. Else the later count for more, if the pattern changes.
        fades: Trust the nights less, the older they are.
        credit: A factor on the trust, for doubts that the counts cannot show.
    """
    mesh = nights.mesh
    persistence = measure_persistence(nights, tonight)
    weights = np.ones(len(nights.days)) if pooled else _night_weights(persistence)
    surveyed = nights.surveyed
    areas_m2 = mesh.areas_m2 * surveyed
    pattern = smooth_pattern(nights, persistence.expected, weights)
    pattern = (pattern * areas_m2.sum() / (pattern @ areas_m2) - 1) * surveyed
    coarse = blurred(mesh, pattern * areas_m2, _BLUR_M) / (blurred(mesh, areas_m2, _BLUR_M) + 1e-12) * surveyed
    parts = np.array([pattern - coarse, coarse])

    near = blurred(mesh, persistence.expected, _BLUR_M)
    shares = weights[:, None] * near + 1e-12
    shares /= shares.sum(axis=0)
    fresh, aged = np.stack([_kept(scale, shares) for scale in (persistence.fine, persistence.coarse)], axis=1)
    aged *= _unfaded(nights.days, near >= _TELLING_SHARE * near.max(axis=0), tonight)
    # Over all the pulls that may be, since a sudden change to even feeding misses the crabs that came to the last feed.
    credit *= float(persistence.pull_chances @ np.interp(PULLS, _CHASING_PULLS, [1, 0]))
    kept = credit * (aged if fades else fresh)

    sizes = areas_m2 * (parts**2 + 1e-9)
    return Forecast(
        mesh=mesh,
        surveyed=surveyed,
        multiples=np.maximum(1 + (kept * parts).sum(axis=0), _LEAST_MULTIPLE),
        persistence=persistence,
        trust=float(np.average(kept, weights=sizes)),
        age_share=min(float((np.sum(aged * sizes) + 1e-30) / (np.sum(fresh * sizes) + 1e-30)), 1),
    )


def _night_weights(persistence: Persistence) -> np.ndarray:
    """What a crab of each night counts for, up to 1: the weights of the best linear forecast, none below 0."""
    scales = persistence.fine, persistence.coarse
    covariances = np.sum([each.covariances for each in scales], axis=0)
    noise = persistence.fine.noise
    root = np.linalg.cholesky(covariances[:-2, :-2] + np.diag(noise))
    weights = nnls(root.T, np.linalg.solve(root, covariances[:-2, -2]))[0] * noise
    # A short trip says little of the whole pond, and is worth no more for each crab than a whole survey.
    return np.asarray(np.clip((weights + 1e-12) / (weights.max() + 1e-12), _LEAST_WEIGHT, 1))


def _kept(scale: ScalePersistence, shares: np.ndarray) -> np.ndarray:
    """In each cell, the slope of a later night's true pattern on that of the nights, when mixed in these shares.

    The first row is for the night after the last survey, and the second for the night to forecast.
    """
    with_tonight = scale.covariances[-2:, :-2] @ shares
    return np.asarray(np.clip(with_tonight / (shares * (scale.covariances[:-2, :-2] @ shares)).sum(axis=0), 0, 1))


def _unfaded(days: np.ndarray, watched: np.ndarray, tonight: int) -> np.ndarray:
    """In each cell, the chance that nothing has come since its last survey that its surveys could not have shown.

    The rate of such changes has a gamma prior, so a pond that was watched for longer fades more slowly.
    """
    first, last = (days[::step][watched[::step].argmax(axis=0)] for step in (1, -1))
    unwatched_days = np.maximum(tonight - last - 1, 0)
    unfaded = (1 + unwatched_days / (_PRIOR_DAYS + last - first)) ** -_PRIOR_MOVES
    return np.asarray(unfaded)
