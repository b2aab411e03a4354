"""A pond's biomass, the feed that it was given, and what that feed has made, over a season or a part of one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from crabcore.intervals import Z_95, Interval
from crabcore.translation import Message, tr
from maps.density.days import date_of, number_of
from maps.density.farm_index import FeedingSummary
from maps.farm.growth import GrowthCurve
from maps.farm.record import season_start, stock_on, this_season
from maps.store.entries import EntryKind, PondEntry

_DAY = timedelta(days=1)
_MEAL_LASTS_DAYS = 3
"""In cool water crabs are fed only every second or third day."""
_LEAST_FED_SHARE = 0.9
_WIDEST_GAIN = 0.5
"""The most that the gain's limits may be from it, as a share, for a feed conversion."""
_CATCH_ERROR = 0.1
"""Of the weight of a harvest that was only counted, since the crabs that are caught are not a fair sample."""


@dataclass(frozen=True)
class Production:
    """The feed and the growth of one pond between two days, which both count."""

    first_day: date
    last_day: date
    biomass_kg: Interval | None
    """At the end. The stock is taken from the record, so the limits are those of the mean weight alone."""
    boat_fed_kg: float
    hand_fed_kg: float
    harvested_kg: float | None
    gain_kg: Interval | None
    """The change in biomass, plus what was harvested, less what was stocked. Crabs that were lost count against it."""
    feed_conversion: Interval | None
    """Kilograms of feed for each kilogram gained."""
    no_conversion: Message | None
    """Why there is no feed conversion."""

    @property
    def feed_kg(self) -> float:
        return self.boat_fed_kg + self.hand_fed_kg


def production_of(
    entries: Sequence[PondEntry],
    growth: GrowthCurve,
    feedings: Sequence[FeedingSummary],
    first_day: date | None,
    last_day: date,
) -> Production:
    """The totals from `first_day`, or from the season's start if that is later or `first_day` is None.

    `growth` is of the season that holds `last_day`.
    """
    season = this_season(entries, last_day)
    boat_kg = [(day, kg) for feeding in feedings for day, kg in feeding.kg_by_day.items()]
    hand_kg = [(number_of(entry.day), entry.value or 0) for entry in season if entry.kind is EntryKind.HAND_FED_KG]
    fed_days = np.unique([day for day, _ in boat_kg + hand_kg]).astype(int)
    first_record = min([*(entry.day for entry in season), *map(date_of, fed_days[:1]), last_day])
    start = max(season_start(entries, last_day) or first_record, growth.earliest_day)
    first_day = min(max(first_day or start, start), last_day)
    period = range(number_of(first_day), number_of(last_day) + 1)
    boat_fed_kg, hand_fed_kg = (math.fsum(kg for day, kg in fed if day in period) for fed in (boat_kg, hand_kg))
    stock = stock_on(entries, last_day)
    weight_g = growth.weight_g(last_day)
    biomass_kg = weight_g.times(stock.crabs / 1000) if stock and weight_g else None
    harvests = [entry for entry in season if entry.kind is EntryKind.HARVESTED and entry.day >= first_day]
    gain_kg = _gain_kg(season, growth, first_day, last_day)
    emptied_day = _emptied_day(season) if stock and not stock.crabs else None
    fault = _conversion_fault(growth, gain_kg, fed_days, first_day, emptied_day or last_day)
    conversion = None
    if gain_kg and not fault:
        feed_kg = boat_fed_kg + hand_fed_kg
        conversion = Interval(feed_kg / gain_kg.estimate, feed_kg / gain_kg.high, feed_kg / gain_kg.low)
    harvested_kg = _harvested_kg(harvests, growth)
    return Production(
        first_day, last_day, biomass_kg, boat_fed_kg, hand_fed_kg, harvested_kg, gain_kg, conversion, fault
    )


def _emptied_day(season: list[PondEntry]) -> date:
    kinds = (EntryKind.HARVESTED, EntryKind.LOST)
    taken = [entry.day for entry in season if entry.kind in kinds]
    return max(taken or [entry.day for entry in season if entry.kind is EntryKind.STOCK])


def _harvested_kg(harvests: list[PondEntry], growth: GrowthCurve) -> float | None:
    total_kg = 0.0
    for harvest in harvests:
        if harvest.weight_kg is not None:
            total_kg += harvest.weight_kg
        elif weight_g := growth.weight_g(harvest.day):
            total_kg += (harvest.value or 0) * weight_g.estimate / 1000
        else:
            return None
    return total_kg


def _gain_kg(season: list[PondEntry], growth: GrowthCurve, first_day: date, last_day: date) -> Interval | None:
    """A sum of crabs times mean weights, whose errors are largely shared and so partly cancel."""
    within = [entry for entry in season if entry.day >= first_day]
    before, after = stock_on(season, first_day - _DAY), stock_on(season, last_day)
    starts_empty = first_day == season_start(season, last_day)
    if not after or not (before or starts_empty):
        return None
    harvests = [entry for entry in within if entry.kind is EntryKind.HARVESTED]
    counted = [(entry.day, entry.value or 0) for entry in harvests if entry.weight_kg is None]
    stocked = [(entry.day, -(entry.value or 0)) for entry in within if entry.kind is EntryKind.STOCKED]
    ends = [(last_day, after.crabs), *([(max(first_day - _DAY, growth.earliest_day), -before.crabs)] if before else [])]
    days, crabs = zip(*counted, *stocked, *ends, strict=True)
    weights = growth.joint_weights_g(days)
    if not weights:
        return None
    weights_g, log_covariance = weights
    terms_kg = np.array(crabs) * weights_g / 1000
    gain_kg = float(terms_kg.sum()) + sum(entry.weight_kg or 0 for entry in harvests)
    variance = terms_kg @ log_covariance @ terms_kg + (_CATCH_ERROR * terms_kg[: len(counted)].sum()) ** 2
    reach_kg = Z_95 * math.sqrt(max(variance, 0))
    return Interval(gain_kg, gain_kg - reach_kg, gain_kg + reach_kg)


def _conversion_fault(
    growth: GrowthCurve, gain_kg: Interval | None, fed_days: np.ndarray, first_day: date, last_day: date
) -> Message | None:
    if not growth.weighings:
        return tr("Feed conversion needs a weighing.")
    if not gain_kg:
        return tr("Feed conversion needs the stock at the start and at the end. Enter the stocking.")
    days = np.arange(number_of(first_day), number_of(last_day) + 1)
    unfed = np.searchsorted(fed_days, days, side="right") == np.searchsorted(fed_days, days - _MEAL_LASTS_DAYS + 1)
    if len(days) and unfed.mean() > 1 - _LEAST_FED_SHARE:
        return tr(
            "There is no feed conversion, because the record of feed lacks {days} of these {total} days. "
            "Enter the feed that you gave by hand.",
            days=unfed.sum(),
            total=len(days),
        )
    if gain_kg.high <= 0:
        return tr("There is no feed conversion, because the weight of crabs in the pond has not risen.")
    if gain_kg.estimate - gain_kg.low >= _WIDEST_GAIN * gain_kg.estimate:
        return tr("There is no feed conversion, because the gain in weight is too small or too uncertain.")
    return None
