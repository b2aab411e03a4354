"""A recording, whole and damaged, replayed over its live survey."""

import json
import shutil

import cv2
import numpy as np
import pytest
from sqlalchemy import select

from crabcore.errors import CrabmapError
from crabmap import replay_recordings
from edge.recording import write
from edge.recording.format import recordings_in, segments
from edge.recording.read import Recording
from edge.recording.replay import replay_recording
from edge.recording.settings import RecordingSettings
from maps.records import GapCause
from maps.store import schema
from maps.store.database import reading, writing
from maps.store.merge import merge
from maps.store.surveys import set_excluded
from tests.support import autopilot
from tests.support.cli import refused, run
from tests.support.stored import Stored
from tests.support.warp import TRIP, TrueDetector, WarpedBoat, film


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    """Segments of 4 s, and a copy of the store from halfway."""
    folder = tmp_path_factory.mktemp("boat")
    with pytest.MonkeyPatch.context() as patch, WarpedBoat(folder) as boat:
        patch.setattr(write, "_SEGMENT_S", 4)
        shutil.copy(boat.run_until(12).db, folder / "halfway.db")
        boat.run_until(24)
    return folder


@pytest.fixture
def copy(live, tmp_path):
    """The store and the recording, to be changed."""
    shutil.copytree(live, tmp_path, dirs_exist_ok=True)
    return tmp_path / "crabs.db", recordings_in(tmp_path / "recordings")[0]


def replay(folder, db):
    recording = Recording(folder)
    return replay_recording(recording, recording.manifest.cameras, TrueDetector(), db, {})


def assert_same_count(db, live):
    now, before = Stored(db, TRIP), Stored(live / "crabs.db", TRIP)
    assert now.ends_s == pytest.approx(before.ends_s, abs=0.25)  # each second once, and none erased
    assert now.area_m2 == pytest.approx(before.area_m2, rel=0.015)
    assert now.crabs == pytest.approx(before.crabs, abs=2)


def test_a_replay_takes_the_live_counts_place(copy, live):
    db, folder = copy
    live_id = Stored(db, TRIP).surveys[0].id
    assert Recording(folder).manifest.survey_id == live_id
    first = replay(folder, db)
    assert first.superseded == [live_id]
    assert first.area_viewed_m2 > 0.8 * Stored(db, TRIP).area_m2
    assert_same_count(db, live)
    for path in segments(folder)[1] + segments(folder)[2]:  # as the cap would
        path.unlink()
    second = replay(folder, db)
    assert second.superseded == sorted([live_id, first.survey_id])
    assert_same_count(db, live)
    for report in (first, second):
        with writing(db) as connection:
            set_excluded(connection, report.survey_id, True)
        assert_same_count(db, live)


def cut(path, share):
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])


def zeroed(path):
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 3] + bytes(len(content) // 3) + content[len(content) // 3 * 2 :])


DAMAGE = {
    "a segment is missing": lambda folder: [path.unlink() for path in segments(folder)[4]],
    "a video is missing": lambda folder: (folder / "000004.camera0.mjpeg").unlink(),
    "a video is cut short": lambda folder: cut(folder / "000004.camera0.mjpeg", 0.4),
    "a video has zeros": lambda folder: zeroed(folder / "000004.camera0.mjpeg"),
    "a journal is cut short": lambda folder: cut(folder / "000004.jsonl", 0.43),
    "a journal has zeros": lambda folder: zeroed(folder / "000004.jsonl"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_hole_leaves_the_live_count_in_force(copy, live, damage):
    db, folder = copy
    DAMAGE[damage](folder)
    assert len(Recording(folder).spans_s()["port"]) == 2
    replay(folder, db)
    assert_same_count(db, live)


def rows_of(db):
    with reading(db) as connection:
        return {
            name: sorted(map(repr, connection.execute(select(table)))) for name, table in schema.metadata.tables.items()
        }


def test_stores_merge_in_any_order_while_a_survey_grows(copy, live, tmp_path):
    db, folder = copy
    replay(folder, tmp_path / "desk.db")
    stores = [tmp_path / "halfway.db", db, tmp_path / "desk.db"]
    for name, order in (("a.db", stores), ("b.db", stores[::-1]), ("c.db", [stores[2], *stores])):
        for store in order:
            merge([store], tmp_path / name)
    assert rows_of(tmp_path / "a.db") == rows_of(tmp_path / "b.db") == rows_of(tmp_path / "c.db")
    assert rows_of(tmp_path / "a.db")["supersession"]
    assert_same_count(tmp_path / "a.db", live)


def test_a_mavlink_trip_with_a_fault_replays_elsewhere_with_its_cause(tmp_path):
    bursts = [(time_s, burst) for time_s, burst in autopilot.bursts(TRIP) if not 5 < time_s < 10]
    with WarpedBoat(tmp_path, bursts=bursts) as boat:
        boat.run_until(16)
    report = replay(recordings_in(boat.recordings)[0], tmp_path / "desk.db")
    assert report.gaps_s["port", GapCause.NO_LINK.value] == pytest.approx(5, abs=0.5)
    assert boat.stored().area_m2 - 4.5 < report.area_viewed_m2 < boat.stored().area_m2


def test_the_cap_deletes_the_oldest_and_nothing_else(copy, tmp_path):
    _, old = copy
    (tmp_path / "recordings" / "holiday").mkdir()
    keepsakes = [old / "notes.txt", tmp_path / "recordings" / "holiday" / "000001.jsonl"]
    for path in keepsakes:
        path.write_text("mine")
    old = old.rename(old.with_name("2025"))
    with WarpedBoat(tmp_path, recording=RecordingSettings(max_gb=0.0008, keep_free_gb=0.001)) as boat:
        for until_s in range(4, 20):
            boat.run_until(until_s)
            assert sum(path.stat().st_size for path in boat.recordings.glob("*/0*")) < 0.8e6
    assert [path.name for path in old.iterdir()] == ["notes.txt"]
    assert keepsakes[1].exists()
    assert Recording(recordings_in(boat.recordings)[0]).spans_s()["port"][0][1] > TRIP.start_utc_s + 16


def test_segments_are_video_that_ffmpeg_plays(copy):
    first = cv2.VideoCapture(str(copy[1] / "000003.camera0.mjpeg"), cv2.CAP_FFMPEG).read()[1]
    errors = [np.abs(first.astype(int) - bgr).mean() for _, bgr in film()]
    assert min(errors) < 3 < np.median(errors)


SPOILT = {
    "no manifest": lambda folder: (folder / "manifest.json").unlink(),
    "an empty manifest": lambda folder: cut(folder / "manifest.json", 0),
    "half a manifest": lambda folder: cut(folder / "manifest.json", 0.5),
    "short journals": lambda folder: [cut(path, 0.02) for path in folder.glob("*.jsonl")],
    "no pictures": lambda folder: [path.unlink() for path in folder.glob("*.mjpeg")],
}


def test_each_damaged_recording_is_named_and_the_rest_are_counted(copy):
    db, folder = copy
    for paths in list(segments(folder).values())[2:]:
        for path in paths:
            path.unlink()
    (folder.parent / "lost+found").mkdir()
    for name, spoil in SPOILT.items():
        spoil(shutil.copytree(folder, folder.with_name(name)))
        with pytest.raises(CrabmapError, match=name):
            replay_recordings(folder.with_name(name), db=db)
    with pytest.raises(CrabmapError, match="one recording, and there are 6"):
        replay_recordings(folder.parent, db=db, video=db.with_name("counted.mp4"))
    with pytest.warns(UserWarning, match="Skipped a recording") as skipped:
        (report,) = replay_recordings(folder.parent, db=db)
    assert report.area_viewed_m2 > 0
    assert sorted(name for name in SPOILT for each in skipped if name in str(each.message)) == sorted(SPOILT)


def test_the_commands(copy, tmp_path):
    db, folder = copy
    for paths in list(segments(folder).values())[2:]:
        for path in paths:
            path.unlink()
    assert "It supersedes the same footage" in run("replay", folder.parent, "--db", db)
    assert "partly superseded" in run("surveys", "--db", db)
    run("frames", folder, "--out", tmp_path / "frames", "--count", 5)
    assert len(list((tmp_path / "frames" / "images").iterdir())) == 5

    assert "neither a recording" in refused("replay", tmp_path / "frames", "--db", db)
    assert "needs --gps" in refused("replay", db, "--db", db)
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"model_is_starter": False}))
    assert "give --model or --config" in refused("replay", folder, "--db", db)
    (folder / "manifest.json").write_text(json.dumps(manifest | {"format_version": 2}))
    with pytest.raises(CrabmapError, match="from a newer crabmap"):
        Recording(folder)
