"""Making a `DensityMap` from a store."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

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
from maps.density.farm_index import FarmIndex, read_index
from maps.density.field import GaussianField
from maps.density.history import DayFigure, DensityChange, change_between
from maps.density.mesh import Mesh, usual_cell_m
from maps.density.observations import ObservationReader, Observations, middles
from maps.density.passes import passes_of, unseen_gaps
from maps.density.pond_surveys import PondSurveys
from maps.density.tally import CellTally, mark_repeats
from maps.density.trend import SEASON_DAYS, read_trend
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


@dataclass(frozen=True)
class MapSource:
    """The reels from which a map is read: those of one pond or, with no pond, all that count."""

    counted: list[Reel]
    surveys: PondSurveys | None = None
    mesh: Mesh | None = None

    @classmethod
    def of(cls, db: Db, request: MapRequest, progress: Progress, index: FarmIndex | None = None) -> "MapSource":
        with reading(db) as connection:
            if request.pond is None:
                counted = [reel for reel in reels(connection) if reel.counts]
                pond = _obvious_pond(connection, counted, request)
            else:
                pond = pond_named(connection, request.pond)
        if not pond:
            if request.compare or request.visible_fraction:
                message = tr("a change or a stock figure needs a pond; name one with --pond")
                raise CrabmapError(Code.OPTION_INVALID, message)
            return cls(counted)
        mesh = Mesh(pond.water_m, request.cell_m or usual_cell_m(pond.water_m))
        index = index or read_index(db, progress, with_feedings=False)
        with reading(db) as connection:
            surveys = PondSurveys(connection, index, pond)
        return cls([reel for reel in index.reels if reel.counts], surveys, mesh)

    @cached_property
    def field(self) -> GaussianField:
        assert self.mesh
        return GaussianField(self.mesh)

    def latest_days(self, connection: Connection) -> tuple[int | None, int | None]:
        """The last day on which the boat was out, and the last with effort."""
        if not self.surveys:
            return ObservationReader(connection, self.counted).latest_days()
        return max(self.surveys.days, default=None), max(self.surveys.effort_days, default=None)

    def reader(self, connection: Connection, days: Container[int]) -> ObservationReader:
        if not self.surveys or not self.mesh:
            return ObservationReader(connection, self.counted)
        return ObservationReader(connection, self.surveys.reels_on(days), (self.surveys.pond, self.mesh))


@dataclass(frozen=True)
class FittedMap:
    """A map with no trend and no change, with the fit from which those are worked out."""

    density_map: DensityMap
    estimate: DensityEstimate | None


def read_map(
    db: Db, request: MapRequest = MapRequest(), progress: Progress = silent, index: FarmIndex | None = None
) -> DensityMap:
    """Read and fit a map. An `index` of the store as it is now saves reading that again."""
    since = number_of(request.compare) if request.compare else None
    source = MapSource.of(db, request, progress, index)
    fitted = fit_map(db, source, request, progress)
    found = fitted.density_map
    if not fitted.estimate or not found.days or not source.surveys or not source.mesh:
        return found
    first, last = map(number_of, found.days)
    days = {*range(first, last + 1)}
    change = None
    if since is not None:
        change = _change(db, source, fitted.estimate, since, first)
        days.add(since)
    trend = []
    if request.trend:
        days.update(range(last + 1 - SEASON_DAYS, first))
        own = [DayFigure.of(found.days[1], source.mesh, fitted.estimate)] if first == last else []
        rest = range(min(first, last + 1 - SEASON_DAYS), last + 1 - len(own))
        trend = read_trend(db, source.surveys, source.mesh, rest, progress) + own
    mixes_methods = len(source.surveys.methods_on(days)) > 1
    as_counted = replace(found.uncorrected or found, trend=trend, change=change, mixes_methods=mixes_methods)
    return as_counted.with_check(found.check)


def fit_map(db: Db, source: MapSource, request: MapRequest, progress: Progress = silent) -> FittedMap:
    pond = source.surveys.pond if source.surveys else None
    with reading(db) as connection:
        latest, latest_effort = source.latest_days(connection)
        if pond and latest is None:
            _refuse_missed(connection, source.counted, pond)
        shown = request.days(latest)
        reader = source.reader(connection, shown)
        seen, _ = reader.observe(shown, lambda day: False, progress)
        sample = read_sample(connection, seen.efforts, reader.reels)
        rows = seen.efforts if len(seen.efforts) else seen.gaps
        models = read_models(connection, {reader.reels[index].survey_id for index in np.unique(rows["reel"])})

    days: Sequence[int] = np.unique(seen.efforts["day"]).tolist()
    if not days:
        days = shown if request.first_day else shown[-1:]
    # The fitting comes after the transaction, so that it does not hold up a boat that is writing.
    plane = pond.plane if pond else _plane_for(seen)
    passes = passes_of(seen, plane)
    passes = passes[np.abs(passes["middle_m"]).max(axis=1) < MAX_SPAN_M]  # a gap may be on another farm
    unplaced = slice(0) if pond else slice(None)  # a pond's cells come from its fit
    mark_repeats(seen.efforts)
    found = DensityMap(
        days=(date_of(days[0]), date_of(days[-1])) if days else None,
        surveys=len({reader.reels[index].survey_id for index in np.unique(seen.efforts["reel"])}),
        observations=seen,
        plane=plane,
        cells=plain_cells(seen.efforts[unplaced], passes[unplaced], request.cell_m or _PLAIN_CELL_M),
        last_effort_day=None if latest_effort is None else date_of(latest_effort),
        pond=pond,
        visible_fraction=request.visible_fraction,
        models_by_survey=models,
        mixes_methods=len(np.unique(seen.efforts["passed_m2"] > 0)) > 1,
    )
    estimate = None
    if mesh := source.mesh:
        progress(tr("Estimating the density"), 0)
        tally = CellTally.on(mesh, seen.efforts)
        estimate = estimate_of(mesh, source.field, tally)
        found = replace(found, cells=pond_cells(mesh, tally, estimate, passes))
    if estimate:
        found = replace(
            found,
            total=estimate.total(estimate.surveyed),
            pattern_total=estimate.total(estimate.surveyed, shared_error=False),
            patch_range_m=estimate.range_m,
        )
    return FittedMap(found.with_check(check_of(sample)), estimate)


def read_sample_of(db: Db, request: MapRequest = MapRequest()) -> CheckSample:
    """The pictures of exactly the effort that this map rests on, without the work of fitting it."""
    source = MapSource.of(db, request, silent)
    with reading(db) as connection:
        shown = request.days(source.latest_days(connection)[0])
        reader = source.reader(connection, shown)
        seen, _ = reader.observe(shown, lambda day: False, silent)
        return read_sample(connection, seen.efforts, reader.reels, to_ask=True)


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


def _change(db: Db, source: MapSource, estimate: DensityEstimate, since: int, first: int) -> DensityChange:
    assert source.mesh
    day = date_of(since)
    if since >= first:
        message = tr("the day to compare with must be before the map's, {day}", day=date_of(first))
        raise CrabmapError(Code.OPTION_INVALID, message)
    before = fit_map(db, source, MapRequest(first_day=day, last_day=day)).estimate
    if not before:
        message = tr("the pond was not surveyed on {day}; `crabmap surveys` lists the survey days", day=day)
        raise CrabmapError(Code.OPTION_INVALID, message)
    change = change_between(source.mesh, day, before, estimate)
    if not change:
        message = tr("{day} surveyed another part of the pond, so there is nothing to compare", day=day)
        raise CrabmapError(Code.OPTION_INVALID, message)
    return change
