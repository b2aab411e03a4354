"""The counter on true boxes, mostly with nothing rendered."""

from dataclasses import replace

import numpy as np
import pytest

from maps.geo import LocalPlane
from maps.records import GapCause, HeightSource
from pondsim.boat import BoatSettings
from pondsim.camera import Camera
from pondsim.receiver import RTK, Receiver, sentence
from pondsim.trip import Scenario, Trip
from pondsim.world import PondSettings
from tests.support.ponds import count_rendered, count_unrendered, density_error

POND = PondSettings(crabs_per_m2=3, clustered_share=0.3, weed_share=0)
OVERLAPPING = (Camera("port"), Camera("starboard", starboard_m=0.3))
STEADY = BoatSettings(stops=0)


def trip(seed=0, **changes):
    return Trip(Scenario(seed, **{"pond": POND, "boat": STEADY, "receiver": RTK, "fps": 5, **changes}))


@pytest.mark.parametrize(("fps", "speed_m_s"), [(5, 0.3), (5, 1.5), (15, 0.8), (30, 0.3), (30, 1.5)])
def test_density_with_stops_turns_a_second_pass_and_overlapping_cameras(fps, speed_m_s, full, figure):
    boat, totals, seed = BoatSettings(speed_m_s, second_pass=True, stops=3), np.zeros(4), 0
    crabs = 0
    pond = POND if full else replace(POND, width_m=9, length_m=min(24, 10 + 80 * speed_m_s / fps))
    while crabs < (2000 if full else 1):
        seed += 1
        run = trip(seed, pond=pond, boat=boat, cameras=OVERLAPPING, receiver=Receiver(), fps=fps)
        outcome = count_unrendered(run)
        totals += outcome.totals()
        crabs += len({crab for truth in outcome.truths for crab in truth.crabs})
    figure(f"density {density_error(totals):+.1%} over {crabs} crabs in {totals[2]:.0f} true sightings")
    assert abs(density_error(totals)) <= (0.03 if full else 0.05)


@pytest.mark.parametrize(
    ("camera", "speed_m_s", "compass"),
    [
        (Camera(), 1.5, True),
        (Camera(), 0.4, False),
        (Camera(tilt_deg=20, yaw_deg=90, forward_m=0.8, starboard_m=0.4), 1.0, True),
        (Camera(tilt_deg=-15, yaw_deg=200), 1.0, False),
    ],
)
def test_sightings_are_in_place_with_rtk(camera, speed_m_s, compass, full, figure):
    pond = replace(POND, crabs_per_m2=0.8, clustered_share=0, length_m=60 if full else 14)
    run = trip(pond=pond, boat=BoatSettings(speed_m_s), cameras=(camera,), receiver=replace(RTK, compass=compass))
    outcome = count_unrendered(run)
    _, distances_m = outcome.nearest_crabs()
    figure(f"{len(distances_m)} sightings, median {np.median(distances_m):.2f} m, worst {distances_m.max():.2f} m")
    assert len(distances_m) > 25
    assert distances_m.max() <= 0.2
    assert not outcome.contradictions


def test_a_long_stop_adds_neither_crabs_nor_effort():
    pond = replace(POND, width_m=6, walking_share=1)
    outcome = count_unrendered(trip(pond=pond, boat=BoatSettings(stops=2, stop_s=90), receiver=Receiver(dropouts=0)))
    crabs, area_m2, true_crabs, true_area_m2 = outcome.totals()
    assert len(outcome.efforts) < 30
    assert area_m2 == pytest.approx(true_area_m2, rel=0.1)
    assert crabs == pytest.approx(true_crabs, rel=0.15)


def test_a_second_pass_adds_both():
    pond = replace(POND, width_m=9, walking_share=0)
    once, twice = (count_unrendered(trip(pond=pond, boat=replace(STEADY, second_pass=b))) for b in (False, True))
    crabs, _ = twice.nearest_crabs()
    _, area_m2, _, true_area_m2 = twice.totals()
    (truth,) = twice.truths
    assert 1.5 * once.area_m2 < area_m2 == pytest.approx(true_area_m2, rel=0.1)
    assert 30 < len(crabs) - len(set(crabs)) == pytest.approx(len(truth.crabs) - len(set(truth.crabs)), rel=0.2)


def test_frames_that_do_not_overlap_add_only_their_footprints():
    pond = replace(POND, width_m=6, length_m=150, heights_m=(0.8, 0.8))
    outcome = count_unrendered(trip(pond=pond, boat=replace(STEADY, speed_m_s=1.5), fps=1))
    footprint_m2 = (2 * 0.8 * np.tan(np.radians(35))) ** 2 * 9 / 16
    assert outcome.area_m2 == pytest.approx(footprint_m2 * len(outcome.trip.frame_times_s), rel=0.1)
    assert abs(density_error(outcome.totals())) < 0.06
    assert {effort.height_source for effort in outcome.efforts} == {HeightSource.SETTING}


@pytest.mark.parametrize("apart_m", [1.7, 1.8])
def test_a_pattern_that_repeats_does_not_give_the_height(apart_m):
    """A slow computer's frames are far apart, and the simulated mud looks the same 2.3 m on."""
    pond = replace(POND, width_m=6, length_m=60, heights_m=(1.0, 1.0))
    efforts = count_rendered(trip(pond=pond, fps=STEADY.speed_m_s / apart_m, max_duration_s=20)).efforts
    assert {effort.height_source for effort in efforts} == {HeightSource.SETTING}


def test_a_setting_that_is_far_too_low_is_corrected_from_few_frames():
    pond = replace(POND, width_m=6, length_m=60, heights_m=(1.8, 1.8))
    efforts = count_unrendered(trip(pond=pond, fps=1, max_duration_s=20), height_m=0.3).efforts
    assert np.median([effort.height_m for effort in efforts]) == pytest.approx(1.8, rel=0.05)


def test_the_sounder_gives_the_height_where_motion_cannot():
    pond = replace(POND, width_m=6, length_m=60, heights_m=(1.2, 1.2))
    run = trip(pond=pond, boat=replace(STEADY, speed_m_s=1.5), receiver=replace(RTK, sounder=True), fps=1)
    efforts = count_unrendered(run, below_sounder_m=0.15).efforts
    assert {effort.height_source for effort in efforts} == {HeightSource.SOUNDER}
    assert np.mean([effort.height_m for effort in efforts]) == pytest.approx(1.2, abs=0.02)


def test_a_receiver_that_gives_no_speed_still_gives_the_height():
    run = trip(receiver=Receiver(dropouts=0), pond=replace(POND, heights_m=(1.2, 1.2)))
    sentences = [line for burst in run.nmea() for line in burst.splitlines(keepends=True)]
    run.nmea = lambda: sentences[:1] + [line for line in sentences if b"GGA" in line]
    _, area_m2, _, true_area_m2 = count_unrendered(run).totals()
    assert area_m2 == pytest.approx(true_area_m2, rel=0.1)


def test_missed_boxes_jitter_and_stray_boxes_do_not_move_the_count():
    def spoil(boxes, rng):
        kept = boxes[rng.random(len(boxes)) > 0.25]
        corner = rng.uniform(0, [580, 300], (rng.poisson(0.3), 2))
        inner = (kept > 0) & (kept < [640, 360] * 2)
        return np.vstack([kept + inner * rng.normal(0, 3, kept.shape), np.hstack([corner, corner + 60])])

    assert abs(density_error(count_unrendered(trip(fps=15), spoil).totals())) < 0.04


def test_a_lost_fix_is_a_gap_with_no_effort():
    outcome = count_unrendered(trip(receiver=Receiver(dropout_s=10)))
    (gap,) = outcome.gaps(GapCause.NO_FIX)
    assert 10 <= gap.end_s - gap.start_s <= 12
    assert 2 < abs(complex(*LocalPlane(gap.start_lat, gap.start_lon).east_north_m(gap.end_lat, gap.end_lon))) < 15
    assert not [effort for effort in outcome.efforts if gap.start_s < effort.end_s < gap.end_s]
    assert max(effort.end_s - effort.start_s for effort in outcome.efforts) <= 1


def test_places_stay_right_when_fix_and_frames_are_lost_together_for_long():
    run = trip(pond=replace(POND, crabs_per_m2=1, clustered_share=0, length_m=30))
    bursts = list(run.nmea())
    run.nmea = lambda: bursts[: 5 * 12] + bursts[5 * 78 :]
    run.frame_times_s = [time_s for time_s in run.frame_times_s if not 10 < time_s < 80]
    outcome = count_unrendered(run)
    assert outcome.gap_s(GapCause.NO_FRAMES) == pytest.approx(70)
    assert outcome.nearest_crabs()[1].max() < 0.2
    assert max(abs(effort.end_lon - effort.start_lon) for effort in outcome.efforts) < 3e-5


def test_a_receiver_that_stands_still_while_the_bottom_moves_is_a_gap():
    run = trip(max_duration_s=20)
    bodies = (f"GPRMC,1300{second:02d},A,3137.2,N,11944.4,E,0.0,,010626,,,A" for second in range(22))
    run.nmea = lambda: map(sentence, bodies)
    outcome = count_unrendered(run)
    assert not outcome.efforts
    assert outcome.gap_s(GapCause.STUCK_RECEIVER) > 17


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        ({"height_m": 2.0}, "height_m is 2,"),
        ({"yaw_deg": 180}, "yaw_deg is 180,"),
        ({"yaw_deg": 90}, "yaw_deg is 90,"),
        ({"tilt_deg": 0}, "tilt_deg is 0,"),
        ({"tilt_deg": -20}, "tilt_deg is -20,"),
        ({"hfov_deg": 90, "below_sounder_m": 0.15}, "hfov_deg or below_sounder_m"),
    ],
)
def test_a_wrong_setting_is_named_and_the_measurement_trusted(wrong, named):
    pond = replace(POND, crabs_per_m2=0.8, clustered_share=0)
    run = trip(pond=pond, cameras=(Camera(tilt_deg=20),), receiver=replace(RTK, sounder=True))
    outcome = count_unrendered(run, **wrong)
    assert any(named in line for line in outcome.contradictions)
    _, area_m2, _, true_area_m2 = outcome.totals()
    assert area_m2 == pytest.approx(true_area_m2, rel=0.12)
    assert np.median(outcome.nearest_crabs()[1]) < 0.15
