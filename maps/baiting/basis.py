"""Which nights a plan follows, how far it trusts them, how well they saw the bottom, and whether they are too old."""

import math
from dataclasses import dataclass
from datetime import date

import numpy as np
import shapely

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.progress import Progress
from crabcore.translation import Message, tr
from maps.baiting.forecast import Forecast, forecast
from maps.baiting.history import SurveyHistory, read_history
from maps.baiting.legs import RouteLine
from maps.baiting.nights import MAX_NIGHTS
from maps.baiting.plan import MapTrust, UnmappedDay
from maps.baiting.settings import BaitingSettings
from maps.baiting.strips import swaths_m
from maps.density.days import date_of, number_of, survey_day
from maps.density.density_map import DensityMap
from maps.density.estimate import LEAST_VIEWED_M2
from maps.density.farm_index import FarmIndex
from maps.density.gap_messages import CAUSE_MESSAGES
from maps.density.observations import bounds_around, efforts_in
from maps.density.pond_surveys import PondSurveys
from maps.density.read import MapRequest, read_map
from maps.ponds.placement import find_mismatch
from maps.ponds.pond import Pond
from maps.store.database import reading
from maps.store.location import Db
from maps.store.read import read_efforts, sample_track

_BREAK_DAYS = 60
"""A survey that is this much older than the next is of another season."""
_UNCHECKED_CREDIT = 0.5
_STALE_SHARE = 0.5
_MORNING_S = 6 * 3600
"""A survey day ends at noon, but a plan that is made this long before that is for the night to come."""


class StaleMapError(CrabmapError):
    """The refusal of a map that is older than the farmer's own limit, or whose age is unknown."""


@dataclass(frozen=True)
class PlanBasis:
    """What a plan follows: some surveys, the forecast from them, and the record of both that the plan keeps."""

    history: SurveyHistory
    forecast: Forecast
    trust: MapTrust
    is_stale: bool

    @property
    def surveyed_share(self) -> float:
        return min(float(self.history.mesh.areas_m2 @ self.forecast.surveyed) / self.history.pond.area_m2, 1)


def recent_history(
    db: Db, index: FarmIndex, pond: Pond, settings: BaitingSettings, now_s: float, progress: Progress
) -> tuple[SurveyHistory | None, UnmappedDay | None]:
    """The nights to follow, and the latest survey day if that gave no map."""
    history = None
    with reading(db) as connection:
        surveys = PondSurveys(connection, index, pond)
        if days := _recent_days(index.visits_in(pond), settings, number_of(_today(pond, now_s))):
            history = read_history(connection, index, surveys, days, settings.spread_width_m, progress)
    if history and history.nights and history.nights.days[-1] == surveys.days[-1]:
        return history, None
    try:
        return history, unmapped_day(read_map(db, MapRequest(pond.name, trend=False), progress, index))
    except CrabmapError:
        if _is_unvisited(db, index, pond):
            return None, None
        raise


def chosen_history(
    db: Db, index: FarmIndex, pond: Pond, request: MapRequest, settings: BaitingSettings, progress: Progress
) -> SurveyHistory:
    """The nights that were asked for."""
    with reading(db) as connection:
        surveys = PondSurveys(connection, index, pond)
        days = request.days(max(surveys.days, default=None))
        history = read_history(connection, index, surveys, days, settings.spread_width_m, progress)
    if not history.nights:
        unmapped = unmapped_day(read_map(db, request, progress, index))
        refusal = tr(
            "there is no map of {pond} for those days; `crabmap surveys` lists the survey days", pond=pond.name
        )
        raise CrabmapError(Code.PLAN_IMPOSSIBLE, _with_unmapped_cause(refusal, unmapped))
    return history


def basis_of(
    history: SurveyHistory,
    settings: BaitingSettings,
    now_s: float,
    *,
    pooled: bool,
    accept_stale: bool,
    unmapped: UnmappedDay | None,
) -> PlanBasis | None:
    """Forecast the coming night. There is no basis if nothing was surveyed."""
    nights = history.nights
    if not nights:
        return None
    last = int(nights.days[-1])
    stale = _staleness(date_of(last), history.pond, settings, now_s)
    if stale and not accept_stale:
        refusal = tr("{stale}; add --even to feed evenly and survey again, or --accept-stale to use it", stale=stale)
        raise StaleMapError(Code.MAP_STALE, _with_unmapped_cause(refusal, unmapped))
    tonight = max(number_of(_today(history.pond, now_s + _MORNING_S)), last + 1)
    precision = history.starter_precision
    # False sightings may all lie together, where a true one is as often in the open as in a patch.
    starter_credit = _UNCHECKED_CREDIT if precision is None else max(2 * precision - 1, 0)
    credit = 1 - history.starter_share * (1 - starter_credit)
    found = forecast(nights, tonight, pooled=pooled, fades=not accept_stale, credit=credit)
    lasting_share = found.persistence.lasting_share
    trust = MapTrust(
        nights=tuple(map(date_of, nights.every_day)),
        share=round(found.trust, 3),
        lasting_share=lasting_share and round(lasting_share, 3),
        age_days=tonight - last,
        age_share=1 if accept_stale else round(found.age_share, 3),
        pull=round(found.persistence.pull, 2),
        starter_share=round(history.starter_share, 3),
        starter_precision=precision and round(precision, 3),
    )
    return PlanBasis(history, found, trust, bool(stale) or (accept_stale and found.age_share < _STALE_SHARE))


def first_start_m(db: Db, index: FarmIndex, history: SurveyHistory) -> np.ndarray:
    """Where the season's first survey of a pond began, which is the same on every night."""
    visits = index.visits_in(history.pond)
    visits = visits[visits["counted_s"] > 0]
    first = visits[np.flatnonzero(np.diff(visits["day"], prepend=-np.inf) > _BREAK_DAYS)[-1]]
    with reading(db) as connection:
        stored = read_efforts(connection, index.reels[first["reel"]], bounds_around(history.pond))
    efforts = efforts_in(stored, (history.pond, history.mesh))
    return np.asarray((efforts if len(efforts) else history.observations.efforts)["middle_m"][0])


def unmapped_day(density_map: DensityMap) -> UnmappedDay | None:
    """The map's last day and its main cause of lost time, if it gave too little for a map."""
    cause = density_map.unmapped_cause
    return UnmappedDay(day=density_map.days[1], cause=cause) if cause and density_map.days else None


def seen_along(line: RouteLine, basis: PlanBasis | None, settings: BaitingSettings) -> list[float | None]:
    """For each leg that feeds, how well the surveys saw the bottom under its spread."""
    shares: list[float | None] = [None] * len(line.bait_kg)
    if not basis or basis.history.cells.seen_share_of() is None:
        return shares
    cells = basis.history.cells
    tree = shapely.STRtree(cells.shapes_m)
    feeding = np.flatnonzero(line.bait_kg).tolist()
    swaths = swaths_m([line.places[leg : leg + 2] for leg in feeding], settings.spread_width_m)
    for leg, swath_m in zip(feeding, swaths, strict=True):
        share = cells.seen_share_of(tree.query(swath_m, "intersects"))
        shares[leg] = share and round(share, 4)
    return shares


def _recent_days(visits: np.ndarray, settings: BaitingSettings, today: int) -> range:
    """The span of the latest nights that saw more than a glimpse of the bottom."""
    days, owners = np.unique(visits["day"], return_inverse=True)
    days = days[np.bincount(owners, visits["area_m2"], len(days)) >= LEAST_VIEWED_M2][-MAX_NIGHTS:]
    if not len(days):
        return range(0)
    last = int(days[-1])
    oldest = last - _BREAK_DAYS
    if settings.max_map_age_days:
        limit = math.floor(settings.max_map_age_days)
        oldest = (today if last <= today <= last + limit else last) - limit  # stale days never join a fresh one
    return range(max(int(days[0]), oldest), last + 1)


def _staleness(day: date, pond: Pond, settings: BaitingSettings, now_s: float) -> Message | None:
    """Why a map of this day may not be followed, or None if it may."""
    today = _today(pond, now_s)
    age_days = (today - day).days
    if age_days < -1:  # a Jetson can start in 1970
        return tr(
            "the map of {pond} is from {day} and this computer's clock says {today}, so its age is unknown",
            pond=pond.name,
            day=day,
            today=today,
        )
    if settings.max_map_age_days and age_days > settings.max_map_age_days:
        return tr(
            "the map of {pond} is stale: it is from {day}, {age} days ago, and the limit is {limit:g}",
            pond=pond.name,
            day=day,
            age=age_days,
            limit=settings.max_map_age_days,
        )
    return None


def _with_unmapped_cause(refusal: Message, unmapped: UnmappedDay | None) -> Message:
    """A refusal, followed by why the latest survey day gave no map, if it gave none."""
    if not unmapped:
        return refusal
    message = tr("{refusal}. Too little bottom was seen on {day} for a map.", refusal=refusal, day=unmapped.day)
    if cause := CAUSE_MESSAGES.get(unmapped.cause):
        return tr("{text} Main cause: {cause}. {remedy}", text=message, cause=cause.phrase, remedy=cause.remedy)
    return message


def _is_unvisited(db: Db, index: FarmIndex, pond: Pond) -> bool:
    """Whether the boat has only been elsewhere. A wrong datum does not count, since its route would be on land."""
    with reading(db) as connection:
        track = sample_track(connection, [reel for reel in index.reels if reel.counts])[:, :2]
    miss = find_mismatch(pond, track, [other for other in index.ponds if other.name != pond.name])
    return miss is not None and not miss.explained


def _today(pond: Pond, now_s: float) -> date:
    return survey_day(now_s, pond.water.bounds[0])
