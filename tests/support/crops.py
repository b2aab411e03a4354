"""Simulated crops of crabs as a farm records them, and how near the growth curve comes to their true weight."""

import uuid
from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np
import shapely

from maps.density.days import number_of
from maps.density.farm_index import read_index
from maps.density.observations import EFFORT_DTYPE
from maps.density.sizes import tally_sizes
from maps.density.visits import VISIT_DTYPE
from maps.farm.growth import fit_growth
from maps.farm.record import weighing_of
from maps.records import Footage, HeightSource, Survey
from maps.store.database import reading, writing
from maps.store.entries import EntryKind, PondEntry, add_entry, read_record
from maps.store.ponds import add_pond
from maps.store.write import add_survey
from tests.support.baiting import pond_of
from tests.support.stores import START_S, lane, with_chance

FIRST_DAY = date(2026, 3, 23)
"""A Monday."""
STOCK = 10_000
_FIRST_NIGHT_S = START_S - 70 * 86_400


def day(number):
    return FIRST_DAY + timedelta(number)


def visit(number, sizes_m, height_m=0.5, chance=1.0, measured=True, setup=""):
    """What the index keeps of one night, without a store."""
    effort = np.zeros(1, EFFORT_DTYPE)
    effort[["height_m", "height_measured", "area_m2", "searched_m2"]] = (height_m, measured, chance, 1)
    visits = np.zeros(1, VISIT_DTYPE)
    visits["day"] = number_of(day(number))
    visits["sizes"] = tally_sizes(effort, np.array(sizes_m, [("size_m", float)]), np.zeros(len(sizes_m), int), setup)
    return visits


def visits_of(crop):
    nights = ((number, crop.film(number)) for number in range(crop.settings.days))
    made = [visit(n, it.sizes_m, it.height_m, it.chance, it.height_measured, it.model) for n, it in nights if it]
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


def through_a_store(crop, db):
    """Store each night as a survey with two cameras, and read the crop's visits and entries back."""
    pond = pond_of(shapely.box(-20, -20, 20, 20))
    with writing(db) as connection:
        add_pond(connection, pond)
        for entry in record_of(crop):
            add_entry(connection, pond.name, entry)
        for number in range(crop.settings.days):
            if night := crop.film(number):
                _add_night(connection, night, _FIRST_NIGHT_S + 86_400 * number)
    with reading(db) as connection:
        entries = read_record(connection, pond.name)
    index = read_index(db)
    return index.visits_in(index.ponds[0]), entries


def _add_night(connection, night, start_s):
    source = HeightSource.MOTION if night.height_measured else HeightSource.SETTING
    rows, footage = [], []
    for side, camera in enumerate(("port", "starboard")):
        (row,) = lane([0], camera=camera, start_s=start_s)
        seen = tuple(replace(row.sightings[0], size_m=size_m) for size_m in night.sizes_m[side::2].tolist())
        rows.append(
            with_chance(replace(row, sightings=seen, height_m=night.height_m, height_source=source), night.chance)
        )
        footage.append(Footage(camera, str(uuid.uuid4()), start_s, start_s + 1))
    digest = night.model.encode().hex().ljust(64, "0")
    add_survey(connection, Survey(str(uuid.uuid4()), "boat", start_s, digest, 0.4, "test", {}, footage), rows)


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
