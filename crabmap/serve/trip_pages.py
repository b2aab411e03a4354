"""The list of trips, cut into pages of whole nights."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from datetime import date

import numpy as np

from maps.density.days import date_of, local_time, number_of
from maps.density.farm_index import FarmIndex
from maps.density.listings import ListingFilter, TripListing, list_trips
from maps.density.visits import NO_POND, outline_code
from maps.ponds.pond import Pond
from maps.store.database import reading
from maps.store.location import Db
from maps.store.ponds import pond_named

_MOST_NIGHTS = 14
_ENOUGH_TRIPS = 60
_LEAST_SHARE = 0.2
_LEAST_S = 60
"""Of a night's effort, for the water outside the ponds to have been visited."""


@dataclass(frozen=True)
class TripNight:
    """The trips of one survey day, and where they went."""

    day: date
    places: list[str]
    """Ponds' names, and last the empty one for water that is in no pond."""
    trips: list[TripListing]
    """The latest first, with their figures of this night alone."""


@dataclass(frozen=True)
class TripPage:
    """One page of the list of trips, with the latest night of each page beside it."""

    nights: list[TripNight] = field(default_factory=list)
    older: date | None = None
    newer: date | None = None


def read_trip_page(db: Db, index: FarmIndex, only: ListingFilter, until: str | None = None) -> TripPage:
    """The page that holds the night `until`, or the first. Superseded trips are left out."""
    visits = index.visits[np.array([not reel.superseded for reel in index.reels], bool)[index.visits["reel"]]]
    ponds = index.ponds
    if only.pond is not None:
        with reading(db) as connection:
            ponds = [pond_named(connection, only.pond)]
        visits = visits[visits["outline"] == outline_code(ponds[0])]
    trips_by_day = defaultdict(set)
    for reel, day in visits[["reel", "day"]].tolist():
        if only.has_day(day):
            trips_by_day[day].add(index.reels[reel].survey_id)
    pages = _pages(trips_by_day)
    if not pages:
        return TripPage()
    number = sum(days[-1] > number_of(until) for days in pages[:-1]) if until else 0
    days = pages[number]

    def listed(first: int, last: int) -> list[TripListing]:
        found = list_trips(db, replace(only, first_day=date_of(first), last_day=date_of(last)), index)
        return [trip if trip.has_track or not ponds else _in_time_of(ponds[0], trip) for trip in found]

    trips = listed(days[-1], days[0])
    night_counts = Counter(survey_id for day in days for survey_id in trips_by_day[day])
    counted = visits[np.array([reel.counts for reel in index.reels], bool)[visits["reel"]]]
    nights = []
    for day in days:
        is_shared = any(night_counts[survey_id] > 1 for survey_id in trips_by_day[day])
        own = [trip for trip in (listed(day, day) if is_shared else trips) if trip.id in trips_by_day[day]]
        own.sort(key=lambda trip: -trip.start_s)
        nights.append(TripNight(date_of(day), _places(counted[counted["day"] == day], ponds), own))
    firsts = [None, *(date_of(days[0]) for days in pages), None]
    return TripPage(nights, older=firsts[number + 2], newer=firsts[number])


def _in_time_of(pond: Pond, trip: TripListing) -> TripListing:
    """A trip that never had a position was on the farm all the same."""
    lon, lat = pond.water.bounds[:2]
    return replace(trip, start=local_time(trip.start_s, lat, lon))


def _pages(trips_by_day: dict[int, set[str]]) -> list[list[int]]:
    """The days of each page, the latest first."""
    pages: list[list[int]] = []
    for day in sorted(trips_by_day, reverse=True):
        if (
            not pages
            or len(pages[-1]) == _MOST_NIGHTS
            or sum(len(trips_by_day[each]) for each in pages[-1]) >= _ENOUGH_TRIPS
        ):
            pages.append([])
        pages[-1].append(day)
    return pages


def _places(visits: np.ndarray, ponds: list[Pond]) -> list[str]:
    codes = set(visits["outline"][visits["under_way"]].tolist())
    outside_s = visits["counted_s"][visits["outline"] == NO_POND].sum()
    is_outside = outside_s > min(_LEAST_SHARE * visits["counted_s"].sum(), _LEAST_S)
    return [pond.name for pond in ponds if outline_code(pond) in codes] + [""] * int(is_outside)
