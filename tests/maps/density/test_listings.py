"""The lists of trips and feedings."""

import csv
import json
import time
import uuid
from datetime import date

import pytest
import shapely
from sqlalchemy import Engine, event

import crabmap
from crabcore.errors import CrabmapError
from maps.density.listings import ListingFilter, format_local, list_fed, list_trips
from maps.export.listings import write_feedings, write_trips
from maps.records import Feeding, FeedRecord, Gap, GapCause
from maps.store import ponds
from maps.store.database import reading, writing
from maps.store.feeding import FeedLog, add_feeding, feeding_ids, list_feedings, read_feed
from maps.store.location import StoreLocation
from maps.store.surveys import set_excluded
from tests.support.cli import refused, run
from tests.support.farm import DAY_S, geojson, placed_gap
from tests.support.season import season_store
from tests.support.stores import PLANE, START_S, lane, store

EAST = "=二号塘<b>/.."


@pytest.fixture(autouse=True)
def boat_left_in_utc(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


def feed(db, pond, east_m, times_s, boat="boat", dry_run=False):
    feeding = Feeding(str(uuid.uuid4()), times_s[0] - 60, boat, pond, 5.0, "{}")
    place = PLANE.lat_lon(east_m, 10)
    FeedLog(db, feeding).append([FeedRecord(each, each + 1, *place, *place, 1.5, 0, dry_run) for each in times_s])
    return feeding.id


def two_ponds(db, folder):
    """On 1 June one trip runs through both ponds and then a canal. On 2 June one sees nothing in the west."""
    crabmap.add_pond("West", geojson(folder / "a.geojson", shapely.box(0, 0, 20, 40)), db=db)
    crabmap.add_pond(EAST, geojson(folder / "b.geojson", shapely.box(300, 0, 320, 40)), db=db)
    rows = lane(range(30), 2, 310) + lane(range(20), 1, 10, start_s=START_S + 600)
    store(db, rows + lane(range(10), 5, 900, start_s=START_S + 1190))
    store(db, [placed_gap(GapCause.MURKY, START_S + DAY_S, 10, 0, 30)])
    feed(db, "old name", 310, [START_S, START_S + 1, START_S + 10 * 3600])  # the rest comes at seven the next morning
    feed(db, "West", 10, [START_S + DAY_S], boat="二号船", dry_run=True)
    return db


@pytest.fixture
def db(tmp_path):
    return two_ponds(tmp_path / "crabs.db", tmp_path)


def test_a_trip_names_its_ponds_and_a_pond_narrows_its_figures(any_db, tmp_path):
    db = two_ponds(any_db, tmp_path)

    def listed(**only):
        trips = list_trips(db, ListingFilter(**only))
        return [(t.ponds, format_local(t.start), t.duration_s, t.crabs_seen, t.area_viewed_m2) for t in trips]

    unseen = (("West",), "2026-06-02 21:00+08:00", 30, 0, 0)
    assert listed() == [((EAST, "West"), "2026-06-01 21:00+08:00", 1200, 130, 60), unseen]
    assert listed(pond="WEST") == [(("West",), "2026-06-01 21:10+08:00", 20, 20, 20), unseen]
    assert listed(pond=EAST, boat="BOAT") == [((EAST,), "2026-06-01 21:00+08:00", 30, 60, 30)]
    assert listed(first_day="2026/6/2") == [unseen]
    assert listed(last_day=date(2026, 5, 31)) == []


def test_trips_that_do_not_count_or_had_no_position_are_listed_too(db):
    store(db, lane(range(10), 7, 10, start_s=START_S + 2 * DAY_S), port="footage")
    store(db, lane(range(10), 5, 10, start_s=START_S + 2 * DAY_S), port="footage")
    spoilt, _ = store(db, lane(range(10), 9, 10, start_s=START_S + 3 * DAY_S))
    store(db, [Gap("port", START_S + 4 * DAY_S, START_S + 4 * DAY_S + 60, GapCause.NO_FIX)])
    with writing(db) as connection:
        set_excluded(connection, spoilt, True)
    found = [(trip.state, trip.crabs_seen, trip.ponds, trip.has_track) for trip in list_trips(db)[2:]]
    assert found == [
        ("superseded", 70, ("West",), True),
        ("counted", 50, ("West",), True),
        ("excluded", 90, ("West",), True),
        ("counted", 0, (), False),
    ]


def test_a_feeding_is_of_the_pond_where_it_fell_and_of_the_days_on_which_it_did(db):
    def listed(**only):
        return [(f.pond, str(f.day), f.fed_kg, f.dry_run_kg) for f in list_fed(db, ListingFilter(**only))]

    dry_run = ("West", "2026-06-02", 0, 1.5)
    assert listed() == [(EAST, "2026-06-01", 4.5, 0), dry_run]
    assert listed(last_day="2026-06-01") == [(EAST, "2026-06-01", 3, 0)]
    assert listed(first_day="2026-06-02") == [(EAST, "2026-06-02", 1.5, 0), dry_run]
    assert listed(boat="二号船") == listed(pond="west") == [dry_run]
    with writing(db) as connection:
        ponds.remove_pond(connection, "West")
    assert listed(pond="West") == [dry_run]


@pytest.mark.parametrize("listing", [list_trips, list_fed])
def test_a_mistyped_filter_is_refused_and_not_taken_for_an_empty_list(db, listing):
    for only, cause in (
        ({"pond": "North"}, "no pond named North"),
        ({"boat": "ship"}, "no boat named ship"),
        ({"first_day": "1/6/2026"}, "year first"),
        ({"first_day": "2026-06-02", "last_day": "2026-06-01"}, "is after"),
    ):
        with pytest.raises(CrabmapError, match=cause):
            listing(db, ListingFilter(**only))


def test_exports_open_in_excel_and_keep_text_as_text(db, tmp_path):
    def table(path):
        assert path.read_bytes().startswith(b"\xef\xbb\xbf")
        return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))

    write_trips(list_trips(db), tmp_path / "trips.csv")
    first, unseen = table(tmp_path / "trips.csv")
    assert (first["pond"], first["start"]) == (f"'{EAST} + West", "2026-06-01T21:00:00+08:00")
    assert (first["density_per_m2"], unseen["density_per_m2"]) == ("2.1667", "")
    write_feedings(list_fed(db), tmp_path / "fed.csv")
    assert [(row["fed_kg"], row["last_fed"]) for row in table(tmp_path / "fed.csv")] == [
        ("4.5", "2026-06-02T07:00:01+08:00"),
        ("0.0", ""),
    ]
    write_feedings(list_fed(db), tmp_path / "fed.json")
    assert json.loads((tmp_path / "fed.json").read_text("utf-8"))["feedings"][0]["pond"] == EAST
    write_trips([], tmp_path / "trips.csv")
    assert (tmp_path / "trips.csv").read_text().splitlines() == [",".join(first)]


def test_the_commands(db, tmp_path):
    _, line = run("surveys", "--db", db, "--pond", "West", "--date", "2026-06-01").splitlines()
    assert " ".join(line.split()[1:]) == "2026-06-01 2026-06-01 21:10+08:00 0.3 20 20.0 counted test boat West"
    assert "Feedings: 1" in run("feedings", "--db", db, "--to", "2026-06-01", "--out", tmp_path / "fed.csv")
    assert "whole trip" in refused("surveys", "--db", db, "--pond", "West", "--exclude", line[:8])
    (tmp_path / "store.csv").symlink_to(db)
    assert "overwrite" in refused("feedings", "--db", db, "--out", tmp_path / "store.csv")


def test_recent_feedings_and_a_ponds_own_are_found_by_their_runs(any_db):
    old = feed(any_db, "A", 0, [START_S, START_S + 1])
    recent = feed(any_db, "B", 900, [START_S + 100, START_S + DAY_S])
    undated = feed(any_db, "B", 900, [START_S + DAY_S + 100])
    with writing(any_db) as connection:
        connection.exec_driver_sql(f"UPDATE feed SET end_s = 0 WHERE feeding_id = '{undated}'")
        add_feeding(connection, Feeding("unfed", START_S + 2 * DAY_S, "boat", "A", 5, "{}"))
        found = list_feedings(connection, since_s=START_S + 3600)
        assert [(each.id, each.fed_kg) for each in found] == [(recent, 3), (undated, 1.5)]
        assert [each.fed_kg for each in list_feedings(connection)] == [3, 3, 1.5, 0]
        assert feeding_ids(connection) == ["unfed", old, recent, undated]
        assert feeding_ids(connection, PLANE.in_degrees(shapely.box(-9, 0, 9, 30))) == ["unfed", old]


def test_after_a_merge_nothing_reads_a_seasons_rows(tmp_path):
    """SQLite's steps are counted. A scan takes at least one for each row."""
    db = tmp_path / "farm.db"
    run("merge", season_store(tmp_path / "boat.db", ponds=1, nights=20, mu=(9, 10)), "--db", db)
    assert StoreLocation.of(db).cache_path.exists()
    with reading(db) as connection:
        rows = connection.exec_driver_sql("SELECT count(*) FROM feed").scalar()
    steps = []

    def count_steps(connection, _):
        connection.set_progress_handler(lambda: steps.append(100), 100)

    def fed_since(since_s):
        with reading(db) as connection:
            return list_feedings(connection, since_s), read_feed(connection, "none")

    event.listen(Engine, "connect", count_steps)
    try:
        for work in (list_trips, list_fed, lambda _: fed_since(START_S + DAY_S)):
            steps.clear()
            work(db)
            assert 0 < sum(steps) < rows
    finally:
        event.remove(Engine, "connect", count_steps)
