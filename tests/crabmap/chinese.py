"""Finding the English that is left in text which should be Chinese."""

import re

_NOT_PROSE = [
    r"`[^`]*`",  # a command
    r"'[ -~]*?'|\"[ -~]*?\"",  # a value
    r"<[ -~]*?>|\{[ -~]*?\}|\[\[?\w+\]\]?",  # a placeholder, or a section of the settings
    r"--[a-z-]+",  # an option
    r"[!-~]*(?:[/_]|\.[A-Za-z])[!-~]*",  # a path, a file's name or a key
    r"[A-Za-z-]*[0-9][A-Za-z0-9-]*",  # an id, a time, or such as m2
    r"\b[A-Z]+\b",  # such as GPS
]
_NAMES = {
    "crabmap",
    "kg",
    "km",
    "px",
    "kB",
    "min",
    "en",
    "zh",
    "PostgreSQL",
    "ArduPilot",
    "GeoJSON",
    "Shapefile",
    "Ctrl",
    "Wi",
    "Fi",
}


def english_in(text, *names):
    """Its English words, other than `names`, paths, options and units."""
    for pattern in _NOT_PROSE:
        text = re.sub(pattern, " ", text, flags=re.ASCII)
    allowed = _NAMES.union(*(re.findall("[A-Za-z]+", str(name)) for name in names))
    return [word for word in re.findall("[A-Za-z]{2,}", text) if word not in allowed]
