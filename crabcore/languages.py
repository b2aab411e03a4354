"""Checking the language that a caller of the API asks for."""

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import LANGUAGES, join_messages, tr


def check_language(language: str | None) -> None:
    """Refuse a language that has no catalogue. None stands for the default, and passes."""
    if language is not None and language not in LANGUAGES:
        languages = join_messages(tr(" or "), LANGUAGES)
        message = tr("the language must be {languages}, not {language}", languages=languages, language=language)
        raise CrabmapError(Code.OPTION_INVALID, message)
