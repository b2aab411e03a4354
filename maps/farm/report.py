"""The farm's week or season: each pond's figures, their totals, and which ponds need attention."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, replace
from datetime import timedelta

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.intervals import Interval
from crabcore.progress import Progress, silent
from crabcore.translation import tr
from maps.farm.daily_ration import AttentionItem
from maps.farm.period import ReportPeriod, ReportRequest, days_with_data, period_of
from maps.farm.pond_report import PondReport, report_pond, season_of, sum_known
from maps.farm.status import FarmBook, read_farm
from maps.store.database import reading
from maps.store.location import Db
from maps.store.ponds import pond_named

_FALLOW = timedelta(days=180)
"""A pond whose data end this long before a season's last day is not in use, and does not set the season's start."""


@dataclass(frozen=True)
class FarmTotal:
    """A figure of the whole farm, with the number of ponds that it covers."""

    value: float | Interval | None
    ponds: int


@dataclass(frozen=True)
class FarmReport:
    """A report on a farm's ponds over some days."""

    period: ReportPeriod
    ponds: list[PondReport]

    def total(self, figure: Callable[[PondReport], float | Interval | None]) -> FarmTotal:
        """The sum over the ponds that have the figure. Limits add in full, since one camera measures every pond."""
        known = [value for value in map(figure, self.ponds) if value is not None]
        intervals = [value for value in known if isinstance(value, Interval)]
        plain = sum_known(value for value in known if not isinstance(value, Interval))
        return FarmTotal(_summed(intervals) if intervals else plain, len(known))

    @property
    def feed_conversion(self) -> FarmTotal:
        """All the feed over all the gain, of the ponds that have a conversion of their own."""
        seasons = [pond.season for pond in self.ponds if pond.season.feed_conversion]
        if not seasons:
            return FarmTotal(None, 0)
        feed_kg = sum(season.feed_kg for season in seasons)
        gain_kg = _summed([season.gain_kg for season in seasons if season.gain_kg])
        conversion = Interval(feed_kg / gain_kg.estimate, feed_kg / gain_kg.high, feed_kg / gain_kg.low)
        return FarmTotal(conversion, len(seasons))

    @property
    def attention(self) -> list[tuple[AttentionItem, list[str]]]:
        """What needed attention on the last day, the urgent first, each with the names of its ponds."""
        found = defaultdict(list)
        for pond in self.ponds:
            for item in pond.status.attention:
                found[item].append(pond.name)
        return sorted(found.items(), key=lambda each: not each[0].urgent)

    @property
    def is_urgent(self) -> dict[str, bool]:
        """For each pond that needed attention, whether that was urgent."""
        return {pond.name: pond.status.attention[0].urgent for pond in self.ponds if pond.status.attention}


def _summed(intervals: Sequence[Interval]) -> Interval:
    return Interval(*map(sum, zip(*map(astuple, intervals), strict=True)))


def read_report(
    db: Db, request: ReportRequest, progress: Progress = silent, farm: FarmBook | None = None
) -> FarmReport:
    """Work out a report. A `farm` that has been read from the store as it is now saves reading that again."""
    ponds = None
    if request.pond is not None:
        with reading(db) as connection:
            ponds = [pond_named(connection, request.pond)]
    farm = farm or read_farm(db, progress)
    ponds = ponds or farm.index.ponds
    if not ponds:
        raise CrabmapError(Code.REPORT_EMPTY, tr("there is no pond to report on; add one first"))
    days = {pond.name: days_with_data(farm, pond) for pond in farm.index.ponds}
    period = period_of(request, [day for own in days.values() for day in own])
    statuses = []
    for done, pond in enumerate(ponds):
        progress(tr("Working out the report"), done / len(ponds))
        statuses.append(farm.status_on(pond, period.last_day))
    seasons = [season_of(farm, status) for status in statuses]
    if request.season:
        in_use = [
            season
            for pond, season in zip(ponds, seasons, strict=True)
            if any(period.last_day - _FALLOW < day <= period.last_day for day in days.get(pond.name, []))
        ]
        period = replace(period, first_day=min(season.first_day for season in in_use or seasons))
    rows = [report_pond(farm, *each, period.first_day) for each in zip(statuses, seasons, strict=True)]
    return FarmReport(period, rows)
