"""Making a baiting plan from a store and a settings file, and writing it out."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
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
from maps.baiting.planner import check_ration, only_pond, plan_pond
from maps.baiting.settings import DEFAULTS
from maps.density.days import number_of
from maps.density.read import MapRequest
from maps.export.plan import check_request, write_report
from maps.export.plan.report import PlanReport
from maps.farm.daily_ration import AttentionItem, DailyRation
from maps.farm.ration import kg_text
from maps.farm.status import read_farm
from maps.ponds.pond import Pond, same_water
from maps.store.database import editing, reading
from maps.store.farm_settings import read_dock, set_dock
from maps.store.feeding import FeedRecord, feeding_ids, read_feed, read_feeding
from maps.store.location import Db, StoreLocation
from maps.store.ponds import pond_named


@dataclass(frozen=True)
class PlanOptions:
    """The choices that hold for a plan of any pond. `crabmap.plan` explains them."""

    ration_kg: float | None = None
    accept_stale: bool = False
    even: bool = False
    first_day: date | str | None = None
    last_day: date | str | None = None


@dataclass(frozen=True)
class PondRation:
    """The feed to plan for in one pond, and what its farmer should know about that."""

    pond: Pond
    daily: DailyRation
    attention: list[AttentionItem]
    asked_kg: float | None
    """The caller's own figure, which takes the place of the record's."""

    @property
    def kg(self) -> float | None:
        """0 if nothing is due, and None if the record cannot tell."""
        return self.daily.left_kg if self.asked_kg is None else self.asked_kg

    @property
    def steps(self) -> list[Message]:
        return self.daily.steps if self.asked_kg is None else []

    @property
    def urgent(self) -> list[Message]:
        """It leaves out why the record gives no ration: that is either a refusal, or of no matter."""
        cause = self.daily.warnings[0] if self.daily.day_kg is None else None
        found = [each.text for each in self.attention if each.urgent and each.text != cause]
        if self.asked_kg is not None and self.daily.given_kg:
            found.append(tr("{kg} kg has already been given today.", kg=kg_text(self.daily.given_kg)))
        return found

    @property
    def remarks(self) -> list[Message]:
        if self.asked_kg is not None or not self.kg:
            return []
        return [each.text for each in self.attention if not each.urgent] + self.daily.remarks

    @property
    def why_none_is_due(self) -> Message:
        if self.daily.day_kg:
            return tr("It has had today's {kg} kg.", kg=kg_text(self.daily.day_kg))
        return tr("Today's ration is 0 kg. {step}", step=self.daily.steps[-1])

    def require_kg(self) -> float:
        if self.kg is None:
            message = tr("{cause} See `crabmap pond log`, or give --ration-kg.", cause=self.daily.warnings[0])
            raise CrabmapError(Code.RATION_UNKNOWN, message)
        if not self.kg:
            message = tr(
                "nothing is due in {pond}; give --ration-kg to feed it all the same. {why}",
                pond=self.pond.name,
                why=self.why_none_is_due,
            )
            raise CrabmapError(Code.RATION_TOO_SMALL, message)
        return self.kg


class FarmPlanner:
    """A planner for any of a store's ponds, which reads the store's index and the settings once."""

    def __init__(self, db: Db, config: str | PathLike[str] | None, options: PlanOptions, progress: Progress) -> None:
        self._db = db
        self._options = options
        self.config = find_settings(config, StoreLocation.of(db).path)
        self._settings = load_baiting(self.config) if self.config else DEFAULTS
        if options.ration_kg is not None:
            check_ration(options.ration_kg, self._settings)
        if options.first_day or options.last_day:
            _check_days(options)
        self._farm = read_farm(db, progress)
        self._now_s = time.time()
        self.ponds = self._farm.index.ponds
        if not self.ponds:
            only_pond(self.ponds)

    def pond_named(self, name: str | None) -> Pond:
        with reading(self._db) as connection:
            return only_pond(self.ponds) if name is None else pond_named(connection, name)

    def ration_of(self, pond: Pond) -> PondRation:
        status = self._farm.status(pond, self._now_s)
        return PondRation(pond, status.ration, status.attention, self._options.ration_kg)

    def plan(self, ration: PondRation, dock: tuple[float, float] | None = None, progress: Progress = silent) -> Plan:
        options = self._options
        return plan_pond(
            self._db,
            ration.pond.name,
            ration.require_kg(),
            self._settings,
            accept_stale=options.accept_stale,
            even=options.even,
            dock=dock,
            first_day=options.first_day,
            last_day=options.last_day,
            progress=progress,
            index=self._farm.index,
        )


def _check_days(options: PlanOptions) -> None:
    """Now, and not once for each pond of a round that has already removed last night's plans."""
    if options.even:
        raise CrabmapError(Code.OPTION_INVALID, tr("even feeding follows no map, so it takes no survey day"))
    MapRequest(None, options.first_day, options.last_day).days(number_of(date.max))


def plan(
    db: Db,
    pond: str | None = None,
    ration_kg: float | None = None,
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
        ration_kg: How much to feed. By default it is what is left of today's ration, by the pond's record.
        config: A settings file, for its `[baiting]`. By default it is the `boat.toml` beside the store or in the
            working folder. With neither, the plan is for a typical boat.
        accept_stale: Follow the map however old it is.
        even: Feed evenly, whatever the map says.
        dock: The latitude and longitude at which to start and refill. By default it is the pond's remembered dock,
            or else by the survey's start.
        first_day: The first survey day to pool. With neither day, the plan follows a forecast from the recent ones.
        last_day: The last survey day to pool.
        progress: Called as the work goes on.

    Returns:
        The plan. Nothing is stored, and nothing is sent to the boat.

    Raises:
        CrabmapError: If the pond is unknown, the settings have a mistake, no ration is known or due, or no route
            can spread the ration.
        OSError: If the settings file cannot be read.
    """
    planner = FarmPlanner(db, config, PlanOptions(ration_kg, accept_stale, even, first_day, last_day), progress)
    return planner.plan(planner.ration_of(planner.pond_named(pond)), dock, progress)


def remember_dock(db: Db, pond: str, dock: tuple[float, float] | None) -> None:
    """Keep a dock for the pond's later plans, or with None, forget it."""
    with editing(db) as connection:
        if read_dock(connection, pond) != dock:
            set_dock(connection, pond, dock)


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
    report = PlanReport(plan, fed)
    with ExitStack() as stack:
        for path in map(Path, out):
            scratch = stack.enter_context(atomic_path(path))
            write_report(report, scratch, language and language.lower())
            refuse_replacement(path, scratch)  # before the first of them moves into place


def read_fed(db: Db, pond: str | None = None, feeding: str | None = None) -> tuple[Plan, list[FeedRecord]]:
    """A feeding's plan, and what was commanded. By default it is the latest in which anything was."""
    with reading(db) as connection:
        named = None if pond is None else pond_named(connection, pond)
        id_start = (feeding or "").strip().lower()
        found = [each for each in feeding_ids(connection, named and named.water) if each.startswith(id_start)]
        if feeding and len(found) > 1:
            message = tr("the store has more than one feeding whose ID starts with {id}; give more of it", id=feeding)
            raise CrabmapError(Code.FEEDING_UNKNOWN, message)
        for each in reversed(found):
            planned = Plan.from_json(read_feeding(connection, each).plan, tr("feeding {id}", id=each))
            if not named or same_water(named.water, planned.water):
                return planned, read_feed(connection, each)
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
