"""Commands for the feeder and the current plan."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option, confirm, prompt

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from crabmap.cli.console import WHERE_SETTINGS, Store, note, progress_bars
from crabmap.cli.live import Config

if TYPE_CHECKING:
    from crabmap.wiring.feeding import ActivationResult
    from maps.baiting.plan import Plan

BoatStore = Annotated[str | None, Option(help="The loop's store. By default, crabs.db beside the settings.")]
_CONFIG = Path("boat.toml")
_NEXT = {
    "on": "It feeds once you start the boat along the route. First see that `crabmap status` shows no problem.",
    "dry-run": "This is a dry run: what would be fed is stored, and the feeder is not used.",
    "off": 'Feeding is off, so nothing will be fed. Set mode = "on" under [feeder], and restart crabmap.',
}


def use_plan(
    file: Annotated[
        Path | None,
        Argument(metavar="[PLAN]", help="From `crabmap plan --out plan.json`. With none, the rest of the last."),
    ] = None,
    config: Annotated[Path | None, Option(help=f"The boat's settings. {WHERE_SETTINGS}")] = None,
    db: BoatStore = None,
    upload: Annotated[bool, Option(help="Send its mission and fence to the autopilot, if there is one.")] = True,
    rest: Annotated[bool, Option("--rest", help="Give only what the pond's last feeding missed.")] = False,
    again: Annotated[bool, Option("--again", help="Give a whole ration to a pond that has just been fed.")] = False,
    replace: Annotated[bool, Option("--replace", help="Give up a plan that is current and unfinished.")] = False,
    accept_stale: Annotated[bool, Option("--accept-stale", help="Even if its map has since gone stale.")] = False,
) -> None:
    """Make a plan current for one feeding, and upload its mission. It never arms or starts the boat."""
    from crabmap.settings import find_settings
    from crabmap.wiring.feeding import latest_feeding, make_current
    from maps.baiting.plan import read_plan

    config = find_settings(config, Path(db) if db else None) or _CONFIG
    store = db or config.parent / "crabs.db"
    if file:
        plan = read_plan(file)
    elif latest := latest_feeding(store):
        plan = latest.plan
        rest = not again
    else:
        raise CrabmapError(
            Code.OPTION_INVALID,
            tr("no plan has been current beside {store}; name one from `crabmap plan --out plan.json`", store=store),
        )
    with progress_bars() as progress:
        made = make_current(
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
    print(f"The settings are from {config}.", *_told(plan, made, upload), sep="\n")


def _told(plan: "Plan", made: "ActivationResult", upload: bool) -> Iterator[str]:
    if made.replaced:
        yield f"The plan of {made.replaced.ration_kg:g} kg for {made.replaced.pond_name} is given up."
    if made.resumed:
        yield f"Carrying on with {plan.pond_name}: {made.left_kg:.1f} of {plan.ration_kg:g} kg is left."
    else:
        loads = ", then ".join(f"{load_kg:.1f} kg" for load_kg in plan.loads_kg)
        yield f"The plan for {plan.pond_name} is current, for one feeding of {plan.ration_kg:g} kg. Load {loads}."
    if made.uploaded_items is None:
        yield "No mission was uploaded" + (", as [gps] names no autopilot." if upload else ".")
    else:
        fence = ", and the pond as a fence" if made.fenced else ""
        yield f"Uploaded its mission of {made.uploaded_items} items{fence}. The boat was not armed or started."
    if made.saved_fence:
        yield f"The fence that the autopilot had is saved as {made.saved_fence}."
    yield from (f"Check the autopilot: {each}." for each in made.advice)
    yield _NEXT[made.mode or "off"]


def drop_plan(config: Config = _CONFIG, db: BoatStore = None) -> None:
    """Stop feeding now, and leave no plan current. The boat is not stopped."""
    from edge.feeding.ledger import FeedingFolder  # and no more, so that it is quick

    if not FeedingFolder(store := Path(db or config.parent / "crabs.db")).drop():
        raise CrabmapError(
            Code.OPTION_INVALID,
            tr("no plan is current beside {store}; if the loop uses another store, give that as --db", store=store),
        )
    print("No plan is current now, so the feeder stops. `crabmap use-plan` carries on with what is left.")


def feedings(db: Store) -> None:
    """List the plans that were made current, with the feed that was commanded."""
    from crabcore.times import iso_utc
    from maps.store.database import reading
    from maps.store.feeding import list_feedings
    from maps.store.surveys import SHORT_ID

    with reading(db) as connection:
        listed = list_feedings(connection)
    print(f"{'id':{SHORT_ID}}  {'made current (UTC)':18}  ration kg  fed kg  dry run kg  pond, boat")
    for each in listed:
        masses = f"{each.ration_kg:9.2f}  {each.fed_kg:6.2f}  {each.dry_run_kg:10.2f}"
        when = iso_utc(each.stored_s)[:16].replace("T", " ")
        where = ", ".join(filter(None, (each.pond, each.boat)))
        print(f"{each.id[:SHORT_ID]}  {when:18}  {masses}  {where}")


def calibrate_feeder(
    config: Config = _CONFIG,
    levels: Annotated[str, Option(help="From 0.01 to 1. For a feeder that is only on or off, 1.")] = "0.3,0.6,1",
    seconds: Annotated[float, Option(min=1, max=120, help="How long to run at each.")] = 30,
) -> None:
    """Run the feeder into a bucket, and work out its kilograms a minute from what you weigh."""
    from crabmap.wiring.boat import idle_feeder
    from firmware_bridge.feeder.manual import examine, run_for
    from firmware_bridge.feeder.settings import MOST_KG_PER_MIN

    words = re.split(r"[,，\s]+", levels.strip())
    if not all(re.fullmatch(r"\d*\.?\d+", word) and 0.01 <= float(word) <= 1 for word in words):
        raise CrabmapError(
            Code.OPTION_INVALID,
            tr("--levels must be numbers from 0.01 to 1, such as 0.3,0.6,1, not {levels!r}", levels=levels),
        )
    points = []
    with idle_feeder(config) as feeder:
        with progress_bars() as progress:
            if problem := examine(feeder, progress):
                raise CrabmapError(Code.OPTION_INVALID, tr("the feeder is not ready: {problem}", problem=problem))
        for level in sorted(set(map(float, words))):
            question = (
                f"Is an empty bucket under the feeder, and are hands clear, for {seconds:g} s at level {level:g}?"
            )
            confirm(question, abort=True, err=True)
            with progress_bars() as progress:
                minutes = run_for(feeder, level, seconds, progress) / 60
            kg = prompt("Weight of the feed in kg", value_proc=_weigher(MOST_KG_PER_MIN * minutes), err=True)
            if kg / minutes >= 0.01:
                points.append([level, round(kg / minutes, 3)])
            else:
                note(f"Level {level:g} gave next to nothing, and is left out.")
    if not points or any(a[1] >= b[1] for a, b in pairwise(points)):
        found = f"the rates do not rise with the level: {points}" if points else "no level gave any feed"
        raise CrabmapError(
            Code.OPTION_INVALID, tr("{found}; check the hopper, and try again with other --levels", found=found)
        )
    print(f"# For [feeder]: levels, and their kilograms a minute.\ncalibration = {points}")


def _weigher(most_kg: float) -> Callable[[str], float]:
    def weight_kg(text: str) -> float:
        match = re.fullmatch(r"(\d*[.,]?\d+)\s*(kg|g|)", text.strip().lower())
        kg = float(match[1].replace(",", ".")) / (1000 if match[2] == "g" else 1) if match else None
        if kg is None or kg > most_kg:
            raise BadParameter("give kilograms, such as 0.85, or grams, such as 850 g")
        return kg

    return weight_kg
