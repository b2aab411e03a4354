"""How long work reports its progress, without knowing what displays it."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with the name of the task and the share of it that is done, from 0 to 1."""


def silent(task: str, done: float) -> None:
    """The `Progress` for callers who want none."""
