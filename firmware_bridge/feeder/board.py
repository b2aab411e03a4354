"""A feeder on a microcontroller, by a serial port."""

import math
import random
import time
from collections.abc import Callable
from contextlib import suppress

import serial

from crabcore.codes import Code
from crabcore.errors import CrabmapError, Problem
from crabcore.text import without_passwords
from crabcore.translation import tr
from firmware_bridge.feeder import ANSWER_WITHIN_S, HOLD_S, RENEW_S
from firmware_bridge.feeder.protocol import ACCEPTED, FULL_LEVEL, Ack, AckReader, command
from firmware_bridge.feeder.settings import FeederSettings
from firmware_bridge.port import open_port, read_some

_ACK_WAIT_S = 0.8 * RENEW_S
_REOPEN_AFTER_S = 5.0
"""Many boards restart when their port is opened, and take two seconds."""
_SEQUENCES = 2**16
_CONNECTING = Problem(Code.FEEDER_CHECKING, tr("it is connecting"))
_REFUSES = Problem(Code.FEEDER_REFUSES, tr("it refused a command; check its power and its firmware"))
_STUCK = Problem(Code.FEEDER_STUCK, tr("it says that it is running after a stop; cut its power now"))


class BoardFeeder:
    def __init__(self, settings: FeederSettings, now: Callable[[], float] = time.monotonic) -> None:
        if not settings.source:
            raise CrabmapError(Code.PORT_UNSET, tr("the settings have no source under [feeder]; give its board's port"))
        self.problem: Problem | None = _CONNECTING
        self._source = settings.source
        self._baud = settings.baud
        self._now = now
        self._port: serial.SerialBase | None = None
        self._reader = AckReader()
        self._sequence = random.randrange(_SEQUENCES)
        self._sent: dict[int, tuple[float, int]] = {}
        """When each recent command was sent, and its level."""
        self._opened_s = self._answered_s = -math.inf
        self._clock_offset_s = 0.0
        """The feeder's clock less ours. It errs low, so commands end early and never late."""

    def hold(self, level: float) -> None:
        name = without_passwords(self._source)
        try:
            if self._port is None:
                self._port, self._opened_s = open_port(self._source, self._baud, _ACK_WAIT_S), self._now()
                if self.problem and self.problem.code is not Code.FEEDER_SILENT:
                    self.problem = _CONNECTING
            sound = not self.problem and self._now() - self._answered_s <= ANSWER_WITHIN_S
            self._exchange(self._port, round(level * FULL_LEVEL) if sound else 0)
        except CrabmapError as error:
            self.problem = error.problem
        except OSError:
            self.problem = Problem(Code.PORT_LOST, tr("{name} was disconnected; check its cable", name=name))
            self._drop()
        else:
            silent_s = self._now() - max(self._answered_s, self._opened_s)
            if silent_s > (_REOPEN_AFTER_S / 2 if self.problem is _CONNECTING else ANSWER_WITHIN_S):
                self.problem = Problem(
                    Code.FEEDER_SILENT, tr("{name} does not answer; check its power, cable and baud", name=name)
                )
            if silent_s > _REOPEN_AFTER_S:
                self._drop()

    def close(self) -> None:
        if self._port:
            self.hold(0)
        self._drop()

    def _exchange(self, port: serial.SerialBase, level: int) -> None:
        sent_s = self._now()
        self._sequence = (self._sequence + 1) % _SEQUENCES
        self._sent = {each: sent for each, sent in self._sent.items() if sent_s - sent[0] <= ANSWER_WITHIN_S}
        self._sent[self._sequence] = sent_s, level
        port.write(command(self._sequence, level, math.floor((sent_s + self._clock_offset_s + HOLD_S) * 1000)))
        while self._sequence in self._sent and self._now() - sent_s < _ACK_WAIT_S and (data := read_some(port)):
            for ack in self._reader.feed(data):
                self._hear(ack)

    def _hear(self, ack: Ack) -> None:
        if ack.sequence in self._sent:
            self._answered_s, level = self._sent.pop(ack.sequence)
            self._clock_offset_s = ack.clock_ms / 1000 - self._now()
            obeyed = ack.result == ACCEPTED and ack.level == level
            self.problem = None if obeyed else _STUCK if ack.level and not level else _REFUSES

    def _drop(self) -> None:
        port = self._port
        self._port = None
        if port:
            with suppress(OSError):
                port.close()
