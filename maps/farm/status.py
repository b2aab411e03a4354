"""The farm as its store has it, and how each pond stands on a day."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np

from crabcore.progress import Progress, silent
from maps.density.days import date_of, farm_day
from maps.density.estimate import LEAST_VIEWED_M2
from maps.density.farm_index import FarmIndex, read_index
from maps.density.visits import VISIT_DTYPE
from maps.farm.attention import attention_for
from maps.farm.daily_ration import AttentionItem, DailyRation, daily_ration
from maps.farm.growth import GrowthCurve, fit_growth
from maps.farm.record import StockCount, stock_on
from maps.farm.rules import RationRules, read_rules
from maps.ponds.pond import Pond
from maps.store.database import reading
from maps.store.entries import EntryKind, PondEntry, read_records
from maps.store.farm_settings import read_docks
from maps.store.location import Db, StoreLocation
from maps.store.ponds import list_ponds

_SAME_WEATHER_DEG = 0.2
"""About 20 km."""


@dataclass(frozen=True)
class PondStatus:
    """One pond on one farm day."""

    pond: Pond
    day: date
    entries: list[PondEntry]
    stock: StockCount | None
    growth: GrowthCurve
    ration: DailyRation
    last_surveyed: date | None
    """The latest survey day that saw any bottom."""
    last_fed_s: float | None
    """By the boat."""
    attention: list[AttentionItem]
    """The urgent ones first."""


@dataclass(frozen=True)
class FarmBook:
    """A store's ponds, trips, feedings and records, read once for any number of ponds and days."""

    index: FarmIndex
    records: dict[str, list[PondEntry]]
    """By the pond's name, as are the docks. A pond with no entry is not in it."""
    rules: RationRules
    docks: dict[str, tuple[float, float]]

    @classmethod
    def empty(cls) -> "FarmBook":
        return cls(FarmIndex([], [], np.empty(0, VISIT_DTYPE), []), {}, RationRules(), {})

    def status(self, pond: Pond, now_s: float) -> PondStatus:
        return self.status_on(pond, farm_day(now_s, pond.water.bounds[0]))

    def status_on(self, pond: Pond, day: date) -> PondStatus:
        """How a pond stood at the end of a farm day, by what was known then."""
        entries = self.records.get(pond.name, [])
        visits = self.index.visits_in(pond)
        visits = visits[visits["day"] <= (day - date_of(0)).days]
        feedings = self.index.feedings_in(pond)
        growth = fit_growth(visits, entries, day)
        stock = stock_on(entries, day)
        ration = daily_ration(day, entries, growth, feedings, self.rules, self._farms_water(pond, day))
        seen_days = visits["day"][visits["area_m2"] >= LEAST_VIEWED_M2]
        fed_s = [each.last_fed_s for each in feedings if each.last_fed_s and date_of(min(each.kg_by_day)) <= day]
        attention = ration.attention + attention_for(pond, ration, entries, stock, growth, visits, feedings)
        return PondStatus(
            pond=pond,
            day=day,
            entries=entries,
            stock=stock,
            growth=growth,
            ration=ration,
            last_surveyed=date_of(np.max(seen_days)) if len(seen_days) else None,
            last_fed_s=max(fed_s, default=None),
            attention=sorted(attention, key=lambda each: not each.urgent),
        )

    def _farms_water(self, pond: Pond, day: date) -> tuple[str, PondEntry] | None:
        """The latest temperature of any pond nearby, and of those the nearest."""
        found = []
        for other, corner, waters in self._waters:
            away_deg = np.hypot(*(corner - pond.water.bounds[:2]))
            latest = next((entry for entry in reversed(waters) if entry.day <= day), None)
            if latest and away_deg < _SAME_WEATHER_DEG:
                found.append((day - latest.day, away_deg, other, latest))
        return min(found, key=lambda each: each[:2])[2:] if found else None

    @cached_property
    def _waters(self) -> list[tuple[str, np.ndarray, list[PondEntry]]]:
        return [
            (pond.name, np.array(pond.water.bounds[:2]), [each for each in entries if each.kind is EntryKind.WATER_C])
            for pond in self.index.ponds
            if (entries := self.records.get(pond.name))
        ]


def read_farm(db: Db, progress: Progress = silent) -> FarmBook:
    while True:
        index = read_index(db, progress)
        with reading(db) as connection:
            if list_ponds(connection) == index.ponds:  # records go by name, so a rename meanwhile would part them
                rules = read_rules(connection, StoreLocation.of(db).path)
                return FarmBook(index, read_records(connection), rules, read_docks(connection))
