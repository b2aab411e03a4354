import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from crabcore.errors import CrabmapError
from crabmap import read_map
from maps.records import Gap, GapCause, Picture
from maps.store import schema
from maps.store.database import VERSION_TABLE, check_writable, reading, writing
from maps.store.write import MAX_FRAME_PICTURES, MAX_SIGHTING_PICTURES
from tests.support.stores import START_S, lane, store


@pytest.fixture
def db(tmp_path):
    return tmp_path / "二号塘 100%?#.db"


def totals(db):
    density_map = read_map(db)
    return density_map.crabs_seen, density_map.area_viewed_m2


def sql(db, statement):
    with closing(sqlite3.connect(db)) as connection, connection:
        return connection.execute(statement).fetchall()


def test_the_migrations_make_the_schema(db):
    with writing(db) as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, schema.metadata) == []


def test_threads_make_stores_at_the_same_time(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: store(tmp_path / name, lane([0])), "abcd"))
    assert [sql(tmp_path / name, "SELECT count(*) FROM effort") for name in "abcd"] == [[(1,)]] * 4


def test_separate_surveys_add_up(db):
    store(db, lane(range(10)))
    store(db, lane(range(10), crabs=3, start_s=START_S + 3600))
    assert totals(db) == (40, 20)


def test_the_same_footage_supersedes_itself_whatever_its_start_or_camera(db):
    first, _ = store(db, [*lane(range(10)), Gap("port", START_S, START_S + 2, GapCause.WEED)], port="a")
    second, superseded = store(db, lane(range(10), crabs=2, start_s=START_S + 99), port="a")
    assert (superseded, totals(db)) == ([first], (20, 10))
    assert store(db, lane(range(8), crabs=3, camera="left"), left="a")[1] == [second]
    assert totals(db) == (24, 8)
    assert read_map(db).observations.gaps_s == {}
    assert sql(db, "SELECT count(*) FROM sighting") == [(54,)]


def test_one_camera_replayed_alone_leaves_the_other_in_force(db):
    store(db, lane(range(10)) + lane(range(10), camera="starboard"), port="a", starboard="b")
    store(db, lane(range(10), crabs=2), port="a")
    assert totals(db) == (30, 20)


def test_a_trimmed_copy_supersedes_only_the_time_that_it_covers(db):
    store(db, lane(range(30)), port="whole")
    store(db, lane(range(10, 20), crabs=2), port="trimmed")
    assert totals(db) == (40, 30)


def test_putting_a_wrong_start_right_restores_what_it_had_covered(db):
    store(db, lane(range(10)), port="part 1")
    store(db, lane(range(10), crabs=2), port="part 2")
    store(db, lane(range(10, 20), crabs=2), port="part 2")
    assert totals(db) == (30, 20)


def test_two_boats_with_the_same_names_do_not_supersede_each_other(db):
    store(db, lane(range(10)))
    assert store(db, lane(range(10), east_m=10))[1] == []
    assert totals(db) == (20, 20)


def test_a_failure_while_writing_changes_nothing(db):
    class Failing(list):
        def __iter__(self):
            yield from super().__iter__()
            if failures.pop():
                raise KeyboardInterrupt

    store(db, lane(range(10)), port="a")
    before, failures = db.read_bytes(), [True, False, False]
    with pytest.raises(KeyboardInterrupt):
        store(db, Failing(lane(range(5))), port="a")
    assert db.read_bytes() == before


def test_pictures_are_a_capped_uniform_sample(db):
    store(db, lane(range(3000), picture=Picture(b"jpeg", [[1, 2, 3, 4]])))
    for kind, cap in (("IS NULL", MAX_FRAME_PICTURES), ("IS NOT NULL", MAX_SIGHTING_PICTURES)):
        seconds = np.array(sql(db, f"SELECT effort_seq FROM picture WHERE sighting_seq {kind}"))
        assert len(np.unique(seconds)) == cap
        assert seconds.mean() == pytest.approx(1500, abs=5.5 * 866 / cap**0.5)


@pytest.mark.parametrize(
    ("prepare", "cause"),
    [
        (lambda db: db.write_text("name,crabs\n" * 50), "not a database"),
        (lambda db: sql(db, "CREATE TABLE survey (id)"), "another program's"),
        (lambda db: sql(db, "CREATE TABLE alembic_version AS SELECT '1' AS version_num"), "another program's"),
        (lambda db: (store(db, lane([0])), sql(db, f"UPDATE {VERSION_TABLE} SET version_num = '99'")), "newer"),
    ],
)
def test_a_foreign_or_newer_store_is_refused_untouched(db, prepare, cause):
    prepare(db)
    before = db.read_bytes()
    for use in (check_writable, read_map, lambda db: store(db, lane([0]))):
        with pytest.raises(CrabmapError, match=cause):
            use(db)
    assert db.read_bytes() == before


def test_reading_never_makes_a_store(db):
    with pytest.raises(CrabmapError, match="there is no store"), reading(db):
        pass
    assert not db.exists()
