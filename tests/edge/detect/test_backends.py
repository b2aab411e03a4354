"""The CPU's back ends, and the graphs that they run."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from crabcore.errors import CrabmapError
from edge.detect.backends.agreement import PROBE_PATH, probe_pictures
from edge.detect.backends.cpu import cpu_backend
from edge.detect.backends.onnx_runtime import OnnxRuntimeBackend
from edge.detect.graph.fold import fold_constants
from edge.detect.graph.inputs import with_dynamic_batch, with_uint8_input
from edge.detect.graph.quantise import quantise_to_int8
from edge.detect.graph.shuffle import remove_shuffles
from edge.detect.model_file import load_model
from edge.media.letterbox import to_batch
from tests.support.cli import command

needs_openvino = pytest.mark.skipif(not find_spec("openvino"), reason="OpenVINO is for x86-64")


def run(graph, batch):
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    return session.run(None, {graph.graph.input[0].name: batch})[0]


@pytest.mark.parametrize("name", ["slim", "full"])
def test_rewriting_the_graph_changes_no_box(name):
    model = load_model(name)
    pictures, graph = probe_pictures(model), remove_shuffles(fold_constants(model.detector))
    expected = OnnxRuntimeBackend(model.detector).infer(pictures)
    assert not {"Unsqueeze", "Gather"} & {node.op_type for node in with_uint8_input(graph).graph.node}
    np.testing.assert_allclose(run(with_uint8_input(graph), pictures[:1]), expected[:1], atol=2e-3)
    np.testing.assert_allclose(run(with_dynamic_batch(graph), to_batch(pictures)), expected, atol=2e-3)


@pytest.mark.parametrize("reader", ["Sigmoid", "Conv"])
def test_a_shuffle_in_another_network_is_still_right(reader):
    """The halves are not rectified, and what reads them is something that ShuffleNetV2 lacks."""
    rng = np.random.default_rng(0)
    constants = {"two": np.array([2]), "flat": np.array([1, -1, 5, 5]), "w": rng.random((6, 3, 1, 1), np.float32)}
    nodes = [helper.make_node("Neg", ["x"], ["y"])]
    nodes += [helper.make_node("Unsqueeze", [name, "two"], [f"{name}5"]) for name in "xy"]
    nodes += [helper.make_node("Concat", ["x5", "y5"], ["both"], axis=2)]
    nodes += [helper.make_node("Reshape", ["both", "flat"], ["mixed"])]
    grouped = helper.make_node("Conv", ["mixed", "w"], ["z"], group=2)
    nodes += [grouped if reader == "Conv" else helper.make_node(reader, ["mixed"], ["z"])]
    ports = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, width, 5, 5])]
        for name, width in (("x", 3), ("z", 6))
    )
    graph = helper.make_graph(nodes, "other", *ports, [numpy_helper.from_array(v, k) for k, v in constants.items()])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    x, rewritten = rng.standard_normal((1, 3, 5, 5), np.float32), remove_shuffles(model)
    assert "Reshape" not in {node.op_type for node in rewritten.graph.node}
    np.testing.assert_allclose(run(rewritten, x), run(model, x), atol=1e-6)


@pytest.mark.parametrize("symmetric", [False, True])
def test_int8_is_standard_onnx_and_finds_the_same_crabs(symmetric):
    model = load_model()
    pictures = probe_pictures(model)[:1]
    found = run(
        quantise_to_int8(remove_shuffles(fold_constants(model.detector)), model.info.int8_ranges, symmetric),
        to_batch(pictures),
    )[0]
    expected = OnnxRuntimeBackend(model.detector).infer(pictures)[0]
    errors = np.abs(found - expected)[expected[:, 4] > 0.3].mean(axis=0)
    assert 0 < errors[4] < 0.04
    assert errors[:4].max() < 1


@needs_openvino
def test_the_fastest_that_works_is_taken():
    slim = load_model()
    wrong = {name: (low / 8, high / 8) for name, (low, high) in slim.info.int8_ranges.items()}
    miscalibrated = replace(slim, info=slim.info.model_copy(update={"int8_ranges": wrong}))
    assert cpu_backend(slim).name == "openvino-int8"
    for model, reason in ((load_model("full"), "not calibrated"), (miscalibrated, "disagrees")):
        assert cpu_backend(model).name in ("openvino-bf16", "openvino-fp32")
        with pytest.raises(CrabmapError, match=reason):
            cpu_backend(model, "openvino-int8")


def test_threads_can_share_a_back_end():
    backend, pictures = cpu_backend(model := load_model()), probe_pictures(model)
    expected = backend.infer(pictures)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda turn: backend.infer(pictures[turn % 2, None])[0], range(16)))
    assert all(np.array_equal(rows, expected[turn % 2]) for turn, rows in enumerate(found))


def test_without_openvino_it_is_onnx_runtime(monkeypatch):
    monkeypatch.setattr("edge.detect.backends.cpu.find_spec", lambda name: None)
    assert cpu_backend(load_model()).name == "onnxruntime-cpu"
    with pytest.raises(CrabmapError, match="pip install openvino"):
        cpu_backend(load_model(), "openvino-fp32")


def test_no_runtime_reports_to_its_maker(tmp_path):
    """Both would by default. The namespace has no network, so nothing could leave even if one tried."""
    if not shutil.which("strace") or subprocess.run(["unshare", "--net", "true"]).returncode:
        pytest.skip("it needs strace, and the right to make a network namespace")
    (home := tmp_path / "home").mkdir()
    traced = ["unshare", "--net", "strace", "-f", "-e", "trace=socket,openat", "-o", tmp_path / "calls"]
    environment = {"HOME": str(home), "PATH": "/usr/bin:/bin", "TMPDIR": str(home)}
    subprocess.run([*traced, *command("detect", PROBE_PATH)], env=environment, check=True, capture_output=True)
    calls = (tmp_path / "calls").read_text()
    assert "starter-slim.onnx" in calls
    assert "AF_INET" not in calls
    assert "openvino_telemetry/" not in calls
    assert list(home.rglob("*")) == []
