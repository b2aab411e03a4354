"""Commands for the feeder and the current plan."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option, confirm, prompt

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import join_messages, tr
from crabmap.cli.console import WHERE_SETTINGS, localised, note, progress_bars, tell
from crabmap.cli.live import DEFAULT_CONFIG, DEFAULT_STORE, Config

if TYPE_CHECKING:
    from edge.feeding.activation import ActivationResult
    from firmware_bridge.feeder import Feeder
    from maps.baiting.plan import Plan

BoatStore = Annotated[str | None, Option(help="The loop's store. By default, crabs.db beside the settings.")]
_NEXT_STEP = {
    "on": tr("It feeds once you start the boat along the route. First see that `crabmap status` shows no problem."),
    "dry-run": tr("This is a dry run: what would be fed is stored, and the feeder is not used."),
    "off": tr('Feeding is off, so nothing will be fed. Set mode = "on" under [feeder], and restart crabmap.'),
}
_LEAST_KG_PER_MIN = 0.01


def use_plan(
    file: Annotated[
        Path | None,
        Argument(metavar="PLAN", help="From `crabmap plan --out plan.json`. With none, the rest of the last."),
    ] = None,
    config: Annotated[Path | None, Option(help=f"The boat's settings. {WHERE_SETTINGS}")] = None,
    db: BoatStore = None,
    upload: Annotated[bool, Option(help="Send its mission and fence to the autopilot, if there is one.")] = True,
    rest: Annotated[bool, Option("--rest", help="Give only what the pond's last feeding missed.")] = False,
    again: Annotated[bool, Option("--again", help="Give a whole ration to a pond that has just been fed.")] = False,
    replace: Annotated[bool, Option("--replace", help="Give up a plan that is current and unfinished.")] = False,
    accept_stale: Annotated[bool, Option("--accept-stale", help="Even if its map has since gone stale.")] = False,
) -> None:
    """Make a plan current for one feeding.

    It uploads the plan's mission, and never arms or starts the boat.
    """
    from crabmap.settings import find_settings
    from crabmap.wiring.feeding import latest_feeding, make_current
    from maps.baiting.plan import read_plan

    config = find_settings(config, Path(db) if db else None) or DEFAULT_CONFIG
    store = db or config.parent / DEFAULT_STORE
    if file:
        plan = read_plan(file)
    elif latest := latest_feeding(store):
        plan = latest.plan
        rest = not again
    else:
        message = tr(
            "no plan has been current beside {store}; name one from `crabmap plan --out plan.json`", store=store
        )
        raise CrabmapError(Code.OPTION_INVALID, message)
    with progress_bars() as progress:
        result = make_current(
            plan,
            store,
            config,
            upload=upload,
            again=again,
            rest=rest,
            replacing=replace,
            accept_stale=accept_stale,
            progress=progress,
        )
    tell(tr("The settings are from {path}.", path=config))
    for line in (*_plan_lines(plan, result), *_upload_lines(result, upload)):
        tell(line)
    tell(_NEXT_STEP[result.mode or "off"])


def _plan_lines(plan: "Plan", result: "ActivationResult") -> Iterator[str]:
    if old := result.replaced:
        yield tr("The plan of {ration_kg:g} kg for {pond} is given up.", ration_kg=old.ration_kg, pond=old.pond_name)
    if result.resumed:
        yield tr(
            "Carrying on with {pond}: {left_kg:.1f} of {ration_kg:g} kg is left.",
            pond=plan.pond_name,
            left_kg=result.left_kg,
            ration_kg=plan.ration_kg,
        )
    else:
        loads = [tr("{kg:.1f} kg", kg=load_kg) for load_kg in plan.loads_kg]
        yield tr(
            "The plan for {pond} is current, for one feeding of {ration_kg:g} kg. Load {loads}.",
            pond=plan.pond_name,
            ration_kg=plan.ration_kg,
            loads=join_messages(tr(", then "), loads),
        )


def _upload_lines(result: "ActivationResult", upload_wanted: bool) -> Iterator[str]:
    count = result.uploaded_items
    if not upload_wanted:
        yield tr("No mission was uploaded.")
    elif count is None:
        yield tr("No mission was uploaded, as [gps] names no autopilot.")
    elif result.fenced:
        yield tr(
            "Uploaded its mission of {count} items, and the pond as a fence. The boat was not armed or started.",
            count=count,
        )
    else:
        yield tr("Uploaded its mission of {count} items. The boat was not armed or started.", count=count)
    if result.saved_fence:
        yield tr("The fence that the autopilot had is saved as {path}.", path=result.saved_fence)
    for problem in result.advice:
        yield tr("Check the autopilot: {problem}.", problem=problem)


def drop_plan(config: Config = DEFAULT_CONFIG, db: BoatStore = None) -> None:
    """Stop feeding now, and leave no plan current.

    The boat is not stopped.
    """
    from edge.feeding.ledger import FeedingFolder  # and no more, so that it is quick

    store = Path(db) if db else config.parent / DEFAULT_STORE
    if not FeedingFolder(store).drop():
        message = tr(
            "no plan is current beside {store}; if the loop uses another store, give that as --db", store=store
        )
        raise CrabmapError(Code.OPTION_INVALID, message)
    tell(tr("No plan is current now, so the feeder stops. `crabmap use-plan` carries on with what is left."))


def calibrate_feeder(
    config: Config = DEFAULT_CONFIG,
    levels: Annotated[str, Option(help="From 0.01 to 1. For a feeder that is only on or off, 1.")] = "0.3,0.6,1",
    seconds: Annotated[float, Option(min=1, max=120, help="How long to run at each.")] = 30,
) -> None:
    """Measure the feeder's kilograms a minute.

    It runs the feeder into a bucket at each level, and asks you for the weight of the feed.
    """
    from crabmap.wiring.boat import idle_feeder
    from firmware_bridge.feeder.manual import probe_feeder

    chosen_levels = _parse_levels(levels)
    points = []
    with idle_feeder(config) as feeder:
        with progress_bars() as progress:
            problem = probe_feeder(feeder, progress)
        if problem:
            raise CrabmapError(problem.code, tr("the feeder is not ready: {problem}", problem=problem))
        for level in chosen_levels:
            kg_per_min = _measure_rate(feeder, level, seconds)
            if kg_per_min >= _LEAST_KG_PER_MIN:
                points.append([level, round(kg_per_min, 3)])
            else:
                note(tr("Level {level:g} gave next to nothing, and is left out.", level=level))
    _require_rising(points)
    tell(tr("# For [feeder]: levels, and their kilograms a minute."))
    print(f"calibration = {points}")


def _parse_levels(text: str) -> list[float]:
    numbers = re.split(r"[,，\s]+", text.strip())
    if not all(re.fullmatch(r"\d*\.?\d+", number) and 0.01 <= float(number) <= 1 for number in numbers):
        message = tr("--levels must be numbers from 0.01 to 1, such as 0.3,0.6,1, not {text!r}", text=text)
        raise CrabmapError(Code.OPTION_INVALID, message)
    return sorted({float(number) for number in numbers})


def _measure_rate(feeder: "Feeder", level: float, seconds: float) -> float:
    """Run the feeder once the user agrees, and return its kilograms a minute."""
    from firmware_bridge.feeder.manual import run_for
    from firmware_bridge.feeder.settings import MOST_KG_PER_MIN

    question = tr(
        "Is an empty bucket under the feeder, and are hands clear, for {seconds:g} s at level {level:g}?",
        seconds=seconds,
        level=level,
    )
    confirm(localised(question), abort=True, err=True)
    with progress_bars() as progress:
        minutes = run_for(feeder, level, seconds, progress) / 60
    parse = partial(_parse_weight_kg, most_kg=MOST_KG_PER_MIN * minutes)
    kg: float = prompt(localised(tr("Weight of the feed in kg")), value_proc=parse, err=True)
    return kg / minutes


def _parse_weight_kg(text: str, most_kg: float) -> float:
    match = re.fullmatch(r"(\d*[.,]?\d+)\s*(kg|g|)", text.strip().lower())
    if match:
        amount = float(match[1].replace(",", "."))
        kg = amount / 1000 if match[2] == "g" else amount
        if kg <= most_kg:
            return kg
    raise BadParameter(localised(tr("give kilograms, such as 0.85, or grams, such as 850 g")))


def _require_rising(points: list[list[float]]) -> None:
    rates = [kg_per_min for _, kg_per_min in points]
    if not rates:
        cause = tr("no level gave any feed")
    elif any(lower >= higher for lower, higher in pairwise(rates)):
        cause = tr("the rates do not rise with the level: {points}", points=points)
    else:
        return
    message = tr("{cause}; check the hopper, and try again with other --levels", cause=cause)
    raise CrabmapError(Code.CALIBRATION_FAILED, message)
