"""Choosing the stretches to feed along, so that they cover all the water that the boat can reach and leave again."""

import numpy as np
import shapely

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from maps.baiting import fillers
from maps.baiting.dubins import DubinsPlanner, swing_m
from maps.baiting.lanes import lane_poses, lap_poses
from maps.baiting.roadmap import Roadmap, RouteSegment
from maps.baiting.settings import BaitingSettings
from maps.baiting.strips import fed_water_m
from maps.geo import MU_M2
from maps.ponds.pond import Pond

MAX_STRETCHES = 8000
LEAST_SHARE = 0.8
"""Of the water within a throw of where the boat may be. With less, the ration would be heaped on part of the pond."""
_SHAVED_SHARE = 0.01
_LOOP_RAD = np.radians(200)
_LEAST_RADIUS_M = 0.3
_NEAR_A_WAIT = 24
_SLACK_M = 0.03
"""A mission rounds its places to a centimetre, and leaves out corners of two."""


def cover(pond: Pond, settings: BaitingSettings, waits: np.ndarray) -> tuple[Roadmap, list[RouteSegment]]:
    """The stretches of each lane and lap are in order. The roadmap also has the poses `waits`."""
    width_m = settings.spread_width_m
    step_m = float(np.clip(settings.spread_width_m / 2, 3, 5))
    if pond.area_m2 > (most_m2 := MAX_STRETCHES * width_m * step_m):
        raise CrabmapError(
            Code.PLAN_IMPOSSIBLE,
            tr(
                "{name} has {area_m2:,.0f} mu, and the limit with a spread of {width_m:g} m is {most_m2:,.0f} mu;"
                " add it as several ponds",
                name=pond.name,
                area_m2=pond.area_m2 / MU_M2,
                width_m=width_m,
                most_m2=most_m2 / MU_M2,
            ),
        )
    open_m = pond.open_water_m
    margin_m = 1.015 * settings.bank_margin_m + _SLACK_M  # GEOS's buffers are right to about 1%
    free_m = open_m.buffer(-margin_m)
    if (edge_m := free_m.buffer(-5 * _SLACK_M).simplify(3 * _SLACK_M)).is_empty:
        raise CrabmapError(
            Code.POND_IMPASSABLE,
            tr(
                "no water in {name} is more than {bank_margin_m:g} m from every bank and no-go zone; check the "
                "pond's outline, or lower bank_margin_m",
                name=pond.name,
                bank_margin_m=settings.bank_margin_m,
            ),
        )
    dubins = DubinsPlanner(free_m, max(settings.turn_radius_m, _LEAST_RADIUS_M) + _SLACK_M)
    lap_m, *nearer_m = _lap_shapes(open_m, margin_m, width_m, float(swing_m(settings.turn_radius_m, np.pi / 2)))
    inner_m = lap_m.buffer(-width_m / 2, join_style="mitre", mitre_limit=1.05)
    # Laps nearer to the bank lead through narrows, and feed what the others miss.
    roadmap, main, spare = _mapped(
        dubins,
        lap_poses(lap_m, step_m, dubins.radius_m),
        lane_poses(inner_m, width_m, step_m),
        [lap for shape_m in (*nearer_m, edge_m) for lap in lap_poses(shape_m, step_m, dubins.radius_m)],
        waits,
    )

    unfed_m = pond.water_m.difference(fed_water_m([each.path for each in main], width_m, pond.water_m))
    stretches = main + fillers.along_banks(spare, unfed_m, width_m)
    centres_m = max(shapely.get_parts(free_m.buffer(-dubins.radius_m)), key=shapely.area, default=shapely.Polygon())
    reachable_m = centres_m.buffer(dubins.radius_m + width_m / 2).intersection(pond.water_m)
    stretches += fillers.anywhere(roadmap, stretches, reachable_m, width_m)
    _refuse_patchy(pond, settings, free_m, stretches)
    return roadmap, stretches


def _lap_shapes(open_m: shapely.Geometry, margin_m: float, width_m: float, room_m: float) -> list[shapely.Geometry]:
    """The main lap throws just to the bank, if that leaves `room_m` to turn. The rest lie nearer to the margin."""
    # A bank that was traced by boat has hundreds of corners, and each would be a waypoint.
    least_m = 1.01 * margin_m + 2 * _SLACK_M
    plain_m = open_m.simplify(
        min(max(width_m / 2 - least_m, _SHAVED_SHARE * open_m.area / open_m.length), width_m / 10)
    )
    least_m += shapely.hausdorff_distance(open_m, plain_m, 0.25)
    lap_m = max(least_m, width_m / 2)
    # In a ditch with no such room, the boat keeps to the inner bank and swings towards the outer.
    if shapely.length(plain_m.buffer(-least_m - room_m)) > 0.8 * shapely.length(plain_m.buffer(-lap_m)):
        lap_m = max(lap_m, least_m + room_m)
    insets_m = np.linspace(lap_m, least_m, 1 + int((lap_m - least_m) / 1.5), endpoint=False)
    return [plain_m.buffer(-each_m, join_style="mitre", mitre_limit=1.5).simplify(_SLACK_M) for each_m in insets_m]


def _mapped(
    dubins: DubinsPlanner,
    laps: list[np.ndarray],
    lanes: list[np.ndarray],
    spares: list[np.ndarray],
    waits: np.ndarray,
) -> tuple[Roadmap, list[RouteSegment], list[RouteSegment]]:
    """A roadmap of all these poses, and what can be driven of the laps and lanes, and of the spare laps."""
    lines = [*laps, *lanes, *spares]
    main = len(laps) + len(lanes)
    poses = np.vstack(lines)
    numbers = np.split(np.arange(len(poses)), np.cumsum([len(line) for line in lines])[:-1])
    chains = [_chain(dubins, poses, line, not len(laps) <= index < main) for index, line in enumerate(numbers)]
    steps = np.array([(each.start // 2, each.end // 2) for chain in chains for each in chain], int).reshape(-1, 2)
    ends = np.array([line[[0, -1]] for line in numbers[len(laps) : main]], int).ravel()
    near = np.argsort(np.abs(poses[:, 0] - waits[:, :1]))[:, :_NEAR_A_WAIT]
    ways_out = np.column_stack([(len(poses) + np.arange(len(waits))).repeat(near.shape[1]), near.ravel()])
    roadmap = Roadmap(dubins, np.vstack([poses, waits]), np.vstack([steps, ways_out]), ends)
    fit = [[each for each in chain if roadmap.can_drive(each)] for chain in chains]
    # A spare lap that is broken at its corners would send the boat round again for them.
    whole_first = sorted(fit[main:], key=lambda chain: not _is_unbroken(chain))
    return roadmap, [each for chain in fit[:main] for each in chain], [each for chain in whole_first for each in chain]


def _is_unbroken(lap: list[RouteSegment]) -> bool:
    return all(before.end == after.start for before, after in zip(lap, lap[1:] + lap[:1], strict=True))


def _chain(dubins: DubinsPlanner, poses: np.ndarray, line: np.ndarray, closed: bool) -> list[RouteSegment]:
    """Stretches from each pose to the next that the boat can reach without a loop."""
    line = np.append(line, line[0]) if closed else line
    costs_m = [dubins.costs_m(poses[line[:-skip]], poses[line[skip:]], _LOOP_RAD) for skip in (1, 2, 3)]
    at = 0
    steps = []
    while at < len(line) - 1:
        skips = [skip for skip, each in enumerate(costs_m, 1) if at < len(each) and 0 < each[at] < np.inf]
        steps += [(line[at], line[at + skips[0]])] if skips else []
        at += skips[0] if skips else 1
    a, b = np.array(steps, int).reshape(-1, 2).T
    paths = dubins.paths(poses[a], poses[b], _LOOP_RAD)
    return [RouteSegment(*each) for each in zip((2 * a).tolist(), (2 * b).tolist(), paths, strict=True)]


def _refuse_patchy(
    pond: Pond, settings: BaitingSettings, free_m: shapely.Geometry, stretches: list[RouteSegment]
) -> None:
    limits = f"with a turning radius of {settings.turn_radius_m:g} m and a margin of {settings.bank_margin_m:g} m"
    advice = "see turn_radius_m and bank_margin_m"
    if not stretches:
        raise CrabmapError(
            Code.POND_IMPASSABLE,
            tr(
                "{name} has no room for the boat to turn, {limits}; {advice}",
                name=pond.name,
                limits=limits,
                advice=advice,
            ),
        )
    near_m = free_m.buffer(settings.spread_width_m / 2).intersection(pond.water_m)
    unfed_m = near_m.difference(fed_water_m([each.path for each in stretches], settings.spread_width_m, pond.water_m))
    if (share := 1 - unfed_m.area / near_m.area) < LEAST_SHARE:
        lon, lat = pond.plane.in_degrees(max(shapely.get_parts(unfed_m), key=shapely.area).point_on_surface()).coords[0]
        raise CrabmapError(
            Code.POND_IMPASSABLE,
            tr(
                "one route can feed only {share:.0%} of {name}: {limits}, the boat cannot get to {lat:.5f}, "
                "{lon:.5f} and back; {advice}, or add the parts as separate ponds",
                share=share,
                name=pond.name,
                limits=limits,
                lat=lat,
                lon=lon,
                advice=advice,
            ),
        )
