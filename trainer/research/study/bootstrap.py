"""AP50 under thousands of resamplings of the domains at once."""

from collections.abc import Sequence

import numpy as np

from trainer.evaluate.matching import IGNORED, MatchedPicture

DRAWS = 2000
_RECALLS = np.linspace(0, 1, 101)
_DRAWS_AT_ONCE = 250


def domain_weights(count: int) -> np.ndarray:
    """How often each draw takes each domain. The first row takes each once. All arms get the same draws."""
    return np.vstack([np.ones(count), np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), DRAWS)])


def resampled_aps(matched: Sequence[MatchedPicture], class_count: int, weights: np.ndarray) -> np.ndarray:
    """By class and row of `weights`, whose columns are the domains in order. NaN where a class has no box."""
    domains = np.unique([each.sample.domain for each in matched], return_inverse=True)[1]
    order = np.argsort(-np.concatenate([each.found.scores for each in matched]), kind="stable")
    claims = np.concatenate([each.claims[0] for each in matched])[order]
    classes = np.concatenate([each.found.class_ids for each in matched])[order]
    places = np.repeat(domains, [len(each.found) for each in matched])[order]
    boxes = np.zeros((class_count, weights.shape[1]))
    for each, domain in zip(matched, domains, strict=True):
        np.add.at(boxes[:, domain], each.sample.class_ids, 1)

    aps = np.full((class_count, len(weights)), np.nan)
    for class_id in range(class_count):
        own = (classes == class_id) & (claims != IGNORED)
        right = claims[own] >= 0
        where = places[own]
        # Precision peaks only at right boxes, so it is enough to know how many boxes of each domain lead up to those.
        before = np.zeros((right.sum() + 1, weights.shape[1]))
        np.add.at(before, (np.cumsum(right) - right, where), 1)
        before = before.cumsum(axis=0)[:-1]
        for start in range(0, len(weights), _DRAWS_AT_ONCE):
            block = weights[start : start + _DRAWS_AT_ONCE]
            hits = block[:, where[right]].cumsum(axis=1)
            precision = np.pad(hits / np.maximum(block @ before.T, 1), ((0, 0), (0, 1)))
            best = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
            for row, total in enumerate(block @ boxes[class_id]):
                if total:
                    aps[class_id, start + row] = best[row, np.searchsorted(hits[row] / total, _RECALLS)].mean()
    return aps
