"""What has become of the boat's plan, from the loop's status and the plan's ledger. Neither tells it alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum

import numpy as np

from edge.feeding.latest import NEGLIGIBLE_SHARE, LatestFeeding
from edge.feeding.states import FeedingState
from edge.ipc.status import FeedingStatus, FixStatus, LoopStatus, StartingStatus, Status
from maps.baiting.plan import Plan

_UNDER_WAY = FeedingState.FEEDING, FeedingState.NOTHING_DUE
_MOVING = *_UNDER_WAY, FeedingState.OFF_ROUTE, FeedingState.OUTSIDE_POND, FeedingState.NOT_IN_AUTO
_ROUNDING_KG = 0.005
_LOAD_SLACK_S = 2.0
"""Of feed at the highest rate. A load is never commanded to the gram."""
_FETCHED_M = 40.0
"""From where it waits, a boat is fetched this far to the bank."""


class PlanPhase(str, Enum):
    """The stage that the boat's plan has reached."""

    NONE = "none"
    WAITING = "waiting"
    FEEDING = "feeding"
    PAUSED = "paused"
    REFILL = "refill"
    ENDED = "ended"
    """The route has been driven, and feed was missed."""
    SPENT = "spent"
    LAPSED = "lapsed"
    DROPPED = "dropped"
    UNUSABLE = "unusable"
    OFF = "off"
    STARTING = "starting"
    STOPPED = "stopped"
    """No loop runs."""


_OVER = PlanPhase.NONE, PlanPhase.SPENT, PlanPhase.LAPSED, PlanPhase.DROPPED, PlanPhase.UNUSABLE


@dataclass(frozen=True)
class PlanState:
    """The state of the boat's latest plan, and how far its feeding has come."""

    phase: PlanPhase
    reason: FeedingState | None = None
    """The feeder's own state, if the loop has this plan."""
    latest: LatestFeeding | None = None
    pond: str | None = None
    ration_kg: float = 0.0
    fed_kg: float = 0.0
    missed_kg: Mapping[str, float] = field(default_factory=dict)
    is_dry_run: bool = False
    loads_given: int = 0
    """At a refill, the loads so far."""

    @property
    def left_kg(self) -> float:
        left_kg = self.ration_kg - self.fed_kg
        return left_kg if left_kg > NEGLIGIBLE_SHARE * self.ration_kg else 0.0

    @property
    def rest_kg(self) -> float:
        """What giving the rest would give. While the loop has the plan, the ledger is a little ahead of the feeder."""
        return self.left_kg if self.reason and not self.is_dry_run else self.latest.left_kg if self.latest else 0.0

    @property
    def is_over(self) -> bool:
        """Whether the boat is free for another plan."""
        return self.phase in _OVER

    @property
    def can_stop(self) -> bool:
        return self.phase not in (PlanPhase.NONE, PlanPhase.LAPSED, PlanPhase.DROPPED) and not (
            self.phase is PlanPhase.SPENT and self.latest and not self.latest.is_current
        )

    @property
    def has_rest(self) -> bool:
        """Whether the plan can be made current again, to give only what is left."""
        is_idle = self.phase not in (PlanPhase.WAITING, PlanPhase.SPENT, PlanPhase.LAPSED)
        return bool(is_idle and self.reason not in _MOVING and self.latest and self.latest.is_partly_fed)


def plan_state(status: Status, latest: LatestFeeding | None, has_lapsed: bool, carried_kg: float = 0.0) -> PlanState:
    """`carried_kg` had been given when the plan was last made current."""
    loop = status if isinstance(status, LoopStatus) else None
    feeder = loop.feeding if loop else None
    # The status is up to a second old, so it may still be of the plan before.
    if loop and feeder and feeder.feeding_id and (not latest or _is_running(latest, feeder)):
        return _running_state(feeder, loop.fix, latest, carried_kg)
    if not latest:
        return PlanState(PlanPhase.UNUSABLE if feeder and feeder.state == FeedingState.FAULT else PlanPhase.NONE)
    if has_lapsed and not latest.is_current:
        return PlanState(PlanPhase.NONE)

    ledger = latest.ledger
    is_dry_run = not ledger.real.drawn_kg and bool(ledger.dry_run.drawn_kg or (feeder and feeder.mode == "dry-run"))
    state = PlanState(
        PlanPhase.WAITING,
        latest=latest,
        pond=latest.plan.pond_name,
        ration_kg=latest.plan.ration_kg,
        fed_kg=min((ledger.dry_run if is_dry_run else ledger.real).drawn_kg, latest.plan.ration_kg),
        is_dry_run=is_dry_run,
    )
    reached = {
        PlanPhase.LAPSED: has_lapsed,
        PlanPhase.SPENT: not state.left_kg,
        PlanPhase.DROPPED: not latest.is_current,
        PlanPhase.STARTING: isinstance(status, StartingStatus),
        PlanPhase.STOPPED: not loop,
        PlanPhase.OFF: not feeder,
        PlanPhase.UNUSABLE: bool(feeder and feeder.state == FeedingState.FAULT and not feeder.feeding_id),
    }
    return replace(state, phase=_first(reached, PlanPhase.WAITING))


def _is_running(latest: LatestFeeding, feeder: FeedingStatus) -> bool:
    """A plan that has been dropped is not called stopped until the loop says so."""
    return latest.feeding.id == feeder.feeding_id and (latest.is_current or feeder.state in _UNDER_WAY)


def _running_state(
    feeder: FeedingStatus, fix: FixStatus | None, latest: LatestFeeding | None, carried_kg: float
) -> PlanState:
    reason = FeedingState(feeder.state)
    state = PlanState(
        PlanPhase.PAUSED,
        reason,
        latest,
        feeder.pond,
        feeder.ration_kg or 0.0,
        feeder.fed_kg,
        feeder.missed_kg,
        is_dry_run=feeder.mode == "dry-run",
    )
    passed_kg = feeder.fed_kg + sum(feeder.missed_kg.values())
    loads_given = _loads_given(latest.plan, passed_kg, fix) if latest else 0
    has_begun = feeder.fed_kg > (0 if state.is_dry_run else carried_kg) + _ROUNDING_KG
    # The ledger is seconds ahead of the feeder, which for a small ration is more than a negligible share.
    is_drawn = bool(latest and not latest.left_kg and reason is FeedingState.AT_REST)
    reached = {
        PlanPhase.LAPSED: reason is FeedingState.LAPSED,
        PlanPhase.FEEDING: reason is FeedingState.FEEDING,
        PlanPhase.SPENT: reason is FeedingState.SPENT or is_drawn or (not state.left_kg and reason not in _UNDER_WAY),
        PlanPhase.WAITING: not has_begun,
        PlanPhase.REFILL: bool(loads_given) and reason not in (*_UNDER_WAY, FeedingState.FAULT),
        PlanPhase.ENDED: passed_kg > (1 - NEGLIGIBLE_SHARE) * state.ration_kg and reason not in _UNDER_WAY,
    }
    otherwise = PlanPhase.FEEDING if reason in _UNDER_WAY else PlanPhase.PAUSED
    return replace(state, phase=_first(reached, otherwise), loads_given=loads_given)


def _first(reached: Mapping[PlanPhase, bool], otherwise: PlanPhase) -> PlanPhase:
    return next((phase for phase, is_reached in reached.items() if is_reached), otherwise)


def _loads_given(plan: Plan, passed_kg: float, fix: FixStatus | None) -> int:
    """The number of loads so far, if one has just run out and the boat is back by the dock. Otherwise 0."""
    if not fix:
        return 0
    for count, (total_kg, leg) in enumerate(zip(np.cumsum(plan.loads_kg), plan.refills, strict=False), 1):
        if abs(passed_kg - total_kg) <= _LOAD_SLACK_S * plan.settings.max_kg_per_min / 60 + 0.005 * total_kg:
            boat_m, wait_m = (plan.pond.plane.east_north_m(*each) for each in ((fix.lat, fix.lon), plan.places[leg]))
            return count if np.hypot(*np.subtract(boat_m, wait_m)) <= _FETCHED_M else 0
    return 0
