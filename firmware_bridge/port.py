"""Opening a serial port, or naming why it cannot be opened."""

import errno
import re
from pathlib import Path

import serial

from crabcore.codes import Code
from crabcore.errors import CrabmapError, Problem
from crabcore.text import without_passwords
from crabcore.translation import tr

READ_WAIT_S = 0.2
_MAX_READ_BYTES = 4096


def is_port(source: str) -> bool:
    return bool(re.match(r"\w+://|COM\d+$|/dev/(tty|serial/)", source)) or Path(source).is_char_device()


def open_port(source: str, baud: int, read_wait_s: float = READ_WAIT_S) -> serial.SerialBase:
    """Open a device or a pyserial URL. It is locked, since two readers would each get half the bytes."""
    try:
        return serial.serial_for_url(source, baud, timeout=read_wait_s, write_timeout=READ_WAIT_S, exclusive=True)
    except (OSError, ValueError) as error:
        problem = _open_problem(without_passwords(source), error)
        raise CrabmapError(problem.code, problem) from None  # the cause would show the password


def read_some(port: serial.SerialBase) -> bytes:
    """Read what has arrived, as soon as anything has."""
    data = port.read(1)
    while 0 < len(data) < _MAX_READ_BYTES and (waiting := port.in_waiting):
        data += port.read(waiting)
    return bytes(data)


def lost_port_problem(source: str) -> Problem:
    return Problem(Code.PORT_LOST, tr("{port} was disconnected; check its cable", port=without_passwords(source)))


def _open_problem(port: str, error: Exception) -> Problem:
    match getattr(error, "errno", None):
        case errno.ENOENT:
            code = Code.PORT_MISSING
            message = tr(
                "the port {port} does not exist; plug it in, and look for its name in /dev/serial/by-id", port=port
            )
        case errno.EACCES:
            code = Code.PORT_FORBIDDEN
            message = tr(
                "the port {port} is not open to this user; run `sudo usermod -aG dialout $USER` and log in again",
                port=port,
            )
        case errno.EBUSY | errno.EAGAIN:
            code = Code.PORT_BUSY
            message = tr(
                "the port {port} is in use by another program; stop that one "
                "(often gpsd, ModemManager or `crabmap run`)",
                port=port,
            )
        case _:
            code = Code.PORT_MISSING
            message = tr("the port {port} cannot be opened: {error}", port=port, error=without_passwords(str(error)))
    return Problem(code, message)
