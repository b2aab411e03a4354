"""How work says which stage it has just finished, to whoever is timing it."""

from collections.abc import Callable

StageTimer = Callable[[str], None]


def untimed(stage: str) -> None:
    pass
