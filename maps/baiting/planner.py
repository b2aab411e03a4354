"""From a pond, its map and a ration to a plan."""

import time
from datetime import date

import numpy as np
import shapely

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from crabcore.translation import tr
from maps.baiting.basis import PlanBasis, basis_of, chosen_history, first_start_m, recent_history, seen_along
from maps.baiting.basis import StaleMapError as StaleMapError
from maps.baiting.coverage import cover
from maps.baiting.history import SurveyHistory
from maps.baiting.legs import FEEDER_SHARE, join_loads, speeds_m_s
from maps.baiting.missions import Mission
from maps.baiting.plan import Plan, UnmappedDay
from maps.baiting.prescription import share_out
from maps.baiting.roadmap import Roadmap, RouteSegment
from maps.baiting.settings import DEFAULTS, BaitingSettings
from maps.baiting.tour import SegmentRun, order_passes, passes_of, split_into_loads
from maps.density.density_map import DensityMap
from maps.density.farm_index import FarmIndex, read_index
from maps.density.read import MapRequest
from maps.ponds.pond import Pond
from maps.store.database import reading
from maps.store.farm_settings import read_dock
from maps.store.location import Db
from maps.store.ponds import list_ponds, pond_named

MAX_FEEDING_H = 12
MAX_PASSES = 500
MAX_LOADS = 100
_DOCK_REACH_M = 30.0
_HOLDS_M = (12, 25, 50, 100, 200, 400, np.inf)
_TASK = tr("Planning")


def plan_pond(
    db: Db,
    pond_name: str | None,
    ration_kg: float,
    settings: BaitingSettings = DEFAULTS,
    *,
    accept_stale: bool = False,
    even: bool = False,
    dock: tuple[float, float] | None = None,
    first_day: date | str | None = None,
    last_day: date | str | None = None,
    now_s: float | None = None,
    progress: Progress = silent,
    index: FarmIndex | None = None,
) -> Plan:
    """Plan the feeding of a pond in the store.

    The plan follows a forecast from the recent survey nights, or from the days asked for. With no map, the feed is
    spread evenly. `dock` is by default the one that the store remembers. An `index` of the store as it is now, with
    its feedings, saves reading that again.
    """
    check_ration(ration_kg, settings)
    if even and (first_day or last_day):
        raise CrabmapError(Code.OPTION_INVALID, tr("even feeding follows no map, so it takes no survey day"))
    with reading(db) as connection:
        pond = only_pond(list_ponds(connection)) if pond_name is None else pond_named(connection, pond_name)
        dock = dock or read_dock(connection, pond.name)
    now_s = time.time() if now_s is None else now_s
    basis = unmapped = start_m = None
    if not even:
        index = index or read_index(db, progress)
        history: SurveyHistory | None
        if pooled := bool(first_day or last_day):
            request = MapRequest(pond.name, first_day, last_day, trend=False)
            history = chosen_history(db, index, pond, request, settings, progress)
        else:
            history, unmapped = recent_history(db, index, pond, settings, now_s, progress)
        if history:
            basis = basis_of(history, settings, now_s, pooled=pooled, accept_stale=accept_stale, unmapped=unmapped)
        if basis and not dock:
            start_m = first_start_m(db, index, basis.history)
    return _routed(pond, ration_kg, settings, basis, dock, start_m, unmapped, now_s, progress)


def make_plan(
    pond: Pond,
    ration_kg: float,
    settings: BaitingSettings = DEFAULTS,
    density_map: DensityMap | None = None,
    *,
    accept_stale: bool = False,
    dock: tuple[float, float] | None = None,
    unmapped: UnmappedDay | None = None,
    now_s: float | None = None,
    progress: Progress = silent,
) -> Plan:
    """Plan a route that spreads the ration by a forecast from the nights of this map, or evenly if there is none.

    `dock` is a latitude and longitude. By default it is on the bank, by the survey's start or in the south-west.
    """
    check_ration(ration_kg, settings)
    now_s = time.time() if now_s is None else now_s
    basis = start_m = None
    if density_map and density_map.surveyed_share:
        history = SurveyHistory.of_map(pond, density_map)
        basis = basis_of(history, settings, now_s, pooled=True, accept_stale=accept_stale, unmapped=unmapped)
        efforts = density_map.observations.efforts
        start_m = efforts["middle_m"][efforts["start_s"].argmin()]
    return _routed(pond, ration_kg, settings, basis, dock, start_m, unmapped, now_s, progress)


def _routed(
    pond: Pond,
    ration_kg: float,
    settings: BaitingSettings,
    basis: PlanBasis | None,
    dock: tuple[float, float] | None,
    start_m: np.ndarray | None,
    unmapped: UnmappedDay | None,
    now_s: float,
    progress: Progress,
) -> Plan:
    """With no `dock`, the route starts at the bank by `start_m`."""
    dock_m = _dock_m(pond, start_m, dock)
    progress(_TASK, 0)
    waits = _waiting_poses(pond, dock_m, settings)
    roadmap, segments = cover(pond, settings, waits)
    progress(_TASK, 0.5)
    shares, water_m2 = share_out([each.path for each in segments], pond.water_m, basis, settings)
    docks, lap_node, has_room = _dock_nodes(roadmap, segments, waits, dock_m)
    if dock:
        _check_dock_reached(abs(roadmap.poses[docks[0], 0] - dock_m))
    laps = _laps(segments, ration_kg * shares, water_m2, settings)
    passes = [each for lap in laps for each in passes_of(lap, lap_node)]
    _check_pass_count(len(passes), pond, ration_kg)
    progress(_TASK, 0.6)
    runs = order_passes(passes, roadmap, docks)
    loads = split_into_loads(runs, roadmap, docks, settings.hopper_kg)
    if len(loads) > 1 and not has_room:
        message = tr(
            "the boat has no room to wait for a refill, {room_m:.3g} m from every bank and near the dock; "
            "choose another with --dock, or feed at most {hopper_kg:g} kg at a time",
            room_m=settings.wait_room_m,
            hopper_kg=settings.hopper_kg,
        )
        raise CrabmapError(Code.REFILL_IMPOSSIBLE, message)
    line = join_loads(loads, roadmap, docks)
    seen_shares = seen_along(line, basis, settings)
    seen_share = basis.history.cells.seen_share_of() if basis else None
    progress(_TASK, 0.9)

    def plan_holding(hold_m: float) -> Plan:
        return Plan(
            created_s=now_s,
            pond_name=pond.name,
            water=pond.water,
            no_go=pond.no_go,
            ration_kg=ration_kg,
            settings=settings,
            map_days=(basis.trust.nights[0], basis.trust.nights[-1]) if basis else None,
            map_stale=bool(basis and basis.is_stale),
            surveyed_share=basis.surveyed_share if basis else 0,
            legs=line.legs(pond.plane, speeds_m_s(line, settings, hold_m), seen_shares),
            refills=line.refills,
            models=tuple(basis.history.models) if basis else (),
            seen_share=seen_share and round(seen_share, 4),
            unmapped=unmapped,
            trust=basis.trust if basis else None,
        )

    # Each change of speed takes two items of the mission. If no mission can fit, the plan may as well be quick.
    fitting = (plan for plan in map(plan_holding, _HOLDS_M) if len(Mission(plan).items) <= settings.max_mission_items)
    return next(fitting, None) or plan_holding(_HOLDS_M[0])


def only_pond(ponds: list[Pond]) -> Pond:
    if not ponds:
        raise CrabmapError(Code.PLAN_IMPOSSIBLE, tr("a plan needs a pond; `crabmap pond add` makes one"))
    if len(ponds) > 1:
        names = ", ".join(pond.name for pond in ponds)
        raise CrabmapError(Code.OPTION_INVALID, tr("a plan needs a pond; name one of {names} with --pond", names=names))
    return ponds[0]


def _dock_nodes(
    roadmap: Roadmap, segments: list[RouteSegment], waits: np.ndarray, dock_m: complex
) -> tuple[np.ndarray, int, bool]:
    """The nodes at which the route starts, the nearest node of a lap, and whether the boat has room to wait there."""
    docks = roadmap.nodes_at(waits[0, 0]) if len(waits) else np.empty(0, int)
    if len(docks):
        from_dock_m = roadmap.costs_m(docks).min(axis=0)
        nearest = min(segments, key=lambda each: from_dock_m[[each.start, each.start ^ 1]].min())
        return docks, nearest.start, True
    nearest = min(segments, key=lambda each: abs(each.path[0] - dock_m))
    return np.array([nearest.start, nearest.start ^ 1]), nearest.start, False


def _check_dock_reached(away_m: float) -> None:
    if away_m > 2 * _DOCK_REACH_M:
        message = tr(
            "the boat can come no nearer to the dock than {away_m:.0f} m; choose another with --dock", away_m=away_m
        )
        raise CrabmapError(Code.PLAN_IMPOSSIBLE, message)


def _check_pass_count(count: int, pond: Pond, ration_kg: float) -> None:
    if count > MAX_PASSES:
        message = tr(
            "{kg:g} kg in {pond} would take {count} passes, and the limit is {limit}; "
            "feed a smaller ration at a time, or add the pond as several",
            kg=ration_kg,
            pond=pond.name,
            count=count,
            limit=MAX_PASSES,
        )
        raise CrabmapError(Code.RATION_TOO_LARGE, message)


def check_ration(ration_kg: float, settings: BaitingSettings) -> None:
    if not 0 < ration_kg < np.inf:
        raise CrabmapError(Code.RATION_INVALID, tr("the ration must be more than 0 kg, not {kg:g}", kg=ration_kg))
    hours = ration_kg / settings.max_kg_per_min / 60
    if hours > MAX_FEEDING_H:
        message = tr(
            "{kg:g} kg would take {hours:,.0f} hours at the feeder's {rate:g} kg a minute, and the limit is {limit}; "
            "check the ration and max_kg_per_min",
            kg=ration_kg,
            hours=hours,
            rate=settings.max_kg_per_min,
            limit=MAX_FEEDING_H,
        )
        raise CrabmapError(Code.RATION_TOO_LARGE, message)
    if ration_kg > MAX_LOADS * settings.hopper_kg:
        message = tr(
            "{kg:g} kg is more than {limit} loads of {hopper_kg:g} kg; check it, and hopper_kg",
            kg=ration_kg,
            limit=MAX_LOADS,
            hopper_kg=settings.hopper_kg,
        )
        raise CrabmapError(Code.RATION_TOO_LARGE, message)


def _dock_m(pond: Pond, start_m: np.ndarray | None, dock: tuple[float, float] | None) -> complex:
    if dock:
        place_m = pond.plane.east_north_m(*dock)
        if not np.isfinite(place_m).all() or pond.water_m.distance(shapely.Point(place_m)) > _DOCK_REACH_M:
            message = tr(
                "the dock at {lat}, {lon} is more than {limit_m:g} m from {pond}; "
                "give its latitude and then its longitude, in WGS-84 and not from a Chinese map",
                lat=dock[0],
                lon=dock[1],
                limit_m=_DOCK_REACH_M,
                pond=pond.name,
            )
            raise CrabmapError(Code.PLAN_IMPOSSIBLE, message)
        return complex(*place_m)
    near_m = pond.water_m.bounds[:2] if start_m is None else start_m
    # The first clear bottom may have been far out, and nobody can fill a hopper there.
    bank_m = shapely.multilinestrings(shapely.get_exterior_ring(shapely.get_parts(pond.water_m)))
    return complex(*shapely.shortest_line(bank_m, shapely.Point(near_m)).coords[0])


def _waiting_poses(pond: Pond, dock_m: complex, settings: BaitingSettings) -> np.ndarray:
    """The nearest place to the dock with room to wait, on several headings. There may be none."""
    roomy_m = pond.open_water_m.buffer(-1.02 * settings.wait_room_m)
    dock = shapely.Point(dock_m.real, dock_m.imag)
    if roomy_m.is_empty or roomy_m.distance(dock) > _DOCK_REACH_M:
        return np.empty((0, 2), complex)
    place_m = complex(*shapely.shortest_line(roomy_m, dock).coords[0])
    headings = np.exp(1j * (np.angle(dock_m - place_m) + np.linspace(0, np.pi, 4, endpoint=False)))
    return np.column_stack([np.full(len(headings), place_m), headings])


def _laps(
    segments: list[RouteSegment], bait_kg: np.ndarray, water_m2: np.ndarray, settings: BaitingSettings
) -> list[list[SegmentRun]]:
    """The segments as laps. The first has them all, and one too heavy for the feeder at any speed is in more."""
    lengths_m = np.array([each.length_m for each in segments])
    pulse_kg = settings.min_kg_per_min / 60 * settings.min_pulse_s
    least_kg = pulse_kg * lengths_m.sum() / (2 * max(settings.spread_width_m, 5))
    if bait_kg.sum() < least_kg:
        message = tr(
            "{kg:g} kg is too little to spread over this pond, as the feeder gives {pulse_g:.0f} g at the least; "
            "it needs {least_kg:g} kg, or a lower min_kg_per_min or min_pulse_s",
            kg=bait_kg.sum(),
            pulse_g=1000 * pulse_kg,
            least_kg=np.ceil(100 * least_kg) / 100,
        )
        raise CrabmapError(Code.RATION_TOO_SMALL, message)
    most_kg = np.minimum(
        FEEDER_SHARE * settings.max_kg_per_min / 60 / settings.min_speed_m_s * lengths_m, settings.hopper_kg
    )
    counts = np.ceil(bait_kg / most_kg).clip(1).astype(int)
    runs = [SegmentRun(*each) for each in zip(segments, bait_kg / counts, water_m2 / counts, strict=True)]
    return [[run for run, count in zip(runs, counts, strict=True) if count > lap] for lap in range(counts.max())]
