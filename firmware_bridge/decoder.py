"""From a live link's bytes to readings, in whichever protocol it speaks."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from crabcore.codes import Code
from crabcore.errors import Problem
from crabcore.translation import tr
from firmware_bridge.nmea.live import LiveNmeaReader
from firmware_bridge.readings import ReceivedReading

if TYPE_CHECKING:
    from firmware_bridge.mavlink.protocol import MavlinkReader

MAVLINK_HINT = tr("for an autopilot, run in crabmap's folder: pip install '.[mavlink]'")
_PROTOCOL_TIMEOUT_S = 5.0
"""How long the protocol in use must give no valid message before the other is tried."""


@dataclass(frozen=True)
class LinkChunk:
    """One read from the link, with what was decoded from it. An empty one says that nothing came."""

    arrival_s: float
    data: bytes = b""
    readings: tuple[ReceivedReading, ...] = ()
    has_valid_message: bool = False
    """Whether it completed a message with a right checksum."""
    messages: tuple[Any, ...] = ()
    """All that this boat's autopilot sent, as pymavlink gives them."""

    def shifted(self, by_s: float) -> "LinkChunk":
        """Return a copy whose arrival times are on another clock."""
        readings = tuple(replace(each, arrival_s=each.arrival_s + by_s) for each in self.readings)
        return replace(self, arrival_s=self.arrival_s + by_s, readings=readings)


def has_mavlink() -> bool:
    return find_spec("pymavlink") is not None


class LinkDecoder:
    """A decoder that detects whether a link speaks NMEA or MAVLink, and turns its bytes into readings.

    It depends on the bytes and their arrival times alone, so a recording decodes as the boat did.
    """

    def __init__(self, system_id: int | None = None) -> None:
        self.protocol: str | None = None
        self._nmea = LiveNmeaReader()
        self._last_message_s = -math.inf
        self._mavlink: MavlinkReader | None = None
        if has_mavlink():
            from firmware_bridge.mavlink import protocol

            self._mavlink = protocol.MavlinkReader(system_id)

    @property
    def problem(self) -> Problem | None:
        return self._autopilot_reader.problem if self._autopilot_reader else None

    def feed(self, data: bytes, arrival_s: float) -> LinkChunk:
        if not data:
            return LinkChunk(arrival_s)
        may_switch = arrival_s - self._last_message_s > _PROTOCOL_TIMEOUT_S
        for protocol, reader in (("NMEA", self._nmea), ("MAVLink", self._mavlink)):
            if reader is None or (protocol != self.protocol and not may_switch):
                continue
            count_before = reader.message_count
            readings = reader.feed(data, arrival_s)
            if reader.message_count > count_before:
                self.protocol = protocol
                self._last_message_s = arrival_s
                messages = tuple(self._autopilot_reader.messages) if self._autopilot_reader else ()
                return LinkChunk(arrival_s, data, tuple(readings), has_valid_message=True, messages=messages)
        return LinkChunk(arrival_s, data)

    def outgoing(self, now_s: float) -> bytes:
        """Return the bytes to send now. Nothing is ever sent to a receiver that speaks NMEA."""
        return self._autopilot_reader.outgoing(now_s) if self._autopilot_reader else b""

    def pack(self, messages: Iterable[Any]) -> bytes:
        return self._autopilot_reader.pack(messages) if self._autopilot_reader else b""

    def flush(self) -> list[ReceivedReading]:
        return self._nmea.flush()

    def silence_problem(self, source: str, baud: int, garbled: bool) -> Problem:
        """Explain why no valid message comes. `garbled` says that bytes do come."""
        if not garbled:
            message = tr("nothing comes from {source}; check its power and wiring", source=source)
            return Problem(Code.LINK_SILENT, message)
        message = tr(
            "{source} sends neither NMEA nor MAVLink at {baud} baud; the baud rate is probably wrong",
            source=source,
            baud=baud,
        )
        if not self._mavlink:
            message = tr("{cause}; {remedy}", cause=message, remedy=MAVLINK_HINT)
        return Problem(Code.LINK_BAUD, message)

    @property
    def _autopilot_reader(self) -> "MavlinkReader | None":
        """The MAVLink reader, while that is the protocol in use."""
        return self._mavlink if self.protocol == "MAVLink" else None
