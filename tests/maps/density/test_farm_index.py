"""The index must say what the maps and the rows say, whatever its cache holds."""

import sqlite3
from contextlib import closing

import pytest
from shapely import box

import crabmap
from maps.density import farm_index
from maps.density.days import date_of
from maps.density.farm_index import read_index
from maps.records import Feeding, FeedRecord, Footage, Survey
from maps.store.appender import SurveyAppender
from maps.store.database import writing
from maps.store.feeding import FeedLog, add_feeding
from maps.store.ponds import add_pond, rename_pond
from maps.store.surveys import set_excluded
from tests.support.baiting import pond_of
from tests.support.season import season_store
from tests.support.stores import PLANE, START_S, lane, store


@pytest.fixture(autouse=True)
def always_cached(monkeypatch):
    monkeypatch.setattr(farm_index, "_WORTH_KEEPING", 0)


def add(db, name, *bounds_m):
    with writing(db) as connection:
        add_pond(connection, pond_of(box(*bounds_m), name=name), replacing=True)


def crabs(db):
    index = read_index(db)
    return {pond and pond.name: int(index.visits_in(pond)["crabs"].sum()) for pond in (*index.ponds, None)}


def test_its_sums_are_the_maps_and_the_rows(tmp_path):
    db = season_store(tmp_path / "crabs.db", 2, 3, mu=(1, 2), cameras=("port", "starboard"))
    index = read_index(db)
    for pond in index.ponds:
        visits = index.visits_in(pond)
        pooled = crabmap.read_map(db, pond=pond.name, first_day=date_of(visits["day"].min()), trend=False)
        assert (len(visits), visits["crabs"].sum()) == (6, pooled.crabs_seen)
        assert visits["area_m2"].sum() == pytest.approx(pooled.area_viewed_m2)
    with closing(sqlite3.connect(db)) as connection:
        fed_kg = dict(connection.execute("SELECT feeding_id, sum(kg) FROM feed GROUP BY 1"))
    assert {each.id: each.fed_kg for each in index.feedings} == pytest.approx(fed_kg)


def test_the_cache_follows_every_change(any_db):
    db = any_db
    add(db, "10", 0, 0, 20, 60)
    add(db, "2", 22, 0, 40, 60)
    first, _ = store(db, lane(range(5, 55), 1, 10) + lane(range(5, 55), 2, 30, start_s=START_S + 300), port="one")
    store(db, lane(range(5, 55), 3, 90, start_s=START_S + 900))
    assert list(crabs(db).items()) == [("2", 100), ("10", 50), (None, 150)]
    add(db, "far", 80, 0, 100, 60)
    assert crabs(db) == {"2": 100, "10": 50, "far": 150, None: 0}
    add(db, "far", 120, 0, 140, 60)
    again, _ = store(db, lane(range(5, 55), 4, 10), port="one")
    assert crabs(db) == {"2": 0, "10": 200, "far": 0, None: 150}
    with writing(db) as connection:
        set_excluded(connection, again, True)
    assert crabs(db) == {"2": 100, "10": 50, "far": 0, None: 150}
    index = read_index(db)
    assert index.reels_in(index.ponds[2]) == []
    assert [reel.survey_id for reel in index.reels_in(index.ponds[0])] == [first]

    later_s = START_S + 5000
    live = SurveyAppender(
        db, Survey("live", "boat", later_s, "", 0.5, "", {}, [Footage("port", "x", later_s, later_s)])
    )
    for seconds, total in ((range(5, 25), 70), (range(25, 55), 100)):
        live.append(lane(seconds, 1, 10, start_s=later_s))
        assert crabs(db)["10"] == total


def test_a_feeding_stays_with_its_water_and_grows(any_db):
    db = any_db
    add(db, "A", 0, 0, 20, 60)
    with writing(db) as connection:
        add_feeding(connection, Feeding("unused", START_S - 9, "boat", "A", 5, "{}"))
    log = FeedLog(db, Feeding("used", START_S, "boat", "A", 5, "{}"))
    place = PLANE.lat_lon(10, 10) * 2
    log.append([FeedRecord(START_S, START_S + 1, *place, 1.5, 0, False), FeedRecord(0, 1, *place, 7, 0, True)])
    assert [each.fed_kg for each in read_index(db).feedings] == [0, 1.5]
    log.append([FeedRecord(START_S + 1, START_S + 2, *place, 2, 0, False)])
    with writing(db) as connection:
        rename_pond(connection, "A", "B")
    add(db, "A", 40, 0, 60, 60)
    used = read_index(db).feedings[1]
    assert (used.pond, used.fed_kg, used.dry_run_kg, used.last_fed_s) == ("B", 3.5, 7, START_S + 2)


def test_a_cache_spares_the_rows_and_another_file_in_its_place_is_left_alone(tmp_path, monkeypatch):
    db, cache = tmp_path / "crabs.db", tmp_path / "crabs.db.cache"
    add(db, "A", 0, 0, 20, 60)
    store(db, lane(range(5, 55), 1, 10))
    cache.write_text("my notes")
    assert (crabs(db)["A"], cache.read_text()) == (50, "my notes")
    cache.unlink()
    before = db.read_bytes()
    crabs(db)
    monkeypatch.delattr(farm_index.VisitFinder, "visits_of")
    assert (crabs(db)["A"], db.read_bytes()) == (50, before)


def test_a_writer_gets_its_turn_while_a_slow_computer_sums_the_store(tmp_path, monkeypatch):
    db = season_store(tmp_path / "crabs.db", 1, 3, mu=(1, 2))
    monkeypatch.setattr(farm_index, "_TURN_S", 0)
    turns = []

    def write(task, done):
        with writing(db, lock_wait_s=0):
            turns.append(done)

    assert len(read_index(db, write, with_feedings=False).visits) == 3
    assert turns == pytest.approx([0, 1 / 3, 2 / 3])
