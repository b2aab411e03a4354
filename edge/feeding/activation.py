"""Making a plan current for one feeding. Nothing here starts the feeder, or arms or starts the boat."""

import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from crabcore.codes import Code
from crabcore.errors import CrabmapError, Problem
from crabcore.files import scratch_place
from crabcore.translation import tr
from edge.feeding.latest import NEGLIGIBLE_SHARE, LatestFeeding, read_latest
from edge.feeding.ledger import ActivationToken, FeedAccount, FeedingFolder, Ledger
from edge.feeding.preflight.rules import PastFeeding, PreflightContext, boat_elsewhere, require_clearance
from edge.feeding.remainder import carry_over_account, first_unfed_m
from edge.ipc.requests import Ask, BoatStateRequest, UploadRequest, UploadResponse
from edge.nav.estimator import BoatState
from maps.baiting.missions import NAV_WAYPOINT, Mission
from maps.baiting.plan import Plan
from maps.baiting.settings import BaitingSettings
from maps.ponds.pond import same_water
from maps.records import Feeding
from maps.store import schema
from maps.store.database import reading, writing
from maps.store.edits import later_than_all
from maps.store.feeding import add_feeding, list_feedings, read_feeding
from maps.store.ponds import former_waters, list_ponds


@dataclass(frozen=True)
class ActivationChoices:
    """The options of `crabmap use-plan`."""

    upload: bool
    again: bool
    rest: bool
    replacing: bool
    accept_stale: bool

    def __post_init__(self) -> None:
        if self.again and self.rest:
            raise CrabmapError(Code.OPTION_INVALID, tr("give --rest or --again, but not both"))


@dataclass(frozen=True)
class BoatProfile:
    """The boat on which a plan is made current."""

    store: Path
    name: str
    baiting: BaitingSettings | None
    """None if it has no settings file."""
    lapse_h: float
    mode: str | None
    """The feeder's mode in the running loop, or else in the settings. None with neither."""


@dataclass(frozen=True)
class ActivationResult:
    """The outcome of making a plan current."""

    feeding_id: str
    mode: str | None
    """The feeder's mode in the running loop, or else in the settings. None with neither."""
    resumed: bool
    """Whether it gives only what an earlier feeding left."""
    left_kg: float
    replaced: Plan | None = None
    uploaded_items: int | None = None
    """None if no mission was uploaded."""
    fenced: bool = False
    saved_fence: str | None = None
    """The file that holds the fence which the autopilot had, if that was not crabmap's."""
    advice: tuple[Problem, ...] = ()


@contextmanager
def activation_lock(store: Path) -> Iterator[None]:
    """Wait for any other activation beside this store, or one caller's mission could end up with another's plan."""
    import fcntl  # Windows has none

    descriptor = os.open(scratch_place(store.parent), os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def activate(
    plan: Plan, boat: BoatProfile, choices: ActivationChoices, token: ActivationToken, ask: Ask | None
) -> ActivationResult:
    """Apply the preflight rules, upload the mission, and make the plan current. Hold `activation_lock` meanwhile.

    `ask` reaches the boat's link, if it has one. If a rule objects or anything fails, the current plan stays as it is.
    """
    state = _boat_state(ask, choices.upload)
    now_s = state.utc_s or time.time()  # the system's clock may be wrong
    latest = read_latest(FeedingFolder(boat.store), now_s, boat.lapse_h)
    in_this_pond = latest if latest and same_water(latest.plan.water, plan.water) else None

    resumed = None
    account = FeedAccount()
    if in_this_pond and not choices.again and _is_under_way(in_this_pond, plan):
        resumed = in_this_pond.feeding
        account = in_this_pond.ledger.real
    elif choices.rest:
        account = _account_for_rest(in_this_pond, plan)

    context = _preflight_context(plan, boat, state, latest, now_s)
    first_item = None
    if choices.upload and state.has_autopilot:
        first_item, context = _join_mission(context, account)
    require_clearance(context, _overrides(choices, resumes=bool(resumed), same_pond=bool(in_this_pond)))

    token.check()
    upload = None
    if ask and first_item:
        upload = ask(UploadRequest(plan_json=plan.to_json(), first_item=first_item))
    token.check()
    feeding = resumed or _begin_feeding(plan, boat, Ledger(since_s=state.utc_s, real=account, dry_run=FeedAccount()))
    token.make_current(feeding)

    gives_up = latest and latest.is_current and latest.left_kg and latest.plan.id != plan.id
    result = ActivationResult(
        feeding.id,
        boat.mode,
        resumed=bool(account.drawn_kg),
        left_kg=plan.ration_kg - account.drawn_kg,
        replaced=latest.plan if latest and gives_up else None,
    )
    return _with_upload(result, upload) if upload else result


def _boat_state(ask: Ask | None, to_upload: bool) -> BoatState:
    if not ask:
        return BoatState()
    response = ask(BoatStateRequest(to_upload=to_upload))
    return BoatState(**response.model_dump())


def _is_under_way(latest: LatestFeeding, plan: Plan) -> bool:
    return latest.plan.id == plan.id and latest.plan.legs == plan.legs and latest.is_partly_fed


def _account_for_rest(latest: LatestFeeding | None, plan: Plan) -> FeedAccount:
    """The account with which a plan starts if it is to give only what the pond's last feeding missed."""
    if not latest:
        message = tr(
            "the last feeding of this boat was not a recent one of {pond}, so it has no rest", pond=plan.pond_name
        )
        raise CrabmapError(Code.NOTHING_LEFT, message)
    fed_kg = latest.ledger.real.drawn_kg
    if fed_kg > (1 - NEGLIGIBLE_SHARE) * plan.ration_kg:
        message = tr(
            "nothing is left of {ration_kg:g} kg, as {pond} has had {fed_kg:.1f} kg",
            ration_kg=plan.ration_kg,
            pond=plan.pond_name,
            fed_kg=fed_kg,
        )
        raise CrabmapError(Code.NOTHING_LEFT, message)
    return carry_over_account(latest.plan, latest.ledger.real, plan)


def _preflight_context(
    plan: Plan, boat: BoatProfile, state: BoatState, latest: LatestFeeding | None, now_s: float
) -> PreflightContext:
    context = PreflightContext(plan, boat.baiting, now_s=now_s, boat=state)
    feedings = {}
    if boat.store.exists() and boat.store.stat().st_size:
        with reading(boat.store) as connection:
            context = replace(context, ponds=list_ponds(connection), former_waters=former_waters(connection))
            for each in list_feedings(connection, since_s=now_s - boat.lapse_h * 3600):
                if each.last_fed_s and now_s - each.last_fed_s < boat.lapse_h * 3600:
                    past_plan = Plan.from_json(read_feeding(connection, each.id).plan)
                    feedings[each.id] = PastFeeding(past_plan, each.fed_kg)
    if latest:  # its ledger knows best, since the store may not have all of its rows yet
        fed_kg = latest.ledger.real.drawn_kg
        run_kg = max(fed_kg, latest.ledger.dry_run.drawn_kg)
        feedings[latest.feeding.id] = PastFeeding(latest.plan, fed_kg, latest.is_current, run_kg)
    return replace(context, feedings=list(feedings.values()))


def _join_mission(context: PreflightContext, account: FeedAccount) -> tuple[int, PreflightContext]:
    """The mission item to begin at, and the context with the boat steering there.

    It is the last waypoint before the feed that is left, of those to which the boat has a clear way.
    """
    mission = Mission(context.plan)
    unfed_m = first_unfed_m(context.plan, account)
    for seq in range(len(mission.items) - 1, 1, -1):
        if mission.items[seq].command == NAV_WAYPOINT and mission.along_m[seq] <= unfed_m:
            joined = replace(context, steers_to_m=mission.along_m[seq])
            if not boat_elsewhere(joined):
                return seq, joined
    return 1, replace(context, steers_to_m=0.0)


def _overrides(choices: ActivationChoices, resumes: bool, same_pond: bool) -> list[str]:
    """The choices that set preflight rules aside, by the rules' names for them."""
    given = {
        "again": choices.again,
        "rest": choices.rest or resumes,
        "accept_stale": choices.accept_stale,
        "replace": choices.replacing or (same_pond and (choices.again or choices.rest)),
    }
    return [name for name, is_given in given.items() if is_given]


def _begin_feeding(plan: Plan, boat: BoatProfile, ledger: Ledger) -> Feeding:
    with writing(boat.store) as connection:
        stored_s = later_than_all(connection, schema.feeding, ledger.since_s)
        feeding = Feeding(str(uuid.uuid4()), stored_s, boat.name, plan.pond_name, plan.ration_kg, plan.to_json())
        add_feeding(connection, feeding)
        FeedingFolder(boat.store).save_ledger(feeding, ledger)
    return feeding


def _with_upload(result: ActivationResult, upload: UploadResponse) -> ActivationResult:
    return replace(
        result,
        uploaded_items=upload.item_count,
        fenced=upload.fenced,
        saved_fence=upload.saved_fence,
        advice=upload.advice,
    )
