"""The parser's errors as messages that can be translated. In English, Typer's own are shown."""

import inspect
from datetime import datetime
from enum import Enum
from pathlib import Path
from typing import Any, get_args, get_type_hints

from typer import BadParameter
from typer.models import ParameterInfo

from crabcore.translation import Message, as_message, tr

UsageError: Any = BadParameter.__base__
"""It is Click's class in some versions of Typer and Typer's own in others, and none exports it."""


def explain_usage_error(error: Any, context: Any) -> Message:
    """Say what is wrong with the options and arguments of the context's command."""
    if isinstance(error.message, Message):
        return error.message
    kind = type(error).__name__
    if kind == "NoSuchOption":
        return with_guesses(tr("No such option: {name}.", name=error.option_name), error.possibilities)
    if kind == "BadOptionUsage":
        return _misused_option(error.option_name, context)
    parameter = getattr(error, "param", None)
    if parameter is None:
        _, bracket, extra = error.message.rpartition(" (")  # the only other mistake lists its arguments in brackets
        if bracket:
            return tr("Got unexpected extra arguments: {arguments}", arguments=extra.removesuffix(")"))
        return as_message(error.message)

    is_option = parameter.param_type_name == "option"
    name = parameter.opts[0] if is_option else parameter.metavar or parameter.name
    if kind == "MissingParameter":
        return tr("Missing option {name}.", name=name) if is_option else tr("Missing argument {name}.", name=name)
    expected = _expected_value(context.command.callback, parameter.name) or error.message
    return tr("Invalid value for {name}: {expected}", name=name, expected=expected)


def with_guesses(message: Message, guesses: list[str] | None) -> Message:
    if not guesses:
        return message
    return tr("{message} Did you mean {guesses}?", message=message, guesses=", ".join(guesses))


def _misused_option(name: str, context: Any) -> Message:
    option = next(each for each in context.command.get_params(context) if name in each.opts + each.secondary_opts)
    if option.is_flag:
        return tr("Option {name} does not take a value.", name=name)
    return tr("Option {name} requires an argument.", name=name)


def _expected_value(function: Any, name: str) -> Message | None:
    """What a parameter takes, by its annotation. The parser's own record of that differs between versions."""
    annotation = get_type_hints(inspect.unwrap(function), include_extras=True)[name]
    parts = _flattened(annotation)
    info = next((part for part in parts if isinstance(part, ParameterInfo)), ParameterInfo())
    if int in parts:
        return _in_range(tr("a whole number"), info)
    if float in parts:
        return _in_range(tr("a number"), info)
    if datetime in parts:
        return tr("it must be a date such as 2026-06-01.")
    if Path in parts:
        return tr("it cannot be read.")
    for part in parts:
        if isinstance(part, type(Enum)):
            return tr("it must be one of {choices}.", choices=", ".join(each.value for each in part))
    return None


def _flattened(annotation: Any) -> list[Any]:
    inner = get_args(annotation)
    if not inner:
        return [annotation]
    return [part for each in inner for part in _flattened(each)]


def _in_range(number: Message, info: ParameterInfo) -> Message:
    if info.min is not None and info.max is not None:
        return tr("it must be {number} from {low} to {high}.", number=number, low=info.min, high=info.max)
    if info.min is not None:
        return tr("it must be {number} of at least {low}.", number=number, low=info.min)
    return tr("it must be {number}.", number=number)
