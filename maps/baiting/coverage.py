"""Choosing the segments to feed along, so that they cover all the water that the boat can reach and leave again."""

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

MAX_SEGMENTS = 8000
LEAST_SHARE = 0.8
"""Of the water that the spread could reach. With less, the ration would be heaped on part of the pond."""
_SHAVED_SHARE = 0.01
_LOOP_RAD = np.radians(200)
_LEAST_RADIUS_M = 0.3
_NEAR_A_WAIT = 24
_SLACK_M = 0.03
"""A mission rounds its places to a centimetre, and leaves out corners of two."""


def cover(pond: Pond, settings: BaitingSettings, waits: np.ndarray) -> tuple[Roadmap, list[RouteSegment]]:
    """A roadmap of the pond, and the segments to feed along.

    The segments of each lane and lap are in order. The roadmap also has the poses `waits`.
    """
    width_m = settings.spread_width_m
    step_m = float(np.clip(settings.spread_width_m / 2, 3, 5))
    most_m2 = MAX_SEGMENTS * width_m * step_m
    if pond.area_m2 > most_m2:
        message = tr(
            "{pond} has {mu:,.0f} mu, and the limit with a spread of {width_m:g} m is {limit_mu:,.0f} mu; "
            "add it as several ponds",
            pond=pond.name,
            mu=pond.area_m2 / MU_M2,
            width_m=width_m,
            limit_mu=most_m2 / MU_M2,
        )
        raise CrabmapError(Code.PLAN_IMPOSSIBLE, message)
    open_m = pond.open_water_m
    margin_m = 1.015 * settings.bank_margin_m + _SLACK_M  # GEOS's buffers are right to about 1%
    free_m = open_m.buffer(-margin_m)
    edge_m = free_m.buffer(-5 * _SLACK_M).simplify(3 * _SLACK_M)
    if edge_m.is_empty:
        message = tr(
            "no water in {pond} is more than {margin_m:g} m from every bank and no-go zone; "
            "check the pond's outline, or lower bank_margin_m",
            pond=pond.name,
            margin_m=settings.bank_margin_m,
        )
        raise CrabmapError(Code.POND_IMPASSABLE, message)
    dubins = DubinsPlanner(free_m, max(settings.turn_radius_m, _LEAST_RADIUS_M) + _SLACK_M)
    lap_m, *nearer_m = _lap_shapes(open_m, margin_m, width_m, float(swing_m(settings.turn_radius_m, np.pi / 2)))
    inner_m = lap_m.buffer(-width_m / 2, join_style="mitre", mitre_limit=1.05)
    # Laps nearer to the bank lead through narrows, and feed what the others miss.
    roadmap, main, spare = _build_roadmap(
        dubins,
        lap_poses(lap_m, step_m, dubins.radius_m),
        lane_poses(inner_m, width_m, step_m),
        [lap for shape_m in (*nearer_m, edge_m) for lap in lap_poses(shape_m, step_m, dubins.radius_m)],
        waits,
    )

    unfed_m = pond.water_m.difference(fed_water_m([each.path for each in main], width_m, pond.water_m))
    segments = main + fillers.along_banks(spare, unfed_m, width_m)
    centres_m = max(shapely.get_parts(free_m.buffer(-dubins.radius_m)), key=shapely.area, default=shapely.Polygon())
    reachable_m = centres_m.buffer(dubins.radius_m + width_m / 2).intersection(pond.water_m)
    segments += fillers.anywhere(roadmap, segments, reachable_m, width_m)
    _refuse_patchy(pond, settings, free_m, segments)
    return roadmap, segments


def _lap_shapes(open_m: shapely.Geometry, margin_m: float, width_m: float, room_m: float) -> list[shapely.Geometry]:
    """The main lap feeds just to the bank, if that leaves `room_m` to turn. The rest lie nearer to the margin."""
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


def _build_roadmap(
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
    lane_indices = range(len(laps), main)
    closed = [line if index in lane_indices else np.append(line, line[0]) for index, line in enumerate(numbers)]
    chains = _chains(dubins, poses, closed)
    steps = np.array([(each.start // 2, each.end // 2) for chain in chains for each in chain], int).reshape(-1, 2)
    ends = np.array([line[[0, -1]] for line in numbers[len(laps) : main]], int).ravel()
    near = np.argsort(np.abs(poses[:, 0] - waits[:, :1]))[:, :_NEAR_A_WAIT]
    exits = np.column_stack([(len(poses) + np.arange(len(waits))).repeat(near.shape[1]), near.ravel()])
    roadmap = Roadmap(dubins, np.vstack([poses, waits]), np.vstack([steps, exits]), ends)
    fit = [[each for each in chain if roadmap.can_drive(each)] for chain in chains]
    # A spare lap that is broken at its corners would send the boat round again for them.
    whole_first = sorted(fit[main:], key=lambda chain: not _is_unbroken(chain))
    return roadmap, [each for chain in fit[:main] for each in chain], [each for chain in whole_first for each in chain]


def _is_unbroken(lap: list[RouteSegment]) -> bool:
    return all(before.end == after.start for before, after in zip(lap, lap[1:] + lap[:1], strict=True))


def _chains(dubins: DubinsPlanner, poses: np.ndarray, lines: list[np.ndarray]) -> list[list[RouteSegment]]:
    """For each line, segments from each pose to the next that the boat can reach without a loop."""
    numbers = np.concatenate(lines)
    owners = np.arange(len(lines)).repeat([len(line) for line in lines])
    skips = np.zeros(len(numbers), int)
    for skip in (1, 2, 3):
        tried = np.flatnonzero((owners[:-skip] == owners[skip:]) & (skips[:-skip] == 0))
        costs_m = dubins.costs_m(poses[numbers[tried]], poses[numbers[tried + skip]], _LOOP_RAD)
        skips[tried[(costs_m > 0) & (costs_m < np.inf)]] = skip
    at = 0
    taken = []
    while at < len(numbers):
        if skips[at]:
            taken.append(at)
        at += skips[at] or 1
    firsts = np.array(taken, int)
    a = numbers[firsts]
    b = numbers[firsts + skips[firsts]]
    paths = dubins.paths(poses[a], poses[b], _LOOP_RAD)
    chains: list[list[RouteSegment]] = [[] for _ in lines]
    for owner, start, end, path in zip(owners[firsts], (2 * a).tolist(), (2 * b).tolist(), paths, strict=True):
        chains[owner].append(RouteSegment(start, end, path))
    return chains


def _refuse_patchy(
    pond: Pond, settings: BaitingSettings, free_m: shapely.Geometry, segments: list[RouteSegment]
) -> None:
    limits = {"radius_m": settings.turn_radius_m, "margin_m": settings.bank_margin_m}
    if not segments:
        message = tr(
            "{pond} has no room for the boat to turn, with a turning radius of {radius_m:g} m and a margin of "
            "{margin_m:g} m; see turn_radius_m and bank_margin_m",
            pond=pond.name,
            **limits,
        )
        raise CrabmapError(Code.POND_IMPASSABLE, message)
    near_m = free_m.buffer(settings.spread_width_m / 2).intersection(pond.water_m)
    unfed_m = near_m.difference(fed_water_m([each.path for each in segments], settings.spread_width_m, pond.water_m))
    share = 1 - unfed_m.area / near_m.area
    if share < LEAST_SHARE:
        largest_m = max(shapely.get_parts(unfed_m), key=shapely.area)
        lon, lat = pond.plane.in_degrees(largest_m.point_on_surface()).coords[0]
        message = tr(
            "one route can feed only {share:.0%} of {pond}: with a turning radius of {radius_m:g} m and a margin of "
            "{margin_m:g} m, the boat cannot get to {lat:.5f}, {lon:.5f} and back; see turn_radius_m and "
            "bank_margin_m, or add the parts as separate ponds",
            share=share,
            pond=pond.name,
            lat=lat,
            lon=lon,
            **limits,
        )
        raise CrabmapError(Code.POND_IMPASSABLE, message)
