"""A PNG for a chat message, and a one-page PDF, which adds the charts."""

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
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.dates import AutoDateLocator, DateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path as Outline

from crabcore.files import atomic_path
from crabcore.translation import Translator
from maps.density.density_map import DensityMap
from maps.export.fonts import families_for
from maps.export.map.drawing import COLOURS, RAMP, VISIBILITIES, WHOLE_TREND_SHARE, MapDrawing, round_up
from maps.export.map.finding import description, figures, finding, notes
from maps.export.map.messages import map_translator
from maps.export.shapes import rings_of
from maps.store.models import CountingModel

A4_IN = (8.27, 11.69)
CHAT_IN = (6.4, 9.6)
_MARGIN_IN = 0.4
_SEEN_WIDTH_IN = 1.9
_SEEN_KEYS_IN = 1.0
LOOKS: dict[str, dict[str, Any]] = {
    "not_surveyed": {"facecolor": "white", "edgecolor": COLOURS["hatch"], "hatch": "////", "linewidth": 0},
    "hot": {"fill": False, "edgecolor": COLOURS["hot"], "linewidth": 1.3},
    "no_go": {"fill": False, "edgecolor": COLOURS["no_go"], "linewidth": 1.5, "linestyle": "--"},
}


def write_picture(density_map: DensityMap, path: Path, language: str) -> None:
    say = map_translator(language)
    printed = path.suffix.lower() == ".pdf"
    headline = finding(density_map, say)
    title = description(density_map, say)
    rows = figures(density_map, say)
    with (
        picture_style(say, density_map.pond.name if density_map.pond else "", density_map.models),
        atomic_path(path) as scratch,
    ):
        sheet = PageLayout(Figure(A4_IN if printed else CHAT_IN))
        sheet.write(headline, 15)
        for line in reversed(notes(density_map, say)):
            sheet.write(line, 8.5, at_foot=True)
        if printed:
            _draw_charts(sheet, density_map, say)
        for label, value in reversed(rows):
            sheet.write(say("row", label=label, value=value), 10.5, at_foot=True)
        if density_map.cells.surveyed.any():
            _draw_map(sheet, MapDrawing(density_map), say)
        else:
            sheet.close_up()
        sheet.figure.savefig(scratch, format=path.suffix[1:].lower(), dpi=170, metadata={"Title": title})


@contextmanager
def picture_style(say: Translator, pond_name: str, models: Sequence[CountingModel]) -> Iterator[None]:
    """A stored model cannot be renamed, so a character of its name that no font has is drawn as a box."""
    families = families_for("".join([*say.all.values(), pond_name]), "".join(model.label for model in models))
    style: Any = {"font.family": families, "font.size": 10, "text.parse_math": False, "pdf.fonttype": 42}
    with matplotlib.rc_context(matplotlib.rcParamsDefault | style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


class PageLayout:
    """Hands out strips of the page from its top and its foot. What is left is the map's."""

    def __init__(self, figure: Figure) -> None:
        self.figure = figure
        self.width_in, self.top_in = figure.get_size_inches() - [2 * _MARGIN_IN, _MARGIN_IN]
        self.foot_in = _MARGIN_IN
        self._foot_texts = list[Any]()

    def write(self, text: str, size_pt: float, at_foot: bool = False) -> None:
        lines = _wrapped(text, self.width_in * 72 / size_pt)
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

    def axes(self, left_in: float, foot_in: float, width_in: float, height_in: float) -> Axes:
        page_in = np.tile(self.figure.get_size_inches(), 2)
        return self.figure.add_axes(tuple([_MARGIN_IN + left_in, foot_in, width_in, height_in] / page_in))

    def close_up(self) -> None:
        for text in self._foot_texts:
            text.set_y(text.get_position()[1] + self.top_in - self.foot_in - 0.2)


def _wrapped(text: str, width_em: float) -> list[str]:
    """Matplotlib breaks lines only at spaces, which Chinese does not have."""
    lines = [""]
    for piece in re.findall(r"[!-~²×]{1,24}[，。）；：]? ?|.[，。）；：]? ?", text):
        used_em = sum(1 if unicodedata.east_asian_width(each) in "WF" else 0.58 for each in lines[-1] + piece)
        if used_em > width_em:
            lines.append("")
        lines[-1] += piece
    return lines


def outline_of(shape_m: shapely.Geometry) -> Outline:
    return Outline.make_compound_path(*(Outline(ring, closed=True) for part in rings_of(shape_m) for ring in part))


def _draw_map(sheet: PageLayout, drawing: MapDrawing, say: Translator) -> None:
    density_map = drawing.density_map
    foot_in = sheet.foot_in + 1.1
    cells = density_map.cells
    change = density_map.change
    width_in = draw_seen(sheet, foot_in, drawing.water_m, drawing.seen_m, say)
    axes = sheet.axes(0, foot_in, width_in, sheet.top_in - foot_in)
    axes.set_axis_off()
    axes.add_patch(PathPatch(outline_of(drawing.water_m), zorder=0, **LOOKS["not_surveyed"]))
    colours = [colour for colour in drawing.colours if colour]
    shapes = [outline_of(shape_m) for shape_m in cells.shapes_m[cells.surveyed]]
    axes.add_collection(PathCollection(shapes, facecolors=colours, edgecolors=colours, linewidths=0.3, zorder=1))
    axes.add_collection(LineCollection(drawing.track_m, colors=COLOURS["track"], linewidths=0.5, alpha=0.6, zorder=2))
    axes.add_patch(
        PathPatch(outline_of(drawing.water_m), fill=False, edgecolor=COLOURS["ink"], linewidth=0.8, zorder=3)
    )

    keys: list[Any] = [Line2D([], [], color=COLOURS["track"], linewidth=0.7, label=say("track"))]
    keys.append(Patch(label=say("not_surveyed"), **LOOKS["not_surveyed"]))
    overlays = {"hot": drawing.united_m(cells.hot), "no_go": drawing.no_go_m}
    for key, shape_m in overlays.items():
        if not shape_m.is_empty:
            axes.add_patch(PathPatch(outline_of(shape_m), zorder=4, **LOOKS[key]))
            keys.append(Patch(label=say(key), **LOOKS[key]))
    for key, mark, marker, colour in (("more", 1, "+", "ink"), ("fewer", -1, "_", "fewer")):
        if change and (marked := change.marks == mark).any():
            middles_m = shapely.get_coordinates(shapely.centroid(cells.shapes_m[marked]))
            look: dict[str, Any] = {"marker": marker, "color": COLOURS[colour], "linestyle": "", "markersize": 3.5}
            keys += axes.plot(*middles_m.T, markeredgewidth=0.7, label=say(key), zorder=5, **look)
    draw_frame(axes, drawing.water_m, say)

    ramp = ScalarMappable(Normalize(0, drawing.top_per_m2), LinearSegmentedColormap.from_list("density", RAMP))
    bar = sheet.axes(0.05, sheet.foot_in + 0.5, 0.44 * sheet.width_in, 0.18)
    sheet.figure.colorbar(ramp, bar, orientation="horizontal", extend="max")
    bar.set_title(say("per_m2"), size=10, loc="left")
    legend = sheet.axes(0.48 * sheet.width_in, sheet.foot_in + 0.2, 0.52 * sheet.width_in, 0.8)
    legend.set_axis_off()
    legend.legend(handles=keys, loc="center left", ncols=2, frameon=False, fontsize=9, columnspacing=1)


def draw_seen(
    sheet: PageLayout, foot_in: float, water_m: shapely.Geometry, seen_m: dict[str, shapely.Geometry], say: Translator
) -> float:
    """A small map at the right of how well the bottom was seen, if that is known. Returns the width that is left."""
    if not seen_m:
        return float(sheet.width_in)
    left_in = sheet.width_in - _SEEN_WIDTH_IN
    west_m, south_m, east_m, north_m = water_m.bounds
    room_in = max(sheet.top_in - foot_in - _SEEN_KEYS_IN - 0.35, 0.4)
    height_in = min(_SEEN_WIDTH_IN * (north_m - south_m) / (east_m - west_m), room_in)
    axes = sheet.axes(left_in, foot_in + _SEEN_KEYS_IN + (room_in - height_in) / 2, _SEEN_WIDTH_IN, height_in)
    axes.set_axis_off()
    axes.set_title(say("how_seen"), size=9)
    axes.add_patch(PathPatch(outline_of(water_m), **LOOKS["not_surveyed"]))
    for word, shape_m in seen_m.items():
        axes.add_patch(PathPatch(outline_of(shape_m), facecolor=COLOURS[word], linewidth=0))
    axes.add_patch(PathPatch(outline_of(water_m), fill=False, edgecolor=COLOURS["ink"], linewidth=0.6, clip_on=False))
    axes.set(xlim=(west_m, east_m), ylim=(south_m, north_m), aspect="equal")
    keys = [Patch(facecolor=COLOURS[word], label=say(word)) for word in VISIBILITIES]
    keys.append(Patch(label=say("not_passed"), **LOOKS["not_surveyed"]))
    axes.legend(handles=keys, loc="upper center", bbox_to_anchor=(0.5, 0), frameon=False, fontsize=8, labelspacing=0.3)
    return float(left_in - 0.15)


def draw_frame(axes: Axes, water_m: shapely.Geometry, say: Translator) -> None:
    """The scale and north go under the pond."""
    west_m, south_m, east_m, north_m = water_m.bounds
    unit_m = max(east_m - west_m, north_m - south_m) / 100
    bar_m = round_up(12 * unit_m)
    ink = COLOURS["ink"]
    east_m = max(east_m, west_m + bar_m + 30 * unit_m)
    axes.plot([west_m] * 2 + [west_m + bar_m] * 2, south_m - np.array([4, 6, 6, 4]) * unit_m, color=ink, linewidth=1.2)
    axes.text(west_m + bar_m + 2 * unit_m, south_m - 6 * unit_m, say("metres", length=f"{bar_m:g}"))
    axes.fill(east_m - np.array([2, 0, 2, 4]) * unit_m, south_m - np.array([2, 8, 6.5, 8]) * unit_m, color=ink)
    axes.text(east_m - 5 * unit_m, south_m - 6.5 * unit_m, say("north"), ha="right")
    axes.set(xlim=(west_m - unit_m, east_m + unit_m), ylim=(south_m - 9 * unit_m, north_m + unit_m), aspect="equal")


def _draw_charts(sheet: PageLayout, density_map: DensityMap, say: Translator) -> None:
    trend = density_map.trend
    shells = density_map.shells_by_cm
    count = 0

    def chart(title: str) -> Axes:
        axes = sheet.axes(0.4 + count * sheet.width_in / 2, sheet.foot_in + 0.45, sheet.width_in / 2 - 0.6, 1.2)
        axes.set_title(say(title), size=9.5, loc="left")
        axes.tick_params(labelsize=8)
        axes.spines[["top", "right"]].set_visible(False)
        return axes

    if len(trend) > 1:
        sheet.write(say("about_trend"), 8.5, at_foot=True)
        axes = chart("trend")
        days = date2num([each.day for each in trend])
        count = count + 1
        axes.vlines(days, [each.per_m2.low for each in trend], [each.per_m2.high for each in trend], COLOURS["fair"])
        fills = [COLOURS["good"] if each.surveyed_share >= WHOLE_TREND_SHARE else "white" for each in trend]
        axes.scatter(days, [each.per_m2.estimate for each in trend], 14, fills, edgecolors=COLOURS["good"], zorder=3)
        axes.xaxis.set(major_locator=AutoDateLocator(minticks=1, maxticks=5), major_formatter=DateFormatter("%m-%d"))
        axes.set_ylim(bottom=0)
    if shells:
        chart("shells").bar(range(len(shells)), shells, 0.95, align="edge", color=COLOURS["good"])
        count += 1
    sheet.foot_in += 2.05 * bool(count)
