"""Commands for reading the result."""

from pathlib import Path
from typing import Annotated

from typer import Option

from crabcore.files import refuse_overwrite
from crabmap.cli.console import finding, progress_bars


def demo(
    out: Annotated[Path, Option(help="The folder for the map and the simulated trip.")],
    seed: Annotated[int, Option(min=0, help="Another seed gives another pond.")] = 1,
) -> None:
    """Survey a simulated pond and compare the result with the truth."""
    from crabmap.demo import run_demo

    with progress_bars() as progress:
        counted, truth = run_demo(out, seed, progress)
    print(f"Counted: {finding(counted.crabs_seen, counted.area_viewed_m2)}")
    print(f"Truth:   {finding(truth.crabs_seen, truth.area_viewed_m2)}")
    if counted.density_per_m2 is not None and truth.density_per_m2:
        print(f"The density is off by {counted.density_per_m2 / truth.density_per_m2 - 1:+.1%}.")
    for cause, seconds in counted.observations.gaps_s.items():
        print(f"Not counted for {seconds:.1f} s: {cause}")
    print(f"Open {out / 'map.html'}")


def export(
    db: Annotated[Path, Option(help="The store.")],
    out: Annotated[Path, Option(help="Ends in .html (map), .json (summary), .geojson or .csv (cells).")],
    sightings: Annotated[bool, Option("--sightings", help="One row per crab, as .csv or .geojson.")] = False,
    cell_m: Annotated[float, Option(help="The side of a map cell, in metres.")] = 5.0,
) -> None:
    """Write the map, its summary or its sightings."""
    from maps import density
    from maps import export as exporters

    refuse_overwrite(out, db)
    density_map = density.read_map(db, cell_m)
    exporters.export(density_map, out, sightings)
    print(f"Wrote {out}: {finding(density_map.crabs_seen, density_map.area_viewed_m2)}")
