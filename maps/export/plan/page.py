"""`plan.html`. Only its choice of language needs a script."""

import io
from pathlib import Path

import shapely
from PIL import Image

from maps.export.page import as_base64, write_bilingual_page
from maps.export.palette import COLOURS
from maps.export.plan.drawing import DOCK_COLOUR, TRANSIT_COLOUR, PlanPanel, drawing_of
from maps.export.plan.messages import plan_translator
from maps.export.plan.recognition import mark_of
from maps.export.plan.report import PlanReport
from maps.export.shapes import all_rings, scale_bar_m
from maps.export.svg import seen_still, svg_lines


def write_page(report: PlanReport, path: Path, language: str | None) -> None:
    drawing = drawing_of(report)

    def png(panel: PlanPanel) -> str:
        file = io.BytesIO()
        Image.fromarray(drawing.rgb(panel)).save(file, "PNG")
        return as_base64(file.getvalue())

    write_bilingual_page(
        path,
        "plan.html",
        language,
        plan_translator,
        ["language.js"],
        data={"language": language, "mark": mark_of(report)},
        report=report,
        drawing=drawing,
        still=seen_still(drawing.water_m, drawing.seen_m),
        scale_m=scale_bar_m(drawing.water_m),
        colours=COLOURS | {"transit": TRANSIT_COLOUR, "dock": DOCK_COLOUR},
        png=png,
        lines=svg_lines,
        outline=_outline,
    )


def _outline(shape_m: shapely.Geometry) -> str:
    return svg_lines(all_rings(shape_m.simplify(0.03)))
