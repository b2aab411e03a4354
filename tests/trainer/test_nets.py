import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from edge.detect.backends.agreement import probe_pictures
from edge.detect.backends.onnx_runtime import OnnxRuntime
from edge.detect.model_file import load_model
from trainer.nets.backend import TorchBackend
from trainer.nets.export import as_model_file, export_model, load_network
from trainer.nets.shufflenet import Unit
from trainer.nets.yolo import Yolo


def test_the_network_has_the_papers_size():
    net = Yolo(torch.ones(9, 2), 1).eval()
    with FlopCounterMode(display=False) as counter:
        net(torch.zeros(1, 3, 640, 640))
    assert sum(weight.numel() for weight in net.parameters()) == pytest.approx(3.2e6, rel=0.02)
    assert counter.get_total_flops() == pytest.approx(5.9e9, rel=0.04)


def test_the_shuffle_is_torchs_channel_shuffle():
    unit, x = Unit(8, 8, 1).eval(), torch.rand(2, 8, 4, 4)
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
    np.testing.assert_allclose(OnnxRuntime(model).infer(batch), TorchBackend(net).infer(batch), atol=5e-3)
    torch.testing.assert_close(load_network(model).state_dict(), net.state_dict(), rtol=0, atol=0)


def test_a_new_export_of_a_stored_model_gives_the_same_boxes():
    """The full starter's own graph decodes its boxes in another way."""
    stored = load_model("full")
    pictures, again = probe_pictures(stored)[:1], as_model_file(load_network(stored), stored.info)
    np.testing.assert_allclose(OnnxRuntime(again).infer(pictures), OnnxRuntime(stored).infer(pictures), atol=1e-3)
