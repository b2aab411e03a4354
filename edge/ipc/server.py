"""Answering other processes, on threads that the loop never waits for."""

import os
import selectors
import socket
import struct
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from crabcore.codes import Code
from crabcore.errors import CrabmapError, Problem
from crabcore.translation import tr
from edge.ipc.instance_lock import InstanceLock
from edge.ipc.protocol import BUSY, ErrorReply, Notice, ProgressReply, UnavailableReply, decode_request, encode
from edge.ipc.requests import Response, Router, StatusRequest, StatusResponse
from edge.ipc.status import LoopIdentity, LoopStatus

MOST_AT_ONCE = 16
MOST_PER_S = 50
MOST_WAITING = 128
"""Of the clients that have not yet said what they want, and again of those that wait for a thread."""
MOST_REQUEST_BYTES = 8_000_000
_HEAD_BYTES = 256
"""Enough for a request for the status."""
_CLIENT_WAIT_S = 2.0
_IDLE_WAIT_S = 0.2
_CREDENTIALS = struct.Struct("3i")

_FORBIDDEN = Problem(Code.LOOP_FORBIDDEN, tr("the loop runs as another user; run this as that one"))
_NOT_UNDERSTOOD = Problem(Code.REQUEST_INVALID, tr("the loop does not understand this request; restart it"))


@dataclass
class _Client:
    connection: socket.socket
    deadline_s: float
    head: bytes = b""
    """The start of its request."""


class RpcServer:
    """The server on a loop's addresses.

    One thread, which waits for no client, takes the connections and gives the status to any local user. Other requests
    are taken only from this user and root, at a limited rate, and each is handled on a thread of its own.
    """

    def __init__(self, lock: InstanceLock, identity: LoopIdentity) -> None:
        self._identity = identity
        self._status: LoopStatus | None = None
        self._router: Router | None = None
        self._unread: dict[socket.socket, _Client] = {}
        """The clients that have not yet said what they want, oldest first."""
        self._queue: deque[_Client] = deque()
        self._free_threads = threading.Semaphore(MOST_AT_ONCE)
        self._next_start_s = 0.0
        self._selector = selectors.DefaultSelector()
        self._listeners = lock.sockets
        for listener in self._listeners:
            listener.listen()
            listener.setblocking(False)
            self._selector.register(listener, selectors.EVENT_READ)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="rpc", daemon=True)
        self._thread.start()

    def publish(self, status: LoopStatus) -> None:
        """Set the status that clients get. Until the first call, they are told that the loop is starting."""
        self._status = status

    @contextmanager
    def serving(self, router: Router) -> Iterator[None]:
        """Take the router's requests, besides the one for the status."""
        self._router = router
        try:
            yield
        finally:
            self._router = None

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        for client in (*self._unread.values(), *self._queue):
            client.connection.close()
        self._selector.close()

    def _run(self) -> None:
        while not self._closing.is_set():
            # Read first, so that a pause of this process is not held against a client.
            began_s = time.monotonic()
            events = self._selector.select(1 / MOST_PER_S if self._queue else _IDLE_WAIT_S)
            ready = {key.fileobj for key, _ in events}
            for client in list(self._unread.values()):
                if client.connection in ready:
                    self._read_head(client)
                elif began_s > client.deadline_s:
                    self._turn_away(client)
            for listener in self._listeners:
                if listener in ready:
                    self._accept(listener)
            self._start_next()

    def _accept(self, listener: socket.socket) -> None:
        try:
            connection, _ = listener.accept()
        except OSError:
            return
        if len(self._unread) >= MOST_WAITING:
            self._turn_away(next(iter(self._unread.values())))
        connection.setblocking(False)
        self._unread[connection] = _Client(connection, time.monotonic() + _CLIENT_WAIT_S)
        self._selector.register(connection, selectors.EVENT_READ)

    def _read_head(self, client: _Client) -> None:
        try:
            data = client.connection.recv(_HEAD_BYTES - len(client.head))
        except OSError:
            data = b""
        client.head += data
        if data and b"\n" not in data and len(client.head) < _HEAD_BYTES:
            return
        self._stop_reading(client)
        if _asks_for_status(client.head):
            _reply_and_close(client, StatusResponse(identity=self._identity, status=self._status))
        elif _peer_uid(client.connection) not in (0, os.getuid()):
            _reply_and_close(client, ErrorReply(problem=_FORBIDDEN))
        elif len(self._queue) >= MOST_WAITING:
            _reply_and_close(client, ErrorReply(problem=BUSY))
        else:
            self._queue.append(client)

    def _turn_away(self, client: _Client) -> None:
        self._stop_reading(client)
        _reply_and_close(client, ErrorReply(problem=BUSY))

    def _stop_reading(self, client: _Client) -> None:
        self._selector.unregister(client.connection)
        del self._unread[client.connection]

    def _start_next(self) -> None:
        now_s = time.monotonic()
        if self._queue and now_s >= self._next_start_s and self._free_threads.acquire(blocking=False):
            self._next_start_s = now_s + 1 / MOST_PER_S
            threading.Thread(target=self._serve, args=[self._queue.popleft()], daemon=True).start()

    def _serve(self, client: _Client) -> None:
        connection = client.connection
        try:
            with suppress(OSError), connection, connection.makefile("rb") as incoming:
                connection.settimeout(_CLIENT_WAIT_S)
                line, newline, _ = client.head.partition(b"\n")
                if not newline:
                    line += incoming.readline(MOST_REQUEST_BYTES - len(line))
                connection.sendall(encode(self._answer(line, connection)))
        finally:
            self._free_threads.release()

    def _answer(self, line: bytes, connection: socket.socket) -> Response | Notice:
        def progress(task: str, done: float) -> None:
            with suppress(OSError):  # work that has begun is finished, whether anyone listens or not
                connection.sendall(encode(ProgressReply(task=task, done=done)))

        router = self._router
        try:
            request = decode_request(line)
            return router.answer(request, progress) if router else UnavailableReply()
        except CrabmapError as error:
            return ErrorReply(problem=error.problem)
        except (ValueError, LookupError):
            return ErrorReply(problem=_NOT_UNDERSTOOD)


def _asks_for_status(head: bytes) -> bool:
    try:
        return isinstance(decode_request(head), StatusRequest)
    except ValueError:
        return False


def _peer_uid(connection: socket.socket) -> int:
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    _, uid, _ = _CREDENTIALS.unpack(credentials)
    return uid


def _reply_and_close(client: _Client, reply: Response | Notice) -> None:
    """This never waits, since a short reply fits in the socket's buffer."""
    with suppress(OSError), client.connection:
        client.connection.sendall(encode(reply))
