"""One feeding, and everything that pauses it. It has no thread and no device."""

import math

import shapely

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
_START_M = (0.0, 6.0)
_TOO_FAST = 1.1
_CAUSES = {
    FeedingState.FAULT: MissedFeedCause.FAULT,
    FeedingState.NO_FIX: MissedFeedCause.NO_FIX,
    FeedingState.AWAITING_REST: MissedFeedCause.STOPPED,
    FeedingState.NOT_IN_AUTO: MissedFeedCause.NOT_IN_AUTO,
}
_MAKING_UP_S = 10.0


class FeedingSession:
    """The feeding of one current plan: from the boat's place to a rate, with the ledger kept ahead of it."""

    def __init__(
        self, folder: FeedingFolder, current: CurrentPlan, feeder: FeederSettings, baiting: BaitingSettings
    ) -> None:
        self.feeding = current.feeding
        self._turn = current.turn
        self._folder = folder
        self._plan = Plan.from_json(self.feeding.plan, "the current plan")
        self._ledger = folder.ledger(self.feeding)
        self._account = self._ledger.real if feeder.mode == "on" else self._ledger.dry_run
        self._kept = self._ledger.model_copy(deep=True)
        self.fed_kg = self._account.drawn_kg
        # A plan that is made current again is driven again, and a restart carries on where it was.
        self.dose = Dose(0.0, None, self._account.along_m if self._account.rested_in_turn == self._turn else 0.0)
        self._lapse_h = feeder.lapse_h
        self._delay_s = baiting.delay_s
        rates = baiting.min_kg_per_min, baiting.max_kg_per_min
        self.meter = FeedMeter(self._plan, rates, baiting.min_pulse_s, self._account.fed_m, self.dose.along_m)
        self._most_kg_s = rates[1] / 60
        self._moved_s = math.inf
        self._mission = Mission(self._plan)
        self._open_water = self._plan.pond.open_water
        self._paused = MissedFeedCause.STOPPED if self.dose.along_m else MissedFeedCause.OFF_ROUTE, math.inf
        """Why feeding last paused, and when it went on again."""
        shapely.prepare(self._open_water)

    def decide(self, nav: NavEstimator, now_s: float, running: bool, sound: bool) -> tuple[FeedingState, float]:
        """With the kilograms a second to command. `sound` is of the feeder. It raises if the ledger cannot be kept."""
        way = nav.way(now_s)
        utc_s = nav.utc_s(now_s)
        if utc_s is not None:
            self._ledger.since_s = min(utc_s, self._ledger.since_s or math.inf)
        self._note_rest(way, now_s)
        if way and way.speed_m_s >= REST_M_S:
            self.dose = self._placed(way, nav.autopilot)
        state = self._why_stopped(nav, way, now_s, sound)
        kg_per_s = 0.0
        if state in _CAUSES and (self.meter.has_begun or (way and way.speed_m_s >= REST_M_S)):
            self._paused = _CAUSES[state], math.inf
        if nav.autopilot.has_ended_mission and self.meter.has_begun:
            self.meter.end(self._paused[0] if self._paused[1] == math.inf else MissedFeedCause.OFF_ROUTE)
        if way and not state:
            lead_m = way.speed_m_s * (self._delay_s + self.meter.smoothing_s)
            self.meter.reach(self.dose.along_m, lead_m, self._cause(way, now_s))
            kg_per_s = self.meter.kg_per_s(running, lead_m)
        if kg_per_s and self.fed_kg + kg_per_s * HOLD_S > self._account.drawn_kg:
            self._draw(kg_per_s * HOLD_S + self._most_kg_s * _DRAW_AHEAD_S)
        self._keep()
        return state or (FeedingState.FEEDING if kg_per_s else FeedingState.NOTHING_DUE), kg_per_s

    def pay(self, kg: float) -> None:
        self.fed_kg += kg
        self.meter.pay(kg)

    def finish(self) -> None:
        """Give back what was drawn and not commanded."""
        if self.fed_kg != self._account.drawn_kg:
            self._draw(0.0)
            self._keep()

    def _placed(self, way: NavState, autopilot: AutopilotState) -> Dose:
        """A route often passes its own start, so the autopilot's item says which pass this is."""
        likely_m = None if self.meter.has_begun else _START_M
        if autopilot.is_on_mission and (seq := autopilot.item) is not None:
            if seq <= 1:  # it is still on its way to the start
                return Dose(0.0, None, 0.0)
            count = len(self._mission.items)
            if seq < count and autopilot.item_count in (None, count):
                likely_m = self._mission.span_m(seq)
        return self._plan.dose_at(*way.lat_lon(), way.course_deg, self.dose, likely_m)

    def _cause(self, way: NavState, now_s: float) -> MissedFeedCause:
        """Of any feed that is missed now."""
        cause, resumed_s = self._paused
        self._paused = cause, min(resumed_s, now_s)
        if resumed_s < now_s and way.speed_m_s > _TOO_FAST * self._plan.legs[self.dose.leg or 0].speed_m_s:
            return MissedFeedCause.TOO_FAST
        return cause if now_s - resumed_s < _MAKING_UP_S else MissedFeedCause.OFF_ROUTE

    def _note_rest(self, way: NavState | None, now_s: float) -> None:
        """A plan that arrives while the boat is moving must not start the feeder."""
        if way is None or way.speed_m_s >= REST_M_S:
            self._moved_s = math.inf
        elif now_s - (moved_s := min(self._moved_s, now_s)) >= _REST_S:
            self._account.rested_in_turn = self._turn
        else:
            self._moved_s = moved_s

    def _why_stopped(self, nav: NavEstimator, way: NavState | None, now_s: float, sound: bool) -> FeedingState | None:
        autopilot = nav.autopilot
        if self._ledger.has_lapsed(nav.utc_s(now_s) or 0, self._lapse_h):
            return FeedingState.LAPSED
        if self.fed_kg + self._most_kg_s * RENEW_S > self._plan.ration_kg:
            return FeedingState.SPENT
        if not sound:
            return FeedingState.FAULT
        if way is None:
            return FeedingState.NO_FIX
        if way.speed_m_s < REST_M_S:
            return FeedingState.AT_REST
        if self._account.rested_in_turn != self._turn:
            return FeedingState.AWAITING_REST
        if autopilot.is_present and not (autopilot.is_on_mission and now_s - autopilot.heard_s < HEARTBEAT_GOOD_FOR_S):
            return FeedingState.NOT_IN_AUTO
        if not all(
            shapely.contains_xy(self._open_water, *way.lat_lon(ahead_s)[::-1]) for ahead_s in (0, self._delay_s)
        ):
            return FeedingState.OUTSIDE_POND
        return FeedingState.OFF_ROUTE if self.dose.leg is None else None

    def _draw(self, ahead_kg: float) -> None:
        account = self._account
        account.drawn_kg = self.fed_kg + ahead_kg
        account.fed_m = self.meter.fed_m
        account.along_m = self.dose.along_m

    def _keep(self) -> None:
        """A write that fails is tried again at the next call, and nothing is commanded until it succeeds."""
        if self._ledger != self._kept:
            self._folder.keep(self.feeding, self._ledger)
            self._kept = self._ledger.model_copy(deep=True)
