"""Writing a plan to a file, in the format that the file's extension names."""

from collections.abc import Callable, Sequence
from pathlib import Path

from crabcore.files import write_text
from crabcore.translation import tr
from maps.baiting.missions import qgroundcontrol_text, waypoints_text
from maps.baiting.plan import Plan
from maps.export.formats import FileFormats, Writer, table_writers
from maps.export.plan.page import write_page
from maps.export.plan.report import PlanReport
from maps.records import FeedRecord


def _write_picture(report: PlanReport, path: Path, language: str | None) -> None:
    from maps.export.plan.picture import write_picture  # Matplotlib takes a second to import

    write_picture(report, path, language)


def _text_writer(text_of: Callable[[Plan], str]) -> Writer[PlanReport]:
    """A writer for a format that a program reads, and that has no language."""
    return lambda report, path, language: write_text(path, text_of(report.plan))


_FORMATS = FileFormats[PlanReport](
    {
        ".html": write_page,
        ".png": _write_picture,
        ".pdf": _write_picture,
        **table_writers(PlanReport.table, (".csv", ".geojson")),
        ".json": _text_writer(Plan.to_json),
        ".waypoints": _text_writer(waypoints_text),
        ".plan": _text_writer(qgroundcontrol_text),
    },
    tr("cannot write a plan as {name}: end the name with one of {suffixes}"),
)
SUFFIXES = tuple(_FORMATS.writers)


def check_request(path: Path, language: str | None) -> None:
    """Refuse an extension or a language that `write_plan` would refuse, before the plan is made."""
    _FORMATS.check(path, language)


def write_plan(plan: Plan, path: Path, language: str | None = None, fed: Sequence[FeedRecord] | None = None) -> None:
    """Write a plan. Pictures, pages and tables show what was `fed` beside it.

    With no language, a page follows the browser and the rest are in English.
    """
    write_report(PlanReport(plan, fed), path, language)


def write_report(report: PlanReport, path: Path, language: str | None = None) -> None:
    """Like `write_plan`. The formats that are written from one report share its drawing."""
    _FORMATS.write(report, path, language)
