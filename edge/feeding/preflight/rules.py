"""May this boat run this plan? Every rule is here, and each is a pure function of what is known."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import shapely

from crabcore.codes import Code
from crabcore.errors import CrabmapError, Problem
from crabcore.translation import Message, tr
from edge.nav.estimator import BoatState
from maps.baiting.missions import Mission
from maps.baiting.plan import Plan
from maps.baiting.settings import BaitingSettings
from maps.density.days import survey_day
from maps.ponds.pond import Pond, same_water

_DAY_S = 86_400
_PLAN_KEEPS_DAYS = 2
_FORMER_MAP_AGE_DAYS = 7
"""The limit that goes with a plan which follows its map wholly, and names no other."""
_ROUNDING = 1.001
_SLACK_M = 0.05
_MOORED_M = 2.0
"""A boat at the bank can seem to be this far ashore."""
_CASTING_OFF_M = 8.0
_APPROACH_ROOM_M = 1.0
_UNFINISHED_SHARE = 0.1


@dataclass(frozen=True)
class PastFeeding:
    """A feeding of the last few hours, or the current one."""

    plan: Plan
    fed_kg: float
    is_current: bool = False
    run_kg: float = 0.0
    """What has been commanded, in earnest or in a dry run."""


@dataclass(frozen=True)
class PreflightContext:
    """A plan, and all that bears on whether the boat may run it.

    What is not known is left out, and no rule then objects on its account.
    """

    plan: Plan
    baiting: BaitingSettings | None = None
    """The boat's own."""
    ponds: Sequence[Pond] = ()
    former_waters: Sequence[shapely.Geometry] = ()
    now_s: float | None = None
    feedings: Sequence[PastFeeding] = ()
    boat: BoatState = field(default_factory=BoatState)
    steers_to_m: float | None = None
    """How far along the route the autopilot will first head for, if it is to get the mission."""

    @property
    def margin_m(self) -> float:
        return float(self.boat_setting("bank_margin_m") or self.plan.settings.bank_margin_m)

    def boat_setting(self, key: str) -> float | None:
        """Return a setting of the boat's, if its file gives one."""
        return getattr(self.baiting, key) if self.baiting and key in self.baiting.model_fields_set else None

    @cached_property
    def matching_ponds(self) -> list[Pond]:
        """The ponds over the plan's water, by any name. A pen inside it, or a farm round it, is not one."""
        water = self.plan.water.buffer(0)
        route = shapely.LineString(np.flip(self.plan.places, 1))
        entered = [pond for pond in self.ponds if pond.water.intersects(route)]
        ious = [_iou(water, pond.water.buffer(0)) for pond in entered]
        return [pond for pond, iou in zip(entered, ious, strict=True) if iou >= min(0.5, max(ious))]

    def open_waters_m(self) -> list[tuple[str, shapely.Geometry]]:
        """The open water by the store and by the plan, each with its pond's name, on the plan's plane."""
        plane = self.plan.pond.plane
        ponds = [*self.matching_ponds, self.plan.pond]
        return [(pond.name, plane.in_metres(pond.open_water).buffer(0)) for pond in ponds]


def _iou(a: shapely.Geometry, b: shapely.Geometry) -> float:
    return float(a.intersection(b).area / a.union(b).area)


def _pond_removed(context: PreflightContext) -> Message | None:
    plan = context.plan
    was_stored = any(same_water(water, plan.water) for water in context.former_waters)
    if was_stored and not any(same_water(pond.water, plan.water) for pond in context.matching_ponds):
        return tr("{pond} has been removed, or given other water; add it again, or plan again", pond=plan.pond_name)
    return None


def _route_blocked(context: PreflightContext) -> Message | None:
    route_m = shapely.LineString(context.plan.points_m)
    for name, open_m in context.open_waters_m():
        if not open_m.covers(route_m):
            return tr("the route leaves the open water of {pond} as the store now has it; plan again", pond=name)
        clearance_m = open_m.boundary.distance(route_m)
        if clearance_m < context.margin_m - _SLACK_M:
            return tr(
                "the route comes within {clearance_m:.1f} m of a bank or no-go zone of {pond}, "
                "and bank_margin_m is {margin_m:g}; plan again with this boat's settings",
                clearance_m=clearance_m,
                pond=name,
                margin_m=context.margin_m,
            )
    return None


def _feeder_too_slow(context: PreflightContext) -> Message | None:
    needed_kg_per_min = float((context.plan.bait_kg / context.plan.durations_s).max()) * 60
    if context.baiting and needed_kg_per_min > context.baiting.max_kg_per_min * _ROUNDING:
        return tr(
            "the plan needs {needed:.2f} kg a minute, and this feeder gives at most {limit:g}; "
            "plan again with this boat's settings",
            needed=needed_kg_per_min,
            limit=context.baiting.max_kg_per_min,
        )
    return None


def _plan_unsuited(context: PreflightContext) -> Message | None:
    """The plan may have been made on a laptop, with other settings."""
    plan = context.plan
    speeds_m_s = [leg.speed_m_s for leg in plan.legs]
    at_least = {
        "hopper_kg": max(plan.loads_kg),
        "speed_m_s": max(speeds_m_s),
        "max_mission_items": len(Mission(plan).items),
    }
    at_most = {
        "min_speed_m_s": min(speeds_m_s),
        "turn_radius_m": plan.settings.turn_radius_m,
        "spread_width_m": plan.settings.spread_width_m,
    }
    for key, needed in (at_least | at_most).items():
        actual = context.boat_setting(key)
        if actual is None:
            continue
        too_small = key in at_least and needed > actual * _ROUNDING
        too_large = key in at_most and actual > needed * _ROUNDING
        if too_small or too_large:
            return tr(
                "the plan is for a boat with {key} = {needed:.4g}, and this one has {actual:g}; "
                "plan again with this boat's settings",
                key=key,
                needed=needed,
                actual=actual,
            )
    return None


def _wait_cramped(context: PreflightContext) -> Message | None:
    plan = context.plan
    if not plan.refills:
        return None
    waits_m = shapely.multipoints(plan.points_m[list(plan.refills)])
    needed_m = plan.settings.wait_room_m + context.margin_m - plan.settings.bank_margin_m
    for name, open_m in context.open_waters_m():
        clearance_m = open_m.boundary.distance(waits_m)
        if clearance_m < needed_m - _SLACK_M:
            return tr(
                "the boat would wait {clearance_m:.1f} m from a bank or no-go zone of {pond}, "
                "and needs {needed_m:.3g} m; plan again",
                clearance_m=clearance_m,
                pond=name,
                needed_m=needed_m,
            )
    return None


def _plan_stale(context: PreflightContext) -> Message | None:
    """A stale map that was accepted for this plan stays accepted for a day.

    A forecast has allowed for its map's age on the night that it was made for, so it is the plan's own age that counts,
    unless the farmer has set a limit on the map's.
    """
    plan = context.plan
    if not context.now_s or not plan.map_days:
        return None
    if plan.map_stale and context.now_s - plan.created_s < _DAY_S:
        return None
    limit_days = plan.settings.max_map_age_days
    if plan.trust and not limit_days:
        age_s = context.now_s - plan.created_s
        if age_s > _PLAN_KEEPS_DAYS * _DAY_S:
            return tr("the plan is {days} days old; plan again, or add --accept-stale", days=int(age_s // _DAY_S))
        return None
    today = survey_day(context.now_s, plan.water.bounds[0])
    age_days = (today - plan.map_days[1]).days
    if age_days > (limit_days or _FORMER_MAP_AGE_DAYS):
        return tr(
            "the plan follows a map that is now {days} days old; plan again, or add --accept-stale", days=age_days
        )
    return None


def _boat_moving(context: PreflightContext) -> Message | None:
    if context.boat.moving_m_s:
        return tr("the boat is moving, at {speed_m_s:.1f} m/s; stop it first", speed_m_s=context.boat.moving_m_s)
    return None


def _boat_in_auto(context: PreflightContext) -> Message | None:
    if context.boat.in_auto:
        return tr("the boat is in Auto; put it in Hold or Manual first, even if it is disarmed")
    return None


def boat_elsewhere(context: PreflightContext) -> Message | None:
    """Say why the boat has no clear path to the start, if it has none.

    An autopilot goes to its first waypoint in a straight line, whatever lies between.
    """
    if context.steers_to_m is None:
        return None
    if not context.boat.place:
        return tr("the boat has no fix, so its way to the start cannot be checked; wait for one, or add --no-upload")
    plan = context.plan
    boat_m = shapely.Point(plan.pond.plane.east_north_m(*context.boat.place))
    start_m = shapely.Point(plan.points_at_m(np.array([context.steers_to_m]))[0])
    lat, lon = plan.pond.plane.lat_lon(start_m.x, start_m.y)
    remedy = tr("bring it by hand to within sight of the start, at {lat:.5f}, {lon:.5f}", lat=lat, lon=lon)
    away_m = plan.pond.water_m.distance(boat_m)
    if away_m > _MOORED_M:
        return tr(
            "the boat is {away_m:,.0f} m outside {pond}; {remedy}", away_m=away_m, pond=plan.pond_name, remedy=remedy
        )
    approach_m = shapely.LineString([boat_m, start_m])
    room_m = min(_APPROACH_ROOM_M, context.margin_m / 2)
    for name, open_m in context.open_waters_m():
        afloat_m = approach_m if open_m.covers(boat_m) else approach_m.difference(boat_m.buffer(1.5 * _MOORED_M))
        grazes = open_m.boundary.dwithin(approach_m.difference(boat_m.buffer(_CASTING_OFF_M)), room_m)
        if grazes or not (afloat_m.is_empty or open_m.covers(afloat_m)):
            return tr(
                "a bank, an island or a no-go zone of {pond} lies between the boat and the start; {remedy}",
                pond=name,
                remedy=remedy,
            )
    return None


def _fed_already(context: PreflightContext) -> Message | None:
    plan = context.plan
    fed_kg = sum(feeding.fed_kg for feeding in context.feedings if same_water(feeding.plan.water, plan.water))
    if fed_kg:
        return tr(
            "{pond} has had {fed_kg:.1f} kg in the last few hours; "
            "add --rest to give only what that missed, or --again to give {ration_kg:g} kg more",
            pond=plan.pond_name,
            fed_kg=fed_kg,
            ration_kg=plan.ration_kg,
        )
    return None


def _plan_unfinished(context: PreflightContext) -> Message | None:
    for feeding in context.feedings:
        other = feeding.plan
        left_kg = other.ration_kg - feeding.run_kg
        if feeding.is_current and other.id != context.plan.id and left_kg > _UNFINISHED_SHARE * other.ration_kg:
            return tr(
                "a plan for {pond} is current, with {left_kg:.1f} of {ration_kg:g} kg to go; "
                "add --replace to give it up",
                pond=other.pond_name,
                left_kg=left_kg,
                ration_kg=other.ration_kg,
            )
    return None


@dataclass(frozen=True)
class PreflightRule:
    """One reason not to run a plan."""

    code: Code
    check: Callable[[PreflightContext], Message | None]
    """The cause and its remedy, for the command line."""
    plain_message: Message
    """The same for a farmer, with no command or option."""
    also_under_way: bool = False
    """Whether it also stops a plan that is under way."""
    overruled_by: tuple[str, ...] = ()
    """The choices, of which any one sets it aside."""


RULES = (
    PreflightRule(
        Code.POND_REMOVED,
        _pond_removed,
        tr("The plan's pond has been removed or moved."),
        also_under_way=True,
    ),
    PreflightRule(
        Code.ROUTE_BLOCKED,
        _route_blocked,
        tr("The route comes too near a bank or a no-go zone. Make the plan again."),
        also_under_way=True,
    ),
    PreflightRule(
        Code.FEEDER_TOO_SLOW,
        _feeder_too_slow,
        tr("This feeder is too slow for the plan. Make the plan again."),
        also_under_way=True,
    ),
    PreflightRule(
        Code.PLAN_UNSUITED,
        _plan_unsuited,
        tr("The plan was made for another boat. Make it again."),
        also_under_way=True,
    ),
    PreflightRule(
        Code.WAIT_CRAMPED,
        _wait_cramped,
        tr("The boat would wait too near the bank at a refill. Make the plan again."),
        also_under_way=True,
    ),
    PreflightRule(Code.BOAT_MOVING, _boat_moving, tr("The boat is moving. Stop it first.")),
    PreflightRule(Code.BOAT_IN_AUTO, _boat_in_auto, tr("The boat is in Auto. Switch it to Hold or Manual first.")),
    PreflightRule(
        Code.BOAT_ELSEWHERE,
        boat_elsewhere,
        tr("The boat has no clear way to the start of the route. Drive it there by hand, and let it find satellites."),
    ),
    PreflightRule(
        Code.PLAN_STALE,
        _plan_stale,
        tr("The plan or its map is old, and the crabs may have moved."),
        overruled_by=("accept_stale",),
    ),
    PreflightRule(
        Code.FED_ALREADY,
        _fed_already,
        tr("This pond was fed a short while ago."),
        overruled_by=("rest", "again"),
    ),
    PreflightRule(
        Code.PLAN_UNFINISHED,
        _plan_unfinished,
        tr("The boat has not finished the plan that it has."),
        overruled_by=("replace",),
    ),
)


def objection(context: PreflightContext, choices: Collection[str] = (), under_way: bool = False) -> Problem | None:
    """Return the problem of the first rule that is broken, and that none of these `choices` overrules."""
    for rule in RULES:
        applies = rule.also_under_way if under_way else set(rule.overruled_by).isdisjoint(choices)
        if applies and (message := rule.check(context)):
            return Problem(rule.code, message)
    return None


def require_clearance(context: PreflightContext, choices: Collection[str] = ()) -> None:
    """Raise the problem of the first rule that is broken, if one is."""
    if problem := objection(context, choices):
        raise CrabmapError(problem.code, problem)
