"""Being the only loop that uses a store or a settings file.

The lock is a set of Linux's abstract sockets, which need no disk and vanish with the process, however it ends.
"""

import errno
import hashlib
import socket
from contextlib import ExitStack
from pathlib import Path

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr

FIRST_LOOP_ADDRESS = b"\0crabmap/first"


def address_of(path: Path | None) -> bytes:
    """The address of the loop that uses this file. With None, that of the first loop to start on this computer."""
    if path is None:
        return FIRST_LOOP_ADDRESS
    return b"\0crabmap/" + hashlib.sha256(bytes(path.resolve())).hexdigest().encode()


class InstanceLock:
    """The addresses of one loop, which no other loop can take while it holds them.

    There is one for each of `paths`. The first loop on a computer also holds the address that needs no path.
    An `RpcServer` answers on them.
    """

    def __init__(self, *paths: Path) -> None:
        self.sockets: list[socket.socket] = []
        with ExitStack() as stack:
            for path in (*paths, None):
                candidate = stack.enter_context(socket.socket(socket.AF_UNIX))
                if _bind(candidate, address_of(path)):
                    self.sockets.append(candidate)
                elif path:
                    message = tr("crabmap is already running with {path}; see `crabmap status`", path=path)
                    raise CrabmapError(Code.LOOP_RUNNING, message)
            self._opened = stack.pop_all()

    def close(self) -> None:
        self._opened.close()


def _bind(candidate: socket.socket, address: bytes) -> bool:
    """Returns whether the address was free."""
    try:
        candidate.bind(address)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        return False
    return True
