"""Reading the farm and making the offered plans in the background, so that no request waits long for either.

A request that waited would hold one of the server's threads, and enough of those would hold up a stop.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Hashable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import TypeVar

from flask import current_app

from crabcore.errors import CrabmapError
from crabmap.serve.state import AppState
from crabmap.serve.tonight import TonightsRound, dock_for
from edge.feeding.preflight.rules import PreflightContext, boat_elsewhere
from edge.ipc.status import LoopStatus
from edge.nav.estimator import REST_M_S, BoatState
from maps.baiting.plan import Plan
from maps.baiting.planner import plan_pond
from maps.baiting.settings import BaitingSettings
from maps.density.days import survey_day
from maps.ponds.pond import Pond
from maps.store.database import StoreUnavailableError

_ROUND_GOOD_FOR_S = 30.0
"""A command can change the store unseen, and the running loop changes its file every second."""
_PLANS_KEPT = 8
_SAME_PLACE_M = 3.0
_STILL_BY_M = 12.0
_LIVE_STEP_M2 = 25.0
"""The trip under way counts as a new map each time that it has seen this much more bottom."""
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class _Order:
    """All that an offered plan rests on."""

    pond: Pond
    ration_kg: float
    settings: BaitingSettings
    remembered_dock: tuple[float, float] | None
    days: Hashable
    maps: Hashable = field(compare=False)
    dock: tuple[float, float] | None = field(compare=False)
    """These two change as the boat moves, so they are compared only once it has stopped."""


class RoundPreparer:
    """A cache of tonight's round and of the plans on offer, with the threads that fill it."""

    def __init__(self, state: AppState) -> None:
        self._state = state
        self._lock = threading.Lock()
        self._reader = ThreadPoolExecutor(1, "round")
        self._planner = ThreadPoolExecutor(1, "offer")
        self._reading: Future[TonightsRound] | None = None
        self._read: TonightsRound | None = None
        self._read_s = -math.inf
        self._mark: Hashable = None
        self._orders: dict[str, tuple[_Order, Future[Plan]]] = {}
        self._plans: deque[Plan] = deque(maxlen=2 * _PLANS_KEPT)

    def expire(self) -> None:
        """Show nothing more of the round until it has been read again."""
        with self._lock:
            self._forget_round()

    def round(self, mark: Hashable, wait_s: float) -> TonightsRound | None:
        """Tonight's round, or None while it is being read. A new `mark` expires it."""
        with self._lock:
            if mark != self._mark:
                self._mark = mark
                self._forget_round()
            age_s = time.monotonic() - self._read_s
            if not self._reading or (self._reading.done() and age_s > _ROUND_GOOD_FOR_S):
                is_recent = self._reading and age_s < 2 * _ROUND_GOOD_FOR_S and not self._reading.exception()
                self._read = self._reading.result() if self._reading and is_recent else None
                self._reading = self._reader.submit(self._read_round)
                self._read_s = time.monotonic()
            reading, meanwhile = self._reading, self._read
        return _result(reading, 0 if meanwhile else wait_s) or meanwhile

    def plan(self, tonight: TonightsRound, pond: Pond, status: LoopStatus | None, wait_s: float) -> Plan | None:
        """The plan for what is left of a pond's ration, or None while it is being made.

        None is begun while the boat moves, since it could not be used, and its start and map would keep changing.
        """
        order = _order_for(tonight, pond, self._state.baiting(), status)
        moving = is_moving(status)
        with self._lock:
            held, planning = self._orders.get(pond.name, (None, None))
            if not (held and planning and held == order and (moving or _still_suits(held, planning, order))):
                if moving:
                    return None
                planning = self._begin(order, tonight)
        try:
            return _result(planning, wait_s)
        except (StoreUnavailableError, OSError):  # which may pass
            with self._lock:
                self._orders.pop(pond.name, None)
            raise

    def find(self, plan_id: str) -> Plan | None:
        """A plan that was offered lately."""
        return next((plan for plan in list(self._plans) if plan.id == plan_id), None)

    def _forget_round(self) -> None:
        if self._reading:
            self._reading.cancel()
        self._reading = self._read = None

    def _read_round(self) -> TonightsRound:
        return TonightsRound(self._state.farm(), self._state.now_s())

    def _begin(self, order: _Order, tonight: TonightsRound) -> Future[Plan]:
        for name in [order.pond.name, *list(self._orders)[: 1 - _PLANS_KEPT]]:
            if name in self._orders:
                self._orders.pop(name)[1].cancel()
        planning = self._planner.submit(self._make, order, tonight)
        self._orders[order.pond.name] = order, planning
        return planning

    def _make(self, order: _Order, tonight: TonightsRound) -> Plan:
        with self._state.working():
            plan = plan_pond(
                self._state.db,
                order.pond.name,
                order.ration_kg,
                order.settings,
                dock=order.dock,
                now_s=tonight.now_s,
                index=tonight.farm.index,
            )
        self._plans.append(plan)
        return plan


def round_preparer() -> RoundPreparer:
    """The preparer of the app that is handling this request."""
    found: RoundPreparer = current_app.extensions["round"]
    return found


def is_moving(status: LoopStatus | None) -> bool:
    return bool(status and status.fix and (status.fix.speed_m_s or 0) >= REST_M_S)


def _result(future: Future[_Result], wait_s: float) -> _Result | None:
    wait([future], wait_s)
    return future.result() if future.done() and not future.cancelled() else None


def _order_for(tonight: TonightsRound, pond: Pond, settings: BaitingSettings, status: LoopStatus | None) -> _Order:
    index = tonight.farm.index
    ration = tonight.ration(pond)
    maps = []
    for reel, day, crabs, area_m2 in index.visits_in(pond)[["reel", "day", "crabs", "area_m2"]].tolist():
        survey_id = index.reels[reel].survey_id
        is_live = status and survey_id == status.survey_id
        if seen := area_m2 // _LIVE_STEP_M2 if is_live else area_m2:
            maps.append((survey_id, day, seen, 0 if is_live else crabs))
    return _Order(
        pond=pond,
        ration_kg=ration.left_kg or 0.0,
        settings=settings,
        remembered_dock=tonight.farm.docks.get(pond.name),
        days=(ration.day, survey_day(tonight.now_s, pond.water.bounds[0])),
        maps=tuple(maps),
        dock=dock_for(tonight.farm, pond, status.fix if status else None),
    )


def _still_suits(held: _Order, planning: Future[Plan], order: _Order) -> bool:
    """A moored boat swings and its fix wanders. The plan stands while its start is near and the way there is clear."""
    if held.maps != order.maps:
        return False
    if not held.dock or not order.dock:
        return not order.dock
    moved_m = math.dist(*(order.pond.plane.east_north_m(*each.dock) for each in (held, order) if each.dock))
    if moved_m <= _SAME_PLACE_M:
        return True
    try:
        plan = _result(planning, 0)
    except (CrabmapError, OSError):
        return False
    if moved_m > _STILL_BY_M:
        return False
    return not plan or not boat_elsewhere(PreflightContext(plan, boat=BoatState(place=order.dock), steers_to_m=0.0))
