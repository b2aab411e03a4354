"""Reading what a person typed or uploaded, and handing a file back."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

from flask import Response, g, request, send_file

from crabcore.errors import CrabmapError
from crabcore.translation import Message, tr
from crabmap.serve.explanations import explain_error
from maps.density.read import MapRequest
from maps.farm.numbers import Unit, parse_number
from maps.farm.units import normalized

_UNIT_BY_ENDING: dict[str, Unit] = {"kg": "kg", "g": "g", "c": "c", "m": "m", "percent": "%", "count": "crabs"}


class FormFieldError(CrabmapError):
    """A refusal that is the fault of one field, which the form can then mark."""

    field = ""


@contextmanager
def blaming(field: str, label: str = "") -> Iterator[None]:
    """Lay any refusal on a field. `label` goes before its message, where a form has many such fields."""
    try:
        yield
    except CrabmapError as error:
        message = tr("{label}: {value}", label=label, value=error) if label else error.problem
        blamed = FormFieldError(error.code, message)
        blamed.field = field
        raise blamed from error


def typed(name: str) -> str:
    """A field's text. A bare number gets the unit that is chosen beside it, in the field NAME_unit."""
    text = normalized(request.values.get(name, "")).strip().replace("。", ".")
    return text + request.values.get(f"{name}_unit", "") if re.search(r"[\d.千万]\Z", text) else text


def number(name: str, default: float | None = None, unit: Unit | None = None) -> float:
    """The number in a form's field, as people type it. With no `unit`, the end of the field's name gives it."""
    text = typed(name)
    if not text and default is not None:
        return default
    with blaming(name):
        return parse_number(text, _UNIT_BY_ENDING.get(name.rpartition("_")[2], "") if unit is None else unit)


def refusal(error: CrabmapError, otherwise: str | None = None) -> dict[str, Any]:
    """The values with which a template shows its form again: the `trouble`, and the field that is `at_fault`."""
    return {"trouble": explain_error(error, g.say, otherwise), "at_fault": getattr(error, "field", "")}


@contextmanager
def upload_folder() -> Iterator[Path]:
    """A scratch folder for `uploaded`. The farmer knows nothing of it, so a refusal does not name it."""
    with tempfile.TemporaryDirectory(prefix="crabmap-") as scratch:
        try:
            yield Path(scratch)
        except CrabmapError as error:
            raise CrabmapError(error.code, without_folder(error.problem, Path(scratch))) from error


def without_folder(message: Message, folder: Path) -> Message:
    values = dict(message.values)
    for name, value in values.items():
        if isinstance(value, Message):
            values[name] = without_folder(value, folder)
        elif isinstance(value, str):
            values[name] = value.replace(f"{folder}{os.sep}", "")
    return Message(message.template, values)


def uploaded(field: str, folder: Path) -> list[Path]:
    """Save the field's file, if it has one. Of the name that the browser gives, only the extension is used."""
    upload = request.files.get(field)
    if not upload:
        return []
    suffix = re.search(r"\.[A-Za-z]{1,8}\Z", upload.filename or "")
    path = folder / (field + suffix[0] if suffix else field)
    upload.save(path)
    return [path]


def map_request() -> MapRequest:
    """The request for the map of the pond and the survey day in the URL. Either may be left to the store."""
    day = request.args.get("day") or None
    return MapRequest(request.args.get("pond") or None, day, day)


def written(stem: str, suffix: str, write: Callable[[Path], object], save: bool = True) -> Response:
    """A response with the file that `write` makes. No name from a request is ever part of a path."""
    with tempfile.TemporaryDirectory(prefix="crabmap-") as scratch:
        path = Path(scratch) / f"file{suffix}"
        write(path)
        name = re.sub(r"[^\w-]+", "-", stem).strip("-") + suffix
        return send_file(BytesIO(path.read_bytes()), as_attachment=save, download_name=name)
