"""Several boats and one store, on SQLite and on a real PostgreSQL server."""

import threading
import uuid
from itertools import permutations

import pytest
import shapely
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import func, inspect, select

from crabcore.errors import CrabmapError
from crabmap import add_pond, read_map
from maps.density import observations
from maps.records import Picture
from maps.store import database, ponds, schema
from maps.store.database import VERSION_TABLE, reading, writing
from maps.store.edits import add_edit
from maps.store.feeding import Feeding, FeedLog, FeedRecord, list_feedings, read_feed, read_feeding
from maps.store.location import StoreLocation
from maps.store.merge import merge
from maps.store.surveys import set_excluded
from tests.support.cli import refused, replay_args, run
from tests.support.farm import geojson
from tests.support.stores import START_S, lane, store


@pytest.fixture
def db(any_db):
    return any_db


def state(db):
    with reading(db) as connection:
        rows = {
            table.name: connection.scalar(select(func.count()).select_from(table))
            for table in schema.metadata.sorted_tables
        }
        named = [(pond.name, round(pond.area_m2)) for pond in ponds.list_ponds(connection)]
    return rows, named, read_map(db, 10, pond="a'b").summary()


@pytest.fixture(scope="module")
def boats(tmp_path_factory):
    """The second recounts the first's footage and redraws its pond. The third has another pond of that name."""
    folder = tmp_path_factory.mktemp("boats")
    one, two, three = (folder / f"{number}.db" for number in range(3))
    store(one, lane(range(30), picture=Picture(b"jpeg", [[1, 2, 3, 4]])), port="footage")
    store(one, lane(range(30), east_m=5, start_s=START_S + 100), port="whole")
    store(two, lane(range(30), crabs=2), port="footage")
    store(three, lane(range(10, 20), crabs=3, east_m=5, start_s=START_S + 100), port="trimmed")
    spoilt, _ = store(three, lane(range(30), crabs=9, start_s=START_S + 900))
    with writing(three) as connection:
        set_excluded(connection, spoilt, True)
    for boat, sides in ((one, (-9, 0, 9, 30)), (two, (-10, 0, 10, 30)), (three, (50, 0, 60, 30))):
        add_pond("a'b", geojson(folder / "pond.geojson", shapely.box(*sides)), db=boat)
    return one, two, three


def test_merging_in_any_order_and_any_number_of_times(boats, db, tmp_path):
    before = [boat.read_bytes() for boat in boats]
    assert merge(boats, db) == [2, 1, 2]
    _, named, summary = expected = state(db)
    assert (named, summary["crabs_seen"], summary["area_viewed_m2"]) == ([("a'b", 600), ("a'b (2)", 300)], 110, 60)
    assert (merge(boats, db), state(db)) == ([0, 0, 0], expected)
    for number, order in enumerate(permutations(boats)):
        merge([*order, db], tmp_path / f"{number}.db")
        assert state(tmp_path / f"{number}.db") == expected
    assert [boat.read_bytes() for boat in boats] == before


def contents(db):
    with reading(db) as connection:
        tables = schema.metadata.sorted_tables
        return {each.name: connection.execute(select(each).order_by(*each.primary_key)).all() for each in tables}


def without(row, columns):
    return {name: value for name, value in row.items() if name not in columns}


def format_of(db):
    with database._transaction(StoreLocation.of(db), False) as connection:
        return database._revision(connection, StoreLocation.of(db)), "feed" in inspect(connection).get_table_names()


SINCE_FORMAT_3 = {"model_name", "model_is_starter", "searched_m2", "passed_m2", "chance_error"}


@pytest.mark.parametrize(("revision", "lacking"), [("1", {"counted", *SINCE_FORMAT_3}), ("2", SINCE_FORMAT_3)])
def test_an_older_store_is_read_untouched_and_migrates_whole(boats, db, tmp_path, revision, lacking):
    merge(boats, tmp_path / "new.db")
    expected = contents(tmp_path / "new.db")
    with database._transaction(StoreLocation.of(db), True) as connection:
        command.upgrade(database._config(connection), revision)
        for name, rows in expected.items():
            for row in rows:
                connection.execute(schema.metadata.tables[name].insert(), without(row._asdict(), lacking))
    with reading(db), reading(db) as second:  # readers that migrated would wait for each other
        assert list_feedings(second) == []
    assert contents(db) == expected
    merge([db], tmp_path / "merged.db")
    assert state(tmp_path / "merged.db") == state(db) == state(tmp_path / "new.db")
    assert format_of(db) == (revision, revision == "2")
    with writing(db) as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, schema.metadata) == []
    assert (format_of(db), contents(db)) == (("3", True), expected)


def test_feed_and_answers_merge_as_a_union(db, tmp_path):
    boat, feeding = tmp_path / "boat.db", Feeding(str(uuid.uuid4()), START_S, "boat", "东塘", 20.0, "{}")
    rows = [
        FeedRecord(START_S + second, START_S + second + 1, 31, 119, 31, 119, 0.25, 3, second < 2) for second in range(7)
    ]
    survey_id, _ = store(boat, lane(range(3)))
    before_a_restart, after = FeedLog(boat, feeding), FeedLog(boat, feeding)
    for log, some in ((before_a_restart, rows[:3]), (before_a_restart, rows[3:5]), (after, rows[5:])):
        log.append(some)
        with writing(boat) as connection:
            add_edit(connection, schema.answer, survey_id=survey_id, picture_seq=9, effort_seq=1, verdict={"a": [1]})
        merge([boat, boat], db)
    assert contents(db) == contents(boat)
    with reading(db) as connection:
        (fed,) = list_feedings(connection)
        assert (fed.fed_kg, fed.dry_run_kg, fed.last_fed_s) == (1.25, 0.5, START_S + 7)
        assert (read_feeding(connection, fed.id), read_feed(connection, fed.id)) == (feeding, rows)


def test_a_bad_source_stops_the_whole_merge(boats, tmp_path):
    (tmp_path / "notes.db").write_text("name,crabs\n" * 50)
    assert "not a database" in refused("merge", boats[0], tmp_path / "notes.db", "--db", tmp_path / "farm.db")
    assert not (tmp_path / "farm.db").exists()
    with pytest.raises(CrabmapError, match="into itself"):
        merge(boats, boats[1])


def test_excluding_and_restoring_a_trip(db):
    old, _ = store(db, lane(range(10), crabs=7), port="a")
    new, _ = store(db, lane(range(10), crabs=5), port="a")
    store(db, lane(range(10), start_s=START_S + 100))
    assert f"{old} counts again" in run("surveys", "--db", db, "--exclude", new[:8].upper())
    assert read_map(db).crabs_seen == 80
    listed = [line.split() for line in run("surveys", "--db", db).splitlines()[1:]]
    assert [(row[1], row[5], row[7]) for row in listed] == [
        ("2026-06-01", *rest) for rest in (("70", "counted"), ("50", "excluded"), ("10", "counted"))
    ]
    with writing(db) as connection:
        set_excluded(connection, new, False)
        with pytest.raises(CrabmapError, match="is superseded"):
            set_excluded(connection, old, False)
    assert read_map(db).crabs_seen == 60


def test_a_map_does_not_see_what_is_written_while_it_reads(db, monkeypatch):
    first, _ = store(db, lane(range(10)))
    read_sightings = observations.read_sightings

    def write():
        with writing(db) as connection:
            values = dict.fromkeys(["time_s", "lat", "lon", "confidence", "size_m"], 1)
            connection.execute(schema.sighting.insert(), values | {"survey_id": first, "seq": 10, "effort_seq": 0})

    def after_a_write(*args):
        writer.start()
        writer.join(1)  # SQLite's writer waits for us, and PostgreSQL's does not
        return read_sightings(*args)

    writer = threading.Thread(target=write)
    monkeypatch.setattr(observations, "read_sightings", after_a_write)
    assert read_map(db).crabs_seen == 10
    monkeypatch.undo()
    writer.join()
    assert read_map(db).crabs_seen == 11


def test_the_same_footage_from_several_writers_at_once_counts_once(db):
    writers = [threading.Thread(target=store, args=(db, lane(range(10))), kwargs={"port": "a"}) for _ in range(4)]
    store(db, lane(range(5), start_s=START_S + 100))
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    with reading(db) as connection:
        assert connection.scalar(select(func.count()).select_from(schema.survey)) == 5
    assert read_map(db).crabs_seen == 15


def test_replaying_into_a_server(server, trip_folder, tmp_path):
    assert "holds no survey yet" in refused("export", "--db", server, "--out", tmp_path / "map.html")
    run(*replay_args(trip_folder, server), cwd=tmp_path)
    assert not list(tmp_path.iterdir())
    assert read_map(server).sightings["jpeg"][0][:2] == b"\xff\xd8"
    with reading(server) as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, schema.metadata) == []


@pytest.mark.parametrize(
    "url", ["postgresql://u:hunter2@/c?host={}", "postgres:///c?host={}&password=hunter2", "mysql://u:hunter2@/c"]
)
def test_a_password_is_never_shown(url, tmp_path):
    with pytest.raises(CrabmapError) as caught:
        read_map(url.format(tmp_path))
    assert "hunter2" not in str(caught.value)
    assert "\n" not in str(caught.value)
