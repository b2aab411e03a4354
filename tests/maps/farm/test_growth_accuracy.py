"""The growth curve against the truth of simulated seasons. No seed here was tuned on."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import crabmap
from maps.farm.growth import fit_growth
from maps.farm.spans import nightly_spans
from pondsim import crab
from pondsim.growth import CropSettings, SimulatedCrop
from pondsim.trip import Trip
from tests.support.crops import day, record_of, score_weights, through_a_store, visit, visits_of
from tests.support.targets import missed
from tests.support.waters import count, lane

CASES = {  # the crop, and floors under the shares of weeks within 10%, in real time and in hindsight
    "usual": (CropSettings(), 0.68, 0.83),
    "sparse": (CropSettings(crabs_passed=10), 0.55, 0.75),
    "missing weeks": (CropSettings(missing_weeks=7), 0.62, 0.8),
    "murky spells": (CropSettings(murky_spells=3), 0.62, 0.8),
    "camera raised": (CropSettings(heights_m=(0.4, 0.75)), 0.62, 0.8),
    "harvests": (CropSettings(harvest_days=(178, 185, 192)), 0.62, 0.8),
    "no camera": (CropSettings(crabs_passed=0), 0.4, 0.55),
    "new model": (CropSettings(new_model_scale=0.9), 0.62, 0.8),
}


@pytest.fixture(scope="module")
def scores(full, tmp_path_factory):
    @cache
    def of(case):
        def season(seed):
            crop = SimulatedCrop(CASES[case][0], 100 * list(CASES).index(case) + seed)
            if full:
                return crop, *through_a_store(crop, tmp_path_factory.mktemp("crop") / "crabs.db")
            return crop, visits_of(crop), record_of(crop)

        usual_seasons, other_seasons = (40, 12) if full else (10, 6)
        return score_weights(map(season, range(usual_seasons if case == "usual" else other_seasons)))

    return of


@pytest.mark.parametrize("case", CASES)
def test_the_interval_holds_and_most_weeks_are_within_a_tenth(scores, case, figure):
    live, later = scores(case)
    figure(f"in real time, {live}; in hindsight, {later}")
    assert min(live.held, later.held) >= 0.9
    assert live.within >= CASES[case][1] and later.within >= CASES[case][2]


@pytest.mark.parametrize("when", [missed(0), missed(1)], ids=["real time", "hindsight"])
def test_every_week_is_within_a_tenth(scores, when):
    assert scores("usual")[when].within == 1


def test_a_store_gives_the_same_curve_as_the_short_cut(tmp_path):
    crop = SimulatedCrop(CropSettings(days=40, last_g=25, crabs_passed=60), 0)
    stored, direct = (
        fit_growth(*season, day(39)).weeks
        for season in (through_a_store(crop, tmp_path / "crabs.db"), (visits_of(crop), record_of(crop)))
    )
    assert [week.crabs_measured for week in stored] == [week.crabs_measured for week in direct]
    assert sum(week.crabs_measured for week in stored) > 1000
    assert [week.weight_g.estimate for week in stored] == pytest.approx(
        [week.weight_g.estimate for week in direct], rel=0.005
    )


@pytest.mark.long
def test_the_starters_boxes_round_small_and_large_crabs(figure):
    """What matters to the weight is not the ratio to the true span, but how little it varies."""
    detector = crabmap.open_detector()
    rng = np.random.default_rng(0)
    legs = [crab.skeleton(rng).reshape(-1, 2) @ [1, 1j] * np.exp(7j * rng.random()) for _ in range(1000)]
    span_per_shell = np.mean([max(np.ptp(each.real), np.ptp(each.imag)) for each in legs])
    ratios = []
    for height_m, scattering_per_m in ((0.4, 1), (0.4, 2.5), (0.7, 1)):
        for shell_m in (0.028, 0.044, 0.068):
            scenario = lane(len(ratios), scattering_per_m, height_m, frames=120).scenario
            crowd = {"crabs_per_m2": min(scenario.pond.crabs_per_m2 * 0.07 / shell_m, 14)}
            pond = replace(scenario.pond, shell_widths_m=(0.86 * shell_m, 1.14 * shell_m), **crowd)
            outcome = count(Trip(replace(scenario, pond=pond)), detector)
            chance = outcome.area_m2 / outcome.searched_m2
            (night,) = nightly_spans(visit(0, [each.size_m for each in outcome.sightings], height_m, chance))
            true_m = span_per_shell * np.mean(outcome.trip.pond.shell_widths_m**3) ** (1 / 3)
            ratios.append(np.exp(night["log_span"]) / true_m)
            figure(
                f"{100 * true_m:.0f} cm from {height_m} m at {scattering_per_m} per m: "
                f"{night['crabs']} crabs, chance {chance:.2f}, span {ratios[-1] - 1:+.1%}"
            )
    assert ratios == pytest.approx([1] * len(ratios), abs=0.12)
