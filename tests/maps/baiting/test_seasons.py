"""Misplaced feed through simulated seasons, in which each night's plan is made from the nights before it."""

import numpy as np
import pytest

from pondsim.season import CrabHabits
from tests.support.farm import standard_pond
from tests.support.seasons import run_season
from tests.support.targets import missed

FIRST_SEED = 2000
NIGHTS = 10
MOVING = {
    "new patches each night": ("clustered", CrabHabits(new_patches_every=1), {}),
    "stray 20 m from home": ("clustered", CrabHabits(stray_m=20), {}),
    "walk 20 m a night": ("clustered", CrabHabits(walk_m=20), {}),
    "even pond": ("even", CrabHabits(), {}),
    "90% follow the feed": ("even", CrabHabits(lured_share=0.9), {}),
    "patches, and 30% follow the feed": ("clustered", CrabHabits(lured_share=0.3), {}),
    "patches, and 70% follow the feed": ("clustered", CrabHabits(lured_share=0.7), {}),
    "patches until fed, then all follow the feed": ("clustered", CrabHabits(lured_share=1), {"begins_unfed": True}),
    "the same, with no feed stored": (
        "clustered",
        CrabHabits(lured_share=1),
        {"begins_unfed": True, "logs_feed": False},
    ),
    "patches, and 50% crowd to heavy feed": ("clustered", CrabHabits(lured_share=0.5, lure_power=2), {}),
}


def seasons(folder, figure, count, kind, habits, nights=NIGHTS, crabs_per_m2=0.3, **options):
    """By night, the mean of what `run_season` gives."""
    found = []
    for seed in range(FIRST_SEED, FIRST_SEED + count):
        found.append(
            run_season(db := folder / f"{seed}.db", standard_pond(kind, seed, crabs_per_m2), habits, nights, **options)
        )
        db.unlink()
    for name, shares in (
        ("night 1", np.array(found)[:, 0]),
        (f"nights 5 to {nights}", np.mean(np.array(found)[:, 4:], axis=1)),
    ):
        plan, boat, perfect = shares.mean(axis=0)
        figure(
            f"{count} ponds, {name}: {plan:.1%} misplaced, the same boat feeding evenly {boat:.1%}, perfectly even "
            f"{perfect:.1%}; {100 * (plan - boat):+.1f} points (standard error "
            f"{100 * np.std(shares[:, 0] - shares[:, 1]) / max(count - 1, 1) ** 0.5:.1f}) from the boat, "
            f"{plan / perfect - 1:+.1%} from perfect"
        )
    means = np.mean(found, axis=0)
    figure("points from the boat, by night: " + " ".join(f"{100 * (plan - boat):+.1f}" for plan, boat, _ in means))
    return means


def test_where_patches_last(tmp_path, full, figure):
    means = seasons(tmp_path, figure, 12 if full else 1, "clustered", CrabHabits(), 14 if full else 5)
    plan, _, perfect = means[4:].mean(axis=0)
    assert plan <= (0.35 if full else 0.4) * perfect  # one night of one pond is noisy
    assert means[0, 0] <= 0.7 * means[0, 2]


@pytest.mark.long
@pytest.mark.parametrize("case", MOVING)
def test_where_crabs_move(tmp_path, figure, case):
    kind, habits, options = MOVING[case]
    means = seasons(tmp_path, figure, 5, kind, habits, **options)
    plan, boat, _ = means[4:].mean(axis=0)
    assert plan - boat <= 0.01
    assert means[0, 0] - means[0, 1] <= 0.02


@pytest.mark.long
@pytest.mark.parametrize("most", [0.03, missed(0.01)])
def test_where_most_crabs_crowd_to_heavy_feed(tmp_path, figure, most):
    """The pull shows only once the feed has been uneven, and evening it out again misses the crabs for some nights."""
    means = seasons(tmp_path, figure, 5, "clustered", CrabHabits(lured_share=0.7, lure_power=2))
    plan, boat, _ = means[4:].mean(axis=0)
    assert means[0, 0] - means[0, 1] <= 0.02
    assert plan - boat <= most


@pytest.mark.long
def test_where_patches_last_and_then_all_move(tmp_path, figure):
    """Nothing can foresee the move, on night 6."""
    means = seasons(tmp_path, figure, 5, "clustered", CrabHabits(new_patches_every=6))
    assert means[6, 0] <= 0.7 * means[6, 2]
    assert means[7:, 0].mean() <= 0.45 * means[7:, 2].mean()


@pytest.mark.long
@pytest.mark.parametrize("options", [{"crabs_per_m2": 0.06}, {"seen_share": 1 / 3}], ids=["sparse", "short"])
@pytest.mark.parametrize("kind", ["clustered", "even"])
def test_with_little_to_go_on(tmp_path, figure, kind, options):
    plan, boat, _ = seasons(tmp_path, figure, 3, kind, CrabHabits(), **options)[4:].mean(axis=0)
    assert plan <= (0.6 * boat if kind == "clustered" else boat + 0.01)
