"""`plan.html`: one file, with both languages. Only the choice of language needs a script."""

import base64
import hashlib
import io
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path

import numpy as np
import shapely
from markupsafe import Markup
from PIL import Image

from crabcore.files import write_text
from crabcore.page import render_page
from crabcore.translation import LANGUAGES
from maps.export.map.drawing import COLOURS, RAMP, round_up
from maps.export.map.page import seen_html
from maps.export.plan.drawing import DOCK_COLOUR, TRANSIT_COLOUR, PlanDrawing, PlanPanel
from maps.export.plan.messages import plan_translator
from maps.export.plan.report import PlanReport
from maps.export.shapes import rings_of


def write_page(report: PlanReport, path: Path, language: str | None) -> None:
    drawing = PlanDrawing(report)
    shared = files("maps.export") / "templates"
    script, style = (Markup((shared / name).read_text(encoding="utf-8")) for name in ("language.js", "map.css"))

    def png(panel: PlanPanel) -> str:
        Image.fromarray(drawing.rgb(panel)).save(file := io.BytesIO(), "PNG")
        return base64.b64encode(file.getvalue()).decode()

    page = render_page(
        "maps.export",
        "plan.html",
        language=language,
        says=[plan_translator(each) for each in LANGUAGES],
        report=report,
        drawing=drawing,
        seen_map=seen_html(drawing.water_m, drawing.seen_m),
        scale_m=round_up(0.12 * drawing.size_m),
        colours=COLOURS | {"transit": TRANSIT_COLOUR, "dock": DOCK_COLOUR},
        ramp=RAMP,
        png=png,
        lines=_lines,
        outline=_outline,
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    write_text(path, page)


def _lines(lines_m: Iterable[np.ndarray]) -> str:
    return "".join("M" + " ".join(f"{east_m:.2f} {-north_m:.2f}" for east_m, north_m in line_m) for line_m in lines_m)


def _outline(shape_m: shapely.Geometry) -> str:
    return _lines(ring for part in rings_of(shape_m.simplify(0.03)) for ring in part)
