"""One feeding, and everything that pauses it. It has no thread and no device."""

import math

import shapely

from crabcore.translation import tr
from edge.feeding.ledger import CurrentPlan, FeedingFolder
from edge.feeding.meter import FeedMeter
from edge.feeding.states import FeedingState, MissedFeedCause
from edge.nav.estimator import REST_M_S, NavEstimator, NavState
from firmware_bridge.feeder import HOLD_S, RENEW_S
from firmware_bridge.feeder.settings import FeederSettings
from firmware_bridge.mavlink.autopilot import HEARTBEAT_GOOD_FOR_S, AutopilotState
from maps.baiting.missions import Mission
from maps.baiting.plan import Plan
from maps.baiting.route_matcher import Dose
from maps.baiting.settings import BaitingSettings

_REST_S = 1.0
_DRAW_AHEAD_S = 2.0
"""At the highest rate. A power cut forfeits at most this and one command."""
_START_SPAN_M = (0.0, 6.0)
_TOO_FAST_FACTOR = 1.1
_CAUSES = {
    FeedingState.FAULT: MissedFeedCause.FAULT,
    FeedingState.NO_FIX: MissedFeedCause.NO_FIX,
    FeedingState.AWAITING_REST: MissedFeedCause.STOPPED,
    FeedingState.NOT_IN_AUTO: MissedFeedCause.NOT_IN_AUTO,
}
_CATCH_UP_S = 10.0


class FeedingSession:
    """The feeding of one current plan: from the boat's place to a rate, with the ledger kept ahead of it."""

    def __init__(
        self, folder: FeedingFolder, current: CurrentPlan, feeder: FeederSettings, baiting: BaitingSettings
    ) -> None:
        self.feeding = current.feeding
        self._activation_id = current.turn
        self._folder = folder
        self._plan = Plan.from_json(self.feeding.plan, tr("the current plan"))
        self._ledger = folder.ledger(self.feeding)
        self._account = self._ledger.real if feeder.mode == "on" else self._ledger.dry_run
        self._saved_ledger = self._ledger.model_copy(deep=True)
        self.fed_kg = self._account.drawn_kg
        # A plan that is made current again is driven again, and a restart carries on where it was.
        is_restart = self._account.rested_in_turn == self._activation_id
        self.dose = Dose(0.0, None, self._account.along_m if is_restart else 0.0)
        self._lapse_h = feeder.lapse_h
        self._delay_s = baiting.delay_s
        rates_kg_per_min = baiting.min_kg_per_min, baiting.max_kg_per_min
        self.meter = FeedMeter(
            self._plan, rates_kg_per_min, baiting.min_pulse_s, self._account.fed_m, self.dose.along_m
        )
        self._max_kg_per_s = baiting.max_kg_per_min / 60
        self._at_rest_since_s = math.inf
        self._mission = Mission(self._plan)
        self._open_water = self._plan.pond.open_water
        self._pause_cause = MissedFeedCause.STOPPED if self.dose.along_m else MissedFeedCause.OFF_ROUTE
        """Why feeding last paused."""
        self._resumed_s = math.inf
        """When it went on again, or infinity while it is paused."""
        shapely.prepare(self._open_water)

    def decide(self, nav: NavEstimator, now_s: float, running: bool, feeder_ok: bool) -> tuple[FeedingState, float]:
        """Return the state, and the kilograms a second to command. Raise if the ledger cannot be written."""
        nav_state = nav.nav_state(now_s)
        utc_s = nav.utc_s(now_s)
        if utc_s is not None:
            self._ledger.since_s = min(utc_s, self._ledger.since_s or math.inf)
        self._note_rest(nav_state, now_s)
        is_moving = nav_state is not None and nav_state.speed_m_s >= REST_M_S
        if nav_state and is_moving:
            self.dose = self._match_route(nav_state, nav.autopilot)
        state = self._stop_reason(nav, nav_state, now_s, feeder_ok)
        kg_per_s = 0.0
        if state in _CAUSES and (self.meter.has_begun or is_moving):
            self._pause_cause = _CAUSES[state]
            self._resumed_s = math.inf
        if nav.autopilot.has_ended_mission and self.meter.has_begun:
            self.meter.end(self._pause_cause if self._resumed_s == math.inf else MissedFeedCause.OFF_ROUTE)
        if nav_state and not state:
            lead_m = nav_state.speed_m_s * (self._delay_s + self.meter.smoothing_s)
            self.meter.reach(self.dose.along_m, lead_m, self._missed_cause(nav_state, now_s))
            kg_per_s = self.meter.kg_per_s(running, lead_m)
        if kg_per_s and self.fed_kg + kg_per_s * HOLD_S > self._account.drawn_kg:
            self._draw(kg_per_s * HOLD_S + self._max_kg_per_s * _DRAW_AHEAD_S)
        self._save_ledger()
        if state is None:
            state = FeedingState.FEEDING if kg_per_s else FeedingState.NOTHING_DUE
        return state, kg_per_s

    def pay(self, kg: float) -> None:
        """Count feed that has been commanded."""
        self.fed_kg += kg
        self.meter.pay(kg)

    def finish(self) -> None:
        """Give back what was drawn and not commanded."""
        if self.fed_kg != self._account.drawn_kg:
            self._draw(0.0)
            self._save_ledger()

    def _match_route(self, nav_state: NavState, autopilot: AutopilotState) -> Dose:
        """A route often passes its own start, so the autopilot's item says which pass this is."""
        likely_m = None if self.meter.has_begun else _START_SPAN_M
        seq = autopilot.current_item
        if autopilot.is_on_mission and seq is not None:
            if seq <= 1:  # it is still on its way to the start
                return Dose(0.0, None, 0.0)
            count = len(self._mission.items)
            if seq < count and autopilot.item_count in (None, count):
                likely_m = self._mission.span_m(seq)
        return self._plan.dose_at(*nav_state.lat_lon(), nav_state.course_deg, self.dose, likely_m)

    def _missed_cause(self, nav_state: NavState, now_s: float) -> MissedFeedCause:
        """Note that feeding goes on, and return the cause of any feed that is missed now."""
        self._resumed_s = min(self._resumed_s, now_s)
        if self._resumed_s < now_s:
            planned_m_s = self._plan.legs[self.dose.leg or 0].speed_m_s
            if nav_state.speed_m_s > _TOO_FAST_FACTOR * planned_m_s:
                return MissedFeedCause.TOO_FAST
        return self._pause_cause if now_s - self._resumed_s < _CATCH_UP_S else MissedFeedCause.OFF_ROUTE

    def _note_rest(self, nav_state: NavState | None, now_s: float) -> None:
        """A plan that arrives while the boat is moving must not start the feeder."""
        if nav_state is None or nav_state.speed_m_s >= REST_M_S:
            self._at_rest_since_s = math.inf
            return
        self._at_rest_since_s = min(self._at_rest_since_s, now_s)
        if now_s - self._at_rest_since_s >= _REST_S:
            self._account.rested_in_turn = self._activation_id

    def _stop_reason(
        self, nav: NavEstimator, nav_state: NavState | None, now_s: float, feeder_ok: bool
    ) -> FeedingState | None:
        autopilot = nav.autopilot
        if self._ledger.has_lapsed(nav.utc_s(now_s) or 0, self._lapse_h):
            return FeedingState.LAPSED
        if self.fed_kg + self._max_kg_per_s * RENEW_S > self._plan.ration_kg:
            return FeedingState.SPENT
        if not feeder_ok:
            return FeedingState.FAULT
        if nav_state is None:
            return FeedingState.NO_FIX
        if nav_state.speed_m_s < REST_M_S:
            return FeedingState.AT_REST
        if self._account.rested_in_turn != self._activation_id:
            return FeedingState.AWAITING_REST
        has_heartbeat = now_s - autopilot.heartbeat_s < HEARTBEAT_GOOD_FOR_S
        if autopilot.is_present and not (autopilot.is_on_mission and has_heartbeat):
            return FeedingState.NOT_IN_AUTO
        for ahead_s in (0, self._delay_s):
            lat, lon = nav_state.lat_lon(ahead_s)
            if not shapely.contains_xy(self._open_water, lon, lat):
                return FeedingState.OUTSIDE_POND
        return FeedingState.OFF_ROUTE if self.dose.leg is None else None

    def _draw(self, ahead_kg: float) -> None:
        """Set the account to what has been commanded, and `ahead_kg` more."""
        account = self._account
        account.drawn_kg = self.fed_kg + ahead_kg
        account.fed_m = self.meter.fed_m
        account.along_m = self.dose.along_m

    def _save_ledger(self) -> None:
        """A write that fails is tried again at the next call, and nothing is commanded until it succeeds."""
        if self._ledger != self._saved_ledger:
            self._folder.save_ledger(self.feeding, self._ledger)
            self._saved_ledger = self._ledger.model_copy(deep=True)
