"""Asking the running loop, from another process."""

import socket
from contextlib import suppress
from io import BufferedIOBase
from pathlib import Path

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from crabcore.translation import tr
from edge.ipc.instance_lock import address_of
from edge.ipc.protocol import BUSY, ErrorReply, ProgressReply, UnavailableReply, decode_reply, encode
from edge.ipc.requests import Request, ResponseT, StatusRequest, StatusResponse
from edge.ipc.status import StartingStatus, Status, StoppedStatus

_STATUS_WAIT_S = 3.0
_REPLY_WAIT_S = 20.0


def ask(path: Path, request: Request[ResponseT], progress: Progress = silent) -> ResponseT | None:
    """Send a request to the loop that uses this store or settings file.

    Returns None if there is no such loop, or if it is starting or stopping. An error of the loop's is raised here.
    """
    try:
        return _exchange(address_of(path), request, progress, _REPLY_WAIT_S)
    except OSError:
        raise CrabmapError(Code.LOOP_SILENT, tr("the loop stopped answering; see `crabmap status`")) from None


def find_loop(path: Path | None) -> StatusResponse | None:
    """The identity and status of the loop that uses this file. With no file, of the first loop on this computer."""
    try:
        return _exchange(address_of(path), StatusRequest(), silent, _STATUS_WAIT_S)
    except ConnectionError:  # it has just ended
        return None
    except TimeoutError:
        raise CrabmapError(Code.LOOP_SILENT, tr("crabmap is running and does not answer; restart it")) from None


def status_in(response: StatusResponse | None) -> Status:
    """The status that a result of `find_loop` stands for."""
    if response is None:
        return StoppedStatus()
    return response.status or StartingStatus()


def ask_status(path: Path) -> Status:
    """The status of the loop that uses this store or settings file."""
    return status_in(find_loop(path))


def _exchange(address: bytes, request: Request[ResponseT], progress: Progress, wait_s: float) -> ResponseT | None:
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as incoming:
        connection.settimeout(wait_s)
        try:
            connection.connect(address)
        except ConnectionRefusedError:
            return None
        except BlockingIOError:
            raise CrabmapError(BUSY.code, BUSY) from None
        with suppress(ConnectionError):  # it may have refused a long request already, and said why
            connection.sendall(encode(request))
        return _read_response(incoming, request.response_type(), progress)


def _read_response(incoming: BufferedIOBase, response_type: type[ResponseT], progress: Progress) -> ResponseT | None:
    for line in incoming:
        try:
            reply = decode_reply(line, response_type)
        except ValueError:
            message = tr("the loop's answer cannot be understood; restart it, with `sudo systemctl restart crabmap`")
            raise CrabmapError(Code.LOOP_FAILED, message) from None
        if isinstance(reply, ProgressReply):
            progress(reply.task, reply.done)
        elif isinstance(reply, ErrorReply):
            raise CrabmapError(reply.problem.code, reply.problem)
        elif isinstance(reply, UnavailableReply):
            return None
        else:
            return reply.model_copy(update={"payload": incoming.read()})
    raise ConnectionResetError
