import cv2
import numpy as np
import onnx
import pytest

from crabcore.errors import CrabmapError
from edge.detect.detections import Detections, nms
from edge.detect.detector import Detector
from edge.detect.model_file import STARTER_PATH, load_model, with_info
from edge.enhance import Enhancement


class WhiteBoxFinder:
    """A back end that reports the white part of its input as the last of `classes`."""

    name = "white"

    def __init__(self, classes=1, score=0.9):
        self.scores = [0.0] * (classes - 1) + [score]

    def infer(self, pictures):
        assert pictures.shape == (1, 384, 640, 3)
        x, y, width, height = cv2.boundingRect((pictures[0].min(axis=2) > 127).astype(np.uint8))
        return np.float32([[[x, y, x + width, y + height, *self.scores]]])


def plain_model(**changes):
    return load_model("full").revised(enhancement=Enhancement.named("none"), **changes)


@pytest.mark.parametrize(("width", "height"), [(1920, 1080), (640, 480), (300, 500), (1001, 203)])
def test_boxes_come_back_in_source_pixels(width, height):
    frame = np.zeros((height, width, 3), np.uint8)
    frame[50:150, 120:280] = 255
    found = Detector(plain_model(), backend=WhiteBoxFinder()).stream()(frame)
    assert found.xyxy.tolist() == [pytest.approx([120, 50, 280, 150], abs=2)]


def test_only_the_crab_class_is_counted():
    frame = np.full((90, 160, 3), 255, np.uint8)
    for classes, count in ((["prawn", "Crab"], 1), (["crab", "prawn"], 0)):
        (found,) = (
            Detector(plain_model(classes=classes), backend=WhiteBoxFinder(2)).crab_stream().find_crabs({"port": frame})
        )
        assert len(found) == count
    with pytest.raises(CrabmapError, match="no class named crab"):
        Detector(plain_model(classes=["fish", "prawn"]), backend=WhiteBoxFinder(2)).crab_stream()


def test_a_broken_network_is_an_error_and_not_an_empty_pond():
    with pytest.raises(CrabmapError, match="not finite"):
        Detector(plain_model(), backend=WhiteBoxFinder(score=np.nan)).stream()(np.zeros((9, 16, 3), np.uint8))


@pytest.mark.parametrize("count", [0, 1, 40, 200])
def test_suppression_agrees_with_opencv(count):
    rng = np.random.default_rng(count)
    xywh, scores, class_ids = rng.uniform(20, 120, (count, 4)), rng.random(count), rng.integers(2, size=count)
    kept = nms(Detections(np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]]), scores, class_ids), 0.45)
    expected = cv2.dnn.NMSBoxesBatched(xywh.tolist(), scores.tolist(), class_ids.tolist(), 0, 0.45)
    assert kept.scores.tolist() == scores[list(expected)].tolist()


def test_detections_check_their_shapes():
    with pytest.raises(ValueError, match="shape"):
        Detections(np.zeros((2, 4)), np.zeros(3), np.zeros(2, int))


def test_a_starter_is_found_by_name_unless_a_file_has_that_name(tmp_path):
    assert [load_model(name, tmp_path).path for name in (None, "Starter", "SLIM")] == [STARTER_PATH] * 3
    (tmp_path / "full").write_bytes(STARTER_PATH.read_bytes())
    assert load_model("full", tmp_path).path == tmp_path / "full"
    assert load_model("full", tmp_path).starter_name == "slim"  # a copy is still the starter, and a map must say so
    with pytest.raises(FileNotFoundError):
        load_model("fuller", tmp_path)


@pytest.mark.parametrize(
    ("name", "architecture"), [(None, "shufflenetv2-yolov5-slim"), ("full", "shufflenetv2-yolov5s")]
)
def test_the_starters_are_small_and_say_what_they_are(name, architecture):
    model = load_model(name)
    assert len(model.detector.content) <= 8_000_000
    assert (model.info.architecture, model.info.classes) == (architecture, ["crab"])
    assert model.info.enhancement.name == "two-step"
    assert "pondsim" in model.info.trained_on["pictures"]
    weights = onnx.load_model_from_string(model.detector.content).graph.initializer
    assert {weight.data_type for weight in weights} == {onnx.TensorProto.FLOAT16}


@pytest.mark.parametrize(
    "name", ["full", pytest.param("slim", marks=pytest.mark.xfail(strict=True, reason="its verifier alone is 22 MB"))]
)
def test_a_starters_whole_file_is_at_most_8_mb(name):
    assert len(load_model(name).content) <= 8_000_000


def test_the_packages_weights_total_at_most_30_mb():
    assert sum(path.stat().st_size for path in STARTER_PATH.parents[1].rglob("*.onnx")) <= 30_000_000


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 3}, "newer crabmap"),
        ({"threshold": 7.0}, "damaged crabmap metadata: threshold"),
        ({"classes": ["crab", "prawn"]}, "does not match its metadata"),
        ({"input_size_px": (320, 320)}, "does not match its metadata"),
    ],
)
def test_unusable_metadata_is_refused(tmp_path, change, cause):
    path = tmp_path / "model.onnx"
    path.write_bytes(with_info(onnx.load(STARTER_PATH), load_model().info.model_copy(update=change)))
    with pytest.raises(CrabmapError, match=cause):
        load_model(path)
