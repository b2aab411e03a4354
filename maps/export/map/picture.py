"""A map as a PNG for a chat message, or as a one-page PDF, which adds the charts."""

from pathlib import Path
from typing import Any

import shapely
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.dates import AutoDateLocator, DateFormatter, date2num
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from crabcore.translation import Translator
from maps.density.density_map import DensityMap
from maps.density.history import DayFigure
from maps.export import picture
from maps.export.map.drawing import WHOLE_TREND_SHARE, MapDrawing
from maps.export.map.finding import description, figures, finding, notes
from maps.export.map.messages import map_translator
from maps.export.palette import COLOURS
from maps.export.picture import PATCH_STYLES, PageLayout

_CHARTS_HEIGHT_IN = 2.05


def write_picture(density_map: DensityMap, path: Path, language: str | None) -> None:
    say = map_translator(language)
    with picture.picture_file(
        path,
        say,
        headline=finding(density_map, say),
        description=description(density_map, say),
        pond_name=density_map.pond.name if density_map.pond else "",
        models=density_map.models,
    ) as layout:
        layout.write_notes(notes(density_map, say))
        if path.suffix.lower() == ".pdf":
            _draw_charts(layout, density_map, say)
        layout.write_figures(figures(density_map, say), 10.5, say)
        if density_map.cells.surveyed.any():
            _draw_map(layout, MapDrawing(density_map), say)
        else:
            layout.close_up()


def _draw_map(layout: PageLayout, drawing: MapDrawing, say: Translator) -> None:
    cells = drawing.density_map.cells
    foot_in = layout.foot_in + 1.1
    width_in = picture.draw_seen(layout, foot_in, drawing.water_m, drawing.seen_m, say)
    axes = layout.axes(0, foot_in, width_in, layout.top_in - foot_in)
    picture.draw_pond(axes, drawing.water_m)
    colours = [colour for colour in drawing.colours if colour]
    shapes = [picture.outline_of(shape_m) for shape_m in cells.shapes_m[cells.surveyed]]
    axes.add_collection(PathCollection(shapes, facecolors=colours, edgecolors=colours, linewidths=0.3, zorder=1))
    axes.add_collection(LineCollection(drawing.track_m, colors=COLOURS["track"], linewidths=0.5, alpha=0.6, zorder=2))
    keys = [
        Line2D([], [], color=COLOURS["track"], linewidth=0.7, label=say("track")),
        Patch(label=say("not_surveyed"), **PATCH_STYLES["not_surveyed"]),
        *_draw_overlays(axes, drawing, say),
    ]
    picture.draw_scale_and_north(axes, drawing.water_m, say)

    ramp_axes = layout.axes(0.05, layout.foot_in + 0.5, 0.44 * layout.width_in, 0.18)
    picture.draw_ramp(ramp_axes, drawing.top_per_m2, say("per_m2"))
    legend_axes = layout.axes(0.48 * layout.width_in, layout.foot_in + 0.2, 0.52 * layout.width_in, 0.8)
    picture.draw_legend(legend_axes, keys)


def _draw_overlays(axes: Axes, drawing: MapDrawing, say: Translator) -> list[Any]:
    """Draw the hot spots, no-go zones and changes that the map has. Returns their keys, for the legend."""
    cells = drawing.density_map.cells
    change = drawing.density_map.change
    keys: list[Any] = []
    for key, shape_m in (("hot", drawing.union_m(cells.hot)), ("no_go", drawing.no_go_m)):
        if not shape_m.is_empty:
            picture.draw_shape(axes, shape_m, zorder=4, **PATCH_STYLES[key])
            keys.append(Patch(label=say(key), **PATCH_STYLES[key]))
    if not change:
        return keys
    for key, mark, marker, colour in (("more", 1, "+", "ink"), ("fewer", -1, "_", "fewer")):
        marked = change.marks == mark
        if marked.any():
            middles_m = shapely.get_coordinates(shapely.centroid(cells.shapes_m[marked]))
            style: dict[str, Any] = {"marker": marker, "color": COLOURS[colour], "linestyle": "", "markersize": 3.5}
            keys += axes.plot(*middles_m.T, markeredgewidth=0.7, label=say(key), zorder=5, **style)
    return keys


def _draw_charts(layout: PageLayout, density_map: DensityMap, say: Translator) -> None:
    spans = density_map.spans_by_cm
    column = 0
    if len(density_map.trend) > 1:
        layout.write_notes([say("about_trend")])
        _draw_trend(_chart_axes(layout, column, say("trend")), density_map.trend)
        column += 1
    if spans:
        axes = _chart_axes(layout, column, say("spans"))
        axes.bar(range(len(spans)), spans, 0.9, align="edge", color=COLOURS["good"])
        column += 1
    if column:
        layout.foot_in += _CHARTS_HEIGHT_IN


def _chart_axes(layout: PageLayout, column: int, title: str) -> Axes:
    axes = layout.axes(0.4 + column * layout.width_in / 2, layout.foot_in + 0.45, layout.width_in / 2 - 0.6, 1.2)
    axes.set_title(title, size=9.5, loc="left")
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _draw_trend(axes: Axes, trend: list[DayFigure]) -> None:
    days = date2num([each.day for each in trend])
    axes.vlines(days, [each.per_m2.low for each in trend], [each.per_m2.high for each in trend], COLOURS["fair"])
    fills = [COLOURS["good"] if each.surveyed_share >= WHOLE_TREND_SHARE else "white" for each in trend]
    axes.scatter(days, [each.per_m2.estimate for each in trend], 14, fills, edgecolors=COLOURS["good"], zorder=3)
    axes.xaxis.set(major_locator=AutoDateLocator(minticks=1, maxticks=5), major_formatter=DateFormatter("%m-%d"))
    axes.set_ylim(bottom=0)
