"""A receiver or autopilot on a port, read on a thread of its own through any fault."""

import threading
import time
from collections import deque
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from typing import Any

import serial

from crabcore.codes import Code
from crabcore.errors import CrabmapError, Problem
from crabcore.text import without_passwords
from crabcore.translation import tr
from firmware_bridge.decoder import LinkChunk, LinkDecoder
from firmware_bridge.port import READ_WAIT_S, open_port, read_some
from firmware_bridge.settings import GpsSettings

SILENT_AFTER_S = 2.5
NOISY_BYTES = 20
"""More than a message cut short."""
_REOPEN_AFTER_S = 4.0
"""A wedged adapter or a dead TCP connection stays open, and silent."""
_MOST_WAITING = 20_000
_ALONE = nullcontext()


def exchange(port: serial.SerialBase, decoder: LinkDecoder, turn: AbstractContextManager[Any] = _ALONE) -> LinkChunk:
    """Read what has come, and send what is due. `turn` is the lock of a port that other threads write to."""
    data = read_some(port)
    arrival_s = time.monotonic()
    with turn:
        chunk = decoder.feed(data, arrival_s)
        if outgoing := decoder.outgoing(arrival_s):
            with suppress(serial.SerialTimeoutException):  # a link that only listens is still of use
                port.write(outgoing)
    return chunk


class LinkSubscription:
    """One listener's own copy of what a link hears."""

    def __init__(self) -> None:
        self.is_open = True
        self._chunks: deque[LinkChunk] = deque(maxlen=_MOST_WAITING)
        self._filled = threading.Event()

    def put(self, chunk: LinkChunk) -> None:
        self._chunks.append(chunk)
        self._filled.set()

    def take(self, wait_s: float = 0.0) -> list[LinkChunk]:
        """All since the last call. There is a chunk, perhaps empty, several times a second."""
        self._filled.wait(wait_s)
        self._filled.clear()
        return [self._chunks.popleft() for _ in range(len(self._chunks))]

    def close(self) -> None:
        self.is_open = False


class Link:
    """Arrival times are on the monotonic clock."""

    def __init__(self, settings: GpsSettings) -> None:
        if not settings.source:
            raise CrabmapError(
                Code.PORT_UNSET, tr("the settings have no source under [gps]; give the receiver's or autopilot's port")
            )
        self.problem: Problem | None = None
        self.garbled = False
        """Whether bytes come that mean nothing."""
        self.decoder = LinkDecoder(settings.system_id)
        self._source = settings.source
        self._baud = settings.baud
        self._name = without_passwords(settings.source)
        self.mission_turn = threading.Lock()
        """An autopilot holds one talk about its mission at a time."""
        self._port: serial.SerialBase | None = None
        self._own = LinkSubscription()
        self._taps = [self._own]
        self._turn = threading.Lock()
        self._closing = threading.Event()
        self.thread = threading.Thread(target=self._run, name="link", daemon=True)
        self.thread.start()

    def take(self) -> list[LinkChunk]:
        return self._own.take()

    def tap(self) -> LinkSubscription:
        with self._turn:
            self._taps = [*(each for each in self._taps if each.is_open), tap := LinkSubscription()]
        return tap

    def send(self, *messages: Any) -> None:
        """To the autopilot, now or never: a command that waited in a queue could start a feeder late."""
        with self._turn, suppress(OSError):
            if self._port and (data := self.decoder.pack(messages)):
                self._port.write(data)

    def close(self) -> None:
        self._closing.set()
        self.thread.join(2)

    def _run(self) -> None:
        while not self._closing.is_set():
            try:
                with closing(open_port(self._source, self._baud)) as port:
                    try:
                        self._port = port
                        self._read(port)
                    finally:
                        with self._turn:
                            self._port = None
            except CrabmapError as error:
                self.problem = error.problem
            except OSError:
                self.problem = Problem(Code.PORT_LOST, tr("{name} was disconnected; check its cable", name=self._name))
            self._pass_on(LinkChunk(time.monotonic()))
            self._closing.wait(READ_WAIT_S)

    def _pass_on(self, chunk: LinkChunk) -> None:
        for tap in self._taps:
            if tap.is_open:
                tap.put(chunk)

    def _read(self, port: serial.SerialBase) -> None:
        understood_s = any_s = time.monotonic()
        noise = 0
        while not self._closing.is_set() and time.monotonic() - any_s < _REOPEN_AFTER_S:
            chunk = exchange(port, self.decoder, self._turn)
            now_s = chunk.arrival_s
            self._pass_on(chunk)
            if chunk.data:
                any_s = now_s
                noise = noise + len(chunk.data)
            if chunk.understood:
                understood_s = now_s
                noise = 0
                self.problem = self.decoder.problem
                self.garbled = False
            elif now_s - understood_s > SILENT_AFTER_S:
                self.garbled = noise > NOISY_BYTES
                self.problem = self.decoder.why_silent(self._name, self._baud, self.garbled)
