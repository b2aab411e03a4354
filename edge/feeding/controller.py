"""Joining the fixes, the current plan and the feeder. It has a thread of its own, so no detector can delay a stop."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from crabcore.codes import Code
from crabcore.errors import CrabmapError, Problem
from crabcore.files import os_error_cause
from crabcore.translation import join_messages, tr
from edge.feeding.ledger import FeedingFolder
from edge.feeding.session import FeedingSession
from edge.feeding.states import CAUSES, FeedingState
from edge.ipc.status import FeedingStatus
from edge.nav.estimator import NavEstimator
from firmware_bridge.feeder import HOLD_S, RENEW_S, Feeder
from firmware_bridge.feeder.settings import FeederSettings
from firmware_bridge.link import LinkSubscription
from maps.baiting.settings import BaitingSettings
from maps.records import FeedRecord
from maps.store.feeding import FeedLog
from maps.store.writer import StoreWriter

UNCALIBRATED = Problem(Code.FEEDER_UNCALIBRATED, tr("it has no calibration; run `crabmap calibrate-feeder`"))
_ROW_S = 1.0
_SLOW_DECISION_S = 0.3
_NOTABLE_SHORTFALL = 0.02
_ROUTINE_STATES = {FeedingState.FEEDING, FeedingState.NOTHING_DUE, FeedingState.OFF_ROUTE, FeedingState.AT_REST}
"""A change from one of these to another is not logged."""

log = logging.getLogger(__name__)


class FeedController:
    """The thread that commands the feeder. `objection` says why the current plan may not be run, if it may not."""

    def __init__(
        self,
        settings: FeederSettings,
        baiting: BaitingSettings,
        feeder: Feeder,
        subscription: LinkSubscription,
        store: Path,
        objection: Callable[[], Problem | None],
        now: Callable[[], float] = time.monotonic,
    ) -> None:
        self.state = FeedingState.NO_PLAN
        self.store_writer = StoreWriter()
        self._settings = settings
        self._baiting = baiting
        self._feeder = feeder
        self._subscription = subscription
        self._now = now
        self._store = store
        self._folder = FeedingFolder(store)
        self._nav = NavEstimator()
        self._objection = objection
        self._stamp: object = None
        self._session: FeedingSession | None = None
        self._log: FeedLog | None = None
        self._row: FeedRecord | None = None
        self._kg_per_s = 0.0
        self._commanded_s = now()
        self._settled_s = self._commanded_s
        self._fault: Problem | None = None
        """What is wrong with the plan or its ledger."""
        self._closing = threading.Event()
        self.thread = threading.Thread(target=self._run, name="feeding", daemon=True)

    @property
    def problems(self) -> dict[str, Problem | None]:
        """The problems of the feeder and of the feeding, by their parts' names in the status."""
        return {"feeder": self._feeder_problem, "feeding": self._fault or self._missed_feed_problem()}

    def status(self) -> FeedingStatus:
        session = self._session
        missed_kg = session.meter.missed_kg if session else {}
        return FeedingStatus(
            mode=self._settings.mode,
            state=self.state.value,
            feeding_id=session.feeding.id if session else None,
            pond=session.feeding.pond if session else None,
            ration_kg=session.feeding.ration_kg if session else None,
            fed_kg=round(session.fed_kg, 3) if session else 0.0,
            missed_kg={cause.value: round(kg, 3) for cause, kg in missed_kg.items() if round(kg, 3)},
            kg_per_min=round(self._kg_per_s * 60, 2),
        )

    def tick(self) -> None:
        """Decide on a rate, and command it. This must happen every `RENEW_S`."""
        self._settle()
        stamp = self._folder.stamp()
        if stamp != self._stamp:
            self._change_plan(stamp)
        for chunk in self._subscription.drain():
            self._nav.update(chunk)
        state, kg_per_s = self._decide()
        if state is not self.state and not {state, self.state} <= _ROUTINE_STATES:
            log.info(tr("feeding: {state}", state=state.value))
        self.state = state
        self._command(kg_per_s)

    def close(self) -> None:
        self._closing.set()
        if self.thread.ident:
            self.thread.join(5)
        if not self.thread.is_alive():
            self._change_plan(None)
            self._feeder.close()
        self.store_writer.close()

    @property
    def _feeder_problem(self) -> Problem | None:
        uncalibrated = self._settings.mode == "on" and not self._settings.calibration
        return self._feeder.problem or (UNCALIBRATED if uncalibrated else None)

    def _missed_feed_problem(self) -> Problem | None:
        session = self._session
        if not session:
            return None
        missed_kg = session.meter.missed_kg
        if sum(missed_kg.values()) <= _NOTABLE_SHORTFALL * session.feeding.ration_kg:
            return None
        amounts = [
            tr("{kg:.2f} kg as {cause}", kg=kg, cause=CAUSES[cause]) for cause, kg in missed_kg.items() if kg > 0.005
        ]
        listed = join_messages(tr(", and "), amounts)
        message = tr("feed was missed: {amounts}; `crabmap use-plan` gives the rest", amounts=listed)
        return Problem(Code.FEED_MISSED, message)

    def _run(self) -> None:
        try:
            while not self._closing.wait(max(self._commanded_s + RENEW_S - self._now(), 0.01)):
                self.tick()
        finally:
            self._feeder.hold(0)

    def _decide(self) -> tuple[FeedingState, float]:
        if not self._session:
            state = FeedingState.FAULT if self._fault else FeedingState.NO_PLAN
            return state, 0.0
        began_s = self._now()
        sound = not (self._feeder_problem or self._objection())
        try:
            state, kg_per_s = self._session.decide(self._nav, began_s, self._kg_per_s > 0, sound)
        except (CrabmapError, OSError) as error:
            cause = os_error_cause(error) if isinstance(error, OSError) else error
            message = tr("what is fed cannot be noted: {cause}; free some space", cause=cause)
            self._fault = Problem(Code.RATION_UNKEPT, message)
            return FeedingState.FAULT, 0.0
        self._fault = None
        if self._now() - began_s >= _SLOW_DECISION_S:  # after a slow disk, the decision is out of date
            return state, 0.0
        return state, kg_per_s

    def _command(self, kg_per_s: float) -> None:
        self._settle()
        was_kg_per_s = self._kg_per_s
        level = 0.0
        if kg_per_s and self._settings.calibration:
            level = self._settings.level_for(kg_per_s * 60)
        self._feeder.hold(level)
        self._kg_per_s = 0.0 if self._feeder.problem else kg_per_s
        if self._feeder.problem:  # it may not have heard the stop, and what may have gone counts as gone
            self._count(max(was_kg_per_s, kg_per_s) * HOLD_S, HOLD_S)
        self._commanded_s = self._settled_s
        self._update_row()

    def _settle(self) -> None:
        """Count what the last command has given since the last call."""
        now_s = self._now()
        end_s = min(now_s, self._commanded_s + HOLD_S)
        run_s = max(end_s - self._settled_s, 0)
        self._settled_s = now_s
        self._count(self._kg_per_s * run_s, run_s)

    def _count(self, kg: float, seconds: float) -> None:
        if kg and self._session:
            self._session.pay(kg)
            if row := self._row:
                self._row = replace(row, kg=row.kg + kg, end_s=row.end_s + seconds)

    def _update_row(self) -> None:
        """Extend, store or begin the row of feed. A row ends after a second, or with the feed."""
        row = self._row
        session = self._session
        nav_state = self._nav.nav_state(self._settled_s)
        place = nav_state.lat_lon(self._baiting.delay_s) if nav_state else None
        if row:
            lat, lon = place or (row.end_lat, row.end_lon)
            leg = session.dose.leg if session and session.dose.leg is not None else row.leg
            row = replace(row, end_lat=lat, end_lon=lon, leg=leg)
            self._row = row
            if self._log and (not self._kg_per_s or row.end_s - row.start_s >= _ROW_S):
                self.store_writer.add_feed(self._log, row)
                self._row = None
        if self._kg_per_s and session and place and not self._row:
            lat, lon = place
            utc_s = self._nav.utc_s(self._settled_s) or 0.0
            is_dry_run = self._settings.mode != "on"
            self._row = FeedRecord(utc_s, utc_s, lat, lon, lat, lon, 0.0, session.dose.leg or 0, is_dry_run)

    def _change_plan(self, stamp: object) -> None:
        """Stop the feeder, end the feeding, and begin the one that is now current. A stamp of None is no plan."""
        self._command(0.0)
        if session := self._session:
            message = tr(
                "feeding {id} ended: {fed_kg:.2f} of {ration_kg:g} kg",
                id=session.feeding.id,
                fed_kg=session.fed_kg,
                ration_kg=session.feeding.ration_kg,
            )
            log.info(message)
            with suppress(CrabmapError, OSError):  # the ledger then stays on the safe side
                session.finish()
        self._stamp = stamp
        self._session = None
        self._fault = None
        try:
            current = self._folder.current() if stamp else None
            if current:
                self._session = FeedingSession(self._folder, current, self._settings, self._baiting)
                self._log = FeedLog(self._store, current.feeding)
                log.info(tr("feeding {id} is current, in mode {mode}", id=current.feeding.id, mode=self._settings.mode))
        except CrabmapError as error:
            self._fault = Problem(Code.PLAN_UNUSABLE, error.problem)
