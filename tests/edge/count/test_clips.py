"""Distinct crabs in a clip that has no track. Everything here is simulated."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from edge.count.clip_counter import ClipCounter, most_at_once
from edge.count.motion import PointMatches
from edge.count.observation import FrameObservation, Shortlist
from edge.count.picture_motion import CarriedPoint
from edge.detect.detections import Detections
from edge.detect.verifier import VerifierCandidate
from maps.records import GapCause
from tests.support.clips import PoleClip
from tests.support.ponds import ALL_CLEAR, _matches

SIZE_PX = (640, 360)
HIDDEN = replace(ALL_CLEAR, clear=np.zeros((9, 16), bool), weed=np.ones_like(ALL_CLEAR.weed))
GRID = np.random.default_rng(0).random((40, 2))
VERIFIER_INFO = SimpleNamespace(track_score=0.25, likely_score=0.5)
AT_REST = PointMatches(GRID, GRID)


def boxes_at(points_px, side_px=80):
    """Squares, cut at the picture's edge."""
    points_px = np.reshape(points_px, (-1, 2))
    xyxy = np.hstack([points_px - side_px / 2, points_px + side_px / 2]).clip(0, SIZE_PX * 2)
    return Detections.certain(xyxy[(xyxy[:, 2:] - xyxy[:, :2]).min(axis=1) > 0.2 * side_px])


def count_scene(points_at, seconds, change=lambda observation: observation, fps=7):
    """A still camera over clear bottom, unless `change` says otherwise."""
    counter = ClipCounter(fps)
    for time_s in (np.arange(seconds * fps) / fps).tolist():
        counter.add(change(FrameObservation(time_s, SIZE_PX, boxes_at(points_at(time_s)), ALL_CLEAR, AT_REST)))
    return counter.finish(seconds), counter


@pytest.mark.parametrize("tilt_deg", [0, 35])
@pytest.mark.parametrize("path", ["still", "sway", "back", "sweep"])
def test_each_crab_is_counted_once_though_a_fifth_of_its_boxes_are_lost(path, tilt_deg):
    rng = np.random.default_rng(1)
    clip = PoleClip(path, seed=40, seconds=14, tilt_deg=tilt_deg, fps=7, crabs_per_m2=8 if path == "still" else 3)
    counter = ClipCounter(7)
    last = None
    for time_s in clip.times_s:
        view = clip.trip.view(clip.camera, time_s)
        boxes = clip.boxes(time_s)[0]
        found = Detections.certain(boxes[rng.random(len(boxes)) > 0.2])
        counter.add(FrameObservation(time_s, SIZE_PX, found, ALL_CLEAR, _matches(last, view, rng)))
        last = view
    crabs = counter.finish(14)
    plain, shown = clip.true_crabs()
    assert 3 <= len(plain) <= len(crabs) <= len(shown)
    if path in ("sway", "back"):
        assert sum(len(crab.spans_s) > 1 for crab in crabs) >= 2


@pytest.mark.parametrize(
    ("name", "points_at", "expected"),
    [
        ("runs across", lambda t: [-60 + 240 * t, 180], 1),
        ("dashes between two frames", lambda t: [200 if t < 4 else 400, 180], 1),
        ("is lost for seven seconds", lambda t: [] if 2 < t < 9 else [200, 180], 1),
        ("walks out and comes back", lambda t: [-100 + 50 * abs(t - 6), 180], 1),
        ("one leaves and another enters opposite", lambda t: [[150 - 50 * t, 180], [1000 - 50 * t, 180]], 2),
        ("two pass each other", lambda t: [[100 + 40 * t, 150], [540 - 40 * t, 200]], 2),
        ("a second comes to rest beside the first", lambda t: [[300, 180], [max(800 - 80 * t, 360), 180]], 2),
        ("a fluke of two frames", lambda t: [200, 180] if 5 < t < 5.3 else [], 0),
    ],
)
def test_under_a_still_camera(name, points_at, expected):
    assert len(count_scene(points_at, 12)[0]) == expected


def test_times_and_the_most_at_once():
    crabs, _ = count_scene(lambda t: [[200, 180]] * (t < 3 or t >= 10) + [[500, 100]] * (4 <= t < 8), 12)
    assert [np.round(crab.spans_s).tolist() for crab in crabs] == [[[0, 3], [10, 12]], [[4, 8]]]
    assert most_at_once(crabs) == 1


def test_a_crab_outlasts_hidden_bottom_and_that_time_is_told():
    def hide(observation):
        hidden = replace(observation, crabs=boxes_at([]), visibility=HIDDEN, matches=None)
        return hidden if 3 <= observation.time_s < 9 else observation

    crabs, counter = count_scene(lambda t: [200, 180], 12, hide)
    assert len(crabs) == 1
    assert [(start_s, end_s) for start_s, end_s, _ in counter.hidden] == [(3, 9)]
    assert counter.clear_share == pytest.approx(0.5)


def test_a_pause_in_the_frames_is_no_bottom():
    _, counter = count_scene(lambda t: [], 4, lambda each: replace(each, time_s=each.time_s + 10 * (each.time_s > 2)))
    assert counter.hidden == [(2, pytest.approx(12 + 1 / 7), GapCause.NO_FRAMES)]


def test_crabs_show_the_motion_where_the_bottom_cannot_be_followed():
    def passing(time_s):
        return [[100 + 110 * (index * 2 % 5), 300 * time_s - 250 * index] for index in range(10)]

    crabs, counter = count_scene(passing, 10, lambda observation: replace(observation, matches=None))
    assert len(crabs) == 10
    assert counter.unfollowed_s == pytest.approx(10, abs=0.2)


def test_the_verifier_decides_once_on_each_track():
    judged = []

    def judge_track(views, mean_score):
        judged.append(views[0].class_id)
        return [0.9, 0.1][views[0].class_id]

    verifier = SimpleNamespace(judge_track=judge_track, threshold=0.5, info=VERIFIER_INFO)

    def propose(observation):
        candidates = {index: VerifierCandidate(np.zeros(0), 0.6, index) for index in range(len(observation.crabs))}
        return replace(observation, shortlist=Shortlist(observation.crabs, candidates, verifier))

    crabs, _ = count_scene(lambda t: [[200, 180]] + [[450, 180]] * (t % 6 < 3), 30, propose)  # a stone that flickers
    assert sorted(judged) == [0, 1]
    assert [crab.confidence for crab in crabs] == [0.9]


@pytest.mark.parametrize(("score", "expected"), [(0.35, 0), (0.9, 1)])
def test_what_rides_with_a_moving_camera_is_a_crab_only_if_it_plainly_is_one(score, expected):
    verifier = SimpleNamespace(judge_track=lambda views, mean_score: 0.95, threshold=0.5, info=VERIFIER_INFO)

    def passing(observation):
        boxes = replace(boxes_at([300, 180], 200), scores=np.array([score]))
        shortlist = Shortlist(boxes, {0: VerifierCandidate(np.zeros(0), score, 0)}, verifier)
        return replace(observation, shortlist=shortlist, matches=PointMatches(GRID, GRID + np.array([0, 0.06])))

    assert len(count_scene(lambda t: [], 5, passing)[0]) == expected


@pytest.mark.parametrize(
    ("x_px", "frames", "score", "expected"), [(10, 4, 0.4, 0), (10, 4, 0.7, 1), (10, 9, 0.4, 1), (300, 4, 0.4, 1)]
)
def test_a_weak_glimpse_at_the_edge_is_not_a_crab(x_px, frames, score, expected):
    verifier = SimpleNamespace(judge_track=lambda views, mean_score: 0.95, threshold=0.5, info=VERIFIER_INFO)

    def propose(observation):
        boxes = replace(observation.crabs, scores=np.array([score]))
        return replace(observation, shortlist=Shortlist(boxes, {0: VerifierCandidate(np.zeros(0), score, 0)}, verifier))

    assert len(count_scene(lambda t: [x_px, 180], 1, propose, fps=frames)[0]) == expected


def test_a_place_is_carried_behind_the_camera_and_back():
    ahead = np.array([[1, 0, 0], [0, 1, 0], [0, -0.001, 1]])
    place = CarriedPoint.at(300 + 200j, 50)
    behind = place.through(np.linalg.matrix_power(ahead, 20))
    assert behind.point_px.imag > 1000  # dividing by a negative depth would put it above the picture
    back = behind.through(np.linalg.matrix_power(ahead, -20))
    assert (back.point_px, back.size_px) == pytest.approx((300 + 200j, 50))
