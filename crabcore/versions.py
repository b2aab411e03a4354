"""Every stored format carries a version, and a newer one is refused before anything else is read."""

from pydantic import BaseModel

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr


class _Versioned(BaseModel):
    format_version: int = 1


def refuse_newer(content: str | bytes, known: int, what: str) -> None:
    """`what` is such as "x.onnx is a model". What is not a JSON object raises pydantic's `ValidationError`."""
    if (version := _Versioned.model_validate_json(content).format_version) > known:
        raise CrabmapError(
            Code.FORMAT_NEWER,
            tr("{what} of format {version}, from a newer crabmap; upgrade crabmap", what=what, version=version),
        )
