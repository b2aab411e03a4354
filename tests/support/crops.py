"""Simulated crops of crabs as a farm records them, and how near the growth curve comes to their true weight."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from maps.density.days import number_of
from maps.density.observations import EFFORT_DTYPE
from maps.density.sizes import tally_sizes
from maps.density.visits import VISIT_DTYPE
from maps.farm.growth import fit_growth
from maps.farm.record import weighing_of
from maps.store.entries import EntryKind, PondEntry

FIRST_DAY = date(2026, 3, 23)
"""A Monday."""
STOCK = 10_000


def day(number):
    return FIRST_DAY + timedelta(number)


def visit(number, sizes_m, height_m=0.5, chance=1.0, measured=True):
    """What the index keeps of one night, without a store."""
    effort = np.zeros(1, EFFORT_DTYPE)
    effort[["height_m", "height_measured", "area_m2", "searched_m2"]] = (height_m, measured, chance, 1)
    visits = np.zeros(1, VISIT_DTYPE)
    visits["day"] = number_of(day(number))
    visits["sizes"] = tally_sizes(effort, np.array(sizes_m, [("size_m", float)]), np.zeros(len(sizes_m), int))
    return visits


def visits_of(crop):
    nights = ((number, crop.film(number)) for number in range(crop.settings.days))
    made = [
        visit(n, night.sizes_m, night.height_m, night.chance, night.height_measured) for n, night in nights if night
    ]
    return np.concatenate([np.zeros(0, VISIT_DTYPE), *made])


def record_of(crop):
    """The stocking, the harvests, and a weighing of 30 crabs every 30 days."""
    entries = [PondEntry(day(0), EntryKind.STOCKED, STOCK)]
    left = STOCK
    for number in range(crop.settings.days):
        if number in crop.settings.harvest_days:
            taken = np.isnan(crop.weights_g[number + 1]) & ~np.isnan(crop.weights_g[number])
            weight_kg = left // 5 * crop.weights_g[number, taken].mean() / 1000
            entries.append(PondEntry(day(number), EntryKind.HARVESTED, left // 5, weight_kg=weight_kg))
            left -= left // 5
        if number % 30 == 0:
            entries.append(weighing_of(day(number), crop.weigh(number).tolist()))
    return entries


@dataclass
class WeightScore:
    """Rows of the true weight, the estimate and its limits, with a row for each week of each season."""

    rows: np.ndarray

    @property
    def errors(self):
        return self.rows[..., 1] / self.rows[..., 0] - 1

    @property
    def within(self):
        return np.mean(np.abs(self.errors) <= 0.1)

    @property
    def held(self):
        return np.mean((self.rows[..., 2] <= self.rows[..., 0]) & (self.rows[..., 0] <= self.rows[..., 3]))

    def __str__(self):
        sizes = np.abs(self.errors)
        reach = np.median(np.sqrt(self.rows[..., 3] / self.rows[..., 2]) - 1)
        return (
            f"{self.within:.0%} of {sizes.size} weeks within 10% ({np.mean(sizes.max(axis=1) <= 0.1):.0%} of seasons "
            f"in every week), bias {self.errors.mean():+.1%}, median error {np.median(sizes):.1%}, "
            f"worst {sizes.max():.0%}, interval of ±{reach:.0%} holds in {self.held:.1%}"
        )


def score_weights(seasons):
    """In real time and in hindsight, on each Thursday, for some triples of a crop, its visits and its entries."""
    live, later = [], []
    for crop, visits, entries in seasons:
        numbers = range(3, crop.settings.days, 7)
        whole = fit_growth(visits, entries, day(crop.settings.days - 1))
        by_monday = {week.first_day: week.weight_g for week in whole.weeks}
        for rows, weights in (
            (live, [fit_growth(visits, entries, day(number)).weight_g(day(number)) for number in numbers]),
            (later, [by_monday[day(number - 3)] for number in numbers]),
        ):
            rows.append([(crop.means_g[n], w.estimate, w.low, w.high) for n, w in zip(numbers, weights, strict=True)])
    return WeightScore(np.array(live)), WeightScore(np.array(later))
