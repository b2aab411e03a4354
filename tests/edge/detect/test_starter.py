"""The shipped model, on simulated ponds that it has never seen."""

import numpy as np
import pytest

import crabmap
from crabmap.wiring.simulate import simulate
from edge.media.video import Video
from edge.pipeline import Frame
from edge.survey.build import build_pipeline
from pondsim.boat import BoatSettings
from pondsim.receiver import RTK
from pondsim.render import Renderer
from pondsim.trip import Scenario, Trip
from pondsim.world import PondSettings
from tests.support.ponds import Outcome, density_error, readings_of, settings_for


def count(trip, frames):
    """Visible crabs, those counted, sightings, those that pair with a crab, and the totals for the density."""
    detector = crabmap.open_detector()
    pipeline = build_pipeline([settings_for(trip.scenario.cameras[0])], detector)
    readings, records = readings_of(trip), []
    for time_s, bgr in frames:
        due = [each for each in readings if each.time_s < trip.start_utc_s + time_s + 2]
        del readings[: len(due)]
        records += pipeline.step([Frame("port", trip.start_utc_s + time_s, bgr)], due)
    outcome = Outcome(trip, records + pipeline.finish(), [])
    (truth,), matched = outcome.truths, outcome.matched_crabs(within_m=0.2)
    return (
        len(truth.crabs),
        np.isin(matched, truth.crabs).sum(),
        len(outcome.sightings),
        len(matched),
        *outcome.totals(),
    )


def shares(rows, figure):
    """Of visible crabs that were counted, and of sightings that were false or a crab's second."""
    visible, counted, sightings, real, *totals = np.sum(rows, axis=0)
    figure(
        f"{counted / visible:.1%} of {visible:.0f} visible crabs counted (by pond: "
        f"{', '.join(f'{row[1] / row[0]:.0%}' for row in rows)}); {1 - real / sightings:.1%} of sightings false; "
        f"density {density_error(totals):+.1%}"
    )
    return counted / visible, 1 - real / sightings


@pytest.fixture(scope="module")
def rows(tmp_path_factory, full):
    rows, tmp_path = [], tmp_path_factory.mktemp("ponds")
    for seed in range(100, 108 if full else 101):
        trip = Trip(Scenario(seed, receiver=RTK, fps=(5, 10)[seed % 2] if full else 5))
        simulate(trip.scenario, tmp_path)
        rows.append(count(trip, Video(tmp_path / "port.mp4").frames()))
    return rows


@pytest.mark.parametrize("least_counted", [0.75, 0.85])
def test_counting_on_video_from_unseen_seeds(rows, least_counted, full, request, figure):
    if least_counted == 0.85 and not full:
        request.applymarker(pytest.mark.xfail(strict=True, reason="the first pond is murky, and alone it misses"))
    counted, false = shares(rows, figure)
    assert counted >= least_counted
    assert false <= 0.05


@pytest.fixture(scope="module")
def close_up(full):
    """From 0.25 m, where a crab spans two fifths of the frame."""
    pond = PondSettings(heights_m=(0.24, 0.26), crabs_per_m2=8, clustered_share=0, weed_share=0)
    totals = 0
    for seed in range(110, 118 if full else 111):
        trip = Trip(Scenario(seed, pond, BoatSettings(0.4, stops=0), receiver=RTK, max_duration_s=25))
        renderer, camera = Renderer(trip), trip.scenario.cameras[0]
        totals += np.array(count(trip, ((t, renderer.frame(camera, t)) for t in trip.frame_times_s))[4:])
    return totals


@pytest.mark.parametrize("within", [0.15, 0.1])
def test_counting_from_close_up(close_up, within, full, request, figure):
    if within == 0.1 and not full:
        request.applymarker(pytest.mark.xfail(strict=True, reason="the first pond alone has 31 sightings of 29 crabs"))
    figure(f"{close_up[0]:.0f} counted of {close_up[2]:.0f}; density {density_error(close_up):+.1%}")
    assert abs(density_error(close_up)) <= within
