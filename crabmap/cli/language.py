"""The `--lang` option."""

from collections.abc import Sequence
from typing import Annotated

from typer import Option

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import LANGUAGES, tr
from crabmap.cli.console import choose_language

OPTION_NAME = "--lang"
_ALIASES = {"zh-cn": "zh", "zh_cn": "zh"}


def language_in(arguments: Sequence[str]) -> str | None:
    """The language that a command line asks for, found before it is parsed so that its mistakes are worded in it."""
    language = None
    for index, argument in enumerate(arguments):
        if argument == "--":
            break
        if argument.startswith(f"{OPTION_NAME}="):
            language = _language_named(argument.partition("=")[2]) or language
        elif index and arguments[index - 1] == OPTION_NAME:
            language = _language_named(argument) or language
    return language


def _language_named(name: str) -> str | None:
    name = name.strip().lower()
    return name if name in LANGUAGES else _ALIASES.get(name)


def _choose(name: str | None) -> None:
    if name is None:
        return
    language = _language_named(name)
    if language is None:
        raise CrabmapError(Code.OPTION_INVALID, tr("the language must be en or zh, not {language}", language=name))
    choose_language(language)


Language = Annotated[
    str | None,
    Option(
        OPTION_NAME,
        metavar="en|zh",
        callback=_choose,
        expose_value=False,
        help="English, or 中文. Without it, a web page follows its browser, and all else is in English.",
    ),
]
