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
_MOST_WAITING = 40
_PIPE_BYTES = 1 << 20


@dataclass(frozen=True)
class CapturedFrame:
    capture_s: float
    """On the monotonic clock."""
    bgr: np.ndarray


@dataclass(frozen=True)
class CameraFault:
    cause: GapCause
    text: Problem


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


class _Broken(Exception):
    """Its argument is the `CameraFault`."""


class LiveCamera:
    def __init__(self, settings: CameraSettings, width_px: int, on_frame: Callable[[], None] = lambda: None) -> None:
        """Frames that are wider than `width_px` are shrunk. `on_frame` is called on the camera's thread."""
        self.settings = settings
        self._width_px = width_px
        self._on_frame = on_frame
        self.fault: CameraFault | None = CONNECTING
        self._source = CameraSource.of(settings)
        self._complaints = b""
        self._shots: deque[CapturedFrame] = deque(maxlen=_MOST_WAITING)
        self._closing = threading.Event()
        self._frozen = threading.Event()
        self.thread = threading.Thread(target=self._run, name=f"camera {settings.name}", daemon=True)
        self.thread.start()

    def take(self) -> list[CapturedFrame]:
        """All since the last call, the newest last."""
        return [self._shots.popleft() for _ in range(len(self._shots))]

    def unfreeze(self) -> None:
        """Connect afresh, which revives many a frozen stream."""
        self._frozen.set()

    def close(self) -> None:
        self._closing.set()
        self.thread.join(grabber.RELEASE_WAIT_S + 1)

    def _run(self) -> None:
        request = {"kind": self._source.kind, "source": self._source.address, "capture_px": self.settings.capture_px}
        line = json.dumps(request | {"fps": self.settings.max_fps, "width_px": self._width_px}).encode() + b"\n"
        while not self._closing.is_set():
            self._frozen.clear()
            command = [sys.executable, "-m", grabber.__name__]
            pipe = subprocess.PIPE
            # In a session of its own, so that Ctrl-C reaches only the loop.
            with subprocess.Popen(
                command, bufsize=0, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True, pipesize=_PIPE_BYTES
            ) as process:
                try:
                    assert process.stdin
                    with suppress(BrokenPipeError):
                        process.stdin.write(line)
                    self._receive(process)
                except _Broken as broken:
                    why = self._source.why_closed(self._complaints.decode(errors="replace"))
                    # A stuck service lets the pipeline open, and then ends it.
                    self.fault = (
                        CameraFault(GapCause.NO_CAMERA, why) if why.code is Code.CAMERA_DAEMON else broken.args[0]
                    )
                    self._complaints = b""
                finally:
                    self._end(process)
            self._closing.wait(0.1)

    def _end(self, process: subprocess.Popen[bytes]) -> None:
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
            capture_s, width_px, height_px = grabber.HEADER.unpack(self._read(process, grabber.HEADER.size, wait_s))
            if not width_px:
                why = self._source.why_closed(self._complaints.decode(errors="replace"))
                self.fault = (
                    _NO_GSTREAMER if height_px == grabber.NO_GSTREAMER else CameraFault(GapCause.NO_CAMERA, why)
                )
                self._complaints = b""
                continue
            pixels = np.frombuffer(self._read(process, width_px * height_px * 3, _READ_WAIT_S), np.uint8)
            self._shots.append(
                CapturedFrame(capture_s - self.settings.latency_s, pixels.reshape(height_px, width_px, 3))
            )
            self.fault = None
            wait_s = _READ_WAIT_S
            self._on_frame()

    def _read(self, process: subprocess.Popen[bytes], size: int, wait_s: float) -> bytearray:
        assert process.stdout and process.stderr
        data = bytearray()
        deadline_s = time.monotonic() + wait_s
        while len(data) < size:
            if self._frozen.is_set() or self._closing.is_set():
                raise _Broken(FROZEN)
            ready = select.select([process.stderr, process.stdout], [], [], 0.1)[0]
            if process.stderr in ready:
                self._complaints = (self._complaints + os.read(process.stderr.fileno(), 65536))[-2000:]
            if process.stdout in ready:
                if not (more := os.read(process.stdout.fileno(), size - len(data))):
                    raise _Broken(_LOST)
                data += more
            elif time.monotonic() > deadline_s:
                raise _Broken(_STALLED)
        return data
