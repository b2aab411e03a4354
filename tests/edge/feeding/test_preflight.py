"""The gate between a plan and the boat, through the commands and the API."""

import numpy as np
import pytest
import shapely
from shapely import box

import crabmap
from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import translate
from crabmap.wiring.feeding import current, drop_current, make_current
from edge.feeding.preflight.parameters import wrong_parameters
from edge.feeding.preflight.rules import RULES, PreflightContext, objection, require_clearance
from edge.nav.estimator import BoatState
from maps.baiting.plan import read_plan
from maps.baiting.planner import make_plan
from maps.baiting.settings import DEFAULTS, BaitingSettings
from maps.store import ponds
from maps.store.database import reading, writing
from tests.crabmap.chinese import english_in
from tests.support.autopilot import Rover
from tests.support.baiting import metres, pond_of
from tests.support.stores import PLANE
from tests.support.wire import said, settings_file

WATER, ZONE = box(0, 0, 40, 60), box(0, 28, 14, 32)


def outline(path, shape_m):
    path.write_text(shapely.to_geojson(PLANE.in_degrees(shape_m)))
    return path


def refusal(plan, db, *config, **choices):
    with pytest.raises(CrabmapError) as caught:
        make_current(plan, db, *config, **choices)
    return caught.value.problem


@pytest.fixture
def farm(tmp_path, monkeypatch):
    """A store with one pond, and a plan for it."""
    monkeypatch.chdir(tmp_path)
    crabmap.add_pond("East", outline(tmp_path / "east.geojson", WATER), db=(db := tmp_path / "crabs.db"))
    return db, crabmap.plan(db, "East", 6)


def test_a_plan_takes_the_settings_beside_its_store_and_says_so(farm, tmp_path, monkeypatch):
    db, near = farm
    config = settings_file(tmp_path)
    config.write_text(config.read_text() + "[baiting]\nbank_margin_m = 9")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(elsewhere)
    assert f"The settings are from {config}" in said("plan", "--db", db, "--ration-kg", 6, "--out", "plan.json")
    for plan in (read_plan(elsewhere / "plan.json"), crabmap.plan(db, "East", 6)):
        assert WATER.boundary.distance(shapely.LineString(metres(plan.places))) >= 9
    assert f"The settings are from {config}" in said("use-plan", "plan.json", "--db", db)
    assert "m of a bank or no-go zone of East, and bank_margin_m is 9" in refusal(near, db)

    settings_file(elsewhere)
    with pytest.raises(CrabmapError, match="choose one with --config"):
        crabmap.plan(db, "East", 6)


@pytest.mark.parametrize("name", ["East", "EAST", "东塘"])
def test_a_zone_holds_under_any_name(farm, tmp_path, name):
    db, plan = farm
    said(
        "pond", "add", "East", "east.geojson", "--db", db, "--replace", "--no-go", outline(tmp_path / "net.json", ZONE)
    )
    said("pond", "rename", "East", name, "--db", db)
    problem = refusal(plan, db)
    assert (problem.code, current(db)) == (Code.ROUTE_BLOCKED, None) and name in problem
    assert make_current(crabmap.plan(db, name, 6), db).left_kg == 6


def test_a_removed_or_moved_pond_is_not_fed_and_an_unknown_one_is(farm, tmp_path):
    db, plan = farm
    crabmap.add_pond("East", outline(tmp_path / "far.geojson", box(500, 0, 540, 60)), db=db, replace=True)
    assert refusal(plan, db).code is Code.POND_REMOVED
    said("pond", "remove", "East", "--db", db)
    assert refusal(plan, db).code is Code.POND_REMOVED
    assert make_current(plan, tmp_path / "another boat's.db").left_kg == 6


def test_a_pen_inside_the_pond_is_not_the_pond(farm, tmp_path):
    db, plan = farm
    crabmap.add_pond("Pen", outline(tmp_path / "pen.geojson", box(0, 0, 15, 15)), db=db)
    assert make_current(plan, db).left_kg == 6


def test_a_new_boundary_keeps_the_islands_and_zones(farm, tmp_path):
    db, _ = farm
    island, net = outline(tmp_path / "island.json", box(20, 40, 26, 46)), outline(tmp_path / "net.json", ZONE)
    crabmap.add_pond("East", "east.geojson", db=db, replace=True, islands=[island], no_go=[net])
    wider = outline(tmp_path / "wider.geojson", box(0, 0, 44, 60))
    assert "islands: 1; no-go zones: 1" in said("pond", "add", "east", wider, "--db", db, "--replace")
    with reading(db) as connection:
        assert ponds.pond_named(connection, "East").open_water_m.area == pytest.approx(44 * 60 - 36 - 56, abs=1)
    assert "islands" not in said("pond", "add", "East", wider, "--db", db, "--replace", "--drop-zones")


def test_a_second_plan_does_not_replace_the_first_unasked(farm, tmp_path):
    db, first = farm
    make_current(first, db)
    crabmap.export_plan(crabmap.plan(db, "East", 5), "second.json")
    problem = refusal(read_plan(tmp_path / "second.json"), db)
    assert (problem.code, current(db).ration_kg) == (Code.PLAN_UNFINISHED, 6) and "6.0 of 6 kg to go" in problem
    settings_file(tmp_path)
    assert "The plan of 6 kg for East is given up" in said("use-plan", "second.json", "--replace")
    drop_current(db)
    assert make_current(first, db).replaced is None


@pytest.mark.parametrize(
    ("boat_m", "why"),
    [
        ((560, 5), "is 520 m outside A"),
        ((-3, 5), "is 3 m outside A"),
        ((30, 30), "lies between"),
        ((7, 34), "lies between"),
        ((-1, 5), None),
        ((30, 5), None),
        ((0.5, 20), None),
    ],
)
def test_the_boat_needs_a_clear_way_to_the_start(boat_m, why):
    plan = make_plan(pond_of(WATER - box(16, 16, 26, 26), ZONE), 6)
    problem = objection(PreflightContext(plan, boat=BoatState(place=PLANE.lat_lon(*boat_m)), steers_to_m=0))
    if why is None:
        assert problem is None
    else:
        assert problem.code is Code.BOAT_ELSEWHERE and why in problem
        assert not english_in(translate(problem, "zh"))


def test_a_released_plan_that_waits_by_the_bank_is_refused(data):
    problem = objection(PreflightContext(read_plan(data / "ardupilot/plan-timed-refill.json")))
    assert problem.code is Code.WAIT_CRAMPED and "4.0 m from a bank" in problem


@pytest.mark.parametrize("own", [{"hopper_kg": 5}, {"turn_radius_m": 3}, {"speed_m_s": 0.8}, {"spread_width_m": 12}])
def test_a_plan_for_another_boat_is_refused(farm, own):
    problem = objection(PreflightContext(farm[1], BaitingSettings(**own)))
    assert problem.code is Code.PLAN_UNSUITED and f"{next(iter(own))} = " in problem


def test_each_wrong_parameter_is_named_with_its_value():
    values = Rover.DEFAULTS | {"MIS_RESTART": 1, "FENCE_TYPE": 2, "LOIT_RADIUS": float(np.float32(1.7))}
    advised = {each.split()[0]: float(each.split()[-1]) for each in wrong_parameters(values, DEFAULTS)}
    assert advised == {"WP_SPEED": 1, "MIS_RESTART": 0, "FENCE_ENABLE": 1, "FENCE_TYPE": 6, "FENCE_ACTION": 2}
    assert wrong_parameters(values | advised, DEFAULTS) == []
    assert not any(english_in(translate(each, "zh")) for each in wrong_parameters(values, DEFAULTS))


def test_a_refusal_can_still_be_translated_once_it_is_raised(farm):
    with pytest.raises(CrabmapError, match="the boat is moving") as caught:
        require_clearance(PreflightContext(farm[1], boat=BoatState(moving_m_s=0.5)))
    assert not english_in(translate(caught.value.problem, "zh"))


def test_every_rule_has_its_own_code_and_both_languages():
    assert len({rule.code for rule in RULES}) == len(RULES)
    assert not any(translate(rule.plain_message, "zh").isascii() for rule in RULES)


def test_no_accepted_plan_leaves_the_open_water_after_random_edits(tmp_path, full, figure):
    """The truth is kept here, in metres and by no name."""
    plans = [make_plan(pond_of(WATER), 5, BaitingSettings(bank_margin_m=margin_m)) for margin_m in (1, 3, 6)]
    accepted = refused = 0
    for seed in range(200 if full else 12):
        (folder := tmp_path / str(seed)).mkdir()
        rng = np.random.default_rng(seed)
        db, water, zones, name, margin_m = folder / "crabs.db", WATER, shapely.Polygon(), "A", None
        crabmap.add_pond(name, outline(folder / "water.json", water), db=db)
        for _ in range(4):
            edit, plan = rng.choice(["zone", "bank", "rename", "remove", "margin", "plan"]), plans[rng.integers(3)]
            if edit in ("zone", "bank"):
                water = box(*np.add(WATER.bounds, rng.normal(0, 2, 4))) if edit == "bank" or not water else water
                zone = shapely.Point(rng.uniform(5, (35, 55))).buffer(rng.uniform(0.3, 2), 2)
                added = [outline(folder / "zone.json", zone)] if edit == "zone" else []
                crabmap.add_pond(name, outline(folder / "water.json", water), db=db, replace=True, no_go=added)
                zones |= zone if added else zones
            elif edit == "margin":
                config, margin_m = settings_file(folder), round(rng.uniform(0.5, 6), 1)
                config.write_text(config.read_text() + f"[baiting]\nbank_margin_m = {margin_m}")
            elif edit == "plan" and water:
                plan = crabmap.plan(db, name, 5)
            elif water:
                with writing(db) as connection:
                    if edit == "rename":
                        ponds.rename_pond(connection, name, name := rng.choice(["a", "A", "一号塘"]))
                    else:
                        ponds.remove_pond(connection, name)
                        water, zones = None, shapely.Polygon()
            route = shapely.LineString(metres(plan.places))
            near_m = (water - zones).boundary.distance(route) if water and (water - zones).covers(route) else -1
            needed_m = margin_m or plan.settings.bank_margin_m
            try:
                make_current(plan, db, replacing=True)
                accepted += 1
                assert near_m >= needed_m - 0.06, seed
            except CrabmapError:
                refused += 1
                assert (
                    min(near_m, plan.pond.open_water_m.boundary.distance(shapely.LineString(plan.points_m))) < needed_m
                )
    figure(f"{accepted} plans accepted and {refused} refused")
    assert min(accepted, refused) > 5
