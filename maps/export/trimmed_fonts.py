"""Copies of fonts with only the common characters, which are kept in Matplotlib's cache folder.

Each PDF embeds the glyphs that it uses, and picking them out of a whole Chinese font takes longer than all its drawing.
"""

import hashlib
import io
import logging
from dataclasses import replace
from functools import cache
from pathlib import Path

import matplotlib
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from crabcore.errors import CrabmapError
from crabcore.files import write_bytes

_COMMON_ROWS = (0xA1, 0xA3, *range(0xB0, 0xD8))
"""Of GB 2312: its punctuation, and the 3,755 characters of its first level."""
_ALSO_COMMON = "²°×–螃阈浏圩埂蜕闸鲈鳜"
"""In our text, or in the names of ponds."""


def with_trimmed_first(families: list[str]) -> list[str]:
    """These families after their trimmed copies. Each character is drawn as before, a rare one by the whole font."""
    trimmed = [name for name in map(_trimmed_family, families) if name]
    return trimmed + families if len(trimmed) == len(families) else families


@cache
def _trimmed_family(family: str) -> str | None:
    """None if no copy can be made or kept."""
    try:
        whole = font_manager.findfont(font_manager.FontProperties(family=[family]), fallback_to_default=False)
        copy = _trimmed_copy(Path(whole))
    except (CrabmapError, OSError, RuntimeError, ValueError):
        return None
    name = f"{family} trimmed"
    entries = font_manager.fontManager.ttflist
    for entry in [each for each in entries if each.name == family]:  # its bold and italic stay as they are
        is_copied = Path(entry.fname).resolve() == Path(whole).resolve() and not getattr(entry, "index", 0)
        entries.append(replace(entry, name=name, fname=str(copy) if is_copied else entry.fname))
    return name


def _trimmed_copy(whole: Path) -> Path:
    common = (bytes([row, cell]).decode("gbk", "ignore") for row in _COMMON_ROWS for cell in range(0xA1, 0xFF))
    letters = "".join([*map(chr, range(0x20, 0x7F)), _ALSO_COMMON, *common])
    stat = whole.stat()
    key = hashlib.sha256(ascii((whole, stat.st_size, stat.st_mtime_ns, letters)).encode()).hexdigest()[:16]
    copy = Path(matplotlib.get_cachedir(), f"crabmap-{key}.ttf")
    try:
        FT2Font(str(copy))
    except (OSError, RuntimeError):  # not made yet, or damaged
        write_bytes(copy, _subset(whole, letters))
        FT2Font(str(copy))
    return copy


def _subset(whole: Path, letters: str) -> bytes:
    from fontTools import subset, ttLib  # type: ignore[import-untyped]  # Matplotlib embeds fonts with it

    options = subset.Options(font_number=0, glyph_names=True, notdef_outline=True, legacy_kern=True, name_IDs=["*"])
    memory = io.BytesIO()
    logging.getLogger("fontTools.subset").setLevel(logging.ERROR)  # it names each table that it drops
    try:
        with subset.load_font(str(whole), options) as font:
            subsetter = subset.Subsetter(options)
            subsetter.populate(text=letters)
            subsetter.subset(font)
            font.save(memory)
    except ttLib.TTLibError as error:
        raise ValueError(whole) from error
    return memory.getvalue()
