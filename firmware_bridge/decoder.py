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

MAVLINK_HINT = "for an autopilot, run in crabmap's folder: pip install '.[mavlink]'"
_LOYAL_FOR_S = 5.0


@dataclass(frozen=True)
class LinkChunk:
    """One read from the link. An empty one says that nothing came."""

    arrival_s: float
    data: bytes = b""
    heard: tuple[ReceivedReading, ...] = ()
    understood: bool = False
    """Whether it completed a message with a right checksum."""
    messages: tuple[Any, ...] = ()
    """All that this boat's autopilot sent, as pymavlink gives them."""

    def shifted(self, by_s: float) -> "LinkChunk":
        """With its arrival times on another clock."""
        heard = tuple(replace(each, arrival_s=each.arrival_s + by_s) for each in self.heard)
        return replace(self, arrival_s=self.arrival_s + by_s, heard=heard)


def has_mavlink() -> bool:
    return find_spec("pymavlink") is not None


class LinkDecoder:
    """It depends on the bytes and their arrival times alone, so a recording decodes as the boat did."""

    def __init__(self, system_id: int | None = None) -> None:
        self.protocol: str | None = None
        self._nmea = LiveNmeaReader()
        self._understood_s = -math.inf
        self._mavlink: MavlinkReader | None = None
        if has_mavlink():
            from firmware_bridge.mavlink import protocol

            self._mavlink = protocol.MavlinkReader(system_id)

    @property
    def problem(self) -> Problem | None:
        return self._mavlink.problem if self._mavlink and self.protocol == "MAVLink" else None

    def feed(self, data: bytes, arrival_s: float) -> LinkChunk:
        for protocol, reader in (("NMEA", self._nmea), ("MAVLink", self._mavlink)):
            if reader and data and (protocol == self.protocol or arrival_s - self._understood_s > _LOYAL_FOR_S):
                before = reader.message_count
                heard = reader.feed(data, arrival_s)
                if reader.message_count > before:
                    self.protocol = protocol
                    self._understood_s = arrival_s
                    messages = tuple(self._mavlink.messages) if self._mavlink and reader is self._mavlink else ()
                    return LinkChunk(arrival_s, data, tuple(heard), understood=True, messages=messages)
        return LinkChunk(arrival_s, data)

    def outgoing(self, now_s: float) -> bytes:
        """What to send now. Nothing is ever sent to a receiver that speaks NMEA."""
        return self._mavlink.outgoing(now_s) if self._mavlink and self.protocol == "MAVLink" else b""

    def pack(self, messages: Iterable[Any]) -> bytes:
        return self._mavlink.pack(messages) if self._mavlink and self.protocol == "MAVLink" else b""

    def flush(self) -> list[ReceivedReading]:
        return self._nmea.flush()

    def why_silent(self, source: str, baud: int, noisy: bool) -> Problem:
        if not noisy:
            return Problem(
                Code.LINK_SILENT, tr("nothing comes from {source}; check its power and wiring", source=source)
            )
        hint = "" if self._mavlink else f"; {MAVLINK_HINT}"
        text = f"{source} sends neither NMEA nor MAVLink at {baud} baud; the baud rate is probably wrong{hint}"
        return Problem(Code.LINK_BAUD, text)
