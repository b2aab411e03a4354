"""What the pictures of a map and of a plan share: a PNG for a chat message, or a one-page PDF."""

import io
import re
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path as Outline

from crabcore.files import write_bytes
from crabcore.translation import Translator
from maps.export.fonts import families_for
from maps.export.palette import COLOURS, RAMP, VISIBILITIES
from maps.export.shapes import all_rings, longer_side_m, scale_bar_m
from maps.export.trimmed_fonts import with_trimmed_first
from maps.store.models import CountingModel

_A4_IN = (8.27, 11.69)
_CHAT_IN = (6.4, 9.6)
_MARGIN_IN = 0.4
_SEEN_WIDTH_IN = 1.9
_SEEN_KEYS_IN = 1.0
PATCH_STYLES: dict[str, dict[str, Any]] = {
    "not_surveyed": {"facecolor": "white", "edgecolor": COLOURS["hatch"], "hatch": "////", "linewidth": 0},
    "hot": {"fill": False, "edgecolor": COLOURS["hot"], "linewidth": 1.3},
    "no_go": {"fill": False, "edgecolor": COLOURS["no_go"], "linewidth": 1.5, "linestyle": "--"},
}


class PageLayout:
    """A picture's page, which hands out strips from its top and its foot. What is left is for the drawing."""

    def __init__(self, figure: Figure) -> None:
        self.figure = figure
        self.width_in, self.top_in = figure.get_size_inches() - [2 * _MARGIN_IN, _MARGIN_IN]
        self.foot_in = _MARGIN_IN
        self._foot_texts = list[Any]()

    def write(self, text: str, size_pt: float, at_foot: bool = False) -> None:
        lines = _wrap_text(text, self.width_in * 72 / size_pt)
        height_in = (1.35 * len(lines) + 0.2) * size_pt / 72
        top_in = self.foot_in + height_in if at_foot else self.top_in
        written = self.figure.text(
            _MARGIN_IN, top_in, "\n".join(lines), size=size_pt, va="top", transform=self.figure.dpi_scale_trans
        )
        if at_foot:
            self.foot_in += height_in
            self._foot_texts.append(written)
        else:
            self.top_in -= height_in

    def write_notes(self, notes: Sequence[str]) -> None:
        for note in reversed(notes):
            self.write(note, 8.5, at_foot=True)

    def write_figures(self, rows: Sequence[tuple[str, str]], size_pt: float, say: Translator) -> None:
        for label, value in reversed(rows):
            self.write(say("row", label=label, value=value), size_pt, at_foot=True)

    def axes(self, left_in: float, foot_in: float, width_in: float, height_in: float) -> Axes:
        page_in = np.tile(self.figure.get_size_inches(), 2)
        return self.figure.add_axes(tuple([_MARGIN_IN + left_in, foot_in, width_in, height_in] / page_in))

    def close_up(self) -> None:
        """Move the text at the foot up under the headline, where there is nothing to draw."""
        for text in self._foot_texts:
            text.set_y(text.get_position()[1] + self.top_in - self.foot_in - 0.2)


def _wrap_text(text: str, width_em: float) -> list[str]:
    """Matplotlib breaks lines only at spaces, which Chinese does not have."""
    lines = [""]
    for piece in re.findall(r"[!-~²×]{1,24}[，。）；：]? ?|.[，。）；：]? ?", text):
        used_em = sum(1 if unicodedata.east_asian_width(each) in "WF" else 0.58 for each in lines[-1] + piece)
        if used_em > width_em:
            lines.append("")
        lines[-1] += piece
    return lines


@contextmanager
def drawing_in(families: list[str]) -> Iterator[None]:
    """Matplotlib's own style, whatever the user has set, with these fonts and with text taken as it is."""
    style: Any = {"font.family": families, "font.size": 10, "text.parse_math": False, "pdf.fonttype": 42}
    with matplotlib.rc_context(matplotlib.rcParamsDefault | style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


@contextmanager
def picture_file(
    path: Path,
    say: Translator,
    *,
    headline: str,
    description: str,
    pond_name: str,
    models: Sequence[CountingModel],
    keywords: str | None = None,
) -> Iterator[PageLayout]:
    """A page with its headline, which is saved to `path` once the caller has drawn the rest."""
    file_format = path.suffix[1:].lower()
    # A stored model cannot be renamed, so a character of its name that no font has is drawn as a box.
    families = families_for("".join([*say.all.values(), pond_name]), "".join(model.label for model in models))
    if file_format == "pdf":
        families = with_trimmed_first(families)
    memory = io.BytesIO()  # on a full disk, Matplotlib's PDF writer fails again as it cleans up, and hides the cause
    with drawing_in(families):
        layout = PageLayout(Figure(_A4_IN if file_format == "pdf" else _CHAT_IN))
        layout.write(headline, 15)
        yield layout
        metadata = {"Title": description} | ({"Keywords": keywords} if keywords else {})
        layout.figure.savefig(memory, format=file_format, dpi=170, metadata=metadata)
    write_bytes(path, memory.getvalue())


def outline_of(shape_m: shapely.Geometry) -> Outline:
    return Outline.make_compound_path(*(Outline(ring, closed=True) for ring in all_rings(shape_m)))


def draw_shape(axes: Axes, shape_m: shapely.Geometry, **style: Any) -> None:
    axes.add_patch(PathPatch(outline_of(shape_m), **style))


def draw_pond(axes: Axes, water_m: shapely.Geometry) -> None:
    """Draw hatched water at z-order 0 and its bank at 3, so that a result can go between them."""
    axes.set_axis_off()
    draw_shape(axes, water_m, zorder=0, **PATCH_STYLES["not_surveyed"])
    draw_shape(axes, water_m, fill=False, edgecolor=COLOURS["ink"], linewidth=0.8, zorder=3)


def draw_ramp(axes: Axes, top: float, title: str) -> None:
    ramp = ScalarMappable(Normalize(0, top), LinearSegmentedColormap.from_list("ramp", RAMP))
    axes.figure.colorbar(ramp, axes, orientation="horizontal", extend="max")
    axes.set_title(title, size=10, loc="left")


def draw_legend(axes: Axes, keys: Sequence[Any]) -> None:
    axes.set_axis_off()
    axes.legend(handles=keys, loc="center left", ncols=2, frameon=False, fontsize=9, columnspacing=1)


def draw_seen(
    layout: PageLayout, foot_in: float, water_m: shapely.Geometry, seen_m: dict[str, shapely.Geometry], say: Translator
) -> float:
    """Draw, at the right, a small map of how well the bottom was seen, if known. Returns the width that is left."""
    if not seen_m:
        return float(layout.width_in)
    left_in = layout.width_in - _SEEN_WIDTH_IN
    west_m, south_m, east_m, north_m = water_m.bounds
    room_in = max(layout.top_in - foot_in - _SEEN_KEYS_IN - 0.35, 0.4)
    height_in = min(_SEEN_WIDTH_IN * (north_m - south_m) / (east_m - west_m), room_in)
    axes = layout.axes(left_in, foot_in + _SEEN_KEYS_IN + (room_in - height_in) / 2, _SEEN_WIDTH_IN, height_in)
    axes.set_axis_off()
    axes.set_title(say("how_seen"), size=9)
    draw_shape(axes, water_m, **PATCH_STYLES["not_surveyed"])
    for visibility, shape_m in seen_m.items():
        draw_shape(axes, shape_m, facecolor=COLOURS[visibility], linewidth=0)
    draw_shape(axes, water_m, fill=False, edgecolor=COLOURS["ink"], linewidth=0.6, clip_on=False)
    axes.set(xlim=(west_m, east_m), ylim=(south_m, north_m), aspect="equal")
    keys = [Patch(facecolor=COLOURS[visibility], label=say(visibility)) for visibility in VISIBILITIES]
    keys.append(Patch(label=say("not_passed"), **PATCH_STYLES["not_surveyed"]))
    axes.legend(handles=keys, loc="upper center", bbox_to_anchor=(0.5, 0), frameon=False, fontsize=8, labelspacing=0.3)
    return float(left_in - 0.15)


def draw_scale_and_north(axes: Axes, water_m: shapely.Geometry, say: Translator) -> None:
    """Draw a scale bar and a north arrow under the pond, and fit the axes round all three."""
    west_m, south_m, east_m, north_m = water_m.bounds
    unit_m = longer_side_m(water_m) / 100
    bar_m = scale_bar_m(water_m)
    ink = COLOURS["ink"]
    east_m = max(east_m, west_m + bar_m + 30 * unit_m)
    axes.plot([west_m] * 2 + [west_m + bar_m] * 2, south_m - np.array([4, 6, 6, 4]) * unit_m, color=ink, linewidth=1.2)
    axes.text(west_m + bar_m + 2 * unit_m, south_m - 6 * unit_m, say("metres", length=f"{bar_m:g}"))
    axes.fill(east_m - np.array([2, 0, 2, 4]) * unit_m, south_m - np.array([2, 8, 6.5, 8]) * unit_m, color=ink)
    axes.text(east_m - 5 * unit_m, south_m - 6.5 * unit_m, say("north"), ha="right")
    axes.set(xlim=(west_m - unit_m, east_m + unit_m), ylim=(south_m - 9 * unit_m, north_m + unit_m), aspect="equal")
