"""Writing a plan to a file, in the format that the file's extension names."""

from collections.abc import Callable, Sequence
from pathlib import Path

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import write_text
from crabcore.translation import LANGUAGES, tr
from maps.baiting.missions import qgroundcontrol_text, waypoints_text
from maps.baiting.plan import Plan
from maps.export.plan.page import write_page
from maps.export.plan.report import PlanReport
from maps.export.text_formats import write_geojson, write_table_csv
from maps.records import FeedRecord

_TEXTS: dict[str, Callable[[Plan], str]] = {
    ".json": Plan.to_json,
    ".waypoints": waypoints_text,
    ".plan": qgroundcontrol_text,
}
_TABLES = {".csv": write_table_csv, ".geojson": write_geojson}
SUFFIXES = (".html", ".png", ".pdf", *_TABLES, *_TEXTS)


def check_request(path: Path, language: str | None) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise CrabmapError(
            Code.OUTPUT_REFUSED,
            tr(
                "cannot write a plan as {name}: end the name with one of {suffixes}",
                name=path.name,
                suffixes=", ".join(SUFFIXES),
            ),
        )
    if language not in (None, *LANGUAGES):
        raise CrabmapError(
            Code.OUTPUT_REFUSED,
            tr("the language must be {languages}, not {language}", languages=" or ".join(LANGUAGES), language=language),
        )


def write_plan(plan: Plan, path: Path, language: str | None = None, fed: Sequence[FeedRecord] | None = None) -> None:
    """Pictures, pages and tables show what was `fed` beside the plan. With no language, a page follows the browser."""
    check_request(path, language)
    suffix = path.suffix.lower()
    report = PlanReport(plan, fed)
    if suffix in _TEXTS:
        write_text(path, _TEXTS[suffix](plan))
    elif suffix in _TABLES:
        _TABLES[suffix](report.table(language or "en"), path)
    elif suffix == ".html":
        write_page(report, path, language)
    else:
        from maps.export.plan.picture import write_picture  # Matplotlib takes a second to import

        write_picture(report, path, language or "en")
