"""Tracks with no velocity, or with fixes 5 s apart, against the same trip's full NMEA. Few are rendered."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import crabmap
from crabmap.wiring.simulate import simulate
from edge.count.counter import CrabCounter
from edge.count.motion import PointMatches
from edge.count.observation import FrameObservation
from edge.detect.detections import Detections
from edge.nav.pose import MAX_FIX_GAP_S, PoseTrack
from firmware_bridge.readings import Fix
from firmware_bridge.tracks import open_track
from maps.geo import LocalPlane
from maps.records import GapCause, HeightSource
from pondsim.boat import BoatSettings
from pondsim.camera import Camera
from pondsim.receiver import RTK, Receiver
from pondsim.trip import Scenario, Trip
from pondsim.truth import true_boxes
from pondsim.world import PondSettings
from tests.support.ponds import ALL_CLEAR, Outcome, _matches, perfect_estimator, readings_of, settings_for
from tests.support.targets import missed
from tests.support.tracks import write_track

POND = PondSettings(weed_share=0)
TWO_LANES = replace(POND, width_m=9, length_m=20)
ONE_LANE = replace(POND, width_m=6, length_m=28, heights_m=(0.85, 0.85))
STEADY = BoatSettings(stops=0)
WANDERING = Receiver(dropouts=0)
EXACT = replace(RTK, rate_hz=1.0, quality=1, compass=False)
STUCK = (GapCause.STUCK_CAMERA, GapCause.STUCK_RECEIVER)


@cache
def trip(seed=0, pond=TWO_LANES, receiver=WANDERING, boat=None, camera=None):
    return Trip(Scenario(seed, pond, boat or BoatSettings(), (camera or Camera(),), receiver, fps=5))


@cache
def observations(run):
    """Made once, since every track of a trip is counted on the same ones."""
    rng = np.random.default_rng(run.scenario.seed)
    views = [run.view(run.scenario.cameras[0], time_s) for time_s in run.frame_times_s]
    return [
        FrameObservation(
            run.start_utc_s + time_s,
            tuple(view.size_px),
            Detections.certain(true_boxes(view, time_s)[0]),
            ALL_CLEAR,
            _matches(last, view, rng),
        )
        for time_s, last, view in zip(run.frame_times_s, [None, *views], views, strict=False)
    ]


def count(run, readings, spoil=lambda look, time_s: look, **changes):
    """With the readings as far ahead of the frames as in a replay."""
    counter = CrabCounter(settings_for(run.scenario.cameras[0], **{"height_m": 0.85} | changes), perfect_estimator())
    poses, waiting, records = PoseTrack(), list(readings)[::-1], []
    for look in observations(run):
        while waiting and waiting[-1].time_s < look.time_s + MAX_FIX_GAP_S:
            poses.add(waiting.pop())
        records += counter.add(spoil(look, look.time_s - run.start_utc_s), poses.at(look.time_s))
    return Outcome(run, records + counter.finish(), counter.contradictions())


def positions(run, interval_s, jitter_m=0.0):
    rng = np.random.default_rng(run.scenario.seed)
    fixes = [each for each in readings_of(run) if isinstance(each, Fix)][::interval_s]
    return [Fix(fix.time_s, *LocalPlane(fix.lat, fix.lon).lat_lon(*rng.normal(0, jitter_m, 2))) for fix in fixes]


def density(outcome):
    return len(outcome.sightings) / outcome.area_m2


def blamed(outcome):
    return outcome.contradictions + [gap for cause in STUCK for gap in outcome.gaps(cause)]


@cache
def by_nmea(run):
    return count(run, readings_of(run))


@cache
def against_nmea(interval_s, jitter_m, full):
    """Each trip's outcome from its positions alone, and the error of its density."""
    runs = [trip(seed, POND) for seed in range(20)] if full else [trip()]
    outcomes = [count(run, positions(run, interval_s, jitter_m)) for run in runs]
    return outcomes, np.array([density(each) / density(by_nmea(each.trip)) - 1 for each in outcomes])


@pytest.mark.parametrize(
    ("interval_s", "jitter_m", "worst"), [(1, 0.0, 0.05), (5, 0.0, 0.09), (1, 0.5, 0.11), (5, 0.5, 0.17)]
)
def test_positions_alone_give_the_density_through_turns_and_stops(interval_s, jitter_m, worst, full, figure):
    outcomes, errors = against_nmea(interval_s, jitter_m, full)
    figure(
        f"density against NMEA: mean {errors.mean():+.1%}, deviation {errors.std():.1%}, worst {abs(errors).max():.1%},"
        f" {(abs(errors) <= 0.05).sum()} of {len(errors)} trips within 5%"
    )
    assert abs(errors).max() <= worst
    assert not full or abs(errors.mean()) <= 0.03
    assert [each for outcome in outcomes for each in blamed(outcome)] == []


@pytest.mark.parametrize("interval_s", [missed(5)])
def test_every_trip_is_within_the_target(interval_s, full):
    if not full:
        pytest.skip("it needs the 20 trips of --full")
    assert abs(against_nmea(interval_s, 0.0, full)[1]).max() <= 0.05


def test_every_format_gives_the_same_density(tmp_path, full, figure):
    run = trip(0, POND) if full else trip()
    kinds = [("a.nmea", None), ("b.gpx", 1), ("c.gpx", 5), ("d.csv", None), ("e.tlog", None), ("f.BIN", None)]
    tracks = [open_track(write_track(run, tmp_path / name, interval_s)) for name, interval_s in kinds]
    densities = [density(count(run, track.readings())) for track in tracks]
    figure("NMEA, GPX at 1 s and 5 s, CSV, .tlog and .BIN: " + ", ".join(f"{each:.3f}" for each in densities))
    assert max(densities) <= 1.05 * min(densities)


@pytest.fixture(scope="module")
def rendered_errors(tmp_path_factory):
    """Of GPX at 1 s and at 5 s, from files to the store, with weed and the starter."""
    errors = []
    for seed in range(400, 410):
        scenario = Scenario(seed, receiver=WANDERING, fps=5)
        folder = tmp_path_factory.mktemp("trip")
        simulate(scenario, folder)
        densities = []
        for name, interval_s in (("a.nmea", None), ("b.gpx", 1), ("c.gpx", 5)):
            gps = write_track(Trip(scenario), folder / name, interval_s)
            report = crabmap.replay(folder / "port.mp4", gps=gps, config=folder / "boat.toml", db=folder / f"{name}.db")
            densities.append(report.crabs_seen / report.area_viewed_m2)
        errors.append(np.array(densities[1:]) / densities[0] - 1)
    return np.array(errors)


@pytest.mark.long
@pytest.mark.parametrize("worst", [0.09, missed(0.05)])
def test_rendered_trips_give_the_same_density_with_the_start_found(rendered_errors, worst, figure):
    for interval_s, each in zip((1, 5), rendered_errors.T, strict=True):
        within = (abs(each) <= 0.05).sum()
        figure(f"{interval_s} s: mean {each.mean():+.1%}, worst {abs(each).max():.1%}, {within} of 10 trips within 5%")
    assert abs(rendered_errors).max() <= worst


@pytest.mark.parametrize(
    ("camera", "boat"),
    [(Camera(), BoatSettings(stops=2)), (Camera(tilt_deg=20, yaw_deg=90), replace(STEADY, astern_s=(7, 13)))],
    ids=["stops", "sideways and astern"],
)
def test_sightings_follow_the_boat_and_not_the_chord(camera, boat, full, figure):
    """The fixes are exact, so all the error is the bridge's."""
    pond = replace(POND if full else TWO_LANES, crabs_per_m2=1.2, clustered_share=0)
    run = trip(1, pond, EXACT, boat, camera)
    outcome = count(run, positions(run, 5))
    exact = {each.time_s: each for each in by_nmea(run).sightings}
    pairs = [(each, exact[each.time_s]) for each in outcome.sightings if each.time_s in exact]
    # Crabs that were seen best in the same frame are not told apart, which can only add to the distance.
    distances_m = [np.hypot(*LocalPlane(a.lat, a.lon).east_north_m(b.lat, b.lon)) for a, b in pairs]
    figure(f"{len(pairs)} sightings: median {np.median(distances_m):.2f} m, worst {max(distances_m):.2f} m")
    assert len(pairs) >= 30
    assert np.quantile(distances_m, 0.8) <= 0.6
    assert max(distances_m) <= 1.5
    assert blamed(outcome) == []


@pytest.mark.parametrize("interval_s", [1, 5])
@pytest.mark.parametrize("height_m", [0.6, 1.15])
def test_a_wrong_height_does_not_spoil_the_first_seconds(interval_s, height_m):
    run = trip(0, ONE_LANE, EXACT, STEADY)
    outcome = count(run, positions(run, interval_s), height_m=height_m)
    assert outcome.area_m2 == pytest.approx(by_nmea(run).area_m2, rel=0.05)
    assert [each.height_m for each in outcome.efforts[1:5]] == pytest.approx([0.85] * 4, rel=0.12)
    assert {each.height_source for each in outcome.efforts} == {HeightSource.MOTION}
    assert [f"height_m is {height_m}," in line for line in outcome.contradictions] == [True]


def test_a_wrong_yaw_is_still_named():
    outcome = count(trip(), positions(trip(), 5), yaw_deg=90)
    assert ["yaw_deg is 90," in line for line in outcome.contradictions] == [True]
    assert density(outcome) == pytest.approx(density(by_nmea(trip())), rel=0.1)


@pytest.mark.parametrize("interval_s", [1, 5])
def test_fixes_that_wander_through_a_long_stop_add_nothing(interval_s):
    run = trip(0, ONE_LANE, WANDERING, BoatSettings(stop_s=40))
    outcome = count(run, positions(run, interval_s, jitter_m=0.3))
    assert len(outcome.efforts) <= len(by_nmea(run).efforts) + 2
    assert outcome.area_m2 == pytest.approx(by_nmea(run).area_m2, rel=0.15)
    assert blamed(outcome) == []


@pytest.mark.parametrize("interval_s", [1, 5])
def test_a_picture_that_freezes_is_a_stuck_camera(interval_s):
    def freeze(look, time_s):
        if not 2.9 < time_s < 15.1:
            return look
        return replace(look, matches=PointMatches(look.matches.after, look.matches.after) if time_s < 14.9 else None)

    run = trip(0, ONE_LANE, EXACT, STEADY)
    outcome = count(run, positions(run, interval_s), freeze)
    assert outcome.gap_s(GapCause.STUCK_CAMERA) >= 4
    frozen = [each for each in outcome.efforts if 4 < each.end_s - run.start_utc_s < 15]
    assert sum(each.area_m2 for each in frozen) < 1  # the one picture that was in view
    assert [each.height_m for each in outcome.efforts[-4:]] == pytest.approx([0.85] * 4, rel=0.12)


@pytest.mark.parametrize("interval_s", [1, 5])
def test_fixes_that_stand_still_are_a_stuck_receiver(interval_s):
    run = trip(0, ONE_LANE, EXACT, STEADY)
    fixes = positions(run, interval_s)
    held = fixes[10 // interval_s]
    outcome = count(run, [replace(held, time_s=fix.time_s) if fix.time_s > held.time_s else fix for fix in fixes])
    assert outcome.gap_s(GapCause.STUCK_RECEIVER) >= 7
    assert outcome.efforts[-1].end_s - run.start_utc_s <= 13


def test_the_height_is_measured_again_before_the_next_whole_leg():
    """The bottom is lost across a fix, as over weed, while the water becomes deeper."""
    run = trip(4, replace(ONE_LANE, heights_m=(0.6, 1.1)), EXACT, STEADY)
    true_m = {each.end_s: each.height_m for each in by_nmea(run).efforts}
    errors = []
    for lost_s in (3.5, 8.5, 13.5):

        def lose(look, time_s, lost_s=lost_s):
            return replace(look, matches=None) if lost_s < time_s < lost_s + 2 else look

        efforts = count(run, positions(run, 5), lose).efforts
        after = [each for each in efforts if lost_s + 4 < each.end_s - run.start_utc_s < lost_s + 11]
        errors += [each.height_m / true_m[each.end_s] - 1 for each in after]
    assert len(errors) >= 15
    assert np.abs(errors).mean() <= 0.06


@pytest.mark.parametrize("lost_s", [0.5, 4])
def test_bottom_that_is_lost_for_a_while_does_not_change_the_height(lost_s):
    run = trip(0, ONE_LANE, EXACT, STEADY)
    outcome = count(
        run, positions(run, 5), lambda look, time_s: replace(look, matches=None) if 7 < time_s < 7 + lost_s else look
    )
    assert [each.height_m for each in outcome.efforts] == pytest.approx([0.85] * len(outcome.efforts), rel=0.12)
    assert outcome.gap_s(GapCause.NO_BOTTOM) == pytest.approx(lost_s, abs=0.5)
