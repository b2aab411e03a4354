"""What a feeding has left to give, and where."""

import numpy as np
from scipy.spatial import KDTree

from edge.feeding.ledger import FeedAccount
from edge.feeding.meter import STEP_M, kg_by_step, spans_m, steps_in
from maps.baiting.plan import Plan

_NEIGHBOURS = 48
_NEGLIGIBLE_SHARE = 0.005
"""Of a ration."""


def carry_over_account(old: Plan, account: FeedAccount, new: Plan) -> FeedAccount:
    """The account with which another route over the same water starts, so that it feeds only what `old` missed."""
    old_kg = kg_by_step(old)
    new_kg = kg_by_step(new)
    old_fed_kg = old_kg * steps_in(account.fed_m, len(old_kg))
    baited_steps = np.flatnonzero(old_kg)
    lat, lon = old.pond.plane.lat_lon(*_step_centres_m(old, baited_steps).T)
    tree = KDTree(np.column_stack(new.pond.plane.east_north_m(lat, lon)))
    _, nearest = tree.query(_step_centres_m(new, np.arange(len(new_kg))), min(_NEIGHBOURS, tree.n))
    neighbours = baited_steps[nearest].reshape(len(new_kg), -1)
    fed_shares = old_fed_kg[neighbours].sum(axis=1) / old_kg[neighbours].sum(axis=1)
    # Water that had one of its two passes gets every other step.
    fed = np.diff(np.floor(np.cumsum([0.5, *fed_shares]))) > 0
    return FeedAccount(drawn_kg=account.drawn_kg, fed_m=spans_m(fed))


def first_unfed_m(plan: Plan, account: FeedAccount) -> float:
    """How far along the route the feed that is left begins."""
    if not account.fed_m:
        return 0.0
    kg = kg_by_step(plan)
    left_kg = np.cumsum(kg * ~steps_in(account.fed_m, len(kg)))
    return STEP_M * int(np.argmax(left_kg > _NEGLIGIBLE_SHARE * plan.ration_kg))


def _step_centres_m(plan: Plan, steps: np.ndarray) -> np.ndarray:
    return plan.points_at_m((steps + 0.5) * STEP_M)
