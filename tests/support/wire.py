"""A feeder, a receiver and an autopilot behind pseudo-terminals, in real time."""

import json
import os
import subprocess
import threading
import time
import tty
from contextlib import suppress

from typer.testing import CliRunner

from crabmap.cli import app
from tests.support.feeder import built, mavlink, nmea
from tests.support.rig import loop_status


class Wire:
    """A pseudo-terminal with something behind it, which `turn` serves a hundred times a second."""

    def __init__(self, path):
        self.path = path
        self.is_whole = True
        self._ending = threading.Event()
        self._ends = os.openpty()
        tty.setraw(self._ends[1])
        os.set_blocking(self._ends[0], False)
        path.symlink_to(os.ttyname(self._ends[1]))
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _run(self):
        while not self._ending.wait(0.01):
            data = b""
            with suppress(BlockingIOError):
                data = os.read(self._ends[0], 65536)
            if (answer := self.turn(data if self.is_whole else b"")) and self.is_whole:
                with suppress(BlockingIOError):
                    os.write(self._ends[0], answer)

    def close(self):
        self._ending.set()
        self._thread.join()
        for end in self._ends:
            os.close(end)


class Firmware(Wire):
    """The reference firmware as a process of its own, with its own clock."""

    def __init__(self, path):
        self._log = path.with_suffix(".levels")
        with self._log.open("w") as log:
            pipe = subprocess.PIPE
            self._process = subprocess.Popen([built() / "feeder-host"], bufsize=0, stdin=pipe, stdout=pipe, stderr=log)
        os.set_blocking(self._process.stdout.fileno(), False)
        super().__init__(path)

    def turn(self, data):
        self._process.stdin.write(data)
        return self._process.stdout.read(4096)

    @property
    def levels(self):
        """Each change, after its time."""
        return [(0, 0), *(tuple(map(float, each.split())) for each in self._log.read_text().split("\n")[:-1])]

    def close(self):
        super().close()
        with self._process:
            self._process.kill()


class Navigator(Wire):
    """A receiver that gives a fix a second, or an autopilot, on a boat that goes north."""

    def __init__(self, path, rover=None):
        self.rover = rover
        self.speed_m_s = 0.0
        self.has_fix = True
        self.levels = [(0, 0)]
        self.place_m = 0j
        self._zero_s = time.monotonic()
        self._last_s = time.monotonic()
        self._fixed_s = self._measured_s = 0.0
        super().__init__(path)

    def turn(self, data):
        now_s = time.monotonic()
        self.place_m += 1j * self.speed_m_s * (now_s - self._last_s)
        self._last_s = now_s
        time_s = now_s - self._zero_s
        velocity_m_s = self.speed_m_s * 1j
        out = b""
        if self.rover:
            out = self.rover.turn(data, now_s)
            level = max(self.rover.pwm[9] - 1000, 0)
            if level != self.levels[-1][1]:
                self.levels.append((now_s, level))
        if time_s - self._fixed_s >= (0.2 if self.rover else 1):
            self._fixed_s = time_s
            if self.has_fix:
                self._measured_s = time_s
            if self.rover:
                out += mavlink(time_s, self.place_m, velocity_m_s, self._measured_s)
            elif self.has_fix:
                out += nmea(time_s, self.place_m, velocity_m_s)
        return out


def said(*arguments, **options):
    """A command's output, without the seconds that a new process would take."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)
    assert result.exit_code == 0, result.output
    return result.stdout


def state_of(db):
    status = loop_status(db)
    return status.feeding.state if status and status.feeding else None


def settings_file(folder, gps=None, **feeder):
    lines = ["[recording]\nenabled = false\n[gps]", f'source = "{gps.path}"' if gps else "", "[feeder]"]
    lines += [f"{key} = {json.dumps(value)}" for key, value in feeder.items()]
    camera = '[[camera]]\nname = "port"\nhfov_deg = 70\nsource = "/dev/v4l/none"\n'
    (folder / "boat.toml").write_text("\n".join([*lines, camera]))
    return folder / "boat.toml"
