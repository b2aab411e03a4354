"""Making a baiting plan from a store and a settings file, and writing it out."""

from collections.abc import Sequence
from contextlib import ExitStack
from datetime import date
from os import PathLike
from pathlib import Path

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import atomic_path, refuse_overwrite, refuse_replacement, scratch_place
from crabcore.progress import Progress, silent
from crabcore.translation import Message, tr
from crabmap.settings import find_settings, load_baiting
from maps.baiting.plan import Plan
from maps.baiting.planner import plan_pond
from maps.baiting.settings import DEFAULTS
from maps.export.plan import check_request, write_plan
from maps.ponds.pond import same_water
from maps.store.database import reading
from maps.store.feeding import FeedRecord, list_feedings, read_feed, read_feeding
from maps.store.location import Db, StoreLocation
from maps.store.ponds import pond_named


def plan(
    db: Db,
    pond: str | None,
    ration_kg: float,
    *,
    config: str | PathLike[str] | None = None,
    accept_stale: bool = False,
    even: bool = False,
    dock: tuple[float, float] | None = None,
    first_day: date | str | None = None,
    last_day: date | str | None = None,
    progress: Progress = silent,
) -> Plan:
    """Share a ration over a pond by its map, and plan the route that feeds it, as `crabmap plan` does.

    Args:
        db: The store: a file, or a PostgreSQL URL.
        pond: The pond's name, or None if the store has only one.
        ration_kg: How much to feed.
        config: A settings file, for its `[baiting]`. By default it is the `boat.toml` beside the store or in the
            working folder. With neither, the plan is for a typical boat.
        accept_stale: Follow the map however old it is.
        even: Feed evenly, whatever the map says.
        dock: The latitude and longitude at which to start and refill. By default it is by the survey's start.
        first_day: The first survey day to pool. With neither day, the latest is followed.
        last_day: The last survey day to pool.
        progress: Called as the work goes on.

    Returns:
        The plan. Nothing is stored, and nothing is sent to the boat.

    Raises:
        CrabmapError: If the pond is unknown, its map is stale, the settings have a mistake, or no route can
            spread this ration.
        OSError: If the settings file cannot be read.
    """
    found = find_settings(config, StoreLocation.of(db).path)
    return plan_pond(
        db,
        pond,
        ration_kg,
        load_baiting(found) if found else DEFAULTS,
        accept_stale=accept_stale,
        even=even,
        dock=dock,
        first_day=first_day,
        last_day=last_day,
        progress=progress,
    )


def check_outputs(paths: Sequence[Path], language: str | None, *inputs: Path) -> None:
    """Refuse outputs that cannot be written, or that would overwrite an input, before the work begins."""
    for path in paths:
        check_request(path, language)
        refuse_overwrite(path, *inputs)
        scratch_place(path.parent)
        if path.is_dir():
            raise CrabmapError(Code.OUTPUT_REFUSED, tr("{path} is a folder; choose another name", path=path))


def export_plan(
    plan: Plan, *out: str | PathLike[str], language: str | None = None, fed: Sequence[FeedRecord] | None = None
) -> None:
    """Write a plan to one or more files. If one cannot be made, none is written.

    Args:
        plan: What `crabmap.plan` gave.
        *out: The files. Each ends in .html, .png, .pdf, .csv, .geojson, .waypoints, .plan or .json.
        language: "en" or "zh". With None, a web page follows its browser, and the rest are in English.
        fed: The feed that was commanded, to draw beside the plan.

    Raises:
        CrabmapError: If an extension or the language is unknown, a folder is read-only, a file of another kind
            would be replaced, or the mission is too long.
        OSError: If a file cannot be written.
    """
    with ExitStack() as stack:
        for path in map(Path, out):
            scratch = stack.enter_context(atomic_path(path))
            write_plan(plan, scratch, language and language.lower(), fed)
            refuse_replacement(path, scratch)  # before the first of them moves into place


def read_fed(db: Db, pond: str | None = None, feeding: str | None = None) -> tuple[Plan, list[FeedRecord]]:
    """A feeding's plan, and what was commanded. By default it is the latest in which anything was."""
    with reading(db) as connection:
        named = None if pond is None else pond_named(connection, pond)
        id_start = (feeding or "").strip().lower()
        found = [each for each in list_feedings(connection) if each.id.startswith(id_start)]
        if feeding and len(found) > 1:
            message = tr("the store has more than one feeding whose ID starts with {id}; give more of it", id=feeding)
            raise CrabmapError(Code.FEEDING_UNKNOWN, message)
        found.sort(key=lambda each: bool(each.fed_kg or each.dry_run_kg))
        for each in reversed(found):
            planned = Plan.from_json(read_feeding(connection, each.id).plan, tr("feeding {id}", id=each.id))
            if not named or same_water(named.water, planned.water):
                return planned, read_feed(connection, each.id)
    raise CrabmapError(Code.FEEDING_UNKNOWN, _no_such_feeding(named.name if named else None, feeding))


def _no_such_feeding(pond: str | None, id_start: str | None) -> Message:
    if pond and id_start:
        cause = tr("the store has no feeding of {pond} whose ID starts with {id}", pond=pond, id=id_start)
    elif pond:
        cause = tr("the store has no feeding of {pond}", pond=pond)
    elif id_start:
        cause = tr("the store has no feeding whose ID starts with {id}", id=id_start)
    else:
        cause = tr("the store has no feeding")
    return tr("{cause}; `crabmap feedings` lists them", cause=cause)
