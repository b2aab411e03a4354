"""Requests to the running loop from other processes. None can start the feeder, and none makes the loop wait.

A request is one line of JSON. Each line of the answer is a JSON object, and raw bytes may follow the last.
"""

import json
import os
import select
import socket
import struct
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from crabcore.translation import tr
from edge.ipc.instance_lock import address_of

Answer = tuple[dict[str, Any], bytes]
Handler = Callable[[dict[str, Any], Progress], Answer]
MOST_AT_ONCE = 16
_MOST_PER_S = 50
_MOST_REQUEST_BYTES = 8_000_000
_CLIENT_WAIT_S = 2.0
_LOOP_WAIT_S = 20.0
_CREDENTIALS = struct.Struct("3i")


class RpcServer:
    def __init__(self, store: Path, handlers: Mapping[str, Handler]) -> None:
        """Handlers run on threads of their own. Only this user and root are answered."""
        self._handlers = handlers
        self._places = threading.Semaphore(MOST_AT_ONCE)
        self._server = socket.socket(socket.AF_UNIX)
        self._closing = threading.Event()
        self._server.bind(_address(store))
        self._server.listen()
        self._thread = threading.Thread(target=self._run, name="desk", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._server.close()

    def _run(self) -> None:
        while not self._closing.wait(1 / _MOST_PER_S):
            if select.select([self._server], [], [], 0.2)[0] and self._places.acquire(timeout=0.2):
                threading.Thread(target=self._serve, args=self._server.accept()[:1], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        def say(line: dict[str, Any], data: bytes = b"") -> None:
            client.sendall(json.dumps(line).encode() + b"\n" + data)

        def progress(task: str, done: float) -> None:
            with suppress(OSError):  # work that has begun is finished, whether anyone listens or not
                say({"task": task, "done": done})

        try:
            with suppress(OSError), client, client.makefile("rb") as incoming:
                client.settimeout(_CLIENT_WAIT_S)
                line = incoming.readline(_MOST_REQUEST_BYTES)
                user = _CREDENTIALS.unpack(client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size))
                try:
                    if user[1] not in (0, os.getuid()):
                        raise CrabmapError(Code.LOOP_SILENT, tr("the loop runs as another user; run this as that one"))
                    request = json.loads(line)
                    answer, data = self._handlers[request["ask"]](request, progress)
                    say({"answer": answer}, data)
                except CrabmapError as error:
                    say({"error": str(error), "code": error.code if isinstance(error, CrabmapError) else None})
                except (ValueError, LookupError, TypeError):
                    say({"error": "the loop does not understand this request; restart it", "code": None})
        finally:
            self._places.release()


def ask(store: Path, request: dict[str, Any], progress: Progress = silent) -> Answer | None:
    """None if no loop takes requests for this store."""
    with socket.socket(socket.AF_UNIX) as client, client.makefile("rb") as incoming:
        client.settimeout(_LOOP_WAIT_S)
        try:
            client.connect(_address(store))
        except ConnectionRefusedError:
            return None
        except OSError:
            raise CrabmapError(Code.LOOP_SILENT, tr("the loop is too busy to answer; try again")) from None
        with suppress(OSError, ValueError):
            client.sendall(json.dumps(request).encode() + b"\n")
            for line in map(json.loads, incoming):
                if "answer" in line:
                    return line["answer"], incoming.read()
                if "error" in line:
                    raise (
                        CrabmapError(Code(line["code"]), line["error"])
                        if line["code"]
                        else CrabmapError(Code.LOOP_SILENT, line["error"])
                    )
                progress(line["task"], line["done"])
    raise CrabmapError(Code.LOOP_SILENT, tr("the loop stopped answering; see `crabmap status`"))


def _address(store: Path) -> bytes:
    return address_of(store) + b"/desk"
