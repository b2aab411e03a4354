"""Text on pictures, in the user's language where a font allows."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from crabcore.errors import CrabmapError
from crabcore.translation import translate

Colour = tuple[int, int, int]
"""In BGR order."""
WHITE = (255, 255, 255)


class Lettering:
    """A writer of single lines of text on BGR pictures."""

    def __init__(self, language: str | None, templates: Iterable[str], names: Iterable[str] = ()) -> None:
        """It falls back to English if no font can draw the templates. Names are drawn as far as a font has them."""
        from matplotlib import font_manager  # Matplotlib takes a second to import

        from maps.export.fonts import families_for

        self._language = language or "en"
        optional = "".join(names)
        try:
            families = families_for("".join(translate(each, self._language) for each in templates), optional)
        except CrabmapError:
            self._language = "en"
            families = families_for("", optional)
        self._font_path = str(font_manager.findfont(font_manager.FontProperties(family=[families[-1]])))

    def width_px(self, text: str, height_px: int) -> int:
        return _ink(self._font_path, translate(text, self._language), height_px).shape[1]

    def write(
        self, bgr: np.ndarray, text: str, corner_px: tuple[int, int], height_px: int, colour: Colour = WHITE
    ) -> None:
        """From a top-left corner. A line that would run out of the picture is made smaller."""
        left, top = corner_px
        text = translate(text, self._language)
        ink = _ink(self._font_path, text, height_px)
        room_px = bgr.shape[1] - left
        if ink.shape[1] > room_px:
            ink = _ink(self._font_path, text, max(height_px * room_px // ink.shape[1] - 1, 8))
            top += (height_px - len(ink)) // 2
        place = bgr[top : top + ink.shape[0], left : left + ink.shape[1]]
        cover = ink[: place.shape[0], : place.shape[1], None] / np.float32(255)
        place[:] = place * (1 - cover) + cover * colour


@lru_cache(maxsize=256)
def _ink(font_path: str, text: str, height_px: int) -> np.ndarray:
    font = ImageFont.truetype(font_path, round(0.72 * height_px))
    image = Image.new("L", (round(font.getlength(text)) + 1, height_px))
    ImageDraw.Draw(image).text((0, height_px / 2), text, 255, font, anchor="lm")
    return np.asarray(image)
