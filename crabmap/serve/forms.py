"""Reading what a person typed, and handing a file back."""

import math
import re
import tempfile
import unicodedata
from collections.abc import Callable
from io import BytesIO
from pathlib import Path

from flask import Response, request, send_file

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from maps.density.read import MapRequest


def number(name: str, default: float | None = None) -> float:
    """The number in a form's field. A Chinese keyboard may give full-width digits and its own full stop."""
    text = unicodedata.normalize("NFKC", request.values.get(name, "")).strip().replace("。", ".")
    if not text and default is not None:
        return default
    if not re.fullmatch(r"-?(\d+\.?\d*|\.\d+)", text) or not math.isfinite(float(text)):
        raise CrabmapError(Code.NUMBER_INVALID, tr("{text!r} is not a number such as 12.5", text=text[:40]))
    return float(text)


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
