from collections import Counter

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from crabcore.errors import CrabmapError
from trainer.research.study.splits import Groups

SEEDS = st.integers(0, 1000)


@st.composite
def groups(draw):
    """Domains of very different sizes, some with no box, in any order."""
    domains = draw(st.lists(st.tuples(st.sampled_from([1, 2, 3, 10, 80]), st.integers(0, 3)), min_size=1, max_size=25))
    pictures = [(f"d{name}", n < boxed) for name, (size, boxed) in enumerate(domains) for n in range(size)]
    order = np.random.default_rng(draw(SEEDS)).permutation(len(pictures))
    return Groups(*zip(*(pictures[index] for index in order), strict=True))


def sides(each, split):
    return [{each.domains[index] for index in side} for side in (split.train, split.val, split.test)]


def labelled(each):
    return {domain for domain, boxed in zip(each.domains, each.boxed, strict=True) if boxed}


@given(groups(), st.integers(2, 5), SEEDS, st.booleans())
def test_no_domain_is_on_two_sides_and_every_picture_is_tested_once(each, folds, seed, at_random):
    each = Groups(range(len(each.boxed)), each.boxed) if at_random else each
    if len(labelled(each)) < (4 if folds == 2 else folds):
        with pytest.raises(CrabmapError, match="folds need boxes in"):
            each.cross_validation(folds, seed)
        return
    splits, every = each.cross_validation(folds, seed), list(range(len(each.boxed)))
    assert len(splits) == folds
    assert sorted(index for split in splits for index in split.test) == every
    for split in splits:
        train, val, test = sides(each, split)
        assert not (train & val or train & test or val & test)
        assert sorted(split.train + split.val + split.test) == every
        assert all(side & labelled(each) for side in (train, val, test))
    assert splits == each.cross_validation(folds, seed)


@given(groups(), SEEDS, st.integers(0, 40), st.integers(0, 4))
def test_subsampling_shrinks_only_the_training_side(each, seed, most_pictures, most_domains):
    assume(len(labelled(each)) >= 3)
    whole = each.cross_validation(3, seed)[0]
    split = each.subsampled(whole, most_pictures, most_domains, seed)
    assert (split.val, split.test) == (whole.val, whole.test)
    assert set(split.train) <= set(whole.train)
    assert any(each.boxed[index] for index in split.train)
    if most_domains:
        assert len(sides(each, split)[0]) <= most_domains
    else:  # as many domains as the pictures allow
        assert len(split.train) == min(most_pictures or len(whole.train), len(whole.train))
        assert len(sides(each, split)[0]) == min(len(split.train), len(sides(each, whole)[0]))


def test_folds_are_even_and_differ_by_seed():
    domains = np.repeat(range(40), np.random.default_rng(0).integers(8, 60, 40)).tolist()
    each = Groups(domains, [True] * len(domains))
    by_seed = [each.cross_validation(3, seed) for seed in range(3)]
    assert Counter(split.test for splits in by_seed for split in splits).most_common(1)[0][1] == 1
    for split in (split for splits in by_seed for split in splits):
        assert 0.3 < len(split.test) / len(domains) < 0.37
        assert 0.1 < len(split.val) / len(domains) < 0.17
