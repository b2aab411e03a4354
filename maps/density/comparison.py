"""Some survey days of one pond, each fitted alone, so that they can be set side by side."""

from datetime import date
from functools import lru_cache

from crabcore.progress import Progress, silent
from maps.density.days import date_of, number_of
from maps.density.farm_index import FarmIndex
from maps.density.history import DayFigure, DensityChange, change_between
from maps.density.read import FittedMap, MapRequest, MapSource, fit_map
from maps.density.trend import SEASON_DAYS, read_trend
from maps.store.location import Db

MOST_NIGHTS = 4


class NightComparer:
    """A reader of one pond's nights, which keeps its latest fits. It holds for as long as its index does."""

    def __init__(self, db: Db, index: FarmIndex, pond_name: str) -> None:
        self.index = index
        self._db = db
        self._source = MapSource.of(db, MapRequest(pond_name), silent, index)
        assert self._source.surveys
        assert self._source.mesh
        self._surveys = self._source.surveys
        self._mesh = self._source.mesh
        self.pond = self._surveys.pond
        self.days = [date_of(day) for day in self._surveys.days]
        """Those on which the boat was out, in order."""
        self.fit = lru_cache(MOST_NIGHTS + 1)(self._fit)

    def season_of(self, day: date) -> list[date]:
        """The days of the trend that shows this one. Seasons are counted back from the latest day."""
        seasons = [(self.days[-1] - each).days // SEASON_DAYS for each in (day, *self.days)]
        return [each for each, season in zip(self.days, seasons[1:], strict=True) if season == seasons[0]]

    def trend(self, days: list[date], progress: Progress = silent) -> list[DayFigure]:
        return read_trend(self._db, self._surveys, self._mesh, {*map(number_of, days)}, progress)

    def mixes_methods(self, days: list[date]) -> bool:
        return len(self._surveys.methods_on({*map(number_of, days)})) > 1

    def change(self, since: date, until: date) -> DensityChange | None:
        """The change as counted, with no field check's correction. None unless both surveyed some of the same water."""
        before = self.fit(since).estimate
        after = self.fit(until).estimate
        return change_between(self._mesh, since, before, after) if before and after else None

    def _fit(self, day: date) -> FittedMap:
        return fit_map(self._db, self._source, MapRequest(self.pond.name, day, day))
