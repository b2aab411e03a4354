"""The ponds and the days that a report is of."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from maps.density.days import date_of, number_of
from maps.density.listings import ListingFilter
from maps.farm.status import FarmBook
from maps.ponds.pond import Pond

WEEK = timedelta(days=7)
DAY = timedelta(days=1)


@dataclass(frozen=True)
class ReportRequest:
    """The pond and the days of a report. docs/report.md says what each means."""

    pond: str | None = None
    first_day: date | str | None = None
    last_day: date | str | None = None
    season: bool = False

    def __post_init__(self) -> None:
        ListingFilter(self.pond, self.first_day, self.last_day)  # refuses what is no date, and dates out of order
        if self.season and self.first_day:
            raise CrabmapError(Code.OPTION_INVALID, tr("a season begins with its stocking, so give it no first day"))


@dataclass(frozen=True)
class ReportPeriod:
    """The days of a report, of which both ends count."""

    first_day: date
    last_day: date
    kind: Literal["week", "season", "days"]
    ends_with_data: bool
    """Whether its end was taken from the last day with any data."""


def days_with_data(farm: FarmBook, pond: Pond) -> list[date]:
    """The days on which a pond had a trip, some feed or an entry, in order."""
    visits = farm.index.visits_in(pond)
    numbers = {*visits["day"][visits["under_way"]].tolist()}
    numbers.update(day for feeding in farm.index.feedings_in(pond) for day in feeding.kg_by_day)
    return sorted({*map(date_of, numbers), *(entry.day for entry in farm.records.get(pond.name, []))})


def period_of(request: ReportRequest, days: list[date]) -> ReportPeriod:
    """`days` are the farm's with any data. A season is only its last day as yet, since each pond has its own start.

    A period never runs past the data, or every pond would seem to have gone unfed.
    """
    if not days:
        raise CrabmapError(Code.REPORT_EMPTY, tr("no pond has a trip, a feeding or an entry in its record yet"))
    earliest, latest = min(days), max(days)
    first_day, asked_day = (date_of(number_of(day)) if day else None for day in (request.first_day, request.last_day))
    last_day = min(asked_day or latest, latest)
    if last_day < earliest or (first_day and first_day > latest):
        message = tr(
            "nothing is on record for those days; the data run from {first} to {last}", first=earliest, last=latest
        )
        raise CrabmapError(Code.REPORT_EMPTY, message)
    ends_with_data = last_day != asked_day
    if request.season:
        return ReportPeriod(last_day, last_day, "season", ends_with_data)
    if first_day:
        return ReportPeriod(max(first_day, earliest), last_day, "days", ends_with_data)
    return ReportPeriod(last_day - WEEK + DAY, last_day, "week", ends_with_data)
