"""The command line. Commands import what they need as they run, so that help is quick."""

import io
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from crabcore import VERSION
from crabcore.translation import tr
from crabmap.cli import (
    baiting,
    boat,
    count,
    engineer,
    farmer,
    feeder,
    gps,
    live,
    page,
    pictures,
    ponds,
    record,
    replay,
    report,
    retrain,
    store,
    study,
)
from crabmap.cli.console import one_line_errors
from crabmap.cli.help_page import summary_of, texts_of
from crabmap.cli.language import Language
from crabmap.cli.parser import EnglishCommand, RootGroup, TranslatedCommand, TranslatedGroup


@dataclass(frozen=True)
class CommandSet:
    """The commands of one kind of user, which `crabmap --help` lists under one heading."""

    heading: str
    commands: dict[str, Callable[..., None] | typer.Typer]
    translated: bool
    """Whether they take `--lang`."""


COMMAND_SETS = (
    CommandSet(
        tr("For the farmer:"),
        {
            "demo": farmer.demo,
            "count": count.count,
            "serve": page.serve,
            "pond": ponds.app,
            "surveys": store.surveys,
            "export": farmer.export,
            "ration": record.ration,
            "plan": baiting.plan,
            "use-plan": feeder.use_plan,
            "drop-plan": feeder.drop_plan,
            "feedings": store.feedings,
            "fed": baiting.fed,
            "report": report.report,
            "merge": store.merge,
            "backup": store.backup,
            "answers": page.answers,
        },
        translated=True,
    ),
    CommandSet(
        tr("For the boat builder:"),
        {
            "init": boat.init,
            "calibrate": live.calibrate,
            "calibrate-feeder": feeder.calibrate_feeder,
            "doctor": live.doctor,
            "run": live.run,
            "status": live.status,
            "password": page.password,
            "model": live.models,
            "gps": gps.gps,
            "replay": replay.replay,
        },
        translated=True,
    ),
    CommandSet(
        tr("For the engineer (these print English only):"),
        {
            "frames": retrain.frames,
            "prelabel": retrain.prelabel,
            "check": retrain.check,
            "anchors": retrain.anchors,
            "train": retrain.train,
            "evaluate": retrain.evaluate,
            "enhance": engineer.enhance,
            "detect": engineer.detect,
            "bench": engineer.bench,
            "simulate": engineer.simulate,
        },
        translated=False,
    ),
    CommandSet(
        tr("For research (these print English only):"),
        {
            "study": study.study,
            "explain": study.explain,
            "methods": pictures.methods,
            "quality": pictures.quality,
            "references": pictures.references,
            "learn": pictures.learn,
            "synthesise": pictures.synthesise,
        },
        translated=False,
    ),
)


class _Crabmap(RootGroup):
    order = tuple(name for command_set in COMMAND_SETS for name in command_set.commands)


app = typer.Typer(
    cls=_Crabmap, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)


def _register(command_set: CommandSet) -> None:
    command_class = TranslatedCommand if command_set.translated else EnglishCommand
    for name, command in command_set.commands.items():
        if isinstance(command, typer.Typer):
            for subcommand in command.registered_commands:
                subcommand.cls = command_class
            app.add_typer(command, name=name, cls=TranslatedGroup, rich_help_panel=command_set.heading)
        else:
            app.command(name, cls=command_class, rich_help_panel=command_set.heading)(command)


ponds.app.command()(record.log)
for each in COMMAND_SETS:
    _register(each)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"crabmap {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    language: Language = None,
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """From a baiting boat's underwater video and GPS to a map of crab density."""


def help_texts() -> Iterator[str]:
    """Every docstring and option's help that `--help` translates, once each. No `tr` marks these."""
    yield from dict.fromkeys(_help_texts_under(typer.main.get_command(app)))


def _help_texts_under(command: Any) -> Iterator[str]:
    if isinstance(command, EnglishCommand):
        yield summary_of(command)
        return
    yield from texts_of(command)
    for subcommand in getattr(command, "commands", {}).values():
        yield from _help_texts_under(subcommand)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Chinese name must not fail on a console that lacks it
    with one_line_errors():
        app(prog_name="crabmap")
