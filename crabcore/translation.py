"""Text for people, which is written in English and translated when it is shown. See docs/development.md.

Translation comes last because one problem of the running loop is read by several people, each in their own language.
"""

from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files
from numbers import Integral, Real
from typing import Any

LANGUAGES = ("en", "zh")


class Message(str):
    """English text that keeps its template and values, so that it can still be translated.

    Any string operation gives a plain `str`, which stays English. Combine messages with `tr` or `join_messages`.
    """

    template: str
    values: dict[str, str | int | float]

    def __new__(cls, template: str, values: Mapping[str, str | int | float]) -> "Message":
        message = super().__new__(cls, _fill(template, values))
        message.template = template
        message.values = dict(values)
        return message

    def __reduce__(self) -> tuple[Any, ...]:
        return Message, (self.template, self.values)


def tr(template: str, /, **values: Any) -> Message:
    """Mark a `str.format` template for translation, and fill it in. With no values, it is left as a template."""
    return Message(template, {name: _storable(value) for name, value in values.items()})


def as_message(text: object) -> Message:
    """The message of an error or of a `Message`. Any other text, such as a library's, is shown as it is."""
    value = _storable(text)
    return value if isinstance(value, Message) else Message("{text}", {"text": value})


def join_messages(separator: str, parts: Iterable[str]) -> Message:
    """Like `separator.join(parts)`, but each part, and the separator, can still be translated."""
    values = {f"part{index}": part for index, part in enumerate(parts)}
    template = "{separator}".join(f"{{{name}}}" for name in values)
    return Message(template, values | {"separator": separator})


def translate(text: str, language: str) -> str:
    """The text in one of `LANGUAGES`. A plain `str`, such as a pond's name, comes back unchanged."""
    if language == "en" or not isinstance(text, Message):
        return str(text)
    values = {
        name: translate(value, language) if isinstance(value, str) else value for name, value in text.values.items()
    }
    return _fill(catalogue(language).get(text.template, text.template), values)


@cache
def catalogue(language: str) -> dict[str, str]:
    """The language's gettext catalogue, from English templates to translated ones."""
    from babel.messages.pofile import read_po  # English needs none, and starts sooner without it

    with files("crabcore").joinpath(f"locale/{language}.po").open("rb") as file:
        return {str(entry.id): str(entry.string) for entry in read_po(file) if entry.id and entry.string}


def message_to_json(text: str) -> Any:
    """A JSON value from which another process can make the message again."""
    if not isinstance(text, Message):
        return text
    values = {name: message_to_json(value) if isinstance(value, str) else value for name, value in text.values.items()}
    return {"template": text.template, "values": values}


def message_from_json(value: Any) -> Any:
    """The reverse of `message_to_json`."""
    if not isinstance(value, dict):
        return value
    return Message(value["template"], {name: message_from_json(each) for name, each in value["values"].items()})


class Translator:
    """A table of templates by key, in one language, for pages and pictures."""

    def __init__(self, language: str, templates: Mapping[str, str]) -> None:
        self.language = language
        self.all = {key: translate(template, language) for key, template in templates.items()}

    def __call__(self, key: str, **values: Any) -> str:
        translated = {name: self.text(value) if isinstance(value, Message) else value for name, value in values.items()}
        return self.all[key].format(**translated)

    def text(self, message: str) -> str:
        """Translate a message that is not in the table."""
        return translate(message, self.language)

    def joined(self, sentences: Iterable[str]) -> str:
        """Chinese has no space between sentences."""
        return ("" if self.language == "zh" else " ").join(sentences)


def _fill(template: str, values: Mapping[str, object]) -> str:
    return template.format(**values) if values else template


def _storable(value: Any) -> str | int | float:
    """Numbers stay numbers, for their format. All else becomes text, so that a message can go to another process."""
    if isinstance(value, BaseException):
        value = getattr(value, "problem", value)
    if isinstance(value, Message | bool):
        return value
    if isinstance(value, Integral):
        return int(value)
    return float(value) if isinstance(value, Real) else f"{value}"
