"""Every stored format carries a version, and a newer one is refused before anything else is read."""

from pydantic import BaseModel

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr


class _Versioned(BaseModel):
    format_version: int = 1


def refuse_newer(content: str | bytes, known: int, what: str) -> None:
    """Refuse JSON of a newer format. What is not a JSON object raises pydantic's `ValidationError`."""
    refuse_newer_version(_Versioned.model_validate_json(content).format_version, known, what)


def refuse_newer_version(version: int, known: int, what: str) -> None:
    """`what` begins the message, and is such as `tr("{path} is a model", path=path)`."""
    if version > known:
        message = tr("{what} of format {version}, from a newer crabmap; upgrade crabmap", what=what, version=version)
        raise CrabmapError(Code.FORMAT_NEWER, message)
