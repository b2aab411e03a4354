"""The stored plan, and its answer to "how much here"."""

import json
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from shapely import box

from crabcore.errors import CrabmapError
from maps.baiting.plan import Leg, Plan, read_plan
from maps.baiting.route_matcher import Dose
from maps.baiting.settings import BaitingSettings
from tests.support.baiting import carry_out
from tests.support.paths import ROOT
from tests.support.stores import PLANE

STORED = ROOT / "tests" / "fixtures" / "0.3.0" / "plan.json"
# A lane north, a transit that crosses it eastwards, and one that runs along it again.
CORNERS_M = [(20, 5), (20, 65), (10, 65), (10, 30), (30, 30), (30, 10), (20, 10), (20, 60)]


@pytest.fixture(scope="module")
def crossed():
    ends = pairwise(PLANE.lat_lon(*corner_m) for corner_m in CORNERS_M)
    legs = [
        Leg(start_lat=a[0], start_lon=a[1], end_lat=b[0], end_lon=b[1], speed_m_s=1, bait_kg=0 if index else 3)
        for index, (a, b) in enumerate(ends)
    ]
    return Plan(created_s=0, pond_name="A", water=PLANE.in_degrees(box(0, 0, 40, 70)), ration_kg=3, legs=legs)


@pytest.mark.parametrize(
    ("place_m", "course_deg", "last_m", "leg", "kg_per_m"),
    [
        ((20, 30), 0, 24, 0, 0.05),
        ((22.5, 30), 340, 24, 0, 0.05),
        ((20, 30), 90, 114, 3, 0),
        ((20, 30), 90, None, 3, 0),
        ((20, 30), 0, 174, 6, 0),
        ((20, 30), 180, 24, None, 0),
        ((20, 45), 90, 39, None, 0),
        ((25, 45), 0, 39, None, 0),
        ((20, 30), float("nan"), 24, None, 0),
        ((20, 63), 0, 100, 0, 0.05),
    ],
)
def test_how_much_here(crossed, place_m, course_deg, last_m, leg, kg_per_m):
    dose = crossed.dose_at(*PLANE.lat_lon(*place_m), course_deg, last_m and Dose(0, None, last_m))
    assert (dose.leg, dose.kg_per_m) == (leg, pytest.approx(kg_per_m, abs=1e-6))


def test_a_boat_is_followed_through_refills_and_second_passes(heavy_plan):
    _, doses, kg = carry_out(heavy_plan)
    along_m = np.array([dose.along_m for dose in doses])
    assert np.abs(np.diff(along_m)).max() < 8
    assert along_m[-1] == pytest.approx(heavy_plan.lengths_m.sum(), abs=3)
    assert kg.sum() == pytest.approx(30, rel=0.02)


def test_a_plan_comes_back_from_its_json(heavy_plan):
    assert Plan.from_json(heavy_plan.to_json()) == heavy_plan


def test_a_plan_with_no_limit_on_age_is_one_that_an_older_boat_takes(even_plan):
    stored = json.loads(even_plan.to_json())
    old = json.loads(STORED.read_bytes())
    assert (stored["version"], stored.keys()) == (1, old.keys())
    assert stored["settings"].keys() == old["settings"].keys() - {"max_map_age_days"}


def test_format_1_still_opens():
    plan = read_plan(STORED)
    assert (plan.pond_name, plan.ration_kg, len(plan.loads_kg), str(plan.map_days[0])) == (
        "二号塘",
        1.5,
        2,
        "2026-06-01",
    )
    assert plan.pond.area_m2 == pytest.approx(14 * 18, rel=1e-4)
    assert json.loads(plan.to_json()) == json.loads(STORED.read_bytes())


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda plan: plan.update(version=3), "format 3, from a newer crabmap"),
        (lambda plan: plan.pop("version"), "no format version"),
        (lambda plan: plan.pop("format"), "not a whole crabmap plan"),
        (lambda plan: plan.pop("id"), "damaged plan: id"),
        (lambda plan: plan.update(ration_kg=15), "legs hold 1.5 kg, and its ration is 15 kg"),
        (lambda plan: plan["legs"].pop(3), "do not join"),
        (lambda plan: plan["legs"][0].update(bait_kg=float("nan")), "legs: 0: bait_kg"),
        (lambda plan: plan.update(refills=[999]), "refills"),
        (lambda plan: plan.update(water={"type": "Point", "coordinates": [1, 2]}), "water: not a GeoJSON polygon"),
    ],
)
def test_a_damaged_plan_is_refused(change, why):
    change(table := json.loads(STORED.read_bytes()))
    with pytest.raises(CrabmapError, match=why):
        Plan.from_json(json.dumps(table))


@given(st.integers(0, 5000), st.integers(0, 9), st.binary(max_size=3))
def test_any_damage_gives_a_plan_or_one_line(at, lost, added):
    content = STORED.read_bytes()
    try:
        assert Plan.from_json(content[:at] + added + content[at + lost :]).legs
    except CrabmapError as error:
        assert "\n" not in str(error)


@pytest.mark.parametrize("changes", [{"min_kg_per_min": 4}, {"speed_m_s": 0.5, "min_speed_m_s": 0.6}])
def test_a_lowest_above_its_highest_is_refused(changes):
    with pytest.raises(ValidationError, match="is below min_"):
        BaitingSettings(**changes)
