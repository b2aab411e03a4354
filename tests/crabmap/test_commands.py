import csv
import json
import os
import select
import signal
import subprocess
import time
from functools import partial

import numpy as np
import pytest

from edge.detect.detections import box_iou
from edge.media.images import IMAGE_SUFFIXES, find_files, read_image, write_image
from edge.media.letterbox import fit
from edge.media.video import Video
from pondsim.camera import Camera
from pondsim.render import Renderer
from pondsim.trip import Scenario, Trip
from pondsim.truth import true_boxes
from pondsim.world import PondSettings
from tests.support.cli import command, refused, run


def test_init_and_simulate_never_overwrite_a_boats_settings(tmp_path):
    run("init", "--hfov-deg", 64, cwd=tmp_path)
    mine = (tmp_path / "boat.toml").read_text()
    assert "already exists" in refused("init", cwd=tmp_path)
    for name in ("simulate", "demo"):
        assert "not from a simulation" in refused(name, "--out", tmp_path)
    assert (tmp_path / "boat.toml").read_text() == mine


def test_enhance_a_folder_of_pictures_and_video(trip_folder, tmp_path):
    source, (_, frame) = tmp_path / "in", next(Video(trip_folder / "port.mp4").frames())
    write_image(source / "夜" / "蟹.jpg", frame[:201, :333])
    (source / "clip.mp4").symlink_to(trip_folder / "port.mp4")
    run("enhance", source, "--out", tmp_path / "out", "--sheet")
    assert read_image(tmp_path / "out" / "夜" / "蟹.png").shape == (201, 333, 3)
    assert read_image(tmp_path / "out" / "sheets" / "clip.mp4.png").shape[1] > 3 * 640
    frames = [bgr for _, bgr in Video(tmp_path / "out" / "clip.mp4").frames()]
    assert len(frames) == 40
    assert frames[0][..., 1].std() > 1.25 * frame[..., 1].std()


@pytest.mark.parametrize("name", ["enhance", "detect"])
def test_one_bad_picture_is_named_and_nothing_is_written(tmp_path, name):
    write_image(tmp_path / "in" / "a.png", np.zeros((9, 9, 3), np.uint8))
    (tmp_path / "in" / "b.jpg").write_text("not a picture")
    assert "b.jpg" in refused(name, tmp_path / "in", "--out", tmp_path / "out")
    assert "No such file" in refused(name, tmp_path / "missing", "--out", tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_detect_gives_boxes_in_source_pixels(tmp_path):
    trip = Trip(Scenario(0, PondSettings(crabs_per_m2=4, clustered_share=0, weed_share=0)))
    time_s = max(range(10), key=lambda second: len(true_boxes(trip.view(Camera(), second), second)[0]))
    write_image(tmp_path / "蟹.jpg", fit(Renderer(trip).frame(Camera(), time_s), (1920, 1080)))
    run("detect", tmp_path / "蟹.jpg", "--json", tmp_path / "boxes.json", "--out", tmp_path / "drawn")
    boxes = json.loads((tmp_path / "boxes.json").read_text())
    assert {(*box, box["file_name"], box["category"]) for box in boxes} == {
        ("file_name", "category", "bbox", "score", "蟹.jpg", "crab")
    }
    x, y, width, height = boxes[0]["bbox"]
    true_xyxy = 3 * true_boxes(trip.view(Camera(), time_s), time_s)[0]
    assert box_iou(np.array([[x, y, x + width, y + height]]), true_xyxy).max() > 0.6
    assert read_image(tmp_path / "drawn" / "蟹.png").shape == (1080, 1920, 3)
    assert json.loads(run("detect", tmp_path / "蟹.jpg", "--confidence", 1)) == []


@pytest.mark.parametrize(
    "name", ["crabs-seabed", "crabs-closeup", "prawn-ponds", "urchins-voc", "green-water", "pairs", "known-answers"]
)
def test_enhance_and_detect_run_on_real_frames(data, tmp_path, full, name):
    source, paths = data / name, find_files(data / name, IMAGE_SUFFIXES)
    if not full:
        source, paths = tmp_path / "some", paths[:: len(paths) // 5]
        source.mkdir()
        for index, path in enumerate(paths):
            (source / f"{index}{path.suffix}").symlink_to(path)
    run("enhance", source, "--out", tmp_path / "out")
    assert len(find_files(tmp_path / "out", {".png"})) == len(paths)
    boxes = json.loads(run("detect", source, "--confidence", 0.01))
    assert boxes
    assert all((source / box["file_name"]).exists() and min(box["bbox"]) >= 0 for box in boxes)


def test_gps_from_a_log(trip_folder, tmp_path):
    run("gps", trip_folder / "gps.nmea", "--csv", tmp_path / "fixes.csv")
    lines = (tmp_path / "fixes.csv").read_text().splitlines()
    assert lines == run("gps", trip_folder / "gps.nmea").splitlines()
    assert lines[0].startswith("time_utc,lat,lon,")
    assert lines[1].startswith("2026-06-01T13:00:00.000Z,31.620")
    assert "overwrite the input" in refused("gps", trip_folder / "gps.nmea", "--csv", trip_folder / "gps.nmea")


@pytest.mark.parametrize("ending", ["Ctrl-C", "unplugged"])
def test_gps_from_a_port_keeps_what_it_heard(trip_folder, tmp_path, ending):
    receiver, port = os.openpty()
    args = command("gps", os.ttyname(port), "--csv", tmp_path / "fixes.csv")
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job inherits it ignored
    with subprocess.Popen(args, stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c) as process:
        while not list(tmp_path.iterdir()):  # its scratch folder appears once the port is open
            assert process.poll() is None
            time.sleep(0.05)
        os.write(receiver, b"\xb5b\x01\x07" + (trip_folder / "gps.nmea").read_bytes())
        time.sleep(0.5)
        while select.select([port], [], [], 0)[0]:
            time.sleep(0.2)
        if ending == "Ctrl-C":
            process.send_signal(signal.SIGINT)
            process.wait()
        os.close(receiver)
        said = process.stderr.read()
    os.close(port)
    assert (process.returncode, "disconnected" in said) == ((0, False) if ending == "Ctrl-C" else (1, True))
    assert len(list(csv.DictReader((tmp_path / "fixes.csv").read_text().splitlines()))) == 9


def test_a_silent_port_is_named(tmp_path):
    receiver, port = os.openpty()
    assert "nothing comes from" in refused("gps", os.ttyname(port), "--seconds", 0.3, "--csv", tmp_path / "fixes.csv")
    os.close(receiver)
    os.close(port)
    assert not list(tmp_path.iterdir())
