"""Reading a TOML file that a person wrote into a pydantic model, or saying in one line what is wrong with it."""

import difflib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

import tomli
from pydantic import BaseModel, ValidationError

from crabcore.codes import Code
from crabcore.decoding import decode_text
from crabcore.errors import CrabmapError
from crabcore.translation import Message, as_message, tr

MAX_BYTES = 100_000
_Model = TypeVar("_Model", bound=BaseModel)

_SYNTAX_ERRORS = {
    "Invalid value": tr("Invalid value"),
    "Invalid statement": tr("Invalid statement"),
    "Invalid initial character": tr("Invalid initial character for a key part"),
    "Invalid hex value": tr("Invalid hex value"),
    "Expected newline": tr("Expected newline or end of document after a statement"),
    "Expected '='": tr("Expected '=' after a key in a key/value pair"),
    "Expected ']'": tr("Expected ']' at the end of a table declaration"),
    "Expected ']]'": tr("Expected ']]' at the end of an array declaration"),
    "Cannot overwrite": tr("Cannot overwrite a value"),
    "Cannot declare": tr("Cannot declare a section twice"),
    "Unclosed array": tr("Unclosed array"),
    "Unclosed inline table": tr("Unclosed inline table"),
    "Unescaped": tr("Unescaped '\\' in a string"),
    "Unterminated string": tr("Unterminated string"),
    "Illegal character '\\n'": tr("Unterminated string"),
    "Found invalid character '\\n'": tr("Unterminated string"),
    'Expected "\'"': tr("Unterminated string"),
}
"""By how tomli's message begins, since it gives no codes."""

_VALUE_ERRORS = {
    "greater_than": tr("Input should be greater than {gt}"),
    "greater_than_equal": tr("Input should be greater than or equal to {ge}"),
    "less_than": tr("Input should be less than {lt}"),
    "less_than_equal": tr("Input should be less than or equal to {le}"),
    "multiple_of": tr("Input should be a multiple of {multiple_of}"),
    "finite_number": tr("Input should be a finite number"),
    "float_type": tr("Input should be a valid number"),
    "float_parsing": tr("Input should be a valid number"),
    "int_type": tr("Input should be a valid integer"),
    "int_parsing": tr("Input should be a valid integer"),
    "int_from_float": tr("Input should be a valid integer"),
    "bool_type": tr("Input should be true or false"),
    "bool_parsing": tr("Input should be true or false"),
    "string_type": tr("Input should be text in quotes"),
    "path_type": tr("Input should be text in quotes"),
    "string_too_short": tr("Input should have a length of at least {min_length}"),
    "string_too_long": tr("Input should have a length of at most {max_length}"),
    "string_pattern_mismatch": tr("String should match pattern '{pattern}'"),
    "list_type": tr("Input should be a valid list"),
    "tuple_type": tr("Input should be a valid list"),
    "too_short": tr("The number of items should be at least {min_length}"),
    "too_long": tr("The number of items should be at most {max_length}"),
    "model_type": tr("Input should be a section"),
    "dict_type": tr("Input should be a section"),
}
"""By the type of pydantic's error, whose context has the placeholders' values."""


def read_toml(path: Path) -> dict[str, Any]:
    """Read a TOML file, with its keys put in lower case."""
    if path.stat().st_size > MAX_BYTES:
        message = tr("{path} is larger than the limit of {kb} kB for settings", path=path, kb=MAX_BYTES // 1000)
        raise CrabmapError(Code.SETTINGS_INVALID, message)
    try:
        table = tomli.loads(decode_text(path.read_bytes()))
    except tomli.TOMLDecodeError as error:
        message = tr("{path} is not valid TOML: {error}", path=path, error=_explain_syntax(error))
        raise CrabmapError(Code.SETTINGS_INVALID, message) from error
    return dict(_lower_keys(table, path))


def validated(table: dict[str, Any], model: type[_Model], path: Path) -> _Model:
    """Make the model from the table that was read from `path`, or refuse it with its first mistake."""
    try:
        return model.model_validate(table)
    except ValidationError as error:
        message = tr("{path}: {error}", path=path, error=_explain(error, model))
        raise CrabmapError(Code.SETTINGS_INVALID, message) from None  # the cause would show values: passwords


def _lower_keys(value: Any, path: Path) -> Any:
    if isinstance(value, list):
        return [_lower_keys(item, path) for item in value]
    if not isinstance(value, dict):
        return value
    lowered = {}
    for key, item in value.items():
        if key.lower() in lowered:
            message = tr("{path} has {key} twice, in different letter case", path=path, key=key.lower())
            raise CrabmapError(Code.SETTINGS_INVALID, message)
        lowered[key.lower()] = _lower_keys(item, path)
    return lowered


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if hasattr(annotation, "model_fields"):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)


def _explain_syntax(error: tomli.TOMLDecodeError) -> Message:
    text, _, position = str(error).rpartition(" (at ")
    cause = next((message for start, message in _SYNTAX_ERRORS.items() if text.startswith(start)), text)
    if match := re.match(r"line (\d+), column (\d+)", position):
        return tr("{cause} (at line {line}, column {column})", cause=cause, line=match[1], column=match[2])
    return tr("{cause} (at end of document)", cause=cause)


def _explain(error: ValidationError, model: type[BaseModel]) -> Message:
    sections = _sections_of(model)
    # A misspelt key is both unknown and missing, and the first is the cause.
    problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    section, key = _locate(problem["loc"], sections)
    header = f"[{section}]"
    if section and isinstance(problem["loc"][1], int):  # one of several blocks
        header += f" {problem['loc'][1] + 1}"
    setting = tr("{key} in {section}", key=key, section=header) if section else key

    if problem["type"] == "extra_forbidden":
        unknown = tr("unknown setting {setting}", setting=setting)
        hint = _hint_for(key, section, model)
        return tr("{cause}; {hint}", cause=unknown, hint=hint) if hint else unknown
    if problem["type"] == "missing" and isinstance(problem["loc"][-1], int):
        return tr("{setting}: {error}", setting=setting, error=tr("The list has too few items"))
    if problem["type"] == "missing" and section:
        return tr("{key} is missing in {section}, and has no default", key=key, section=header)
    if problem["type"] == "missing":
        return tr("{key} is missing, and has no default", key=key)
    message = explain_value(problem)
    return tr("{setting}: {error}", setting=setting, error=message) if key else message


def _sections_of(model: type[BaseModel]) -> dict[str, type[BaseModel]]:
    sections = {}
    for name, field in model.model_fields.items():
        if section_model := _model_in(field.annotation):
            sections[name] = section_model
    return sections


def _locate(location: tuple[int | str, ...], sections: Mapping[str, object]) -> tuple[str, str]:
    """The section and the key of a mistake. Either may be empty."""
    names = [part for part in location if isinstance(part, str)]
    if len(names) > 1 and names[0] in sections:
        return names[0], names[1]
    return "", names[0] if names else ""


def _hint_for(key: str, section: str, model: type[BaseModel]) -> Message | None:
    """Where an unknown key belongs, or what it may be a misspelling of."""
    if key in model.model_fields:
        return tr("it belongs above the first section")
    sections = _sections_of(model)
    homes = [name for name, section_model in sections.items() if key in section_model.model_fields]
    if homes:
        return tr("it belongs under [{section}]", section=homes[-1])
    guesses = difflib.get_close_matches(key, sections.get(section, model).model_fields, 1, cutoff=0.5)
    return tr("did you mean {guess}?", guess=guesses[0]) if guesses else None


def explain_value(problem: Mapping[str, Any]) -> Message:
    context = problem.get("ctx", {})
    if problem["type"] == "value_error":  # from one of our validators, whose message can be translated
        error = context["error"]
        return as_message(error.args[0] if len(error.args) == 1 else error)
    if problem["type"] in ("literal_error", "enum"):
        others, _, last = context["expected"].rpartition(" or ")
        choices = tr("{others} or {last}", others=others, last=last) if others else last
        return tr("Input should be {choices}", choices=choices)
    if problem["type"] in _VALUE_ERRORS:
        values = {name: str(value).removesuffix(".0") for name, value in context.items()}
        return Message(_VALUE_ERRORS[problem["type"]].template, values)
    return as_message(problem["msg"])
