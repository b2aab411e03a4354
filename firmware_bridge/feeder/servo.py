"""A feeder on one servo output of an ArduPilot autopilot.

It is run only by DO_REPEAT_SERVO with a count of one, after which the autopilot itself goes back to the trim.
"""

import math
import time
from collections.abc import Callable
from itertools import islice
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as dialect

from crabcore.codes import Code
from crabcore.errors import Problem
from crabcore.translation import tr
from firmware_bridge.feeder import ANSWER_WITHIN_S, HOLD_S
from firmware_bridge.feeder.settings import FeederSettings
from firmware_bridge.link import Link
from firmware_bridge.mavlink.autopilot import HEARTBEAT_GOOD_FOR_S, AutopilotState
from firmware_bridge.mavlink.protocol import command_long, is_for_us

_ASK_EVERY_S = 1.0
_IDLE_STOP_EVERY_S = 0.2
_SET_UP_GOOD_FOR_S = 3.5
_STUCK_AFTER_S = 2.0
_ITEMS_AT_ONCE = 5
"""Each turn, which takes about half of a link at 57600 baud."""
_OUTPUT_HZ = 4
_MAVLINK_1_SERVOS = 8
_OURS = dialect.MAV_CMD_DO_SET_SERVO, dialect.MAV_CMD_DO_REPEAT_SERVO
_REPEATS = dialect.MAV_CMD_DO_REPEAT_SERVO, dialect.MAV_CMD_DO_REPEAT_RELAY


class ServoFeeder:
    def __init__(self, settings: FeederSettings, link: Link, now: Callable[[], float] = time.monotonic) -> None:
        assert settings.channel and settings.off_pwm and settings.full_pwm
        self._channel = settings.channel
        self._off_pwm = settings.off_pwm
        self._full_pwm = settings.full_pwm
        self._link = link
        self._tap = link.tap()
        self._now = now
        self._autopilot = AutopilotState()
        self._function = f"SERVO{self._channel}_FUNCTION"
        self._trim = f"SERVO{self._channel}_TRIM"
        self._read: dict[str, tuple[float, float]] = {}
        """The two parameters and the output, each with the time at which it came."""
        self._mission = _MissionCheck(self._channel, self._off_pwm)
        self._asked_s = self._ran_s = self._stopped_s = self._answered_s = -math.inf
        self._began_s = self._seen_off_s = now()
        self._refused = False
        self.problem: Problem | None = self._judge()

    def hold(self, level: float) -> None:
        for chunk in self._tap.take():
            self._autopilot.hear(chunk)
            for message in filter(is_for_us, chunk.messages):
                self._hear(message, chunk.arrival_s)
        self.problem, now_s = self._judge(), self._now()
        if level > 0 and not self.problem:
            pwm = round(self._off_pwm + level * (self._full_pwm - self._off_pwm))
            self._ran_s = now_s
            self._link.send(command_long(dialect.MAV_CMD_DO_REPEAT_SERVO, self._channel, pwm, 1, 2 * HOLD_S))
        elif now_s - self._ran_s < HOLD_S or (self._owns_output() and now_s - self._stopped_s >= _IDLE_STOP_EVERY_S):
            self._stop()
        if self._autopilot.is_ardupilot:
            self._ask(now_s)

    def close(self) -> None:
        if self._owns_output():
            self._stop()
        self._tap.close()

    def _stop(self) -> None:
        """DO_SET_SERVO latches, so it is never sent with any other value."""
        self._stopped_s = self._now()
        self._link.send(command_long(dialect.MAV_CMD_DO_SET_SERVO, self._channel, self._off_pwm))

    def _owns_output(self) -> bool:
        """Until the autopilot has agreed with the settings, `off_pwm` may be anything but off."""
        return self._ran_s > -math.inf or (self._value(self._function), self._value(self._trim)) == (0, self._off_pwm)

    def _value(self, name: str) -> float | None:
        value, read_s = self._read.get(name, (None, -math.inf))
        return value if self._now() - read_s < _SET_UP_GOOD_FOR_S else None

    def _ask(self, now_s: float) -> None:
        if due := now_s - self._asked_s >= _ASK_EVERY_S:
            self._asked_s = now_s
            for name in (self._function, self._trim):
                self._link.send(dialect.MAVLink_param_request_read_message(0, 0, name.encode(), -1))
            if self._value("output") is None or self._ran_s < self._began_s:
                output = dialect.MAVLINK_MSG_ID_SERVO_OUTPUT_RAW
                self._link.send(command_long(dialect.MAV_CMD_SET_MESSAGE_INTERVAL, output, 1e6 / _OUTPUT_HZ))
        if self._link.mission_turn.acquire(blocking=False):
            try:
                self._link.send(*self._mission.requests(due))
            finally:
                self._link.mission_turn.release()
        else:
            self._mission.forget()

    def _hear(self, message: Any, arrival_s: float) -> None:
        match message.get_type():
            case "PARAM_VALUE" if message.param_id in (self._function, self._trim):
                self._read[message.param_id] = message.param_value, arrival_s
            case "SERVO_OUTPUT_RAW" if message.port == 0:
                pwm = getattr(message, f"servo{self._channel}_raw")
                self._read["output"] = pwm, arrival_s
                if pwm in (0, self._off_pwm):  # 0 is no pulses at all
                    self._seen_off_s = arrival_s
            case "COMMAND_ACK" if message.command in _OURS:
                self._answered_s = arrival_s
                self._refused = message.result != dialect.MAV_RESULT_ACCEPTED
            case _:
                self._mission.hear(message)

    def _judge(self) -> Problem | None:
        now_s = self._now()
        function, trim, output = map(self._value, (self._function, self._trim, "output"))
        if self._autopilot.is_present and not self._autopilot.is_ardupilot:
            return _unsafe("only ArduPilot is known to end a servo command by itself", "use a serial feeder")
        if self._autopilot.speaks_mavlink_1 and self._channel > _MAVLINK_1_SERVOS:
            why = f"its port speaks MAVLink 1, which does not report output {self._channel}"
            return _unsafe(why, "set that port's SERIALn_PROTOCOL to 2")
        if function not in (None, 0):
            return _unsafe(f"{self._function} is {function:g}, so something else drives it", "set that to 0")
        if trim not in (None, self._off_pwm):
            why = f"it would go back to {self._trim}, which is {trim:g}, and off_pwm is {self._off_pwm}"
            return _unsafe(why, "set both to the pulse at which the feeder is off")
        if self._mission.fault:
            return _unsafe(self._mission.fault, "upload a plan's mission with `crabmap use-plan`")
        if output not in (None, 0, self._off_pwm) and now_s - max(self._ran_s, self._seen_off_s) > _STUCK_AFTER_S:
            return Problem(
                Code.FEEDER_STUCK, tr("its output stays at {output:g} after a stop; cut its power now", output=output)
            )
        silent = now_s - self._answered_s > ANSWER_WITHIN_S or now_s - self._autopilot.heard_s > HEARTBEAT_GOOD_FOR_S
        if silent or None in (function, trim, output):
            if now_s - self._began_s < 2 * _SET_UP_GOOD_FOR_S and self._ran_s < self._began_s:
                return Problem(Code.FEEDER_CHECKING, tr("its set-up is being read from the autopilot"))
            remedy = "check that [gps] names an autopilot with this channel, and that the link works both ways"
            return Problem(Code.FEEDER_SILENT, tr("no autopilot answers for it; {remedy}", remedy=remedy))
        if self._refused:
            return Problem(Code.FEEDER_REFUSES, tr("the autopilot refused a servo command; check its channel"))
        if not self._mission.is_whole:
            return Problem(Code.FEEDER_CHECKING, tr("the autopilot's mission is being searched for servo commands"))
        return None


def _unsafe(why: str, remedy: str) -> Problem:
    return Problem(Code.FEEDER_UNSAFE, tr("it could latch on, as {why}; {remedy}", why=why, remedy=remedy))


class _MissionCheck:
    """It reads the whole mission, and then goes round it slowly, since a ground station can change it."""

    def __init__(self, channel: int, off_pwm: int) -> None:
        self._channel = channel
        self._off_pwm = off_pwm
        self._turn = 0
        self.forget()

    def forget(self) -> None:
        self._count: int | None = None
        self._faults: dict[int, str | None] = {}
        """Of each item that has been read."""

    @property
    def is_whole(self) -> bool:
        return self._count == len(self._faults)

    @property
    def fault(self) -> str | None:
        return next(filter(None, self._faults.values()), None)

    def requests(self, routine: bool) -> list[Any]:
        count = self._count or 0
        wanted = list(islice((seq for seq in range(count) if seq not in self._faults), _ITEMS_AT_ONCE))
        if routine and count and not wanted:
            self._turn += _ITEMS_AT_ONCE
            wanted = [seq for seq, fault in self._faults.items() if fault][:1]
            wanted += sorted({(self._turn + step) % count for step in range(_ITEMS_AT_ONCE)})
        listing = [dialect.MAVLink_mission_request_list_message(0, 0)] if routine else []
        return listing + [dialect.MAVLink_mission_request_int_message(0, 0, seq) for seq in wanted]

    def hear(self, message: Any) -> None:
        kind = message.get_type()
        if kind == "MISSION_ACK":  # an upload has ended, or reading is denied during one
            self.forget()
        elif kind == "MISSION_COUNT" and message.count != self._count:
            self.forget()
            self._count = message.count
        elif kind == "MISSION_ITEM_INT" and message.seq < (self._count or 0):
            self._faults[message.seq] = self._fault_of(message)

    def _fault_of(self, item: Any) -> str | None:
        if item.command in _REPEATS:
            return f"mission item {item.seq} takes the autopilot's only repeat timer"
        if item.command in _OURS and item.param1 == self._channel and item.param2 != self._off_pwm:
            return f"mission item {item.seq} sets it with no time-out"
        return None
