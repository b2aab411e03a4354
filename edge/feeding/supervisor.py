"""Watching over the current plan, whether the feeder is on or not."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import shapely

from crabcore.errors import CrabmapError, Problem
from crabcore.translation import tr
from edge.feeding.ledger import FeedingFolder, Ledger
from edge.feeding.preflight.rules import PreflightContext, objection
from edge.nav.estimator import NavEstimator
from firmware_bridge.link import Link
from firmware_bridge.mavlink.autopilot import HEARTBEAT_GOOD_FOR_S
from maps.baiting.missions import Mission
from maps.baiting.plan import Plan
from maps.baiting.settings import BaitingSettings
from maps.store.database import reading_unchecked
from maps.store.ponds import former_waters, list_ponds, pond_edit_count

_TICK_S = 0.1
_PONDS_EVERY_S = 0.5
_LOCK_WAIT_S = 0.1
_ON_ROUTE_M = 10.0
_RESEND_EVERY_S = 0.35
"""Rover plans badly if its speed is set over three times a second."""
_RESEND_FOR_S = 2.0

log = logging.getLogger(__name__)


class PlanSupervisor:
    """A watchdog over the current plan.

    It applies the preflight rules again when a pond changes, and holds the autopilot to the plan's speeds.
    Its thread is not the feeder's, since it reads the store and waits for the autopilot.
    """

    def __init__(
        self,
        link: Link,
        baiting: BaitingSettings,
        lapse_h: float,
        store: Path,
        now: Callable[[], float] = time.monotonic,
    ) -> None:
        self.objection: Problem | None = None
        """Why the current plan may not be run. It stands until a plan is made current again."""
        self._link = link
        self._baiting = baiting
        self._store = store
        self._now = now
        self._subscription = link.subscribe()
        self._nav = NavEstimator()
        self._folder = FeedingFolder(store)
        self._autopilot = self._nav.autopilot
        self._lapse_h = lapse_h
        self._ledger: Ledger | None = None
        self._stamp: object = None
        self._plan: Plan | None = None
        self._mission: Mission | None = None
        self._pond_edits: int | None = None
        self._current_item: int | None = None
        self._withdrawn = False
        self._ponds_checked_s = self._item_changed_s = self._speed_sent_s = -math.inf
        self._closing = threading.Event()
        self.thread = threading.Thread(target=self._run, name="supervisor", daemon=True)
        self.tick()  # a pond may have changed while the boat was off

    def tick(self) -> None:
        for chunk in self._subscription.drain():
            self._nav.update(chunk)
        stamp = self._folder.stamp()
        if stamp != self._stamp:
            self._change_plan(stamp)
        utc_s = self._nav.utc_s(self._now())
        if self._ledger and utc_s:
            self._ledger.since_s = self._ledger.since_s or utc_s
            if self._ledger.has_lapsed(utc_s, self._lapse_h):  # the autopilot is then none of its business
                self._plan = None
                self.objection = None
        if not (self._plan and self._mission):
            return
        if not self.objection and self._now() - self._ponds_checked_s >= _PONDS_EVERY_S:
            self._check_ponds(self._plan)
        has_heartbeat = self._now() - self._autopilot.heartbeat_s < HEARTBEAT_GOOD_FOR_S
        has_other_mission = self._autopilot.item_count not in (None, len(self._mission.items))
        if not has_heartbeat or not utc_s or self._withdrawn or has_other_mission:
            return
        if self.objection:
            self._withdraw()
        else:
            self._keep_speed(self._plan, self._mission)

    def close(self) -> None:
        self._closing.set()
        if self.thread.ident:
            self.thread.join(2)
        self._subscription.close()

    def _run(self) -> None:
        while not self._closing.wait(_TICK_S):
            self.tick()

    def _change_plan(self, stamp: object) -> None:
        self._stamp = stamp
        self._plan = None
        self._mission = None
        self._pond_edits = None
        self._withdrawn = False
        self._ponds_checked_s = -math.inf
        self._ledger = None
        found = None
        with suppress(CrabmapError):  # the feeder's thread reports a damaged plan
            if current := self._folder.current():
                self._plan = Plan.from_json(current.feeding.plan)
                self._ledger = self._folder.ledger(current.feeding)
                self._mission = Mission(self._plan)  # last, since nothing is supervised without it
                found = objection(PreflightContext(self._plan, self._baiting), under_way=True)
        self.objection = found

    def _check_ponds(self, plan: Plan) -> None:
        self._ponds_checked_s = self._now()
        try:
            with reading_unchecked(self._store, _LOCK_WAIT_S) as connection:
                edits = pond_edit_count(connection)
                if edits == self._pond_edits:
                    return
                context = PreflightContext(plan, self._baiting, list_ponds(connection), former_waters(connection))
        except CrabmapError:  # locked or away, so no pond has changed yet
            return
        self.objection = objection(context, under_way=True)
        self._pond_edits = edits

    def _withdraw(self) -> None:
        from firmware_bridge.mavlink.client import autopilot_client
        from firmware_bridge.mavlink.mission import withdraw

        assert self.objection
        try:
            with autopilot_client(self._link, self._autopilot) as client:
                if self._folder.stamp() != self._stamp:  # another plan's mission has gone up meanwhile
                    return
                withdraw(client)
        except CrabmapError as error:
            log.info(tr("the mission could not be taken from the autopilot: {error}", error=error))
            return
        self._withdrawn = True
        message = tr("the mission was withdrawn, as {objection}", objection=self.objection)
        self.objection = Problem(self.objection.code, message)

    def _keep_speed(self, plan: Plan, mission: Mission) -> None:
        """Rover goes back to WP_SPEED whenever it enters Auto, and a jump to an item passes over a speed."""
        from firmware_bridge.mavlink.mission import speed_command

        now_s = self._now()
        seq = self._autopilot.current_item if self._autopilot.is_on_mission else None
        if seq != self._current_item:
            self._current_item = seq
            self._item_changed_s = now_s
        due = now_s - self._item_changed_s < _RESEND_FOR_S and now_s - self._speed_sent_s >= _RESEND_EVERY_S
        if due and seq is not None and seq < len(mission.items) and self._is_on_this_mission(plan, mission.span_m(seq)):
            self._speed_sent_s = now_s
            self._link.send(speed_command(mission.speeds_m_s[seq]))

    def _is_on_this_mission(self, plan: Plan, span_m: tuple[float, float]) -> bool:
        """An autopilot that does not give its mission's length may have another's, unless it is on this route."""
        if self._autopilot.item_count:
            return True
        nav_state = self._nav.nav_state(self._now())
        part_m = shapely.LineString(plan.points_at_m(np.arange(*span_m)))
        if nav_state is None:
            return False
        boat_m = shapely.Point(plan.pond.plane.east_north_m(*nav_state.lat_lon()))
        return bool(part_m.dwithin(boat_m, _ON_ROUTE_M))
