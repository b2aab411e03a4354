"""The second stage: its crops, its last layer, its place in the model file, and its part in the count."""

import subprocess
import sys
from importlib.util import find_spec
from types import SimpleNamespace

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crabcore.errors import CrabmapError
from edge.camera.geometry import CameraGeometry
from edge.camera.lens import distort_boxes, undistort
from edge.camera.settings import CameraSettings
from edge.count.ground_detection import project_to_ground
from edge.count.tracker import Track
from edge.detect.backends.agreement import check_agreement, probe_crops
from edge.detect.backends.cpu import cpu_verifier_backend
from edge.detect.backends.onnx_runtime import OnnxRuntimeBackend
from edge.detect.detections import Detections, drop_contained_boxes
from edge.detect.detector import Detector
from edge.detect.graph.fold import fold_constants
from edge.detect.graph.inputs import with_dynamic_batch
from edge.detect.last_layer import LastLayer, sigmoid
from edge.detect.model_file import load_model, with_info
from edge.detect.verifier import VerifierCandidate, VerifierFailed, square_crop
from edge.media.letterbox import to_batch
from edge.pipeline import Frame, Pipeline
from firmware_bridge.readings import Fix
from maps.geo import LocalPlane
from maps.records import Effort, Gap, GapCause
from tests.support.ponds import ALL_CLEAR, perfect_estimator
from tests.support.two_stages import WANTS_RED, SquareFinder, Watched, colour_model, mean_colour_graph

RED, WHITE = (40, 40, 255), (255, 255, 255)
CAMERA = CameraSettings(name="port", hfov_deg=60)


def watched_detector(score=0.3, confidence=None, **changes):
    model = colour_model(**changes)
    return Detector(
        model, confidence, SquareFinder(score), None, watched := Watched(cpu_verifier_backend(model))
    ), watched


@given(st.integers(1, 90), st.integers(1, 90), st.lists(st.floats(0, 1), min_size=4, max_size=4), st.floats(1, 3))
def test_any_box_gives_a_whole_crop_in_the_pictures_colour(width, height, shares, context):
    xyxy = np.sort(np.reshape(shares, (2, 2)), axis=0).ravel() * [width, height, width, height]
    crop = square_crop(np.full((height, width, 3), (9, 99, 199), np.uint8), xyxy, 32, context)
    assert np.array_equal(crop, np.full((32, 32, 3), (9, 99, 199)))


@pytest.mark.parametrize("corner_px", [(100, 80), (0, 0), (260, 170)])
def test_a_box_lies_in_the_middle_of_its_crop_even_at_the_edge(corner_px):
    picture, (left, top) = np.zeros((200, 300, 3), np.uint8), corner_px
    picture[top : top + 30, left : left + 40] = 255
    crop = square_crop(picture, np.array([left, top, left + 40, top + 30.0]), 160, 2)
    assert cv2.boundingRect((crop[..., 0] > 200).astype(np.uint8)) == pytest.approx((40, 50, 80, 60), abs=2)


def test_a_box_is_followed_back_through_the_lens():
    camera, frame = CameraSettings(name="wide", hfov_deg=90, distortion=(-0.2, 0.03)), np.zeros((360, 640, 3), np.uint8)
    frame[70:110, 500:560] = 255
    left, top, width, height = cv2.boundingRect((undistort(frame, camera)[..., 0] > 127).astype(np.uint8))
    box = np.array([[left, top, left + width, top + height]], float)
    assert np.abs(box - [500, 70, 560, 110]).max() > 15
    assert distort_boxes(box, camera, (640, 360))[0] == pytest.approx([500, 70, 560, 110], abs=5)


def test_a_leg_and_a_loose_box_give_way_to_the_best_one():
    xyxy = np.array([[0, 0, 200, 200], [50, 50, 150, 150], [55, 55, 80, 80], [140, 50, 240, 150], [60, 60, 90, 90.0]])
    found = Detections(xyxy, np.array([0.5, 0.9, 0.6, 0.4, 0.3]), np.array([0, 0, 0, 0, 1]))
    assert drop_contained_boxes(found).scores.tolist() == [0.9, 0.4, 0.3]


def examples(count, seed):
    rng = np.random.default_rng(seed)
    features, scores = rng.normal(size=(count, 6)), rng.uniform(0.02, 0.98, count)
    chances = LastLayer(weights=[2, -1, 0.5, 0, 0, 0], score_weight=0.7, bias=-1).logits(features, scores)
    return features, scores, rng.random(count) < sigmoid(chances)


def test_the_last_layer_is_scikit_learns_logistic_regression():
    linear_model = pytest.importorskip("sklearn.linear_model")
    (features, _, right), counts = examples(500, 0), np.tile([1, 3.0], 250)
    ours = LastLayer(weights=[0] * 6).refitted(features, right, 20, counts)
    theirs = linear_model.LogisticRegression(C=1 / 20, tol=1e-8).fit(features, right, counts)
    assert [*ours.weights, ours.bias] == pytest.approx([*theirs.coef_[0], *theirs.intercept_], abs=1e-3)


def test_calibration_mends_an_overconfident_layer():
    layer = LastLayer(weights=[8, -4, 2, 0, 0, 0], score_weight=2, bias=3).calibrated(*examples(3000, 1))
    features, scores, right = examples(20_000, 2)
    chances = sigmoid(layer.logits(features, scores))
    for low in np.arange(0, 1, 0.2):
        own = (chances >= low) & (chances < low + 0.2)
        assert right[own].mean() == pytest.approx(chances[own].mean(), abs=0.04)


def test_boxes_move_to_where_the_features_say_and_never_turn_inside_out():
    rng = np.random.default_rng(0)
    features, corners = rng.normal(size=(400, 6)), rng.uniform(0, 300, (400, 2))
    xyxy = np.hstack([corners, np.add(corners, (100, 60))])
    true_xyxy = xyxy + 5 * features[:, :4] + [-4, -4, 4, 4]
    blank = LastLayer(weights=[0] * 6)
    layer = LastLayer.model_validate_json(blank.refitted_boxes(features, xyxy, true_xyxy, 1).model_dump_json())
    assert np.array_equal(blank.boxes(features, xyxy), xyxy)
    assert layer.boxes(features, xyxy) == pytest.approx(true_xyxy, abs=0.2)
    wild = layer.boxes(1000 * features, xyxy)
    assert (wild[:, 2:] > wild[:, :2]).all()


def test_a_few_answers_move_a_stiff_layer_little():
    features, _, right = examples(10, 3)
    known = LastLayer(weights=[2, -1, 0.5, 0, 0, 0])
    assert known.refitted(features, ~right, 300).weights == pytest.approx(known.weights, abs=0.05)


REFIT = """
import sys
from pathlib import Path
import numpy as np
from edge.detect.detector import Detector
from edge.detect.model_file import load_model
from edge.detect.verifier import VerifierCandidate

model = load_model(sys.argv[1])
crops = [VerifierCandidate(np.full((32, 32, 3), bgr, np.uint8), 0.3, 0) for bgr in ((40, 40, 255), (255, 255, 255))]
layer = model.info.verifier.layers[0].refitted(Detector(model).verifier.features(crops), np.array([0, 1]), 1e-4)
info = model.info.verifier.model_copy(update={"layers": [layer]})
Path(sys.argv[1]).write_bytes(model.revised(verifier=info).content)
assert "torch" not in sys.modules
"""


def two_squares():
    frame = np.full((360, 640, 3), 90, np.uint8)
    frame[100:140, 100:140], frame[200:240, 400:440] = RED, WHITE
    return frame


def test_the_last_layer_is_refitted_without_torch_and_the_engines_stay(tmp_path):
    (path := tmp_path / "model.onnx").write_bytes((before := colour_model()).content)
    subprocess.run([sys.executable, "-c", REFIT, path], check=True)
    after = load_model(path)
    kept = [Detector(each, backend=SquareFinder()).stream()(two_squares()).xyxy.tolist() for each in (before, after)]
    assert kept == [[[100, 100, 140, 140]], [[400, 200, 440, 240]]]
    assert [each.digest for each in after.networks] == [each.digest for each in before.networks]


def test_a_pictures_scores_are_the_verifiers_probabilities():
    found = watched_detector(confidence=0)[0].stream()(two_squares())
    red = 30 * (255 - 40) / 255 / 1.2**2 - 2
    assert found.scores == pytest.approx(sigmoid(np.array([red, -2])), abs=0.01)
    assert len(watched_detector(score=0.04)[0].stream()(two_squares())) == 0


def test_clutter_costs_a_bounded_time_and_a_crowd_loses_nothing():
    frame = np.full((360, 640, 3), 90, np.uint8)
    for left in range(10, 610, 30):
        frame[100:120, left : left + 20] = RED
    for score, expected in ((0.3, 8), (0.7, 20)):
        detector, watched = watched_detector(score)
        assert len(detector.stream()(frame)) == len(watched.crops) == expected


@pytest.mark.parametrize(("red", "views"), [(255, 1), (110, 2), (40, 1)])
def test_a_second_view_is_judged_only_in_doubt(red, views):
    detector, watched = watched_detector()
    detector.verifier.judge_track([VerifierCandidate(np.full((32, 32, 3), (90, 90, red), np.uint8), 0.3, 0)] * 2, 0.3)
    assert len(watched.crops) == views


def trip(detector, before_frame=lambda index: None, scale=1):
    """Six red squares and six white ones pass under the camera. Each has a fine pattern that shrinking loses."""
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 50, (2600, 640)), (0, 0), 1.5)
    strip = cv2.resize((100 + grain).clip(0, 200).astype(np.uint8), None, fx=scale, fy=scale)[..., None].repeat(3, 2)
    for index in range(12):
        top, left = scale * (450 + 150 * index), scale * (120 + 330 * (index % 2))
        strip[top : top + 10 * scale, left : left + 10 * scale] = (RED, WHITE)[index % 2]
        strip[top : top + 10 * scale, left : left + 10 * scale : 3, 0] = 130
    plane, speed_m_s = LocalPlane(31.4, 120.8), 0.52
    pipeline = Pipeline([CAMERA], detector.crab_stream(), perfect_estimator)
    records = pipeline.step(
        readings=[
            Fix(1e9 + s, *plane.lat_lon(0, s * speed_m_s), speed_m_s=speed_m_s, course_deg=0) for s in range(-2, 9)
        ]
    )
    for index, top in enumerate(range(2240, 0, -36)):
        before_frame(index)
        records += pipeline.step([Frame("port", 1e9 + index / 10, strip[scale * top : scale * (top + 360)])])
    return records + pipeline.finish()


def sightings(records):
    return [each for record in records if isinstance(record, Effort) for each in record.sightings]


def test_a_track_is_judged_once_and_its_probability_is_its_confidence():
    detector, watched = watched_detector()
    assert [each.confidence > 0.99 for each in sightings(trip(detector))] == [True] * 6
    assert len(watched.crops) == 6 + 2 * 6  # the white ones are near enough to the threshold for a second look


def test_crops_are_cut_before_the_frame_is_shrunk():
    detector, watched = watched_detector()
    assert len(sightings(trip(detector, scale=3))) == 6
    assert min(crop[12:20, 8:24, 0].std() for crop in watched.crops) > 20


def test_a_track_beyond_doubt_is_not_looked_at_unless_more_is_asked():
    sure = {"score": 0.9, "sure_score": 0.85, "sure_probability": 0.98}
    detector, watched = watched_detector(**sure)
    assert ([each.confidence for each in sightings(trip(detector))], watched.crops) == ([0.98] * 12, [])
    assert len(sightings(trip(watched_detector(confidence=0.99, **sure)[0]))) == 6


def test_one_strong_frame_is_still_looked_at():
    detector, watched = watched_detector(sure_score=0.85, sure_probability=0.98)
    assert detector.verifier.judge_track([VerifierCandidate(np.full((32, 32, 3), 90, np.uint8), 0.9, 0)], 0.9) < 0.5
    assert len(watched.crops) == 1


def test_a_leg_that_reaches_into_the_picture_belongs_to_a_crab_outside_it():
    look, geometry = (
        SimpleNamespace(size_px=(640, 360), picture=None, visibility=ALL_CLEAR),
        CameraGeometry(60, 0, (640, 360)),
    )
    step = SimpleNamespace(geometry=geometry)
    usual = project_to_ground(np.array([290.0, 150, 350, 210]), look, step).size
    places = [project_to_ground(np.array([0.0, 165, 25, 195]), look, step, least).point for least in (0, usual)]
    expected = [geometry.to_ground(np.array([middle_px / 640, 0.5])) for middle_px in (10, -5)]
    assert places == pytest.approx(expected, abs=1e-3)


def test_two_tracks_of_a_walking_crab_are_one_and_two_crabs_side_by_side_are_two():
    def track(best_point, point, times_s):
        return Track(point, 0, SimpleNamespace(size=1), 0, hits=len(times_s), best_point=best_point, times_s=times_s)

    assert track(0, 2j, {1, 2, 3, 5}).repeats(track(1.5j, 2.4j, {4, 6, 7}))
    assert not track(0, 0, {1, 2, 3}).repeats(track(0.5, 0.5, {1, 2, 3}))


def test_bottom_whose_crabs_could_not_be_judged_is_not_credited():
    detector, watched = watched_detector()
    whole = trip(detector)
    broken = trip(detector, lambda index: setattr(watched, "failure", VerifierFailed() if index >= 30 else None))
    area_m2, less_m2 = (sum(each.area_m2 for each in own if isinstance(each, Effort)) for own in (whole, broken))
    assert 0 < len(sightings(broken)) < 6
    assert less_m2 < 0.6 * area_m2
    assert GapCause.FAILED_DETECTOR in {each.cause for each in broken if isinstance(each, Gap)}


def test_a_broken_verifier_is_an_error_and_not_an_empty_pond():
    broken = SimpleNamespace(name="broken", infer=lambda crops: np.full((len(crops), 3), np.nan))
    with pytest.raises(CrabmapError, match="not finite"):
        trip(Detector(colour_model(), None, SquareFinder(), None, broken))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda model: model.revised(b"\xff not a graph").content,
        lambda model: model.revised(mean_colour_graph(64)).content,
        lambda model: colour_model(layers=[WANTS_RED] * 2).content,
        lambda model: colour_model(layers=[LastLayer(weights=[1])]).content,
        lambda model: with_info(onnx.load_model_from_string(model.detector.content), model.info),
    ],
)
def test_a_verifier_that_does_not_match_its_metadata_is_refused(spoil, tmp_path):
    (tmp_path / "model.onnx").write_bytes(spoil(colour_model()))
    with pytest.raises(CrabmapError, match="its verifier does not match"):
        load_model(tmp_path / "model.onnx")


def test_any_runtime_still_runs_the_file_as_a_detector():
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(load_model().content, options)
    assert session.run(None, {"images": np.zeros((1, 3, 384, 640), np.float32)})[0].shape[2] == 5


def test_the_starters_verifier_takes_a_batch_and_a_wrong_back_end_is_refused():
    model = load_model()
    crops, reference = probe_crops(model.verifier), OnnxRuntimeBackend(model.verifier)
    session = onnxruntime.InferenceSession(with_dynamic_batch(fold_constants(model.verifier)).SerializeToString())
    np.testing.assert_allclose(session.run(None, {"images": to_batch(crops)})[0], reference.infer(crops), atol=1e-3)
    swapped = SimpleNamespace(name="swapped", infer=lambda crops: reference.infer(crops[..., ::-1]))
    with pytest.raises(CrabmapError, match=r"swapped disagrees .* in the verifier's features"):
        check_agreement(model, model.verifier, swapped)


@pytest.mark.skipif(not find_spec("openvino"), reason="OpenVINO is for x86-64")
def test_the_starters_verifier_runs_on_openvino():
    assert cpu_verifier_backend(load_model(), "openvino-fp32").name == "openvino-fp32"
