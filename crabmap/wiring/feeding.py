"""Joining the settings, the running loop and `edge.feeding.activation`."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from crabcore.translation import tr
from crabmap.settings import Settings, find_settings, load_settings
from crabmap.wiring.boat import boat_store, open_preflight, started_loop
from edge.feeding.activation import ActivationChoices, ActivationResult, BoatProfile, activate, activation_lock
from edge.feeding.latest import LatestFeeding, read_latest
from edge.feeding.ledger import FeedingFolder
from edge.ipc.client import ask_status
from edge.ipc.status import LoopStatus
from firmware_bridge.feeder.settings import FeederSettings
from maps.baiting.plan import Plan
from maps.records import Feeding
from maps.store.location import Db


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
    """Make a plan current for one feeding. If a preflight rule objects, or anything fails, the old one stays.

    The choices are those of `crabmap use-plan`. The work waits for `turn`, and a stop holds from before that.
    """
    choices = ActivationChoices(upload=upload, again=again, rest=rest, replacing=replacing, accept_stale=accept_stale)
    store = boat_store(db)
    config = find_settings(config, store)
    settings = load_settings(config) if config else None
    status = started_loop(store)
    if config and not status and ask_status(config).running:
        message = tr(
            "the loop that runs with {config} does not use {store}; give its store as --db", config=config, store=store
        )
        raise CrabmapError(Code.OPTION_INVALID, message)
    with (
        FeedingFolder(store).pending() as token,
        turn,
        activation_lock(store),
        open_preflight(store, settings, status is not None, progress) as ask,
    ):
        return activate(plan, _profile(store, settings, status), choices, token, ask)


def drop_current(db: Db) -> bool:
    """Leave no plan current, which stops a running feeder. Returns whether one was current, or on its way to that."""
    return FeedingFolder(boat_store(db)).drop()


def current(db: Db) -> Feeding | None:
    """The current feeding. It may have lapsed or been spent, which the loop's status tells."""
    found = FeedingFolder(boat_store(db)).current()
    return found.feeding if found else None


def current_stamp(db: Db) -> tuple[int, int] | None:
    """A cheap value that changes whenever a plan is made current. None if no plan is."""
    return FeedingFolder(boat_store(db)).stamp()


def latest_feeding(db: Db, now_s: float = 0.0, lapse_h: float = 0.0) -> LatestFeeding | None:
    """The last feeding that was made current, even if dropped. With no time given, even if it has lapsed."""
    return read_latest(FeedingFolder(boat_store(db)), now_s, lapse_h)


def _profile(store: Path, settings: Settings | None, status: LoopStatus | None) -> BoatProfile:
    mode = settings.feeder.mode if settings else None
    if status:
        mode = status.feeding.mode if status.feeding else "off"
    if settings:
        return BoatProfile(store, settings.boat.name, settings.baiting, settings.feeder.lapse_h, mode)
    return BoatProfile(store, name="", baiting=None, lapse_h=FeederSettings().lapse_h, mode=mode)
