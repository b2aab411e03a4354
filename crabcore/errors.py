"""The errors and problems that reach users. Each has a code for programs, and a message for people."""

from typing import Any

from crabcore.codes import Code
from crabcore.translation import Message, as_message


class Problem(Message):
    """A message with its code. It is one line that names the cause, and then the remedy after a semicolon."""

    code: Code

    def __new__(cls, code: Code, text: str) -> "Problem":
        message = as_message(text)
        problem: Any = super().__new__(cls, message.template, message.values)
        problem.code = code
        return problem

    def __reduce__(self) -> tuple[Any, ...]:
        return Problem, (self.code, Message(self.template, self.values))


class CrabmapError(Exception):
    """The error for bad input or a missing part. `str(error)` is one line of English that names the cause."""

    def __init__(self, code: Code, text: str) -> None:
        self.problem = Problem(code, text)
        super().__init__(str(self.problem))

    @property
    def code(self) -> Code:
        """The kind of error. Messages may be reworded, and codes do not change."""
        return self.problem.code

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.code, self.problem)
