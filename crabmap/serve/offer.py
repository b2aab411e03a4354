"""The offer of the pond that the boat lies in, or of one that was chosen, with its ration and its plan."""

from collections import Counter
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any

from flask import g, render_template, request

from crabcore.errors import CrabmapError
from crabmap.serve.explanations import Explanation, explain_error
from crabmap.serve.onboard import boats_mark, boats_plan, if_started, lapse_h, recent_status, time_by
from crabmap.serve.plan_state import PlanPhase, PlanState
from crabmap.serve.preparer import is_moving, round_preparer
from crabmap.serve.state import app_state
from crabmap.serve.tonight import RoundStage, TonightsRound, due_kg, ponds_at
from edge.feeding.latest import NEGLIGIBLE_SHARE
from edge.ipc.status import LoopStatus
from maps.baiting.plan import Plan
from maps.density.days import farm_day, number_of
from maps.density.farm_index import FeedingSummary
from maps.export.numbers import format_kg
from maps.export.plan.messages import about_unmapped, plan_translator
from maps.export.plan.report import PlanReport
from maps.farm.daily_ration import DailyRation
from maps.ponds.pond import Pond, same_water

_WAIT_S = 1.0
_UNSTORED_S = 10.0
"""The ledger is this much feed ahead of the store at most, unless the store is taking no rows."""


class OfferKind(str, Enum):
    """The thing that an offer has to say."""

    NOTHING = "nothing"
    READING = "reading"
    NO_FIX = "no-fix"
    NO_POND = "no-pond"
    WHICH = "which"
    """The boat is as near to one pond as to another."""
    NO_PLAN = "no-plan"
    """The pond has no ration, or needs no more."""
    MOVING = "moving"
    PLANNING = "planning"
    FAILED = "failed"
    READY = "ready"


@dataclass(frozen=True)
class PondOffer:
    """One pond's ration and plan, or the reason why there is none to offer."""

    kind: OfferKind
    here: list[str] = field(default_factory=list)
    """The ponds that the boat may lie in."""
    pond: Pond | None = None
    ration: DailyRation | None = None
    plan: Plan | None = None
    trouble: Explanation | None = None
    gives_up: PlanState | None = None
    """The unfinished plan whose place it would take."""
    is_top_up: bool = False
    """Whether it allows for all the feed of the last few hours, so that preflight need not ask about that.

    It does not allow for feed from just before the farm day began.
    """


def answer() -> dict[str, Any]:
    """The offer, for a page's script. `round` asks for the Feed tab's, which comes with all the ponds."""
    return offer_parts(request.args.get("pond"), "round" in request.args, _WAIT_S)


def offer_parts(chosen: str | None, with_round: bool, plan_wait_s: float) -> dict[str, Any]:
    status = recent_status()
    state = boats_plan(status)
    loop = if_started(status)
    tonight = None
    offer = PondOffer(OfferKind.NOTHING)
    is_under_way = not state.is_over and is_moving(loop)
    if app_state().has_store and (with_round or not is_under_way):
        # The clock is in it because it jumps when the satellites are found.
        mark = boats_mark(), state.is_over, state.phase is PlanPhase.ENDED, time_by(loop) // 3600
        try:
            tonight = round_preparer().round(mark, _WAIT_S)
            offer = PondOffer(OfferKind.READING)
        except (CrabmapError, OSError) as error:
            offer = PondOffer(OfferKind.FAILED, trouble=explain_error(error, g.say))
    if tonight:
        offer = _offer(tonight, chosen, loop, state, plan_wait_s)
    parts: dict[str, Any] = {
        "kind": offer.kind.value,
        "pond": offer.pond and offer.pond.name,
        "offer": _render(offer, has_form=not with_round),
    }
    if tonight and with_round:
        rations = tonight.rations()
        parts["rations"] = {name: format_kg(due_kg(each)) if due_kg(each) else "" for name, each in rations.items()}
        parts["round"] = _render_round(rations, offer.here)
    return parts


def is_still_due(plan: Plan, mark: str) -> bool:
    """Whether an offer still holds. The pond may have been fed since it was shown, or its ration cut."""
    tonight = TonightsRound(app_state().farm(), app_state().now_s())
    pond = tonight.ponds.get(plan.pond_name)
    if not pond or mark != boats_mark():
        return False
    ration = tonight.ration(pond)
    is_todays = farm_day(plan.created_s, pond.water.bounds[0]) == ration.day
    return is_todays and abs((ration.left_kg or 0) - plan.ration_kg) <= NEGLIGIBLE_SHARE * plan.ration_kg


def _offer(
    tonight: TonightsRound, chosen: str | None, loop: LoopStatus | None, state: PlanState, wait_s: float
) -> PondOffer:
    fix = loop.fix if loop else None
    here = [pond.name for pond in ponds_at(tonight.farm.index.ponds, fix)]
    pond = tonight.ponds.get(chosen or "") or (tonight.ponds[here[0]] if len(here) == 1 else None)
    if not pond:
        if not loop or not tonight.ponds:
            return PondOffer(OfferKind.NOTHING, here)
        return PondOffer(OfferKind.WHICH if here else OfferKind.NO_POND if fix else OfferKind.NO_FIX, here)

    is_its_plan = bool(state.latest and same_water(state.latest.plan.water, pond.water))
    offer = PondOffer(OfferKind.NO_PLAN, here, pond, tonight.ration(pond))
    since_s = tonight.now_s - lapse_h() * 3600
    recent = [each for each in tonight.farm.index.feedings_in(pond) if (each.last_fed_s or 0) > since_s]
    # The plan's own state then tells more than the record can, such as where feed was missed.
    if is_its_plan and (not state.is_over or state.has_rest or _is_unstored(state, recent)):
        return offer if chosen else replace(offer, kind=OfferKind.NOTHING)
    if not due_kg(tonight.ration(pond)):
        return offer
    try:
        plan = round_preparer().plan(tonight, pond, loop, wait_s)
    except (CrabmapError, OSError) as error:
        return replace(offer, kind=OfferKind.FAILED, trouble=explain_error(error, g.say))
    if not plan:
        return replace(offer, kind=OfferKind.MOVING if is_moving(loop) else OfferKind.PLANNING)
    return replace(
        offer,
        kind=OfferKind.READY,
        plan=plan,
        gives_up=None if state.is_over else state,
        is_top_up={day for each in recent for day in each.kg_by_day} == {number_of(tonight.ration(pond).day)},
    )


def _is_unstored(state: PlanState, recent: list[FeedingSummary]) -> bool:
    """Whether the boat has given feed that the store has yet to get, and that no ration allows for."""
    if not state.latest or state.phase is PlanPhase.LAPSED:
        return False
    ahead_kg = state.latest.ledger.real.drawn_kg - sum(each.fed_kg for each in recent)
    return ahead_kg > _UNSTORED_S * state.latest.plan.settings.max_kg_per_min / 60


def _render(offer: PondOffer, has_form: bool) -> str:
    plan = offer.plan
    return render_template(
        "offer.html",
        offer=offer,
        stage=offer.ration and RoundStage.of(offer.ration),
        due_kg=offer.ration and due_kg(offer.ration),
        report=plan and PlanReport(plan),
        baiting=plan_translator(g.say.language),
        why=about_unmapped(plan.unmapped, g.say) if plan else [],
        mark=boats_mark(),
        has_form=has_form,
        done=app_state().done,
    )


def _render_round(rations: dict[str, DailyRation], here: list[str]) -> str:
    stages = {name: RoundStage.of(ration) for name, ration in rations.items()}
    counts = Counter(stages.values())
    return render_template(
        "round.html",
        rations=rations,
        stages=stages,
        fed_count=counts[RoundStage.FED],
        due_count=len(stages) - counts[RoundStage.NONE_DUE],
        left_kg=sum(map(due_kg, rations.values())),
        here=here,
    )
