"""20,000 crabs of 100 g at 22 C get 72 kg by the built-in table."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest
from shapely import box

from crabcore.errors import CrabmapError
from crabcore.translation import translate
from maps.density.days import farm_day, local_time, number_of
from maps.density.farm_index import FeedingSummary
from maps.farm.daily_ration import RationSource
from maps.farm.ration import RationTable
from maps.farm.rules import RationCut, read_rules, set_cuts, set_rates
from maps.farm.status import FarmBook, read_farm
from maps.store.database import reading, writing
from maps.store.entries import EntryKind, PondEntry
from tests.support.baiting import pond_of
from tests.support.season import DAY_S, season_store
from tests.support.stores import START_S

TODAY = date(2026, 6, 20)
PONDS = [pond_of(box(0, 0, 100, 130), name="A"), pond_of(box(110, 0, 200, 130), name="B")]


def ago(days, kind, value):
    return PondEntry(TODAY - timedelta(days), EntryKind(kind), value)


STOCK = [ago(100, "stocked", 20_000), ago(0, "weight_g", 100)]
WHOLE = [*STOCK, ago(0, "water_c", 22)]


def fed(days, kg, ration_kg=None):
    by_day = {number_of(TODAY) - days: kg}
    return FeedingSummary("id", 0, "boat", "A", True, ration_kg or kg, by_day, 0, 1, 2, [])


def status(entries, feedings=(), other=(), **changes):
    empty = FarmBook.empty()
    index = replace(empty.index, ponds=PONDS, feedings=list(feedings))
    records = {"A": sorted(entries, key=lambda entry: entry.day), "B": list(other)}
    return replace(empty, index=index, records=records, **changes).status_on(PONDS[0], TODAY)


def ration(*args, **options):
    return status(*args, **options).ration


def test_the_arithmetic_is_shown_and_missing_readings_are_named():
    found = ration([*WHOLE, ago(9, "oxygen_mg_l", 2)])
    assert (found.source, found.day_kg, found.left_kg) == (RationSource.RECORD, 72, 72)
    assert (found.steps[0], found.steps[-1]) == ("20,000 stocked = 20,000 crabs", "2,000 kg x 3.6% = 72.0 kg a day")
    assert "Oxygen: the reading of 2026-06-11 is too old, so nothing is taken off." in found.warnings
    assert "Moulting: there is no reading, so nothing is taken off." in found.warnings
    assert all(translate(line, "zh") != line for line in found.steps + found.warnings)


@pytest.mark.parametrize(
    ("readings", "share"),
    [
        ([ago(0, "oxygen_mg_l", 5)], 1),
        ([ago(1, "oxygen_mg_l", 3.5)], 0.7),
        ([ago(0, "oxygen_mg_l", 1.9)], 0),
        ([ago(0, "oxygen_mg_l", 2.5), ago(0, "oxygen_mg_l", 9)], 0.4),
        ([ago(1, "oxygen_mg_l", 2.5), ago(0, "oxygen_mg_l", 9)], 1),
        ([ago(-1, "oxygen_mg_l", 1)], 1),
        ([ago(4, "moulting_percent", 30)], 0.6),
        ([ago(5, "moulting_percent", 30)], 1),
        ([ago(1, "leftover_percent", 20), ago(0, "leftover_percent", 0)], 0.8),
        ([ago(1, "hand_fed_kg", 50), ago(0, "leftover_kg", 5)], 0.9),
        ([ago(0, "oxygen_mg_l", 4.5), ago(0, "moulting_percent", 10)], 0.9 * 0.8),
    ],
)
def test_the_cuts(readings, share):
    assert ration(WHOLE + readings).day_kg == pytest.approx(72 * share, abs=0.06)


def test_the_farmers_own_figure_wins_until_it_is_ended():
    own = [*WHOLE, ago(5, "ration_kg", 50), ago(0, "oxygen_mg_l", 2.5)]
    found = status(own)
    assert (found.ration.source, found.ration.day_kg) == (RationSource.OWN, 50)
    assert found.attention[0].urgent
    assert "would give 40%, and your own figure is not cut" in found.attention[0].text
    assert ration([*own, ago(0, "ration_kg", None)]).day_kg == 28.8
    assert ration([ago(300, "stocked", 9), ago(290, "ration_kg", 50), *WHOLE]).day_kg == 72  # last season's


def test_what_has_been_given_today_is_not_due_again():
    assert ration([*WHOLE, ago(0, "hand_fed_kg", 12)], [fed(1, 72), fed(0, 20)]).left_kg == 40
    assert ration(WHOLE, [fed(0, 71.2)]).left_kg == 0
    assert ration(WHOLE, [fed(0, 90)]).left_kg == 0


def test_an_old_or_missing_temperature():
    old = ration([*STOCK, ago(10, "water_c", 22)])
    assert (old.day_kg, old.warnings[0]) == (72, "The water temperature is 10 days old.")
    for entries in (STOCK, [*STOCK, ago(31, "water_c", 22)]):
        found = ration(entries)
        assert (found.day_kg, found.left_kg) == (None, None)
        assert "water temperature" in found.warnings[0]
    borrowed = ration([*STOCK, ago(10, "water_c", 10)], other=[ago(1, "water_c", 22)])
    assert borrowed.day_kg == 72
    assert any("B had 22 C" in step for step in borrowed.steps)
    assert "from 0 to 40 C" in ration([*STOCK, ago(0, "water_c", 42)], [fed(1, 72)]).warnings[0]


def test_with_no_record_an_earlier_ration_is_repeated_and_cuts_do_not_pile_up():
    assert ration([], [fed(2, 20), fed(1, 10, 30)]).day_kg == 30
    assert ration([], [fed(15, 20)]).day_kg is None
    assert ration([], [fed(0, 20)]).left_kg == 0
    low = [ago(days, "oxygen_mg_l", 3.5) for days in (1, 0)]
    assert ration(low, [fed(2, 20), fed(1, 14)]).day_kg == 14


def test_an_emptied_pond_gets_nothing_and_needs_nothing():
    found = status([*WHOLE, ago(3, "stock", 0)], [fed(4, 72)])
    assert (found.ration.day_kg, found.attention) == (0, [])


@pytest.mark.parametrize(
    ("entries", "feedings", "text"),
    [
        ([], [fed(3, 72)], "No feed is on record since 2026-06-17."),
        ([], [fed(1, 30, 72)], "Yesterday it got 30.0 of 72.0 kg."),
        ([ago(2, "lost", 600)], [], "3% of the stock was lost in the last week."),
        ([ago(2, "harvested", 21_000)], [], "More crabs have left than the record had."),
        ([ago(0, "leftover_kg", 5)], [], "none is on record before it"),
    ],
)
def test_what_needs_attention(entries, feedings, text):
    assert any(text in each.text for each in status(WHOLE + entries, feedings).attention)
    assert [each.text for each in status(WHOLE, [fed(1, 72)]).attention] == ["It has not been surveyed."]


def test_the_count_shows_a_record_that_is_wrong(tmp_path):
    farm = read_farm(season_store(tmp_path / "crabs.db", 1, 21))
    (pond,) = farm.index.ponds

    def said(farm):
        return " ".join(each.text for each in farm.status(pond, START_S + DAY_S).attention)

    assert "The boat" not in said(farm)
    stocking, *rest = farm.records[pond.name]
    assert "far more crabs" in said(
        replace(farm, records={pond.name: [replace(stocking, value=stocking.value // 10), *rest]})
    )
    farm.index.visits["crabs"][-7:] //= 4
    assert "under half as many" in said(farm)


def test_the_farms_own_tables(tmp_path):
    db = tmp_path / "crabs.db"
    (tmp_path / "ration.csv").write_text("water_c,100 g\n0,1\n40,1\n")

    def day_kg():
        with reading(db) as connection:
            return ration([*WHOLE, ago(0, "oxygen_mg_l", 5.5)], rules=read_rules(connection, db)).day_kg

    def change(setter, value):
        with writing(db) as connection:
            setter(connection, value)
        return day_kg()

    assert change(set_cuts, None) == 20
    assert change(set_rates, RationTable(np.array([30, 10]), np.array([100]), np.array([[2.0], [2.0]]))) == 40
    assert change(set_cuts, {EntryKind.OXYGEN_MG_L: [RationCut(2, 0), RationCut(6, 50)]}) == 20
    assert change(set_rates, None) == 36
    with pytest.raises(CrabmapError, match="worse reading cannot get more"):
        change(set_cuts, {EntryKind.OXYGEN_MG_L: [RationCut(4, 30), RationCut(3, 60)]})
    with pytest.raises(CrabmapError, match="percentages of body weight"):
        change(set_rates, RationTable(np.array([10]), np.array([100]), np.array([[50.0]])))
    assert day_kg() == 36


def test_a_farm_day_holds_a_morning_and_the_night_after_it():
    """START_S is 21:00 in Jiangsu on 1 June."""
    assert local_time(START_S, 31.62, 119.74).utcoffset() >= timedelta(hours=5)
    assert [farm_day(START_S + 3600 * hours, 119.74).day for hours in (-15, 0, 7, 9)] == [1, 1, 1, 2]
