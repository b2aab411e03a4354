"""Being the only loop, and answering `crabmap status`.

Both use Linux's abstract sockets, which need no disk and vanish with the process, however it ends.
"""

import errno
import hashlib
import json
import select
import socket
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr

_WAIT_S = 3.0


def address_of(path: Path | None) -> bytes:
    return b"\0crabmap/" + (hashlib.sha256(bytes(path.resolve())).hexdigest().encode() if path else b"first")


class InstanceLock:
    def __init__(self, *paths: Path) -> None:
        """No other loop may use one of these files. The first loop on a computer also answers to no name."""
        self.status: dict[str, Any] = {"running": True, "starting": True}
        with ExitStack() as stack:
            self._servers = []
            for path in (*paths, None):
                server = stack.enter_context(socket.socket(socket.AF_UNIX))
                try:
                    server.bind(address_of(path))
                except OSError as error:
                    if error.errno != errno.EADDRINUSE:
                        raise
                    if path:
                        raise CrabmapError(
                            Code.LOOP_SILENT,
                            tr("crabmap is already running with {path}; see `crabmap status`", path=path),
                        ) from None
                else:
                    server.listen()
                    self._servers.append(server)
            self._sockets = stack.pop_all()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="status", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._sockets.close()

    def _serve(self) -> None:
        while not self._closing.is_set():
            for server in select.select(self._servers, [], [], 0.2)[0]:
                with suppress(OSError), server.accept()[0] as client:
                    client.settimeout(_WAIT_S)
                    client.sendall(json.dumps(self.status).encode())


def ask_status(path: Path | None = None) -> dict[str, Any]:
    """Of the loop that uses this store or settings file, or else of the first."""
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(_WAIT_S)
        try:
            client.connect(address_of(path))
            with client.makefile("rb") as answer:
                return dict(json.load(answer))
        except ConnectionError:
            return {"running": False}
        except TimeoutError:
            raise CrabmapError(Code.LOOP_SILENT, tr("crabmap is running and does not answer; restart it")) from None
