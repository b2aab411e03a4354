"""May this boat run this plan? Every rule is here, and each is a pure function of what is known."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import shapely

from crabcore.codes import Code
from crabcore.errors import CrabmapError, Problem
from crabcore.translation import tr
from edge.nav.estimator import BoatState
from maps.baiting.missions import Mission
from maps.baiting.plan import Plan
from maps.baiting.settings import BaitingSettings
from maps.density.days import survey_day
from maps.ponds.pond import Pond, same_water

_DAY_S = 86_400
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
    """A plan, and all that bears on it. What is not known is left out, and no rule then objects on its account."""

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
        return float(self.own("bank_margin_m") or self.plan.settings.bank_margin_m)

    def own(self, key: str) -> float | None:
        """A setting of the boat's, if its file gives one."""
        return getattr(self.baiting, key) if self.baiting and key in self.baiting.model_fields_set else None

    @cached_property
    def ponds_now(self) -> list[Pond]:
        """Those over the plan's water, whatever they are called. A pen inside it, or a farm round it, is not."""
        water = self.plan.water.buffer(0)
        route = shapely.LineString(np.flip(self.plan.places, 1))
        entered = [pond for pond in self.ponds if pond.water.intersects(route)]
        shares = [water.intersection(own := each.water.buffer(0)).area / water.union(own).area for each in entered]
        return [pond for pond, share in zip(entered, shares, strict=True) if share >= min(0.5, max(shares))]

    def open_waters_m(self) -> list[tuple[str, shapely.Geometry]]:
        """By the plan and by the store, each with its pond's name, on the plan's plane."""
        plane = self.plan.pond.plane
        return [(each.name, plane.in_metres(each.open_water).buffer(0)) for each in (*self.ponds_now, self.plan.pond)]


def _pond_removed(now: PreflightContext) -> str | None:
    def is_it(water: shapely.Geometry) -> bool:
        return same_water(water, now.plan.water)

    if any(map(is_it, now.former_waters)) and not any(is_it(pond.water) for pond in now.ponds_now):
        return f"{now.plan.pond_name} has been removed, or given other water; add it again, or plan again"
    return None


def _route_blocked(now: PreflightContext) -> str | None:
    route_m = shapely.LineString(now.plan.points_m)
    for name, open_m in now.open_waters_m():
        if not open_m.covers(route_m):
            return f"the route leaves the open water of {name} as the store now has it; plan again"
        if (near_m := open_m.boundary.distance(route_m)) < now.margin_m - _SLACK_M:
            why = f"the route comes within {near_m:.1f} m of a bank or no-go zone of {name}"
            return f"{why}, and bank_margin_m is {now.margin_m:g}; plan again with this boat's settings"
    return None


def _feeder_too_slow(now: PreflightContext) -> str | None:
    needed_kg_per_min = float((now.plan.bait_kg / now.plan.durations_s).max()) * 60
    if now.baiting and needed_kg_per_min > (most := now.baiting.max_kg_per_min) * _ROUNDING:
        why = f"the plan needs {needed_kg_per_min:.2f} kg a minute, and this feeder gives at most {most:g}"
        return f"{why}; plan again with this boat's settings"
    return None


def _plan_unsuited(now: PreflightContext) -> str | None:
    """The plan may have been made on a laptop, with other settings."""
    plan = now.plan
    speeds_m_s = [leg.speed_m_s for leg in now.plan.legs]
    needs = {  # what the plan takes the boat to have, and whether the boat's may be more
        "hopper_kg": (max(plan.loads_kg), True),
        "speed_m_s": (max(speeds_m_s), True),
        "max_mission_items": (len(Mission(plan).items), True),
        "min_speed_m_s": (min(speeds_m_s), False),
        "turn_radius_m": (plan.settings.turn_radius_m, False),
        "spread_width_m": (plan.settings.spread_width_m, False),
    }
    for key, (needed, may_be_more) in needs.items():
        if (own := now.own(key)) is not None and (
            needed > own * _ROUNDING if may_be_more else own > needed * _ROUNDING
        ):
            why = f"the plan is for a boat with {key} = {needed:.4g}, and this one has {own:g}"
            return f"{why}; plan again with this boat's settings"
    return None


def _wait_cramped(now: PreflightContext) -> str | None:
    waits_m = shapely.multipoints(now.plan.points_m[list(now.plan.refills)])
    room_m = now.plan.settings.wait_room_m + now.margin_m - now.plan.settings.bank_margin_m
    for name, open_m in now.open_waters_m() if now.plan.refills else ():
        if (near_m := open_m.boundary.distance(waits_m)) < room_m - _SLACK_M:
            why = f"the boat would wait {near_m:.1f} m from a bank or no-go zone of {name}"
            return f"{why}, and needs {room_m:.3g} m; plan again"
    return None


def _plan_stale(now: PreflightContext) -> str | None:
    """A stale map that was accepted for this plan stays accepted for a day."""
    plan = now.plan
    if now.now_s and plan.map_days and not (plan.map_stale and now.now_s - plan.created_s < _DAY_S):
        age_days = (survey_day(now.now_s, plan.water.bounds[0]) - plan.map_days[1]).days
        if age_days > plan.settings.max_map_age_days:
            return f"the plan follows a map that is now {age_days} days old; plan again, or add --accept-stale"
    return None


def _boat_moving(now: PreflightContext) -> str | None:
    return f"the boat is moving, at {now.boat.moving_m_s:.1f} m/s; stop it first" if now.boat.moving_m_s else None


def _boat_in_auto(now: PreflightContext) -> str | None:
    return "the boat is in Auto; put it in Hold or Manual first, even if it is disarmed" if now.boat.in_auto else None


def boat_elsewhere(now: PreflightContext) -> str | None:
    """An autopilot goes to its first waypoint in a straight line, whatever lies between."""
    if now.steers_to_m is None:
        return None
    if not now.boat.place:
        return "the boat has no fix, so its way to the start cannot be checked; wait for one, or add --no-upload"
    boat_m = shapely.Point(now.plan.pond.plane.east_north_m(*now.boat.place))
    goal_m = shapely.Point(now.plan.points_at_m(np.array([now.steers_to_m]))[0])
    lat, lon = now.plan.pond.plane.lat_lon(goal_m.x, goal_m.y)
    remedy = f"bring it by hand to within sight of the start, at {lat:.5f}, {lon:.5f}"
    if (away_m := now.plan.pond.water_m.distance(boat_m)) > _MOORED_M:
        return f"the boat is {away_m:,.0f} m outside {now.plan.pond_name}; {remedy}"
    way_m = shapely.LineString([boat_m, goal_m])
    for name, open_m in now.open_waters_m():
        afloat_m = way_m if open_m.covers(boat_m) else way_m.difference(boat_m.buffer(1.5 * _MOORED_M))
        room_m = min(_APPROACH_ROOM_M, now.margin_m / 2)
        grazes = open_m.boundary.dwithin(way_m.difference(boat_m.buffer(_CASTING_OFF_M)), room_m)
        if grazes or not (afloat_m.is_empty or open_m.covers(afloat_m)):
            return f"a bank, an island or a no-go zone of {name} lies between the boat and the start; {remedy}"
    return None


def _fed_already(now: PreflightContext) -> str | None:
    if fed_kg := sum(each.fed_kg for each in now.feedings if same_water(each.plan.water, now.plan.water)):
        remedy = f"add --rest to give only what that missed, or --again to give {now.plan.ration_kg:g} kg more"
        return f"{now.plan.pond_name} has had {fed_kg:.1f} kg in the last few hours; {remedy}"
    return None


def _plan_unfinished(now: PreflightContext) -> str | None:
    for each in now.feedings:
        left_kg = each.plan.ration_kg - each.run_kg
        if each.is_current and each.plan.id != now.plan.id and left_kg > _UNFINISHED_SHARE * each.plan.ration_kg:
            why = f"a plan for {each.plan.pond_name} is current, with {left_kg:.1f} of {each.plan.ration_kg:g} kg to go"
            return f"{why}; add --replace to give it up"
    return None


@dataclass(frozen=True)
class PreflightRule:
    """One reason not to run a plan."""

    code: Code
    why_not: Callable[[PreflightContext], str | None]
    """The cause and its remedy, for the command line."""
    plain_message: str
    """For a farmer, in English and in Chinese."""
    standing: bool = False
    """Whether it also stops a plan that is under way."""
    overruled_by: tuple[str, ...] = ()
    """The choices, of which any one sets it aside."""


RULES = (
    PreflightRule(
        Code.POND_REMOVED,
        _pond_removed,
        tr("The plan's pond has been removed or moved."),
        standing=True,
    ),
    PreflightRule(
        Code.ROUTE_BLOCKED,
        _route_blocked,
        tr("The route comes too near a bank or a no-go zone. Make the plan again."),
        standing=True,
    ),
    PreflightRule(
        Code.FEEDER_TOO_SLOW,
        _feeder_too_slow,
        tr("This feeder is too slow for the plan. Make the plan again."),
        standing=True,
    ),
    PreflightRule(
        Code.PLAN_UNSUITED,
        _plan_unsuited,
        tr("The plan was made for another boat. Make it again."),
        standing=True,
    ),
    PreflightRule(
        Code.WAIT_CRAMPED,
        _wait_cramped,
        tr("The boat would wait too near the bank at a refill. Make the plan again."),
        standing=True,
    ),
    PreflightRule(Code.BOAT_MOVING, _boat_moving, tr("The boat is moving. Stop it first.")),
    PreflightRule(
        Code.BOAT_IN_AUTO,
        _boat_in_auto,
        tr("The boat is in Auto. Switch it to Hold or Manual first."),
    ),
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


def objection(situation: PreflightContext, choices: Collection[str] = (), under_way: bool = False) -> Problem | None:
    """The first rule that is broken, and that none of these `choices` sets aside."""
    for rule in RULES:
        applies = rule.standing if under_way else not set(rule.overruled_by) & set(choices)
        if applies and (why := rule.why_not(situation)):
            return Problem(rule.code, why)
    return None


def require_clearance(situation: PreflightContext, choices: Collection[str] = ()) -> None:
    if problem := objection(situation, choices):
        raise CrabmapError(problem.code, str(problem))
