"""Sheets of A4 on their side, which are filled from the top and saved as one PDF. Lengths are in points."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from matplotlib import font_manager
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.patches import PathPatch
from matplotlib.path import Path as Outline
from matplotlib.transforms import Affine2D

from crabcore.files import write_bytes
from crabcore.translation import Translator
from maps.export.palette import COLOURS
from maps.export.picture import drawing_in
from maps.export.report.marks import DrawnLabel, DrawnLines, Sketch

_SHEET = (842, 595)
LEFT, RIGHT, TOP, FOOT = 32, 810, 30, 560
LINE_HEIGHT = 1.35
_ALIGNMENTS = {"start": "left", "middle": "center", "end": "right"}
_PIECE = re.compile(r"（.{1,4}）|[!-~²°]{1,16}[，。、）；：]? ?|.[，。、）；：]? ?")


class SheetStack:
    """The sheets so far, with the height `y` that the last has been filled to."""

    def __init__(self, families: list[str]) -> None:
        self.sheets = [Sketch()]
        self.y: float = TOP
        paths = [font_manager.findfont(font_manager.FontProperties(family=[family])) for family in families]
        self._fonts = [FT2Font(path) for path in paths]
        self._advance = cache(self._advance_of)

    def make_room(self, height: float) -> bool:
        """Begin a new sheet if this one has less room. Returns whether it did."""
        if self.y + height <= FOOT:
            return False
        self.sheets.append(Sketch())
        self.y = TOP
        return True

    def add(self, *marks: DrawnLines | DrawnLabel) -> None:
        self.sheets[-1].shapes += [mark for mark in marks if isinstance(mark, DrawnLines)]
        self.sheets[-1].labels += [mark for mark in marks if isinstance(mark, DrawnLabel)]

    def place(self, sketch: Sketch, x: float, y: float, scale: float = 1) -> None:
        for shape in sketch.shapes:
            self.add(replace(shape, lines=[scale * line + [x, y] for line in shape.lines], width=scale * shape.width))
        for label in sketch.labels:
            self.add(replace(label, x=x + scale * label.x, y=y + scale * label.y, size=scale * label.size))

    def write(
        self, text: str, size: float, left: float = LEFT, right: float = RIGHT, colour: str = COLOURS["ink"]
    ) -> None:
        """A paragraph, which may run on to the next sheet."""
        for line in self.wrapped(text, size, right - left):
            self.make_room(LINE_HEIGHT * size)
            self.add(DrawnLabel(left, self.y + size, line, size, colour=colour))
            self.y += LINE_HEIGHT * size
        self.y += 0.3 * size

    def width_of(self, text: str, size: float) -> float:
        return size * sum(map(self._advance, text))

    def wrapped(self, text: str, size: float, width: float) -> list[str]:
        lines = [""]
        for piece in _PIECE.findall(text):
            for part in piece if self.width_of(piece.rstrip(), size) > width else [piece]:
                if lines[-1] and self.width_of((lines[-1] + part).rstrip(), size) > width:
                    lines.append("")
                lines[-1] += part
        return [line.rstrip() for line in lines]

    def _advance_of(self, letter: str) -> float:
        """In ems, in the first font that has the letter."""
        for font in self._fonts:
            if font.get_char_index(ord(letter)):
                font.set_size(100, 72)
                return float(font.load_char(ord(letter)).linearHoriAdvance) / 65_536 / 100
        return 1.0


@contextmanager
def pdf_sheets(path: Path, families: list[str], title: str, say: Translator) -> Iterator[SheetStack]:
    """Sheets that are numbered and saved to `path` once the caller has filled them."""
    stack = SheetStack(families)
    yield stack
    memory = io.BytesIO()
    with drawing_in(families), PdfPages(memory, metadata={"Title": title}) as pdf:
        for number, sheet in enumerate(stack.sheets, 1):
            page = say("page", number=number, count=len(stack.sheets))
            sheet.labels += [DrawnLabel(LEFT, FOOT + 18, title, 7), DrawnLabel(RIGHT, FOOT + 18, page, 7, "end")]
            pdf.savefig(_figure_of(sheet))
    write_bytes(path, memory.getvalue())


def _figure_of(sheet: Sketch) -> Figure:
    """With no axes, which would take most of the time on a large farm."""
    figure = Figure(tuple(np.divide(_SHEET, 72)))
    points = Affine2D().scale(1 / _SHEET[0], -1 / _SHEET[1]).translate(0, 1) + figure.transFigure
    for shape in (each for each in sheet.shapes if each.lines):
        closed = bool(shape.fill)
        parts = (Outline(np.vstack([line, line[:1]]) if closed else line, closed=closed) for line in shape.lines)
        colours = {"facecolor": shape.fill or "none", "edgecolor": shape.stroke or "none"}
        outline = Outline.make_compound_path(*parts)
        figure.add_artist(PathPatch(outline, linewidth=shape.width, joinstyle="round", transform=points, **colours))
    for label in sheet.labels:
        alignment = _ALIGNMENTS[label.anchor]
        figure.text(label.x, label.y, label.text, size=label.size, color=label.colour, ha=alignment, transform=points)
    return figure
