import cmath
import math

import pytest

from edge.nav.pose import PoseTrack
from firmware_bridge.readings import Attitude, Depth, Fix, FixQuality, Heading, NoFix
from tests.support.stores import PLANE


def fix(time_s, north_m=None, east_m=0.0, **more):
    return Fix(time_s, *PLANE.lat_lon(east_m, time_s if north_m is None else north_m), **more)


def track(*readings):
    poses = PoseTrack()
    for reading in readings:
        poses.add(reading)
    return poses


def test_between_fixes_and_never_beyond_them():
    poses = track(fix(0), fix(1), fix(2))
    assert [poses.at(t).antenna_m for t in (0, 1.25, 2)] == pytest.approx([0, 1.25j, 2j], abs=1e-6)
    assert [poses.at(t) for t in (-0.01, 2.01)] == [None, None]


@pytest.mark.parametrize(
    "middle",
    [NoFix(2), fix(2, quality=FixQuality.ESTIMATED), fix(2, hdop=25.0), fix(2, east_m=500)],
    ids=["void", "dead-reckoned", "poor", "jump"],
)
def test_no_pose_round_a_bad_fix(middle):
    poses = track(fix(0), fix(1), middle, fix(3), fix(4))
    assert [poses.at(t) is not None for t in (0.5, 1.5, 2.5, 3.5)] == [True, False, False, True]


def test_no_pose_across_a_silence_or_from_a_clock_that_runs_back():
    poses = track(fix(0), fix(1), fix(0.5, 2), fix(5), fix(6))
    assert poses.at(3) is None
    assert poses.at(0.5).antenna_m == pytest.approx(0.5j, abs=1e-6)


def test_a_turn_is_followed_and_not_cut():
    def on_circle(time_s):  # radius 2 m, at 1.4 m/s
        return 2 * (cmath.exp(0.7j * time_s) - 1)

    fixes = [
        fix(t, on_circle(t).imag, on_circle(t).real, speed_m_s=1.4, course_deg=-math.degrees(0.7 * t)) for t in range(4)
    ]
    pose = track(*fixes).at(2.5)
    assert abs(pose.antenna_m - on_circle(2.5)) < 0.01
    assert abs(pose.run_m - on_circle(2.5)) < 0.01


def test_the_run_ignores_the_fixes_drift():
    poses = track(*(fix(t, 1.4 * t, speed_m_s=1.0, course_deg=0) for t in range(5)))
    assert poses.at(4).run_m == pytest.approx(4j)


def test_heading_passes_through_north_and_depth_is_interpolated():
    pose = track(fix(0), Heading(0, 350), Depth(0, 1.0), fix(1), Heading(1, 20), Depth(1, 2.0)).at(0.5)
    assert (math.degrees(pose.heading_rad) % 360, pose.depth_m) == pytest.approx((5, 1.5))


def test_attitude_is_interpolated_and_is_level_once_it_stops():
    poses = track(fix(0), Attitude(0, 2, -4), Attitude(0.2, 6, 0), fix(1))
    assert [(poses.at(t).roll_deg, poses.at(t).pitch_deg) for t in (0.05, 0.9)] == [(3, -3), (0, 0)]


def test_a_regularly_sparse_track_gives_poses_on_its_chords():
    poses = track(fix(0), fix(5), fix(11), fix(19))
    assert [poses.at(t).antenna_m for t in (2, 9)] == pytest.approx([2j, 9j], abs=1e-6)
    assert (poses.at(9).leg.start_s, poses.at(9).leg.end_s) == (5, 11)
    assert poses.at(15) is None


def test_an_uneven_track_is_bridged():
    assert track(*map(fix, (0, 1, 3, 4, 6, 7, 12))).at(10) is not None


@pytest.mark.parametrize("interval_s", [0.2, 1, 2])
def test_a_quick_receivers_silence_is_not_bridged(interval_s):
    times_s = [interval_s * index for index in range(5)]
    poses = track(*(fix(t, speed_m_s=1.0, course_deg=0) for t in (*times_s, times_s[-1] + 4)))
    assert poses.at(times_s[-1] + 2) is None
    assert poses.max_gap_s == 2.5


def test_one_fix_with_no_course_does_not_make_a_track_rough():
    poses = track(*(fix(t, speed_m_s=1.0, course_deg=None if t == 2 else 0) for t in range(4)))
    assert [poses.at(t).leg for t in (1.5, 2.5)] == [None, None]


def test_a_feeder_gets_no_pose_from_sparse_fixes():
    poses = PoseTrack(allow_sparse=False)
    for time_s in (0, 5, 10):
        poses.add(fix(time_s))
    assert poses.at(10) is None
