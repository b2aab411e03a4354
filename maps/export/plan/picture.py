"""A plan as a PNG for a chat message, or as a page to print."""

from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch

from crabcore.translation import Translator
from maps.export import picture
from maps.export.palette import COLOURS
from maps.export.picture import PATCH_STYLES, PageLayout
from maps.export.plan.drawing import DOCK_COLOUR, TRANSIT_COLOUR, PlanDrawing, PlanPanel, drawing_of
from maps.export.plan.messages import plan_translator
from maps.export.plan.recognition import mark_of
from maps.export.plan.report import PlanReport

_LINE_STYLES: dict[str, dict[str, Any]] = {
    "feeding": {"color": COLOURS["track"], "linewidth": 0.7},
    "transit": {"color": TRANSIT_COLOUR, "linewidth": 0.7, "linestyle": "--"},
    "dock": {"color": DOCK_COLOUR, "marker": "o", "markeredgecolor": "white", "markersize": 8, "linestyle": ""},
}


def write_picture(report: PlanReport, path: Path, language: str | None) -> None:
    say = plan_translator(language)
    drawing = drawing_of(report)
    with picture.picture_file(
        path,
        say,
        headline=report.finding(say),
        description=report.description(say),
        pond_name=report.plan.pond_name,
        models=report.plan.models,
        keywords=mark_of(report),
    ) as layout:
        layout.write_notes(report.notes(say))
        layout.write_figures(report.figures(say), 10, say)
        _draw_keys(layout, drawing, say)
        _draw_panels(layout, drawing, say)


def _draw_keys(layout: PageLayout, drawing: PlanDrawing, say: Translator) -> None:
    ramp_axes = layout.axes(0.05, layout.foot_in + 0.4, 0.36 * layout.width_in, 0.16)
    picture.draw_ramp(ramp_axes, drawing.top_g_per_m2, say("g_per_m2"))
    keys: list[Any] = [Line2D([], [], label=say(key), **style) for key, style in _LINE_STYLES.items()]
    keys.append(Patch(label=say("not_fed"), **PATCH_STYLES["not_surveyed"]))
    if not drawing.no_go_m.is_empty:
        keys.append(Patch(label=say("no_go"), **PATCH_STYLES["no_go"]))
    legend_axes = layout.axes(0.4 * layout.width_in, layout.foot_in + 0.1, 0.6 * layout.width_in, 0.75)
    picture.draw_legend(legend_axes, keys)
    layout.foot_in += 0.95


def _draw_panels(layout: PageLayout, drawing: PlanDrawing, say: Translator) -> None:
    """They go side by side, unless the pond is much wider than it is long."""
    west_m, south_m, east_m, north_m = drawing.water_m.bounds
    count = len(drawing.panels)
    is_wide = east_m - west_m > 1.3 * (north_m - south_m)
    rows, columns = (count, 1) if is_wide else (1, count)
    width_in = picture.draw_seen(layout, layout.foot_in, drawing.water_m, drawing.seen_m, say) / columns
    height_in = (layout.top_in - layout.foot_in) / rows
    title_in = 0.25 if count > 1 else 0
    for index, panel in enumerate(drawing.panels):
        row, column = divmod(index, columns)
        top_in = layout.top_in - row * height_in
        axes = layout.axes(column * width_in, top_in - height_in, width_in - 0.1, height_in - title_in)
        if count > 1:
            axes.set_title(say(panel.key), size=10, loc="left", pad=3)
        _draw_panel(axes, drawing, panel)
        picture.draw_scale_and_north(axes, drawing.water_m, say)


def _draw_panel(axes: Axes, drawing: PlanDrawing, panel: PlanPanel) -> None:
    west_m, south_m, east_m, north_m = drawing.water_m.bounds
    picture.draw_pond(axes, drawing.water_m)
    if not panel.fed_m.is_empty:
        image = axes.imshow(drawing.rgb(panel), extent=(west_m, east_m, south_m, north_m), interpolation="bilinear")
        image.set(zorder=1, clip_path=PathPatch(picture.outline_of(panel.fed_m), transform=axes.transData))
    axes.add_collection(LineCollection(panel.transits_m, **_LINE_STYLES["transit"]))
    axes.add_collection(LineCollection(panel.feeding_m + panel.arrows_m, **_LINE_STYLES["feeding"]))
    if not drawing.no_go_m.is_empty:
        picture.draw_shape(axes, drawing.no_go_m, zorder=4, **PATCH_STYLES["no_go"])
    axes.plot(*drawing.dock_m, zorder=5, **_LINE_STYLES["dock"])
