"""The chance of detection, with the shipped models. No seed or picture here was fitted to."""

import csv
from dataclasses import replace

import cv2
import numpy as np
import pytest

import crabmap
from crabmap.wiring.simulate import simulate
from edge.count.detectability import detectability_of
from edge.count.fitted import FITTED, FITTED_PATH
from edge.detect.detector import Detector
from edge.detect.model_file import STARTERS, Detectability, load_model
from edge.live.water import water_problem
from edge.media.images import IMAGE_SUFFIXES, find_files, read_image
from edge.pipeline import Frame
from edge.survey.build import build_pipeline
from maps.records import GapCause
from pondsim.boat import BoatSettings
from pondsim.render import Renderer
from pondsim.trip import Scenario, Trip, usual_water
from pondsim.world import PondSettings
from tests.support.farm import DAY_S, cell_of, name_pond
from tests.support.ponds import settings_for, starters_estimator
from tests.support.stores import store
from tests.support.strip import efforts_on
from tests.support.targets import missed
from tests.support.waters import STEADY, Density, count, density_of, lane
from trainer.data.dataset import read_dataset
from trainer.starter.chance import strips

WATERS = [  # scattering_per_m, height_m, tilt_deg, lamps, particles
    (1.2, 0.7, 0, 1, 0),
    (2, 0.25, 45, 2, 60),
    (0.5, 0.25, 0, 1, 0),
    (3, 0.25, 0, 2, 0),
    (5, 0.25, 0, 1, 60),
    (8, 0.25, 0, 1, 0),
    (0.5, 0.25, 70, 2, 60),
    (1, 0.3, 60, 1, 0),
    (0.5, 0.4, 45, 2, 60),
    (2, 0.4, 30, 1, 60),
    (3, 0.4, 0, 2, 0),
    (0.5, 0.6, 0, 2, 60),
    (2, 0.6, 0, 1, 0),
    (0.5, 0.85, 0, 1, 0),
    (1, 0.85, 0, 2, 60),
    (1, 0.85, 30, 1, 0),
    (2, 0.85, 0, 1, 0),
    (5, 0.85, 0, 1, 0),
    (0.5, 1.2, 0, 1, 0),
    (1, 1.2, 0, 1, 60),
]
VEILS = (1, 0.5, 0.25, 0.15, 0.1)


@pytest.fixture(scope="module")
def detector():
    return crabmap.open_detector()


@pytest.fixture(scope="module")
def by_water(detector, full):
    lanes = (
        lane(seed, *water, frames=(300 if water[1] > 0.5 else 600) if full else 50)
        for seed, water in enumerate(WATERS if full else WATERS[:2], 200)
    )
    return dict(zip(WATERS, (density_of(count(each, detector)) for each in lanes), strict=False))


@pytest.mark.parametrize("most_wrong", [1, 0])
def test_the_density_is_right_in_every_simulated_water(by_water, most_wrong, full, request, figure):
    if full and not most_wrong:
        request.applymarker(pytest.mark.xfail(strict=True, reason="thick murk with lit particles is over-credited"))
    figure("; ".join(f"{water}: {found}" for water, found in by_water.items()))
    assert sum(not found.is_right(0.1) for found in by_water.values()) <= most_wrong


def test_the_usual_water_is_not_thrown_away(detector, full, figure):
    found = [
        density_of(count(lane(seed, frames=150 if full else 40), detector)) for seed in range(230, 238 if full else 231)
    ]
    pooled = Density(*np.sum([list(vars(each).values()) for each in found], axis=0))
    figure(
        f"{pooled}; by pond {min(each.credited for each in found):.0%} to {max(each.credited for each in found):.0%}"
    )
    assert pooled.credited >= 0.85
    assert pooled.is_right(0.1)


def test_murk_is_a_gap_and_not_an_empty_pond(detector):
    outcome = count(lane(240, 5, frames=25), detector)
    assert outcome.area_m2 == 0
    assert outcome.gap_s(GapCause.MURKY) > 4


def test_murk_that_a_codec_holds_still_is_not_a_stuck_camera(tmp_path):
    simulate(lane(4, 3.3, frames=30).scenario, tmp_path)
    files = {"gps": tmp_path / "gps.nmea", "config": tmp_path / "boat.toml", "db": tmp_path / "crabs.db"}
    report = crabmap.replay(tmp_path / "port.mp4", start="first-fix", **files)
    assert report.gaps_s["port", GapCause.MURKY.value] > 4
    assert ("port", GapCause.STUCK_CAMERA.value) not in report.gaps_s


def test_bottom_that_a_slow_computer_sees_once_is_worth_less(detector, full, figure):
    found = [density_of(count(lane(241, frames=450 if full else 45), detector, every)) for every in (1, 3)]
    figure(f"from every frame, {found[0]}; from one in three, {found[1]}")
    assert 0.1 < found[1].credited < found[0].credited
    assert found[1].is_right(0.1)


def test_weak_crabs_lower_the_chance_and_sure_ones_raise_it():
    def chance_after(strength):
        estimator = starters_estimator()
        for _ in range(30):
            estimator.learn(0.15, 1.2, strength, exposure=4.0)
        chance = float(estimator.chance(np.array(4.0)))
        return chance, estimator.error(chance)

    (weak, weak_error), (sure, sure_error) = chance_after(0.77), chance_after(0.92)
    assert 0.5 < weak < 0.75 and sure > 0.9
    assert weak_error > 1.3 * sure_error


def test_each_starter_is_calibrated_and_the_fit_counts_among_the_weights():
    assert set(FITTED.starters) == {load_model(name).sha256[:16] for name in STARTERS}
    assert FITTED_PATH.stat().st_size + sum(path.stat().st_size for path in STARTERS.values()) <= 30_000_000


def test_a_model_with_no_calibration_gets_its_own():
    """A higher threshold loses faint crabs sooner."""
    keen, dull = (detectability_of(Detector(load_model("full").revised(threshold=each))) for each in (0.3, 0.75))
    assert dull.offset < keen.offset - 0.1
    assert dull.error >= 0.2  # its own pond's crabs are unknown
    stated = Detectability(ceiling=0.7, offset=-1, error=0.1)
    assert detectability_of(Detector(load_model("full").revised(detectability=stated))) == stated


@pytest.mark.long
@pytest.mark.parametrize("calibrated", [True, False])
def test_another_model_is_right_in_murk(calibrated, figure):
    model = load_model("full")
    detector = Detector(model if calibrated else model.revised(scores={"copied": 1}))
    found = [
        density_of(count(lane(seed, each, frames=300), detector)) for seed, each in enumerate((0.5, 1, 1.5, 3), 250)
    ]
    figure("; ".join(map(str, found)))
    assert found[0].credited > 0.5
    assert all(each.is_right(0.15) for each in found)


def conditions_in(trip, detector):
    (camera,) = trip.scenario.cameras
    pipeline = build_pipeline([settings_for(camera, height_m=float(np.mean(trip.pond.settings.heights_m)))], detector)
    renderer = Renderer(trip)
    pipeline.step(Frame("port", float(second), renderer.frame(camera, second)) for second in range(3))
    pipeline.finish()
    return pipeline.conditions("port")


def test_the_height_that_is_advised_would_do(detector, full, figure):
    waters = [(2.5, 1.0), (2, 1.2), (3, 0.85), (4, 0.6), (1.5, 1.4), (0.5, 2.5)]
    for seed, (scattering_per_m, height_m) in enumerate(waters if full else waters[:1], 260):
        problem = water_problem(conditions := conditions_in(lane(seed, scattering_per_m, height_m), detector))
        better_m = conditions.better_height_m
        assert f"lower the camera to {better_m:g} m" in problem
        found = density_of(count(lane(seed, scattering_per_m, better_m, frames=200 if full else 40), detector))
        figure(f"{scattering_per_m} per m from {height_m} m is {problem.code.value}; from {better_m} m, {found}")
        assert found.credited > 0.3
    assert water_problem(conditions_in(lane(260), detector)) is None


def test_real_crabs_behind_veils(data, detector, full, tmp_path, figure):
    samples = [each for name in ("crabs-seabed", "crabs-rov") for each in read_dataset(data / name).samples("val")]
    scenes = strips.sprites_by_scene(samples, tmp_path if full else None)
    silt = find_files(data / "bottom-silt/images/val", IMAGE_SUFFIXES)
    wrong = []
    for share in (0.1, 0.2) if full else (0.15,):
        strip = strips.laid_strip(scenes, silt, share, 120 if full else 12, seed=5)
        for passed in VEILS if full else VEILS[2:3]:
            efforts = efforts_on(strip, build_pipeline([strips.CAMERA], detector), 5, passed)
            crabs, area_m2 = sum(len(each.sightings) for each in efforts), sum(each.area_m2 for each in efforts)
            found = Density(crabs, area_m2, len(strip.crabs_xyxy), strip.area_m2)
            figure(f"at {share:.0%} of the width, with {passed:.0%} of the contrast: {found}")
            wrong += [(share, passed)] * (not found.is_right(0.15))
    assert wrong == []


def credited_share(path, detector):
    """The picture, mirrored end to end, slides under the camera."""
    picture = read_image(path)
    picture = cv2.resize(picture, (strips.WIDTH_PX, strips.WIDTH_PX * picture.shape[0] // picture.shape[1]))
    strip = strips.BottomStrip(np.vstack([picture, picture[::-1]] * 3)[:1000], np.empty((0, 4)), step_px=64)
    efforts = efforts_on(strip, build_pipeline([strips.CAMERA], detector), 0)
    # The ends of so short a strip get no full look, whatever they show.
    return sum(effort.area_m2 for effort in efforts) / (strip.area_m2 - 2 * 64 * strips.WIDTH_PX * strips.PIXEL_M**2)


@pytest.fixture(scope="module")
def credited_by_cover(data, detector):
    rows = list(csv.DictReader((data / "weed/domains.csv").read_text().splitlines()))
    return {
        cover: [
            credited_share(data / "weed/images/val" / row["file"], detector) for row in rows if row["cover"] == cover
        ]
        for cover in ("0%", "75%")
    }


def test_real_weed_is_not_credited(credited_by_cover, figure):
    figure(f"{np.mean(credited_by_cover['75%']):.0%} of {len(credited_by_cover['75%'])} pictures")
    assert np.mean(credited_by_cover["75%"]) <= 0.25


@pytest.mark.parametrize("least_credited", [0.3, missed(0.7)])
def test_real_bare_gravel_is_credited(credited_by_cover, least_credited, figure):
    figure(f"{np.mean(credited_by_cover['0%']):.0%} of {len(credited_by_cover['0%'])} pictures")
    assert np.mean(credited_by_cover["0%"]) >= least_credited


def night(seed, scattering_per_m, day=0, **pond):
    """Three lanes over an even pond."""
    settings = PondSettings(14, 28, (0.75, 0.85), crabs_per_m2=2, clustered_share=0, weed_share=0)
    water = replace(usual_water(seed), scattering_per_m=scattering_per_m)
    boat = BoatSettings(1.2, stops=0)
    trip = Trip(Scenario(seed, replace(settings, **pond), boat, receiver=STEADY, water=water, fps=5))
    trip.start_utc_s += day * DAY_S
    return trip


@pytest.mark.long
def test_rendered_even_ponds_that_are_half_murky_or_half_deep(detector, tmp_path, figure):
    results = []
    for seed in range(300, 320):
        half = {"north_murk": (2.5, 4, 8)[seed % 3]} if seed % 2 else {"heights_m": (0.6, (1.2, 1.6)[seed % 4 // 2])}
        trip, db = night(seed, 0.5, **half), tmp_path / f"{seed}.db"
        name_pond(db, trip.pond)
        store(db, count(trip, detector).records)
        found = crabmap.read_map(db, trend=False)
        truth = found.cells.surveyed[cell_of(found, trip.pond.lat_lon(trip.pond.crabs_m(0)))].sum()
        results.append(
            (found.cells.hot.any(), found.total.low < truth < found.total.high, found.total.estimate / truth)
        )
    hot, held, _ = np.sum(results, axis=0)
    errors = np.array(results)[:, 2] - 1
    figure(f"{hot:.0f} show a hot spot, {held:.0f} hold; totals {errors.mean():+.1%}, deviation {errors.std():.1%}")
    assert hot <= 1
    assert held >= 17


@pytest.mark.long
def test_rendered_nights_that_differ_only_in_murk(detector, tmp_path, figure):
    changed, ratios = [], []
    for seed in range(320, 340):
        nights = [night(seed, 0.5), night(seed, (1.0, 1.2, 1.4)[seed % 3], day=1)]
        name_pond(db := tmp_path / f"{seed}.db", nights[0].pond)
        outcomes = [count(trip, detector) for trip in nights]
        for outcome in outcomes:
            store(db, outcome.records)
        first_day = crabmap.read_map(db, first_day="2026-01-01", trend=False).days[0]
        if (found := crabmap.read_map(db, trend=False)).total:
            change = crabmap.read_map(db, compare=first_day, trend=False).change
            changed.append(change.direction != 0 or change.marks.any())
            clear, murky = (len(each.sightings) for each in outcomes)
            ratios.append((murky / clear, found.density_per_m2 / (clear / outcomes[0].area_m2)))
    counts, densities = np.mean(ratios, axis=0)
    figure(
        f"{sum(changed)} of {len(changed)} called changed; {counts:.0%} of the count, {densities:.0%} of the density"
    )
    assert sum(changed) <= 1
    assert len(changed) >= 15
