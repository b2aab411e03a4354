"""Which pictures train, which validate and which test. A domain is never on two sides."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError

_VAL_SHARE = 0.2
"""Of what is not tested. The domain paper's are 10% to 24% of a data set."""


@dataclass(frozen=True)
class Split:
    """The indices of the training, validation and test pictures."""

    train: tuple[int, ...]
    val: tuple[int, ...]
    test: tuple[int, ...]


@dataclass(frozen=True)
class Groups:
    """The facts from which splits are made: each picture's domain, and whether it has a box.

    For a random split, each picture is a domain of its own.
    """

    domains: Sequence[Hashable]
    boxed: Sequence[bool]

    def cross_validation(self, folds: int, seed: int) -> list[Split]:
        rng = np.random.default_rng([seed, 0])
        sizes = Counter(self.domains)
        labelled = self._labelled()
        each_needs = 2 if folds == 2 else 1  # the other folds must hold one to train on and one to validate on
        if len(labelled) < each_needs * folds:
            raise CrabmapError(
                Code.STUDY_INVALID,
                f"{folds} folds need boxes in {each_needs * folds} domains, and it has {len(labelled)}",
            )
        # Large domains go first, to the smallest fold. The noise makes each seed's folds differ.
        noisy = dict(zip(sizes, np.array(list(sizes.values())) * rng.lognormal(0, 0.7, len(sizes)), strict=True))
        dealt: list[list[Hashable]] = [[] for _ in range(folds)]
        totals = [0] * folds
        for domain in sorted(sizes, key=lambda domain: (domain not in labelled, -noisy[domain])):
            fold = min(range(folds), key=lambda fold: (min(len(dealt[fold]), each_needs), totals[fold]))
            dealt[fold].append(domain)
            totals[fold] += sizes[domain]
        return [self.fixed(set(sizes) - set(test), set(test), seed) for test in dealt]

    def fixed(self, train: set[Hashable], test: set[Hashable], seed: int) -> Split:
        """Split by the given domains. Validation domains are taken from `train`."""
        sizes = Counter(domain for domain in self.domains if domain in train)
        labelled = self._labelled() & train
        if len(labelled) < 2:
            raise CrabmapError(
                Code.STUDY_INVALID, f"training and validation need boxes in a domain each, and it has {len(labelled)}"
            )
        names = list(sizes)
        wanted = _VAL_SHARE * sizes.total()
        shuffled = [names[index] for index in np.random.default_rng([seed, 1]).permutation(len(names))]
        first = min((each for each in shuffled if each in labelled), key=lambda each: max(sizes[each], 1.5 * wanted))
        val = {first}
        size = sizes[first]
        left = len(labelled) - 1
        for domain in shuffled:
            # It is taken if that brings the share nearer, and leaves boxes to train on.
            is_labelled = domain in labelled
            is_nearer = size + sizes[domain] / 2 <= wanted
            if domain != first and is_nearer and (left > 1 or not is_labelled):
                val.add(domain)
                size += sizes[domain]
                if is_labelled:
                    left -= 1
        return Split(self._pictures(train - val), self._pictures(val), self._pictures(test))

    def subsampled(self, split: Split, most_pictures: int, most_domains: int, seed: int) -> Split:
        """Limit the training pictures and domains, where 0 is no limit.

        Only the training side shrinks, so that every size is scored on the same pictures.
        """
        rng = np.random.default_rng([seed, 2])
        train = list(split.train)
        if most_domains:
            names = list(dict.fromkeys(self.domains[index] for index in train if self.boxed[index]))
            kept = {names[index] for index in rng.permutation(len(names))[:most_domains]}
            train = [index for index in train if self.domains[index] in kept]
        return replace(split, train=self.spread(train, most_pictures or len(train), rng))

    def spread(self, pictures: Sequence[int], most: int, rng: np.random.Generator) -> tuple[int, ...]:
        """Choose pictures at random: one from each domain first, with a box if it can, and then by domain size."""
        sizes = Counter(self.domains[index] for index in pictures)
        taken = Counter[Hashable]()
        places = {}
        shuffled = [pictures[index] for index in rng.permutation(len(pictures))]
        openers = {self.domains[index]: index for index in sorted(shuffled, key=self.boxed.__getitem__)}
        for index in shuffled:
            domain = self.domains[index]
            if index == openers[domain]:
                places[index] = -float(self.boxed[index])
            else:
                taken[domain] += 1
                places[index] = taken[domain] / sizes[domain]
        return tuple(sorted(sorted(places, key=places.__getitem__)[:most]))

    def _labelled(self) -> set[Hashable]:
        return {domain for domain, boxed in zip(self.domains, self.boxed, strict=True) if boxed}

    def _pictures(self, domains: set[Hashable]) -> tuple[int, ...]:
        return tuple(index for index, domain in enumerate(self.domains) if domain in domains)
