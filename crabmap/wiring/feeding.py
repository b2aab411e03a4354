"""Making a plan current for one feeding. Nothing here starts the feeder, or arms or starts the boat."""

import os
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from crabcore.codes import Code
from crabcore.errors import CrabmapError, Problem
from crabcore.files import scratch_place
from crabcore.progress import Progress, silent
from crabcore.translation import tr
from crabmap.settings import Settings, find_settings, load_settings
from crabmap.wiring.boat import AskPreflight, boat_store, open_preflight
from edge.feeding.ledger import FeedAccount, FeedingFolder, Ledger
from edge.feeding.preflight.rules import PastFeeding, PreflightContext, boat_elsewhere, require_clearance
from edge.feeding.remainder import carried_over, first_unfed_m
from edge.ipc.instance_lock import ask_status
from edge.nav.estimator import BoatState
from firmware_bridge.feeder.settings import FeederSettings
from maps.baiting.missions import NAV_WAYPOINT, Mission
from maps.baiting.plan import Plan
from maps.ponds.pond import same_water
from maps.records import Feeding
from maps.store import schema
from maps.store.database import reading, writing
from maps.store.edits import later_than_all
from maps.store.feeding import add_feeding, list_feedings, read_feeding
from maps.store.location import Db
from maps.store.ponds import former_waters, list_ponds

_CRUMBS = 0.02
"""Of a ration. With less left, its feeding is over."""


@dataclass(frozen=True)
class ActivationResult:
    """What came of making a plan current."""

    feeding_id: str
    mode: str | None
    """The running loop's, or else the settings'. None with neither."""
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


@dataclass(frozen=True)
class LatestFeeding:
    """The last feeding that was made current on this boat, while it has not lapsed."""

    feeding: Feeding
    plan: Plan
    ledger: Ledger
    is_current: bool

    @property
    def left_kg(self) -> float:
        """Nothing, once only crumbs are."""
        left_kg = self.plan.ration_kg - self.ledger.real.drawn_kg
        return left_kg if left_kg > _CRUMBS * self.plan.ration_kg else 0.0


def make_current(
    plan: Plan,
    db: Db,
    config: Path | None = None,
    *,
    upload: bool = True,
    again: bool = False,
    rest: bool = False,
    replacing: bool = False,
    accept_stale: bool = False,
    progress: Progress = silent,
    turn: AbstractContextManager[Any] = nullcontext(),  # noqa: B008
) -> ActivationResult:
    """If `edge.feeding.preflight.rules` objects, or anything fails, the plan that was current still is.

    The choices are those of `crabmap use-plan`. The work waits for `turn`, and a stop holds from before that.
    """
    if again and rest:
        raise CrabmapError(Code.OPTION_INVALID, tr("give --rest or --again, but not both"))
    store = boat_store(db)
    folder = FeedingFolder(store)
    config = find_settings(config, store)
    settings = load_settings(config) if config else None
    status = _status(store, config)
    lapse_h = (settings.feeder if settings else FeederSettings()).lapse_h
    with (
        folder.pending() as pending,
        turn,
        _taking_turns(scratch_place(store.parent)),
        open_preflight(store, settings, status["running"], progress) as ask_preflight,
    ):
        boat = _boat_state(ask_preflight, upload)
        now_s = boat.utc_s or time.time()  # the system's clock may be wrong
        latest = latest_feeding(store, now_s, lapse_h)
        here = latest if latest and same_water(latest.plan.water, plan.water) else None
        resumed = here if here and not again and _is_under_way(here, plan) else None
        account = resumed.ledger.real if resumed else _rest_of(here, plan) if rest else FeedAccount()

        situation = replace(_situation(plan, store, latest, now_s, lapse_h), boat=boat)
        situation = replace(situation, baiting=settings.baiting if settings else None)
        first = 1
        if upload and boat.has_autopilot:
            first, situation = _joining(situation, account)
        chosen = {"again": again, "rest": rest or resumed, "accept_stale": accept_stale}
        chosen["replace"] = replacing or (here and (again or rest))
        require_clearance(situation, [name for name, given in chosen.items() if given])

        pending.check()
        uploaded = {}
        if situation.steers_to_m is not None:
            assert ask_preflight
            uploaded = ask_preflight({"ask": "upload", "plan": plan.to_json(), "first": first})
        pending.check()
        if resumed:
            feeding = resumed.feeding
        else:
            feeding = _begin(plan, store, settings, Ledger(since_s=boat.utc_s, real=account, dry_run=FeedAccount()))
        pending.make_current(feeding)

    mode = settings.feeder.mode if settings else None
    if status["running"]:
        mode = status["feeding"]["mode"] if status.get("feeding") else "off"
    return ActivationResult(
        feeding.id,
        mode,
        resumed=bool(account.drawn_kg),
        left_kg=plan.ration_kg - account.drawn_kg,
        replaced=latest.plan if latest and latest.is_current and latest.left_kg and latest.plan.id != plan.id else None,
        uploaded_items=uploaded.get("items"),
        fenced=uploaded.get("fenced", False),
        saved_fence=uploaded.get("saved_fence"),
        advice=tuple(Problem(Code(code), text) for code, text in uploaded.get("advice", ())),
    )


def drop_current(db: Db) -> bool:
    """A running feeder stops. Returns whether a plan was current, or on its way to that."""
    return FeedingFolder(boat_store(db)).drop()


def current(db: Db) -> Feeding | None:
    """It may have lapsed or been spent, which the loop's status tells."""
    found = FeedingFolder(boat_store(db)).current()
    return found.feeding if found else None


def latest_feeding(db: Db, now_s: float = 0.0, lapse_h: float = 0.0) -> LatestFeeding | None:
    """Even if it has been dropped. With no time given, even if it has lapsed."""
    folder = FeedingFolder(boat_store(db))
    try:
        if not (found := folder.latest()) or (ledger := folder.ledger(found.feeding)).has_lapsed(now_s, lapse_h):
            return None
        return LatestFeeding(found.feeding, Plan.from_json(found.feeding.plan), ledger, bool(folder.stamp()))
    except CrabmapError:  # a new feeding is the remedy, and the store still tells what was fed
        return None


def _is_under_way(latest: LatestFeeding, plan: Plan) -> bool:
    is_same = (latest.plan.id, latest.plan.legs) == (plan.id, plan.legs)
    return bool(is_same and latest.ledger.real.drawn_kg and latest.left_kg)


def _rest_of(latest: LatestFeeding | None, plan: Plan) -> FeedAccount:
    if not latest:
        raise CrabmapError(
            Code.NOTHING_LEFT,
            tr(
                "the last feeding of this boat was not a recent one of {pond_name}, so it has no rest",
                pond_name=plan.pond_name,
            ),
        )
    if (fed_kg := latest.ledger.real.drawn_kg) > (1 - _CRUMBS) * plan.ration_kg:
        raise CrabmapError(
            Code.NOTHING_LEFT,
            tr(
                "nothing is left of {ration_kg:g} kg, as {pond_name} has had {fed_kg:.1f} kg",
                ration_kg=plan.ration_kg,
                pond_name=plan.pond_name,
                fed_kg=fed_kg,
            ),
        )
    return carried_over(latest.plan, latest.ledger.real, plan)


def _situation(plan: Plan, store: Path, latest: LatestFeeding | None, now_s: float, lapse_h: float) -> PreflightContext:
    """The ledger knows the latest feeding best, since the store may not have all of its rows yet."""
    feedings = {}
    situation = PreflightContext(plan, now_s=now_s)
    if store.exists() and store.stat().st_size:
        with reading(store) as connection:
            situation = replace(situation, ponds=list_ponds(connection), former_waters=former_waters(connection))
            for each in list_feedings(connection):
                if each.last_fed_s and now_s - each.last_fed_s < lapse_h * 3600:
                    feedings[each.id] = PastFeeding(Plan.from_json(read_feeding(connection, each.id).plan), each.fed_kg)
    if latest:
        fed_kg = latest.ledger.real.drawn_kg
        dry_kg = latest.ledger.dry_run.drawn_kg
        feedings[latest.feeding.id] = PastFeeding(latest.plan, fed_kg, latest.is_current, max(fed_kg, dry_kg))
    return replace(situation, feedings=list(feedings.values()))


def _joining(situation: PreflightContext, account: FeedAccount) -> tuple[int, PreflightContext]:
    """The item to begin at: the last before the feed that is left, of those to which the boat has a clear way."""
    mission = Mission(situation.plan)
    unfed_m = first_unfed_m(situation.plan, account)
    for seq in range(len(mission.items) - 1, 1, -1):
        if mission.items[seq].command == NAV_WAYPOINT and mission.along_m[seq] <= unfed_m:
            joined = replace(situation, steers_to_m=mission.along_m[seq])
            if not boat_elsewhere(joined):
                return seq, joined
    return 1, replace(situation, steers_to_m=0.0)


def _begin(plan: Plan, store: Path, settings: Settings | None, ledger: Ledger) -> Feeding:
    with writing(store) as connection:
        stored_s = later_than_all(connection, schema.feeding, ledger.since_s)
        boat = settings.boat.name if settings else ""
        feeding = Feeding(str(uuid.uuid4()), stored_s, boat, plan.pond_name, plan.ration_kg, plan.to_json())
        add_feeding(connection, feeding)
        FeedingFolder(store).keep(feeding, ledger)
    return feeding


def _boat_state(ask_preflight: AskPreflight | None, to_upload: bool) -> BoatState:
    return BoatState(**ask_preflight({"ask": "boat", "to_upload": to_upload})) if ask_preflight else BoatState()


def _status(store: Path, config: Path | None) -> dict[str, Any]:
    status = ask_status(store)
    if status.get("starting"):
        raise CrabmapError(Code.LOOP_STARTING, tr("crabmap is just starting; try again in a few seconds"))
    if config and not status["running"] and ask_status(config)["running"]:
        raise CrabmapError(
            Code.OPTION_INVALID,
            tr(
                "the loop that runs with {config} does not use {store}; give its store as --db",
                config=config,
                store=store,
            ),
        )
    return status


@contextmanager
def _taking_turns(folder: Path) -> Iterator[None]:
    """Or else one caller's mission could end up with another's plan."""
    import fcntl  # Windows has none

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
