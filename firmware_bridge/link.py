"""A receiver on a serial port."""

import math
import re
import time
from collections.abc import Iterator
from pathlib import Path

import serial

from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from firmware_bridge.nmea.calendar import EARLIEST_LIVE_DATE
from firmware_bridge.nmea.reader import NmeaReader
from firmware_bridge.readings import Reading

_PATIENCE_S = 5.0


def is_port(source: str) -> bool:
    return bool(re.match(r"\w+://|COM\d+$", source)) or Path(source).is_char_device()


class Link:
    def __init__(self, port: str, baud: int) -> None:
        """`port` is a device or a pyserial URL."""
        self._port, self._baud = port, baud
        self.lost = False
        try:
            self._serial = serial.serial_for_url(port, baud, timeout=0.2)
        except (serial.SerialException, ValueError) as error:
            raise CrabmapError(f"cannot open {port}: {error}") from error

    def listen(self, seconds: float | None, progress: Progress = silent) -> Iterator[Reading]:
        """Until the time is up, Ctrl-C is pressed or the port is lost. What was heard by then is all given."""
        reader, start_s = NmeaReader(earliest=EARLIEST_LIVE_DATE), time.monotonic()
        limit_s = math.inf if seconds is None else seconds
        try:
            while (elapsed_s := time.monotonic() - start_s) < limit_s:
                if elapsed_s > _PATIENCE_S and not reader.sentence_count:
                    break
                progress("Listening until Ctrl-C", elapsed_s / limit_s)
                yield from reader.feed(self._serial.read(self._serial.in_waiting or 1))
        except KeyboardInterrupt:
            pass
        except OSError:
            self.lost = True
        finally:
            self._serial.close()
        if not reader.sentence_count:
            raise CrabmapError(f"no NMEA came from {self._port} at {self._baud} baud; check the wiring and the rate")
        yield from reader.flush()
