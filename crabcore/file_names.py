"""File names for things that people have named, which are safe on Linux, macOS and Windows."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

_MOST_BYTES = 200
"""Of the 255 that a name may have."""
_UNSAFE = re.compile(r'[<>:"/\\|?*]|^[-.~ ]|(?<=\.)\.|[. ]$')
_DEVICE = re.compile(r"(?=(?:con|prn|aux|nul|conin\$|conout\$|(?:com|lpt)[\d¹²³]) *(?:\.|$))", re.IGNORECASE)


def file_stems(names: Sequence[str]) -> dict[str, str]:
    """A file name with no extension for each name. No two are one file, even where letter case does not count."""
    plain = {name: possible_stems(name)[0] for name in names}
    uses = Counter(map(_folded, plain.values()))
    unchanged = Counter(_folded(stem) for name, stem in plain.items() if stem == name)
    return {
        name: stem if (unchanged if stem == name else uses)[_folded(stem)] == 1 else possible_stems(name)[1]
        for name, stem in plain.items()
    }


def possible_stems(name: str) -> tuple[str, str]:
    """The stem that a name usually gets, and the one that it gets if that would also be another name's."""
    stem = "".join("_" if unicodedata.category(letter)[0] == "C" else letter for letter in name)
    stem = _UNSAFE.sub("_", stem.encode()[:_MOST_BYTES].decode(errors="ignore"))
    if not stem or _DEVICE.match(stem):
        stem = f"_{stem}"
    return stem, f"{stem}-{hashlib.sha256(ascii(name).encode()).hexdigest()[:6]}"


def _folded(stem: str) -> str:
    return unicodedata.normalize("NFKC", stem).casefold()
