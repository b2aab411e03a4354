"""A map of all the farm's ponds as inline SVG, for the page and the report. It needs no script and no style sheet."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import shapely
from markupsafe import Markup

from crabcore.page import render_page
from crabcore.translation import Translator, tr
from maps.export import palette
from maps.export.farm_layout import FONT_PX, WIDTH_PX, PlacedPond, lay_out_farm
from maps.export.messages import SHARED_MESSAGES
from maps.export.numbers import round_up
from maps.export.svg import svg_lines, svg_path
from maps.ponds.pond import Pond

_MESSAGES = SHARED_MESSAGES | {
    "farm_map": tr("A map of the farm's ponds"),
    "urgent": tr("Urgent"),
    "attention": tr("Needs attention"),
    "frames_apart": tr("The frames share one scale. The land between them is left out."),
}
_LEAST_BAR_PX = 25


def farm_map_svg(
    ponds: Sequence[Pond],
    language: str,
    is_urgent: Mapping[str, bool] | None = None,
    link: Callable[[str], str] | None = None,
) -> Markup:
    """Draw the farm, with a scale and a legend. With no pond there is no map.

    Args:
        ponds: The ponds, in the order in which they are listed.
        language: That of the legend.
        is_urgent: For each pond that needs attention, by its name, whether that is urgent.
        link: Gives the URL to which a pond of that name leads.
    """
    if not ponds:
        return Markup()
    layout = lay_out_farm(ponds)
    marks = {name: "urgent" if urgent else "attention" for name, urgent in (is_urgent or {}).items()}
    bar_m = round_up(_LEAST_BAR_PX / layout.px_per_m)
    page = render_page(
        "maps.export",
        "farm_map.html",
        say=Translator(language, _MESSAGES),
        colours=palette.COLOURS,
        width_px=WIDTH_PX,
        height_px=layout.height_px,
        font_px=FONT_PX,
        frames=[svg_path(frame_px) for frame_px in layout.frames_px],
        ponds=[_drawn(pond) | {"mark": marks.get(pond.name), "url": link and link(pond.name)} for pond in layout.ponds],
        bar_m=bar_m,
        bar_px=bar_m * layout.px_per_m,
    )
    return Markup(page)


def _drawn(pond: PlacedPond) -> dict[str, Any]:
    middle = pond.label_px.centroid
    leader = ""
    if not pond.water_px.contains(middle):
        ends = shapely.get_coordinates(shapely.shortest_line(pond.water_px.point_on_surface(), middle))
        leader = svg_lines([ends], digits=1)
    return {
        "name": pond.name,
        "label": pond.label,
        "water": svg_path(pond.water_px),
        "box": svg_path(pond.label_px),
        "leader": leader,
        "x": round(middle.x, 1),
        "y": round(-middle.y, 1),
    }
