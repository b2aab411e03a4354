"""Writing a `FarmReport` to a file, in the format that the file's extension names."""

from pathlib import Path

from crabcore.translation import tr
from maps.export.formats import FileFormats
from maps.export.report.page import write_page
from maps.export.report.table import write_table
from maps.farm.report import FarmReport


def _write_pdf(report: FarmReport, path: Path, language: str | None) -> None:
    from maps.export.report.pdf import write_pdf  # Matplotlib takes a second to import

    write_pdf(report, path, language)


REPORT_FORMATS = FileFormats[FarmReport](
    {".html": write_page, ".pdf": _write_pdf, ".csv": write_table},
    tr("cannot write a report as {name}: end the name with one of {suffixes}"),
)
