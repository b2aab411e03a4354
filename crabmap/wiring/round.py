"""Tonight's round: a plan for each pond of a farm, in one folder."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from os import PathLike
from pathlib import Path

from shapely.errors import ShapelyError

from crabcore.codes import Code
from crabcore.errors import CrabmapError, Problem
from crabcore.file_names import file_stems, possible_stems
from crabcore.files import describe_error, refuse_overwrite, scratch_place
from crabcore.languages import check_language
from crabcore.parallel import in_parallel, usable_cores
from crabcore.progress import Progress, silent
from crabcore.translation import Message, join_messages, tr
from crabmap.wiring.baiting import FarmPlanner, PlanOptions, PondRation
from maps.baiting.plan import Plan
from maps.export.plan import SUFFIXES, write_report
from maps.export.plan.recognition import is_plan_of, planned_pond
from maps.export.plan.report import PlanReport
from maps.ponds.pond import Pond
from maps.store.database import reading
from maps.store.location import Db
from maps.store.ponds import ponds_by_former_name

_PLAN_SUFFIX = ".json"
_WORTH_WORKERS = 4
"""Ponds. A worker takes as long to start as a pond does to plan."""
_MOST_NAMED = 5
_TASK = tr("Planning")


@dataclass
class RoundStop:
    """One pond of a round. With neither a plan nor a problem, nothing is due in it."""

    ration: PondRation
    plan: Plan | None = None
    problem: Problem | None = None
    """Why it has no plan."""
    files: list[Path] = field(default_factory=list)
    unwritten: dict[str, Problem] = field(default_factory=dict)
    """Why a format of its plan could not be made, by extension."""

    @property
    def pond_name(self) -> str:
        return self.ration.pond.name


@dataclass(frozen=True)
class FarmRound:
    """The plans of one night, with a stop for each of the farm's ponds."""

    stops: list[RoundStop]
    other_plans: list[Path]
    """Files in the folder that could be taken for a part of this round, and that it did not write."""
    config: Path | None
    """The settings file, if there was one."""

    @property
    def plans(self) -> list[Plan]:
        return [stop.plan for stop in self.stops if stop.plan]

    @property
    def feed_kg(self) -> float:
        return sum(plan.ration_kg for plan in self.plans)

    def require_complete(self) -> None:
        """Raise `Code.ROUND_INCOMPLETE` if a pond could not be planned, or one of its files could not be made."""
        causes = []
        if failed := [stop.pond_name for stop in self.stops if stop.problem]:
            causes.append(tr("there is no plan for {ponds}", ponds=_some_names(failed)))
        if lacking := [stop.pond_name for stop in self.stops if stop.unwritten]:
            causes.append(tr("some formats are missing for {ponds}", ponds=_some_names(lacking)))
        if causes:
            message = tr("the round is incomplete: {causes}", causes=join_messages(tr("; "), causes))
            raise CrabmapError(Code.ROUND_INCOMPLETE, message)


def plan_all(
    db: Db,
    out: str | PathLike[str],
    ration_kg: float | None = None,
    *,
    formats: Sequence[str] | None = None,
    language: str | None = None,
    config: str | PathLike[str] | None = None,
    accept_stale: bool = False,
    even: bool = False,
    first_day: date | str | None = None,
    last_day: date | str | None = None,
    progress: Progress = silent,
) -> FarmRound:
    """Plan each pond for which feed is due, and write the plans to a folder, as `crabmap plan --all` does.

    The earlier plans of the store's ponds are first removed from the folder. No other file is removed or replaced.

    Args:
        db: The store: a file, or a PostgreSQL URL.
        out: The folder. It is made if need be.
        ration_kg: How much to feed in each pond. By default it is what is left of that pond's ration for today.
        formats: Extensions such as "png". By default all are written, and "json" always is.
        language: As for `crabmap.export_plan`.
        config: As for `crabmap.plan`.
        accept_stale: Follow each map however old it is.
        even: Feed evenly, whatever the maps say.
        first_day: As for `crabmap.plan`.
        last_day: As for `crabmap.plan`.
        progress: Called as the work goes on.

    Returns:
        The round. A pond that could not be planned has its `problem` there, and `require_complete` raises for it.

    Raises:
        CrabmapError: If the store has no pond, an argument or the settings have a mistake, or `out` is not a
            folder that can be written in.
        OSError: If the settings file cannot be read, or an earlier plan cannot be removed.
    """
    folder = Path(out)
    suffixes = _suffixes(formats)
    language = language and language.lower()
    check_language(language)
    _check_folder(folder)
    planner = FarmPlanner(db, config, PlanOptions(ration_kg, accept_stale, even, first_day, last_day), progress)
    stops = [RoundStop(planner.ration_of(pond)) for pond in planner.ponds]
    with reading(db) as connection:
        ponds_by_name = ponds_by_former_name(connection) | {pond.name: pond for pond in planner.ponds}
    # All at the start, so that a round which is cut short cannot leave last night's plans among tonight's.
    _remove_plans(folder, ponds_by_name)

    stems = file_stems([stop.pond_name for stop in stops])
    due = [(stop, stems[stop.pond_name]) for stop in stops if stop.ration.kg != 0]
    planned = {}
    progress(_TASK, 0)
    for stop in _each_planned(partial(_plan_stop, planner, folder, suffixes, language), due):
        planned[stop.pond_name] = stop
        progress(_TASK, len(planned) / len(due))
    stops = [planned.get(stop.pond_name, stop) for stop in stops]
    return FarmRound(stops, _other_plans(folder, stops, stems), planner.config)


def _suffixes(formats: Sequence[str] | None) -> list[str]:
    """The plan itself is first, as the others are of no use to the boat without it."""
    names = " ".join([formats] if isinstance(formats, str) else SUFFIXES if formats is None else formats)
    asked = [f".{name.lstrip('.')}" for name in names.lower().replace(",", " ").replace("，", " ").split()]
    for suffix in asked:
        if suffix not in SUFFIXES:
            known = ", ".join(each[1:] for each in SUFFIXES)
            message = tr("a plan has no format {name}; choose among {formats}", name=suffix[1:], formats=known)
            raise CrabmapError(Code.OPTION_INVALID, message)
    return list(dict.fromkeys([_PLAN_SUFFIX, *asked]))


def _check_folder(folder: Path) -> None:
    if not folder.is_dir() and (folder.exists() or folder.suffix.lower() in SUFFIXES):
        message = tr("the plans of all ponds go into a folder, and {path} is a file's name", path=folder)
        raise CrabmapError(Code.OUTPUT_REFUSED, message)
    scratch_place(folder)
    refuse_overwrite(folder / "any")


def _remove_plans(folder: Path, ponds_by_name: dict[str, Pond]) -> None:
    for name, pond in ponds_by_name.items():
        for path in (folder / f"{stem}{suffix}" for stem in possible_stems(name) for suffix in SUFFIXES):
            if is_plan_of(path, name, pond.water):
                path.unlink(missing_ok=True)


def _other_plans(folder: Path, stops: list[RoundStop], stems: dict[str, str]) -> list[Path]:
    """Any other plan, as of a pond that has been removed, and any other mission that has a pond's name."""
    missions = [folder / f"{stem}{suffix}" for stem in stems.values() for suffix in (".waypoints", ".plan")]
    found = [*filter(planned_pond, folder.glob(f"*{_PLAN_SUFFIX}")), *filter(Path.is_file, missions)]
    return sorted({*found} - {path for stop in stops for path in stop.files})


def _each_planned(work: "partial[RoundStop]", due: list[tuple[RoundStop, str]]) -> Iterator[RoundStop]:
    done = 0
    if sum(stop.ration.kg is not None for stop, _ in due) >= _WORTH_WORKERS and usable_cores() > 1:
        # Where workers cannot start, or are killed for lack of memory, this process does what is left.
        with suppress(CrabmapError, OSError):
            for stop in in_parallel(work, due, with_main=False):
                done += 1
                yield stop
    yield from map(work, due[done:])


def _plan_stop(
    planner: FarmPlanner, folder: Path, suffixes: list[str], language: str | None, job: tuple[RoundStop, str]
) -> RoundStop:
    stop, stem = job
    pond = stop.ration.pond

    def write(report: PlanReport, suffix: str) -> None:
        path = folder / f"{stem}{suffix}"
        # The user has not named this file, so even a table or a picture is not taken to be an earlier output.
        if os.path.lexists(path) and not is_plan_of(path, pond.name, pond.water):
            message = tr("{path} is not a plan of this pond, and would be lost; move it away", path=path)
            raise CrabmapError(Code.OUTPUT_REFUSED, message)
        write_report(report, path, language)
        stop.files.append(path)

    try:
        report = PlanReport(planner.plan(stop.ration))
        write(report, suffixes[0])
    except (CrabmapError, OSError, ShapelyError) as error:
        stop.problem = _problem_of(error)
        return stop
    stop.plan = report.plan
    for suffix in suffixes[1:]:
        try:
            write(report, suffix)
        except (CrabmapError, OSError, ShapelyError) as error:
            stop.unwritten[suffix] = _problem_of(error)
    return stop


def _problem_of(error: Exception) -> Problem:
    if isinstance(error, CrabmapError):
        return error.problem
    return Problem(Code.OUTPUT_REFUSED if isinstance(error, OSError) else Code.PLAN_IMPOSSIBLE, describe_error(error))


def _some_names(names: list[str]) -> Message:
    listed = join_messages(tr(", "), names[:_MOST_NAMED])
    if len(names) <= _MOST_NAMED:
        return listed
    return tr("{names} and {count} more", names=listed, count=len(names) - _MOST_NAMED)
