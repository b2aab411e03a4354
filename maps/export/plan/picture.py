"""A plan as a PNG for a chat message, or as a page to print."""

from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch

from crabcore.files import atomic_path
from crabcore.translation import Translator
from maps.export.map.drawing import COLOURS, RAMP
from maps.export.map.picture import A4_IN, CHAT_IN, LOOKS, PageLayout, draw_frame, draw_seen, outline_of, picture_style
from maps.export.plan.drawing import DOCK_COLOUR, TRANSIT_COLOUR, PlanDrawing, PlanPanel
from maps.export.plan.messages import plan_translator
from maps.export.plan.report import PlanReport

_LINES: dict[str, dict[str, Any]] = {
    "feeding": {"color": COLOURS["track"], "linewidth": 0.7},
    "transit": {"color": TRANSIT_COLOUR, "linewidth": 0.7, "linestyle": "--"},
    "dock": {"color": DOCK_COLOUR, "marker": "o", "markeredgecolor": "white", "markersize": 8, "linestyle": ""},
}


def write_picture(report: PlanReport, path: Path, language: str) -> None:
    say = plan_translator(language)
    drawing = PlanDrawing(report)
    form = path.suffix[1:].lower()
    with picture_style(say, report.plan.pond_name, report.plan.models), atomic_path(path) as scratch:
        sheet = PageLayout(Figure(A4_IN if form == "pdf" else CHAT_IN))
        sheet.write(report.finding(say), 15)
        for note in reversed(report.notes(say)):
            sheet.write(note, 8.5, at_foot=True)
        for label, value in reversed(report.figures(say)):
            sheet.write(say("row", label=label, value=value), 10, at_foot=True)
        _draw_keys(sheet, drawing, say)
        _draw_panels(sheet, drawing, say)
        sheet.figure.savefig(scratch, format=form, dpi=170, metadata={"Title": report.description(say)})


def _draw_keys(sheet: PageLayout, drawing: PlanDrawing, say: Translator) -> None:
    ramp = ScalarMappable(Normalize(0, drawing.top_g_per_m2), LinearSegmentedColormap.from_list("feed", RAMP))
    bar = sheet.axes(0.05, sheet.foot_in + 0.4, 0.36 * sheet.width_in, 0.16)
    sheet.figure.colorbar(ramp, bar, orientation="horizontal", extend="max")
    bar.set_title(say("g_per_m2"), size=10, loc="left")
    keys: list[Any] = [Line2D([], [], label=say(word), **look) for word, look in _LINES.items()]
    keys.append(Patch(label=say("not_fed"), **LOOKS["not_surveyed"]))
    keys += [] if drawing.no_go_m.is_empty else [Patch(label=say("no_go"), **LOOKS["no_go"])]
    legend = sheet.axes(0.4 * sheet.width_in, sheet.foot_in + 0.1, 0.6 * sheet.width_in, 0.75)
    legend.set_axis_off()
    legend.legend(handles=keys, loc="center left", ncols=2, frameon=False, fontsize=9, columnspacing=1)
    sheet.foot_in += 0.95


def _draw_panels(sheet: PageLayout, drawing: PlanDrawing, say: Translator) -> None:
    """Side by side, unless the pond is much wider than it is long."""
    west_m, south_m, east_m, north_m = drawing.water_m.bounds
    count = len(drawing.panels)
    stacked = east_m - west_m > 1.3 * (north_m - south_m)
    width_in = draw_seen(sheet, sheet.foot_in, drawing.water_m, drawing.seen_m, say) / (1 if stacked else count)
    height_in = (sheet.top_in - sheet.foot_in) / (count if stacked else 1)
    for index, panel in enumerate(drawing.panels):
        left_in, top_in = (0, sheet.top_in - index * height_in) if stacked else (index * width_in, sheet.top_in)
        axes = sheet.axes(left_in, top_in - height_in, width_in - 0.1, height_in - 0.25 * (count > 1))
        axes.set_title(say(panel.word) if count > 1 else "", size=10, loc="left", pad=3)
        _draw_panel(axes, drawing, panel)
        draw_frame(axes, drawing.water_m, say)


def _draw_panel(axes: Axes, drawing: PlanDrawing, panel: PlanPanel) -> None:
    west_m, south_m, east_m, north_m = drawing.water_m.bounds
    axes.set_axis_off()
    axes.add_patch(PathPatch(outline_of(drawing.water_m), zorder=0, **LOOKS["not_surveyed"]))
    if not panel.fed_m.is_empty:
        image = axes.imshow(drawing.rgb(panel), extent=(west_m, east_m, south_m, north_m), interpolation="bilinear")
        image.set(zorder=1, clip_path=PathPatch(outline_of(panel.fed_m), transform=axes.transData))
    axes.add_collection(LineCollection(panel.transits_m, **_LINES["transit"]))
    axes.add_collection(LineCollection(panel.feeding_m + panel.arrows_m, **_LINES["feeding"]))
    axes.add_patch(
        PathPatch(outline_of(drawing.water_m), fill=False, edgecolor=COLOURS["ink"], linewidth=0.8, zorder=3)
    )
    if not drawing.no_go_m.is_empty:
        axes.add_patch(PathPatch(outline_of(drawing.no_go_m), zorder=4, **LOOKS["no_go"]))
    axes.plot(*drawing.dock_m, zorder=5, **_LINES["dock"])
