"""A simulated boat in real time: an RTSP server on loopback for its camera, and a pseudo-terminal for its link."""

import json
import os
import shutil
import signal
import socket
import subprocess
import termios
import threading
import time
import tty
from contextlib import suppress

import pytest

from crabcore.errors import CrabmapError
from edge.ipc.client import ask_status
from edge.ipc.status import LoopStatus
from pondsim.render import Renderer
from tests.support.warp import nmea_bursts

PASSWORD = "s3cret-Crab"


def wait_for(condition, patience_s=60):
    """Its first true value. The patience only keeps a broken test from hanging."""
    deadline_s = time.monotonic() + patience_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s, "it never happened"
        time.sleep(0.03)
    return value


def loop_status(db):
    """None until the loop has started."""
    with suppress(CrabmapError):  # on a busy computer, it may not answer while it loads its libraries
        status = ask_status(db)
        if isinstance(status, LoopStatus):
            return status
    return None


def viewed_m2(db):
    status = loop_status(db)
    return status.area_viewed_m2 if status else 0


def encoding(size_px, fps):
    """The camera's encoder, as a command that takes raw frames and lacks its output."""
    return (
        f"ffmpeg -loglevel quiet -f rawvideo -pix_fmt bgr24 -s {size_px[0]}x{size_px[1]} -r {fps} -probesize 32 -i - "
        f"-c:v libx264 -preset ultrafast -tune zerolatency -g {fps} -crf 20 -pix_fmt yuv420p"
    ).split()


class Paced:
    """A thread that sends each of a trip's items when its time comes."""

    def start(self, items, zero_s):
        self.zero_s, self._ending = zero_s, threading.Event()
        self._thread = threading.Thread(target=self._run, args=[items], daemon=True)
        self._thread.start()
        return self

    def _run(self, items):
        for time_s, item in items:
            if self._ending.wait(self.zero_s + time_s - time.monotonic()):
                return
            with suppress(OSError, ValueError):  # it is unplugged, or nobody is reading
                self.send(item)

    def close(self):
        self._ending.set()
        self.unplug()
        self._thread.join()


class Port(Paced):
    def __init__(self, path, baud=None):
        """With a `baud`, it sends garbage to a reader at another rate."""
        self.path, self._baud, self._ends, self._lock = path, baud, None, threading.Lock()
        self.received, self.spoil = b"", lambda data: data
        self.plug()

    def plug(self):
        ends = os.openpty()
        tty.setraw(ends[1])
        os.set_blocking(ends[0], False)
        self.path.symlink_to(os.ttyname(ends[1]))
        self._ends = ends

    def unplug(self):
        with self._lock:
            ends, self._ends = self._ends, None
            self.path.unlink(missing_ok=True)
            for end in ends or ():
                os.close(end)

    def send(self, data):
        with self._lock:
            if self._ends:
                right = not self._baud or termios.tcgetattr(self._ends[1])[4] == getattr(termios, f"B{self._baud}")
                os.write(self._ends[0], self.spoil(data) if right else bytes(byte ^ 0x95 for byte in data))
                self.received += os.read(self._ends[0], 4096)


class RtspCamera(Paced):
    def __init__(self, folder, size_px=(640, 360), fps=5):
        if not shutil.which("mediamtx") or not shutil.which("ffmpeg"):
            pytest.skip("mediamtx or ffmpeg is not on PATH")
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self._port = spare.getsockname()[1]
        self.url = f"rtsp://admin:{PASSWORD}@127.0.0.1:{self._port}/pond"
        user = {"user": "admin", "pass": PASSWORD, "permissions": [{"action": "publish"}, {"action": "read"}]}
        config = {"rtspAddress": f"127.0.0.1:{self._port}", "rtspTransports": ["tcp"], "paths": {"pond": {}}}
        config |= dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False) | {"authInternalUsers": [user]}
        self._config = folder / f"mediamtx-{self._port}.yml"
        self._config.write_text(json.dumps(config))
        self._encoding = [*encoding(size_px, fps), "-f", "rtsp", "-rtsp_transport", "tcp"]
        self.frozen, self._last = False, None
        self.plug()

    def plug(self):
        self._server = subprocess.Popen(["mediamtx", self._config], stdout=subprocess.DEVNULL, cwd=self._config.parent)
        wait_for(self._listens)
        self._encoder = subprocess.Popen([*self._encoding, self.url], stdin=subprocess.PIPE)

    def _listens(self):
        assert self._server.poll() is None
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", self._port)) == 0

    def unplug(self):
        for process in (self._server, self._encoder):
            process.kill()
            process.wait()
        with suppress(OSError):
            self._encoder.stdin.close()

    def stall(self, stalled):
        self._server.send_signal(signal.SIGSTOP if stalled else signal.SIGCONT)

    def send(self, bgr):
        self._last = self._last if self.frozen and self._last is not None else bgr
        self._encoder.stdin.write(self._last.tobytes())
        self._encoder.stdin.flush()


class Rig:
    def __init__(self, folder, trip, bursts=None, baud=None):
        self.trip, self.config, self.db = trip, folder / "boat.toml", folder / "crabs.db"
        self.camera, self.port = RtspCamera(folder, fps=round(trip.scenario.fps)), Port(folder / "gps", baud)
        camera, renderer = trip.scenario.cameras[0], Renderer(trip)
        self.config.write_text(  # the encoder and the server hold back one frame
            f'[gps]\nsource = "{self.port.path}"\n[recording]\nkeep_free_gb = 0.05\n'
            f'[[camera]]\nname = "port"\nsource = "{self.camera.url}"\nlatency_s = 0.2\n'
            + "".join(f"{key} = {getattr(camera, key)}\n" for key in ("hfov_deg", "forward_m", "starboard_m"))
        )
        self.zero_s = time.monotonic() + 0.3
        self.camera.start(((time_s, renderer.frame(camera, time_s)) for time_s in trip.frame_times_s), self.zero_s)
        self.port.start(bursts or nmea_bursts(trip), self.zero_s)

    @property
    def time_s(self):
        return time.monotonic() - self.zero_s

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.camera.close()
        self.port.close()
