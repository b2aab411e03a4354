import csv
import json
import random
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import datetime, timezone
from pathlib import Path

import cv2
import onnx
import pytest

import crabmap
from edge.detect.model_file import STARTER_PATH
from edge.media.video import Video, video_writer
from pondsim.boat import BoatSettings
from pondsim.camera import Camera
from pondsim.receiver import sentence
from pondsim.render import Renderer
from pondsim.trip import Scenario, Trip
from pondsim.world import PondSettings
from tests.support.cli import command, peak_mb, refused, replay_args, run


def replay(folder, db, video=None, **changes):
    options = {"gps": folder / "gps.nmea", "start": "first-fix", "config": folder / "boat.toml"} | changes
    return crabmap.replay(video or folder / "port.mp4", db=db, **options)


def summary(db):
    return crabmap.read_map(db).summary()


@pytest.fixture(scope="module")
def first_db(trip_folder, tmp_path_factory):
    db = tmp_path_factory.mktemp("store") / "crabs.db"
    replay(trip_folder, db)
    return db


@pytest.fixture
def db(first_db, tmp_path):
    """A store that already holds the trip."""
    return Path(shutil.copy(first_db, tmp_path))


def test_from_files_to_exports(trip_folder, db, tmp_path):
    run("export", "--db", db, "--out", tmp_path / "s.json")
    run("export", "--db", db, "--out", tmp_path / "s.csv", "--sightings")
    counted, truth = (json.loads(path.read_text()) for path in (tmp_path / "s.json", trip_folder / "truth.json"))
    assert counted["area_searched_m2"] == pytest.approx(truth["area_viewed_m2"], rel=0.1)
    assert 0.8 < counted["area_viewed_m2"] / counted["area_searched_m2"] < 1
    assert counted["crabs_seen"] == pytest.approx(truth["crabs_seen"], rel=0.25)
    assert len(list(csv.DictReader((tmp_path / "s.csv").read_text().splitlines()))) == counted["crabs_seen"]
    with closing(sqlite3.connect(db)) as connection:
        pictures = connection.execute("SELECT jpeg FROM picture WHERE sighting_seq IS NOT NULL").fetchall()
    assert [jpeg[:2] for (jpeg,) in pictures] == [b"\xff\xd8"] * counted["crabs_seen"]


def test_the_same_footage_never_doubles(trip_folder, db, tmp_path):
    before, renamed = summary(db), shutil.copy(trip_folder / "port.mp4", tmp_path / "二号塘.MP4")
    said = run(*replay_args(trip_folder, db, renamed, start="2026-06-01 21:00+08:00"))
    assert "supersedes" in said
    assert "starter model" in said
    assert summary(db) == before


def test_a_converted_copy_never_doubles(trip_folder, db, tmp_path):
    before = summary(db)
    with video_writer(tmp_path / "copy.mp4", 5) as write:
        for _, bgr in Video(trip_folder / "port.mp4").frames():
            write(cv2.resize(bgr, (960, 540)))
    assert replay(trip_folder, db, tmp_path / "copy.mp4").superseded
    assert summary(db)["area_viewed_m2"] == pytest.approx(before["area_viewed_m2"], rel=0.05)


def test_a_log_with_no_date_takes_it_from_the_start(trip_folder, tmp_path):
    lines = (trip_folder / "gps.nmea").read_bytes().splitlines(keepends=True)
    (tmp_path / "gga.log").write_bytes(b"".join(line for line in lines if b"GGA" in line))
    with pytest.raises(crabmap.CrabmapError, match="has no date"):
        replay(trip_folder, tmp_path / "a.db", gps=tmp_path / "gga.log")
    replay(
        trip_folder, tmp_path / "a.db", gps=tmp_path / "gga.log", start=datetime(2026, 6, 1, 13, tzinfo=timezone.utc)
    )
    assert summary(tmp_path / "a.db")["start_utc"].startswith("2026-06-01T13:00:0")


def test_two_cameras(tmp_path):
    advice = run("simulate", "--out", "pond", "--cameras", 2, "--seconds", 5, "--fps", 5, "--rtk", cwd=tmp_path)
    run(*advice.splitlines()[-1].split()[1:], cwd=tmp_path)
    efforts = crabmap.read_map(tmp_path / "crabs.db").observations.efforts
    port, starboard = (efforts[efforts["reel"] == reel] for reel in (0, 1))
    assert port["area_m2"].sum() == pytest.approx(starboard["area_m2"].sum(), rel=0.3)
    assert port["end_lon"].mean() < starboard["end_lon"].mean()


def test_a_killed_replay_leaves_the_earlier_survey_in_force(trip_folder, db, full, figure):
    before, args = summary(db), command(*replay_args(trip_folder, db))
    start_s = time.monotonic()
    subprocess.run(args, check=True, capture_output=True)
    whole_s, rng, kills, mid_write = time.monotonic() - start_s, random.Random(0), 20 if full else 2, 0
    journal = db.with_name(f"{db.name}-journal")
    for attempt in range(kills):
        with subprocess.Popen(args, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            if attempt % 2:
                time.sleep(rng.uniform(0.2, 1) * whole_s)
            else:
                while process.poll() is None and not journal.exists():
                    time.sleep(0.0005)
            process.kill()
        mid_write += journal.exists()
        assert summary(db) == before
        journal.unlink(missing_ok=True)  # one that was cut short before it mattered is left behind
    figure(f"{kills} kills, {mid_write} of them inside the transaction")
    assert [path.name for path in db.parent.iterdir()] == [db.name]


def _write(path, content):
    path.write_bytes(content)
    return path


def _foreign_model(path):
    model = onnx.load(STARTER_PATH)
    del model.metadata_props[:]
    return _write(path, model.SerializeToString())


BAD_INPUTS = {
    "No such file": lambda trip, tmp: {"video": tmp / "missing.mp4"},
    "is empty": lambda trip, tmp: {"video": _write(tmp / "v.mp4", b"")},
    "truncated": lambda trip, tmp: {"video": _write(tmp / "v.mp4", (trip / "port.mp4").read_bytes()[:90_000])},
    "still picture": lambda trip, tmp: {"video": tmp / "frame.jpg"},
    "no usable GPS fix": lambda trip, tmp: {"gps": _write(tmp / "g.log", sentence("GNRMC,130000,V,,,,,,,010626,,,N"))},
    "not a GPS log": lambda trip, tmp: {"gps": trip / "truth.json"},
    "share no time": lambda trip, tmp: {"start": "2026-06-01T21:00:00Z"},
    "no time zone": lambda trip, tmp: {"start": "2026/06/01 21:00:00"},
    "neither first-fix nor a time": lambda trip, tmp: {"start": "01/06/2026"},
    "did you mean tilt_deg": lambda trip, tmp: {
        "config": _write(tmp / "b.toml", (trip / "boat.toml").read_bytes().replace(b"tilt_deg", b"tilt"))
    },
    "not a crabmap model": lambda trip, tmp: {"model": _foreign_model(tmp / "m.onnx")},
    "not an ONNX model": lambda trip, tmp: {"model": _write(tmp / "m.onnx", STARTER_PATH.read_bytes()[:99_999])},
}


@pytest.mark.parametrize("cause", BAD_INPUTS)
def test_bad_input_gets_one_line_and_the_store_is_unchanged(trip_folder, db, tmp_path, cause):
    before, changes = db.read_bytes(), BAD_INPUTS[cause](trip_folder, tmp_path)
    assert cause in refused(*replay_args(trip_folder, db, **changes))
    assert db.read_bytes() == before
    with pytest.raises((crabmap.CrabmapError, FileNotFoundError)):
        replay(trip_folder, tmp_path / "new" / "crabs.db", **changes)
    assert not (tmp_path / "new").exists()


def test_a_foreign_database_gets_one_line(trip_folder, tmp_path):
    with closing(sqlite3.connect(tmp_path / "accounts.db")) as connection:
        connection.execute("CREATE TABLE invoice (yuan)")
    assert "another program's database" in refused(*replay_args(trip_folder, tmp_path / "accounts.db"))


def test_real_video_that_stands_still_while_a_real_boat_moves(data, trip_folder, tmp_path, figure):
    db, log = tmp_path / "crabs.db", data / "gnss" / "bundg_zeus_9.log"
    assert "stuck camera" in run(*replay_args(trip_folder, db, data / "brackish" / "clip.avi", gps=log))
    for name in ("map.html", "cells.geojson", "summary.json"):
        run("export", "--db", db, "--out", tmp_path / name)
    result = json.loads((tmp_path / "summary.json").read_text())
    figure(f"{result['area_viewed_m2']} m2 credited; gaps {result['gaps_s']}")
    assert result["area_viewed_m2"] < 1
    assert result["gaps_s"]["stuck camera"] > 9


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_is_flat_over_a_video_ten_times_longer(trip_folder, tmp_path, full, figure):
    trip = Trip(Scenario(0, PondSettings(40, 60), BoatSettings(stops=0), fps=5))
    renderer, short, peaks_mb = Renderer(trip), 200 if full else 10, []
    with video_writer(tmp_path / "1.mp4", 5) as write_short, video_writer(tmp_path / "10.mp4", 5) as write_long:
        for index, time_s in enumerate(trip.frame_times_s[: 10 * short]):
            write_long(frame := cv2.resize(renderer.frame(Camera(), time_s), (1920, 1080)))
            if index < short:
                write_short(frame)
    log = _write(tmp_path / "gps.nmea", b"".join(trip.nmea()))
    for name in ("1", "10"):
        peaks_mb.append(peak_mb(*replay_args(trip_folder, tmp_path / f"{name}.db", tmp_path / f"{name}.mp4", gps=log)))
    figure(f"{peaks_mb[0]:.0f} MB for {short} frames of 1080p, {peaks_mb[1]:.0f} MB for {10 * short}")
    assert peaks_mb[1] < min(600, 1.1 * peaks_mb[0])
