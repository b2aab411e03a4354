"""From a simulated survey, through the store, the map, the plan and the mission, to where the feed lands."""

import numpy as np
import pytest
import shapely

from maps.baiting.planner import make_plan, plan_pond
from pondsim.spreader import misplaced, strayed_m
from tests.support.baiting import NEXT_MORNING_S, pellets_of, pond_of
from tests.support.farm import SIZE_M, standard_pond, surveyed
from tests.support.seasons import RATION_KG
from tests.support.targets import missed

STRAYS_M = (5, 10, 20)


def planned(folder, kind, count):
    for seed in range(1000, 1000 + count):
        db = surveyed(folder / f"{seed}.db", pond := standard_pond(kind, seed))
        yield pond, plan_pond(db, "A", RATION_KG, now_s=NEXT_MORNING_S)
        db.unlink()


def test_the_first_night_in_clustered_ponds(tmp_path, full, figure):
    shares = []
    for pond, plan in planned(tmp_path, "clustered", 100 if full else 1):
        pellets = pellets_of(plan, pond.seed)
        strayed = [strayed_m(pond, each_m, pond.seed) for each_m in STRAYS_M]
        crabs = [pond.crabs_m(0), *strayed, standard_pond("clustered", pond.seed + 1000).crabs_m(0)]
        shares.append([(misplaced(pond, each_m), misplaced(pond, each_m, pellets)) for each_m in crabs])
    means = np.mean(shares, axis=0)
    cases = ["as surveyed", *(f"strayed by {each_m} m" for each_m in STRAYS_M), "in wholly new patches"]
    for case, (even, by_map) in zip(cases, means, strict=True):
        said = f"{by_map:.1%} misplaced, perfectly even {even:.1%}, {by_map / even - 1:+.1%}"
        figure(f"{len(shares)} ponds, crabs {case}: {said}")
    assert means[0, 1] <= 0.7 * means[0, 0]
    assert (means[:, 1] - means[:, 0]).max() <= 0.02
    assert means[-1, 1] > means[0, 1] + 0.05  # a wrong map must cost something, or the measure is blind


@pytest.mark.long
@pytest.mark.parametrize("most", [0.1, missed(0.02)])
def test_the_first_night_if_the_patches_have_vanished(tmp_path, figure, most):
    """One survey cannot tell these ponds from those whose patches last, so a gain in those is a loss in these."""
    shares, evenly = [], make_plan(pond_of(shapely.box(0, 0, *SIZE_M)), RATION_KG)
    for pond, plan in planned(tmp_path, "clustered", 10):
        crabs_m = standard_pond("even", pond.seed).crabs_m(0)
        shares.append([misplaced(pond, crabs_m, pellets_of(each, pond.seed)) for each in (plan, evenly)])
    by_map, even = np.mean(shares, axis=0)
    figure(f"{len(shares)} ponds: {by_map:.1%} misplaced, the same boat feeding evenly {even:.1%}")
    assert by_map - even <= most


def test_the_first_night_in_even_ponds(tmp_path, full, figure):
    """The receiver's drift moves each lane, which makes any boat's feed uneven. So there are two fair comparisons."""
    shares, evenly = [], make_plan(pond_of(shapely.box(0, 0, *SIZE_M)), RATION_KG)
    for pond, plan in planned(tmp_path, "even", 100 if full else 1):
        spreads = pellets_of(plan, pond.seed), pellets_of(evenly, pond.seed), pellets_of(plan, pond.seed, 0), None
        shares.append([misplaced(pond, pond.crabs_m(0), pellets) for pellets in spreads])
    by_map, even, undrifted, perfect = np.mean(shares, axis=0)
    figure(
        f"{len(shares)} ponds: {by_map:.1%} misplaced, the same boat feeding evenly {even:.1%}; "
        f"with no drift {undrifted:.1%}, perfectly even {perfect:.1%}"
    )
    assert by_map - even <= 0.02
    assert undrifted - perfect <= 0.02
