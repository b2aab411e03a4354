"""The crab paper's mounting: a camera 0.2 to 0.4 m up, and tilted by as much as 80°."""

from dataclasses import replace

import numpy as np
import pytest

from edge.camera.geometry import CameraGeometry
from edge.count.observation import FrameAnalyzer
from edge.detect.detections import Detections
from maps.records import HeightSource
from pondsim.boat import BoatSettings
from pondsim.camera import Camera
from pondsim.receiver import RTK, Receiver
from pondsim.render import Renderer
from pondsim.trip import Scenario, Trip, usual_water
from pondsim.truth import true_count
from pondsim.world import PondSettings
from tests.support.ponds import count_rendered, count_unrendered, density_error

MOUNTINGS = [  # tilt_deg, yaw_deg, height_m, speed_m_s
    (45, 180, 0.25, 0.5),
    (60, 0, 0.4, 0.6),
    (70, 180, 0.2, 0.6),
    (80, 0, 0.3, 0.5),
    (45, 0, 0.2, 0.6),
    (60, 180, 0.2, 0.3),
    (70, 0, 0.3, 0.4),
    (80, 180, 0.4, 0.3),
]
DRIFTING = Receiver(dropouts=0)


def trip(tilt_deg, yaw_deg, height_m, speed_m_s, lane_m, seed=1, receiver=DRIFTING, fps=10, crabs_per_m2=10):
    """Under two lamps, among lit particles, and over a bottom that rises and falls."""
    heights_m = (0.85 * height_m, 1.15 * height_m)
    pond = PondSettings(6, 8.1 + lane_m, heights_m, crabs_per_m2, clustered_share=0, weed_share=0)
    camera, water = Camera(tilt_deg=tilt_deg, yaw_deg=yaw_deg), replace(usual_water(seed), lamps=2, particles=60)
    return Trip(Scenario(seed, pond, BoatSettings(speed_m_s, stops=0), (camera,), receiver, water, fps))


def check(count, mounting, lane_m, seeds, figure):
    """Against the bottom's depth along the way, and the density in the rows that count. Returns the errors of both."""
    geometry, totals, height_errors = CameraGeometry(70, mounting[0], (640, 360)), np.zeros(4), []
    for seed in seeds:
        run = trip(*mounting, lane_m, seed)
        (camera,) = run.scenario.cameras
        outcome = count(run, height_m=mounting[2])
        truth = true_count(run, camera, top_px=360 * geometry.view_xyxy[1])
        totals += [len(outcome.sightings), outcome.area_m2, len(truth.crabs), truth.area_m2]
        measured = [effort for effort in outcome.efforts if effort.height_source is HeightSource.MOTION]
        true_m = [run.pond.height_m(run.view(camera, e.start_s - run.start_utc_s).position_m) for e in measured]
        height_errors.append(np.mean([effort.height_m for effort in measured]) / np.mean(true_m) - 1)
        assert len(measured) >= 0.8 * len(outcome.efforts)
        assert not outcome.contradictions
    figure(
        f"{mounting}: height {min(height_errors):+.1%} to {max(height_errors):+.1%}, "
        f"density {density_error(totals):+.1%} over {totals[0]:.0f} sightings, "
        f"on {totals[1] / totals[3]:.0%} of the bottom that passed"
    )
    assert totals[1] >= 0.5 * totals[3]
    return np.array([np.abs(height_errors).max(), abs(density_error(totals))])


def test_height_and_density_from_true_points(full, figure):
    for mounting in MOUNTINGS if full else MOUNTINGS[:4]:
        errors = check(count_unrendered, mounting, 20 if full else 8, (1, 2, 3) if full else (1,), figure)
        assert (errors <= (0.05, 0.1)).all()


@pytest.fixture(scope="module")
def from_pictures(full):
    """The worst errors of the height and the density, and the figures."""
    mountings, lane_m, lines = MOUNTINGS if full else MOUNTINGS[2:3], 12 if full else 4, []
    return np.max([check(count_rendered, each, lane_m, (1,), lines.append) for each in mountings], axis=0), lines


def test_height_and_density_from_pictures(from_pictures, figure):
    figure("; ".join(from_pictures[1]))
    assert (from_pictures[0] <= 0.15).all()


@pytest.mark.long
@pytest.mark.xfail(strict=True, reason="the height comes out too great at steep tilts")
def test_the_height_from_pictures_is_as_good_as_from_true_points(from_pictures):
    assert (from_pictures[0] <= (0.05, 0.1)).all()


def test_the_bottom_is_found_again_although_it_bends_between_frames():
    """The boat goes 0.6 of the camera's height from one frame to the next."""
    run = trip(45, 180, 0.2, 0.6, lane_m=4, fps=5, crabs_per_m2=0)
    (camera,) = run.scenario.cameras
    renderer, analyzer, nothing = Renderer(run), FrameAnalyzer(), Detections.certain(np.zeros((0, 4)))
    _, matches = (analyzer.analyze(time_s, renderer.frame(camera, time_s), nothing).matches for time_s in (1.0, 1.2))
    true_px = run.view(camera, 1.0).project(run.view(camera, 1.2).cast(matches.after * [640, 360]))
    assert np.median(np.hypot(*(true_px - matches.before * [640, 360]).T)) < 2


def test_a_steep_tilt_that_is_set_a_little_wrong_is_named_and_leaves_the_height_right():
    run = trip(70, 0, 0.3, 0.6, lane_m=6, receiver=RTK, crabs_per_m2=0)
    right, wrong = (count_unrendered(run, height_m=0.3, tilt_deg=tilt_deg) for tilt_deg in (70, 76))
    assert ["tilt_deg is 76," in line for line in wrong.contradictions] == [True]
    heights_m = [np.mean([effort.height_m for effort in outcome.efforts]) for outcome in (right, wrong)]
    assert heights_m[1] == pytest.approx(heights_m[0], rel=0.05)
