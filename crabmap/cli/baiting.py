"""Commands for planning where the feed goes."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from crabcore.codes import Code
from crabcore.errors import CrabmapError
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
    from crabmap.wiring.baiting import PlanOptions
    from maps.export.plan.report import PlanReport

_FORMATS = "Ends in .html, .png, .pdf, .csv, .geojson, .waypoints, .plan or .json. Repeat it for several."
_PLAN_OUTPUTS = f"{_FORMATS} With --all, it is a folder."


def plan(
    db: Store,
    out: Annotated[list[Path], Option("--out", metavar="<path>", help=_PLAN_OUTPUTS)],
    ration_kg: Annotated[
        float | None, Option(help="How much to feed. [default: what is left of today's ration, by the record]")
    ] = None,
    pond: Annotated[str | None, Option(help="[default: the store's only pond]")] = None,
    every_pond: Annotated[bool, Option("--all", help="Plan every pond for which feed is due.")] = False,
    formats: Annotated[
        list[str] | None,
        Option("--format", metavar="<str>", help="With --all: write only these beside .json, as in png,waypoints."),
    ] = None,
    config: Annotated[Path | None, Option(help=f"A settings file, for its [baiting]. {WHERE_SETTINGS}")] = None,
    accept_stale: Annotated[bool, Option("--accept-stale", help="Follow the map however old it is.")] = False,
    even: Annotated[bool, Option("--even", help="Feed evenly, whatever the map says.")] = False,
    dock: Annotated[
        str | None, Option(help="LAT,LON to start and refill at. [default: as remembered, or by the survey's start]")
    ] = None,
    remember_dock: Annotated[bool, Option("--remember-dock", help="Keep --dock for the pond's later plans.")] = False,
    forget_dock: Annotated[bool, Option("--forget-dock", help="Forget the pond's remembered dock.")] = False,
    day: Annotated[str | None, Option("--date", help="The one survey day to follow. [default: all recent]")] = None,
    first_day: Annotated[str | None, Option("--from", help="Pool the survey days from this one on.")] = None,
    last_day: Annotated[str | None, Option("--to", help="Pool the survey days up to this one.")] = None,
) -> None:
    """Share a ration by the map, and write the route that feeds it."""
    from crabmap.wiring.baiting import PlanOptions

    if day and (first_day or last_day):
        raise CrabmapError(Code.OPTION_INVALID, tr("give --date, or --from and --to, but not both"))
    options = PlanOptions(ration_kg, accept_stale, even, day or first_day, day or last_day)
    if every_pond:
        for_one = {"--pond": pond is not None, "--dock": dock is not None}
        for_one |= {"--remember-dock": remember_dock, "--forget-dock": forget_dock}
        if given := [name for name, is_given in for_one.items() if is_given]:
            raise CrabmapError(Code.OPTION_INVALID, tr("{name} is for one pond; leave it out, or --all", name=given[0]))
        if len(out) > 1:
            raise CrabmapError(Code.OPTION_INVALID, tr("--all takes one --out, a folder; --format chooses the formats"))
        _plan_all(db, out[0], formats, config, options)
    elif formats:
        raise CrabmapError(Code.OPTION_INVALID, tr("--format is for --all; for one pond, --out names each file"))
    elif remember_dock and dock is None:
        raise CrabmapError(Code.OPTION_INVALID, tr("--remember-dock needs --dock"))
    elif remember_dock and forget_dock:
        raise CrabmapError(Code.OPTION_INVALID, tr("give --remember-dock or --forget-dock, but not both"))
    else:
        _plan_one(
            db, out, pond, config, options, None if dock is None else _parse_dock(dock), remember_dock, forget_dock
        )


def _plan_one(
    db: str,
    out: list[Path],
    pond: str | None,
    config: Path | None,
    options: "PlanOptions",
    dock: tuple[float, float] | None,
    remember_dock: bool,
    forget_dock: bool,
) -> None:
    from crabmap.settings import find_settings
    from crabmap.wiring import baiting
    from maps.export.plan.report import PlanReport
    from maps.store.location import StoreLocation

    config = find_settings(config, StoreLocation.of(db).path)
    inputs = [Path(db), config] if config else [Path(db)]
    baiting.check_outputs(out, chosen_language(), *inputs)
    with progress_bars() as progress:
        planner = baiting.FarmPlanner(db, config, options, progress)
        ration = planner.ration_of(planner.pond_named(pond))
    name = ration.pond.name
    if forget_dock:  # before the plan, which that dock may be the one thing to prevent
        baiting.remember_dock(db, name, None)
        tell(tr("{pond} now has no remembered dock.", pond=name))
    for line in (*ration.steps, *ration.urgent, *ration.remarks):
        tell(line)
    with progress_bars() as progress:
        new_plan = planner.plan(ration, dock, progress)
        progress(tr("Writing"), 0)
        baiting.export_plan(new_plan, *out, language=chosen_language())
    _tell_report(PlanReport(new_plan), out)
    if remember_dock:
        baiting.remember_dock(db, name, dock)
        tell(tr("Later plans of {pond} will start at this dock.", pond=name))
    _tell_settings(config)


def _plan_all(db: str, folder: Path, formats: list[str] | None, config: Path | None, options: "PlanOptions") -> None:
    from crabmap.cli.round import tell_round
    from crabmap.wiring.round import plan_all

    with progress_bars() as progress:
        farm_round = plan_all(
            db, folder, formats=formats, language=chosen_language(), config=config, progress=progress, **asdict(options)
        )
    _tell_settings(farm_round.config)
    tell_round(farm_round, folder, options.ration_kg)
    farm_round.require_complete()


def _tell_settings(config: Path | None) -> None:
    if config:
        tell(tr("The settings are from {config}.", config=config))
    else:
        tell(tr("No boat.toml was found, so the settings are the defaults."))


def fed(
    db: Store,
    out: Annotated[list[Path], Option("--out", metavar="<path>", help=_FORMATS)],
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
