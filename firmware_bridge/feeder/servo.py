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
from crabcore.translation import Message, tr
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
"""Asked for at each call, which takes about half of a link at 57600 baud."""
_OUTPUT_HZ = 4
_MAVLINK_1_SERVOS = 8
_SERVO_COMMANDS = dialect.MAV_CMD_DO_SET_SERVO, dialect.MAV_CMD_DO_REPEAT_SERVO
_REPEAT_COMMANDS = dialect.MAV_CMD_DO_REPEAT_SERVO, dialect.MAV_CMD_DO_REPEAT_RELAY


class ServoFeeder:
    """A feeder on a servo output, which runs only once the autopilot's set-up shows that it cannot latch on."""

    def __init__(self, settings: FeederSettings, link: Link, now: Callable[[], float] = time.monotonic) -> None:
        assert settings.channel and settings.off_pwm and settings.full_pwm
        self._channel = settings.channel
        self._off_pwm = settings.off_pwm
        self._full_pwm = settings.full_pwm
        self._link = link
        self._subscription = link.subscribe()
        self._now = now
        self._autopilot = AutopilotState()
        self._function_name = f"SERVO{self._channel}_FUNCTION"
        self._trim_name = f"SERVO{self._channel}_TRIM"
        self._reported: dict[str, tuple[float, float]] = {}
        """The two parameters and the output, each with the time at which it came."""
        self._mission = _MissionCheck(self._channel, self._off_pwm)
        self._asked_s = self._ran_s = self._stopped_s = self._answered_s = -math.inf
        self._opened_s = self._seen_off_s = now()
        self._refused = False
        self.problem: Problem | None = self._find_problem()

    def hold(self, level: float) -> None:
        for chunk in self._subscription.drain():
            self._autopilot.update(chunk)
            for message in filter(is_for_us, chunk.messages):
                self._handle_message(message, chunk.arrival_s)
        self.problem = self._find_problem()
        now_s = self._now()
        if level > 0 and not self.problem:
            pwm = round(self._off_pwm + level * (self._full_pwm - self._off_pwm))
            self._ran_s = now_s
            self._link.send(command_long(dialect.MAV_CMD_DO_REPEAT_SERVO, self._channel, pwm, 1, 2 * HOLD_S))
        elif now_s - self._ran_s < HOLD_S or (self._owns_output() and now_s - self._stopped_s >= _IDLE_STOP_EVERY_S):
            self._stop()
        if self._autopilot.is_ardupilot:
            self._request_set_up(now_s)

    def close(self) -> None:
        if self._owns_output():
            self._stop()
        self._subscription.close()

    def _stop(self) -> None:
        """DO_SET_SERVO latches, so it is never sent with any other value."""
        self._stopped_s = self._now()
        self._link.send(command_long(dialect.MAV_CMD_DO_SET_SERVO, self._channel, self._off_pwm))

    def _owns_output(self) -> bool:
        """Until the autopilot has agreed with the settings, `off_pwm` may be anything but off."""
        if self._ran_s > -math.inf:
            return True
        return self._fresh_value(self._function_name) == 0 and self._fresh_value(self._trim_name) == self._off_pwm

    def _fresh_value(self, name: str) -> float | None:
        value, read_s = self._reported.get(name, (None, -math.inf))
        return value if self._now() - read_s < _SET_UP_GOOD_FOR_S else None

    def _request_set_up(self, now_s: float) -> None:
        due = now_s - self._asked_s >= _ASK_EVERY_S
        if due:
            self._asked_s = now_s
            for name in (self._function_name, self._trim_name):
                self._link.send(dialect.MAVLink_param_request_read_message(0, 0, name.encode(), -1))
            if self._fresh_value("output") is None or self._ran_s < self._opened_s:
                output = dialect.MAVLINK_MSG_ID_SERVO_OUTPUT_RAW
                self._link.send(command_long(dialect.MAV_CMD_SET_MESSAGE_INTERVAL, output, 1e6 / _OUTPUT_HZ))
        if self._link.mission_lock.acquire(blocking=False):
            try:
                self._link.send(*self._mission.requests(due))
            finally:
                self._link.mission_lock.release()
        else:
            self._mission.reset()

    def _handle_message(self, message: Any, arrival_s: float) -> None:
        match message.get_type():
            case "PARAM_VALUE" if message.param_id in (self._function_name, self._trim_name):
                self._reported[message.param_id] = message.param_value, arrival_s
            case "SERVO_OUTPUT_RAW" if message.port == 0:
                pwm = getattr(message, f"servo{self._channel}_raw")
                self._reported["output"] = pwm, arrival_s
                if pwm in (0, self._off_pwm):  # 0 is no pulses at all
                    self._seen_off_s = arrival_s
            case "COMMAND_ACK" if message.command in _SERVO_COMMANDS:
                self._answered_s = arrival_s
                self._refused = message.result != dialect.MAV_RESULT_ACCEPTED
            case _:
                self._mission.handle_message(message)

    def _find_problem(self) -> Problem | None:
        now_s = self._now()
        function = self._fresh_value(self._function_name)
        trim = self._fresh_value(self._trim_name)
        output = self._fresh_value("output")
        if problem := self._find_latch_risk(function, trim):
            return problem
        if output not in (None, 0, self._off_pwm) and now_s - max(self._ran_s, self._seen_off_s) > _STUCK_AFTER_S:
            message = tr("its output stays at {pwm:g} after a stop; cut its power now", pwm=output)
            return Problem(Code.FEEDER_STUCK, message)
        unanswered = now_s - self._answered_s > ANSWER_WITHIN_S
        no_heartbeat = now_s - self._autopilot.heartbeat_s > HEARTBEAT_GOOD_FOR_S
        if unanswered or no_heartbeat or None in (function, trim, output):
            if now_s - self._opened_s < 2 * _SET_UP_GOOD_FOR_S and self._ran_s < self._opened_s:
                return Problem(Code.FEEDER_CHECKING, tr("its set-up is being read from the autopilot"))
            message = tr(
                "no autopilot answers for it; "
                "check that [gps] names an autopilot with this channel, and that the link works both ways"
            )
            return Problem(Code.FEEDER_SILENT, message)
        if self._refused:
            return Problem(Code.FEEDER_REFUSES, tr("the autopilot refused a servo command; check its channel"))
        if not self._mission.is_complete:
            return Problem(Code.FEEDER_CHECKING, tr("the autopilot's mission is being searched for servo commands"))
        return None

    def _find_latch_risk(self, function: float | None, trim: float | None) -> Problem | None:
        if self._autopilot.is_present and not self._autopilot.is_ardupilot:
            cause = tr("only ArduPilot is known to end a servo command by itself")
            return _latch_problem(cause, tr("use a serial feeder"))
        if self._autopilot.speaks_mavlink_1 and self._channel > _MAVLINK_1_SERVOS:
            cause = tr("its port speaks MAVLink 1, which does not report output {channel}", channel=self._channel)
            return _latch_problem(cause, tr("set that port's SERIALn_PROTOCOL to 2"))
        if function not in (None, 0):
            cause = tr(
                "{parameter} is {value:g}, so something else drives it", parameter=self._function_name, value=function
            )
            return _latch_problem(cause, tr("set that to 0"))
        if trim not in (None, self._off_pwm):
            cause = tr(
                "it would go back to {parameter}, which is {trim:g}, and off_pwm is {off_pwm}",
                parameter=self._trim_name,
                trim=trim,
                off_pwm=self._off_pwm,
            )
            return _latch_problem(cause, tr("set both to the pulse at which the feeder is off"))
        if self._mission.fault:
            return _latch_problem(self._mission.fault, tr("upload a plan's mission with `crabmap use-plan`"))
        return None


def _latch_problem(cause: Message, remedy: Message) -> Problem:
    return Problem(Code.FEEDER_UNSAFE, tr("it could latch on, as {cause}; {remedy}", cause=cause, remedy=remedy))


class _MissionCheck:
    """A search of the autopilot's mission for commands that could latch the feeder on.

    It reads the whole mission, and then goes round it slowly, since a ground station can change it.
    """

    def __init__(self, channel: int, off_pwm: int) -> None:
        self._channel = channel
        self._off_pwm = off_pwm
        self._next_seq = 0
        self.reset()

    def reset(self) -> None:
        self._count: int | None = None
        self._faults: dict[int, Message | None] = {}
        """The fault, if any, of each item that has been read."""

    @property
    def is_complete(self) -> bool:
        return self._count == len(self._faults)

    @property
    def fault(self) -> Message | None:
        return next(filter(None, self._faults.values()), None)

    def requests(self, routine: bool) -> list[Any]:
        """Ask for unread items. A `routine` call also asks for the count, and reads some items again."""
        count = self._count or 0
        unread = (seq for seq in range(count) if seq not in self._faults)
        wanted = list(islice(unread, _ITEMS_AT_ONCE))
        if routine and count and not wanted:
            self._next_seq += _ITEMS_AT_ONCE
            wanted = [seq for seq, fault in self._faults.items() if fault][:1]
            wanted += sorted({(self._next_seq + step) % count for step in range(_ITEMS_AT_ONCE)})
        requests = [dialect.MAVLink_mission_request_list_message(0, 0)] if routine else []
        return requests + [dialect.MAVLink_mission_request_int_message(0, 0, seq) for seq in wanted]

    def handle_message(self, message: Any) -> None:
        kind = message.get_type()
        if kind == "MISSION_ACK":  # an upload has ended, or reading is denied during one
            self.reset()
        elif kind == "MISSION_COUNT" and message.count != self._count:
            self.reset()
            self._count = message.count
        elif kind == "MISSION_ITEM_INT" and message.seq < (self._count or 0):
            self._faults[message.seq] = self._find_fault(message)

    def _find_fault(self, item: Any) -> Message | None:
        if item.command in _REPEAT_COMMANDS:
            return tr("mission item {seq} takes the autopilot's only repeat timer", seq=item.seq)
        if item.command in _SERVO_COMMANDS and item.param1 == self._channel and item.param2 != self._off_pwm:
            return tr("mission item {seq} sets it with no time-out", seq=item.seq)
        return None
