"""`crabmap replay`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from crabmap.cli.console import finding, gap_cause_name, progress_bars, tell

if TYPE_CHECKING:
    from edge.survey.report import SurveyReport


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
