"""The shipped model, on ponds and pictures that it has never seen."""

import numpy as np

import crabmap
from crabmap.simulate import simulate
from edge.media.video import Video
from edge.pipeline import Frame, Pipeline
from pondsim.receiver import RTK
from pondsim.trip import Scenario, Trip
from tests.support.ponds import Outcome, density_error, readings_of, settings_for


def test_counting_on_video_from_unseen_seeds(tmp_path, full, figure):
    detector, rows = crabmap.open_detector(), []
    for seed in range(100, 108 if full else 101):
        trip = Trip(Scenario(seed, receiver=RTK, fps=(5, 10)[seed % 2] if full else 5))
        simulate(trip.scenario, tmp_path)
        pipeline = Pipeline([settings_for(trip.scenario.cameras[0])], detector.crab_stream, detector.working_size_px)
        readings, records = readings_of(trip), []
        for time_s, bgr in Video(tmp_path / "port.mp4").frames():
            due = [each for each in readings if each.time_s < trip.start_utc_s + time_s + 2]
            del readings[: len(due)]
            records += pipeline.step([Frame("port", trip.start_utc_s + time_s, bgr)], due)
        outcome = Outcome(trip, records + pipeline.finish(), [])
        (truth,) = outcome.truths
        matched = outcome.matched_crabs(within_m=0.2)
        visible = len(truth.crabs)
        rows.append(
            (visible, np.isin(matched, truth.crabs).sum(), len(outcome.sightings), len(matched), *outcome.totals())
        )
    visible, counted, sightings, real, *totals = np.sum(rows, axis=0)
    figure(
        f"{counted / visible:.1%} of {visible:.0f} visible crabs counted (worst pond "
        f"{min(row[1] / row[0] for row in rows):.0%}); {1 - real / sightings:.1%} of sightings false; "
        f"density {density_error(totals):+.1%}"
    )
    assert counted >= 0.85 * visible
    assert real >= 0.95 * sightings
