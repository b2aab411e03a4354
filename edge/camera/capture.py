"""A live camera that reconnects by itself."""

import json
import os
import select
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from crabcore.codes import Code
from crabcore.errors import Problem
from crabcore.translation import tr
from edge.camera import grabber
from edge.camera.settings import CameraSettings
from edge.camera.source import CameraSource
from maps.records import GapCause

FIRST_FRAME_WAIT_S = 10.0
"""It covers opening, and the wait for a key frame."""
_READ_WAIT_S = 2.0
_MAX_QUEUED_FRAMES = 40
_PIPE_BYTES = 1 << 20
_DRIVER_LOG_BYTES = 2000


@dataclass(frozen=True)
class CapturedFrame:
    """A frame from a live camera, with the moment of its capture."""

    capture_s: float
    """On the monotonic clock."""
    bgr: np.ndarray


@dataclass(frozen=True)
class CameraFault:
    """The reason why a camera gives no frames: the gap's cause for the store, and the problem for people."""

    cause: GapCause
    problem: Problem


CONNECTING = CameraFault(GapCause.NO_CAMERA, Problem(Code.CAMERA_CONNECTING, tr("it is connecting")))
FROZEN = CameraFault(
    GapCause.STUCK_CAMERA, Problem(Code.CAMERA_FROZEN, tr("its picture is frozen; switch it off and on"))
)
_STALLED = CameraFault(
    GapCause.NO_FRAMES,
    Problem(Code.CAMERA_STALLED, tr("it sends no fresh pictures; check its cable, or lower its resolution")),
)
_LOST = CameraFault(GapCause.NO_CAMERA, Problem(Code.CAMERA_LOST, tr("it was disconnected; check its cable and power")))
_NO_GSTREAMER = CameraFault(
    GapCause.NO_CAMERA,
    Problem(Code.CAMERA_GSTREAMER, tr("this OpenCV has no GStreamer; use the system's, as the Jetson install does")),
)


class _StreamError(Exception):
    """The end of one connection to the camera."""

    def __init__(self, fault: CameraFault) -> None:
        super().__init__(fault.problem)
        self.fault = fault


class LiveCamera:
    """A camera that is read by a grabber process, which is started again after any fault."""

    def __init__(self, settings: CameraSettings, width_px: int, on_frame: Callable[[], None] = lambda: None) -> None:
        """Frames that are wider than `width_px` are shrunk. `on_frame` is called on the camera's thread."""
        self.settings = settings
        self._width_px = width_px
        self._on_frame = on_frame
        self.fault: CameraFault | None = CONNECTING
        self._source = CameraSource.from_settings(settings)
        self._driver_log = b""
        self._frames: deque[CapturedFrame] = deque(maxlen=_MAX_QUEUED_FRAMES)
        self._closing = threading.Event()
        self._frozen = threading.Event()
        self.thread = threading.Thread(target=self._run, name=f"camera {settings.name}", daemon=True)
        self.thread.start()

    def drain(self) -> list[CapturedFrame]:
        """Return all frames since the last call, the newest last."""
        return [self._frames.popleft() for _ in range(len(self._frames))]

    def unfreeze(self) -> None:
        """Connect afresh, which revives many a frozen stream."""
        self._frozen.set()

    def close(self) -> None:
        self._closing.set()
        self.thread.join(grabber.RELEASE_WAIT_S + 1)

    def _run(self) -> None:
        while not self._closing.is_set():
            self._frozen.clear()
            with _start_grabber() as process:
                try:
                    self._send_request(process)
                    self._receive(process)
                except _StreamError as error:
                    fault = self._diagnose()
                    # A stuck service lets the pipeline open, and then ends it.
                    self.fault = fault if fault.problem.code is Code.CAMERA_DAEMON else error.fault
                finally:
                    self._stop_grabber(process)
            self._closing.wait(0.1)

    def _send_request(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin
        request = {
            "kind": self._source.kind,
            "source": self._source.address,
            "capture_px": self.settings.capture_px,
            "fps": self.settings.max_fps,
            "width_px": self._width_px,
        }
        with suppress(BrokenPipeError):
            process.stdin.write(json.dumps(request).encode() + b"\n")

    def _diagnose(self) -> CameraFault:
        """Name a fault by what the driver has printed since the last one."""
        driver_log = self._driver_log.decode(errors="replace")
        self._driver_log = b""
        return CameraFault(GapCause.NO_CAMERA, self._source.diagnose(driver_log))

    def _stop_grabber(self, process: subprocess.Popen[bytes]) -> None:
        """A GStreamer pipeline is given time to close. Any other is killed at once, so as to reconnect sooner."""
        assert process.stdin and process.stdout
        if self._source.kind == "gstreamer":
            process.stdin.close()
            process.stdout.close()  # or it could wait for ever to send a frame
            with suppress(subprocess.TimeoutExpired):
                process.wait(grabber.RELEASE_WAIT_S)
        process.kill()

    def _receive(self, process: subprocess.Popen[bytes]) -> None:
        wait_s = FIRST_FRAME_WAIT_S
        while True:
            header = self._read(process, grabber.HEADER.size, wait_s)
            capture_s, width_px, height_px = grabber.HEADER.unpack(header)
            if not width_px:  # the height is then the grabber's error code
                fault = self._diagnose()
                self.fault = _NO_GSTREAMER if height_px == grabber.NO_GSTREAMER else fault
                continue
            pixels = self._read(process, width_px * height_px * 3, _READ_WAIT_S)
            bgr = np.frombuffer(pixels, np.uint8).reshape(height_px, width_px, 3)
            self._frames.append(CapturedFrame(capture_s - self.settings.latency_s, bgr))
            self.fault = None
            wait_s = _READ_WAIT_S
            self._on_frame()

    def _read(self, process: subprocess.Popen[bytes], size: int, wait_s: float) -> bytearray:
        assert process.stdout and process.stderr
        data = bytearray()
        deadline_s = time.monotonic() + wait_s
        while len(data) < size:
            if self._frozen.is_set() or self._closing.is_set():
                raise _StreamError(FROZEN)
            ready = select.select([process.stderr, process.stdout], [], [], 0.1)[0]
            if process.stderr in ready:
                printed = os.read(process.stderr.fileno(), 65536)
                self._driver_log = (self._driver_log + printed)[-_DRIVER_LOG_BYTES:]
            if process.stdout in ready:
                more = os.read(process.stdout.fileno(), size - len(data))
                if not more:
                    raise _StreamError(_LOST)
                data += more
            elif time.monotonic() > deadline_s:
                raise _StreamError(_STALLED)
        return data


def _start_grabber() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-m", grabber.__name__],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,  # so that Ctrl-C reaches only the loop
        pipesize=_PIPE_BYTES,
    )
