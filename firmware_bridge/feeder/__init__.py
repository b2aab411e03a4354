"""A feeder holds a level for a second, and then stops by itself. See docs/feeder.md."""

from typing import Protocol

from crabcore.errors import Problem

HOLD_S = 1.0
RENEW_S = 0.1
ANSWER_WITHIN_S = 0.7
"""A feeder that has not acknowledged for this long is sent nothing but stops."""


class Feeder(Protocol):
    """The interface of a feeder: a level to hold, and the problem that stops it."""

    problem: Problem | None

    def hold(self, level: float) -> None:
        """Run at a level from 0, which stops it, to 1.

        Call it every `RENEW_S`, at rest too. While there is a problem, the feeder stops.
        """

    def close(self) -> None:
        """Stop the feeder, and then let go of its port."""


class DryFeeder:
    """A feeder for dry runs, which opens nothing and sends nothing."""

    problem: Problem | None = None

    def hold(self, level: float) -> None:
        pass

    def close(self) -> None:
        pass
