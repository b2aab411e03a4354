"""Opening a serial port, or naming why it cannot be opened."""

import errno
import re
from pathlib import Path

import serial

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.text import without_passwords

READ_WAIT_S = 0.2
_BUSY = Code.PORT_BUSY, "is in use by another program; stop that one (often gpsd, ModemManager or `crabmap run`)"
_CAUSES = {
    errno.ENOENT: (Code.PORT_MISSING, "does not exist; plug it in, and look for its name in /dev/serial/by-id"),
    errno.EACCES: (
        Code.PORT_FORBIDDEN,
        "is not open to this user; run `sudo usermod -aG dialout $USER` and log in again",
    ),
    errno.EBUSY: _BUSY,
    errno.EAGAIN: _BUSY,
}


def is_port(source: str) -> bool:
    return bool(re.match(r"\w+://|COM\d+$|/dev/(tty|serial/)", source)) or Path(source).is_char_device()


def open_port(source: str, baud: int, read_wait_s: float = READ_WAIT_S) -> serial.SerialBase:
    """`source` is a device or a pyserial URL. It is locked, since two readers would each get half the bytes."""
    try:
        return serial.serial_for_url(source, baud, timeout=read_wait_s, write_timeout=READ_WAIT_S, exclusive=True)
    except (OSError, ValueError) as error:
        code, cause = _CAUSES.get(getattr(error, "errno", None) or 0, (Code.PORT_MISSING, f"cannot be opened: {error}"))
        raise CrabmapError(code, without_passwords(f"the port {source} {cause}")) from None


def read_some(port: serial.SerialBase) -> bytes:
    """What has arrived, as soon as anything has."""
    data = port.read(1)
    while 0 < len(data) < 4096 and (waiting := port.in_waiting):
        data += port.read(waiting)
    return bytes(data)
