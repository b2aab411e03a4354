import cv2
import numpy as np
import onnxruntime
import pytest
import torch

from edge.detect.backends.agreement import probe_pictures
from edge.detect.backends.cpu import cpu_backend
from edge.detect.backends.onnx_runtime import OnnxRuntimeBackend
from edge.detect.detections import box_iou
from edge.detect.detector import Detector
from edge.detect.graph.fold import fold_constants
from edge.detect.graph.half import to_fp16
from edge.detect.model_file import ModelInfo, load_model
from edge.enhance import Enhancement
from edge.media.letterbox import to_batch
from tests.support.datasets import CLASSES, export_model, shots
from trainer.nets.architectures import ARCHITECTURES, FULL, SLIM, architecture_named
from trainer.nets.backend import TorchBackend
from trainer.nets.blocks import Residual
from trainer.nets.darknet import Darknet53
from trainer.nets.export import as_model_file, load_network
from trainer.nets.shufflenet import ShuffleUnit
from trainer.nets.size import size_of_network
from trainer.nets.yolo import Yolo
from trainer.train.loss import detection_loss


@pytest.mark.parametrize(
    ("name", "millions", "gflops"), [("yolov3", 61.55, 155.3), ("yolov5s", 7.04, 16), ("full", 3.20, 5.9)]
)
def test_the_networks_have_the_papers_sizes(name, millions, gflops):
    assert size_of_network(architecture_named(name)) == pytest.approx((millions, gflops), rel=0.03)


@pytest.mark.parametrize("architecture", [name for name in ARCHITECTURES if name != SLIM])
def test_each_network_overfits_a_batch_and_the_boat_finds_its_boxes(architecture, tmp_path, full, figure):
    if architecture in ("yolov3", FULL) and not full:
        pytest.skip("only in scripts/verify; the other networks have its neck")
    made = shots(1, 2, classes=2)
    pictures = np.stack([cv2.resize(shot.bgr, (96, 64)) for shot in made])
    labels = torch.tensor([[n, c, 1, *np.divide(box, 2)] for n, shot in enumerate(made) for c, *box in shot.boxes])
    torch.manual_seed(0)
    net, batch = Yolo(torch.linspace(12, 40, 18), 2, architecture), torch.from_numpy(to_batch(pictures))
    optimizer, steps = torch.optim.Adam(net.parameters(), 2e-3, fused=True), 150 if full else 50
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = 4e-3 * min((step + 1) / 5, 1 - step / steps) / (4 if full else 1)
        sum(detection_loss(net(batch), labels.float(), net.anchors_px).values()).backward()
        optimizer.step(), optimizer.zero_grad()
    torch.optim.swa_utils.update_bn([batch], net)

    about = {"classes": CLASSES, "input_size_px": (96, 64), "enhancement": Enhancement.named("none")}
    export_model(net, ModelInfo(architecture=architecture, threshold=0.001, **about), tmp_path / "model.onnx")
    model = load_model(tmp_path / "model.onnx")
    assert load_network(model).architecture == architecture
    for backend in ("cpu", "onnxruntime-cpu"):
        find = Detector(model, backend=cpu_backend(model, backend)).stream()
        overlaps = []
        for picture, class_id, _, *xyxy in labels.tolist():
            found = find(pictures[int(picture)])
            overlaps.append(box_iou(found[found.class_ids == class_id].xyxy[:1], np.array([xyxy])).item())
        assert min(overlaps) > 0.5
    figure(f"the best box of each class overlaps its label by {min(overlaps):.2f} or more")
    half = onnxruntime.InferenceSession(
        to_fp16(fold_constants(model.detector)).SerializeToString()
    )  # what TensorRT is given
    assert np.isfinite(half.run(None, {"images": to_batch(pictures[:1])})[0]).all()


def test_darknet_adds_its_residuals_and_gives_three_strides():
    with torch.device("meta"):
        shapes = [tuple(each.shape[1:]) for each in Darknet53()(torch.zeros(2, 3, 64, 96))]
    assert shapes == [(256, 8, 12), (512, 4, 6), (1024, 2, 3)]
    block, x = Residual(4, 2).eval(), torch.rand(1, 4, 3, 3)
    assert torch.equal(block(x), x + block[1](block[0](x)))


def test_the_shuffle_is_torchs_channel_shuffle():
    unit, x = ShuffleUnit(8, 8, 1).eval(), torch.rand(2, 8, 4, 4)
    assert torch.equal(unit(x), torch.channel_shuffle(torch.cat([x[:, :4], unit.branch2(x[:, 4:])], 1), 2))


@pytest.mark.parametrize("trained", [True, False])
def test_the_model_file_runs_as_the_network_does_and_loads_back(tmp_path, trained):
    starter = load_model()
    net = load_network(starter) if trained else Yolo(torch.full((9, 2), 30.0), 1).half().float().eval()
    export_model(
        net,
        starter.info.model_copy(update={"input_size_px": (160, 96), "architecture": net.architecture}),
        tmp_path / "model.onnx",
    )
    model, batch = (
        load_model(tmp_path / "model.onnx"),
        np.random.default_rng(0).integers(0, 256, (1, 96, 160, 3), np.uint8),
    )
    np.testing.assert_allclose(
        OnnxRuntimeBackend(model.detector).infer(batch), TorchBackend(net).infer(batch), atol=5e-3
    )
    torch.testing.assert_close(load_network(model).state_dict(), net.state_dict(), rtol=0, atol=0)


def test_a_new_export_of_a_stored_model_gives_the_same_boxes():
    """The full starter's own graph decodes its boxes in another way."""
    stored = load_model("full")
    pictures, again = probe_pictures(stored)[:1], as_model_file(load_network(stored), stored.info)
    np.testing.assert_allclose(
        OnnxRuntimeBackend(again.detector).infer(pictures),
        OnnxRuntimeBackend(stored.detector).infer(pictures),
        atol=1e-3,
    )
