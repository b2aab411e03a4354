"""Commands for setting up the boat and counting its footage."""

import sys
from contextlib import nullcontext
from csv import writer
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import refuse_overwrite, write_csv, write_text
from crabcore.progress import silent
from crabcore.translation import tr
from crabmap.cli.console import finding, gap_cause_name, note, progress_bars, tell

if TYPE_CHECKING:
    from edge.survey.report import SurveyReport


def init(
    config: Annotated[Path, Option(help="The file to write.")] = Path("boat.toml"),
    hfov_deg: Annotated[
        float | None,
        Option(min=10, max=140, help="The camera's field of view across the picture, under water."),
    ] = None,
) -> None:
    """Write a commented boat.toml."""
    from crabmap.settings import template

    if config.exists():
        raise CrabmapError(Code.OUTPUT_REFUSED, tr("{path} already exists; it was left as it is", path=config))
    write_text(config, template(hfov_deg))
    if hfov_deg is None:
        tell(tr("Wrote {path}. Fill in hfov_deg and where the camera is mounted.", path=config))
    else:
        tell(tr("Wrote {path}. Fill in where the camera is mounted.", path=config))


def replay(
    sources: Annotated[
        list[Path],
        Argument(
            metavar="VIDEO...|DIR...", help="A video per camera, in the settings' order, or the boat's recordings."
        ),
    ],
    db: Annotated[str, Option(help="The store: a file or a PostgreSQL URL. It is made if need be.")],
    gps: Annotated[Path | None, Option(help="For videos: the receiver's NMEA log.")] = None,
    start: Annotated[
        list[str] | None,
        Option(
            help="When the video begins: first-fix, or a time such as 2026-06-01T21:00:00+08:00. Once, or per video."
        ),
    ] = None,
    config: Annotated[
        Path | None, Option(help="The boat's settings. By default boat.toml, or a recording's own.")
    ] = None,
    model: Annotated[Path | None, Option(help="A model file, or 'full'. [default: the settings']")] = None,
) -> None:
    """Count the crabs in recorded video and store the survey."""
    from crabmap import api
    from edge.detect.model_file import STARTERS

    with progress_bars() as progress:
        if all(source.is_dir() for source in sources):
            if gps or start:
                message = tr(
                    "{path} is a folder: a recording needs no --gps or --start, a video its name", path=sources[0]
                )
                raise CrabmapError(Code.OPTION_INVALID, message)
            reports = api.replay_recordings(*sources, db=db, config=config, model=model, progress=progress)
        elif gps and start:
            config = config or Path("boat.toml")
            reports = [api.replay(sources, gps=gps, start=start, config=config, db=db, model=model, progress=progress)]
        else:
            for source in sources:
                source.stat()  # a mistyped folder is named as missing
            raise CrabmapError(Code.OPTION_INVALID, tr("a video needs --gps LOG and --start TIME (or first-fix)"))
    for report in reports:
        _tell_survey(report)
    if reports[0].model_path in STARTERS.values():
        tell(tr("Counted with the starter model, which has never seen a real pond. Evaluate it before you move feed."))


def _tell_survey(report: "SurveyReport") -> None:
    count = finding(report.crabs_seen, report.area_viewed_m2)
    tell(tr("Stored survey {survey}: {finding}", survey=report.survey_id, finding=count))
    for survey_id in report.superseded:
        tell(tr("It supersedes the same footage in survey {survey}", survey=survey_id))
    for (camera, cause), seconds in sorted(report.gaps_s.items()):
        gap = {"camera": camera, "seconds": seconds, "cause": gap_cause_name(cause)}
        tell(tr("Camera {camera} not counted for {seconds:.1f} s: {cause}", **gap))
    for contradiction in report.contradictions:
        tell(tr("Check the settings of {contradiction}", contradiction=contradiction))


def gps(
    source: Annotated[str, Argument(metavar="LOG|PORT", help="A log file, a serial port or a pyserial URL.")],
    csv: Annotated[Path | None, Option(help="Write here, and not to standard output.")] = None,
    date: Annotated[
        datetime | None,
        Option(formats=["%Y-%m-%d"], help="The first fix's UTC date, for a log that has none."),
    ] = None,
    baud: Annotated[int, Option(min=1, help="For a port.")] = 9600,
    seconds: Annotated[float | None, Option(min=0, help="For a port: stop after this long, or at Ctrl-C.")] = None,
) -> None:
    """List a receiver's fixes, with heading and depth."""
    from firmware_bridge.listen import PortListener
    from firmware_bridge.nmea.calendar import DAY_S, midnight_s
    from firmware_bridge.port import is_port
    from firmware_bridge.tracks.nmea_log import NmeaLog
    from firmware_bridge.tracks.table import COLUMNS, FixTable

    link = PortListener(source, baud) if is_port(source) else None
    with progress_bars() if csv else nullcontext(silent) as progress:
        if link:
            table = FixTable(link.listen(seconds, progress))
        else:
            noon_s = midnight_s(date.date()) + DAY_S / 2 if date else None
            table = FixTable(NmeaLog(Path(source), noon_s, progress).readings(progress))
        if csv:
            refuse_overwrite(csv, Path(source))
            write_csv(csv, COLUMNS, table)
        else:
            writer(sys.stdout, lineterminator="\n").writerows(chain([COLUMNS], table))
    if link and link.lost:
        message = tr(
            "{name} was disconnected; the {count} fixes until then were kept", name=link.name, count=table.count
        )
        raise CrabmapError(Code.PORT_LOST, message)
    note(
        tr("Fixes: {count}", count=table.count) if table.count else tr("No fix: the receiver never found its position.")
    )
    if table.undated:
        note(tr("Some fixes have only a time of day, as no date was sent. For a log, --date supplies it."))
