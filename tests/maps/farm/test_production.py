"""Biomass, feed and feed conversion, against sums done by hand."""

import numpy as np
import pytest

from maps.density.days import number_of
from maps.density.farm_index import FeedingSummary
from maps.farm.growth import fit_growth
from maps.farm.production import production_of
from maps.store.entries import EntryKind, PondEntry
from pondsim.growth import CropSettings, SimulatedCrop
from tests.support.crops import STOCK, day, record_of, visit, visits_of

NO_VISITS = visit(0, [])[:0]


def entry(number, kind, value, **more):
    return PondEntry(day(number), EntryKind(kind), value, **more)


SEASON = [entry(0, "stocked", 1000), entry(0, "weight_g", 10), entry(50, "weight_g", 25), entry(99, "weight_g", 60)]


def produce(entries, fed=range(100), first=None, last=99, visits=NO_VISITS):
    """The boat gives 1 kg on each of the days `fed`."""
    entries = sorted(entries, key=lambda each: each.day)
    feedings = [FeedingSummary("", 0, "", "", True, 1, {number_of(day(n)): 1.0}, 5, None, None, []) for n in fed]
    return production_of(entries, fit_growth(visits, entries, day(last)), feedings, first and day(first), day(last))


def test_the_seasons_sums():
    more = [entry(20, "lost", 100), entry(30, "hand_fed_kg", 8), entry(90, "harvested", 200, weight_kg=14)]
    made = produce(SEASON + more, fed=range(-5, 110))
    assert (made.first_day, made.boat_fed_kg, made.hand_fed_kg, made.harvested_kg) == (day(0), 100, 8, 14)
    assert made.biomass_kg.estimate == pytest.approx(700 * 0.06)
    assert made.gain_kg.estimate == pytest.approx(42 + 14 - 10)
    assert made.feed_conversion.low < made.feed_conversion.estimate == pytest.approx(108 / 46)
    assert made.no_conversion is None


def test_a_part_of_the_season_starts_from_the_evening_before():
    made = produce(SEASON, first=51)
    assert (made.feed_kg, made.gain_kg.estimate) == (49, pytest.approx(60 - 25))


def test_a_harvest_that_was_only_counted_has_the_mean_weight():
    made = produce([*SEASON, entry(50, "harvested", 400)])
    assert [made.harvested_kg, made.gain_kg.estimate] == pytest.approx([10, 36 + 10 - 10])


def test_the_days_after_the_pond_is_emptied_need_no_feed():
    made = produce([*SEASON, entry(99, "harvested", 700, weight_kg=45), entry(99, "stock", 0)], last=170)
    assert (made.biomass_kg.high, made.feed_conversion.estimate) == (0, pytest.approx(100 / 35))


def test_the_next_season_starts_afresh():
    again = [entry(99, "harvested", 700, weight_kg=45), entry(365, "stocked", 2000), entry(365, "weight_g", 8)]
    made = produce([*SEASON, *again, entry(424, "weight_g", 28)], [*range(100), *range(365, 425)], first=60, last=424)
    assert (made.first_day, made.feed_kg, made.harvested_kg) == (day(365), 60, 0)
    assert made.feed_conversion.estimate == pytest.approx(60 / 40)


def test_a_crop_that_replaces_a_dead_one_starts_afresh():
    again = [entry(100, "stock", 0), entry(110, "stocked", 500), entry(110, "weight_g", 10), entry(169, "weight_g", 40)]
    made = produce(SEASON + again, range(170), last=169)
    assert (made.first_day, made.feed_conversion.estimate) == (day(110), pytest.approx(60 / 15))


def test_feeding_every_third_day_is_a_whole_record():
    assert produce(SEASON, range(0, 100, 3)).feed_conversion


@pytest.mark.parametrize(
    ("entries", "options", "why"),
    [
        (SEASON[:1], {}, "needs a weighing"),
        (SEASON[1:], {}, "Enter the stocking"),
        (SEASON, {"fed": range(40, 100)}, "lacks 40 of these 100 days"),
        (SEASON, {"fed": []}, "lacks 100 of"),
        (SEASON, {"first": 93}, "too uncertain"),
        (SEASON[:2], {}, "too uncertain"),
        ([*SEASON, entry(60, "lost", 950)], {}, "has not risen"),
        ([], {}, "needs a weighing"),
    ],
)
def test_there_is_no_conversion_without_the_facts_for_it(entries, options, why):
    made = produce(entries, **options)
    assert made.feed_conversion is None and why in made.no_conversion


def test_the_gain_of_simulated_seasons(full, figure):
    held, errors = [], []
    for seed in range(800, 900 if full else 806):
        crop = SimulatedCrop(CropSettings(harvest_days=(185, 192)), seed)
        entries = record_of(crop)
        harvests = [each for each in entries if each.weight_kg]
        left = STOCK - sum(each.value for each in harvests)
        true_kg = (left * crop.means_g[-1] - STOCK * crop.means_g[0]) / 1000 + sum(each.weight_kg for each in harvests)
        made = produce(entries, range(200), last=199, visits=visits_of(crop))
        held.append(made.feed_conversion.low <= 200 / true_kg <= made.feed_conversion.high)
        errors.append(abs(made.feed_conversion.estimate * true_kg / 200 - 1))
    figure(f"median error {np.median(errors):.1%}, worst {max(errors):.0%}, held in {sum(held)} of {len(held)}")
    assert np.mean(held) >= (0.9 if full else 0.8) and np.median(errors) < 0.08
