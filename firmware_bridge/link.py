"""A receiver on a serial port."""

import time
from collections.abc import Iterator

import serial

from crabcore.errors import CrabmapError
from firmware_bridge.nmea.calendar import EARLIEST_LIVE_DATE
from firmware_bridge.nmea.reader import NmeaReader
from firmware_bridge.readings import Reading

_PATIENCE_S = 5.0


class LinkLostError(CrabmapError):
    """The port stopped working after it was opened."""


def listen(port: str, baud: int, seconds: float) -> Iterator[Reading]:
    """Readings from a device or a pyserial URL, for this long."""
    try:
        link = serial.serial_for_url(port, baud, timeout=0.2)
    except (serial.SerialException, ValueError) as error:
        raise CrabmapError(f"cannot open {port}: {error}") from error
    reader, start_s = NmeaReader(earliest=EARLIEST_LIVE_DATE), time.monotonic()
    with link:
        while time.monotonic() - start_s < (seconds if reader.sentence_count else min(seconds, _PATIENCE_S)):
            try:
                data = link.read(link.in_waiting or 1)
            except OSError as error:
                yield from reader.flush()
                raise LinkLostError(f"{port} was disconnected") from error
            yield from reader.feed(data)
    if not reader.sentence_count:
        raise CrabmapError(
            f"no NMEA came from {port} at {baud} baud; check the wiring, or try another --baud"
        )
    yield from reader.flush()
