"""The CUDA kernels: compiled for a Jetson, and run against the reference on the CPU, and on a GPU if there is one."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pytest

import crabmap
from crabcore.errors import CrabmapError
from crabcore.timing import untimed
from edge.detect.backends.agreement import PROBE_PATH
from edge.detect.backends.tensorrt.check import MOST_ERROR_LEVELS, worst_error_levels
from edge.detect.backends.tensorrt.job import compile_kernels
from edge.detect.model_file import load_model
from edge.enhance import Enhancement
from edge.live.doctor import check_backend
from edge.media.images import IMAGE_SUFFIXES, find_files, read_image
from edge.media.video import Video
from tests.support.cli import run
from tests.support.gpu import backends_in, built
from tests.support.paths import ROOT

PROBE = read_image(PROBE_PATH)


def with_enhancement(name):
    """Its content, and so its engine, is the starter's."""
    model = load_model()
    return replace(model, info=model.info.model_copy(update={"enhancement": Enhancement.named(name)}))


@contextmanager
def behind_an_engine(folder, model, backend="auto"):
    with backends_in(folder, backend, model) as backends:
        assert backends.fallback is None
        yield backends.kernels, backends.engine


@pytest.fixture(params=["standin", pytest.param("gpu", marks=pytest.mark.gpu)])
def open_kernels(request):
    """Opens a model's kernels and network: on the stand-ins, or on a real GPU, for which pycuda and nvcc are enough."""
    if request.param == "standin":
        return partial(behind_an_engine, request.getfixturevalue("engines"))
    pytest.importorskip("pycuda.driver")
    from edge.detect.backends.tensorrt.standalone import standalone_kernels

    return standalone_kernels


def error_levels(open_kernels, model, steps):
    with open_kernels(model) as (kernels, network):
        return worst_error_levels(kernels, network, model.info, steps)


def test_they_compile_for_a_jetson_orin():
    if not shutil.which("nvcc"):
        pytest.skip("nvcc is not on PATH")
    cubin = compile_kernels("sm_87")
    assert cubin.startswith(b"\x7fELF")
    assert all(name in cubin for name in (b"sm_87", b".text.shrink", b".text.dehaze", b".text.letterbox"))


def test_shrinking_and_letterboxing_match_opencv(open_kernels):
    rng = np.random.default_rng(0)
    exact = [(1920, 1080), (1280, 720), (960, 540), (640, 360), (320, 240), (5, 3)]
    for sizes_px, most_levels in ((exact, 0), ([(1001, 203), (300, 1111), (1024, 768)], 1)):
        steps = [{"port": rng.integers(0, 256, (height, width, 3), np.uint8)} for width, height in sizes_px]
        assert error_levels(open_kernels, with_enhancement("none"), steps) <= most_levels


def test_real_frames_match_the_reference(open_kernels, data, full, figure):
    folders = ("crabs-seabed/images/train", "prawn-ponds/images/train", "urchins-voc", "green-water")
    paths = [path for folder in folders for path in find_files(data / folder, IMAGE_SUFFIXES)[:: 10 if full else 250]]
    stills = [{path.name: cv2.resize(read_image(path), (1920, 1080))} for path in paths]
    video = Video(data / "brackish" / "clip.avi").frames(most=40 if full else 3)
    steps = [*stills, *({"port": bgr, "starboard": bgr[::-1, :1440]} for _, bgr in video)]
    errors = [error_levels(open_kernels, model, steps) for model in (load_model(), with_enhancement("two-step"))]
    figure(f"{len(steps)} steps at 1080p: at most {max(errors):g} grey levels")
    assert max(errors) <= MOST_ERROR_LEVELS


def test_flat_and_narrow_frames_match_the_reference(open_kernels):
    flat = [np.full((360, 640, 3), bgr, np.uint8) for bgr in ((0, 0, 0), (255, 255, 255), (90, 140, 0))]
    frames = [*flat, PROBE[:35], PROBE[:, :50], PROBE[:181, :333]]
    steps = [{str(index): bgr} for index, bgr in enumerate(frames)]
    assert error_levels(open_kernels, load_model(), steps) <= MOST_ERROR_LEVELS


def test_every_row_comes_back_in_order(open_kernels):
    with open_kernels(load_model()) as (kernels, network):
        kept = kernels.new_runner().run({"port": PROBE, "starboard": PROBE[::-1]}, 0.0, untimed)
        assert np.array_equal(kept, network.download()[1])


def test_the_same_frame_gives_the_same_input(open_kernels, full):
    """A GPU's threads add to a sum in any order."""
    inputs = set()
    with open_kernels(load_model()) as (kernels, network):
        for _ in range(100 if full else 8):
            kernels.new_runner().run({"port": PROBE, "starboard": PROBE[::-1, :, ::-1]}, 0.5, untimed)
            inputs.add(hash(network.download()[0].tobytes()))
    assert len(inputs) == 1


def test_a_frame_goes_up_once_and_only_boxes_come_back(engines):
    driver, frames = sys.modules["pycuda.driver"], {"port": PROBE, "starboard": PROBE[::-1]}
    with backends_in(engines) as backends:
        find = backends.detector.crab_stream().find_crabs
        del driver.uploads[:], driver.downloads[:]
        assert min(map(len, find(frames))) >= 3
        assert driver.uploads == [pytest.approx(PROBE.nbytes, abs=300)] * 2
        assert sum(driver.downloads) < 15_000


def test_a_broken_network_is_an_error(engines, monkeypatch):
    with backends_in(engines) as backends:
        monkeypatch.setenv("STANDIN_FAULT", "not finite")
        with pytest.raises(CrabmapError, match="not finite"):
            backends.detector.stream()(PROBE)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("no expose", "differ from the reference"), ("no keep_strongest", "wrong boxes"), ("nvcc", "unsupported GNU")],
)
def test_the_cpu_takes_over_from_kernels_that_fail(engines, monkeypatch, fault, reason):
    monkeypatch.setenv("STANDIN_FAULT", fault)
    if fault == "nvcc":
        next(engines.glob("*.cubin")).write_bytes(b"cut short")
    with backends_in(engines) as backends:
        backends.wait()
        assert (backends.detector.backend.name, backends.kernels) == ("tensorrt-fp16", None)
        assert reason in check_backend(backends.detector.backend.name, backends.fallback).text
        assert len(backends.detector.stream()(PROBE)) >= 3


def test_replay_takes_an_engine_that_the_boat_has_built(engines, trip_folder, tmp_path):
    def replay(config):
        inputs = {"gps": trip_folder / "gps.nmea", "start": "first-fix", "config": config}
        report = crabmap.replay(trip_folder / "port.mp4", **inputs, db=tmp_path / "crabs.db")
        return report.crabs_seen

    on_cpu, on_gpu = replay(trip_folder / "boat.toml"), replay(shutil.copy(trip_folder / "boat.toml", tmp_path))
    assert on_gpu == pytest.approx(on_cpu, abs=2)
    assert run("surveys", "--db", tmp_path / "crabs.db").count("tensorrt-fp16") == 1
    assert not (trip_folder / "models").exists()


def test_the_gpu_benchmark_runs_without_tensorrt(open_kernels, tmp_path):
    (tmp_path / "tensorrt.py").write_text("raise ModuleNotFoundError(name='tensorrt')")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])}
    script = ROOT / "scripts" / "benchmark_gpu.py"
    said = subprocess.check_output([sys.executable, script, "--runs", "1"], env=environment, text=True)
    assert float(said.split("At most ")[1].split()[0]) <= MOST_ERROR_LEVELS


@pytest.mark.gpu
def test_behind_a_real_engine(tmp_path):
    for module in ("tensorrt", "pycuda.driver"):
        pytest.importorskip(module)
    assert built(tmp_path, "tensorrt-int8") == ("tensorrt-int8", None)
    steps = [{"port": cv2.resize(PROBE, size_px)} for size_px in ((1920, 1080), (1280, 720), (640, 480))]
    open_kernels = partial(behind_an_engine, tmp_path, backend="tensorrt-int8")
    assert error_levels(open_kernels, load_model(), steps) <= MOST_ERROR_LEVELS
