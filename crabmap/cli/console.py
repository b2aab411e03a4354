"""What commands show. Progress and errors go to standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Annotated

import rich.progress
from rich.console import Console
from typer import Option

from crabcore.errors import CrabmapError
from crabcore.extras import how_to_install
from crabcore.progress import Progress
from crabcore.translation import translate

WHERE_SETTINGS = "[default: boat.toml, beside the store or here]"
Store = Annotated[str, Option("--db", help="The store: a file, or a PostgreSQL URL.")]


_chosen_language: ContextVar[str | None] = ContextVar("language", default=None)


def choose_language(language: str | None) -> None:
    _chosen_language.set(language)


def chosen_language() -> str | None:
    """The language that `--lang` gave, or None if it gave none."""
    return _chosen_language.get()


def localised(message: str) -> str:
    return translate(message, chosen_language() or "en")


def tell(message: str) -> None:
    """Print a result in the chosen language."""
    print(localised(message), flush=True)


def note(message: str) -> None:
    """Print one line to standard error in the chosen language."""
    print(" ".join(localised(message).splitlines()), file=sys.stderr, flush=True)


@contextmanager
def one_line_errors() -> Iterator[None]:
    try:
        yield
    except CrabmapError as error:
        note(f"crabmap: {error}")
        sys.exit(1)
    except ModuleNotFoundError as error:
        if not (remedy := how_to_install(error)):
            raise
        note(f"crabmap: {remedy}")
        sys.exit(1)
    except OSError as error:
        note(f"crabmap: {error.filename}: {error.strerror}" if error.filename else f"crabmap: {error}")
        sys.exit(1)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Bars on a terminal. In a pipe or a log, a line every few seconds, so that quick work prints nothing."""
    console = Console(stderr=True)
    bars = rich.progress.Progress(console=console, transient=True)
    tasks: dict[str, rich.progress.TaskID] = {}
    last_line_s = bars.get_time()

    def bar(task: str, done: float) -> None:
        if task not in tasks:
            tasks[task] = bars.add_task(task, total=1)
        bars.update(tasks[task], completed=done)

    def line(task: str, done: float) -> None:
        nonlocal last_line_s
        if bars.get_time() - last_line_s >= 5:
            last_line_s = bars.get_time()
            note(f"{task}: {done:.0%}")

    if console.is_terminal:
        with bars:
            yield bar
    else:
        yield line


def finding(crabs: int, area_m2: float) -> str:
    if not area_m2:
        return "no clear bottom was seen, so there is no density"
    return f"{crabs} {'crab' if crabs == 1 else 'crabs'} on {area_m2:.1f} m2, {crabs / area_m2:.3f} per m2"
