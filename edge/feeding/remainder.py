"""What a feeding has left to give, and where."""

import numpy as np
from scipy.spatial import KDTree

from edge.feeding.ledger import FeedAccount
from edge.feeding.meter import STEP_M, kg_by_step, spans_m, steps_in
from maps.baiting.plan import Plan

_NEIGHBOURS = 48
_CRUMBS = 0.005
"""Of a ration."""


def carried_over(old: Plan, account: FeedAccount, new: Plan) -> FeedAccount:
    """The account with which another route over the same water starts, so that it feeds only what `old` missed."""
    old_kg = kg_by_step(old)
    new_kg = kg_by_step(new)
    feeding = np.flatnonzero(old_kg)
    lat, lon = old.pond.plane.lat_lon(*old.points_at_m((feeding + 0.5) * STEP_M).T)
    tree = KDTree(np.column_stack(new.pond.plane.east_north_m(lat, lon)))
    nearest = tree.query(new.points_at_m((np.arange(len(new_kg)) + 0.5) * STEP_M), min(_NEIGHBOURS, tree.n))[1]
    near = feeding[nearest].reshape(len(new_kg), -1)
    fed_shares = (old_kg * steps_in(account.fed_m, len(old_kg)))[near].sum(axis=1) / old_kg[near].sum(axis=1)
    # Water that had one of its two passes gets every other step.
    taken = np.diff(np.floor(np.cumsum([0.5, *fed_shares]))) > 0
    return FeedAccount(drawn_kg=account.drawn_kg, fed_m=spans_m(taken))


def first_unfed_m(plan: Plan, account: FeedAccount) -> float:
    """How far along the route the feed that is left begins."""
    kg = kg_by_step(plan)
    left_kg = np.cumsum(kg * ~steps_in(account.fed_m, len(kg)))
    return STEP_M * int(np.argmax(left_kg > _CRUMBS * plan.ration_kg)) if account.fed_m else 0.0
