"""Typer's commands and groups, with crabmap's help pages and with usage errors in the chosen language."""

from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

from typer import Abort, Exit
from typer.core import TyperCommand, TyperGroup

from crabcore.translation import tr
from crabmap.cli.console import choose_language, console_language, note
from crabmap.cli.help_page import help_page, usage_line
from crabmap.cli.language import OPTION_NAME, language_in
from crabmap.cli.usage_errors import UsageError, explain_usage_error, with_guesses

_USAGE_STATUS = 2


class EnglishCommand(TyperCommand):
    """A command that prints only English, whatever `--lang` before it says."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        choose_language(None)
        return super().parse_args(ctx, args)

    def get_help(self, ctx: Any) -> str:
        return help_page(ctx)


class TranslatedCommand(TyperCommand):
    """A command that takes `--lang`, and prints in that language."""

    def get_params(self, ctx: Any) -> list[Any]:
        return _with_language_option(super().get_params(ctx), ctx)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with _translated_usage_errors(ctx):
            return super().parse_args(ctx, args)

    def get_help(self, ctx: Any) -> str:
        return help_page(ctx)


class TranslatedGroup(TyperGroup):
    """A group of commands that takes `--lang`."""

    def get_params(self, ctx: Any) -> list[Any]:
        return _with_language_option(super().get_params(ctx), ctx)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not args:  # the help is shown
            return super().parse_args(ctx, args)
        with _translated_usage_errors(ctx):
            return super().parse_args(ctx, args)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name = args[0]
        if name not in self.commands and console_language() != "en":
            guesses = get_close_matches(name, self.commands)
            raise _refuse(ctx, with_guesses(tr("No such command: {name}.", name=name), guesses))
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except UsageError:
            if ctx.invoked_subcommand or console_language() == "en":
                raise
            raise _refuse(ctx, tr("Missing command.")) from None

    def get_help(self, ctx: Any) -> str:
        return help_page(ctx)


class RootGroup(TranslatedGroup):
    """The `crabmap` command itself. Its commands are listed in the order of `order`, since Typer puts groups last."""

    order: tuple[str, ...] = ()

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.commands = {name: self.commands[name] for name in self.order}

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        choose_language(language_in(args))
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Abort:  # a question was answered with no
            note(tr("Aborted!"))
            raise Exit(1) from None


def _with_language_option(parameters: list[Any], context: Any) -> list[Any]:
    """The parameters with the root's own `--lang` among them, before `--help`."""
    option = next(each for each in context.find_root().command.params if OPTION_NAME in each.opts)
    if option in parameters:
        return parameters
    return [*parameters[:-1], option, parameters[-1]]


@contextmanager
def _translated_usage_errors(context: Any) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        if console_language() == "en":
            raise
        raise _refuse(context, explain_usage_error(error, context)) from None


def _refuse(context: Any, message: str) -> Exit:
    """Show a usage error as Typer would, and give the exception that ends the process."""
    note(usage_line(context))
    note(tr("Try '{command} --help' for help.", command=f"{context.command_path} {OPTION_NAME} {console_language()}"))
    note("")
    note(tr("Error: {message}", message=message))
    return Exit(_USAGE_STATUS)
