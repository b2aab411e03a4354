"""What the boat is doing, and the plan that it has. None of it reads the store, or waits for other work."""

import sys
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from functools import lru_cache
from typing import Any

from flask import current_app, g, render_template

from crabcore.errors import CrabmapError
from crabmap.serve.explanations import explain_problem, part_name
from crabmap.serve.plan_state import PlanPhase, PlanState, plan_state
from crabmap.serve.state import AppState, app_state
from crabmap.serve.tonight import ASHORE_M, away_m
from crabmap.wiring import feeding
from edge.feeding.activation import ActivationResult
from edge.feeding.states import FeedingState
from edge.ipc.status import LoopStatus, Status, StoppedStatus
from firmware_bridge.feeder.settings import FeederSettings
from maps.baiting.plan import Plan

_SAME_TAP_S = 5.0


class ActivationLog:
    """A note of the page's last activation, so that a second tap shares the outcome of the first."""

    def __init__(self, state: AppState) -> None:
        self._state = state
        self._lock = threading.Lock()
        self._key: Hashable = None
        self._outcome: Future[ActivationResult] = Future()
        self._stamp: Hashable = None
        self._ended_s = 0.0
        self._carried_kg = 0.0

    def once(self, plan: Plan, choices: Hashable, activate: Callable[[], ActivationResult]) -> ActivationResult:
        """Call `activate`, unless it is at work on the same request, or has just succeeded with it."""
        with self._lock:
            is_repeat = self._key == (plan.id, choices) and (not self._outcome.done() or self._has_just_succeeded())
            if not is_repeat:
                self._key = plan.id, choices
                self._outcome = Future()
            outcome = self._outcome
        if not is_repeat:
            try:
                result = activate()
                self._carried_kg = plan.ration_kg - result.left_kg
                self._stamp = feeding.current_stamp(self._state.db)
                self._ended_s = time.monotonic()
                outcome.set_result(result)
            except Exception as error:
                outcome.set_exception(error)
        return outcome.result()

    @property
    def carried_kg(self) -> float:
        """What the current plan had given when the page made it current."""
        return self._carried_kg if self._is_current() else 0.0

    def _has_just_succeeded(self) -> bool:
        is_recent = time.monotonic() - self._ended_s < _SAME_TAP_S
        return is_recent and not self._outcome.exception() and self._is_current()

    def _is_current(self) -> bool:
        return bool(self._stamp) and self._stamp == feeding.current_stamp(self._state.db)


def activation_log() -> ActivationLog:
    """The log of the app that is handling this request."""
    found: ActivationLog = current_app.extensions["activations"]
    return found


def has_boat() -> bool:
    """Whether the page is on a boat, and not on a computer that has only a store."""
    return app_state().on_boat or recent_status().running


def recent_status() -> Status:
    """However many are watching, the loop is asked at most twice a second, which is as often as it has news."""
    return _cached_status(app_state(), int(2 * time.monotonic()))


def if_started(status: Status) -> LoopStatus | None:
    return status if isinstance(status, LoopStatus) else None


def time_by(loop: LoopStatus | None) -> float:
    """The satellites' time, or else this computer's."""
    return (loop and loop.time_s) or time.time()


def lapse_h() -> float:
    try:
        return app_state().lapse_h()
    except (CrabmapError, OSError):  # the Boat tab says what is wrong with the settings
        return FeederSettings().lapse_h


def boats_plan(status: Status) -> PlanState:
    """The state of the boat's plan."""
    if not _keeps_plans():
        return PlanState(PlanPhase.NONE)
    db = app_state().db
    latest = feeding.latest_feeding(db)
    loop = if_started(status)
    if not latest and feeding.current_stamp(db) and not (loop and loop.feeding and loop.feeding.feeding_id):
        return PlanState(PlanPhase.UNUSABLE)
    has_lapsed = bool(latest and latest.ledger.has_lapsed(time_by(loop), lapse_h()))
    return plan_state(status, latest, has_lapsed, activation_log().carried_kg)


def boats_mark() -> str:
    """Text that changes whenever the boat's plan does."""
    return str(feeding.current_stamp(app_state().db)) if _keeps_plans() else ""


def plan_parts(status: Status) -> dict[str, Any]:
    """The parts of a page that show the boat's plan. Its buttons are apart from its figures, which keep changing."""
    state = boats_plan(status)
    loop = if_started(status)
    faults = []
    if loop and (state.reason is FeedingState.FAULT or state.phase in (PlanPhase.UNUSABLE, PlanPhase.OFF)):
        problems = {part: loop.problems[part] for part in ("plan", "feeder", "feeding") if part in loop.problems}
        faults = [(part_name(part, g.say), explain_problem(each.code, each, g.say)) for part, each in problems.items()]
    mode = loop and (loop.feeding.mode if loop.feeding else "off")
    is_away = loop and loop.fix and state.latest and away_m(state.latest.plan.pond, loop.fix) > ASHORE_M
    return {
        "plan": render_template("feeding.html", state=state, faults=faults, mode=mode),
        "rest": render_template("rest.html", state=state, is_away=is_away),
        "planned": state.can_stop,
    }


def _keeps_plans() -> bool:
    """A laptop can be given a boat's settings too, with any store and on any system."""
    return bool(has_boat() and app_state().path and sys.platform == "linux")


@lru_cache(maxsize=1)
def _cached_status(state: AppState, period: int) -> Status:
    try:
        return state.status()
    except CrabmapError:  # it hangs, and its watchdog is about to restart it
        return StoppedStatus()
