"""The TensorRT back end against a stand-in, the stand-in against the real bindings, and a GPU if there is one."""

import enum
import inspect
import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from edge.detect.backends.agreement import PROBE_PATH, probe_pictures
from edge.detect.backends.cpu import cpu_backend
from edge.detect.backends.onnx_runtime import OnnxRuntimeBackend
from edge.detect.backends.tensorrt.cache import read_whole, write_whole
from edge.detect.detector import Detector
from edge.detect.model_file import load_model
from edge.detect.settings import CPU_BACKENDS
from edge.media.images import read_image
from maps.records import GapCause
from tests.support.gpu import backends_in, built
from tests.support.warp import WarpedBoat

VERSIONS = ("8.6.1", "10.3.0", "10.16.1.11", "11.4.0.106")
# What the bindings' libraries must define for them to load. None is called.
SYMBOLS = """createInferBuilder_INTERNAL createInferRefitter_INTERNAL createInferRuntime_INTERNAL getPluginRegistry
createNvOnnxParserRefitter_INTERNAL createNvOnnxParser_INTERNAL getBuilderPluginRegistry getNvOnnxParserVersion
initLibNvInferPlugins _ZN11nvuffparser15createUffParserEv _ZN14nvcaffeparser123shutdownProtobufLibraryEv
_ZN14nvcaffeparser117createCaffeParserEv"""
LOOK_UP = """
import json, operator, os, sys
sys.setdlopenflags(os.RTLD_LAZY)
import tensorrt_bindings as trt
found = {name: operator.attrgetter(name)(trt) for name in sys.argv[1:]}
print(json.dumps({name: [each.__doc__, getattr(each, "value", None)] for name, each in found.items()}))
"""


@pytest.mark.parametrize("standin", VERSIONS, indirect=True)
def test_the_standin_has_the_real_names_and_signatures(standin, tmp_path):
    bindings = Path(os.environ.get("CRABMAP_TENSORRT_BINDINGS", "/nowhere")) / standin.__version__
    if not bindings.is_dir() or not shutil.which("gcc"):
        pytest.skip("CRABMAP_TENSORRT_BINDINGS does not name the real bindings, or there is no gcc")
    empty = "".join(f"void {name}(void) {{}}" for name in SYMBOLS.split())
    subprocess.run(["gcc", "-shared", "-x", "c", "-", "-o", tmp_path / "empty"], input=empty.encode(), check=True)
    for library in ("nvinfer", "nvinfer_plugin", "nvonnxparser", "nvparsers"):
        shutil.copy(tmp_path / "empty", tmp_path / f"lib{library}.so.{standin.__version__.split('.')[0]}")

    members = {
        f"{name}.{key}": member
        for name, kind in vars(standin).items()
        if inspect.isclass(kind)
        for key, member in (kind.__members__ if issubclass(kind, enum.Enum) else vars(kind)).items()
        if key == "__init__" or not key.startswith("_")
    }
    environment = os.environ | {"LD_LIBRARY_PATH": str(tmp_path), "PYTHONPATH": str(bindings)}
    real = json.loads(subprocess.check_output([sys.executable, "-c", LOOK_UP, *members], env=environment))
    assert len(real) > 25
    for name, member in members.items():
        if isinstance(member, int) and name != "ICudaEngine.num_io_tensors":
            assert real[name][1] == member, name
        if inspect.isfunction(member):
            overloads = re.findall(rf"{member.__name__}\(self: [\w.]+(.*)\) ->", real[name][0])
            assert any(takes(each, member.__annotations__) for each in overloads), (name, overloads)


def takes(signature, given):
    """Whether a pybind11 signature begins with these names and types, and needs no more."""
    parameters = re.findall(r", (\w+): ([\w.]+)( = )?", signature)
    types = {"SupportsInt": "int", "Buffer": "buffer"}
    ours = [(name, types.get(kind.split(".")[-1], kind.split(".")[-1])) for name, kind, _ in parameters[: len(given)]]
    return ours == list(given.items()) and all(default for *_, default in parameters[len(given) :])


@pytest.mark.parametrize("standin", ["8.6.1", "10.3.0", "11.4.0.106"], indirect=True)
def test_the_cpu_counts_until_the_engine_is_built_and_that_is_cached(standin, tmp_path):
    picture = read_image(PROBE_PATH)
    with backends_in(tmp_path) as backends:
        assert backends.detector.backend.name in CPU_BACKENDS
        assert backends.fallback == "the TensorRT engine is being built"
        assert len(backends.detector.stream()(picture)) >= 3
        backends.wait()
        assert (backends.detector.backend.name, backends.fallback) == ("tensorrt-fp16", None)
        assert backends.detector.verifier.backend.name == "tensorrt-fp16"
        found = backends.detector.stream()(picture)
    expected = Detector(model := load_model(), backend=OnnxRuntimeBackend(model.detector)).stream()(picture)
    found, expected = (each[each.scores > 0.75] for each in (found, expected))  # one at the threshold may go either way
    assert len(found) == len(expected) >= 3
    assert np.sort(found.xyxy, axis=0) == pytest.approx(np.sort(expected.xyxy, axis=0), abs=4)
    with backends_in(tmp_path) as backends:
        assert backends.fallback is None


@pytest.mark.parametrize("standin", ["10.3.0", "11.4.0.106"], indirect=True)
def test_int8_when_it_is_asked_for(standin, tmp_path):
    assert built(tmp_path, "tensorrt-int8") == ("tensorrt-int8", None)


def test_each_frame_gets_its_own_answer_on_the_owners_thread(engines):
    with backends_in(engines) as backends, ThreadPoolExecutor() as other:
        backend, batch = backends.detector.backend, probe_pictures(load_model())
        first, second = backend.infer(batch), backend.infer(batch[1:])
        np.testing.assert_allclose(first, OnnxRuntimeBackend(load_model().detector).infer(batch), atol=1e-2)
        np.testing.assert_allclose(second[0], first[1], atol=1e-2)
        assert not np.allclose(*first, atol=0.1)
        with pytest.raises(RuntimeError, match="thread"):
            other.submit(backend.infer, batch).result()


def test_a_truncated_or_foreign_engine_is_built_again(engines, monkeypatch):
    (path,) = engines.glob(f"{load_model().detector.digest}-*.engine")
    whole = path.read_bytes()
    for spoil in (lambda: path.write_bytes(whole[:-9]), lambda: write_whole(path, b"8.5 " + read_whole(path))):
        spoil()
        assert built(engines) == ("tensorrt-fp16", None)
        assert path.read_bytes() == whole
    monkeypatch.setenv("STANDIN_GPU", "Thor")
    sys.modules["edge.detect.backends.tensorrt.gpu"].the_gpu.cache_clear()
    assert built(engines) == ("tensorrt-fp16", None)
    assert len(list(engines.glob("*.engine"))) == 4


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("no device", "no CUDA-capable device"),
        ("parse", "an operator is not supported"),
        ("build", "could not build"),
        ("crash", "status 139"),
        ("wrong", "disagrees with ONNX Runtime"),
        ("execute", "could not run"),
    ],
)
def test_a_failure_is_named_and_leaves_the_cpu_counting(standin, tmp_path, monkeypatch, fault, reason):
    monkeypatch.setenv("STANDIN_FAULT", fault)
    name, fallback = built(tmp_path)
    assert name in CPU_BACKENDS
    assert reason in fallback
    assert not list(tmp_path.iterdir())


def test_a_verifier_that_disagrees_runs_on_the_cpu_and_the_detector_stays_on_the_gpu(engines, monkeypatch):
    monkeypatch.setenv("STANDIN_FAULT", "wrong features")
    with backends_in(engines) as backends:
        backends.wait()
        detector = backends.detector
        assert (detector.backend.name, detector.verifier.backend.name) == ("tensorrt-fp16", "onnxruntime-cpu")
        assert re.match("the verifier runs on the CPU: .* in the verifier's features", backends.fallback)
        assert len(detector.stream()(read_image(PROBE_PATH))) >= 3


def test_the_settings_can_ask_for_the_cpu(standin, tmp_path):
    with backends_in(tmp_path, "cpu") as backends:
        assert (backends.detector.backend.name, backends.fallback) == (cpu_backend(load_model()).name, None)


def test_a_gpu_that_fails_under_way_shows_in_the_status_and_the_survey(engines, tmp_path, monkeypatch):
    with backends_in(engines) as backends:
        cpu = cpu_backend(load_model()).name
        with WarpedBoat(tmp_path, backends=backends) as boat:
            boat.run_until(4)
            monkeypatch.setenv("STANDIN_FAULT", "execute")
            boat.run_until(8)
            status = boat.status()
    assert (status.backend, status.problems) == (cpu, {})
    first, second = boat.stored().surveys
    assert (first.backend, second.backend) == ("tensorrt-fp16", cpu)
    assert second.settings["fallback"] == status.fallback == "TensorRT failed: TensorRT could not run the network"
    assert boat.stored().gap_s(GapCause.FAILED_DETECTOR) > 0.3
    assert boat.stored().resumed_s(4.1) < 5


@pytest.mark.gpu
def test_the_real_thing(tmp_path):
    for module in ("tensorrt", "pycuda.driver"):
        pytest.importorskip(module)
    with backends_in(tmp_path) as backends:
        backends.wait()
        assert (backends.detector.backend.name, backends.fallback) == ("tensorrt-fp16", None)
        picture = read_image(PROBE_PATH)
        assert len(backends.detector.stream()(picture)) == len(Detector(load_model()).stream()(picture))
