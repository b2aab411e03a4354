"""One pond's figures for a report. Whatever is not on record is None, and never 0."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from statistics import fmean

import numpy as np

from crabcore.intervals import Z_95, Interval
from maps.density.days import date_of, number_of
from maps.density.track_density import nightly_counts, track_density
from maps.farm.growth import GrowthCurve, fit_growth
from maps.farm.period import DAY
from maps.farm.production import Production, production_of
from maps.farm.record import crabs_harvested, this_season
from maps.farm.status import FarmBook, PondStatus
from maps.store.entries import EntryKind, PondEntry


@dataclass(frozen=True)
class PondReport:
    """One pond's row of a report, with the series for its charts. Sums are of the report's days."""

    status: PondStatus
    """On the last day."""
    season: Production
    """From the season's start to the last day."""
    nights_surveyed: int
    crabs_seen: int | None
    area_viewed_m2: float | None
    visible_per_m2: Interval | None
    """Crabs seen over the effective area, along the boat's track, with no field check's correction."""
    weight_g: Interval | None
    weight_change_g: Interval | None
    boat_fed_kg: float | None
    hand_fed_kg: float | None
    lost: float | None
    harvested: float | None
    harvested_kg: float | None
    water_c: float | None
    """The mean of the days that have a reading."""
    water_range_c: tuple[float, float] | None
    lowest_oxygen: PondEntry | None
    nights: np.ndarray
    """All its survey days up to the last. See `NIGHT_DTYPE`."""
    boat_kg_by_day: dict[date, float]
    hand_kg_by_day: dict[date, float]

    @property
    def name(self) -> str:
        return self.status.pond.name

    @property
    def stock(self) -> int | None:
        return self.status.stock.crabs if self.status.stock else None

    @property
    def season_fed_kg(self) -> float | None:
        days = [*self.boat_kg_by_day, *self.hand_kg_by_day]
        return (
            self.season.feed_kg if any(self.season.first_day <= day <= self.season.last_day for day in days) else None
        )


def sum_known(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return math.fsum(known) if known else None


def season_of(farm: FarmBook, status: PondStatus) -> Production:
    return production_of(status.entries, status.growth, farm.index.feedings_in(status.pond), None, status.day)


def report_pond(farm: FarmBook, status: PondStatus, season: Production, first_day: date) -> PondReport:
    """The figures from `first_day` to the day of the `status`."""
    last_day = status.day
    within = [entry for entry in status.entries if first_day <= entry.day <= last_day]
    nights = nightly_counts(farm.index.visits_in(status.pond))
    nights = nights[nights["day"] <= number_of(last_day)]
    own = nights[nights["day"] >= number_of(first_day)]
    fed = (each for feeding in farm.index.feedings_in(status.pond) for each in feeding.kg_by_day.items())
    boat_kg = {day: math.fsum(kg) for day, kg in _by_day((date_of(day), kg) for day, kg in fed).items()}
    hand_kg = {day: math.fsum(kg) for day, kg in _values(status.entries, EntryKind.HAND_FED_KG).items()}
    harvests = [entry for entry in within if entry.kind is EntryKind.HARVESTED]
    harvested = sum(crabs_harvested(each, this_season(status.entries, _season_end(season, each))) for each in harvests)
    waters_c = _values(within, EntryKind.WATER_C).values()
    oxygen = [entry for entry in within if entry.kind is EntryKind.OXYGEN_MG_L]
    return PondReport(
        status=status,
        season=season,
        nights_surveyed=len(own),
        crabs_seen=int(own["crabs"].sum()) if len(own) else None,
        area_viewed_m2=sum_known(own["area_m2"].tolist()),
        visible_per_m2=track_density(own),
        weight_g=status.growth.weight_g(last_day),
        weight_change_g=_weight_change_g(status.growth, max(first_day - DAY, season.first_day), last_day),
        boat_fed_kg=sum_known(kg for day, kg in boat_kg.items() if first_day <= day <= last_day),
        hand_fed_kg=sum_known(kg for day, kg in hand_kg.items() if first_day <= day <= last_day),
        lost=sum_known(entry.value for entry in within if entry.kind is EntryKind.LOST),
        harvested=round(harvested) if harvests and not math.isnan(harvested) else None,
        harvested_kg=_harvested_kg(farm, status, harvests),
        water_c=fmean(map(fmean, waters_c)) if waters_c else None,
        water_range_c=(min(map(min, waters_c)), max(map(max, waters_c))) if waters_c else None,
        lowest_oxygen=min(oxygen, key=lambda entry: entry.value or 0, default=None),
        nights=nights,
        boat_kg_by_day=boat_kg,
        hand_kg_by_day=hand_kg,
    )


def _by_day(pairs: Iterable[tuple[date, float]]) -> dict[date, list[float]]:
    found = defaultdict(list)
    for day, value in pairs:
        found[day].append(value)
    return found


def _values(entries: list[PondEntry], kind: EntryKind) -> dict[date, list[float]]:
    return _by_day((entry.day, entry.value or 0) for entry in entries if entry.kind is kind)


def _season_end(season: Production, entry: PondEntry) -> date:
    return season.last_day if entry.day >= season.first_day else entry.day


def _harvested_kg(farm: FarmBook, status: PondStatus, harvests: list[PondEntry]) -> float | None:
    """A long period may hold the harvests of earlier seasons, whose crabs had weights of their own."""
    total_kg = None
    growth = status.growth
    while harvests:
        part = production_of(status.entries, growth, [], harvests[0].day, growth.until)
        if part.harvested_kg is None:
            return None
        total_kg = (total_kg or 0) + part.harvested_kg
        if harvests := [entry for entry in harvests if entry.day < part.first_day]:
            growth = fit_growth(farm.index.visits_in(status.pond), status.entries, harvests[-1].day)
    return total_kg


def _weight_change_g(growth: GrowthCurve, since: date, until: date) -> Interval | None:
    """With no weighing or measurement meanwhile the weight is only held, which is not a change of 0."""
    joint = growth.joint_weights_g([max(since, growth.earliest_day), until])
    if not joint or math.isclose(*joint[0]):
        return None
    terms_g = joint[0] * [-1, 1]
    change_g = float(terms_g.sum())
    reach_g = Z_95 * math.sqrt(max(terms_g @ joint[1] @ terms_g, 0))
    return Interval(change_g, change_g - reach_g, change_g + reach_g)
