"""The farm's map for the PDF, laid out as on the page."""

import numpy as np
import shapely

from crabcore.translation import Translator
from maps.export.farm_layout import FONT_PX, WIDTH_PX, lay_out_farm
from maps.export.numbers import round_up
from maps.export.palette import COLOURS
from maps.export.report.marks import DrawnLabel, DrawnLines, Sketch, circle
from maps.export.shapes import all_rings
from maps.farm.report import FarmReport

_FILLS = {None: "#bcd9ee", False: "#ffe9b3", True: "#f8c9c4"}
_LEAST_BAR_PX = 25


def attention_mark(x: float, y: float, urgent: bool, size: float = 4) -> DrawnLines:
    """The two marks differ in shape, so that they survive a printer with no colour."""
    if urgent:
        return DrawnLines([[x, y] + size * np.array([[0, -1], [1.1, 0.9], [-1.1, 0.9]])], fill="#b3261e")
    return DrawnLines([circle(x, y, 0.65 * size)], "#ffffff", "#8a5200", 0.35 * size)


def farm_sketch(report: FarmReport, say: Translator) -> tuple[Sketch, float]:
    """The map, which is `WIDTH_PX` wide, and its height."""
    layout = lay_out_farm([pond.status.pond for pond in report.ponds])
    is_urgent = report.is_urgent
    sketch = Sketch([DrawnLines([ring for frame in layout.frames_px for ring in _rings(frame)], fill="#f1f4f5")])
    for pond in layout.ponds:
        sketch.shapes.append(DrawnLines(_rings(pond.water_px), _FILLS[is_urgent.get(pond.name)], COLOURS["track"], 0.6))
    for pond in layout.ponds:
        middle = pond.label_px.centroid
        if not pond.water_px.contains(middle):
            leader = shapely.get_coordinates([pond.water_px.point_on_surface(), middle]) * [1, -1]
            sketch.shapes.append(DrawnLines([leader], stroke=COLOURS["track"], width=0.6))
        is_marked = pond.name in is_urgent
        if is_marked:
            sketch.shapes.append(attention_mark(middle.x, -middle.y - 6.5, is_urgent[pond.name], 5))
        y = -middle.y + (11 if is_marked else 4)
        sketch.labels.append(DrawnLabel(middle.x, y, pond.label, 0.9 * FONT_PX, "middle", COLOURS["ink"]))

    y = layout.height_px + 16
    bar_m = round_up(_LEAST_BAR_PX / layout.px_per_m)
    bar_px = bar_m * layout.px_per_m
    sketch.shapes.append(
        DrawnLines([np.array([[0, y - 7], [0, y - 2], [bar_px, y - 2], [bar_px, y - 7]])], stroke=COLOURS["ink"])
    )
    sketch.labels.append(DrawnLabel(bar_px + 5, y, f"{say('metres', length=f'{bar_m:g}')} · ↑{say('north')}", 10))
    for urgent, key, x in ((True, "is_urgent", WIDTH_PX - 180), (False, "not_urgent", WIDTH_PX - 105)):
        if urgent in is_urgent.values():
            sketch.shapes.append(attention_mark(x, y - 4, urgent, 5))
            sketch.labels.append(DrawnLabel(x + 9, y, say(key), 10))
    if len(layout.frames_px) > 1:
        y += 15
        sketch.labels.append(DrawnLabel(0, y, say("frames_apart"), 9))
    return sketch, y + 4


def _rings(shape_px: shapely.Geometry) -> list[np.ndarray]:
    return [ring[:-1] * [1, -1] for ring in all_rings(shape_px)]
