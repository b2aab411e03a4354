"""The one protocol on the loop's socket.

A connection carries one request, as a line of JSON. The loop replies with any number of `ProgressReply` lines and then
one line of another kind. A response's payload follows that line, until the connection closes.
"""

import json
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter

from crabcore.codes import Code
from crabcore.errors import Problem
from crabcore.translation import tr
from edge.ipc.model import IpcModel, ProblemField, TextField
from edge.ipc.requests import AnyRequest, Request, Response, ResponseT

BUSY = Problem(Code.LOOP_SILENT, tr("the loop is too busy to answer; try again"))


class ProgressReply(IpcModel):
    """A report on work that is still going on."""

    reply: Literal["progress"] = "progress"
    task: TextField
    done: float


class ErrorReply(IpcModel):
    """The reason why a request was refused or failed."""

    reply: Literal["error"] = "error"
    problem: ProblemField


class UnavailableReply(IpcModel):
    """The reply of a loop that is starting or stopping, and so gives only its status."""

    reply: Literal["unavailable"] = "unavailable"


Notice = ProgressReply | ErrorReply | UnavailableReply


def encode(model: Request[Any] | Response | Notice) -> bytes:
    """The model's line, and then its payload if it has one."""
    # The standard library's JSON, since a path can hold bytes that are not UTF-8.
    line = json.dumps(model.model_dump(round_trip=True)).encode() + b"\n"
    return line + model.payload if isinstance(model, Response) else line


def decode_request(line: bytes) -> Request[Any]:
    """Raises `ValueError` for anything but a request."""
    return _request_adapter().validate_python(_load(line))


def decode_reply(line: bytes, response_type: type[ResponseT]) -> ResponseT | Notice:
    """Raises `ValueError` for anything but a notice or a response of this type."""
    value = _load(line)
    if isinstance(value, dict) and "reply" in value:
        return _notice_adapter().validate_python(value)
    return response_type.model_validate(value)


def _load(line: bytes) -> object:
    try:
        return json.loads(line)
    except RecursionError as error:
        raise ValueError("nested too deeply") from error


@cache
def _request_adapter() -> TypeAdapter[AnyRequest]:
    return TypeAdapter(Annotated[AnyRequest, Field(discriminator="ask")])


@cache
def _notice_adapter() -> TypeAdapter[Notice]:
    return TypeAdapter(Annotated[Notice, Field(discriminator="reply")])
