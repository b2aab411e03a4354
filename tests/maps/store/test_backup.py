"""Backups of a store that is being written to, of old and damaged stores, and what they may replace."""

import select
import shutil
import sqlite3
import subprocess
import sys
import time
import uuid
from contextlib import closing
from types import SimpleNamespace

import pytest
from alembic import command

from crabcore.errors import CrabmapError
from crabmap.wiring.backup import spare_bytes
from maps.records import Feeding, FeedRecord, Footage, Picture, Survey, live_fingerprint
from maps.store import backup, database, live_copy
from maps.store.appender import SurveyAppender
from maps.store.backup import write_backup
from maps.store.database import writing
from maps.store.feeding import FeedLog
from maps.store.location import StoreLocation
from maps.store.merge import merge
from maps.store.surveys import set_excluded
from maps.store.writer import StoreWriter
from tests.support.cli import refused, run
from tests.support.paths import ROOT
from tests.support.season import season_store
from tests.support.stored import assert_whole
from tests.support.stores import START_S, lane, store

NOW_S = START_S + 86_400


def rows_of(db):
    with closing(sqlite3.connect(db)) as connection:
        names = [name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return {name: set(connection.execute(f"SELECT * FROM {name}")) for name in names}


def live_survey(db):
    survey_id = str(uuid.uuid4())
    footage = [Footage("port", live_fingerprint(survey_id, "port"), NOW_S, NOW_S)]
    return SurveyAppender(db, Survey(survey_id, "live", NOW_S, "0" * 64, 0.4, "test", {}, footage, None, None))


def second_of(number):
    """Each has its own picture, so that one which is out of date shows."""
    return lane([number], start_s=NOW_S, picture=Picture(b"%d" % number, [[1, 2, 3, 4]]))


def feed_of(number):
    return FeedRecord(NOW_S + number, NOW_S + number + 1, 31, 119, 31, 119, 0.01, 0, False)


@pytest.fixture(scope="module")
def season(tmp_path_factory):
    db = season_store(tmp_path_factory.mktemp("season") / "crabs.db", ponds=2, nights=4)
    store(db, lane(range(30), picture=Picture(b"jpeg", [[1, 2, 3, 4]])), port="footage")
    store(db, lane(range(30), crabs=2), port="footage")
    return db


@pytest.fixture
def db(season, tmp_path):
    return shutil.copy(season, tmp_path / "crabs.db")


@pytest.fixture
def short_turns(monkeypatch):
    monkeypatch.setattr(live_copy, "_TURN_S", 0)
    monkeypatch.setattr(live_copy, "_ROWS_AT_ONCE", 300)


def test_the_command_writes_a_store_with_every_row(db, tmp_path):
    before = db.read_bytes()
    out = tmp_path / "新 folder?" / "备份 #1.db"
    assert "surveys: 10; feedings: 8" in run("backup", "--db", db, "--out", out)
    assert (rows_of(out), db.read_bytes(), list(out.parent.iterdir())) == (rows_of(db), before, [out])
    assert "there is no store" in refused("backup", "--db", tmp_path / "none.db", "--out", out)
    assert not (tmp_path / "none.db").exists()


def test_the_copy_is_the_store_as_it_stood_at_the_last_turn(db, tmp_path, short_turns):
    """Between any two turns, the store gains rows, has pictures replaced and footage lengthened."""
    survey = live_survey(db)
    survey.append([row for number in range(320) for row in second_of(number)])
    states = []

    def write_meanwhile(task, done):
        if task == "Copying the store":
            states[:] = [*states[-1:], rows_of(db)]
            first = 320 + 5 * next(turns)
            survey.append([row for number in range(first, first + 5) for row in second_of(number)])

    turns = iter(range(1000))
    write_backup(db, tmp_path / "copy.db", write_meanwhile)
    assert next(turns) > 20
    assert rows_of(tmp_path / "copy.db") == states[-1] != states[0]


def write_like_the_loop(db):
    """The loop's own writer, at five times its pace, until its input closes. It prints how many seconds it wrote."""
    writer = StoreWriter()
    survey = live_survey(db)
    log = FeedLog(db, Feeding(str(uuid.uuid4()), NOW_S, "live", "1号塘", 1, "{}"))
    survey.append(second_of(0))
    log.append([feed_of(0)])
    print("begun", flush=True)
    count = 1
    while not select.select([sys.stdin], [], [], 0.2)[0]:
        writer.add(survey, second_of(count))
        writer.add_feed(log, feed_of(count))
        count += 1
    writer.close(60)
    print(count)


def test_a_writer_in_another_process_loses_no_row_and_the_copy_ends(db, tmp_path, short_turns):
    program = f"from {__name__} import *; write_like_the_loop(sys.argv[1])"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program, db], cwd=ROOT, **pipes) as loop:
        assert loop.stdout.readline() == "begun\n"
        write_backup(db, tmp_path / "copy.db", lambda *_: time.sleep(0.04))
        count = int(loop.communicate()[0])

    def live_rows(path):
        assert_whole(path)
        with closing(sqlite3.connect(path)) as connection:
            efforts, end_s = connection.execute(
                "SELECT count(*), max(end_s) FROM effort WHERE end_s > ?", [NOW_S]
            ).fetchone()
            assert connection.execute("SELECT max(end_s) FROM footage").fetchone() == (end_s,)
            assert connection.execute("SELECT count(*) FROM sighting WHERE time_s > ?", [NOW_S]).fetchone() == (
                efforts,
            )
            return efforts, connection.execute("SELECT count(*) FROM feed WHERE end_s > ?", [NOW_S]).fetchone()[0]

    assert live_rows(db) == (count, count)
    assert (1, 1) < live_rows(tmp_path / "copy.db") <= (count, count)


def format_2_store(db):
    with database._transaction(StoreLocation.of(db), writes=True) as connection:
        command.upgrade(database._config(connection), "2")
        connection.exec_driver_sql("INSERT INTO feeding VALUES ('f', 1, 2, 'boat', '二号塘', '{}')")
    return db


def test_a_store_of_format_2_stays_so(any_db, tmp_path):
    write_backup(format_2_store(any_db), tmp_path / "copy.db")
    assert rows_of(tmp_path / "copy.db") == rows_of(format_2_store(tmp_path / "old.db"))
    store(tmp_path / "copy.db", lane(range(3)))  # it can be migrated like any other
    assert rows_of(tmp_path / "copy.db")["crabmap_version"] == {("3",)}


def test_a_store_that_is_migrated_meanwhile_is_copied_again(tmp_path, short_turns):
    db = format_2_store(tmp_path / "old.db")
    with closing(sqlite3.connect(db)) as connection, connection:
        connection.executemany("INSERT INTO feeding VALUES (?, 1, 2, '', '', '{}')", [[each] for each in range(30)])
    waiting = [lane(range(3))]
    write_backup(db, tmp_path / "copy.db", lambda *_: waiting and store(db, waiting.pop()))
    assert rows_of(tmp_path / "copy.db") == rows_of(db)
    assert rows_of(db)["crabmap_version"] == {("3",)}


def test_a_server_is_backed_up_to_a_file(season, server, tmp_path):
    merge([season], server)
    merge([season], tmp_path / "merged.db")
    for _ in range(2):
        assert write_backup(server, tmp_path / "copy.db").surveys == 10
    assert rows_of(tmp_path / "copy.db") == rows_of(tmp_path / "merged.db")
    with pytest.raises(CrabmapError, match="a backup is a file"):
        write_backup(season, server)


def test_it_replaces_an_earlier_backup_but_no_rows_that_the_store_lacks(db, tmp_path):
    out = tmp_path / "copy.db"
    survey = live_survey(db)
    survey.append(second_of(0))
    write_backup(db, out)
    earlier = shutil.copy(out, tmp_path / "earlier.db")
    survey.append(second_of(1))
    write_backup(db, out)
    assert rows_of(out) == rows_of(db)
    with pytest.raises(CrabmapError, match="rows that this one lacks"):  # the two names are swapped
        write_backup(earlier, db)

    def exclude_in_the_old_backup(*_):
        with writing(out) as connection:
            set_excluded(connection, survey._survey.id, True)

    with pytest.raises(CrabmapError, match="rows that this one lacks"):
        write_backup(db, out, exclude_in_the_old_backup)
    assert rows_of(out)["exclusion"]


def test_it_replaces_nothing_else(db, tmp_path):
    (tmp_path / "link.db").symlink_to(db)
    (tmp_path / "notes.db").write_text("notes")
    (tmp_path / "folder.db").mkdir()
    (tmp_path / "gone.db-journal").write_bytes(b"what a crash left")
    with closing(sqlite3.connect(tmp_path / "other.db")) as connection:
        connection.execute("CREATE TABLE accounts (yuan)")

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before = contents()
    for name, cause in {
        "crabs.db": "the store itself",
        "link.db": "the store itself",
        "crabs.db-journal": "journal",
        "crabs.db.cache": "overwrite",
        "crabs.db.feeding/copy.db": "current plan",
        "gone.db": "journal",
        "notes.db": "another kind",
        "other.db": "another program's",
        "folder.db": "not a plain file",
    }.items():
        with pytest.raises(CrabmapError, match=cause):
            write_backup(db, tmp_path / name)
    assert contents() == before


@pytest.mark.parametrize("damage", ["a page of zeros", "a page that has lost rows", "an interruption"])
def test_a_failure_leaves_the_earlier_backup_and_nothing_else(db, tmp_path, damage):
    out = tmp_path / "backups" / "copy.db"
    write_backup(db, out)
    before = out.read_bytes()
    with closing(sqlite3.connect(db)) as connection:
        (plan,) = connection.execute("SELECT feeding_id FROM feed LIMIT 1").fetchone()
    content = bytearray(db.read_bytes())
    leaves = range(0, len(content), 4096)
    page = next(at for at in leaves if content[at] == 13 and content[at : at + 4096].count(plan.encode()) > 20)
    if damage == "a page of zeros":
        content[page : page + 4096] = bytes(4096)
    elif damage == "a page that has lost rows":
        content[page + 4] -= 5  # its number of cells
    db.write_bytes(content)

    def progress(task, done):
        if damage == "an interruption":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt if damage == "an interruption" else CrabmapError):
        write_backup(db, out, progress)
    assert (list(out.parent.iterdir()), out.read_bytes()) == ([out], before)


def test_rows_that_were_deleted_by_hand_are_not_taken_for_damage(db, tmp_path):
    with closing(sqlite3.connect(db)) as connection, connection:
        connection.execute("DELETE FROM feed WHERE seq = 3")
    write_backup(db, tmp_path / "copy.db")
    assert rows_of(tmp_path / "copy.db") == rows_of(db)


def test_it_leaves_the_boat_room_for_its_rows_and_recordings(db, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1e9))
    write_backup(db, tmp_path / "copy.db", spare_bytes=spare_bytes(db))
    (tmp_path / "boat.toml").write_text("[recording]\nkeep_free_gb = 3\n")
    with pytest.raises(CrabmapError, match=r"needs 3,20\d MB free, and .* has 1,000 MB"):
        write_backup(db, tmp_path / "copy.db", spare_bytes=spare_bytes(db))


def test_what_a_power_cut_left_is_removed_and_a_copy_in_hand_is_not(db, tmp_path):
    left = tmp_path / ".crabmap-backup-left"
    left.mkdir()
    (left / "copy.db").write_bytes(b"half")
    with backup.checked_copy(db, tmp_path) as (copy, _):
        write_backup(db, tmp_path / "copy.db")
        assert (left.exists(), copy.exists()) == (False, True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["copy.db", "crabs.db"]
