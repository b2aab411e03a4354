"""Reading a TOML file that a person wrote into a pydantic model, or saying in one line what is wrong with it."""

import difflib
from pathlib import Path
from typing import Any, TypeVar, get_args

import tomli
from pydantic import BaseModel, ValidationError

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr

MAX_BYTES = 100_000
_Model = TypeVar("_Model", bound=BaseModel)


def read_toml(path: Path) -> dict[str, Any]:
    """With its keys in lower case."""
    if path.stat().st_size > MAX_BYTES:
        raise CrabmapError(
            Code.SETTINGS_INVALID,
            tr(
                "{path} is larger than the limit of {max_bytes} kB for settings", path=path, max_bytes=MAX_BYTES // 1000
            ),
        )
    try:
        return dict(_lower_keys(tomli.loads(path.read_text(encoding="utf-8-sig")), path))
    except UnicodeDecodeError as error:
        raise CrabmapError(
            Code.SETTINGS_INVALID, tr("{path} is not UTF-8 text; save it as UTF-8", path=path)
        ) from error
    except tomli.TOMLDecodeError as error:
        raise CrabmapError(
            Code.SETTINGS_INVALID, tr("{path} is not valid TOML: {error}", path=path, error=error)
        ) from error


def validated(table: dict[str, Any], model: type[_Model], path: Path) -> _Model:
    try:
        return model.model_validate(table)
    except ValidationError as error:
        raise CrabmapError(
            Code.SETTINGS_INVALID, tr("{path}: {error}", path=path, error=_explain(error, model))
        ) from None  # the cause would show values: passwords


def _lower_keys(value: Any, path: Path) -> Any:
    if isinstance(value, list):
        return [_lower_keys(item, path) for item in value]
    if not isinstance(value, dict):
        return value
    lowered = {}
    for key, item in value.items():
        if key.lower() in lowered:
            raise CrabmapError(
                Code.SETTINGS_INVALID,
                tr("{path} has {key} twice, in different letter case", path=path, key=key.lower()),
            )
        lowered[key.lower()] = _lower_keys(item, path)
    return lowered


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if hasattr(annotation, "model_fields"):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)


def _explain(error: ValidationError, model: type[BaseModel]) -> str:
    sections = {name: kind for name, field in model.model_fields.items() if (kind := _model_in(field.annotation))}
    # A misspelt key is both unknown and missing, and the first is the cause.
    problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    names = [part for part in problem["loc"] if isinstance(part, str)]
    section, key = ["", "", *names[: 2 if names and names[0] in sections else 1]][-2:]
    number = "".join(f" {part + 1}" for part in problem["loc"][1:2] if isinstance(part, int))
    where = f" in [{section}]{number}" if section else ""
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "extra_forbidden":
        homes = [f"under [{name}]" for name, kind in sections.items() if key in kind.model_fields]
        homes += ["above the first section"] * (key in model.model_fields)
        guesses = difflib.get_close_matches(key, sections.get(section, model).model_fields, 1, cutoff=0.5)
        hint = f"; it belongs {homes[-1]}" if homes else f"; did you mean {guesses[0]}?" if guesses else ""
        return f"unknown setting {key}{where}{hint}"
    if problem["type"] == "missing":
        return f"{key} is missing{where}, and has no default"
    return f"{key}{where}: {message}" if key else message
