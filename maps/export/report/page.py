"""A report as one HTML file, and the values with which the boat's page shows it too."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from maps.export.farm_map import farm_map_svg
from maps.export.page import write_bilingual_page
from maps.export.report import wording
from maps.export.report.charts import CHART_SIZE, pond_charts
from maps.export.report.messages import report_translator
from maps.farm.report import FarmReport


def write_page(report: FarmReport, path: Path, language: str | None) -> None:
    values = page_values(report) | {"data": {"language": language}, "still": None}
    write_bilingual_page(path, "report.html", language, report_translator, ["language.js"], **values)


def page_values(report: FarmReport, link: Callable[[str], str] | None = None) -> dict[str, Any]:
    """What report_parts.html needs. `link` gives the URL of a pond's own page."""
    ponds = [pond.status.pond for pond in report.ponds]
    return {
        "report": report,
        "wording": wording,
        "charts": [pond_charts(pond, report.period) for pond in report.ponds],
        "chart_size": CHART_SIZE,
        "farm_map": lambda language: farm_map_svg(ponds, language, report.is_urgent, link),
    }
