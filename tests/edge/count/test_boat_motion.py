"""A boat that leans, goes astern or is carried."""

from operator import attrgetter

import numpy as np
import pytest

from firmware_bridge.readings import Attitude
from maps.records import GapCause
from pondsim.boat import BoatSettings
from pondsim.camera import Camera
from pondsim.receiver import RTK, Receiver
from pondsim.trip import Scenario, Trip
from pondsim.world import PondSettings
from tests.support.ponds import count_rendered, count_unrendered, readings_of

DOWN = Camera()
NO_COMPASS = Receiver(rate_hz=5, drift_m=0.01, jitter_m=0.008, quality=4, dropouts=0)


def trip(lane_m, camera=DOWN, receiver=RTK, heights_m=(0.7, 1.0), crabs_per_m2=1.5, fps=5, seed=0, **boat):
    pond = PondSettings(6, 8.1 + lane_m, heights_m, crabs_per_m2, clustered_share=0, walking_share=0, weed_share=0)
    return Trip(Scenario(seed, pond, BoatSettings(stops=0, **boat), (camera,), receiver, fps=fps))


def with_attitude(run):
    """Five times a second, as an autopilot is asked to, and between the frames."""
    states = {run.start_utc_s + time_s: run.boat.at(time_s) for time_s in np.arange(-0.1, run.duration_s + 1, 0.2)}
    attitudes = [Attitude(utc_s, *np.degrees([each.roll_rad, each.pitch_rad])) for utc_s, each in states.items()]
    return sorted(readings_of(run) + attitudes, key=attrgetter("time_s"))


@pytest.mark.parametrize("camera", [DOWN, Camera(tilt_deg=30, yaw_deg=90), Camera(tilt_deg=40, yaw_deg=180)])
def test_attitude_brings_sightings_nearer_their_crabs(camera, full, figure):
    run = trip(60 if full else 8, camera, roll_deg=3, list_deg=6, trim_deg=-3)
    without, given = (count_unrendered(run, readings=each).nearest_crabs()[1] for each in (None, with_attitude(run)))
    figure(f"median {np.median(given):.3f} m over {len(given)} sightings, and {np.median(without):.3f} m without")
    assert len(given) >= 8
    assert np.median(given) < min(0.04, np.median(without) / 2)


@pytest.mark.parametrize(
    ("astern_s", "camera", "heights_m"),
    [((9, 17), DOWN, (0.7, 1.0)), ((0, 7), DOWN, (0.7, 1.0)), ((9, 17), Camera(tilt_deg=70, yaw_deg=180), (0.5, 0.6))],
    ids=["on the way", "off the bank", "oblique"],
)
def test_going_astern_with_no_compass(astern_s, camera, heights_m, figure):
    """For longer than it takes to judge the camera's yaw."""
    run = trip(10, camera, NO_COMPASS, heights_m, astern_s=astern_s)
    outcome = count_unrendered(run, height_m=np.mean(heights_m))
    _, distances_m = outcome.nearest_crabs()
    backing = [astern_s[0] + 1 < each.time_s - run.start_utc_s < astern_s[1] for each in outcome.sightings]
    figure(f"{sum(backing)} sightings astern, worst {distances_m[backing].max():.2f} m")
    assert sum(backing) >= 5
    assert distances_m.max() <= 0.2
    assert not outcome.contradictions


def test_a_camera_the_wrong_way_round_is_not_taken_for_going_astern_for_long():
    run = trip(20, receiver=NO_COMPASS)
    outcome = count_unrendered(run, yaw_deg=180)
    later = [each.time_s - run.start_utc_s > 11 for each in outcome.sightings]
    assert ["yaw_deg is 180," in line for line in outcome.contradictions] == [True]
    assert sum(later) >= 8
    assert outcome.nearest_crabs()[1][later].max() <= 0.2


@pytest.mark.parametrize(("cadence_hz", "fps", "tilt_deg"), [(1.5, 10, 0), (2.4, 5, 45), (1.9, 10, 75)])
def test_a_carried_boat_is_not_counted(cadence_hz, fps, tilt_deg):
    run = trip(14, Camera(tilt_deg=tilt_deg), crabs_per_m2=0, fps=fps, carried_s=(2, 9), cadence_hz=cadence_hz)
    outcome = count_unrendered(run)
    gaps = outcome.gaps(GapCause.CARRIED)
    assert 2 < gaps[0].start_s - run.start_utc_s <= 4.2
    assert 9 <= gaps[-1].end_s - run.start_utc_s <= 12
    assert outcome.gap_s(GapCause.CARRIED) == pytest.approx(gaps[-1].end_s - gaps[0].start_s)
    ends_s = np.array([effort.end_s for effort in outcome.efforts]) - run.start_utc_s
    assert not ((ends_s > 7.5) & (ends_s < 9.5)).any()  # what was seen before has left the picture by then
    assert ends_s.max() > 13
    assert not outcome.contradictions


def test_steps_show_in_pictures():
    run = trip(3, crabs_per_m2=0, fps=10, carried_s=(0, 9))
    assert count_rendered(run).gap_s(GapCause.CARRIED) >= 0.7


@pytest.mark.parametrize(("tilt_deg", "heights_m"), [(0, (0.4, 1.6)), (45, (0.4, 1.6)), (75, (0.2, 0.4))])
def test_heavy_roll_small_waves_and_a_sloping_bottom_are_not_steps(tilt_deg, heights_m, full, figure):
    rough = {"heights_m": heights_m, "speed_m_s": 0.6, "crabs_per_m2": 0, "roll_deg": 6, "heave_m": 0.007}
    runs = [
        trip(36 if full else 9, Camera(tilt_deg=tilt_deg), fps=(10, 5)[seed % 2], seed=seed, **rough)
        for seed in range(10 if full else 1)
    ]
    carried_s = sum(count_unrendered(run).gap_s(GapCause.CARRIED) for run in runs)
    total_s = sum(run.duration_s for run in runs)
    figure(f"{carried_s:.0f} of {total_s:.0f} s taken for carried")
    assert carried_s <= 0.005 * total_s  # where the bottom shoals fast, the height lags and waves look larger
