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
from firmware_bridge.port import READ_WAIT_S, lost_port_problem, open_port, read_some
from firmware_bridge.settings import GpsSettings

SILENT_AFTER_S = 2.5
NOISY_BYTES = 20
"""More than a message cut short."""
_REOPEN_AFTER_S = 4.0
"""A wedged adapter or a dead TCP connection stays open, and silent."""
_MAX_QUEUED_CHUNKS = 20_000
_NO_LOCK = nullcontext()


def exchange(port: serial.SerialBase, decoder: LinkDecoder, lock: AbstractContextManager[Any] = _NO_LOCK) -> LinkChunk:
    """Read what has come, and send what is due. `lock` guards a port that other threads write to."""
    data = read_some(port)
    arrival_s = time.monotonic()
    with lock:
        chunk = decoder.feed(data, arrival_s)
        if outgoing := decoder.outgoing(arrival_s):
            with suppress(serial.SerialTimeoutException):  # a link that only listens is still of use
                port.write(outgoing)
    return chunk


class LinkSubscription:
    """One subscriber's own queue of the chunks that a link reads."""

    def __init__(self) -> None:
        self.is_open = True
        self._chunks: deque[LinkChunk] = deque(maxlen=_MAX_QUEUED_CHUNKS)
        self._has_chunks = threading.Event()

    def put(self, chunk: LinkChunk) -> None:
        self._chunks.append(chunk)
        self._has_chunks.set()

    def drain(self, wait_s: float = 0.0) -> list[LinkChunk]:
        """Return all chunks since the last call. There is one, perhaps empty, several times a second."""
        self._has_chunks.wait(wait_s)
        self._has_chunks.clear()
        return [self._chunks.popleft() for _ in range(len(self._chunks))]

    def close(self) -> None:
        self.is_open = False


class Link:
    """A connection to a receiver or autopilot, which is read on its own thread and reopened after any fault.

    Arrival times are on the monotonic clock.
    """

    def __init__(self, settings: GpsSettings) -> None:
        if not settings.source:
            message = tr("the settings have no source under [gps]; give the receiver's or autopilot's port")
            raise CrabmapError(Code.PORT_UNSET, message)
        self.problem: Problem | None = None
        self.garbled = False
        """Whether bytes come that mean nothing."""
        self.decoder = LinkDecoder(settings.system_id)
        self._source = settings.source
        self._baud = settings.baud
        self._name = without_passwords(settings.source)
        self.mission_lock = threading.Lock()
        """Held during a mission transfer, since an autopilot handles one at a time."""
        self._port: serial.SerialBase | None = None
        self._own_subscription = LinkSubscription()
        self._subscriptions = [self._own_subscription]
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self.thread = threading.Thread(target=self._run, name="link", daemon=True)
        self.thread.start()

    def drain(self) -> list[LinkChunk]:
        return self._own_subscription.drain()

    def subscribe(self) -> LinkSubscription:
        """Subscribe to every chunk from now on. Close the subscription when it is no longer read."""
        subscription = LinkSubscription()
        with self._lock:
            still_open = [each for each in self._subscriptions if each.is_open]
            self._subscriptions = [*still_open, subscription]
        return subscription

    def send(self, *messages: Any) -> None:
        """Send to the autopilot, now or never: a command that waited in a queue could start a feeder late."""
        with self._lock, suppress(OSError):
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
                        with self._lock:
                            self._port = None
            except CrabmapError as error:
                self.problem = error.problem
            except OSError:
                self.problem = lost_port_problem(self._source)
            self._publish(LinkChunk(time.monotonic()))
            self._closing.wait(READ_WAIT_S)

    def _publish(self, chunk: LinkChunk) -> None:
        for subscription in self._subscriptions:
            if subscription.is_open:
                subscription.put(chunk)

    def _read(self, port: serial.SerialBase) -> None:
        last_message_s = last_data_s = time.monotonic()
        noise_bytes = 0
        while not self._closing.is_set() and time.monotonic() - last_data_s < _REOPEN_AFTER_S:
            chunk = exchange(port, self.decoder, self._lock)
            now_s = chunk.arrival_s
            self._publish(chunk)
            if chunk.data:
                last_data_s = now_s
                noise_bytes += len(chunk.data)
            if chunk.has_valid_message:
                last_message_s = now_s
                noise_bytes = 0
                self.problem = self.decoder.problem
                self.garbled = False
            elif now_s - last_message_s > SILENT_AFTER_S:
                self.garbled = noise_bytes > NOISY_BYTES
                self.problem = self.decoder.silence_problem(self._name, self._baud, self.garbled)
