"""Fonts that have every character of a text, since Matplotlib would draw a box for one that it lacks."""

from functools import cache
from pathlib import Path

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr

_BUNDLED = "DejaVu Sans"
_CHINESE = ("wqy", "msyh", "simhei", "pingfang", "heiti", "sanssc", "cjksc", "sanscjk-regular", "cjk")
"""Parts of file names, best first. A collection for several countries opens with its Japanese forms."""


def families_for(text: str, optional: str = "") -> list[str]:
    """The font families that draw this text. A character of the `optional` text may be left undrawn."""
    families = [_BUNDLED]
    letters = {letter for letter in text + optional if not letter.isspace()}
    missing = _lacking(font_manager.findfont(_BUNDLED), letters)
    if not missing:
        return families
    # Not from Matplotlib's cache, which would not have the font that our message has just asked for.
    for path in sorted(font_manager.findSystemFonts(), key=_rank):
        try:
            left = _lacking(path, missing)
            if left != missing:
                _add_font(path)
                families.append(FT2Font(path).family_name)
                missing = left
        except (RuntimeError, OSError, NotImplementedError):  # a damaged font, or one of bitmaps
            continue
        if not missing:
            break
    missing &= set(text)
    if missing:
        raise CrabmapError(
            Code.FONT_MISSING,
            tr(
                "no font on this computer can draw {missing}; for Chinese, install WenQuanYi Micro Hei (sudo apt "
                "install fonts-wqy-microhei), or export .html",
                missing="".join(sorted(missing)[:5]),
            ),
        )
    return families


@cache
def _add_font(path: str) -> None:
    """Once, since each addition makes Matplotlib forget every font that it has looked up."""
    font_manager.fontManager.addfont(path)


def _lacking(path: str, letters: set[str]) -> set[str]:
    font = FT2Font(path)
    return {letter for letter in letters if not font.get_char_index(ord(letter))}


def _rank(path: str) -> tuple[int, str]:
    name = Path(path).name.lower()
    return next((index for index, part in enumerate(_CHINESE) if part in name), len(_CHINESE)), name
