"""Laying out `--help` in the chosen language. Typer's own layout cuts lines off, and cannot wrap Chinese."""

import inspect
import re
import shutil
from collections.abc import Iterator, Sequence
from typing import Any

from rich.cells import cell_len

from crabcore.translation import Message, join_messages, tr
from crabmap.cli.console import localised

_Row = tuple[str, str]
_MIN_WIDTH = 30
_MAX_WIDTH = 78
_MAX_NAME_WIDTH = 30
_INDENT = 2
_CJK = "\u2e80-\u9fff\uff00-\uffef"
_CLOSING_MARKS = "\u3001\u3002\uff0c\uff1b\uff1a\uff09\uff1f\u201d\\]"
# A word, or one Chinese character, with the marks that must not begin a line and the spaces that follow.
_UNBREAKABLE = re.compile(rf"[\uff08\u201c\[]?(?:[{_CJK}]|[^\s{_CJK}]+)[{_CLOSING_MARKS}]*\s*")


def help_page(context: Any) -> str:
    """The whole help of the context's command, wrapped to the terminal."""
    command = context.command
    width = max(_MIN_WIDTH, min(shutil.get_terminal_size().columns - 2, _MAX_WIDTH))
    blocks = [_wrap(usage_line(context), width, hanging=2 * _INDENT)]
    blocks += [_wrap(_translated(paragraph), width, _INDENT) for paragraph in _paragraphs(command.help)]

    parameters = [each for each in command.get_params(context) if not each.hidden]
    for kind, heading in (("argument", tr("Arguments:")), ("option", tr("Options:"))):
        rows = [_parameter_row(each, context) for each in parameters if each.param_type_name == kind]
        if rows:
            blocks.append(_section(heading, rows, _name_width(rows, width), width))

    groups = _command_rows(command)
    name_width = _name_width([row for rows in groups.values() for row in rows], width)
    blocks += [_section(heading, rows, name_width, width) for heading, rows in groups.items()]
    return "\n\n".join("\n".join(lines) for lines in blocks)


def usage_line(context: Any) -> str:
    command = context.command
    pieces = [tr("[OPTIONS]"), *(_argument_name(each) for each in command.params if each.param_type_name == "argument")]
    if hasattr(command, "commands"):
        pieces.append(tr("COMMAND [ARGS]..."))
    return localised(tr("Usage: {command} {rest}", command=context.command_path, rest=join_messages(" ", pieces)))


def _argument_name(argument: Any) -> str:
    """Typer's own spelling has braces and Python's types in it."""
    name = argument.metavar or argument.name.upper()
    return (name if argument.required else f"[{name}]") + ("..." if argument.nargs == -1 else "")


def summary_of(command: Any) -> str:
    """The first paragraph of a command's docstring, which the list of commands shows."""
    return _paragraphs(command.help)[0]


def texts_of(command: Any) -> Iterator[str]:
    """The English texts of a command's own help, as they are looked up in the catalogue."""
    yield from _paragraphs(command.help)
    yield from (parameter.help for parameter in command.params if parameter.help)


def _paragraphs(docstring: str | None) -> list[str]:
    return [" ".join(paragraph.split()) for paragraph in inspect.cleandoc(docstring or "").split("\n\n")]


def _translated(text: str) -> str:
    """Docstrings and options' help are not marked with `tr`, and are looked up as they stand."""
    return localised(Message(text, {}))


def _command_rows(group: Any) -> dict[str, list[_Row]]:
    """The sub-commands and their summaries, by heading."""
    groups: dict[str, list[_Row]] = {}
    for name, command in getattr(group, "commands", {}).items():
        heading = command.rich_help_panel or tr("Commands:")
        groups.setdefault(heading, []).append((name, _translated(summary_of(command))))
    return groups


def _parameter_row(parameter: Any, context: Any) -> _Row:
    name, english = parameter.get_help_record(context)
    if parameter.param_type_name == "argument":
        name = _argument_name(parameter)
    if name == "--help":
        return name, localised(tr("Show this message and exit."))
    text = parameter.help or ""
    # Typer adds such as "[default: 8080; 0<=x<=65535]".
    added = english.removeprefix(text).strip()
    if not added:
        return name, _translated(text)
    facts = "; ".join(localised(_fact(each)) for each in added[1:-1].split("; "))
    return name, f"{_translated(text)}  [{facts}]".strip()


def _fact(text: str) -> str:
    if text.startswith("default: "):
        return tr("default: {value}", value=text.removeprefix("default: "))
    return tr("required") if text == "required" else text


def _name_width(rows: Sequence[_Row], width: int) -> int:
    widest = max((cell_len(name) for name, _ in rows), default=0)
    return min(widest, _MAX_NAME_WIDTH, width * 2 // 5)


def _section(heading: str, rows: Sequence[_Row], name_width: int, width: int) -> list[str]:
    lines = _wrap(localised(heading), width)
    column = _INDENT + name_width + 2
    for name, text in rows:
        described = _wrap(text, width, column)
        if described and cell_len(name) <= name_width:
            label = " " * _INDENT + name
            described[0] = label + described[0][cell_len(label) :]
        else:
            lines += _wrap(name, width, _INDENT)
        lines += described
    return lines


def _wrap(text: str, width: int, indent: int = 0, hanging: int = 0) -> list[str]:
    """Break a paragraph into lines of `width` cells. Those after the first are indented by `hanging` more."""
    lines = []
    line = " " * indent
    for piece in _UNBREAKABLE.findall(text):
        if line.strip() and cell_len(line + piece.rstrip()) > width:
            lines.append(line.rstrip())
            line = " " * (indent + hanging)
        line += piece
    if line.strip():
        lines.append(line.rstrip())
    return lines
