"""What commands show. Progress and errors go to standard error."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Annotated, NoReturn

import rich.progress
from rich.cells import cell_len
from rich.console import Console
from rich.markup import escape
from typer import Option

from crabcore.errors import CrabmapError
from crabcore.extras import how_to_install
from crabcore.files import describe_os_error, os_error_cause
from crabcore.progress import Progress
from crabcore.translation import Message, tr, translate
from crabmap.cli.streams import OutputLostError, guarded_streams

WHERE_SETTINGS = "[default: boat.toml, beside the store or here]"
Store = Annotated[str, Option("--db", help="The store: a file, or a PostgreSQL URL.")]

_SECONDS_BETWEEN_LINES = 5
_chosen_language: str | None = None
"""For the whole process, since other threads report progress too."""


def choose_language(language: str | None) -> None:
    global _chosen_language
    _chosen_language = language


def chosen_language() -> str | None:
    """The language that `--lang` gave, or None if it gave none."""
    return _chosen_language


def console_language() -> str:
    """The language in which commands print: English, unless `--lang` gave another."""
    return _chosen_language or "en"


def localised(message: str) -> str:
    """The message as it is printed, in the chosen language."""
    return translate(message, console_language()).replace("m²", "m2")  # a Chinese console has no ²


def tell(message: str) -> None:
    """Print a result in the chosen language. If nobody reads it, the work still goes on to its end."""
    with suppress(OutputLostError):
        print(localised(message), flush=True)


def note(message: str) -> None:
    """Print one line to standard error in the chosen language."""
    print(" ".join(localised(message).splitlines()), file=sys.stderr, flush=True)


def tell_table(rows: Sequence[Sequence[str]], alignments: str) -> None:
    """Print rows in columns that line up, also in Chinese. `alignments` has a `<` or a `>` for each column."""
    texts = [[localised(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*texts, strict=True)]
    for row in texts:
        cells = []
        for text, width, alignment in zip(row, widths, alignments, strict=True):
            padding = " " * (width - cell_len(text))
            cells.append(padding + text if alignment == ">" else text + padding)
        tell("  ".join(cells).rstrip())


def tell_figures(figures: Sequence[tuple[str, str]]) -> None:
    """Print labelled figures, indented under the line that they support."""
    for label, value in figures:
        tell("  " + localised(tr("{label}: {value}", label=label, value=value)))


@contextmanager
def one_line_errors() -> Iterator[None]:
    """End the process with one line, and no traceback, for an error that the user can put right."""
    with guarded_streams() as output:
        success = None
        try:
            with _explained_errors(), suppress(OutputLostError):
                yield
        except SystemExit as ending:
            if ending.code:
                raise
            success = ending
        output.finish()
        if isinstance(output.error, BrokenPipeError):  # the reader has had enough, as `head` has
            sys.exit(1)
        if output.error:
            _fail(tr("cannot write to standard output: {cause}", cause=os_error_cause(output.error)))
        if success:
            raise success


@contextmanager
def _explained_errors() -> Iterator[None]:
    try:
        yield
    except CrabmapError as error:
        _fail(error.problem)
    except ModuleNotFoundError as error:
        remedy = how_to_install(error)
        if not remedy:
            raise
        _fail(remedy)
    except OSError as error:
        _fail(describe_os_error(error))


def _fail(message: str) -> NoReturn:
    note(f"crabmap: {localised(message)}")
    sys.exit(1)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Show progress as bars on a terminal. A pipe or a log gets a line every few seconds, so quick work prints none."""
    console = Console(stderr=True)
    bars = rich.progress.Progress(console=console, transient=True)
    tasks: dict[str, rich.progress.TaskID] = {}
    last_line_s = bars.get_time()

    def bar(task: str, done: float) -> None:
        if task not in tasks:
            tasks[task] = bars.add_task(escape(localised(task)), total=1)
        bars.update(tasks[task], completed=done)

    def line(task: str, done: float) -> None:
        nonlocal last_line_s
        if bars.get_time() - last_line_s >= _SECONDS_BETWEEN_LINES:
            last_line_s = bars.get_time()
            note(f"{localised(task)}: {done:.0%}")

    if console.is_terminal:
        with bars:
            yield bar
    else:
        yield line


def finding(crabs: int, area_m2: float) -> Message:
    """A count with its area and density, in words."""
    if not area_m2:
        return tr("no clear bottom was seen, so there is no density")
    density = crabs / area_m2
    if crabs == 1:
        return tr("1 crab on {area_m2:.1f} m2, {density:.3f} per m2", area_m2=area_m2, density=density)
    return tr("{crabs} crabs on {area_m2:.1f} m2, {density:.3f} per m2", crabs=crabs, area_m2=area_m2, density=density)


def gap_cause_name(cause: str) -> str:
    """The stored name of a `GapCause`, in the chosen language."""
    from maps.export.map.messages import map_translator

    return cause if console_language() == "en" else map_translator(console_language())(cause)
