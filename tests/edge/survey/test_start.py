import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import crabmap
from crabcore.errors import CrabmapError
from crabcore.times import iso_utc
from edge.camera.settings import CameraSettings
from edge.media.video import video_writer
from edge.pipeline import Frame
from edge.recording.format import Manifest
from edge.recording.quota import DiskQuota
from edge.recording.settings import RecordingSettings
from edge.recording.write import RecordingWriter
from edge.survey import start
from edge.survey.picture_path import BottomFollower, PicturePath
from edge.survey.start import UnplacedVideo, place_videos
from edge.survey.video_start import StartBasis
from firmware_bridge.decoder import LinkChunk
from firmware_bridge.readings import Fix
from firmware_bridge.tracks import open_track
from pondsim.boat import BoatSettings
from pondsim.camera import Camera
from pondsim.receiver import Receiver, epochs
from pondsim.render import Renderer
from pondsim.trip import Scenario, Trip
from pondsim.world import PondSettings
from tests.support.cli import refused, replay_args, run
from tests.support.targets import missed

CAMERA = CameraSettings(name="port", hfov_deg=70, height_m=0.85, forward_m=-1.2, starboard_m=-0.3)
SMALL = Camera(width_px=320, height_px=180)
TRIP = Scenario(7, PondSettings(13, 14, weed_share=0), cameras=(SMALL,), receiver=Receiver(dropouts=0), fps=5)


@cache
def filmed():
    """Three short lanes with a stop."""
    trip = Trip(TRIP)
    renderer = Renderer(trip)
    return trip, [(time_s, renderer.frame(SMALL, time_s)) for time_s in trip.frame_times_s]


def follow(frames, camera=CAMERA):
    follower = BottomFollower(camera)
    for time_s, bgr in frames:
        if follower.wants(time_s):
            follower.add(time_s, bgr)
    return follower.paths()


@cache
def followed():
    return follow(filmed()[1])


def true_path(trip, from_s, to_s):
    """What a perfect follower would give, for trips that are too long to render."""
    times_s = np.arange(from_s, to_s, 0.2)
    places_m = np.array([complex(*trip.view(SMALL, time_s).position_m) for time_s in times_s])
    turns_rad = -np.array([trip.boat.at(time_s).heading_rad for time_s in times_s])
    places = (places_m - places_m[0]) * np.exp(-1j * turns_rad[0]) / 0.85
    return [PicturePath(times_s - from_s, places, turns_rad - turns_rad[0])]


def track(trip, folder, from_s=0.0, doppler=True):
    path = folder / "track.nmea"
    path.write_bytes(b"".join(trip.nmea()))
    readings = [each for each in open_track(path).readings() if each.time_s >= trip.start_utc_s + from_s]
    if not doppler:
        readings = [replace(each, speed_m_s=None, course_deg=None) for each in readings if isinstance(each, Fix)]
    return SimpleNamespace(path=path, readings=lambda progress: iter(readings))


def source(paths, given_s=None, speed=1.0, camera=CAMERA, rate_is_given=False, **video):
    """A video that has been followed already. At a `speed` of 2 it is a time-lapse."""
    paths = [replace(path, times_s=path.times_s / speed) for path in paths]
    length_s = paths[-1].times_s[-1] if paths else 0
    facts = {"path": Path("v.mp4"), "fps": 5 * speed, "duration_s": length_s, "created_s": None} | video
    return UnplacedVideo(camera, SimpleNamespace(paths=paths, **facts), given_s, rate_is_given)


@pytest.fixture
def place(monkeypatch):
    monkeypatch.setattr(start, "_looks", lambda source, progress: [source.video.paths])
    return lambda log, *args, **options: place_videos([source(*args, **options)], log)[0]


def advised_s(message):
    return [datetime.fromisoformat(f"{text}+00:00").timestamp() for text in re.findall(r"--start (\S+)Z", str(message))]


@pytest.mark.parametrize(
    ("receiver", "doppler", "from_s"),
    [
        (Receiver(), True, 0),
        (Receiver(), False, 0),
        (Receiver(dropouts=0), True, 12),
        (Receiver(0.2, dropouts=0), False, 0),
    ],
)
def test_the_start_is_found_and_a_wrong_one_is_refused(place, tmp_path, receiver, doppler, from_s):
    trip = Trip(replace(TRIP, receiver=receiver))
    log = track(trip, tmp_path, from_s, doppler)
    true_s = trip.start_utc_s
    assert place(log, followed()).start_s == pytest.approx(true_s, abs=0.3)
    given = place(log, followed(), true_s)
    assert (given.start_s, given.basis) == (true_s, StartBasis.CONFIRMED)
    for error_s in (-3, 3, 12, -600, 8 * 3600):
        with pytest.raises(CrabmapError, match="contradict the start") as refusal:
            place(log, followed(), true_s + error_s)
        assert advised_s(refusal.value) == [pytest.approx(true_s, abs=0.3)]


@pytest.mark.parametrize("wrong", [{"forward_m": 0.8}, {"yaw_deg": 180}, {"height_m": 2.0}])
def test_wrong_settings_do_not_move_the_start(place, tmp_path, wrong):
    trip = Trip(TRIP)
    found = place(track(trip, tmp_path), followed(), camera=CAMERA.model_copy(update=wrong))
    assert found.start_s == pytest.approx(trip.start_utc_s, abs=0.3)


@pytest.mark.parametrize("speed", [0.25, 1.2, 2, 5])
def test_a_wrong_rate_is_refused_with_the_right_one(place, tmp_path, speed):
    trip = Trip(TRIP)
    for given_s in (None, trip.start_utc_s):
        with pytest.raises(CrabmapError, match=r"--fps 5$"):
            place(track(trip, tmp_path), followed(), given_s, speed)


def test_long_lanes_do_not_hide_a_wrong_rate(place, tmp_path):
    trip = Trip(Scenario(3, PondSettings(50, 120, crabs_per_m2=0.001), BoatSettings(stops=3)))
    with pytest.raises(CrabmapError, match=r"--fps 5$"):
        place(track(trip, tmp_path), true_path(trip, 200, 500), speed=2)


def test_on_a_straight_line_a_given_start_stands_and_auto_asks(place, tmp_path):
    trip = Trip(Scenario(1, PondSettings(6, 50), BoatSettings(stops=0)))
    log = track(trip, tmp_path)
    paths = true_path(trip, 0, 30)
    given_s = trip.start_utc_s + 5
    assert place(log, paths, given_s).basis is StartBasis.UNCHECKED
    assert place(log, [], given_s).start_s == given_s
    with pytest.raises(CrabmapError, match=r"no turn or stop in common.*give --start"):
        place(log, paths)
    with pytest.raises(CrabmapError, match=r"cannot be followed.*give --start"):
        place(log, [])
    with pytest.raises(CrabmapError, match=r"not real time, or height_m is 0\.4.*about --fps (4\.[6-9]|5)"):
        place(log, paths, given_s, speed=2)
    assert place(log, paths, given_s, speed=2, rate_is_given=True).start_s == given_s


def test_straight_pictures_are_not_laid_on_a_turn(place, tmp_path):
    trip = Trip(Scenario(1, PondSettings(9, 40), BoatSettings(stops=0)))
    with pytest.raises(CrabmapError, match="the track turns or stops where"):
        place(track(trip, tmp_path), true_path(trip, 0, 25), trip.start_utc_s + 22)


def test_lanes_that_repeat_need_the_file_s_time_or_the_other_camera(place, tmp_path):
    trip = Trip(Scenario(2, PondSettings(36, 20), BoatSettings(stops=0), receiver=Receiver(dropouts=0)))
    log = track(trip, tmp_path)
    paths = true_path(trip, 44, 64)
    true_s = trip.start_utc_s + 44
    with pytest.raises(CrabmapError, match="do not settle") as refusal:
        place(log, paths, created_s=true_s + 8)
    assert advised_s(refusal.value)[0] == pytest.approx(true_s, abs=0.3)
    for created_s in (true_s - 0.6, true_s + 8 * 3600, true_s + 20):
        found = place(log, paths, created_s=created_s)
        assert (found.start_s, found.basis) == (pytest.approx(true_s, abs=0.3), StartBasis.FILE_TIME)
    other = source(true_path(trip, 41, 64), true_s - 3)
    assert place_videos([source(paths), other], log)[0].start_s == pytest.approx(true_s, abs=0.3)


def test_a_track_that_fits_only_a_part_of_the_video_is_not_taken_unasked(place, tmp_path):
    """That is all that another trip's track, with the same lanes, need do."""
    trip = Trip(Scenario(3, PondSettings(36, 20), BoatSettings(stops=6), receiver=Receiver(dropouts=0)))
    log = track(trip, tmp_path, from_s=70)
    paths = true_path(trip, 0, 130)
    true_s = trip.start_utc_s
    for options in ({}, {"created_s": true_s + 300}, {"given_s": true_s + 30}):
        with pytest.raises(CrabmapError, match="check that the track is this trip's") as refusal:
            place(log, paths, **options)
        assert advised_s(refusal.value) == [pytest.approx(true_s, abs=0.3)]
    assert place(log, paths, true_s).basis is StartBasis.CONFIRMED
    assert place(log, paths, created_s=true_s + 1).start_s == pytest.approx(true_s, abs=0.3)


def test_a_blind_camera_takes_the_other_s_start_only_from_the_same_recorder(place, tmp_path):
    log = track(Trip(TRIP), tmp_path)
    seeing = source(followed(), created_s=1e9, duration_s=40)
    found, taken = place_videos([seeing, source([], created_s=1e9, duration_s=40)], log)
    assert (taken.start_s, taken.basis) == (found.start_s, StartBasis.OTHER_CAMERA)
    with pytest.raises(CrabmapError, match="give --start"):
        place_videos([seeing, source([], created_s=1e9 + 4, duration_s=40)], log)


def test_a_frozen_picture_is_not_a_stop():
    frames = filmed()[1][:50]
    rng = np.random.default_rng(0)
    frozen = [
        (time_s, frames[20][1] ^ rng.integers(2, size=bgr.shape, dtype=np.uint8) if 20 < index < 35 else bgr)
        for index, (time_s, bgr) in enumerate(frames)
    ]
    times_s = np.concatenate([path.times_s for path in follow(frozen)])
    assert times_s.min() < 1 and times_s.max() > 9
    assert not ((times_s > 4.1) & (times_s < 6.9)).any()


def test_a_time_lapse_in_chapters_from_files_to_the_store(tmp_path):
    trip, frames = filmed()
    folder = tmp_path / "card"
    for name, part in (("GH010001.MP4", frames[:60]), ("GH020001.MP4", frames[60:130])):
        with video_writer(folder / name, 10) as write:
            for _, bgr in part:
                write(bgr)
    (tmp_path / "gps.nmea").write_bytes(b"".join(trip.nmea()))
    config = tmp_path / "boat.toml"
    table = '[[camera]]\nname = "{}"\nhfov_deg = 70\nforward_m = -1.2\nstarboard_m = -0.3\n'
    config.write_text('[boat]\nname = "b"\n' + table.format("port"))
    db = tmp_path / "crabs.db"
    inputs = {"gps": tmp_path / "gps.nmea", "config": config, "db": db}
    with pytest.raises(crabmap.CrabmapError, match=r"--fps 5$"):
        crabmap.replay(folder, **inputs)
    with pytest.raises(crabmap.CrabmapError, match="contradict the start"):
        crabmap.replay(folder, fps=5, start=iso_utc(trip.start_utc_s + 10), **inputs)
    with pytest.raises(crabmap.CrabmapError, match="would overwrite the input"):
        crabmap.replay(folder, video=folder / "GH020001.MP4", **inputs)
    with pytest.raises(crabmap.CrabmapError, match="are chapters from one camera"):
        crabmap.replay(sorted(folder.iterdir()), **inputs)
    assert not db.exists()

    said = run("replay", folder, "--fps", 5, *(part for key, value in inputs.items() for part in (f"--{key}", value)))
    told = re.search(r"starts at (\S+), found from", said)[1]
    assert advised_s(f"--start {told}") == [pytest.approx(trip.start_utc_s, abs=0.3)]


def test_a_trusted_start_must_be_given(trip_folder, tmp_path):
    assert "needs --start" in refused(*replay_args(trip_folder, tmp_path / "a.db", start="auto"), "--trust-start")


def test_each_camera_s_latency_is_measured_from_a_recording(tmp_path, figure):
    trip, frames = filmed()
    latencies_s = {"port": 0.6, "starboard": 0.0}
    cameras = [CAMERA.model_copy(update={"name": name}) for name in latencies_s]
    facts = {"survey_id": "0" * 32, "boat": "b", "system_id": None, "settings": {}, "software": ""}
    manifest = Manifest(start_s=trip.start_utc_s, cameras=cameras, model_sha256="", model_is_starter=True, **facts)
    writer = RecordingWriter(tmp_path, manifest, DiskQuota(tmp_path, RecordingSettings(keep_free_gb=0.01)))
    events = [
        (time_s, Frame(name, trip.start_utc_s + time_s + latency_s - CAMERA.latency_s, bgr))
        for time_s, bgr in frames
        for name, latency_s in latencies_s.items()
    ]
    for time_s, burst in epochs(Receiver(rate_hz=5, dropouts=0), trip.boat, trip.pond, trip.start_utc_s):
        events.append((time_s, LinkChunk(trip.start_utc_s + time_s, burst)))
    for _, event in sorted(events, key=lambda each: each[0]):
        writer.add(event)
    writer.end_segment()
    printed = re.findall(r"block of (\w+).*\nlatency_s = (\S+)", run("calibrate", "--latency", tmp_path))
    found = {name: float(latency_s) for name, latency_s in printed}
    figure(", ".join(f"{found[name]:.2f} s for {latency_s} s" for name, latency_s in latencies_s.items()))
    assert found == pytest.approx(latencies_s, abs=0.1)


@cache
def long_trip(seed):
    """Of every three, one is filmed whole, one has a log that begins late, and one is the last 100 s of a long log."""
    rng = np.random.default_rng(seed)
    camera = replace(SMALL, tilt_deg=float(rng.choice([0, 0, 30])))
    settings = CAMERA.model_copy(update={"tilt_deg": camera.tilt_deg})
    is_excerpt = seed % 3 == 2
    pond = PondSettings(36 if is_excerpt else 18, rng.uniform(16, 24))
    boat = BoatSettings(speed_m_s=rng.uniform(0.7, 1.1), stops=3 if is_excerpt else 1)
    trip = Trip(Scenario(seed, pond, boat, fps=5))
    from_s = max(0, trip.duration_s - 100) if is_excerpt else 0
    renderer = Renderer(trip)
    frames = ((time_s - from_s, renderer.frame(camera, time_s)) for time_s in trip.frame_times_s if time_s >= from_s)
    late_s = rng.uniform(5, 20) if seed % 3 == 1 else 0
    return trip, settings, follow(frames, settings), trip.start_utc_s + from_s, late_s


@pytest.mark.long
@pytest.mark.parametrize("most_asked", [1, missed(0)])
def test_twenty_trips(place, tmp_path, figure, most_asked):
    errors_s = []
    stored = 0
    for seed in range(200, 220):
        trip, settings, paths, true_s, late_s = long_trip(seed)
        rng = np.random.default_rng(seed)
        log = track(trip, tmp_path, late_s)
        options = {"camera": settings, "created_s": true_s + rng.uniform(-600, 600)}
        with suppress(CrabmapError):
            errors_s.append(abs(place(log, paths, **options).start_s - true_s))
        assert place(log, paths, true_s, **options).start_s == true_s
        for error_s in (-3, 3, *(rng.choice([-1, 1], 4) * np.exp(rng.uniform(np.log(3), np.log(600), 4)))):
            with suppress(CrabmapError):
                place(log, paths, true_s + error_s, **options)
                stored += 1
    figure(f"auto finds {len(errors_s)} of 20, off by {np.median(errors_s):.2f} s (median) to {max(errors_s):.2f} s")
    figure(f"{stored} of 120 wrong starts stand")
    assert max(errors_s) < 0.3
    assert stored == 0
    assert 20 - len(errors_s) <= most_asked
