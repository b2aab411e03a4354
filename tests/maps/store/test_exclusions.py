"""Leaving out a replay brings back what it superseded, and damage is laid at the right store."""

import shutil
import sqlite3
from contextlib import closing
from itertools import permutations, product

import pytest

from crabcore.errors import CrabmapError
from maps.store import schema
from maps.store.database import reading, writing
from maps.store.edits import add_edit
from maps.store.merge import merge
from maps.store.read import read_efforts
from maps.store.supersede import reels
from maps.store.surveys import change_exclusions, set_excluded
from tests.support.stores import START_S, lane, store


def counted(connection):
    """Each second that counts, with the survey that it counts from."""
    standing = [reel for reel in reels(connection) if reel.counts]
    return sorted(
        (round(start_s - START_S), reel.survey_id)
        for reel in standing
        for start_s in read_efforts(connection, reel)["start_s"]
    )


# Counts of one trip, oldest first: the file, its seconds, and the camera's name.
CHAINS = {
    "one file": [("a", range(10), "port")] * 3,
    "copies": [("a", range(10), "port"), ("b", range(2, 7), "port"), ("c", range(5, 12), "port")],
    "back to the first file": [("a", range(10), "port"), ("b", range(2, 7), "port"), ("a", range(10), "port")],
    "a copy twice": [("a", range(10), "port"), ("b", range(2, 7), "port"), ("b", range(2, 7), "port")],
    "a renamed camera": [("a", range(10), "port"), ("a", range(10), "left"), ("b", range(2, 7), "left")],
}


@pytest.mark.parametrize("name", CHAINS)
def test_each_second_counts_once_from_its_latest_count_that_is_not_excluded(tmp_path, name):
    db = tmp_path / "crabs.db"
    ids = [store(db, lane(seconds, camera=camera), **{camera: file})[0] for file, seconds, camera in CHAINS[name]]
    with writing(db) as connection:
        for left_out in product([False, True], repeat=len(ids)):
            latest = {}
            for survey_id, (_, seconds, _), excluded in zip(ids, CHAINS[name], left_out, strict=True):
                add_edit(connection, schema.exclusion, survey_id=survey_id, excluded=excluded)  # as a merge may
                if not excluded:
                    latest |= dict.fromkeys(seconds, survey_id)
            assert counted(connection) == sorted(latest.items()), left_out


def test_excluding_a_replay_with_a_wrong_start_undoes_all_that_it_did(tmp_path):
    db = tmp_path / "crabs.db"
    first, _ = store(db, lane(range(10)), port="chapter 1")
    second, _ = store(db, lane(range(10, 20)), port="chapter 2")
    wrong, replaced = store(db, lane(range(10, 20)), port="chapter 1")
    assert replaced == sorted([first, second])
    with writing(db) as connection:
        assert change_exclusions(connection, exclude=[wrong]).revived == [first, second]
        assert counted(connection) == [(each, first if each < 10 else second) for each in range(20)]
        assert change_exclusions(connection, restore=[wrong]).superseded == [first, second]
        assert change_exclusions(connection, exclude=[first, wrong]).revived == [second]


def test_an_exclusion_holds_however_stores_are_merged(tmp_path):
    stores = [tmp_path / f"{number}.db" for number in range(3)]
    ids = [store(db, lane(range(3)), port="a")[0] for db in stores]
    with writing(stores[2]) as connection:
        set_excluded(connection, ids[2], True)
    for number, order in enumerate(permutations(stores)):
        merge(order, tmp_path / f"farm{number}.db")
        with reading(tmp_path / f"farm{number}.db") as connection:
            assert counted(connection) == [(second, ids[1]) for second in range(3)]


def zero_a_page(db):
    with closing(sqlite3.connect(db)) as connection:
        (page,) = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = 'sighting'").fetchone()
        (size,) = connection.execute("PRAGMA page_size").fetchone()
    with db.open("rb+") as file:
        file.seek((page - 1) * size)
        file.write(bytes(size))


def changed_by(statement):
    def change(db):
        with closing(sqlite3.connect(db)) as connection, connection:
            connection.execute(statement)

    return change


DAMAGE = {
    "a page of zeros": zero_a_page,
    "cut short": lambda db: db.write_bytes(db.read_bytes()[:-6000]),
    "broken JSON": changed_by("UPDATE survey SET settings = '{'"),
    "broken text": changed_by("UPDATE effort SET fix_quality = CAST(x'ff' AS TEXT)"),
    "text for a number": changed_by("UPDATE effort SET area_m2 = 'x'"),
    "a lost row": changed_by("DELETE FROM effort WHERE seq = 5"),
}


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    for number, name in enumerate(("first", "bad", "last", "farm")):
        store(folder / f"{name}.db", lane(range(50), start_s=START_S + 100 * number))
    return folder


@pytest.mark.parametrize("damage", DAMAGE)
def test_merge_names_the_damaged_source_and_changes_nothing(sound, tmp_path, monkeypatch, damage):
    monkeypatch.chdir(shutil.copytree(sound, tmp_path / "stores"))
    DAMAGE[damage](tmp_path / "stores" / "bad.db")
    before = {path: path.read_bytes() for path in tmp_path.glob("*/*")}
    for target in ("farm.db", "new.db"):
        with pytest.raises(CrabmapError, match=r"^(cannot use )?bad\.db"):
            merge(["first.db", "bad.db", "last.db"], target)
    assert {path: path.read_bytes() for path in tmp_path.glob("*/*")} == before


def test_merge_names_a_damaged_target(sound, tmp_path):
    zero_a_page(shutil.copy(sound / "farm.db", tmp_path / "farm.db"))
    with pytest.raises(CrabmapError, match=r"farm\.db as a store"):
        merge([sound / "first.db"], tmp_path / "farm.db")
