"""Which map a plan follows, how well that saw the bottom, and whether it is too old."""

from datetime import date, timedelta

import numpy as np
import shapely

from crabcore.errors import CrabmapError
from crabcore.progress import Progress
from crabcore.translation import Message, tr
from maps.baiting.legs import RouteLine
from maps.baiting.plan import UnmappedDay
from maps.baiting.settings import BaitingSettings
from maps.baiting.strips import swaths_m
from maps.density.days import survey_day
from maps.density.density_map import DensityMap
from maps.density.gap_messages import CAUSE_MESSAGES
from maps.density.read import MapRequest, read_map
from maps.ponds.placement import find_mismatch
from maps.ponds.pond import Pond
from maps.store.database import reading
from maps.store.location import Db
from maps.store.ponds import list_ponds
from maps.store.read import sample_track
from maps.store.supersede import reels

_WHOLE_SHARE = 0.8
_WORTH_POOLING = 1.1


def latest_map(
    db: Db, pond: Pond, settings: BaitingSettings, now_s: float, progress: Progress
) -> tuple[DensityMap | None, UnmappedDay | None]:
    """The map to follow, and the latest survey day if that gave none."""
    try:
        latest = read_map(db, MapRequest(pond.name, trend=False), progress)
    except CrabmapError:
        if _is_unvisited(db, pond):
            return None, None
        raise
    return _pooled_map(db, pond, latest, settings, now_s, progress), unmapped_day(latest)


def unmapped_day(density_map: DensityMap) -> UnmappedDay | None:
    """The map's last day and its main cause of lost time, if it gave too little for a map."""
    cause = density_map.unmapped_cause
    return UnmappedDay(day=density_map.days[1], cause=cause) if cause and density_map.days else None


def seen_along(line: RouteLine, density_map: DensityMap | None, settings: BaitingSettings) -> list[float | None]:
    """For each leg that feeds, how well the map saw the bottom under its spread."""
    shares: list[float | None] = [None] * len(line.bait_kg)
    if not density_map or density_map.seen_share is None:
        return shares
    cells = density_map.cells
    tree = shapely.STRtree(cells.shapes_m)
    feeding = np.flatnonzero(line.bait_kg).tolist()
    swaths = swaths_m([line.places[leg : leg + 2] for leg in feeding], settings.spread_width_m)
    for leg, swath_m in zip(feeding, swaths, strict=True):
        share = cells.seen_share_of(tree.query(swath_m, "intersects"))
        shares[leg] = share and round(share, 4)
    return shares


def _pooled_map(
    db: Db, pond: Pond, best: DensityMap, settings: BaitingSettings, now_s: float, progress: Progress
) -> DensityMap | None:
    """A short trip must not displace a whole survey, so a map of part of the pond takes in the days before it."""
    last = best.last_effort_day
    if not last:
        return None
    today = _today(pond, now_s)
    good_for = timedelta(settings.max_map_age_days)
    is_fresh = today - last <= good_for
    oldest = (today if is_fresh else last) - good_for  # stale days never join a fresh one
    firsts = {max(last - timedelta(1), oldest), oldest} - {last}
    if not best.area_viewed_m2:
        firsts.add(last)
    for first in sorted(firsts, reverse=True):
        if best.surveyed_share < _WHOLE_SHARE:
            pooled = read_map(db, MapRequest(pond.name, first, last, trend=False), progress)
            if pooled.surveyed_share > _WORTH_POOLING * best.surveyed_share:
                best = pooled
    return best if best.surveyed_share else None


def staleness(density_map: DensityMap, pond: Pond, settings: BaitingSettings, now_s: float) -> Message | None:
    """Why the map is too old to follow, or None if it is not."""
    assert density_map.days
    day = density_map.days[1]
    today = _today(pond, now_s)
    age_days = (today - day).days
    if age_days < -1:  # a Jetson can start in 1970
        return tr(
            "the map of {pond} is from {day} and this computer's clock says {today}, so its age is unknown",
            pond=pond.name,
            day=day,
            today=today,
        )
    if age_days > settings.max_map_age_days:
        return tr(
            "the map of {pond} is stale: it is from {day}, {age} days ago, and the limit is {limit:g}",
            pond=pond.name,
            day=day,
            age=age_days,
            limit=settings.max_map_age_days,
        )
    return None


def with_unmapped_cause(refusal: Message, unmapped: UnmappedDay | None) -> Message:
    """A refusal, followed by why the latest survey day gave no map, if it gave none."""
    if not unmapped:
        return refusal
    message = tr("{refusal}. Too little bottom was seen on {day} for a map.", refusal=refusal, day=unmapped.day)
    if cause := CAUSE_MESSAGES.get(unmapped.cause):
        return tr("{text} Main cause: {cause}. {remedy}", text=message, cause=cause.phrase, remedy=cause.remedy)
    return message


def _is_unvisited(db: Db, pond: Pond) -> bool:
    """Whether the boat has only been elsewhere. A wrong datum does not count, since its route would be on land."""
    with reading(db) as connection:
        track = sample_track(connection, [reel for reel in reels(connection) if reel.counts])[:, :2]
        miss = find_mismatch(pond, track, [other for other in list_ponds(connection) if other.name != pond.name])
    return miss is not None and not miss.explained


def _today(pond: Pond, now_s: float) -> date:
    return survey_day(now_s, pond.water.bounds[0])
