"""The lists of a farm's trips and feedings, by pond, day and boat. They come from the index, so a season is quick."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from crabcore.translation import Message, tr
from maps.density.days import date_of, farm_day, local_time, number_of
from maps.density.farm_index import FarmIndex, FeedingSummary, read_index
from maps.density.visits import outline_code
from maps.ponds.names import exact_key
from maps.ponds.pond import Pond
from maps.store.database import reading
from maps.store.location import Db
from maps.store.ponds import find_pond, pond_named
from maps.store.surveys import list_headers

_VISIT_FIELDS = ["reel", "outline", "day", "start_s", "end_s", "crabs", "area_m2"]


@dataclass(frozen=True)
class ListingFilter:
    """The pond, the days and the boat to which a list is narrowed. Both days are included."""

    pond: str | None = None
    first_day: date | str | None = None
    last_day: date | str | None = None
    boat: str | None = None

    def __post_init__(self) -> None:
        first, last = self._day_numbers
        if first > last:
            message = tr("the first day, {first}, is after the last, {last}", first=self.first_day, last=self.last_day)
            raise CrabmapError(Code.OPTION_INVALID, message)

    def has_day(self, day_number: int) -> bool:
        return self._day_numbers[0] <= day_number <= self._day_numbers[1]

    def has_boat(self, boat: str) -> bool:
        return self.boat is None or exact_key(boat) == exact_key(self.boat)

    @cached_property
    def _day_numbers(self) -> tuple[float, float]:
        first = number_of(self.first_day) if self.first_day else -math.inf
        return first, number_of(self.last_day) if self.last_day else math.inf


@dataclass(frozen=True)
class TripListing:
    """One trip's line in a list. Its times and figures are those within the pond and the days that were asked for."""

    id: str
    boat: str
    backend: str
    ponds: tuple[str, ...]
    """In the order in which it came to them."""
    day: date | None
    """Its first survey day. None if it never had a position."""
    start: datetime
    """In local time."""
    duration_s: float
    crabs_seen: int
    area_viewed_m2: float
    state: Message

    @property
    def start_s(self) -> float:
        return self.start.timestamp()

    @property
    def has_track(self) -> bool:
        return self.day is not None


@dataclass(frozen=True)
class FeedingListing:
    """One feeding's line in a list. Its times are local, and `fed_kg` is that of the days that were asked for."""

    id: str
    boat: str
    pond: str
    day: date
    """Its first farm day."""
    made_current: datetime
    first_fed: datetime | None
    last_fed: datetime | None
    ration_kg: float
    fed_kg: float
    dry_run_kg: float


def list_trips(
    db: Db, only: ListingFilter = ListingFilter(), index: FarmIndex | None = None, progress: Progress = silent
) -> list[TripListing]:
    """The trips, oldest first, whether they count or not. Days are survey days."""
    with reading(db) as connection:
        pond = None if only.pond is None else pond_named(connection, only.pond)
        surveys = list_headers(connection)
    _check_boat(only, (survey.boat for survey in surveys))
    index = index or read_index(db, progress, with_feedings=False)
    names = {outline_code(each): each.name for each in index.ponds}
    wanted_code = pond and outline_code(pond)
    superseded = {survey.id for survey in surveys if survey.is_superseded}
    by_survey = defaultdict(list)
    for reel_index, *visit in index.visits[_VISIT_FIELDS].tolist():
        reel = index.reels[reel_index]
        if not reel.superseded or reel.survey_id in superseded:
            by_survey[reel.survey_id].append(visit)
    found = []
    for survey in surveys:
        every = by_survey[survey.id]
        visits = [visit for visit in every if wanted_code in (None, visit[0]) and only.has_day(visit[1])]
        is_dated = only.first_day or only.last_day
        if not only.has_boat(survey.boat) or (not visits and (pond or is_dated)):
            continue
        codes, days, starts_s, ends_s, crabs, areas_m2 = zip(*visits, strict=True) if visits else [()] * 6
        is_part = pond or len(visits) < len(every)
        start_s, end_s = (min(starts_s), max(ends_s)) if is_part else (survey.start_s, survey.end_s)
        found.append(
            TripListing(
                id=survey.id,
                boat=survey.boat,
                backend=survey.backend,
                ponds=tuple(dict.fromkeys(names[code] for code in codes if code in names)),
                day=date_of(min(days)) if days and survey.lon is not None else None,
                start=local_time(start_s, survey.lat, survey.lon),
                duration_s=end_s - start_s,
                crabs_seen=sum(crabs),
                area_viewed_m2=float(sum(areas_m2)),
                state=survey.state,
            )
        )
    return found


def list_fed(
    db: Db, only: ListingFilter = ListingFilter(), index: FarmIndex | None = None, progress: Progress = silent
) -> list[FeedingListing]:
    """The plans that were made current, oldest first, with the feed that was commanded. Days are farm days."""
    index = index or read_index(db, progress)
    _check_boat(only, (feeding.boat for feeding in index.feedings))
    places = {pond.name: _middle(pond) for pond in index.ponds}
    farm_place = next(iter(places.values()), (None, None))
    found = []
    for feeding in index.feedings if only.pond is None else _feedings_of(db, index, only.pond):
        lat, lon = places.get(feeding.pond, farm_place)
        made_current = local_time(feeding.stored_s, lat, lon)
        kg_by_day = feeding.kg_by_day or {_day_of(made_current, lon): 0.0}
        kg_by_day = {day: kg for day, kg in kg_by_day.items() if only.has_day(day)}
        if kg_by_day and only.has_boat(feeding.boat):
            found.append(
                FeedingListing(
                    id=feeding.id,
                    boat=feeding.boat,
                    pond=feeding.pond,
                    day=date_of(min(kg_by_day)),
                    made_current=made_current,
                    first_fed=None if feeding.first_fed_s is None else local_time(feeding.first_fed_s, lat, lon),
                    last_fed=None if feeding.last_fed_s is None else local_time(feeding.last_fed_s, lat, lon),
                    ration_kg=feeding.ration_kg,
                    fed_kg=sum(kg_by_day.values()),
                    dry_run_kg=feeding.dry_run_kg,
                )
            )
    return found


def format_local(time: datetime) -> str:
    """To the minute, with its offset from UTC, as in 2026-06-01 21:30+08:00."""
    return time.isoformat(" ", "minutes")


def _feedings_of(db: Db, index: FarmIndex, name: str) -> list[FeedingSummary]:
    """A pond that has been removed is still known by the name in its feedings."""
    namesakes = [feeding for feeding in index.feedings if exact_key(feeding.pond) == exact_key(name)]
    with reading(db) as connection:
        if namesakes and not find_pond(connection, name):
            return namesakes
        return index.feedings_in(pond_named(connection, name))


def _middle(pond: Pond) -> tuple[float | None, float | None]:
    middle = pond.water.centroid
    return middle.y, middle.x


def _day_of(time: datetime, lon: float | None) -> int:
    """The number of a time's farm day. With no pond to say where the farm is, the time's zone does."""
    zone_lon = (time.utcoffset() or timedelta()) / timedelta(days=1) * 360
    return number_of(farm_day(time.timestamp(), zone_lon if lon is None else lon))


def _check_boat(only: ListingFilter, boats: Iterable[str]) -> None:
    """A mistyped name must not pass for a boat that did nothing."""
    known = sorted(set(boats))
    if known and not any(map(only.has_boat, known)):
        names = ", ".join(map(repr, known))
        message = tr("there is no boat named {name}; the list has {names}", name=only.boat, names=names)
        raise CrabmapError(Code.OPTION_INVALID, message)
