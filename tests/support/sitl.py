"""ArduRover's own simulator with the motorboat model, if CRABMAP_SITL names the program.

It runs with no network at all. One pseudo-terminal is crabmap's link, and the other a ground station's.
"""

import cmath
import math
import os
import select
import signal
import subprocess
import tty
from contextlib import closing, suppress
from pathlib import Path

import pytest
from pymavlink.dialects.v20 import ardupilotmega as mav

from firmware_bridge.feeder import RENEW_S
from tests.support.feeder import SERVO, FeedingBoat
from tests.support.stores import PLANE
from tests.support.wire import Wire

HOLD, AUTO = 4, 10
_SPEED_UP = 40
_ASTERN_AT_BOOT_M = 8.4
"""Until its outputs come on, the model takes no pulse for full astern."""
_FEEDER = {"SERVO9_TRIM": 1000, "SERVO9_MIN": 1000, "SERVO9_MAX": 2000}
_WATER = {"SIM_WAVE_ENABLE": 1, "SIM_TIDE_SPEED": 0.15, "LOG_BACKEND_TYPE": 0}
_READY = mav.EKF_POS_HORIZ_ABS | mav.EKF_PRED_POS_HORIZ_ABS


class Sitl:
    """It stands still, except in `run` and `real_time`. Its places are the true ones, as east plus i times north."""

    def __init__(self, folder, start_m, heading_deg=0, **parameters):
        if not (program := os.environ.get("CRABMAP_SITL")):
            pytest.skip("CRABMAP_SITL does not name ArduRover's simulator")
        self.time_s, self.latest, self.track_m, self.texts, self.unread = 0.0, {}, [], [], b""
        self._codec = mav.MAVLink(None, 255, 190)
        self._codec.robust_parsing = True
        self._link, self._station = pairs = os.openpty(), os.openpty()
        for ours, theirs in pairs:
            tty.setraw(theirs)
            os.set_blocking(ours, False)
        own = folder / "own.parm"
        own.write_text("".join(f"{name} {value}\n" for name, value in (_FEEDER | _WATER | parameters).items()))
        home_m = start_m + cmath.rect(_ASTERN_AT_BOOT_M, math.radians(90 - heading_deg))
        lat, lon = PLANE.lat_lon(home_m.real, home_m.imag)
        defaults = Path(program).resolve().parents[3] / "Tools/autotest/default_params"
        command = ["unshare", "--map-root-user", "--net", program, "--model", "motorboat", "--wipe"]
        command += ["--home", f"{lat},{lon},0,{heading_deg}", "--speedup", str(_SPEED_UP)]
        command += ["--defaults", f"{defaults}/rover.parm,{defaults}/motorboat.parm,{own}"]
        command += [f"--serial{number}=uart:{os.ttyname(pair[1])}:921600" for number, pair in enumerate(pairs)]
        command += [f"--serial{number}=none" for number in (2, 5, 6, 7, 8)]
        self._process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while "HEARTBEAT" not in self.latest:
            self._read()
        for name, rate_hz in (
            ("SIMSTATE", 5),
            ("SERVO_OUTPUT_RAW", 25),
            ("EKF_STATUS_REPORT", 1),
            ("MISSION_CURRENT", 2),
        ):
            self.command(mav.MAV_CMD_SET_MESSAGE_INTERVAL, getattr(mav, f"MAVLINK_MSG_ID_{name}"), 1e6 / rate_hz)
        while self.time_s < 30 or self.latest["EKF_STATUS_REPORT"].flags & _READY != _READY:
            self.run(1)
        self.unread, self.track_m = b"", self.track_m[-1:]

    def close(self):
        with self._process:
            self._process.kill()
        for end in (*self._link, *self._station):
            os.close(end)

    @property
    def level(self):
        return max(self.latest["SERVO_OUTPUT_RAW"].servo9_raw - 1000, 0) / 1000

    @property
    def item(self):
        return self.latest["MISSION_CURRENT"].seq

    @property
    def is_done(self):
        return self.latest["MISSION_CURRENT"].mission_state == mav.MISSION_STATE_COMPLETE

    def command(self, command, *values):
        self._tell(mav.MAVLink_command_long_message(1, 1, command, 0, *values, *[0] * (7 - len(values))))

    def set_mode(self, mode):
        self.command(mav.MAV_CMD_DO_SET_MODE, 1, mode)

    def start(self):
        self.command(mav.MAV_CMD_COMPONENT_ARM_DISARM, 1)
        self.set_mode(AUTO)

    def set(self, name, value):
        self._tell(mav.MAVLink_param_set_message(1, 1, name.encode(), value, mav.MAV_PARAM_TYPE_REAL32))

    def send(self, data):
        """On crabmap's link."""
        with suppress(BlockingIOError):
            os.write(self._link[0], data)

    def run(self, seconds):
        until_s = self.time_s + seconds
        self._process.send_signal(signal.SIGCONT)
        while self.time_s < until_s:
            self._read()
        self._process.send_signal(signal.SIGSTOP)

    def real_time(self, path):
        """While this is open, it runs by the wall clock, with crabmap's link as a port at `path`."""
        self.set("SIM_SPEEDUP", 1)
        self.run(1.5)
        self._process.send_signal(signal.SIGCONT)
        return closing(_Port(path, self))

    def _tell(self, message):
        os.write(self._station[0], message.pack(self._codec))

    def _read(self, wait_s=5):
        ready = select.select([self._link[0], self._station[0]], [], [], wait_s)[0]
        assert ready or not wait_s, "the simulator has stopped"
        if self._link[0] in ready:
            self.unread += os.read(self._link[0], 65536)
        data = os.read(self._station[0], 65536) if self._station[0] in ready else b""
        for message in self._codec.parse_buffer(data) or ():
            self.latest[kind := message.get_type()] = message
            if kind == "SERVO_OUTPUT_RAW":
                self.time_s = message.time_usec / 1e6
            elif kind == "SIMSTATE":
                self.track_m.append(complex(*PLANE.east_north_m(message.lat / 1e7, message.lng / 1e7)))
            elif kind == "STATUSTEXT":
                self.texts.append(message.text)


class _Port(Wire):
    def __init__(self, path, sitl):
        self._sitl, sitl.unread = sitl, b""
        super().__init__(path)

    def turn(self, data):
        self._sitl.send(data)
        self._sitl._read(0)
        heard, self._sitl.unread = self._sitl.unread, b""
        return heard

    def close(self):
        super().close()
        self._sitl.set("SIM_SPEEDUP", _SPEED_UP)
        self._sitl.run(1.5)
        self._sitl.unread = b""


class SitlBoat(FeedingBoat):
    """crabmap's feeding on the simulator's own clock, which runs as fast as the two can go."""

    def __init__(self, folder, monkeypatch, sitl, baiting):
        self.sitl = sitl
        super().__init__(folder, monkeypatch, baiting=baiting, **SERVO)

    def now(self):
        return self.sitl.time_s

    @property
    def level(self):
        return self.sitl.level

    def tick(self):
        if self.control:
            self.supervisor.tick()
            self.control.tick()
        self.exchange()

    def exchange(self):
        sent, self._sent = self._sent + self._decoder.outgoing(self.now()), b""
        self.sitl.send(sent)
        before_s, level = self.now(), self.level
        self.sitl.run(0.75 * RENEW_S)
        self.time_s, self.place_m = self.now(), self.sitl.track_m[-1]
        self.note_feed(level, self.now() - before_s)
        heard, self.sitl.unread = self.sitl.unread, b""
        self._hear(heard)

    def wait(self, seconds, until=lambda: False):
        until_s = self.now() + seconds
        while self.now() < until_s and not until():
            self.tick()
        return until()
