"""Cameras on a real RTSP server and real GStreamer, and links on a pseudo-terminal."""

import itertools
import os
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from pymavlink.dialects.v20 import ardupilotmega as mav

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.text import without_passwords
from crabcore.translation import translate
from edge.camera.capture import LiveCamera
from edge.camera.grabber import TimestampMapper
from edge.camera.settings import CameraSettings
from edge.camera.source import CameraSource
from firmware_bridge.link import Link
from firmware_bridge.port import open_port
from firmware_bridge.readings import Fix
from firmware_bridge.settings import GpsSettings
from maps.records import GapCause
from tests.support import autopilot
from tests.support.paths import ROOT
from tests.support.rig import PASSWORD, Port, RtspCamera, wait_for
from tests.support.warp import TRIP, nmea_bursts

FPS = 10


def camera_on(source, **more):
    return closing(LiveCamera(CameraSettings(name="port", hfov_deg=70, source=source, latency_s=0, **more), 160))


def numbered():
    """Frames that show their own number, in bars."""
    for index in itertools.count():
        bars = np.uint8([255 * (index >> bit & 1) for bit in range(16)])
        yield index / FPS, np.broadcast_to(bars.repeat(20)[None, :, None], (180, 320, 3))


def shown_s(frame):
    return sum(1 << bit for bit in range(16) if frame.bgr[40, 5 + 10 * bit, 1] > 127) / FPS


def test_rtsp_frames_are_stamped_at_capture_through_faults(tmp_path, full, figure):
    server = RtspCamera(tmp_path, (320, 180), FPS).start(numbered(), time.monotonic())
    errors_s, resumed_s = [], []

    def watch(frames):
        camera.drain()
        started_s, captured = time.monotonic(), wait_for(camera.drain)
        resumed_s.append(time.monotonic() - started_s)
        while len(captured) < frames:
            captured += wait_for(camera.drain)
        assert captured[0].bgr.shape == (90, 160, 3)
        errors_s.extend(frame.capture_s - server.zero_s - shown_s(frame) for frame in captured)

    with closing(server), camera_on(server.url) as camera:
        watch(10)
        open_files = len(list(Path("/proc/self/fd").iterdir()))
        (command,) = commands_of_children(b"grabber")
        assert PASSWORD.encode() not in command
        server.unplug()
        assert wait_for(lambda: camera.fault).cause is GapCause.NO_CAMERA
        wait_for(lambda: "refuses the connection" in camera.fault.problem)
        server.plug()
        watch(10)
        server.stall(True)
        assert wait_for(lambda: camera.fault).cause is GapCause.NO_FRAMES
        server.stall(False)
        watch(10)
        assert len(list(Path("/proc/self/fd").iterdir())) <= open_files
        with camera_on(server.url.replace(PASSWORD, "wrong")) as refused:
            wait_for(lambda: "password" in refused.fault.problem)
    assert not commands_of_children(b"grabber")
    figure(f"stamps {min(errors_s):.2f} to {max(errors_s):.2f} s late; frames again within {max(resumed_s[1:]):.1f} s")
    assert min(errors_s) > 0
    assert np.median(errors_s) < 0.5
    if full:  # these need an idle machine
        assert max(errors_s) < 0.25
        assert max(resumed_s) < 5


def commands_of_children(containing):
    pids = [pid for path in Path("/proc/self/task").glob("*/children") for pid in path.read_text().split()]
    return [line for pid in pids if containing in (line := Path(f"/proc/{pid}/cmdline").read_bytes())]


def test_a_burst_keeps_its_frames_times():
    timestamps = TimestampMapper()
    arrivals_s = [50.1, 50.2, 50.9, 50.9, 50.9, 50.9]
    assert [timestamps.capture_s(7 + index / 10, each) for index, each in enumerate(arrivals_s)] == pytest.approx(
        50.1 + np.arange(6) / 10, abs=0.002
    )
    assert timestamps.capture_s(0, 51) == 51  # its stamps began again


def test_gstreamer(monkeypatch):
    pipeline = "videotestsrc is-live=true pattern=red ! video/x-raw,width=320,height=180,framerate=30/1"
    with camera_on(pipeline) as camera:  # PyPI's OpenCV has none
        wait_for(lambda: camera.drain() or "no GStreamer" in str(camera.fault))
    python = "/usr/bin/python3"
    probe = "import cv2; assert cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER)"
    if not Path(python).exists() or subprocess.run([python, "-c", probe], capture_output=True).returncode:
        pytest.skip("the system's Python has no OpenCV with GStreamer")
    monkeypatch.setattr(sys, "executable", python)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    with camera_on(pipeline, max_fps=5) as camera:
        captured = []
        while len(captured) < 6:
            captured += wait_for(camera.drain)
    assert captured[0].bgr[45, 80] == pytest.approx([0, 0, 255], abs=8)
    assert captured[5].capture_s - captured[0].capture_s > 0.85


def test_a_camera_that_is_not_there_is_named():
    with camera_on("/dev/v4l/by-id/no-such-camera") as camera:
        wait_for(lambda: "does not exist" in camera.fault.problem)
        assert translate(camera.fault.problem, "zh").startswith("设备不存在")
    for source in (None, "trip.mp4", f"rtps://admin:{PASSWORD}@camera"):
        with pytest.raises(CrabmapError, match="camera port needs a source") as refusal:
            CameraSource.from_settings(CameraSettings(name="port", hfov_deg=70, source=source))
        assert refusal.value.code is Code.CAMERA_UNSET
        assert PASSWORD not in str(refusal.value) + translate(refusal.value.problem, "zh")


@pytest.mark.parametrize(
    "text",
    [
        "rtsp://admin:s3cret@10.0.0.2/a",
        "rtsp://admin:a@s3cret/#@cam/a",
        "http://cam/a?user=x&pwd=s3cret",
        "user-pw=s3cret !",
    ],
)
def test_passwords_are_taken_out_of_text(text):
    assert "s3cret" not in without_passwords(f"cannot open {text} today")
    assert without_passwords(f"cannot open {text} today").endswith(" today")


def fixes_from(link):
    return [each for chunk in link.drain() for each in chunk.readings if isinstance(each.reading, Fix)]


def test_a_link_comes_back_after_unplugging_and_garbage(tmp_path):
    port = Port(tmp_path / "gps").start(nmea_bursts(), time.monotonic())
    with closing(port), closing(Link(GpsSettings(source=str(port.path)))) as link:
        wait_for(lambda: fixes_from(link))
        with pytest.raises(CrabmapError, match="in use by another program"):
            open_port(str(port.path), 9600)
        port.unplug()
        wait_for(lambda: "does not exist" in (link.problem or ""))
        port.spoil = lambda data: np.random.default_rng(0).bytes(300)
        port.plug()
        wait_for(lambda: "baud rate is probably wrong" in link.problem)
        link.drain()
        port.spoil = lambda data: data
        wait_for(lambda: fixes_from(link))
        wait_for(lambda: link.problem is None)
    assert port.received == b""  # a receiver is never written to


def test_an_autopilot_is_asked_for_its_messages_and_nothing_else(tmp_path):
    port = Port(tmp_path / "autopilot").start(autopilot.bursts(TRIP), time.monotonic())
    with closing(port), closing(Link(GpsSettings(source=str(port.path), baud=115200))) as link:
        wait_for(lambda: fixes_from(link))
        wait_for(lambda: len(port.received) > 250)
    sent = mav.MAVLink(None).parse_buffer(port.received)
    assert {(each.get_srcSystem(), each.get_srcComponent()) for each in sent} == {(1, 191)}
    assert {each.get_type() for each in sent} == {"HEARTBEAT", "COMMAND_LONG"}
    asked = [(each.command, each.param1, each.param2) for each in sent if each.get_type() == "COMMAND_LONG"]
    assert {command for command, *_ in asked} == {mav.MAV_CMD_SET_MESSAGE_INTERVAL}
    assert (511, mav.MAVLINK_MSG_ID_GLOBAL_POSITION_INT, 200_000) in asked


def test_a_missing_permission_is_named():
    ends = os.openpty()
    os.fchmod(ends[1], 0)
    code = "import os, sys; from firmware_bridge.port import open_port\n"
    code += "os.geteuid() or os.setuid(65534); open_port(sys.argv[1], 9600)"
    stderr = subprocess.run([sys.executable, "-c", code, os.ttyname(ends[1])], capture_output=True, text=True).stderr
    for end in ends:
        os.close(end)
    assert "is not open to this user; run `sudo usermod -aG dialout" in stderr
