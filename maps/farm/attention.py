"""What a pond's trips, feedings and record show that its farmer should look into, apart from its ration."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

import numpy as np

from crabcore.intervals import count_limits
from crabcore.translation import tr
from maps.density.days import date_of, number_of
from maps.density.estimate import LEAST_VIEWED_M2
from maps.density.farm_index import FeedingSummary
from maps.farm.daily_ration import AttentionItem, DailyRation
from maps.farm.growth import GrowthCurve
from maps.farm.record import StockCount
from maps.ponds.pond import Pond
from maps.store.entries import EntryKind, PondEntry

_WEEK = 7
_HEAVY_LOSS = 0.01
"""Of the stock, in a week."""
_SHORT_FEED = 0.8
_SURELY = 2.0
"""The factor by which a count must differ. Weed, murk and moulting move it by much more than chance does."""


def attention_for(
    pond: Pond,
    ration: DailyRation,
    entries: Sequence[PondEntry],
    stock: StockCount | None,
    growth: GrowthCurve,
    visits: np.ndarray,
    feedings: Sequence[FeedingSummary],
) -> list[AttentionItem]:
    """`visits` are the pond's up to the ration's day. A pond that has been emptied needs nothing."""
    if stock and not stock.crabs:
        return []
    today = number_of(ration.day)
    week = [entry for entry in entries if 0 <= (ration.day - entry.day).days < _WEEK]
    return [
        *_about_feeding(ration, entries, feedings),
        *_about_losses(week, stock),
        *(AttentionItem(text, urgent=True) for text in growth.warnings),
        *_about_surveys(visits, today),
        *_about_count(pond, visits, today, stock, entries),
    ]


def _about_feeding(
    ration: DailyRation, entries: Sequence[PondEntry], feedings: Sequence[FeedingSummary]
) -> Iterator[AttentionItem]:
    today = number_of(ration.day)
    days = [day for feeding in feedings for day, kg in feeding.kg_by_day.items() if kg and day <= today]
    days += [number_of(each.day) for each in entries if each.kind is EntryKind.HAND_FED_KG and each.day <= ration.day]
    if not days or ration.day_kg == 0 or max(days) == today:
        return
    if max(days) < today - 1:
        yield AttentionItem(tr("No feed is on record since {day}.", day=date_of(max(days))), urgent=True)
        return
    fed = [feeding for feeding in feedings if today - 1 in feeding.kg_by_day]
    fed_kg = sum(feeding.fed_kg for feeding in fed)
    fed_kg += sum(
        each.value or 0
        for each in entries
        if each.kind is EntryKind.HAND_FED_KG and each.day == ration.day - timedelta(1)
    )
    planned_kg = max((feeding.ration_kg for feeding in fed), default=0)
    if fed_kg < _SHORT_FEED * planned_kg:
        yield AttentionItem(tr("Yesterday it got {fed:.1f} of {planned:.1f} kg.", fed=fed_kg, planned=planned_kg))


def _about_losses(week: Sequence[PondEntry], stock: StockCount | None) -> Iterator[AttentionItem]:
    lost = sum(entry.value or 0 for entry in week if entry.kind is EntryKind.LOST)
    if stock and lost >= _HEAVY_LOSS * (stock.crabs + lost):
        share = lost / (stock.crabs + lost)
        yield AttentionItem(tr("{share:.0%} of the stock was lost in the last week.", share=share), urgent=True)


def _about_surveys(visits: np.ndarray, today: int) -> Iterator[AttentionItem]:
    seen = visits["day"][visits["area_m2"] >= LEAST_VIEWED_M2].max(initial=-1)
    tried = visits["day"][visits["under_way"]].max(initial=-1)
    if tried > seen and today - tried <= _WEEK:
        yield AttentionItem(tr("The trip of {day} saw too little bottom for a map.", day=date_of(tried)))
    elif seen < 0:
        yield AttentionItem(tr("It has not been surveyed."))
    elif today - seen > _WEEK:
        yield AttentionItem(tr("It was last surveyed {days} days ago.", days=today - seen))


def _about_count(
    pond: Pond, visits: np.ndarray, today: int, stock: StockCount | None, entries: Sequence[PondEntry]
) -> Iterator[AttentionItem]:
    """The camera sees only some of the crabs, so it cannot give the stock. It can show that the record is wrong."""
    ago = today - visits["day"]
    now = _density_limits(visits[ago < _WEEK])
    before = _density_limits(visits[(ago >= _WEEK) & (ago < 4 * _WEEK)])
    if stock and now[0] * pond.area_m2 > _SURELY * stock.crabs:
        text = tr("The boat sees far more crabs than the record's {crabs:,}. Check the stock.", crabs=stock.crabs)
        yield AttentionItem(text, urgent=True)
    harvested = any(
        each.kind is EntryKind.HARVESTED and 0 <= today - number_of(each.day) < 4 * _WEEK for each in entries
    )
    if _SURELY * now[1] < before[0] and not harvested:
        yield AttentionItem(tr("The boat saw under half as many crabs this week as before. Look for losses."))


def _density_limits(visits: np.ndarray) -> np.ndarray:
    area_m2 = visits["area_m2"].sum()
    return count_limits(visits["crabs"].sum()) / area_m2 if area_m2 else np.array([0, np.inf])
