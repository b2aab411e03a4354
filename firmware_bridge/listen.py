"""Listening to a port once, for `crabmap gps` and `crabmap doctor`."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress

from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from crabcore.text import without_passwords
from crabcore.translation import tr
from firmware_bridge.decoder import LinkDecoder
from firmware_bridge.link import NOISY_BYTES, exchange
from firmware_bridge.port import open_port
from firmware_bridge.readings import Reading

_FIRST_MESSAGE_WAIT_S = 5.0
_USUAL_BAUDS = (115200, 57600, 9600, 38400, 4800, 19200, 230400, 460800, 921600)
_BAUD_TRIAL_S = 1.3


def find_baud(source: str, wrong_baud: int, progress: Progress = silent) -> int | None:
    """Find the usual baud rate, if any, at which the port gives valid messages."""
    for done, baud in enumerate(_USUAL_BAUDS):
        progress(tr("Trying other baud rates"), done / len(_USUAL_BAUDS))
        with suppress(CrabmapError):
            if baud != wrong_baud:
                list(PortListener(source, baud).listen(_BAUD_TRIAL_S))
                return baud
    return None


class PortListener:
    """An open port whose readings are read once, on the calling thread."""

    def __init__(self, source: str, baud: int) -> None:
        self.lost = False
        self.name = without_passwords(source)
        self._baud = baud
        self._decoder = LinkDecoder()
        self._port = open_port(source, baud)

    def listen(self, seconds: float | None, progress: Progress = silent) -> Iterator[Reading]:
        """Yield every reading until the time is up, Ctrl-C is pressed or the port is lost."""
        decoder = self._decoder
        start_s = time.monotonic()
        received_bytes = 0
        limit_s = math.inf if seconds is None else seconds
        try:
            while (elapsed_s := time.monotonic() - start_s) < limit_s:
                if elapsed_s > _FIRST_MESSAGE_WAIT_S and not decoder.protocol:
                    break
                progress(tr("Listening until Ctrl-C"), elapsed_s / limit_s)
                chunk = exchange(self._port, decoder)
                received_bytes += len(chunk.data)
                yield from (each.reading for each in chunk.readings)
        except KeyboardInterrupt:
            pass
        except OSError:
            self.lost = True
        finally:
            self._port.close()
        if not decoder.protocol:
            problem = decoder.silence_problem(self.name, self._baud, garbled=received_bytes > NOISY_BYTES)
            raise CrabmapError(problem.code, problem)
        yield from (each.reading for each in decoder.flush())
