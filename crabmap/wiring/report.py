"""From a store to the files of its report."""

import os
from collections.abc import Iterable
from datetime import date
from pathlib import Path

from crabcore.files import refuse_overwrites, scratch_place
from crabcore.progress import Progress, silent
from crabcore.translation import tr
from maps.export.report import REPORT_FORMATS
from maps.farm.period import ReportRequest
from maps.farm.report import FarmReport, read_report
from maps.store.location import Db

_AnyPath = str | os.PathLike[str]


def write_report(
    db: Db,
    out: _AnyPath | Iterable[_AnyPath],
    *,
    season: bool = False,
    first_day: date | str | None = None,
    last_day: date | str | None = None,
    pond: str | None = None,
    language: str | None = None,
    progress: Progress = silent,
) -> FarmReport:
    """Write the farm's week or season, as `crabmap report` does.

    Args:
        db: The store: a file, or a PostgreSQL URL.
        out: A file that ends in .html, .pdf or .csv, or several.
        season: Report from the season's stocking, in place of a week.
        first_day: The first day. Without it or `season`, the report is of seven days.
        last_day: The last day. By default it is the last with any data.
        pond: One pond's name. By default the report is of them all.
        language: "en" or "zh". With None, a web page follows its browser, and the rest are in English.
        progress: Called as the work goes on.

    Returns:
        The report's figures. One that is not on record is None, and never zero.

    Raises:
        CrabmapError: If there is no such store or pond, those days have no data, or a file cannot be written.
    """
    paths = [Path(out)] if isinstance(out, str | os.PathLike) else list(dict.fromkeys(map(Path, out)))
    request = ReportRequest(pond, first_day, last_day, season)
    for path in paths:
        REPORT_FORMATS.check(path, language)
        scratch_place(path.parent)
    refuse_overwrites(paths, [Path(db)])
    report = read_report(db, request, progress)
    # A PDF can be refused for a missing font, and then nothing should have been written.
    for done, path in enumerate(sorted(paths, key=lambda path: path.suffix.lower() != ".pdf")):
        progress(tr("Writing"), done / len(paths))
        REPORT_FORMATS.write(report, path, language)
    return report
