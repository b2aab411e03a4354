"""Listening to a port once, for `crabmap gps` and `crabmap doctor`."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from crabcore.text import without_passwords
from crabcore.translation import tr
from firmware_bridge.decoder import LinkDecoder
from firmware_bridge.link import NOISY_BYTES, exchange
from firmware_bridge.port import open_port
from firmware_bridge.readings import Reading

_PATIENCE_S = 5.0
_USUAL_BAUDS = (115200, 57600, 9600, 38400, 4800, 19200, 230400, 460800, 921600)
_TRY_S = 1.3


def find_baud(source: str, wrong: int, progress: Progress = silent) -> int | None:
    """The usual rate, if any, at which the port makes sense."""
    for done, baud in enumerate(_USUAL_BAUDS):
        progress(tr("Trying other baud rates"), done / len(_USUAL_BAUDS))
        with suppress(CrabmapError):
            if baud != wrong:
                list(PortListener(source, baud).listen(_TRY_S))
                return baud
    return None


class PortListener:
    def __init__(self, source: str, baud: int) -> None:
        self.lost = False
        self.name = without_passwords(source)
        self._baud = baud
        self._decoder = LinkDecoder()
        self._port = open_port(source, baud)

    def listen(self, seconds: float | None, progress: Progress = silent) -> Iterator[Reading]:
        """Until the time is up, Ctrl-C is pressed or the port is lost. What was heard by then is all given."""
        decoder = self._decoder
        start_s = time.monotonic()
        received = 0
        limit_s = math.inf if seconds is None else seconds
        try:
            while (elapsed_s := time.monotonic() - start_s) < limit_s:
                if elapsed_s > _PATIENCE_S and not decoder.protocol:
                    break
                progress(tr("Listening until Ctrl-C"), elapsed_s / limit_s)
                chunk = exchange(self._port, decoder)
                received += len(chunk.data)
                yield from (each.reading for each in chunk.heard)
        except KeyboardInterrupt:
            pass
        except OSError:
            self.lost = True
        finally:
            self._port.close()
        if not decoder.protocol:
            raise CrabmapError(Code.TRACK_UNUSABLE, decoder.why_silent(self.name, self._baud, received > NOISY_BYTES))
        yield from (each.reading for each in decoder.flush())
