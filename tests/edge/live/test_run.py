"""`crabmap run`, `status` and `doctor` as processes, on a real RTSP server and a pseudo-terminal."""

import json
import os
import random
import re
import shutil
import socket
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager

import numpy as np
import pytest

from crabmap import api
from edge.detect.settings import CPU_BACKENDS
from edge.ipc.client import ask_status
from edge.recording.format import recordings_in
from edge.recording.read import Recording
from maps.records import GapCause
from pondsim.boat import BoatSettings
from pondsim.receiver import Receiver
from pondsim.render import Renderer
from pondsim.trip import Scenario, Trip
from pondsim.truth import true_count
from pondsim.world import PondSettings
from tests.support import autopilot
from tests.support.cli import command, refused, replay_args, run
from tests.support.rig import PASSWORD, Rig, encoding, viewed_m2, wait_for
from tests.support.stored import Stored, assert_whole

POND = PondSettings(width_m=45, length_m=130, crabs_per_m2=4, clustered_share=0, weed_share=0)


def trip_of(seconds):
    return Trip(
        Scenario(
            11, POND, BoatSettings(stops=0), receiver=Receiver(drift_m=0.1, dropouts=0), fps=5, max_duration_s=seconds
        )
    )


@contextmanager
def running(rig, *prefix, **options):
    with (rig.db.parent / "stderr").open("ab") as said:
        args = [*prefix, *command("run", "--config", rig.config, "--db", rig.db)]
        with subprocess.Popen(args, stderr=said, **options) as process:
            try:
                yield process
            finally:
                process.kill()


def stop(process):
    process.terminate()
    assert process.wait(30) == 0


@pytest.mark.parametrize("protocol", ["NMEA", "MAVLink"])
def test_a_live_run_agrees_with_its_replay(tmp_path, protocol, full, figure):
    trip = trip_of(200)
    with Rig(tmp_path, trip, autopilot.bursts(trip) if protocol == "MAVLink" else None) as rig, running(rig) as process:
        wait_for(lambda: viewed_m2(rig.db) > (70 if full else 18), 180)
        stop(process)
    live = Stored(rig.db, trip)
    assert live.worst_place_m() < 3
    run("replay", tmp_path / "recordings", "--db", rig.db)
    replayed = Stored(rig.db, trip)
    # The recording also has the seconds that a busy machine let pass as it started, and those hold other crabs.
    same_bottom = replayed.density_after(live.ends_s[0] - 0.5)
    figure(f"{live.crabs} crabs; density {live.density / same_bottom - 1:+.1%} from its recording's")
    assert len(replayed.surveys) == 2
    assert live.density == pytest.approx(same_bottom, rel=0.05 if full else 0.2)  # short, and on a busy machine
    assert len(set(np.ceil(replayed.ends_s - 1e-4))) >= len(set(np.ceil(live.ends_s - 1e-4))) - 2
    if full:  # also against files that never went through the link or the server
        renderer, camera = Renderer(trip), trip.scenario.cameras[0]
        raw = b"".join(renderer.frame(camera, t).tobytes() for t in trip.frame_times_s if t < live.ends_s[-1])
        subprocess.run([*encoding((640, 360), 5), tmp_path / "port.mp4"], input=raw, check=True)
        (tmp_path / "gps.nmea").write_bytes(b"".join(trip.nmea()))
        run(*replay_args(tmp_path, tmp_path / "files.db"))
        files = Stored(tmp_path / "files.db", trip)
        figure(f"density {live.density / files.density - 1:+.1%} from a video file's")
        assert live.density == pytest.approx(files.density, rel=0.05)
    for path in tmp_path.rglob("*"):
        if path.is_file() and path.suffix not in (".toml", ".yml"):
            assert PASSWORD.encode() not in path.read_bytes(), path


def survive_faults(tmp_path, figure, with_stall):
    """Checks all that holds on a busy machine too. Returns the seconds from each fault's end until the next effort."""
    trip, ends_s = trip_of(400), {}
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd, Rig(tmp_path, trip) as rig:
        systemd.bind(f"\0{tmp_path}")
        faults = {
            GapCause.NO_CAMERA: (rig.camera.unplug, rig.camera.plug, "camera port"),
            GapCause.NO_LINK: (rig.port.unplug, rig.port.plug, "fix"),
            GapCause.STUCK_CAMERA: (
                lambda: setattr(rig.camera, "frozen", True),
                lambda: setattr(rig.camera, "frozen", False),
                "camera port",
            ),
        }
        if with_stall:
            faults[GapCause.NO_FRAMES] = lambda: rig.camera.stall(True), lambda: rig.camera.stall(False), "camera port"
        with running(rig, env=os.environ | {"NOTIFY_SOCKET": f"@{tmp_path}"}) as process:
            wait_for(lambda: viewed_m2(rig.db))
            assert [systemd.recv(99), systemd.recv(99)] == [b"READY=1", b"WATCHDOG=1"]
            assert "already running" in refused("run", "--config", rig.config, "--db", tmp_path / "other.db")
            assert "already running" in refused(
                "run", "--config", shutil.copy(rig.config, tmp_path / "b.toml"), "--db", rig.db
            )
            assert re.search(r"Camera port: [\d.]+ frames a second", run("status", "--db", rig.db))
            assert json.loads(run("status", "--json", "--config", rig.config))["backend"] in CPU_BACKENDS
            asked = subprocess.run(command("doctor", "--config", rig.config), capture_output=True, text=True).stdout
            assert "ok    clock" in asked and "in use" not in asked
            for cause, (begin, end, part) in faults.items():
                begin()
                began_s = rig.time_s
                wait_for(lambda: part in ask_status(rig.db).problems and rig.time_s > began_s + 4)  # noqa: B023
                end()
                ends_s[cause], before_m2 = rig.time_s, viewed_m2(rig.db)
                wait_for(lambda: viewed_m2(rig.db) > before_m2 + 2.5)  # noqa: B023
            stop(process)
    stored = Stored(rig.db, trip)
    resumed_s = {cause.value: round(float(stored.resumed_s(end_s)), 1) for cause, end_s in ends_s.items()}
    figure(f"effort again after {resumed_s} s")
    assert [cause for cause in faults if stored.gap_s(cause) < 2] == []
    assert stored.worst_place_m() < 3
    log = (tmp_path / "crabs.db.log").read_text()
    assert "camera port: it was disconnected" in log or "camera port: it refuses" in log
    assert PASSWORD not in log + (tmp_path / "stderr").read_text()
    assert "no loop is running" in refused("status", "--db", rig.db)
    return list(resumed_s.values())


def test_faults_one_after_another_under_a_watchdog(tmp_path, figure):
    assert np.isfinite(survive_faults(tmp_path, figure, with_stall=False)).all()


@pytest.mark.long
def test_the_count_resumes_within_5_s_of_a_fault(tmp_path, figure):
    """This needs an idle machine."""
    assert max(survive_faults(tmp_path, figure, with_stall=True)) < 5


def last_effort_s(db):
    with closing(sqlite3.connect(db)) as connection:
        return connection.execute("SELECT max(end_s) FROM effort").fetchone()[0]


def true_area_m2(efforts, start_utc_s):
    """The bottom that the simulated camera passed over during these rows, which are in order."""
    starts_s, ends_s = efforts["start_s"] - start_utc_s, efforts["end_s"] - start_utc_s
    between_s = [
        (end_s, start_s) for end_s, start_s in zip([0, *ends_s[:-1]], starts_s, strict=True) if end_s < start_s
    ]
    trip = trip_of(ends_s[-1])
    return true_count(trip, trip.scenario.cameras[0], between_s).area_m2


def survive_power_cuts(tmp_path, figure, cuts):
    """One in five comes while it starts, and the rest while it counts.

    Checks all that holds on a busy machine too. Returns the seconds that each cut lost, and the replay's area as a
    share of the live run's.
    """
    trip, rng, lost_s, long_runs = trip_of(np.inf), random.Random(0), [], 0
    with Rig(tmp_path, trip) as rig:
        for cut in range(cuts):
            with running(rig) as process:
                if counting := cut % 5 != 1:
                    wait_for(lambda: viewed_m2(rig.db))
                time.sleep(wait_s := rng.uniform(0, 3.5))
                long_runs += counting and wait_s > 2.5
                process.kill()
                cut_s = trip.start_utc_s + rig.time_s
            assert_whole(rig.db)
            if counting:
                lost_s.append(cut_s - last_effort_s(rig.db))
    figure(f"{cuts} cuts, a median of {np.median(lost_s):.2f} s after the last effort and at most {max(lost_s):.2f} s")
    live = Stored(rig.db, trip)
    replayable = [path for path in recordings_in(tmp_path / "recordings") if Recording(path).spans_s()]
    reports = api.replay_recordings(tmp_path / "recordings", db=rig.db)
    replayed = Stored(rig.db, trip)
    figure(f"{len(reports)} recordings replay; the area changes by {replayed.area_m2 / live.area_m2 - 1:+.1%}")
    assert len(reports) == len(replayable) >= long_runs > 0
    rows = np.sort(replayed.efforts, order="start_s")
    assert (rows["start_s"][1:] >= rows["end_s"][:-1] - 0.5).all()  # no second is counted twice
    true_share = replayed.area_m2 / true_area_m2(rows, trip.start_utc_s)
    figure(f"the replay has {true_share:.0%} of the bottom that was in view")
    assert true_share < 1.05
    return lost_s, replayed.area_m2 / live.area_m2


def test_power_cuts(tmp_path, figure):
    """A busy machine's live count has gaps, which its replay fills, so the replay's upper bound is the truth."""
    _, replayed_share = survive_power_cuts(tmp_path, figure, cuts=3)
    assert replayed_share > 0.5


@pytest.mark.long
def test_a_power_cut_loses_at_most_2_s(tmp_path, figure):
    """This needs an idle machine."""
    lost_s, replayed_share = survive_power_cuts(tmp_path, figure, cuts=100)
    assert max(lost_s) <= 2
    assert 0.95 < replayed_share < 1.05


def test_commits_are_synced(tmp_path):
    """A SIGKILL cannot show this, since the kernel still holds what was written."""
    if not shutil.which("strace"):
        pytest.skip("strace is not on PATH")
    code = "import sys, pathlib; from tests.support.warp import WarpedBoat, film\n"
    code += "with WarpedBoat(pathlib.Path(sys.argv[1]), [(n / 2, film()[0][1]) for n in range(40)]) as boat:\n"
    code += "    boat.run_until(18)"
    trace = ["strace", "-f", "--seccomp-bpf", "-y", "-e", "trace=fsync,fdatasync", "-o", tmp_path / "trace"]
    subprocess.run([*trace, command()[0], "-c", code, tmp_path], check=True)
    synced = re.findall(r"sync\(\d+<(.*?)>", (tmp_path / "trace").read_text())
    for ending, least in (("crabs.db", 4), ("crabs.db-journal", 4), (tmp_path.name, 4), (".jsonl", 10), (".mjpeg", 10)):
        assert sum(path.endswith(ending) for path in synced) >= least, ending


def findings(rig):
    result = subprocess.run(command("doctor", "--config", rig.config, "--json"), capture_output=True, text=True)
    found = {each["part"]: each for each in json.loads(result.stdout)}
    assert {tuple(each) for each in found.values()} == {("part", "ok", "text", "code")}
    assert list(found) == ["camera port", "fix", "clock", "model", "back end", "speed", "disk"]
    assert result.returncode == (not all(each["ok"] for each in found.values()))
    assert PASSWORD not in result.stdout + result.stderr
    return {part: each["text"] for part, each in found.items() if not each["ok"] and part != "speed"}


def test_the_doctor(tmp_path):
    with Rig(tmp_path, trip_of(200), baud=115200) as rig:
        sound = rig.config.read_text()
        rig.config.write_text(sound.replace(PASSWORD, "wrong").replace("0.05", '1e6\n[detector]\nmodel = "gone.onnx"'))
        result = subprocess.run(command("doctor", "--config", rig.config), capture_output=True, text=True)
        assert result.returncode == 1
        for line in (
            "camera port: it refuses the user name or password",
            "fix: the receiver speaks at 115200 baud, not 9600; set baud = 115200",
            "clock: the time is unknown",
            "model: ",
            "disk: there is no room to record",
        ):
            assert f"FAIL  {line}" in result.stdout
        rig.config.write_text(sound.replace("[gps]", "[gps]\nbaud = 115200"))
        assert findings(rig) == {}
    assert not rig.db.exists()


def test_what_cannot_run_is_refused(tmp_path):
    config, db = tmp_path / "boat.toml", tmp_path / "crabs.db"
    run("init", "--config", config, "--hfov-deg", 70)
    assert "no source under [gps]" in refused("run", "--config", config, "--db", db)
    config.write_text(
        '[gps]\nsource = "/dev/serial/by-id/none"\n[[camera]]\nname = "a"\nhfov_deg = 70\nsource = "/dev/v4l/none"'
    )
    assert "a boat stores to a file" in refused("run", "--config", config, "--db", "postgresql://server/crabs")
    db.write_text("my notes on crabs, which are not a database")
    assert "not a database" in refused("run", "--config", config, "--db", db)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["boat.toml", "crabs.db"]
