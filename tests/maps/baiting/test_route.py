"""The route, against geometry that is worked out here in another way."""

from collections import Counter

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from shapely import box

from crabcore.errors import CrabmapError
from maps.baiting.clearance import ClearanceGrid
from maps.baiting.dubins import DubinsPlanner, rows
from maps.baiting.planner import make_plan
from maps.baiting.settings import BaitingSettings
from maps.baiting.strips import fed_water_m, lines_of
from pondsim.spreader import steered
from tests.support.baiting import carry_out, metres, mission_route, pond_of, random_pond
from tests.support.stores import PLANE

NONE = shapely.Polygon()


def corner_cuts_m(corners_m, radius_m):
    """How far before and after each corner an arc of this radius leaves the straight legs."""
    steps = np.diff(corners_m @ [1, 1j])
    return np.pad(radius_m * np.tan(np.abs(np.angle(steps[1:] / steps[:-1])) / 2), 1)


def basins(water, no_go, settings):
    """The water within half the spread of where the boat can circle, for each part that it can circle through."""
    circle_m, swing_m = settings.turn_radius_m + 0.5, 0.45 * settings.turn_radius_m
    centres = shapely.get_parts((water - no_go).buffer(-settings.bank_margin_m - circle_m - swing_m))
    return [part.buffer(circle_m + settings.spread_width_m / 2) & water for part in centres if part.area]


def check(plan, water, no_go):
    """Returns the share of the reachable water that is covered."""
    settings, points_m = plan.settings, metres(plan.places)
    driven_m = rows(steered(*mission_route(plan), settings.turn_radius_m))
    for line_m, slack_m in ((points_m, 0), (driven_m, 0.1 + settings.turn_radius_m / 2)):
        line = shapely.LineString(line_m)
        assert water.contains(line)
        assert (water.boundary | no_go).distance(line) >= settings.bank_margin_m - slack_m
    steps = np.diff(points_m @ [1, 1j])
    corners_m = points_m[[True, *(np.abs(np.angle(steps[1:] / steps[:-1])) > 1e-5), True]]
    cuts_m = corner_cuts_m(corners_m, settings.turn_radius_m)
    assert (cuts_m[:-1] + cuts_m[1:] - np.hypot(*np.diff(corners_m, axis=0).T)).max() <= 1e-4
    assert points_m[0] == pytest.approx(points_m[-1])
    assert plan.bait_kg.sum() == pytest.approx(plan.ration_kg, rel=1e-9)
    assert max(plan.loads_kg) <= settings.hopper_kg + 1e-6

    legs = shapely.linestrings(np.stack([points_m[:-1], points_m[1:]], axis=1))[plan.bait_kg > 0]
    fed = shapely.union_all(shapely.buffer(legs, settings.spread_width_m / 2))
    reachable = max(basins(water, no_go, settings), key=shapely.area, default=fed)
    return (fed & reachable).area / reachable.area


def test_random_ponds(full, figure):
    covered, delivered, refusals = [], [], Counter()
    for seed in range(300 if full else 6):
        water, no_go, changes = random_pond(seed)
        settings = BaitingSettings(**changes)
        try:
            plan = make_plan(pond_of(water, no_go), water.area / 200, settings)
        except CrabmapError as error:
            refusals[next(why for why in ("cannot get to", "no room", "no water") if why in str(error))] += 1
            # It is refused with cause only if no one basin holds most of the water near which the boat may be.
            near = (water - no_go).buffer(-settings.bank_margin_m).buffer(settings.spread_width_m / 2) & water
            assert all(basin.area < 0.85 * near.area for basin in basins(water, no_go, settings)), seed
        else:
            covered.append(check(plan, water, no_go))
            assert covered[-1] >= 0.95, seed
            if seed % 3 == 0:
                delivered.append(carry_out(plan, seed)[2].sum() / plan.ration_kg)
    figure(
        f"{len(covered)} ponds planned, with {min(covered):.1%} of the reachable water covered at least and "
        f"{np.mean(covered):.1%} on average; refused: {dict(refusals)}"
    )
    figure(f"a boat commanded {min(delivered):.1%} to {max(delivered):.1%} of the ration in {len(delivered)} of them")
    assert 0.95 <= min(delivered) <= max(delivered) <= 1.005
    assert len(covered) > 4 * refusals.total()


@pytest.mark.xfail(strict=True, reason="in tight turns a rudder boat still swings a little way into the margin")
def test_a_rudder_boat_never_enters_the_margin():
    water, no_go, changes = random_pond(17)
    plan = make_plan(pond_of(water, no_go), water.area / 200, settings := BaitingSettings(**changes))
    driven = shapely.LineString(rows(steered(*mission_route(plan), settings.turn_radius_m)))
    assert (water.boundary | no_go).distance(driven) >= settings.bank_margin_m


def test_an_oblong_has_lanes_at_the_spread_and_little_else():
    water = box(0, 0, 48, 70)
    plan = make_plan(pond_of(water), 10)
    points_m = metres(plan.places)
    along = (plan.bait_kg > 0) & (np.abs(np.diff(points_m[:, 0])) < 1e-3)
    assert sorted(set(points_m[:-1][along, 0].round(1))) == [4, 12, 20, 28, 36, 44]
    assert plan.lengths_m.sum() < 1.25 * water.area / 8
    assert check(plan, water, NONE) > 0.99


def test_a_ring_ditch_too_narrow_to_turn_in_is_driven_once_round():
    water = box(0, 0, 60, 40) - box(7, 7, 53, 33)
    plan = make_plan(pond_of(water), 3)
    check(plan, water, NONE)
    assert plan.fed_m.area > 0.97 * water.area
    assert plan.lengths_m.sum() == pytest.approx(2 * (53 + 33), rel=0.05)


def test_two_basins_are_joined_through_a_neck():
    water = box(0, 0, 30, 30) | box(30, 20, 45, 27) | box(45, 0, 75, 30)
    plan = make_plan(pond_of(water), 5)
    check(plan, water, NONE)
    assert plan.fed_m.area > 0.96 * water.area


@pytest.mark.parametrize(
    ("water", "no_go", "changes", "why"),
    [
        (box(0, 0, 5, 80), None, {}, "more than 3 m from every bank.*bank_margin_m"),
        (box(0, 0, 30, 30), box(-1, -1, 31, 31), {}, "from every bank and no-go zone"),
        (box(0, 0, 8, 80), None, {}, "no room for the boat to turn"),
        (box(0, 0, 20, 30), None, {"turn_radius_m": 10}, "turning radius of 10 m"),
        (box(0, 0, 70, 30), box(40, -1, 42, 31), {}, r"only \d\d% of A.*cannot get to 31\.620\d+, 119\.740[5-7]"),
        (box(0, 0, 900, 900), None, {}, "1,215 mu, and the limit"),
    ],
)
def test_an_impossible_route_says_why(water, no_go, changes, why):
    with pytest.raises(CrabmapError, match=why):
        make_plan(pond_of(water, no_go), 5, BaitingSettings(**changes))


def test_a_rudder_boat_swings_out_from_a_bare_corner_and_not_from_a_missions():
    plan = make_plan(pond_of(water := box(0, 0, 48, 70)), 10, BaitingSettings(turn_radius_m=2.5))
    bare = rows(steered(np.array([[4, 40], [4, 66], [30, 66]]), np.ones(2), 2.5))
    driven = rows(steered(*mission_route(plan), 2.5))
    near_m = [water.boundary.distance(shapely.LineString(each)) for each in (bare, driven)]
    assert near_m[0] == pytest.approx(4 - 2.5, abs=0.2) and near_m[1] >= 2.9


def test_a_refill_is_refused_where_there_is_no_room_to_wait():
    ditch = pond_of(box(0, 0, 60, 40) - box(7, 7, 53, 33))
    with pytest.raises(CrabmapError, match=r"no room to wait for a refill, 7 m from every bank"):
        make_plan(ditch, 3, BaitingSettings(hopper_kg=2))


def test_the_route_starts_refills_and_ends_off_the_dock_where_there_is_room():
    pond = pond_of(box(0, 0, 40, 50))
    plan = make_plan(pond, 25, BaitingSettings(hopper_kg=10), dock=PLANE.lat_lon(41, 30))
    assert len(plan.loads_kg) == 3
    assert np.abs(metres(plan.places)[[0, *plan.refills, -1]] - [32.9, 30]).max() < 0.1
    with pytest.raises(CrabmapError, match="latitude and then its longitude"):
        make_plan(pond, 25, dock=PLANE.lat_lon(41, 30)[::-1])


POSES = st.tuples(st.complex_numbers(max_magnitude=12), st.integers(0, 23).map(lambda k: np.exp(1j * np.pi * k / 12)))


@given(POSES, POSES)
def test_a_turn_joins_any_two_poses_within_the_radius(start, end):
    (path,) = DubinsPlanner(box(-99, -99, 99, 99), 2).paths(np.array([start]), np.array([end]))
    points_m = rows(np.array([start[0] - start[1], *path[1:-1], end[0] + end[1]]))
    steps = np.diff(points_m @ [1, 1j])
    assert (steps[0] / abs(steps[0]), steps[-1] / abs(steps[-1])) == pytest.approx((start[1], end[1]), abs=1e-4)
    cuts_m = corner_cuts_m(points_m, 2) + np.pad(np.zeros(len(path) - 2), 1, constant_values=1)
    assert (cuts_m[:-1] + cuts_m[1:] <= np.abs(steps) + 1e-4).all()


@pytest.mark.parametrize(("end", "length_m"), [((10, 1), 10), ((4j, -1), 2 * np.pi), ((0, -1), 2 * 7 * np.pi / 3)])
def test_turns_have_dubinss_known_lengths(end, length_m):
    (path,) = DubinsPlanner(box(-99, -99, 99, 99), 2).paths(np.array([(0j, 1)]), np.array([end], complex))
    cuts_m = corner_cuts_m(rows(path), 2)
    saved_m = 2 * cuts_m - 2 * 2 * np.arctan(cuts_m / 2)  # by an arc in the place of each corner
    assert np.abs(np.diff(path)).sum() - saved_m.sum() == pytest.approx(length_m, rel=0.005)


def random_places(shape, count, rng):
    west, south, east, north = shape.buffer(5).bounds
    return rng.uniform(west, east, count) + 1j * rng.uniform(south, north, count)


@pytest.mark.parametrize("seed", range(4))
def test_a_clearance_is_never_overstated_even_beside_a_thin_net(seed):
    water, no_go, _ = random_pond(seed)
    net = shapely.LineString([water.point_on_surface(), water.exterior.coords[0]]).buffer(0.01)
    free = water - no_go - net
    places = random_places(free, 3000, np.random.default_rng(seed))
    points = shapely.points(rows(places))
    true_m = np.where(free.contains(points), free.boundary.distance(points), 0)
    found_m = ClearanceGrid(free).at(places)
    assert (found_m <= true_m).all()
    assert (true_m - found_m)[true_m > 1].max() < 2


@pytest.mark.parametrize(("seed", "radius_m"), [(0, 0.3), (1, 2), (2, 4), (3, 2)])
def test_skipping_the_test_of_a_path_in_open_water_changes_no_cost(seed, radius_m, monkeypatch):
    water, no_go, _ = random_pond(seed)
    rng = np.random.default_rng(seed)
    places = random_places(water, 5000, rng)
    places = places, places + rng.normal(0, 2 * radius_m, (len(places), 2)) @ [1, 1j]
    starts, ends = (np.column_stack([each, np.exp(2j * np.pi * rng.random(len(each)))]) for each in places)
    dubins = DubinsPlanner(water - no_go, radius_m)
    costs_m = dubins.costs_m(starts, ends)
    found = np.isfinite(costs_m)
    assert 0.05 < found.mean() < 0.95
    assert (water - no_go).contains(lines_of(dubins.paths(starts[found], ends[found]))).all()
    monkeypatch.setattr(ClearanceGrid, "at", lambda _, places: np.zeros(len(places)))
    assert (dubins.costs_m(starts, ends) == costs_m).all()


def test_joining_straight_paths_feeds_the_same_water():
    paths = [
        np.array(each, complex) for each in ([0, 5], [5, 12], [12, 8], [8, 8 + 9j], [8 + 9j, 8 + 20j, 20j], [30, 35])
    ]
    apart = shapely.union_all([shapely.LineString(rows(path)).buffer(2, quad_segs=6) for path in paths])
    assert (fed_water_m(paths, 4, box(-9, -9, 99, 99)) ^ apart).area < 1e-6
