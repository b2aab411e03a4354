"""A feeder on a microcontroller, by a serial port."""

import math
import random
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import serial

from crabcore.codes import Code
from crabcore.errors import CrabmapError, Problem
from crabcore.text import without_passwords
from crabcore.translation import tr
from firmware_bridge.feeder import ANSWER_WITHIN_S, HOLD_S, RENEW_S
from firmware_bridge.feeder.protocol import ACCEPTED, FULL_LEVEL, Ack, AckReader, encode_command
from firmware_bridge.feeder.settings import FeederSettings
from firmware_bridge.port import lost_port_problem, open_port, read_some

_ACK_WAIT_S = 0.8 * RENEW_S
_REOPEN_AFTER_S = 5.0
"""Many boards restart when their port is opened, and take two seconds."""
_SEQUENCE_COUNT = 2**16
_CONNECTING = Problem(Code.FEEDER_CHECKING, tr("it is connecting"))
_REFUSES = Problem(Code.FEEDER_REFUSES, tr("it refused a command; check its power and its firmware"))
_STUCK = Problem(Code.FEEDER_STUCK, tr("it says that it is running after a stop; cut its power now"))


class _SentCommand(NamedTuple):
    time_s: float
    level: int


class BoardFeeder:
    """A feeder on a microcontroller, which acknowledges each command over a serial port."""

    def __init__(self, settings: FeederSettings, now: Callable[[], float] = time.monotonic) -> None:
        if not settings.source:
            raise CrabmapError(Code.PORT_UNSET, tr("the settings have no source under [feeder]; give its board's port"))
        self.problem: Problem | None = _CONNECTING
        self._source = settings.source
        self._baud = settings.baud
        self._now = now
        self._port: serial.SerialBase | None = None
        self._reader = AckReader()
        self._sequence = random.randrange(_SEQUENCE_COUNT)
        self._unacknowledged: dict[int, _SentCommand] = {}
        """The recent commands, by sequence number."""
        self._opened_s = self._answered_s = -math.inf
        self._clock_offset_s = 0.0
        """The feeder's clock less ours. It errs low, so commands end early and never late."""

    def hold(self, level: float) -> None:
        try:
            if self._port is None:
                self._port = open_port(self._source, self._baud, _ACK_WAIT_S)
                self._opened_s = self._now()
                if self.problem and self.problem.code is not Code.FEEDER_SILENT:
                    self.problem = _CONNECTING
            healthy = not self.problem and self._now() - self._answered_s <= ANSWER_WITHIN_S
            self._exchange(self._port, round(level * FULL_LEVEL) if healthy else 0)
        except CrabmapError as error:
            self.problem = error.problem
        except OSError:
            self.problem = lost_port_problem(self._source)
            self._close_port()
        else:
            self._check_silence()

    def close(self) -> None:
        if self._port:
            self.hold(0)
        self._close_port()

    def _check_silence(self) -> None:
        silent_s = self._now() - max(self._answered_s, self._opened_s)
        allowed_s = _REOPEN_AFTER_S / 2 if self.problem is _CONNECTING else ANSWER_WITHIN_S
        if silent_s > allowed_s:
            message = tr(
                "{port} does not answer; check its power, cable and baud", port=without_passwords(self._source)
            )
            self.problem = Problem(Code.FEEDER_SILENT, message)
        if silent_s > _REOPEN_AFTER_S:
            self._close_port()

    def _exchange(self, port: serial.SerialBase, level: int) -> None:
        """Send one command, and wait briefly for its acknowledgement."""
        sent_s = self._now()
        self._sequence = (self._sequence + 1) % _SEQUENCE_COUNT
        self._unacknowledged = {
            sequence: sent for sequence, sent in self._unacknowledged.items() if sent_s - sent.time_s <= ANSWER_WITHIN_S
        }
        self._unacknowledged[self._sequence] = _SentCommand(sent_s, level)
        until_ms = math.floor((sent_s + self._clock_offset_s + HOLD_S) * 1000)
        port.write(encode_command(self._sequence, level, until_ms))
        while self._sequence in self._unacknowledged and self._now() - sent_s < _ACK_WAIT_S:
            data = read_some(port)
            if not data:
                break
            for ack in self._reader.feed(data):
                self._handle_ack(ack)

    def _handle_ack(self, ack: Ack) -> None:
        sent = self._unacknowledged.pop(ack.sequence, None)
        if sent is None:
            return
        self._answered_s = sent.time_s
        self._clock_offset_s = ack.clock_ms / 1000 - self._now()
        if ack.result == ACCEPTED and ack.level == sent.level:
            self.problem = None
        elif ack.level and not sent.level:
            self.problem = _STUCK
        else:
            self.problem = _REFUSES

    def _close_port(self) -> None:
        port = self._port
        self._port = None
        if port:
            with suppress(OSError):
                port.close()
