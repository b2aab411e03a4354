"""How much of a pond's pattern lasts from night to night, and how far its crabs come to the feed.

A block's density, over that night's mean, is taken for a Gaussian process in time with counting noise on top. A few
dozen accounts of that process are weighed by their likelihood, at a fine and a coarse scale. docs/forecast.md has more.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import logsumexp, softmax

from maps.baiting.nights import NightTallies

FINE_M = 12.0
_FINE_TO_A_SIDE = 3
"""Of a coarse block."""
COARSE_M = FINE_M * _FINE_TO_A_SIDE
_MOST_BLOCKS = 150
_VARIANCES = np.array([0.25, 1.0])
"""As multiples of what the nights show. The lower is for a pattern that chance or the feed explains in part."""
_LEAST_VARIANCE = 0.02
_EVIDENCE_WEIGHT = 0.5
"""Neighbouring blocks are not independent, and counts in patches have longer tails than a Gaussian's."""
_SCALES_ALIKE = 0.7
"""The prior that the coarse pattern lasts just as the fine one does."""
PULLS = np.linspace(0, 1.5, 16)
_PULL_PRIOR = np.append(0.9, np.full(len(PULLS) - 1, 0.1 / (len(PULLS) - 1)))
_LEAST_LURED = 0.15
_FREE_VARIANCE = 100.0
_TELLING_ERROR = 0.15
_PRIOR_CRABS = 2.0
_LASTING_DAYS = 365
_UNSEEN = 1e6
"""The noise of a block that a night did not see."""


@dataclass(frozen=True)
class ScalePersistence:
    """What is known of the pattern at one scale."""

    covariances: np.ndarray
    """Of the true pattern: between the survey nights, the night after the last of them, and the night to forecast."""
    noise: np.ndarray
    """The counting noise of a typical block, on each survey night."""
    lasting_error: float
    """The standard error of the share of it that lasts for a night."""


@dataclass(frozen=True)
class Persistence:
    """A pond's measured persistence: how alike its nights are, once counting noise and the feed's pull are out."""

    fine: ScalePersistence
    coarse: ScalePersistence
    pull_chances: np.ndarray
    """The posterior of each of `PULLS`: the share of the crabs that go where the feed fell the day before."""
    expected: np.ndarray
    """By night and cell, the crabs that a pond with no pattern would show, given that night's level and the pull."""

    @property
    def pull(self) -> float:
        """The median, which is 0 until a pull has been shown."""
        return float(PULLS[np.searchsorted(np.cumsum(self.pull_chances), 0.5)])

    @property
    def lasting_share(self) -> float | None:
        """Of the last survey night's pattern, the share that is there a night later. None if the nights cannot tell."""
        scales = self.fine, self.coarse
        variances = np.array([each.covariances[-3, -3] for each in scales])
        error = np.linalg.norm(variances * [each.lasting_error for each in scales]) / variances.sum()
        if len(self.expected) < 2 or error > _TELLING_ERROR:
            return None
        return float(np.clip(sum(each.covariances[-3, -2] for each in scales) / variances.sum(), 0, 1))


def measure_persistence(nights: NightTallies, tonight: int) -> Persistence:
    fine_of_cell, coarse_of_fine = _blocks(nights)
    correlations, priors = _accounts(np.append(nights.days, [nights.days[-1] + 1, tonight]))
    crabs = _summed(nights.crabs, fine_of_cell)
    # Else a night that saw only the well-fed end of a block would show more feed and more crabs there.
    feed_changes = nights.fed - nights.fed.mean(axis=0)

    def expected_with(pull: float) -> np.ndarray:
        lured_m2 = nights.viewed_m2 * np.maximum(1 + pull * nights.fed, _LEAST_LURED)
        return np.asarray(_levels_per_m2(crabs, _summed(lured_m2, fine_of_cell))[:, None] * lured_m2)

    def scales_of(expected: np.ndarray) -> list[_Scale]:
        fine = _summed(np.array([nights.crabs, feed_changes * expected, expected]), fine_of_cell)
        coarse = _summed(fine, coarse_of_fine)
        return [
            _Scale(fine, coarse[..., coarse_of_fine], correlations, priors[0], 1 - _FINE_TO_A_SIDE**-2.0),
            _Scale(coarse, coarse.sum(axis=2, keepdims=True), correlations, priors[1], 1),
        ]

    pull_chances = 1.0 * (PULLS == 0)
    if nights.fed.any():
        log_odds = np.log(_PULL_PRIOR) + sum(scale.pull_evidence() for scale in scales_of(expected_with(0)))
        pull_chances = softmax(log_odds)
    expected = expected_with(pull_chances @ PULLS)
    fine, coarse = scales_of(expected)
    fine_chances = fine.chances()
    if not coarse_of_fine.any():  # the pond is one coarse block, and its fine ones hold all of the pattern
        return Persistence(fine.persistence(fine_chances), fine.persistence(fine_chances), pull_chances, expected)
    # There are few coarse blocks, so they lean on what the fine ones have shown.
    fine_support = fine_chances.reshape(len(_VARIANCES), -1).sum(axis=0) / priors[0]
    coarse_chances = coarse.chances(np.tile(1 + _SCALES_ALIKE * (fine_support - 1), len(_VARIANCES)))
    return Persistence(fine.persistence(fine_chances), coarse.persistence(coarse_chances), pull_chances, expected)


def _blocks(nights: NightTallies) -> tuple[np.ndarray, np.ndarray]:
    """The fine block of each cell, and the coarse block of each fine one."""
    mesh = nights.mesh
    side_m = _FINE_TO_A_SIDE * max(FINE_M, np.sqrt(mesh.areas_m2.sum() / _MOST_BLOCKS))
    across = mesh.squares.max(axis=0) + 1
    counts = _FINE_TO_A_SIDE * np.maximum(np.round(across * mesh.cell_m / side_m), 1)
    squares = np.floor((mesh.squares + 0.5) / across * counts)
    _, firsts, fine_of_cell = np.unique(squares @ [1, 1j], return_index=True, return_inverse=True)
    return fine_of_cell, np.unique(squares[firsts] // _FINE_TO_A_SIDE @ [1, 1j], return_inverse=True)[1]


def _summed(values: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """The last axis, summed by owner. Every owner has a column."""
    order = np.argsort(owners, kind="stable")
    return np.add.reduceat(values[..., order], np.unique(owners[order], return_index=True)[1], axis=-1)


def _levels_per_m2(crabs: np.ndarray, viewed_m2: np.ndarray) -> np.ndarray:
    """A night that saw only a patch did not see a rise in the pond. So levels and pattern are fitted in turn."""
    pattern = np.ones(crabs.shape[1])
    for _ in range(30):
        levels_per_m2 = (crabs.sum(axis=1) + 1e-3) / (viewed_m2 @ pattern + 1e-9)
        pattern = (crabs.sum(axis=0) + _PRIOR_CRABS) / (levels_per_m2 @ viewed_m2 + _PRIOR_CRABS)
        pattern /= pattern[viewed_m2.any(axis=0)].mean()
    return np.asarray(levels_per_m2)


def _accounts(days: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each way in which these nights may be correlated, and its prior at the fine and the coarse scale.

    The last two days have no survey. Crabs that stray keep the coarse pattern best, and the priors say so.
    """
    lags = np.abs(days[:, None] - days)
    lasting = np.exp(-lags / _LASTING_DAYS)
    new = 1.0 * (lags == 0)
    # Each family has its two priors, which its members share equally.
    families = [
        (0.13, 0.23, [lasting]),
        (0.43, 0.29, [new]),
        (0.18, 0.18, [share * lasting + (1 - share) * new for share in (0.15, 0.3, 0.5, 0.7, 0.85)]),
        (
            0.19,
            0.23,
            [
                lasts * lasting + fades * kept**lags + (1 - lasts - fades) * new
                for (lasts, fades), kept in product([(0, 1), (0.5, 0.5), (0, 0.6)], (0.3, 0.6, 0.8, 0.93))
            ],
        ),
        # Patches that disperse, with none to take their place.
        (0.05, 0.05, [_dispersing(days, kept) + 0.03 * new for kept in (0.2, 0.5, 0.7, 0.85, 0.93)]),
        # Patches that last, but that all moved on one night.
        (0.02, 0.02, [0.9 * lasting * np.equal.outer(days < day, days < day) + 0.1 * new for day in days[1:-2]]),
    ]
    priors = [[fine / len(members), coarse / len(members)] for fine, coarse, members in families for _ in members]
    return np.array([each for *_, members in families for each in members]), np.transpose(priors)


def _dispersing(days: np.ndarray, kept: float) -> np.ndarray:
    sizes = kept ** (days - days[0])
    return np.asarray(np.outer(sizes, sizes) / np.mean(sizes[:-2] ** 2))


class _Scale:
    """How the blocks of one scale differ from the wider ones round them, and the accounts that may explain that.

    `own` and `wider` hold the crabs, the feed times the expected crabs, and the expected crabs, by night and block.
    """

    def __init__(
        self, own: np.ndarray, wider: np.ndarray, correlations: np.ndarray, priors: np.ndarray, freedom: float
    ) -> None:
        expected, wider_expected = np.maximum(own[2], 1e-9), np.maximum(wider[2], 1e-9)
        seen = (own[2] > 0) & (expected < 0.9 * wider_expected)
        used = seen.any(axis=0)
        self._pattern, self._fed = ((own[:2] / expected - wider[:2] / wider_expected) * seen)[..., used]
        noise = np.where(seen, np.minimum(1 / expected - 1 / wider_expected, _UNSEEN), _UNSEEN)
        self._typical_noise = 1 / np.mean(1 / noise, axis=1)
        self._noise = noise[:, used]
        self._crowding = ((own[0].sum(axis=0) + _PRIOR_CRABS) / (own[2].sum(axis=0) + _PRIOR_CRABS))[used]
        self._weight = _EVIDENCE_WEIGHT * freedom

        weights = seen[:, used] / (self._noise + 0.3) ** 2
        variance = np.sum(weights * (self._pattern**2 - self._noise)) / (weights.sum() or 1)
        self._covariances = np.concatenate(
            [max(variance, _LEAST_VARIANCE) * each * correlations for each in _VARIANCES]
        )
        self._log_priors = np.log(np.tile(priors, len(_VARIANCES)))

    def pull_evidence(self) -> np.ndarray:
        """The log likelihood of each of `PULLS`.

        Feed lies where earlier nights saw crabs, so that crabs lie with it proves nothing. Each block is given a free
        level of its own, and only a change in its feed that its crabs then follow is evidence.
        """
        covariances = self._covariances[:, :-2, :-2] + _FREE_VARIANCE
        noise = self._noise * np.maximum(self._crowding, 1)
        misfits, crossed, squared = _gaussian_terms(covariances, noise, self._pattern, self._fed)
        by_pull = misfits[:, None] - 2 * np.outer(crossed, PULLS) + np.outer(squared, PULLS**2)
        return np.asarray(logsumexp(self._log_priors[:, None] - self._weight * by_pull / 2, axis=0))

    def chances(self, support: np.ndarray | float = 1.0) -> np.ndarray:
        """The posterior of each account at each variance, if other evidence multiplies its odds by `support`."""
        misfits = _gaussian_terms(self._covariances[:, :-2, :-2], self._noise, self._pattern, self._fed)[0]
        return np.asarray(softmax(self._log_priors + np.log(support) - self._weight * misfits / 2))

    def persistence(self, chances: np.ndarray) -> ScalePersistence:
        lasting = self._covariances[:, -3, -2] / self._covariances[:, -3, -3]
        error = np.sqrt(chances @ (lasting - chances @ lasting) ** 2)
        return ScalePersistence(np.tensordot(chances, self._covariances, 1), self._typical_noise, float(error))


def _gaussian_terms(covariances: np.ndarray, noise: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """For each covariance, summed over the blocks: a·a plus the log determinant, a·b and b·b, all in its inverse.

    It is Gaussian elimination on all the blocks and covariances at once, which is quicker than a call for each.
    """
    count = len(noise)
    table = np.zeros((count + 2, count + 2, len(covariances), noise.shape[1]))
    table[:count, :count] = covariances.transpose(1, 2, 0)[..., None]
    table[range(count), range(count)] += noise[:, None]
    table[count:, :count] = np.array([a, b])[:, :, None]
    for night in range(count):
        for row in range(night + 1, count + 2):
            table[row, night + 1 : row + 1] -= (
                table[row, night] / table[night, night] * table[night + 1 : row + 1, night]
            )
    terms = -table[[-2, -1, -1], [-2, -2, -1]].sum(axis=2)
    terms[0] += np.log(table[range(count), range(count)]).sum(axis=(0, 2))
    return np.asarray(terms)
