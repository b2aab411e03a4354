"""A pond's record, in real stores and through `crabmap pond log`."""

import csv
import shutil
from datetime import date, timedelta
from itertools import permutations

import pytest
from shapely import box

from crabcore.errors import CrabmapError
from crabmap.wiring.record import correct_entry, log_entries, remove_entry
from maps.farm.record import stock_on
from maps.store.database import reading, writing
from maps.store.entries import EntryKind, PondEntry, read_record
from maps.store.farm_settings import read_dock, set_dock
from maps.store.merge import merge
from maps.store.ponds import add_pond, remove_pond, rename_pond
from tests.support.baiting import pond_of
from tests.support.cli import refused, run
from tests.support.paths import ROOT

MARCH = date(2026, 3, 1)
STOCKING = PondEntry(MARCH, EntryKind.STOCKED, 20_000)


def on(days, kind, value, **more):
    return PondEntry(MARCH + timedelta(days), EntryKind(kind), value, **more)


def with_pond(db, name="A", water_m=box(0, 0, 40, 40)):  # noqa: B008
    with writing(db) as connection:
        add_pond(connection, pond_of(water_m, name=name))
    return db


def figures(db, name="A"):
    with reading(db) as connection:
        return [(entry.kind.value, entry.value) for entry in read_record(connection, name)]


def test_the_stock_is_what_went_in_less_what_came_out():
    entries = [STOCKING, on(9, "stocked", 2000), on(30, "lost", 500), on(200, "harvested", 6000)]
    assert stock_on(entries, MARCH - timedelta(1)) is None
    assert [stock_on(entries, MARCH + timedelta(days)).crabs for days in (0, 30, 200)] == [20_000, 21_500, 15_500]
    assert stock_on(entries, MARCH + timedelta(200)).steps == [
        "22,000 stocked - 500 lost - 6,000 harvested = 15,500 crabs"
    ]


def test_the_farmers_own_count_replaces_all_before_it():
    entries = [STOCKING, on(90, "lost", 100), on(90, "stock", 12_000), on(91, "lost", 50)]
    assert stock_on(entries, MARCH + timedelta(95)).crabs == 11_950


def test_a_harvest_by_weight_alone():
    harvest = on(200, "harvested", None, weight_kg=300)
    assert stock_on([STOCKING, harvest], harvest.day) is None
    assert stock_on([STOCKING, on(0, "weight_g", 8), on(190, "weight_g", 150), harvest], harvest.day).crabs == 18_000


def test_last_years_unrecorded_deaths_are_not_fed_this_year():
    entries = [STOCKING, on(220, "harvested", 12_000), on(360, "stocked", 18_000)]
    assert stock_on(entries, MARCH + timedelta(370)).crabs == 18_000


def test_the_record_and_the_dock_follow_their_pond(tmp_path):
    db = with_pond(tmp_path / "crabs.db")
    log_entries(db, "a", [STOCKING])
    with writing(db) as connection:
        set_dock(connection, "A", (31.62, 119.74))
        rename_pond(connection, "A", "B")
    with_pond(db, "A", box(50, 0, 90, 40))
    assert (figures(db, "A"), figures(db, "B")) == ([], [("stocked", 20_000)])
    with writing(db) as connection:
        remove_pond(connection, "B")
    assert figures(with_pond(db, "Half", box(0, 0, 20, 40)), "Half") == []
    assert figures(with_pond(db, "Again", box(0, 0, 41, 40)), "Again") == [("stocked", 20_000)]
    with reading(db) as connection:
        assert (read_dock(connection, "Again"), read_dock(connection, "A")) == ((31.62, 119.74), None)


def test_records_merge_in_any_order(tmp_path):
    """Each store has added the pond by itself, and the stocking was typed into both."""
    boat, desk = with_pond(tmp_path / "boat.db"), with_pond(tmp_path / "desk.db")
    log_entries(boat, "A", [STOCKING, on(5, "hand_fed_kg", 3)])
    _, loss, water = log_entries(desk, "A", [STOCKING, on(3, "lost", 900), on(4, "water_c", 12)])
    old = shutil.copy(desk, tmp_path / "old.db")
    correct_entry(desk, "A", loss.id, on(3, "lost", 90))
    remove_entry(desk, "A", water.id[:6])
    for number, sources in enumerate(permutations([boat, desk, old])):
        merge(sources, db := tmp_path / f"{number}.db")
        assert figures(db) == [("stocked", 20_000), ("lost", 90), ("hand_fed_kg", 3)]
    with writing(db) as connection:
        rename_pond(connection, "A", "B")
        stocking = read_record(connection, "B")[0]
    correct_entry(db, "B", stocking.id, on(0, "stocked", 2000))
    merge([boat, desk], db)
    assert figures(db, "B") == [("stocked", 2000), ("lost", 90), ("hand_fed_kg", 3)]


@pytest.mark.parametrize(
    ("entry", "why"),
    [
        (on(0, "water_c", 72), "from 0 C to 45 C, not 72"),
        (on(0, "water_c", float("nan")), "not nan"),
        (on(0, "lost", 2.5), "whole number"),
        (on(0, "weight_g", 0.15), "from 0.5 g"),
        (on(0, "harvested", 100, weight_kg=1500), "1.5e.04 g each"),
        (on(30_000, "lost", 1), "cannot be dated"),
        (on(0, "lost", 1, note="x" * 201), "at most 200"),
        (STOCKING, "already has this entry"),
    ],
)
def test_a_bad_entry_stores_nothing(entry, why, tmp_path):
    db = with_pond(tmp_path / "crabs.db")
    with pytest.raises(CrabmapError, match=why):
        log_entries(db, "A", [STOCKING, entry])
    assert figures(db) == []


def test_the_command_on_a_store_of_format_2(tmp_path):
    db = shutil.copy(ROOT / "tests/fixtures/0.3.0/crabs.db", tmp_path)
    with_pond(db, "=东")

    def log(*options, run=run):
        return run("pond", "log", "=东", "--db", db, *options)

    assert "is empty" in log()
    ration = "ration", "--db", db, "--pond", "=东", "--date", "2026-06-01"
    assert "lacks the stock, a weighing, the water temperature" in refused(*ration)
    said = log(
        "--date", "2026年6月1日", "--stocked", "2万", "--weights-g", "1.8 2 2.2两", "--water-c", 12, "--note", "=1+1"
    )
    assert "100 g, 3 weighed" in said
    log("--correct", said.splitlines()[-1].split()[0], "--water-c", 22)
    assert "2,000 kg x 3.6% = 72.0 kg a day" in run(*ration)
    assert "放养" in log("--lang", "zh")
    assert "no entry whose id" in log("--remove", "zzzz", run=refused)
    assert "Oxygen: '3,5' is not a number" in log("--lost", 5, "--oxygen-mg-l", "3,5", run=refused)
    log("--out", tmp_path / "record.csv")
    with (tmp_path / "record.csv").open(encoding="utf-8-sig") as file:
        rows = [(row["pond"], row["kind"], float(row["value"]), row["note"]) for row in csv.DictReader(file)]
    assert rows == [("'=东", *each, "'=1+1") for each in (("stocked", 20_000), ("weight_g", 100), ("water_c", 22))]


def test_a_store_made_before_its_format_had_a_record(tmp_path):
    db = with_pond(tmp_path / "crabs.db")
    with writing(db) as connection:
        connection.exec_driver_sql("DROP TABLE entry")
    assert figures(db) == []
    log_entries(db, "A", [STOCKING])
    assert figures(db) == [("stocked", 20_000)]
