"""`crabmap replay`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from crabmap.cli.console import chosen_language, finding, gap_cause_name, note, progress_bars, tell

if TYPE_CHECKING:
    from edge.survey.report import SurveyReport


def replay(
    sources: Annotated[
        list[Path],
        Argument(
            metavar="VIDEO|DIR",
            help="A video or a folder of chapters per camera, in the settings' order, or the boat's recordings.",
        ),
    ],
    db: Annotated[str, Option(help="The store: a file or a PostgreSQL URL. It is made if need be.")],
    gps: Annotated[Path | None, Option(help="For videos: the track, as NMEA, GPX, CSV, .tlog or .BIN.")] = None,
    start: Annotated[
        list[str] | None,
        Option(
            help="When the video begins: auto, first-fix, or a time such as 2026-06-01T21:00:00+08:00. "
            "Once, or per video. [default: auto]"
        ),
    ] = None,
    trust_start: Annotated[
        bool, Option("--trust-start", help="Take --start and the rate as they are, unchecked.")
    ] = False,
    fps: Annotated[
        list[float] | None,
        Option(help="Frames per real second, if the video's own rate is missing or wrong. Once, or per video."),
    ] = None,
    video: Annotated[Path | None, Option(help="Write an MP4 that shows what was counted.")] = None,
    config: Annotated[
        Path | None, Option(help="The boat's settings. By default boat.toml, or a recording's own.")
    ] = None,
    model: Annotated[Path | None, Option(help="A model file, or 'full'. [default: the settings']")] = None,
) -> None:
    """Count the crabs in recorded video and store the survey."""
    from crabmap import api
    from edge.detect.model_file import STARTERS

    if not gps:
        for source in sources:
            source.stat()  # a mistyped folder is named as missing
    with progress_bars() as progress:
        if any(map(_holds_recordings, sources)):
            if gps or start or fps or trust_start or not all(source.is_dir() for source in sources):
                message = tr(
                    "{path} is the boat's own recording; give it with no videos, --gps, --start or --fps",
                    path=next(filter(_holds_recordings, sources)),
                )
                raise CrabmapError(Code.OPTION_INVALID, message)
            reports = api.replay_recordings(
                *sources,
                db=db,
                config=config,
                model=model,
                progress=progress,
                on_skip=note,
                video=video,
                language=chosen_language(),
            )
        elif gps:
            report = api.replay(
                sources,
                gps=gps,
                start=start or "auto",
                config=config or Path("boat.toml"),
                db=db,
                model=model,
                fps=fps or None,
                trust_start=trust_start,
                video=video,
                language=chosen_language(),
                progress=progress,
            )
            reports = [report]
        elif sources[0].is_dir():
            message = tr(
                "{folder} is neither a recording nor a folder of them; a camera's chapters need --gps TRACK",
                folder=sources[0],
            )
            raise CrabmapError(Code.RECORDING_UNUSABLE, message)
        else:
            raise CrabmapError(Code.OPTION_INVALID, tr("a video needs --gps TRACK; with none, use `crabmap count`"))
    for report in reports:
        _tell_survey(report)
    if reports[0].model_path in STARTERS.values():
        tell(tr("Counted with the starter model, which has never seen a real pond. Evaluate it before you move feed."))


def _holds_recordings(source: Path) -> bool:
    from edge.recording.format import recordings_and_remains_in

    return source.is_dir() and bool(recordings_and_remains_in(source))


def _tell_survey(report: "SurveyReport") -> None:
    for start in report.starts:
        tell(start.describe())
    count = finding(report.crabs_seen, report.area_viewed_m2)
    tell(tr("Stored survey {survey}: {finding}", survey=report.survey_id, finding=count))
    for survey_id in report.superseded:
        tell(tr("It supersedes the same footage in survey {survey}", survey=survey_id))
    for (camera, cause), seconds in sorted(report.gaps_s.items()):
        gap = {"camera": camera, "seconds": seconds, "cause": gap_cause_name(cause)}
        tell(tr("Camera {camera} not counted for {seconds:.1f} s: {cause}", **gap))
    for contradiction in report.contradictions:
        tell(tr("Check the settings of {contradiction}", contradiction=contradiction))
