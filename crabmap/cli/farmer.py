"""Commands for reading the result."""

from pathlib import Path
from typing import Annotated

from typer import Option

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import refuse_overwrite, scratch_place
from crabcore.translation import tr
from crabmap.cli.console import (
    Store,
    chosen_language,
    console_language,
    finding,
    gap_cause_name,
    progress_bars,
    tell,
    tell_figures,
)


def demo(
    out: Annotated[Path, Option(help="The folder for the map and the simulated trip.")],
    seed: Annotated[int, Option(min=0, help="Another seed gives another pond.")] = 1,
) -> None:
    """Survey a simulated pond and compare the result with the truth."""
    from crabmap.wiring.demo import run_demo

    with progress_bars() as progress:
        counted, truth = run_demo(out, seed, progress, chosen_language())
    tell(tr("Counted: {finding}", finding=finding(counted.crabs_seen, counted.area_viewed_m2)))
    tell(tr("Truth:   {finding}", finding=finding(truth.crabs_seen, truth.area_viewed_m2)))
    if counted.density_per_m2 is not None and truth.density_per_m2:
        tell(tr("The density is off by {error:+.1%}.", error=counted.density_per_m2 / truth.density_per_m2 - 1))
    if total := counted.total:
        figures = {"estimate": total.estimate, "low": total.low, "high": total.high, "truth": truth.pond_crabs}
        tell(tr("In the pond: {estimate:.0f} ({low:.0f} to {high:.0f}), truly {truth}", **figures))
    for cause, seconds in counted.observations.gaps_s.items():
        tell(tr("Not counted for {seconds:.1f} s: {cause}", seconds=seconds, cause=gap_cause_name(cause)))
    tell(tr("Open {address}", address=out / "map.html"))


def export(
    db: Store,
    out: Annotated[Path, Option(help="Ends in .html, .png, .pdf, .json, .csv, .geojson, .kml, .gpkg, .shp or .tif.")],
    pond: Annotated[str | None, Option(help="[default: the pond that the boat was in]")] = None,
    day: Annotated[str | None, Option("--date", help="A survey day, by its evening. [default: the latest]")] = None,
    first_day: Annotated[str | None, Option("--from", help="Pool the survey days from this one on.")] = None,
    last_day: Annotated[str | None, Option("--to", help="Pool the survey days up to this one.")] = None,
    compare: Annotated[str | None, Option(help="Mark what has changed since this survey day.")] = None,
    visible_fraction: Annotated[float | None, Option(help="The share of crabs that show, for a stock figure.")] = None,
    sightings: Annotated[bool, Option("--sightings", help="One row per crab, in place of the cells.")] = False,
    cell_m: Annotated[float | None, Option(help="The side of a cell, in metres. [default: to suit the pond]")] = None,
) -> None:
    """Write the map, its summary or its sightings."""
    from maps.density.read import MapRequest, read_map
    from maps.export import map as exporters
    from maps.export.map import finding as text
    from maps.export.map.messages import map_translator

    if day and (first_day or last_day):
        raise CrabmapError(Code.OPTION_INVALID, tr("give --date, or --from and --to, but not both"))
    exporters.check_request(out, sightings, chosen_language())
    refuse_overwrite(out, Path(db))
    scratch_place(out.parent)
    trend = out.suffix.lower() in exporters.WITH_TREND
    with progress_bars() as progress:
        request = MapRequest(pond, day or first_day, day or last_day, compare, visible_fraction, cell_m, trend)
        density_map = read_map(db, request, progress)
        progress(tr("Writing"), 0)
        exporters.export(density_map, out, sightings, chosen_language())
    say = map_translator(console_language())
    tell(tr("Wrote {path}. {finding}", path=out, finding=text.finding(density_map, say)))
    tell_figures(text.figures(density_map, say))
    if not density_map.cells.surveyed.any():
        tell(say.joined(text.notes(density_map, say)))
    elif not density_map.pond:
        tell(tr("For a smoothed map and a total, add the pond with `crabmap pond add`, or name it with --pond."))
