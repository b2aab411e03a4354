"""Making a baiting plan from a store and a settings file, and writing it out."""

from collections.abc import Sequence
from contextlib import ExitStack
from datetime import date
from os import PathLike
from pathlib import Path

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import atomic_path, refuse_overwrite, scratch_place
from crabcore.progress import Progress, silent
from crabcore.translation import tr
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
    """The arguments are those of `crabmap plan`."""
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
    """Before the work, not after."""
    for path in paths:
        check_request(path, language and language.lower())
        refuse_overwrite(path, *inputs)
        scratch_place(path.parent)
        if path.is_dir():
            raise CrabmapError(Code.OPTION_INVALID, tr("{path} is a folder; choose another name", path=path))


def export_plan(
    plan: Plan, *out: str | PathLike[str], language: str | None = None, fed: Sequence[FeedRecord] | None = None
) -> None:
    """Each in the format of its extension. If one cannot be made, none is written."""
    with ExitStack() as stack:
        for path in map(Path, out):
            write_plan(plan, stack.enter_context(atomic_path(path)), language and language.lower(), fed)


def read_fed(db: Db, pond: str | None = None, feeding: str | None = None) -> tuple[Plan, list[FeedRecord]]:
    """A feeding's plan, and what was commanded. By default it is the latest in which anything was."""
    with reading(db) as connection:
        named = None if pond is None else pond_named(connection, pond)
        found = [each for each in list_feedings(connection) if each.id.startswith((feeding or "").strip().lower())]
        if feeding and len(found) > 1:
            raise CrabmapError(
                Code.OPTION_INVALID,
                tr(
                    "the store has more than one feeding whose ID starts with {feeding}; give more of it",
                    feeding=feeding,
                ),
            )
        for each in sorted(found, key=lambda each: bool(each.fed_kg or each.dry_run_kg))[::-1]:
            planned = Plan.from_json(read_feeding(connection, each.id).plan, f"feeding {each.id}")
            if not named or same_water(named.water, planned.water):
                return planned, read_feed(connection, each.id)
    which = (f" of {named.name}" if named else "") + (f" whose ID starts with {feeding}" if feeding else "")
    raise CrabmapError(
        Code.OPTION_INVALID, tr("the store has no feeding{which}; `crabmap feedings` lists them", which=which)
    )
