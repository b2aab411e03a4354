"""Commands for deciding how much to feed, and where."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import check_output, write_text
from crabcore.translation import tr
from crabmap.cli.console import (
    WHERE_SETTINGS,
    Store,
    chosen_language,
    console_language,
    progress_bars,
    tell,
    tell_figures,
)

if TYPE_CHECKING:
    from maps.export.plan.report import PlanReport

_FORMATS = "Ends in .html, .png, .pdf, .csv, .geojson, .waypoints, .plan or .json. Repeat it for several."
Outputs = Annotated[list[Path], Option("--out", metavar="<path>", help=_FORMATS)]


def ration(
    stock: Annotated[int | None, Option(help="How many crabs the pond holds, hidden ones too.")] = None,
    weight_g: Annotated[float | None, Option(help="Their mean weight, in grams.")] = None,
    water_c: Annotated[float | None, Option(help="The water's temperature, in degrees Celsius.")] = None,
    table: Annotated[Path | None, Option(help="Your own table of feeding rates, as CSV.")] = None,
    write_table: Annotated[Path | None, Option(help="Write the built-in table to this CSV file, to edit.")] = None,
) -> None:
    """Suggest a day's feed, and show the arithmetic."""
    from maps.farm.ration import read_table, suggest_ration, usual_table_text

    if write_table:
        check_output(write_table, ".csv")
        if write_table.exists():
            message = tr("{path} exists, and may hold your edits; choose another name", path=write_table)
            raise CrabmapError(Code.OUTPUT_REFUSED, message)
        write_text(write_table, usual_table_text())
        tell(tr("Wrote {path}. Edit it in a spreadsheet, and use it with --table.", path=write_table))
    elif stock is None or weight_g is None or water_c is None:
        raise CrabmapError(Code.OPTION_INVALID, tr("give --stock, --weight-g and --water-c, or --write-table"))
    else:
        suggestion = suggest_ration(stock, weight_g, water_c, read_table(table) if table else None)
        for line in suggestion.steps(console_language()):
            tell(line)


def plan(
    db: Store,
    ration_kg: Annotated[float, Option(help="How much to feed. `crabmap ration` suggests a figure.")],
    out: Outputs,
    pond: Annotated[str | None, Option(help="[default: the store's only pond]")] = None,
    config: Annotated[Path | None, Option(help=f"A settings file, for its [baiting]. {WHERE_SETTINGS}")] = None,
    accept_stale: Annotated[bool, Option("--accept-stale", help="Follow the map however old it is.")] = False,
    even: Annotated[bool, Option("--even", help="Feed evenly, whatever the map says.")] = False,
    dock: Annotated[str | None, Option(help="LAT,LON to start and refill at. [default: by the survey's start]")] = None,
    day: Annotated[str | None, Option("--date", help="The survey day to follow. [default: the latest]")] = None,
    first_day: Annotated[str | None, Option("--from", help="Pool the survey days from this one on.")] = None,
    last_day: Annotated[str | None, Option("--to", help="Pool the survey days up to this one.")] = None,
) -> None:
    """Share a ration by the map, and write the route that feeds it."""
    from crabmap.settings import find_settings
    from crabmap.wiring import baiting
    from maps.export.plan.report import PlanReport
    from maps.store.location import StoreLocation

    if day and (first_day or last_day):
        raise CrabmapError(Code.OPTION_INVALID, tr("give --date, or --from and --to, but not both"))
    config = find_settings(config, StoreLocation.of(db).path)
    inputs = [Path(db), config] if config else [Path(db)]
    baiting.check_outputs(out, chosen_language(), *inputs)
    with progress_bars() as progress:
        new_plan = baiting.plan(
            db,
            pond,
            ration_kg,
            config=config,
            accept_stale=accept_stale,
            even=even,
            dock=None if dock is None else _parse_dock(dock),
            first_day=day or first_day,
            last_day=day or last_day,
            progress=progress,
        )
        progress(tr("Writing"), 0)
        baiting.export_plan(new_plan, *out, language=chosen_language())
    _tell_report(PlanReport(new_plan), out)
    if config:
        tell(tr("The settings are from {config}.", config=config))
    else:
        tell(tr("No boat.toml was found, so the settings are the defaults."))


def fed(
    db: Store,
    out: Outputs,
    pond: Annotated[str | None, Option(help="The latest feeding of this pond. [default: of any]")] = None,
    feeding: Annotated[str | None, Option(help="The start of an ID that `crabmap feedings` lists.")] = None,
) -> None:
    """Draw the feed that was commanded beside its plan."""
    from crabmap.wiring import baiting
    from maps.export.plan.report import PlanReport

    baiting.check_outputs(out, chosen_language(), Path(db))
    planned, rows = baiting.read_fed(db, pond, feeding)
    baiting.export_plan(planned, *out, language=chosen_language(), fed=rows)
    _tell_report(PlanReport(planned, rows), out)


def _parse_dock(text: str) -> tuple[float, float]:
    try:
        lat, lon = map(float, text.replace("，", " ").replace(",", " ").split())
    except ValueError:
        message = tr("the dock is a latitude and a longitude, such as 31.62010,119.74025, not {text!r}", text=text)
        raise CrabmapError(Code.OPTION_INVALID, message) from None
    return lat, lon


def _tell_report(report: "PlanReport", out: list[Path]) -> None:
    from maps.export.plan.messages import plan_translator

    say = plan_translator(console_language())
    tell(tr("Wrote {path}. {finding}", path=", ".join(map(str, out)), finding=report.finding(say)))
    tell_figures(report.figures(say))
    for line in report.notes(say):
        tell(line)
