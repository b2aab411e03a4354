"""The reference firmware's own logic, compiled for the host, and a feeding boat on a clock that a test winds on."""

import cmath
import ctypes
import math
import shutil
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import shapely

from crabcore.errors import CrabmapError
from crabcore.times import utc_datetime
from crabmap.settings import Settings
from crabmap.wiring.feeding import make_current
from edge.feeding.controller import FeedController
from edge.feeding.supervisor import PlanSupervisor
from firmware_bridge.decoder import LinkDecoder
from firmware_bridge.feeder import RENEW_S, DryFeeder, board
from firmware_bridge.feeder.servo import ServoFeeder
from firmware_bridge.link import LinkSubscription
from maps.baiting.plan import Leg, Plan
from pondsim.receiver import _KNOT_M_S, _angle, sentence
from tests.support import autopilot
from tests.support.paths import ROOT
from tests.support.stores import PLANE, START_S

FIRMWARE = ROOT / "firmware"
SERVO = {"kind": "servo", "channel": 9, "off_pwm": 1000, "full_pwm": 2000}
CALIBRATION = [[0.3, 0.75], [0.6, 1.8], [1, 3]]
_BUILT = tempfile.TemporaryDirectory()


def true_kg_per_min(level):
    """A smooth curve through the calibration's points, and so not quite what crabmap takes it to be between them."""
    return float(np.polyval(_CURVE, level)) if level > 0.1 else 0.0


_CURVE = np.polyfit(*np.transpose(CALIBRATION), 2)


@cache
def built():
    if not shutil.which("gcc") or not shutil.which("make"):
        pytest.skip("gcc or make is not on PATH")
    folder = Path(_BUILT.name)
    subprocess.run(["make", "-s", "-C", FIRMWARE, "host", f"OUT={folder}", "CC=gcc"], check=True)
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", folder / "feeder.so", FIRMWARE / "feeder.c"], check=True)
    return folder


class Board:
    """The firmware, behind what looks like a serial port."""

    def __init__(self, clock_ms):
        self._code, self._clock_ms = ctypes.CDLL(str(built() / "feeder.so")), clock_ms
        self._code.feeder_level.restype, self._code.feeder_take.restype = ctypes.c_uint16, ctypes.c_uint8
        self._state, self._out, self.hears, self.speaks = ctypes.create_string_buffer(64), b"", True, True

    @property
    def level(self):
        return self._code.feeder_level(self._state, ctypes.c_uint32(self._clock_ms()))

    @property
    def in_waiting(self):
        return len(self._out)

    def write(self, data):
        reply, now_ms = ctypes.create_string_buffer(40), ctypes.c_uint32(self._clock_ms())
        for byte in data if self.hears else b"":
            length = self._code.feeder_take(self._state, ctypes.c_char(byte), now_ms, reply)
            self._out += reply.raw[: length * self.speaks]

    def read(self, size):
        data, self._out = self._out[:size], self._out[size:]
        return data

    def close(self):
        pass


def plan_of(*corners_m, kg, water_m=(-10, -10, 30, 110), no_go_m=None, **more):
    """`kg` is for each leg. Corners are east plus i times north."""
    places = [PLANE.lat_lon(each.real, each.imag) for each in corners_m]
    legs = [
        Leg(start_lat=a[0], start_lon=a[1], end_lat=b[0], end_lon=b[1], speed_m_s=1, bait_kg=bait_kg)
        for (a, b), bait_kg in zip(pairwise(places), kg, strict=True)
    ]
    shapes = {"water": PLANE.in_degrees(shapely.box(*water_m))}
    shapes |= {"no_go": PLANE.in_degrees(shapely.box(*no_go_m))} if no_go_m else {}
    return Plan(created_s=START_S, pond_name="东塘", ration_kg=sum(kg), legs=legs, **shapes, **more)


def nmea(time_s, place_m, velocity_m_s, status="A"):
    moment, (lat, lon) = utc_datetime(START_S + time_s), PLANE.lat_lon(place_m.real, place_m.imag)
    motion = f"{abs(velocity_m_s) / _KNOT_M_S:.3f},{(90 - math.degrees(cmath.phase(velocity_m_s))) % 360:.2f}"
    place, clock = f"{_angle(lat, 2, 'NS')},{_angle(lon, 3, 'EW')}", f"{moment:%H%M%S.%f}"[:-3]
    return sentence(f"GNRMC,{clock},{status},{place},{motion},{moment:%d%m%y},,,{'A' if status == 'A' else 'N'}")


def mavlink(time_s, place_m, velocity_m_s, measured_s=None):
    lat, lon = PLANE.lat_lon(place_m.real, place_m.imag)
    raw = autopilot.raw(time_s if measured_s is None else measured_s, lat, lon)
    fused = autopilot.fused(time_s, lat, lon, velocity_m_s.real, velocity_m_s.imag)
    return autopilot.packed(autopilot.clock(time_s, START_S), raw, fused)


class WaitlessTap(LinkSubscription):
    """Whoever would wait for an answer has the autopilot give it now."""

    def __init__(self, exchange):
        super().__init__()
        self._exchange = exchange

    def drain(self, wait_s=0.0):
        if wait_s:
            self._exchange()
        return super().drain()


class FeedingBoat:
    """crabmap's feeding, between a receiver's or autopilot's bytes and the firmware or the autopilot's output."""

    def __init__(self, folder, monkeypatch, plan=None, rover=None, baiting=None, **feeder):
        self.db, self.rover, self.time_s, self._ticks = folder / "crabs.db", rover, 0.0, 0
        self.place_m = self.velocity_m_s = self.reported_m = 0j
        self.report, self.fix_every = (mavlink, 2) if rover else (nmea, 10)
        """`report` gives the bytes of a fix, every so many ticks."""
        self.linked, self.mission_lock, self._sent = True, threading.Lock(), b""
        self.landed, self.last_ran_s = [], -math.inf
        """The kilograms of each tick in which the feeder ran, with where the boat was."""
        self.board = Board(lambda: (round(self.time_s * 1000) - 20_000) % 2**32)  # its clock wraps after 20 s
        monkeypatch.setattr(board, "open_port", lambda *_: self.board)
        feeder = {"mode": "on", "calibration": CALIBRATION} | (
            feeder if "kind" in feeder else {"source": "board"} | feeder
        )
        self.settings = Settings(feeder=feeder, baiting=baiting or {}, camera=[{"name": "a", "hfov_deg": 70}])
        if plan:
            make_current(plan, self.db, accept_stale=True)
        self.boot()

    def boot(self):
        self._taps, self._decoder, feeder = [], LinkDecoder(), self.settings.feeder
        if feeder.mode != "on":
            device = DryFeeder()
        else:
            device = (
                ServoFeeder(feeder, self, self.now) if feeder.kind == "servo" else board.BoardFeeder(feeder, self.now)
            )
        baiting = self.settings.baiting
        self.supervisor = watch = PlanSupervisor(self, baiting, feeder.lapse_h, self.db, self.now)
        self.control = FeedController(
            feeder, baiting, device, self.subscribe(), self.db, lambda: watch.objection, self.now
        )

    def kill(self):
        """It has no chance to stop the feeder or to touch the ledger."""
        control, self.control = self.control, None
        with suppress(CrabmapError):
            control.store_writer.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.control:
            self.control.close()

    def now(self):
        return 500 + self.time_s

    def subscribe(self):
        self._taps.append(WaitlessTap(self.exchange))
        return self._taps[-1]

    def send(self, *messages):
        self._sent += self._decoder.pack(messages)

    @property
    def level(self):
        if self.settings.feeder.kind == "servo":
            return max(self.rover.pwm[9] - 1000, 0) / 1000
        return self.board.level / 1000

    @property
    def delivered_kg(self):
        return sum(kg for kg, _ in self.landed)

    @property
    def state(self):
        return self.control.status().state

    def problem(self, part="feeder"):
        return self.control.problems[part]

    def go(self, velocity_m_s, seconds):
        self.velocity_m_s = complex(velocity_m_s)
        for _ in range(round(seconds / RENEW_S)):
            self.tick()
        return self

    def note_feed(self, level, seconds):
        """For a step of time that has just ended."""
        if level:
            self.landed.append((true_kg_per_min(level) / 60 * seconds, self.place_m))
            self.last_ran_s = self.time_s

    def tick(self):
        level = self.level
        self._ticks += 1
        self.time_s = self._ticks * RENEW_S
        self.note_feed(level, RENEW_S)
        self.place_m += self.velocity_m_s * RENEW_S
        if self._ticks % self.fix_every == 0:
            self.reported_m = self.place_m
            self._hear(self.report(self.time_s, self.place_m, self.velocity_m_s))
        if self.control:
            self.supervisor.tick()
            self.control.tick()
        self.exchange()

    def exchange(self):
        if self.rover:
            sent, self._sent = self._sent + self._decoder.outgoing(self.now()), b""
            self._hear(self.rover.turn(sent if self.linked else b"", self.now()))

    def stored(self):
        while self.control and self.control.store_writer.backlog:
            time.sleep(0.01)
        return self.db

    def _hear(self, data):
        if data and self.linked:
            chunk = self._decoder.feed(data, self.now())
            for tap in (each for each in self._taps if each.is_open):
                tap.put(chunk)
