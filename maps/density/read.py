"""Making a `DensityMap` from one consistent view of a store."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import shapely
from sqlalchemy import Connection

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from crabcore.translation import tr
from maps.check.correction import check_of
from maps.check.sample import CheckSample, read_sample
from maps.density.cells import plain_cells, pond_cells
from maps.density.days import DAY_S, date_of, day_numbers, number_of
from maps.density.density_map import DensityMap
from maps.density.estimate import DensityEstimate, estimate_of
from maps.density.field import GaussianField
from maps.density.history import DayFigure, DensityChange, change_between, trend_of
from maps.density.mesh import Mesh, usual_cell_m
from maps.density.observations import ObservationReader, Observations, middles
from maps.density.passes import passes_of, unseen_gaps
from maps.density.tally import CellTally, mark_repeats
from maps.geo import LocalPlane
from maps.ponds.placement import find_mismatch
from maps.ponds.pond import Pond
from maps.store.database import reading
from maps.store.location import Db
from maps.store.models import read_models
from maps.store.ponds import list_ponds, pond_named
from maps.store.read import sample_track
from maps.store.supersede import Reel, reels

MAX_SPAN_M = 50_000
_PLAIN_CELL_M = 5.0
_SEASON_DAYS = 300
_PONDS_OWN_SHARE = 0.8


@dataclass(frozen=True)
class MapRequest:
    """The pond, days and options of a map. docs/maps.md says what each means."""

    pond: str | None = None
    first_day: date | str | None = None
    last_day: date | str | None = None
    compare: date | str | None = None
    visible_fraction: float | None = None
    cell_m: float | None = None
    trend: bool = True

    def __post_init__(self) -> None:
        if self.cell_m is not None and not 1 <= self.cell_m <= 1000:
            message = tr("the cell size must be from 1 to 1000 m, not {cell_m:g}", cell_m=self.cell_m)
            raise CrabmapError(Code.OPTION_INVALID, message)
        if self.visible_fraction is not None and not 0.001 <= self.visible_fraction <= 1:
            message = tr(
                "the visible fraction is a share, such as 0.3 for 30%, not {share:g}", share=self.visible_fraction
            )
            raise CrabmapError(Code.OPTION_INVALID, message)
        if self.first_day and self.last_day and number_of(self.first_day) > number_of(self.last_day):
            message = tr("the first day, {first}, is after the last, {last}", first=self.first_day, last=self.last_day)
            raise CrabmapError(Code.OPTION_INVALID, message)

    def days(self, latest: int | None) -> range:
        last = number_of(self.last_day) if self.last_day else latest
        if self.first_day:
            first = number_of(self.first_day)
            return range(first, max(first, last or first) + 1)
        if last is None:
            return range(0)
        return range(0 if self.last_day else last, last + 1)


def read_map(db: Db, request: MapRequest = MapRequest(), progress: Progress = silent) -> DensityMap:
    since = number_of(request.compare) if request.compare else None
    with reading(db) as connection:
        reader = _reader_for(connection, request)
        counted = reader.reels
        place = reader.place
        pond = place[0] if place else None
        latest, latest_effort = reader.latest_days()
        if pond and latest is None:
            _refuse_missed(connection, counted, pond)
        shown = request.days(latest)
        season = range(shown.stop - _SEASON_DAYS, shown.stop) if pond and request.trend else range(0)
        seen, others = reader.observe(shown, lambda day: day in season or day == since, progress)
        sample = read_sample(connection, seen.efforts, counted)
        rows = seen.efforts if len(seen.efforts) else seen.gaps
        models = read_models(connection, {counted[index].survey_id for index in np.unique(rows["reel"])})

    days: Sequence[int] = np.unique(seen.efforts["day"]).tolist()
    if not days:
        days = shown if request.first_day else shown[-1:]
    # The fitting comes after the transaction, so that it does not hold up a boat that is writing.
    plane = pond.plane if pond else _plane_for(seen)
    passes = passes_of(seen, plane)
    passes = passes[np.abs(passes["middle_m"]).max(axis=1) < MAX_SPAN_M]  # a gap may be on another farm
    unplaced = slice(0) if pond else slice(None)  # a pond's cells come from its fit
    mark_repeats(seen.efforts)
    unfitted = DensityMap(
        days=(date_of(days[0]), date_of(days[-1])) if days else None,
        surveys=len({counted[index].survey_id for index in np.unique(seen.efforts["reel"])}),
        observations=seen,
        plane=plane,
        cells=plain_cells(seen.efforts[unplaced], passes[unplaced], request.cell_m or _PLAIN_CELL_M),
        last_effort_day=None if latest_effort is None else date_of(latest_effort),
        models_by_survey=models,
        mixes_methods=len({*np.unique(seen.efforts["passed_m2"] > 0), *np.unique(others["passed_m2"] > 0)}) > 1,
    )
    unchecked = _fit_pond(unfitted, *place, passes, others, request, progress) if place else unfitted
    return unchecked.with_check(check_of(sample))


def read_sample_of(db: Db, request: MapRequest = MapRequest()) -> CheckSample:
    """The pictures of exactly the effort that this map rests on, without the work of fitting it."""
    with reading(db) as connection:
        reader = _reader_for(connection, request)
        seen, _ = reader.observe(request.days(reader.latest_days()[0]), lambda day: False, silent)
        return read_sample(connection, seen.efforts, reader.reels, to_ask=True)


def _reader_for(connection: Connection, request: MapRequest) -> ObservationReader:
    counted = [reel for reel in reels(connection) if reel.counts]
    pond = _obvious_pond(connection, counted, request) if request.pond is None else pond_named(connection, request.pond)
    if not pond and (request.compare or request.visible_fraction):
        raise CrabmapError(Code.OPTION_INVALID, tr("a change or a stock figure needs a pond; name one with --pond"))
    place = (pond, Mesh(pond.water_m, request.cell_m or usual_cell_m(pond.water_m))) if pond else None
    return ObservationReader(connection, counted, place)


def _obvious_pond(connection: Connection, counted: list[Reel], request: MapRequest) -> Pond | None:
    """The pond in which the boat spent nearly all of those days."""
    ponds = list_ponds(connection)
    if not ponds:
        return None
    shown = request.days(ObservationReader(connection, counted).latest_days()[0])
    near = [
        reel for reel in counted if shown.start - 1 <= reel.end_s / DAY_S and reel.start_s / DAY_S <= shown.stop + 2
    ]
    lons, lats, times_s = sample_track(connection, near).T
    days = day_numbers(times_s, lons)
    track = np.column_stack([lons, lats])[(shown.start <= days) & (days < shown.stop)]
    if not len(track):
        return ponds[0] if len(ponds) == 1 else None
    shares = [shapely.contains_xy(pond.water.buffer(3e-5), track).mean() for pond in ponds]  # about 3 m
    return ponds[np.argmax(shares)] if max(shares) >= _PONDS_OWN_SHARE else None


def _refuse_missed(connection: Connection, counted: Sequence[Reel], pond: Pond) -> None:
    others = [other for other in list_ponds(connection) if other.name != pond.name]
    if miss := find_mismatch(pond, sample_track(connection, counted)[:, :2], others):
        raise CrabmapError(miss.message.code, miss.message)


def _plane_for(seen: Observations) -> LocalPlane:
    efforts = seen.efforts
    if not len(efforts):
        gaps = unseen_gaps(seen)
        return LocalPlane(gaps["start_lat"][0], gaps["start_lon"][0]) if len(gaps) else LocalPlane(0, 0)
    plane = LocalPlane(efforts["start_lat"][0], efforts["start_lon"][0])
    efforts["middle_m"] = np.column_stack(plane.east_north_m(*middles(efforts)))
    if not np.abs(efforts["middle_m"]).max() < MAX_SPAN_M:
        message = tr("the surveys lie more than {limit} km apart; map one pond at a time", limit=MAX_SPAN_M // 1000)
        raise CrabmapError(Code.OPTION_INVALID, message)
    return plane


def _fit_pond(
    unfitted: DensityMap,
    pond: Pond,
    mesh: Mesh,
    passes: np.ndarray,
    others: np.ndarray,
    request: MapRequest,
    progress: Progress,
) -> DensityMap:
    progress(tr("Estimating the density"), 0)
    mark_repeats(others)
    field = GaussianField(mesh)
    tally = CellTally.on(mesh, unfitted.observations.efforts)
    estimate = estimate_of(mesh, field, tally)
    result = replace(
        unfitted, pond=pond, cells=pond_cells(mesh, tally, estimate, passes), visible_fraction=request.visible_fraction
    )
    if not estimate or not unfitted.days:
        return result
    change = _change(mesh, field, estimate, unfitted, others, number_of(request.compare)) if request.compare else None
    trend = []
    first, last = unfitted.days
    if request.trend:
        earlier = others[(others["day"] < number_of(first)) & (others["day"] > number_of(last) - _SEASON_DAYS)]
        if first == last:
            own = [DayFigure.of(last, mesh, estimate)]
        else:
            own = trend_of(unfitted.observations.efforts, mesh, progress)
        trend = trend_of(earlier, mesh, progress) + own
    return replace(
        result,
        total=estimate.total(estimate.surveyed),
        pattern_total=estimate.total(estimate.surveyed, shared_error=False),
        patch_range_m=estimate.range_m,
        trend=trend,
        change=change,
    )


def _change(
    mesh: Mesh, field: GaussianField, estimate: DensityEstimate, unfitted: DensityMap, others: np.ndarray, since: int
) -> DensityChange:
    if unfitted.days and since >= number_of(unfitted.days[0]):
        message = tr("the day to compare with must be before the map's, {day}", day=unfitted.days[0])
        raise CrabmapError(Code.OPTION_INVALID, message)
    before = estimate_of(mesh, field, CellTally.on(mesh, others[others["day"] == since]))
    if not before:
        message = tr("the pond was not surveyed on {day}; `crabmap surveys` lists the survey days", day=date_of(since))
        raise CrabmapError(Code.OPTION_INVALID, message)
    change = change_between(mesh, date_of(since), before, estimate)
    if not change:
        message = tr("{day} surveyed another part of the pond, so there is nothing to compare", day=date_of(since))
        raise CrabmapError(Code.OPTION_INVALID, message)
    return change
