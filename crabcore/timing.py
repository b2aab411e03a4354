"""How work says which stage it has just finished, to whoever is timing it."""

from collections.abc import Callable

StageTimer = Callable[[str], None]
"""Called with the name of each stage as it ends."""


def untimed(stage: str) -> None:
    """The `StageTimer` for callers who time nothing."""
