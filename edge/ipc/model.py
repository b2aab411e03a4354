"""The base of everything that crosses the loop's socket, and fields that can be translated on the other side.

`model_dump()` gives English, for programs. `model_dump(round_trip=True)` keeps templates and codes, for the socket.
"""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, SerializationInfo

from crabcore.codes import Code
from crabcore.errors import Problem
from crabcore.translation import message_from_json, message_to_json


class IpcModel(BaseModel):
    """A frozen record that one process sends to another."""

    # A command uses few of the models, and starts sooner if the rest are never built.
    model_config = ConfigDict(frozen=True, defer_build=True)


def _read_text(value: Any) -> str:
    try:
        text = message_from_json(value)
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError("not a message") from error
    if not isinstance(text, str):
        raise ValueError("not a message")
    return text


def _write_text(text: str, info: SerializationInfo) -> Any:
    return message_to_json(text) if info.round_trip else str(text)


def _read_problem(value: Any) -> Problem:
    if isinstance(value, Problem):
        return value
    if not isinstance(value, dict):
        raise ValueError("not a problem")
    return Problem(Code(value.get("code")), _read_text(value.get("message")))


def _write_problem(problem: Problem, info: SerializationInfo) -> Any:
    if info.round_trip:
        return {"code": problem.code.value, "message": message_to_json(problem)}
    return str(problem)


TextField = Annotated[str, PlainValidator(_read_text), PlainSerializer(_write_text)]
"""Text for people. A `Message` is still one when it arrives."""
ProblemField = Annotated[Problem, PlainValidator(_read_problem), PlainSerializer(_write_problem)]
"""A `Problem`, which arrives with its code."""
