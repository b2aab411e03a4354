"""Calibration, installing models, the log, and the Jetson's install files."""

import logging
import math
import shutil
import subprocess
import sys
from contextlib import closing

import cv2
import numpy as np
import onnx
import pytest
import tomli

from crabcore.errors import CrabmapError
from crabcore.translation import tr
from crabmap.wiring import models
from edge.camera.calibrate import calibrate
from edge.camera.capture import LiveCamera
from edge.camera.lens import undistort, undistorted_hfov_deg
from edge.camera.settings import CameraSettings
from edge.detect.backends.cpu import cpu_backend
from edge.detect.model_file import STARTER_PATH, load_model, with_info
from edge.feeding import controller
from edge.live import service
from edge.live.doctor import check_backend
from edge.media.images import write_image
from firmware_bridge.usb import usb_serial_problems
from pondsim.trip import Scenario, Trip
from tests.support.cli import refused, run
from tests.support.paths import ROOT
from tests.support.ponds import count_rendered, density_error
from tests.support.rig import wait_for
from tests.support.warp import POND, RECEIVER

SCRIPTS = ROOT / "scripts"
SIZE_PX = (640, 360)


def rays_behind_a_flat_port(air_hfov_deg=90):
    """Each pixel's ray in the water, by Snell's law. It owes nothing to the polynomial that is fitted."""
    focal_px = SIZE_PX[0] / 2 / math.tan(math.radians(air_hfov_deg) / 2)
    x, y = np.meshgrid(*(np.arange(side) - (side - 1) / 2 for side in SIZE_PX))
    in_air = (x + 1j * y) / focal_px
    return in_air / np.abs(in_air) * np.tan(np.arcsin(np.sin(np.arctan(np.abs(in_air))) / 1.333))


def boards(count, tilt_rad=0.45, spread=1.0):
    rng, rays = np.random.default_rng(0), rays_behind_a_flat_port()
    squares = np.pad(np.kron(np.indices((7, 10)).sum(axis=0) % 2, np.ones((12, 12))), 12, constant_values=1)
    for _ in range(count):
        turn = cv2.Rodrigues(rng.uniform(-1, 1, 3) * [tilt_rad, tilt_rad, 0.15])[0]
        centre = np.array([*(rng.choice([-1, 0, 1], 2) * spread * [9, 3.6]), rng.uniform(23, 26)])
        on_board = np.dstack([rays.real, rays.imag, np.ones(rays.shape)]) @ np.linalg.inv([*turn.T[:2], centre])
        texels = (on_board[..., :2] / on_board[..., 2:] + [6, 4.5]) * 12
        seen = cv2.remap(np.float32(squares), np.float32(texels), None, cv2.INTER_LINEAR, borderValue=0.6)
        murky = cv2.GaussianBlur(seen, (0, 0), 0.7)[..., None] * [50, 70, 40] + [60, 80, 40]
        yield np.uint8(rng.normal(murky, 1.5))


def test_calibration_finds_a_flat_ports_field_of_view(tmp_path, figure):
    for index, bgr in enumerate(boards(24)):
        write_image(tmp_path / f"棋盘 {index}.JPG", bgr)
    found = tomli.loads(run("calibrate", tmp_path, "--corners", "9×6"))
    true_deg = 2 * math.degrees(math.asin(math.sin(math.radians(45)) / 1.333))
    figure(f"{found}, against {true_deg:.1f}")
    assert found["hfov_deg"] == pytest.approx(true_deg, abs=0.7)

    # Straightened, the rays are those of a pinhole.
    settings, rays = CameraSettings(name="port", **found), rays_behind_a_flat_port()
    straight = undistort(np.float32(np.dstack([rays.real, rays.imag])), settings)
    focal_px = 320 / math.tan(math.radians(undistorted_hfov_deg(settings, SIZE_PX)) / 2)
    pixels = np.dstack(np.meshgrid(*(np.arange(side) - (side - 1) / 2 for side in SIZE_PX)))
    assert np.abs(straight * focal_px - pixels).max() < 5
    assert "check --corners" in refused("calibrate", tmp_path / "棋盘 0.JPG")


@pytest.mark.parametrize(("changes", "cause"), [({"tilt_rad": 0.03}, "tilt it"), ({"spread": 0.3}, "in the corners")])
def test_boards_that_cannot_tell_are_refused(changes, cause):
    with pytest.raises(CrabmapError, match=cause):
        calibrate(boards(24, **changes), (9, 6))


def test_the_area_is_right_through_a_bent_lens():
    """The simulator's pinhole is wider, and the lens sees a part of it."""
    trip, rays = Trip(Scenario(3, POND, receiver=RECEIVER, fps=5, max_duration_s=7)), rays_behind_a_flat_port()
    texels = np.float32(np.dstack([rays.real, rays.imag]) * 320 / math.tan(math.radians(35)) + [319.5, 179.5])
    lens = {"hfov_deg": 64.1, "distortion": (0.36, 0.44)}
    pinhole, bent = count_rendered(trip), count_rendered(trip, lambda bgr, _: cv2.remap(bgr, texels, None, 1), **lens)
    assert abs(density_error(pinhole.totals())) < 0.1
    narrowing = math.tan(math.radians(undistorted_hfov_deg(CameraSettings(name="a", **lens), SIZE_PX)) / 2) / math.tan(
        math.radians(35)
    )
    assert np.median(
        [a.width_m / b.width_m for a, b in zip(bent.efforts, pinhole.efforts, strict=True)]
    ) == pytest.approx(narrowing, rel=0.02)


def model_with(path, **changes):
    starter = load_model()
    path.write_bytes(with_info(onnx.load_model_from_string(starter.content), starter.info.model_copy(update=changes)))
    return path


def test_installing_a_model_and_rolling_back(tmp_path):
    config = tmp_path / "boat.toml"
    run("init", "--config", config, "--hfov-deg", 70)
    installed = models.registry_beside(config)
    assert f"It runs on {cpu_backend(load_model()).name}" in run(
        "model", "install", model_with(tmp_path / "新.onnx", threshold=0.31), "--config", config
    )
    models.install(model_with(tmp_path / "b.onnx", threshold=0.32), config)
    (tmp_path / "cut.onnx").write_bytes(STARTER_PATH.read_bytes()[:-1000])
    assert "cut.onnx" in refused("model", "install", tmp_path / "cut.onnx", "--config", config)
    assert "Threshold 0.32" in run("model", "show", "--config", config)

    installed.current().path.write_bytes(b"")
    model, problem = installed.current_or_earlier()
    assert (model.info.threshold, "the model before it is counting" in problem) == (0.31, True)
    run("model", "rollback", "--config", config)
    assert installed.current().info.threshold == 0.31
    assert models.roll_back(config).path == STARTER_PATH
    with pytest.raises(CrabmapError, match="nothing to roll back"):
        models.roll_back(config)
    config.write_text(config.read_text().replace("# model =", "model ="))
    with pytest.raises(CrabmapError, match="overrides any installed"):
        models.install(STARTER_PATH, config)


def test_the_log_rotates_and_holds_no_password(tmp_path, monkeypatch):
    monkeypatch.setattr(service, "LOG_BYTES", 2000)
    with closing(service.LoopService(tmp_path / "crabs.log")):
        for _ in range(200):
            logging.getLogger("edge.live.loop").error("lost", exc_info=OSError("rtsp://admin:s3cret@camera/1"))
    logs = [path.read_text() for path in tmp_path.iterdir()]
    assert len(logs) == service.OLD_LOGS + 1
    assert all(len(text) <= 2000 and "rtsp://***@camera/1" in text and "s3cret" not in text for text in logs)


def test_the_feeding_is_logged_too_and_only_the_console_is_translated(tmp_path, capsys):
    with closing(service.LoopService(tmp_path / "crabs.log", "zh")):
        controller.log.info(tr("no plan is current"))
    assert (tmp_path / "crabs.log").read_text().endswith("? no plan is current\n")
    assert capsys.readouterr().err.endswith("? 没有启用的方案\n")


def test_the_unit_passes_systemds_check(tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not on PATH")
    folder = tmp_path / "my boat"
    printing = [SCRIPTS / "install-jetson", "--print-unit", folder]
    unit = subprocess.run(printing, capture_output=True, text=True, check=True).stdout
    program = str(SCRIPTS.parent / ".venv/bin/crabmap")
    assert f'ExecStart="{program}" run --config "{folder}/boat.toml" --db "{folder}/crabs.db"' in unit
    (tmp_path / "crabmap.service").write_text(unit.replace(program, sys.executable))
    checked = subprocess.run(
        ["systemd-analyze", "verify", tmp_path / "crabmap.service"], capture_output=True, text=True
    )
    assert (checked.returncode, checked.stderr) == (0, "")


def test_a_usb_adapter_with_no_port_is_named_with_its_cause(tmp_path):
    """As Linux lays them out: one with no driver, one that a program holds, one that works, and a keyboard."""
    adapters = [("1a86:7523", None), ("10c4:ea60", "usbfs"), ("0403:6001", "ftdi_sio"), ("046d:c31c", "usbhid")]
    for number, (ids, driver) in enumerate(adapters):
        (interface := tmp_path / f"1-{number}/1-{number}:1.0").mkdir(parents=True)
        for name, value in zip(("idVendor", "idProduct"), ids.split(":"), strict=True):
            (interface.parent / name).write_text(value + "\n")
        if driver:
            (tmp_path / driver).mkdir()
            (interface / "driver").symlink_to(tmp_path / driver)
    (tmp_path / "1-2/1-2:1.0/ttyUSB0").mkdir()
    bare, seized = usb_serial_problems(tmp_path)
    assert "CH340 adapter has no driver" in bare and "CP210x" in seized and "remove brltty" in seized


def test_the_doctor_knows_tensorrts_missing_library():
    finding = check_backend("onnxruntime-cpu", "no usable GPU: libnvdla_compiler.so: cannot open shared object file")
    assert not finding.ok and "install nvidia-l4t-dla-compiler" in finding.text


FAKE_OPENCV = """
import os, sys, time, numpy
CAP_GSTREAMER = 0
def setNumThreads(count): pass
class VideoCapture:
    def __init__(self, source, backend): self.stuck = "stuck" in source
    def isOpened(self): return True
    def grab(self):
        if self.stuck:
            print("execute:656 Failed to create CaptureSession", file=sys.stderr, flush=True)
        time.sleep(0.05)
        return not self.stuck
    def retrieve(self): return True, numpy.zeros((720, 1280, 3), "uint8")
    def release(self):
        time.sleep(0.3)
        open(os.environ["RELEASED"], "w").close()
"""


def test_a_csi_camera_is_released_and_not_killed_and_a_stuck_daemon_is_named(tmp_path, monkeypatch):
    """With a stand-in for OpenCV, since only a Jetson has the daemon."""
    (tmp_path / "cv2.py").write_text(FAKE_OPENCV)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("RELEASED", str(tmp_path / "released"))
    with closing(
        LiveCamera(CameraSettings(name="a", hfov_deg=70, source="nvarguscamerasrc ! nvvidconv"), 1280)
    ) as camera:
        wait_for(camera.drain)
    assert (tmp_path / "released").exists()
    with closing(LiveCamera(CameraSettings(name="a", hfov_deg=70, source="stuck ! nvvidconv"), 1280)) as camera:
        wait_for(lambda: "restart nvargus-daemon" in camera.fault.problem)
