"""`crabmap count`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from crabcore.translation import join_messages, tr
from crabmap.cli.console import chosen_language, gap_cause_name, progress_bars, tell

if TYPE_CHECKING:
    from edge.survey.clips import CountedClip

_LEAST_TOLD_S = 0.05
_DOUBTFUL_SHARE = 0.1
_AMPLE_CLEAR_SHARE = 0.8
_MURKY_SHARE = 0.25


def count(
    videos: Annotated[
        list[Path], Argument(metavar="VIDEO", help="Clips from a moving or a still camera, or folders of chapters.")
    ],
    json_file: Annotated[Path | None, Option("--json", help="Write the count and each crab's times here.")] = None,
    sheet: Annotated[Path | None, Option(help="Write each crab's picture on one sheet: a .png or a .jpg.")] = None,
    video: Annotated[Path | None, Option(help="Write an .mp4 with each crab's number and the running count.")] = None,
    model: Annotated[Path | None, Option(help="A model file, or 'full'. [default: the slim starter]")] = None,
    fps: Annotated[
        float | None, Option(help="Frames per real second, for a time-lapse or a file that does not say.")
    ] = None,
) -> None:
    """Count the distinct crabs in a clip with no GPS. It gives no density."""
    from crabmap import api
    from edge.detect.model_file import STARTERS

    with progress_bars() as progress:
        report = api.count(
            videos,
            model=model,
            fps=fps,
            json_file=json_file,
            sheet=sheet,
            video=video,
            language=chosen_language(),
            progress=progress,
        )
    for clip in report.clips:
        _tell_clip(clip)
    if len(report.clips) > 1:
        tell(tr("Crabs in all: {count}. One that shows in two clips is counted in each.", count=report.crabs))
    tell(tr("This is what the camera saw. It is no density, and more crabs may be hidden."))
    if report.model_path in STARTERS.values():
        tell(tr("Counted with the starter model, which has never seen a real pond. Check its count with --sheet."))


def _tell_clip(clip: "CountedClip") -> None:
    from edge.survey.annotated_video import clock_text

    values = {"path": clip.path, "seconds": clip.duration_s}
    if len(clip.crabs) > 1:
        counts = {"count": len(clip.crabs), "most": clip.most_at_once}
        tell(tr("{path}: {count} crabs in {seconds:.1f} s, and at most {most} at once", **values, **counts))
    elif clip.crabs:
        tell(tr("{path}: 1 crab in {seconds:.1f} s", **values))
    elif not clip.clear_share:
        tell(tr("{path}: no clear bottom was seen. This does not mean that there are no crabs.", path=clip.path))
    else:
        tell(tr("{path}: no crab was seen in {seconds:.1f} s", **values))
    for number, crab in clip.crabs.items():
        spans = (tr("{start} to {end}", start=clock_text(start), end=clock_text(end)) for start, end in crab.spans_s)
        tell(tr("  Crab {number}: {times}", number=number, times=join_messages(tr(", "), spans)))
    for cause, seconds in sorted(clip.no_bottom_s.items()):
        if seconds >= _LEAST_TOLD_S:
            hidden = {"seconds": seconds, "share": seconds / clip.duration_s, "cause": gap_cause_name(cause)}
            tell(tr("  No bottom showed for {seconds:.1f} s ({share:.0%} of the clip): {cause}", **hidden))
    if 0 < clip.clear_share < _AMPLE_CLEAR_SHARE:
        tell(tr("  On average, {share:.0%} of the picture showed clear bottom", share=clip.clear_share))
    if clip.faint_share > _MURKY_SHARE:
        tell(tr("  The bottom shows only faintly, so most crabs may be missed; film from closer"))
    if clip.unfollowed_s > _DOUBTFUL_SHARE * clip.duration_s:
        lost = tr(
            "  The camera's motion was lost for {seconds:.1f} s, so a crab may be counted twice",
            seconds=clip.unfollowed_s,
        )
        tell(lost)
