"""Commands for reading the result."""

from pathlib import Path
from typing import Annotated

from typer import Option

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import refuse_overwrite, scratch_place
from crabcore.translation import tr
from crabmap.cli.console import Store, finding, progress_bars


def demo(
    out: Annotated[Path, Option(help="The folder for the map and the simulated trip.")],
    seed: Annotated[int, Option(min=0, help="Another seed gives another pond.")] = 1,
) -> None:
    """Survey a simulated pond and compare the result with the truth."""
    from crabmap.wiring.demo import run_demo

    with progress_bars() as progress:
        counted, truth = run_demo(out, seed, progress)
    print(f"Counted: {finding(counted.crabs_seen, counted.area_viewed_m2)}")
    print(f"Truth:   {finding(truth.crabs_seen, truth.area_viewed_m2)}")
    if counted.density_per_m2 is not None and truth.density_per_m2:
        print(f"The density is off by {counted.density_per_m2 / truth.density_per_m2 - 1:+.1%}.")
    if total := counted.total:
        print(f"In the pond: {total.estimate:.0f} ({total.low:.0f} to {total.high:.0f}), truly {truth.pond_crabs}")
    for cause, seconds in counted.observations.gaps_s.items():
        print(f"Not counted for {seconds:.1f} s: {cause}")
    print(f"Open {out / 'map.html'}")


def export(
    db: Store,
    out: Annotated[Path, Option(help="Ends in .html, .png, .pdf, .json, .csv, .geojson, .kml, .gpkg, .shp or .tif.")],
    pond: Annotated[str | None, Option(help="[default: the pond that the boat was in]")] = None,
    day: Annotated[str | None, Option("--date", help="A survey day, by its evening. [default: the latest]")] = None,
    first_day: Annotated[str | None, Option("--from", help="Pool the survey days from this one on.")] = None,
    last_day: Annotated[str | None, Option("--to", help="Pool the survey days up to this one.")] = None,
    compare: Annotated[str | None, Option(help="Mark what has changed since this survey day.")] = None,
    visible_fraction: Annotated[float | None, Option(help="The share of crabs that show, for a stock figure.")] = None,
    language: Annotated[str | None, Option("--lang", help="en or zh. [default: the browser's, or en]")] = None,
    sightings: Annotated[bool, Option("--sightings", help="One row per crab, in place of the cells.")] = False,
    cell_m: Annotated[float | None, Option(help="The side of a cell, in metres. [default: to suit the pond]")] = None,
) -> None:
    """Write the map, its summary or its sightings."""
    from maps.export import map as exporters
    from maps.density.read import MapRequest, read_map
    from maps.export.map import finding as text
    from maps.export.map.messages import map_translator

    if day and (first_day or last_day):
        raise CrabmapError(Code.OPTION_INVALID, tr("give --date, or --from and --to, but not both"))
    exporters.check_request(out, sightings, language := language and language.lower())
    refuse_overwrite(out, Path(db))
    scratch_place(out.parent)
    trend = out.suffix.lower() in exporters.WITH_TREND
    with progress_bars() as progress:
        request = MapRequest(pond, day or first_day, day or last_day, compare, visible_fraction, cell_m, trend)
        density_map = read_map(db, request, progress)
        progress(tr("Writing"), 0)
        exporters.export(density_map, out, sightings, language)
    say = map_translator("en")
    lines = [text.finding(density_map, say), *(f"  {name}: {value}" for name, value in text.figures(density_map, say))]
    print(f"Wrote {out}.", "\n".join(lines).replace(" m²", " m2"))  # a Chinese console has no ²
    if not density_map.cells.surveyed.any():
        print(*text.notes(density_map, say))
    elif not density_map.pond:
        print("For a smoothed map and a total, add the pond with `crabmap pond add`, or name it with --pond.")
