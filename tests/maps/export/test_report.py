"""The farm's report: its figures, its days, and its three formats."""

import csv
import shutil
import sqlite3
import subprocess
from contextlib import closing
from datetime import date, timedelta

import numpy as np
import pytest
import shapely

from crabcore.errors import CrabmapError
from crabmap import add_pond
from crabmap.wiring.report import write_report
from maps.density.track_density import NIGHT_DTYPE, track_density
from maps.farm.period import ReportRequest
from maps.farm.report import read_report
from maps.store.database import writing
from maps.store.entries import EntryKind, PondEntry, add_entry
from tests.support.cli import run
from tests.support.farm import DAY_S, geojson
from tests.support.season import season_store
from tests.support.served import PHONE, fits
from tests.support.stores import START_S, lane, store

LAST = date(2026, 6, 1)
AWKWARD = "=二号塘<b>/..$x$"
BARE = "The long pond behind the old pump house 🦀"


def ago(days):
    return LAST - timedelta(days)


def log(db, pond, *entries):
    with writing(db) as connection:
        for days, kind, value, *rest in entries:
            add_entry(connection, pond, PondEntry(ago(days), EntryKind(kind), value, **dict(*rest)))


def make_farm(folder):
    """A pond that the boat feeds, one that is fed by hand and surveyed twice, and one of which nothing is known."""
    db = season_store(folder / "crabs.db", 1, 10, mu=(1, 1), names=["1号塘"])
    for name, east_m in ((AWKWARD, 60), (BARE, 90)):
        add_pond(name, geojson(folder / "water.geojson", shapely.box(east_m - 10, 0, east_m + 10, 60)), db=db)
    for days, crabs in ((0, 1), (6, 2), (7, 9)):
        store(db, lane(range(60), crabs, 60, start_s=START_S - days * DAY_S, area_m2=2))
    log(
        db,
        AWKWARD,
        (59, "stocked", 1000),
        (59, "weight_g", 10, {"weighed": 100}),
        (0, "weight_g", 50, {"weighed": 100}),
    )
    log(db, AWKWARD, *((days, "hand_fed_kg", 1.5) for days in range(60)))
    log(db, AWKWARD, (7, "lost", 60), (6, "lost", 40), (0, "harvested", 100, {"weight_kg": 6}))
    log(db, AWKWARD, (3, "water_c", 20), (3, "water_c", 24), (1, "water_c", 26), (7, "water_c", 5))
    log(db, AWKWARD, (7, "oxygen_mg_l", 1), (4, "oxygen_mg_l", 6), (0, "oxygen_mg_l", 2.5))
    return db


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    """Do not change it."""
    return make_farm(tmp_path_factory.mktemp("farm"))


def table_of(db, folder, **options):
    write_report(db, folder / "report.csv", **options)
    with (folder / "report.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["pond"].lstrip("'"): row for row in csv.DictReader(file)}


def test_a_week_is_summed_as_by_hand(db, tmp_path):
    row = table_of(db, tmp_path)[AWKWARD]
    assert (row["pond"], row["first_day"], row["last_day"]) == (f"'{AWKWARD}", "2026-05-26", "2026-06-01")
    exact = {"area_m2": 1200, "nights_surveyed": 2, "crabs_seen": 180, "visible_per_m2": 180 / 240, "stock_crabs": 800}
    exact |= {"hand_fed_kg": 10.5, "season_fed_kg": 90, "lost_crabs": 40, "harvested_crabs": 100, "harvested_kg": 6}
    exact |= {"water_mean_c": 24, "water_lowest_c": 20, "water_highest_c": 26, "oxygen_lowest_mg_l": 2.5, "urgent": 1}
    assert {name: float(row[name]) for name in exact} == pytest.approx(exact, rel=1e-3)
    fitted = {"weight_g": 50, "biomass_kg": 40, "feed_conversion": 90 / (40 + 6 - 10)}
    assert {name: float(row[name]) for name in fitted} == pytest.approx(fitted, rel=0.12)
    assert row["boat_fed_kg"] == ""


def test_what_is_not_on_record_is_missing_and_totals_say_whom_they_cover(db, tmp_path):
    known = {name for name, value in table_of(db, tmp_path)[BARE].items() if value}
    assert known == {"pond", "first_day", "last_day", "area_m2", "area_mu", "nights_surveyed", "urgent", "attention"}
    report = read_report(db, ReportRequest())
    stock = report.total(lambda pond: pond.stock)
    assert (stock.value, stock.ponds) == (sum(pond.stock or 0 for pond in report.ponds), 2)
    assert report.total(lambda pond: pond.boat_fed_kg).ponds == 1
    assert report.attention[0][1] == [AWKWARD]


def test_the_boats_feed_is_that_of_the_stores_own_rows(db, tmp_path):
    with closing(sqlite3.connect(db)) as connection:
        query = "SELECT sum(kg) FROM feed WHERE start_s > ?"
        week_kg, all_kg = (connection.execute(query, [START_S - days * DAY_S]).fetchone()[0] for days in (6.5, 99))
    row = table_of(db, tmp_path)["1号塘"]
    assert [float(row["boat_fed_kg"]), float(row["season_fed_kg"])] == pytest.approx([week_kg, all_kg], abs=1e-3)


@pytest.mark.parametrize(
    ("options", "first", "last", "ends_with_data"),
    [
        ({}, 6, 0, True),
        ({"last_day": ago(3)}, 9, 3, False),
        ({"first_day": "2026/5/30", "last_day": "9999-12-31"}, 2, 0, True),
        ({"first_day": "0001-01-01"}, 59, 0, True),
        ({"season": True}, 59, 0, True),
        ({"season": True, "pond": "1号塘", "last_day": ago(1)}, 9, 1, False),
    ],
)
def test_the_days_of_a_report(db, options, first, last, ends_with_data):
    period = read_report(db, ReportRequest(**options)).period
    assert (period.first_day, period.last_day, period.ends_with_data) == (ago(first), ago(last), ends_with_data)


def test_days_that_span_two_seasons_lose_nothing_and_an_idle_pond_sets_no_start(db, tmp_path):
    db = shutil.copy(db, tmp_path)
    for pond in (AWKWARD, BARE):
        log(db, pond, (420, "stocked", 500), (250, "weight_g", 150), (250, "harvested", 400), (251, "hand_fed_kg", 7))
    row = table_of(db, tmp_path, first_day=ago(300))[AWKWARD]
    sums = {"harvested_crabs": 500, "harvested_kg": 66, "hand_fed_kg": 97, "season_fed_kg": 90}
    assert {name: float(row[name]) for name in sums} == pytest.approx(sums, rel=0.01)
    rows = table_of(db, tmp_path, season=True)
    assert (rows[BARE]["first_day"], rows[BARE]["weight_change_g"]) == (str(ago(59)), "")


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("report.xlsx", {}, r"\.html, \.pdf, \.csv"),
        ("report.html", {"pond": "9"}, "no pond named"),
        ("report.html", {"first_day": "2026-06-02"}, "the data run from 2026-04-03 to 2026-06-01"),
        ("report.html", {"last_day": "0001-01-01"}, "the data run from"),
        ("report.html", {"first_day": "01/06/2026"}, "year first"),
        ("report.html", {"first_day": LAST, "season": True}, "no first day"),
        ("report.html", {"language": "fr"}, "language"),
    ],
)
def test_a_refusal_writes_nothing(db, tmp_path, name, options, words):
    with pytest.raises(CrabmapError, match=words):
        write_report(db, [tmp_path / "first.csv", tmp_path / name], **options)
    assert not list(tmp_path.iterdir())


def test_a_store_is_not_written_over(db, tmp_path):
    disguised = shutil.copy(db, tmp_path / "store.csv")
    with pytest.raises(CrabmapError):
        write_report(db, disguised)
    assert disguised.read_bytes() == db.read_bytes()


@pytest.mark.parametrize(
    ("language", "words"),
    [("en", ["The week from 2026-05-26 to 2026-06-01", "2 of 3 ponds"]), ("zh", ["周报", "含 2 个塘", "溶氧降到 2.5"])],
)
def test_the_pdf_has_its_text(db, tmp_path, language, words):
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not on PATH")
    write_report(db, tmp_path / "report.pdf", language=language)
    text = "".join(subprocess.check_output(["pdftotext", tmp_path / "report.pdf", "-"], text=True).split())
    assert [each for each in [*words, AWKWARD] if each.replace(" ", "") not in text] == []


def test_the_command_writes_a_page_that_has_both_languages(db, tmp_path, browser):
    out = [tmp_path / "report.html", tmp_path / "report.csv"]
    write_report(db, out, season=True)
    assert "It ends on the last day with any data." in run("report", "--db", db, "--out", out[0], "--out", out[1])
    page, complaints = browser.new_page(locale="zh-CN", **PHONE), []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.goto(out[0].as_uri())
    assert (page.inner_text("h1"), fits(page)) == ("周报：2026-05-26 至 2026-06-01", True)
    page.click("#language")
    assert (page.inner_text("h1"), fits(page)) == ("The week from 2026-05-26 to 2026-06-01", True)
    assert AWKWARD in page.locator("h3:visible").all_inner_texts()
    assert (page.locator("figure svg:visible").count(), complaints) == (6, [])


@pytest.mark.parametrize("count", [1, 2, 7, 200])
@pytest.mark.parametrize(
    ("crabs", "times_seen", "chance", "error"),
    [(0.5, 1, 1, 0.1), (20, 2, 1, 0.1), (1000, 2, 1, 0.25), (1000, 1, 0.6, 0.4)],
    ids=["few crabs", "each seen twice", "an uncalibrated model", "murk"],
)
def test_the_range_of_the_visible_density_holds(count, crabs, times_seen, chance, error, figure):
    """Each night's chance of detection is off by its own factor."""
    rng, held = np.random.default_rng(count), []
    for _ in range(300):
        nights = np.zeros(count, NIGHT_DTYPE)
        nights["area_m2"] = rng.uniform(0.3, 1.7, count)
        nights["searched_m2"] = nights["area_m2"] / chance
        means = crabs * nights["area_m2"] * rng.lognormal(-(error**2) / 2, error, count)
        nights["crabs"] = times_seen * rng.poisson(means / times_seen)
        found = track_density(nights)
        held.append(found.low <= crabs <= found.high)
    figure(f"held in {np.mean(held):.0%}")
    assert np.mean(held) >= 0.92
