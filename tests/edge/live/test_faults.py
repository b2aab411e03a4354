"""Each fault, through the live loop on stand-in devices. test_devices.py and test_run.py have the real ones."""

import os
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing, suppress
from dataclasses import replace

import numpy as np
import pytest

import crabmap
from crabcore.codes import Code
from crabcore.errors import Problem
from edge.camera.capture import CameraFault
from edge.recording.settings import RecordingSettings
from maps.records import GapCause
from maps.store.writer import StoreWriter
from pondsim.receiver import sentence
from pondsim.trip import Trip
from pondsim.truth import true_count
from tests.support import autopilot
from tests.support.warp import CAMERA, TRIP, WarpedBoat, film, nmea_bursts

START_S, END_S = 11.5, 19.5
UNPLUGGED = CameraFault(GapCause.NO_CAMERA, Problem(Code.CAMERA_LOST, "it was disconnected"))


def during(time_s):
    return START_S <= time_s < END_S


def without_frames():
    return [(time_s, bgr) for time_s, bgr in film() if not during(time_s)]


def link_with(spoil):
    return [(time_s, spoil(time_s, burst) if during(time_s) else burst) for time_s, burst in nmea_bursts()]


def edited(burst, edit):
    """With each sentence's fields edited, and its checksum right."""
    return b"".join(sentence(",".join(edit(line[1:-3].split(",")))) for line in burst.decode().split())


def void(time_s, burst):
    return edited(burst, lambda f: [*f[:2], "V", *f[3:-1], "N"] if f[0] == "GNRMC" else [*f[:6], "0", *f[7:]])


def reckoned(time_s, burst):
    return edited(burst, lambda f: [*f[:-1], "E"] if f[0] == "GNRMC" else [*f[:6], "6", *f[7:]])


def jumped(time_s, burst, by_m=500):
    def north(f):
        at = 3 if f[0] == "GNRMC" else 2
        return [*f[:at], f"{float(f[at]) + by_m / 1852:.6f}", *f[at + 1 :]]

    return edited(burst, north)


def repeated(time_s, burst):
    """The place and speed of the last good fix, under a new time."""
    return edited(dict(nmea_bursts())[11.0], lambda f: [f[0], burst.decode().split(",")[1], *f[2:]])


def garbage(time_s, burst):
    return np.random.default_rng(int(time_s)).bytes(400)


def fail(boat):
    if during(boat.time_s):
        raise RuntimeError("CUDA error 700")


def frozen():
    still = next(bgr for time_s, bgr in film() if during(time_s))
    return [(time_s, still if during(time_s) else bgr) for time_s, bgr in film()]


FAULTS = {
    "camera unplugged": lambda: (
        GapCause.NO_CAMERA,
        {"frames": without_frames(), "fault_at": lambda time_s: UNPLUGGED if during(time_s) else None},
    ),
    "camera stalled": lambda: (GapCause.NO_FRAMES, {"frames": without_frames()}),
    "camera frozen": lambda: (GapCause.STUCK_CAMERA, {"frames": frozen()}),
    "port unplugged": lambda: (GapCause.NO_LINK, {"bursts": link_with(lambda *_: b"")}),
    "garbage on the line": lambda: (GapCause.GARBLED_LINK, {"bursts": link_with(garbage)}),
    "fix lost": lambda: (GapCause.NO_FIX, {"bursts": link_with(void)}),
    "dead reckoning": lambda: (GapCause.NO_FIX, {"bursts": link_with(reckoned)}),
    "a 500 m jump": lambda: (GapCause.NO_FIX, {"bursts": link_with(jumped)}),
    "a 25 m jump": lambda: (GapCause.NO_FIX, {"bursts": link_with(lambda *burst: jumped(*burst, 25))}),
    "a stale place": lambda: (GapCause.NO_FIX, {"bursts": link_with(repeated)}),
    "fixes that come late": lambda: (
        GapCause.NO_FIX,
        {"bursts": [(min(t + 2, END_S) if during(t) else t, b) for t, b in nmea_bursts()]},
    ),
    "a boat on its side": lambda: (
        GapCause.HEELED,
        {"bursts": list(autopilot.bursts(TRIP, lambda t: 0.6 * during(t)))},
    ),
    "inference error": lambda: (GapCause.FAILED_DETECTOR, {"before": fail}),
}


def density_error(stored, since_s=0.0):
    """Against the crabs and the bottom that passed outside the gaps."""
    skip_s = [(0, since_s), *(np.column_stack([stored.gaps["start_s"], stored.gaps["end_s"]]) - TRIP.start_utc_s)]
    truth = true_count(TRIP, CAMERA, [(start_s + 1e-3, end_s + 1e-3) for start_s, end_s in skip_s])
    return stored.density / (len(truth.crabs) / truth.area_m2) - 1


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    with WarpedBoat(tmp_path_factory.mktemp("boat")) as boat:
        boat.run_until()
    return boat.stored()


def test_with_no_fault(undisturbed):
    assert undisturbed.crabs > 100
    assert abs(density_error(undisturbed)) < 0.05
    assert undisturbed.gap_s(*GapCause) == undisturbed.gap_s(GapCause.NO_FIX) < 4  # the wait for the first fixes


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_a_gap_with_its_cause(name, tmp_path, undisturbed, figure):
    cause, changes = FAULTS[name]()
    with WarpedBoat(tmp_path, **changes) as boat:
        boat.run_until()
    stored = boat.stored()
    error, resumed_s = density_error(stored), stored.resumed_s(END_S)
    figure(f"effort again after {resumed_s:.1f} s; density {error:+.1%}")
    assert stored.gap_s(cause) - undisturbed.gap_s(cause) == pytest.approx(END_S - START_S, abs=2.1)
    assert stored.area_between_m2(START_S + 2, END_S - 1.5) == 0
    assert resumed_s < 5
    assert abs(error) < 0.06
    assert stored.worst_place_m() < 3.5  # the camera is 1.2 m from the antenna
    assert len(stored.surveys) == 1


def test_the_status_names_the_fault_and_a_frozen_camera_is_reconnected(tmp_path):
    with WarpedBoat(
        tmp_path, frames=frozen(), bursts=[(t, void(t, b) if t > 22 else b) for t, b in nmea_bursts()]
    ) as boat:
        assert boat.run_until(10).status().problems == {}
        assert "frozen" in boat.run_until(19).status().problems["camera port"]
        assert "no fix" in boat.run_until(26).status().problems["fix"]
    assert boat.parts.cameras[0].unfrozen == 1


def test_one_dead_camera_does_not_stop_the_other(tmp_path, undisturbed):
    with WarpedBoat(tmp_path, starboard=([], lambda time_s: UNPLUGGED)) as boat:
        boat.run_until()
    assert (boat.stored().crabs, boat.stored().area_m2) == (undisturbed.crabs, undisturbed.area_m2)
    assert boat.stored("starboard").gap_s(*GapCause) == pytest.approx(TRIP.duration_s, abs=1)
    assert boat.stored("starboard").gap_s(GapCause.NO_CAMERA) > TRIP.duration_s - 4


def test_no_fix_at_the_start(tmp_path):
    with WarpedBoat(tmp_path, bursts=[(t, void(t, b) if t < 12 else b) for t, b in nmea_bursts()]) as boat:
        assert boat.run_until(11).status().survey_id is None
        boat.run_until()
    stored = boat.stored()
    assert stored.surveys[0].start_s == pytest.approx(TRIP.start_utc_s, abs=0.2)
    assert stored.gap_s(GapCause.NO_FIX) == pytest.approx(13, abs=1)
    assert 0 < stored.ends_s[0] - 12 < 5
    assert abs(density_error(stored)) < 0.06


def test_the_systems_clock_at_1970_and_then_jumping(tmp_path, monkeypatch, undisturbed):
    with WarpedBoat(tmp_path) as boat:
        for until_s, clock_s in ((10, 3.0), (20, 2.1e9), (TRIP.duration_s, 1.2e9)):
            monkeypatch.setattr(time, "time", lambda clock_s=clock_s: clock_s)
            boat.run_until(until_s)
    assert boat.stored().efforts.tolist() == undisturbed.efforts.tolist()
    assert boat.stored().surveys[0].stored_s == undisturbed.surveys[0].start_s


@pytest.mark.parametrize("step_s", [-3, 86400])
def test_a_receiver_that_corrects_its_time_begins_a_new_survey(tmp_path, step_s, undisturbed):
    wrong = Trip(TRIP.scenario)
    wrong.start_utc_s -= step_s
    bursts = [
        (t, first if t < 12 else later)
        for (t, first), (_, later) in zip(nmea_bursts(wrong), nmea_bursts(), strict=True)
    ]
    with WarpedBoat(tmp_path, bursts=bursts) as boat:
        boat.run_until()
    stored = boat.stored()
    assert len(stored.surveys) == 2
    assert stored.area_between_m2(20, 40) == pytest.approx(undisturbed.area_between_m2(20, 40), rel=0.03)
    assert undisturbed.area_m2 - 5 < stored.area_m2 < undisturbed.area_m2


@pytest.mark.parametrize("frame_s", [0.35, 1.3])
def test_a_detector_slower_than_the_camera(tmp_path, frame_s, undisturbed, figure):
    def dawdle(boat):
        boat.time_s += frame_s * during(boat.time_s)

    with WarpedBoat(tmp_path, before=dawdle) as boat:
        assert boat.run_until(END_S - 1).status().cameras[0].delay_s < frame_s + 0.4  # no queue builds up
        boat.run_until()
    stored = boat.stored()
    figure(f"density {stored.density / undisturbed.density - 1:+.1%} from the undisturbed run's")
    assert stored.gap_s(GapCause.SLOW_DETECTOR) == pytest.approx((END_S - START_S) * (frame_s > 1), abs=1.5)
    assert stored.density == pytest.approx(undisturbed.density, rel=0.07)
    assert stored.area_m2 < undisturbed.area_m2 * 1.02
    assert stored.resumed_s(END_S) < 5


@pytest.mark.parametrize("most_waiting", [1000, 3])
def test_a_locked_store(tmp_path, undisturbed, most_waiting):
    """Rows wait in memory. Those for which there is no room become a gap."""
    with WarpedBoat(tmp_path, store_writer=StoreWriter(most_waiting)) as boat:
        boat.run_until(START_S)
        with closing(sqlite3.connect(boat.db, isolation_level=None)) as other:
            other.execute("BEGIN EXCLUSIVE")
            assert "locked" in boat.run_until(END_S).status().problems["store"]
        while boat.parts.store_writer.backlog:
            time.sleep(0.01)
        assert boat.run_until().status().problems == {}
    stored = boat.stored()
    if most_waiting == 3:
        assert stored.gap_s(GapCause.NO_STORE) == pytest.approx(END_S - START_S - 3, abs=1)
        assert len(stored.efforts) == len(undisturbed.efforts) - round(stored.gap_s(GapCause.NO_STORE))
    else:
        assert stored.efforts.tolist() == undisturbed.efforts.tolist()
        assert stored.sightings.tolist() == undisturbed.sightings.tolist()


@pytest.fixture
def small_disk(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", tmp_path]
    if os.geteuid() or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a small disk cannot be mounted here")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_disk(small_disk, undisturbed):
    with WarpedBoat(small_disk, recording=RecordingSettings(max_gb=0.004, keep_free_gb=0.001)) as boat:
        boat.run_until(START_S)
        with (small_disk / "other").open("wb", buffering=0) as other:
            for until_s in np.arange(START_S, END_S, 0.25):  # it also takes what the recorder gives up
                with suppress(OSError):
                    while other.write(bytes(4096)):
                        pass
                problems = boat.run_until(until_s).status().problems
        assert "full" in problems["store"]
        assert "nothing is being recorded" in problems["recording"]
        (small_disk / "other").unlink()
        while boat.parts.store_writer.backlog:
            time.sleep(0.01)
        assert boat.run_until(END_S + 5).status().problems == {}
        boat.run_until()
    assert boat.stored().efforts.tolist() == undisturbed.efforts.tolist()


def test_recording_never_takes_the_stores_space(small_disk):
    with WarpedBoat(small_disk, recording=RecordingSettings(max_gb=0.004, keep_free_gb=0.0065)) as boat:
        for until_s in range(1, 21):
            assert "store" not in boat.run_until(until_s).status().problems
            assert shutil.disk_usage(small_disk).free > 6.2e6
    assert not list(boat.recordings.glob("*/000001.*"))
    assert list(boat.recordings.glob("*/*.mjpeg"))


def test_switching_on_at_the_bank_does_not_displace_last_nights_map(tmp_path):
    with WarpedBoat(tmp_path) as boat:
        boat.run_until(10)
    moored = Trip(replace(TRIP.scenario))
    moored.start_utc_s, moored.boat.at = (
        TRIP.start_utc_s + 86400,
        lambda _: replace(TRIP.boat.at(5), velocity_m_s=np.zeros(2)),
    )
    with WarpedBoat(tmp_path, frames=[], fault_at=lambda _: UNPLUGGED, bursts=nmea_bursts(moored)) as boat:
        boat.run_until(10)
    assert len(boat.stored().surveys) == 2
    assert crabmap.read_map(boat.db).crabs_seen == boat.stored().crabs > 0
