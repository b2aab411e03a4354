"""The growth curve on seasons that are simple enough to know the answer."""

import math
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from maps.export.growth_chart import growth_caption, growth_chart
from maps.farm.growth import fit_growth
from maps.store.entries import EntryKind, PondEntry
from tests.support.crops import day, visit

STOCKED = PondEntry(day(0), EntryKind.STOCKED, 10_000)
NO_VISITS = visit(0, [])[:0]


def weighing(number, weight_g, weighed=30):
    return PondEntry(day(number), EntryKind.WEIGHT_G, weight_g, weighed)


def steady_g(number):
    return 10 * math.exp(0.015 * number)


def filmed(numbers, weight_g=steady_g, scale=1.0, **options):
    rng = np.random.default_rng(numbers[0])
    spans_m = (scale * 0.038 * (weight_g(n) * rng.lognormal(0, 0.3, 200)) ** (1 / 3) for n in numbers)
    return np.concatenate([visit(n, each, **options) for n, each in zip(numbers, spans_m, strict=True)])


def weighed_monthly(last):
    return [STOCKED, *(weighing(number, round(steady_g(number), 1)) for number in range(0, last + 1, 30))]


def test_with_no_weighing_there_are_spans_and_no_grams():
    curve = fit_growth(filmed([*range(7), *range(14, 21)]), [STOCKED], day(20))
    assert [week.first_day for week in curve.weeks] == [day(0), day(7), day(14)]
    assert curve.weight_g(day(20)) is None and not any(week.weight_g for week in curve.weeks)
    assert "not known" in curve.basis(day(20))
    first, unseen, _ = curve.weeks
    assert first.span_cm.estimate == pytest.approx(3.8 * (steady_g(3) * math.exp(0.045)) ** (1 / 3), rel=0.01)
    assert first.crabs_measured == 1400
    assert (unseen.crabs_measured, unseen.span_cm) == (0, None)


def test_sizes_at_a_guessed_height_are_not_used():
    assert fit_growth(filmed(range(7), measured=False), [STOCKED], day(6)).weeks == []


def test_it_allows_for_small_crabs_being_missed():
    rng = np.random.default_rng(0)
    spans_m = 0.08 * rng.lognormal(0, 0.17, 50_000)
    found = rng.random(len(spans_m)) < 1 / (1 + np.exp(-0.5 - 2.2 * np.log(spans_m / 0.08)))
    true, allowed, naive = (
        fit_growth(visit(0, sizes_m, chance=chance), [], day(0)).weeks[0].span_cm.estimate
        for sizes_m, chance in ((spans_m, 1), (spans_m[found], found.mean()), (spans_m[found], 1))
    )
    assert naive > 1.015 * true
    assert allowed == pytest.approx(true, rel=0.005)


def test_boxes_round_other_things_are_left_out():
    crabs_m = np.linspace(0.08, 0.12, 40).tolist()
    clean, littered = (fit_growth(visit(0, crabs_m + more), [], day(0)).weeks for more in ([], [0.02, 0.03, 0.3, 7]))
    assert clean == littered and clean[0].crabs_measured == 40


def test_with_no_camera_the_weight_is_the_farmers_and_shows_its_age():
    curve = fit_growth(NO_VISITS, [STOCKED, weighing(0, 10), weighing(30, 21)], day(70))
    fresh, old = curve.weight_g(day(30)), curve.weight_g(day(70))
    assert [curve.weight_g(day(0)).estimate, fresh.estimate, old.estimate] == pytest.approx([10, 21, 21])
    assert fresh.high < 24 and old.high > 42 and 16 < old.low <= fresh.low
    assert "21 g" in curve.basis(day(30)) and "40 days" in curve.basis(day(70))


def test_a_larger_sample_gives_a_narrower_interval():
    few, many = (fit_growth(NO_VISITS, [weighing(0, 50, count)], day(0)).weight_g(day(0)) for count in (5, 100))
    assert few.low < 42 and many.low > 46


@pytest.mark.parametrize("scale", [0.5, 1, 1.5])
def test_the_camera_follows_a_moult_between_weighings_whatever_its_scale(scale):
    visits = filmed(range(30), lambda number: np.interp(number, [10, 20], [20, 36]), scale)
    curve = fit_growth(visits, [STOCKED, weighing(0, 20)], day(29))
    assert [curve.weight_g(day(number)).estimate for number in (7, 29)] == pytest.approx([20, 36], rel=0.07)


def test_nothing_after_the_day_is_used():
    visits, entries = filmed(range(61)), weighed_monthly(60)
    assert fit_growth(visits, entries, day(45)).weeks == fit_growth(visits[:46], entries[:3], day(45)).weeks


@pytest.mark.parametrize("ratio", [0.85, 1.15])
def test_todays_weighing_outweighs_the_camera(ratio):
    curve = fit_growth(filmed(range(61)), [*weighed_monthly(30), weighing(60, ratio * steady_g(60))], day(60))
    assert 0.7 < math.log(curve.weight_g(day(60)).estimate / steady_g(60)) / math.log(ratio) < 1.1
    assert not curve.warnings


@pytest.mark.parametrize("visits", [NO_VISITS, filmed(range(91))], ids=["no camera", "camera"])
@pytest.mark.parametrize("factor", [0.1, 10])
@pytest.mark.parametrize("place", [1, 2, 4])
def test_a_weighing_that_is_ten_times_off_is_left_out_and_named(visits, factor, place):
    entries = weighed_monthly(90)
    wrong = entries[place] = weighing(30 * (place - 1), round(factor * entries[place].value, 2))
    curve = fit_growth(visits, entries, day(90))
    assert curve.doubted == [wrong]
    (warning,) = curve.warnings
    assert f"{wrong.value:g} g on {wrong.day}" in warning
    weight_g = curve.weight_g(day(90))
    assert weight_g.low < steady_g(90) < weight_g.high and weight_g.estimate < 1.1 * steady_g(90)


@pytest.mark.parametrize(("first_g", "second_g"), [(100, 15.7), (10, 157), (1, 15.7), (10, 1.57)])
def test_of_two_that_contradict_each_other_the_camera_picks_one_or_the_lighter_stays(first_g, second_g):
    entries = [STOCKED, weighing(0, first_g), weighing(30, second_g)]
    assert [each.value for each in fit_growth(filmed(range(31)), entries, day(30)).weighings] in ([10], [15.7])
    assert [each.value for each in fit_growth(NO_VISITS, entries, day(30)).weighings] == [min(first_g, second_g)]


def test_a_lone_weighing_that_is_unlike_the_crabs_is_named():
    assert "does not fit" in fit_growth(filmed(range(5)), [weighing(2, 100)], day(4)).warnings[0]
    assert not fit_growth(filmed(range(5)), [weighing(2, 10)], day(4)).warnings


def test_a_weighing_that_is_twice_too_heavy_is_still_named_after_the_next():
    entries = weighed_monthly(90)
    entries[3] = weighing(60, 49)
    (warning,) = fit_growth(filmed(range(91)), entries, day(90)).warnings
    assert f"49 g on {day(60)}" in warning


def test_the_camera_alone_does_not_overrule_a_weighing():
    visits = filmed(range(61), lambda number: steady_g(min(number, 30)))
    curve = fit_growth(visits, [*weighed_monthly(30), weighing(60, 30)], day(60))
    assert curve.weight_g(day(60)).estimate == pytest.approx(30, rel=0.05)
    assert not curve.doubted and "It is used" in curve.warnings[0]


@pytest.mark.parametrize(("scale", "setup"), [(0.35, ""), (0.75, ""), (1.4, ""), (0.92, "new"), (1.08, "new")])
def test_boxes_that_change_size_overnight_are_not_growth(scale, setup):
    visits = np.concatenate([filmed(range(45)), filmed(range(45, 59), scale=scale, setup=setup)])
    curve = fit_growth(visits, weighed_monthly(30), day(58))
    assert curve.weight_g(day(58)).estimate == pytest.approx(steady_g(58), rel=0.08)


@pytest.mark.parametrize("scale", [0.5, 0.86, 0.88, 1.5])
def test_one_night_at_a_wrong_scale_changes_little(scale):
    visits = np.concatenate([filmed(range(45)), filmed([45], scale=scale), filmed(range(46, 50))])
    for number in (45, 49):
        weight_g = fit_growth(visits, weighed_monthly(30), day(number)).weight_g(day(number))
        assert weight_g.estimate == pytest.approx(steady_g(number), rel=0.05) and weight_g.low > 0.8 * steady_g(number)


@pytest.mark.parametrize(
    ("harvested", "again", "restocked"), [(200, 365, True), (200, 365, False), (70, 80, True)], ids=str
)
def test_the_curve_does_not_run_into_the_next_crop(harvested, again, restocked):
    entries = [*weighed_monthly(harvested), PondEntry(day(harvested), EntryKind.HARVESTED, 10_000)]
    entries += [PondEntry(day(again), EntryKind.STOCKED, 8000)] * restocked
    visits = np.concatenate([filmed(range(0, harvested, 5)), filmed(range(again, again + 5), lambda _: 8)])
    assert fit_growth(visits, entries, day(again + 4)).weight_g(day(again + 4)) is None
    curve = fit_growth(visits, [*entries, weighing(again + 1, 8)], day(again + 4))
    assert curve.weight_g(day(again + 4)).estimate == pytest.approx(8, rel=0.05) and not curve.warnings
    assert curve.weeks[0].first_day > day(again - 7) and curve.weight_g(day(harvested)) is None


def test_seed_that_was_weighed_just_before_stocking_counts():
    assert fit_growth(NO_VISITS, [weighing(-2, 7), STOCKED], day(0)).weight_g(day(0)).estimate == pytest.approx(7)


def test_adding_small_crabs_is_no_mistake():
    entries = [*weighed_monthly(90), PondEntry(day(100), EntryKind.STOCKED, 40_000), weighing(101, 12)]
    assert not fit_growth(NO_VISITS, entries, day(101)).warnings


@given(
    st.lists(st.tuples(st.integers(-30, 900), st.floats(0.5, 600), st.sampled_from([None, 1, 10**5])), max_size=6),
    st.lists(st.tuples(st.integers(-30, 900), st.lists(st.floats(0, 2), max_size=20)), max_size=8),
    st.integers(0, 3000),
)
def test_any_record_gives_ordered_limits_and_a_chart(weighings, nights, until):
    entries = sorted([STOCKED, *(weighing(*each) for each in weighings)], key=lambda entry: entry.day)
    curve = fit_growth(np.concatenate([NO_VISITS, *(visit(*night) for night in nights)]), entries, day(until))
    figures = [curve.weight_g(day(until)), *(each for week in curve.weeks for each in (week.weight_g, week.span_cm))]
    assert all(0 < each.low <= each.estimate <= each.high < math.inf for each in figures if each)
    assert curve.basis(day(until)) and growth_caption(curve)
    assert not curve.weeks or "nan" not in growth_chart(curve)


def test_the_chart_shows_grams_only_after_a_weighing_and_marks_one_that_is_left_out():
    visits = filmed(range(61))
    assert growth_chart(fit_growth(NO_VISITS, [STOCKED], day(60))) == ""
    assert "cm" in ElementTree.fromstring(growth_chart(fit_growth(visits, [STOCKED], day(60)))).get("aria-label")
    curve = fit_growth(visits, [*weighed_monthly(30), weighing(60, 246)], day(60))
    chart = ElementTree.fromstring(growth_chart(curve, "zh"))
    assert "克" in chart.get("aria-label")
    assert [each.text for each in chart.findall("circle/title")] == [f"{day(0)}: 10 g", f"{day(30)}: 15.7 g"]
    assert [each.text for each in chart.findall("path/title")] == [f"{day(60)}: 246 g"]
