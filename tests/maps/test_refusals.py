"""A farmer's mistakes are refused with the right code, and in Chinese with no English sentence left inside."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from pydantic import ValidationError
from shapely import box, get_coordinates

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import translate
from maps.baiting.plan import Plan
from maps.baiting.planner import make_plan, plan_pond
from maps.baiting.settings import BaitingSettings
from maps.density.gap_messages import CAUSE_MESSAGES
from maps.density.read import MapRequest, read_map
from maps.export.map import export
from maps.farm.ration import parse_table
from maps.ponds import gcj02
from maps.ponds.boundary import BoundaryOptions, BoundarySource, make_pond
from maps.ponds.formats.outline import Outline
from maps.ponds.placement import find_mismatch
from maps.records import Gap, GapCause
from maps.store.database import VERSION_TABLE, reading
from tests.support.baiting import pond_of
from tests.support.farm import DAY_S, murky_farm, placed_gap
from tests.support.stores import PLANE, START_S, lane, store

CORNERS = get_coordinates(PLANE.in_degrees(box(0, 0, 40, 60)))[:-1]


def assert_chinese(message):
    """Commands, options and settings keys stay English, but two plain words in a row are a lost translation."""
    chinese = translate(message, "zh")
    assert re.search("[一-鿿]", chinese), chinese
    assert not re.search("[A-Za-z]{2,} [a-z]{2,}", re.sub(r"`.*?`|--\S+", "", chinese)), chinese


def assert_refused(code, function, *arguments, **options):
    with pytest.raises(CrabmapError) as refusal:
        function(*arguments, **options)
    assert refusal.value.code is code
    assert_chinese(refusal.value.problem)
    return refusal.value.problem


@pytest.mark.parametrize(
    ("code", "points", "lap"),
    [
        (Code.BOUNDARY_CROSSED, CORNERS[[0, 2, 1, 3]], False),
        (Code.BOUNDARY_SWAPPED, CORNERS[:, ::-1], False),
        (Code.BOUNDARY_INVALID, CORNERS[:2], False),
        (Code.BOUNDARY_NOT_A_LAP, CORNERS[:3], True),
    ],
)
def test_a_boundarys_refusal_keeps_its_code_under_the_files_name(code, points, lap):
    source = BoundarySource("east.kml", [Outline("", [points])])
    assert "east.kml" in assert_refused(code, make_pond, "A", source, BoundaryOptions(lap=lap))


@pytest.mark.parametrize(
    ("code", "move"),
    [
        (Code.BOUNDARY_SWAPPED, np.fliplr),
        (Code.BOUNDARY_GCJ02, gcj02.to_wgs84),
        (Code.BOUNDARY_NOT_GCJ02, gcj02.from_wgs84),
        (Code.POND_UNSURVEYED, lambda track: track + 1),
    ],
)
def test_a_boundary_that_misses_the_track_has_a_code_for_each_cause(code, move):
    mismatch = find_mismatch(pond_of(box(-10, -10, 50, 70)), move(CORNERS))
    assert mismatch.message.code is code
    assert_chinese(mismatch.message)


def test_a_plans_refusal_says_why_the_last_day_gave_no_map(tmp_path):
    db = murky_farm(tmp_path)
    store(db, [placed_gap(GapCause.MURKY, START_S + DAY_S, 10, 0, 50)], ("slim", True))
    limited = BaitingSettings(max_map_age_days=7)
    stale = assert_refused(Code.MAP_STALE, plan_pond, db, None, 5, limited, now_s=START_S + 30 * DAY_S)
    assert "to use it. Too little bottom was seen on 2026-06-02 for a map. Main cause: silt or blur. Lower" in stale
    assert "浑浊或模糊" in translate(stale, "zh")
    assert_refused(Code.PLAN_IMPOSSIBLE, plan_pond, db, None, 5, first_day="2026-06-02")
    assert_refused(Code.POND_UNKNOWN, plan_pond, db, "B", 5)


@pytest.mark.parametrize(
    ("code", "width_m", "ration_kg"),
    [
        (Code.POND_IMPASSABLE, 5, 1),
        (Code.POND_IMPASSABLE, 8, 1),
        (Code.REFILL_IMPOSSIBLE, 13.5, 50),
        (Code.RATION_TOO_SMALL, 30, 0.001),
        (Code.RATION_TOO_LARGE, 30, 1e6),
    ],
)
def test_a_pond_or_a_ration_that_cannot_be_planned(code, width_m, ration_kg):
    assert_refused(code, make_plan, pond_of(box(0, 0, width_m, 40)), ration_kg)


@pytest.mark.parametrize(
    ("code", "change"),
    [
        (Code.FORMAT_NEWER, {"version": 3}),
        (Code.PLAN_INVALID, {"version": None}),
        (Code.PLAN_INVALID, {"ration_kg": 9}),
    ],
)
def test_a_newer_or_damaged_plan(even_plan, code, change):
    assert_refused(code, Plan.from_json, json.dumps(json.loads(even_plan.to_json()) | change))


@pytest.mark.parametrize(("code", "revision"), [(Code.FORMAT_NEWER, "10"), (Code.FILE_UNREADABLE, "ae1027a6acf")])
def test_a_newer_or_foreign_store(tmp_path, code, revision):
    db = tmp_path / "crabs.db"
    store(db, lane([0]))
    with closing(sqlite3.connect(db)) as connection, connection:
        connection.execute(f"UPDATE {VERSION_TABLE} SET version_num = ?", [revision])
    assert_refused(code, reading(db).__enter__)


@pytest.mark.parametrize("text", ["c,10 g,50 g\n20,4,x", "c,10 g,50 g\n20,4,90", "c,10 g,10 g\n20,4,3"])
def test_a_faulty_table_of_rations(text):
    assert_refused(Code.RATION_TABLE_INVALID, parse_table, text, "ration.csv")


def test_an_export_that_cannot_be_made(tmp_path):
    db = tmp_path / "crabs.db"
    store(db, [Gap("port", START_S, START_S + 60, GapCause.NO_FIX)])
    empty = read_map(db, MapRequest())
    assert "no usable fix" in assert_refused(Code.OUTPUT_REFUSED, export, empty, tmp_path / "map.tif")
    assert_refused(Code.OUTPUT_REFUSED, export, empty, Path("map.png"), sightings=True)
    assert_refused(Code.OPTION_INVALID, export, empty, Path("map.png"), language="fr")


def test_a_setting_out_of_order_is_explained_by_a_message():
    with pytest.raises(ValidationError) as refusal:
        BaitingSettings(max_kg_per_min=0.5)
    assert_chinese(refusal.value.errors()[0]["ctx"]["error"].args[0])


@pytest.mark.parametrize("messages", CAUSE_MESSAGES.values())
def test_a_cause_reads_the_same_as_a_title_and_in_a_sentence(messages):
    assert messages.phrase == messages.title.lower()
    assert translate(messages.phrase, "zh") == translate(messages.title, "zh")
