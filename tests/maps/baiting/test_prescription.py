from dataclasses import replace

import numpy as np
import pytest
from shapely import box, transform

import crabmap
from crabcore.errors import CrabmapError
from maps.baiting.basis import basis_of
from maps.baiting.history import SurveyHistory
from maps.baiting.planner import StaleMapError, make_plan, plan_pond
from maps.baiting.prescription import prescribe
from maps.baiting.settings import DEFAULTS, BaitingSettings
from maps.ponds import gcj02
from maps.records import Gap, GapCause
from maps.store.database import writing
from maps.store.farm_settings import set_dock
from maps.store.ponds import add_pond
from pondsim.world import PondSettings, SimulatedPond
from tests.support.baiting import NEXT_MORNING_S, metres, mission_route, pond_of
from tests.support.farm import DAY_S, efforts, name_pond
from tests.support.stores import PLANE, START_S, lane, store

GRID_M = np.mgrid[0.5:60, 0.5:70].reshape(2, -1).T


def multiples(density_map, settings=DEFAULTS):
    """Over the small farm's metre squares, with none on its island."""
    wet = ~((np.abs(GRID_M - [45, 15]) < 5).all(axis=1))
    history = SurveyHistory.of_map(density_map.pond, density_map)
    basis = basis_of(history, settings, NEXT_MORNING_S + DAY_S, pooled=True, accept_stale=False, unmapped=None)
    found = prescribe(basis, metres(np.transpose(PLANE.lat_lon(*GRID_M.T)), density_map.plane), wet * 1.0, settings)
    return np.where(wet, found, np.nan).reshape(60, 70)


def test_the_feed_follows_the_crabs_and_unknown_water_gets_the_mean(farm_map):
    feed = multiples(farm_map)
    assert np.nanmean(feed) == pytest.approx(1)
    assert feed[10, 50] > 1.8 > 0.8 > feed[20, 10]
    assert (feed[52:] == 1).all()  # unsurveyed
    assert (feed[28:33, 23:27] == 1).all()  # weed
    assert feed[30, 10] < 0.8


def test_the_floor_and_the_cap_hold(farm_map):
    feed = multiples(farm_map, BaitingSettings(floor=0.8, cap=2))
    assert (np.nanmin(feed), np.nanmean(feed), np.nanmax(feed)) == pytest.approx((0.8, 1, 2))
    assert np.nanmax(np.abs(multiples(farm_map, BaitingSettings(cap=1)) - 1)) == 0


def test_legs_keep_to_the_floor_the_cap_and_the_feeder(heavy_plan):
    plan, settings = heavy_plan, heavy_plan.settings
    feeding, water_m2 = plan.bait_kg > 0, np.array([leg.water_m2 for leg in plan.legs])
    of_mean = plan.bait_kg[feeding] / water_m2[feeding] / (30 / water_m2.sum())
    assert settings.floor - 1e-9 <= of_mean.min() < 0.8 < 2.5 < of_mean.max() <= settings.cap + 1e-9
    assert plan.bait_kg.sum() == pytest.approx(30, rel=1e-9)
    assert water_m2.sum() == pytest.approx(plan.fed_m.area, rel=0.05)
    assert 2 < (60 * plan.bait_kg / plan.durations_s).max() <= 0.9 * settings.max_kg_per_min + 1e-6
    speeds_m_s = [leg.speed_m_s for leg in plan.legs]
    assert (min(speeds_m_s), max(speeds_m_s)) == (0.4, 1)
    assert len(plan.loads_kg) == 3
    assert max(plan.loads_kg) <= 12


def test_a_longer_delay_slows_the_boat_sooner(farm_map):
    def duration_s(delay_s):
        settings = BaitingSettings(delay_s=delay_s)
        return make_plan(farm_map.pond, 10, settings, farm_map, accept_stale=True).durations_s.sum()

    assert duration_s(8) > duration_s(0) + 5


@pytest.mark.parametrize(
    ("ration_kg", "changes", "why"),
    [
        (0, {}, "more than 0 kg"),
        (float("nan"), {}, "more than 0 kg"),
        (1e6, {}, "would take 5,556 hours"),
        (200, {"hopper_kg": 1}, "more than 100 loads"),
        (0.01, {}, "too little to spread.*it needs 0.03 kg"),
    ],
)
def test_an_impossible_ration_says_why(ration_kg, changes, why):
    with pytest.raises(CrabmapError, match=why):
        make_plan(pond_of(box(0, 0, 20, 24)), ration_kg, BaitingSettings(**changes))


def test_which_map_is_followed(tmp_path):
    db = tmp_path / "crabs.db"
    with writing(db) as connection:
        add_pond(connection, pond_of(box(0, 0, 20, 24)))

    def plan(days_later=0, limit_days=7, **options):
        return plan_pond(
            db,
            None,
            1,
            BaitingSettings(max_map_age_days=limit_days),
            now_s=NEXT_MORNING_S + days_later * DAY_S,
            **options,
        )

    assert plan().map_days is None
    store(db, lane(range(3, 21), 0, 10))
    doses = [leg.bait_kg / leg.water_m2 for leg in plan().legs if leg.bait_kg]
    assert max(doses) == pytest.approx(min(doses))  # no crab was seen

    later_s = START_S + 2 * DAY_S
    store(db, [Gap("port", later_s, later_s + 3, GapCause.MURKY, *PLANE.lat_lon(10, 5), *PLANE.lat_lon(10, 8))])
    assert str(plan(7).map_days[1]) == "2026-06-01"
    with pytest.raises(StaleMapError, match=r"2026-06-01, 8 days ago.*--accept-stale"):
        plan(8)
    assert not plan(8, None).map_stale
    for limit_days in (7, None):
        with pytest.raises(StaleMapError, match="clock says 1971"):
            plan(-20_000, limit_days)
    assert plan(-20_000, None, accept_stale=True).map_stale
    assert plan(8, accept_stale=True).map_stale
    assert plan(8, even=True).map_days is None
    with pytest.raises(CrabmapError, match="no map of A for those days"):
        plan(first_day="2026-05-01", last_day="2026-05-02")


def test_a_short_trip_does_not_displace_a_whole_survey(tmp_path):
    db = tmp_path / "crabs.db"
    with writing(db) as connection:
        add_pond(connection, pond_of(box(0, 0, 24, 60)))
    store(db, lane(range(20, 58), 1, 8) + lane(range(2, 58), 1, 16, start_s=START_S + 100))
    store(db, lane(range(2, 8), 1, 12, start_s=START_S + 3 * DAY_S))
    limited = BaitingSettings(max_map_age_days=7)
    fresh, later = (plan_pond(db, "A", 2, limited, now_s=NEXT_MORNING_S + days * DAY_S) for days in (3, 9))
    assert plan_pond(db, "A", 2, now_s=NEXT_MORNING_S + 9 * DAY_S).map_days == fresh.map_days
    assert ([day.day for day in fresh.map_days], [day.day for day in later.map_days]) == ([1, 4], [4, 4])
    assert fresh.surveyed_share > 0.9 > 0.4 > later.surveyed_share
    assert metres(fresh.places)[0] == pytest.approx([7, 20], abs=1)  # by the bank, though the survey began off it


def test_the_dock_stays_put_and_a_remembered_one_comes_first(tmp_path):
    db = tmp_path / "crabs.db"
    with writing(db) as connection:
        add_pond(connection, pond_of(box(0, 0, 24, 60)))

    def start_m(**options):
        return metres(plan_pond(db, "A", 2, now_s=NEXT_MORNING_S + 20 * DAY_S, **options).places)[0]

    store(db, lane(range(20, 58), 1, 8))
    for day in range(1, 15):  # until the first night is no longer followed
        store(db, lane(range(45, 50), 1, 18, start_s=START_S + day * DAY_S))
    assert start_m() == pytest.approx([7, 20], abs=1)
    with writing(db) as connection:
        set_dock(connection, "A", PLANE.lat_lon(24, 40))
    assert [*start_m(), *start_m(even=True)] == pytest.approx([17, 40] * 2, abs=1)
    assert start_m(dock=PLANE.lat_lon(0, 10)) == pytest.approx([7, 10], abs=1)


def test_a_new_pond_is_fed_evenly_unless_its_boundary_is_misplaced(tmp_path):
    db, here = tmp_path / "crabs.db", pond_of(box(0, 0, 20, 24), name="Amap")
    with writing(db) as connection:
        add_pond(connection, pond_of(box(40, 0, 60, 24), name="New"))
        add_pond(connection, replace(here, water=transform(here.water, gcj02.from_wgs84)))
    store(db, lane(range(3, 21), 1, 10))
    assert plan_pond(db, "New", 1).map_days is None
    with pytest.raises(CrabmapError, match="seem to be GCJ-02"):
        plan_pond(db, "Amap", 1)
    with pytest.raises(CrabmapError, match="name one of Amap, New with --pond"):
        plan_pond(db, None, 1)


def test_even_feeding_is_also_the_first_survey(tmp_path, even_plan):
    pond, db = SimulatedPond(PondSettings(48, 40), 0), tmp_path / "crabs.db"
    name_pond(db, pond)
    store(db, efforts(pond, mission_route(even_plan)[0]))
    assert crabmap.read_map(db, trend=False).surveyed_share == pytest.approx(1)
