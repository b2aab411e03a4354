"""Charts as PNG, with no display."""

import base64
import io
from contextlib import suppress

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from crabcore.errors import CrabmapError
from maps.export.fonts import families_for

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7")
"""Okabe and Ito's, which the colour-blind can tell apart."""


def chart(columns: int = 1, size_in: tuple[float, float] = (5, 3.8)) -> tuple[Figure, list[Axes]]:
    figure, (panels,) = grid(1, columns, size_in)
    return figure, panels


def grid(rows: int, columns: int, size_in: tuple[float, float]) -> tuple[Figure, list[list[Axes]]]:
    """Return a figure and its rows of panels. `size_in` is the size of one panel."""
    figure = Figure((size_in[0] * columns, size_in[1] * rows), layout="constrained")
    panels = figure.subplots(rows, columns, squeeze=False)
    for axes in panels.flat:
        axes.set_prop_cycle(color=COLOURS)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    return figure, panels.tolist()


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    texts = figure.findobj(Text)
    with suppress(CrabmapError):  # a name that no font can draw must not cost the report, whose tables have it
        families = families_for("".join(text.get_text() for text in texts))
        for text in texts:
            text.set_fontfamily(families)
    figure.savefig(buffer, format="png", dpi=120)
    return buffer.getvalue()


def data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
