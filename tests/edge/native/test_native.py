"""The compiled kernels against OpenCV and the reference."""

import shutil
import subprocess
import sys
import tracemalloc

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.detect.backends.agreement import PROBE_PATH
from edge.detect.model_file import load_model
from edge.enhance import Enhancement
from edge.enhance.two_step.fast import FastTwoStep
from edge.enhance.two_step.reference import TwoStep
from edge.media.images import IMAGE_SUFFIXES, find_files, read_image
from edge.media.letterbox import fit
from edge.media.video import Video
from edge.native import kernels
from tests.support.paths import ROOT

ENHANCEMENTS = pytest.mark.parametrize(
    "enhancement", [Enhancement.named("two-step"), load_model().info.enhancement], ids=["usual", "starter"]
)


def test_they_were_built():
    assert kernels
    assert isinstance(Enhancement.named("two-step").build_fast(), FastTwoStep)


@given(st.integers(1, 1400), st.integers(1, 5))
def test_a_third_is_exactly_opencvs(width, height):
    bgr = np.random.default_rng(width).integers(0, 256, (3 * height, 3 * width, 3), np.uint8)[::-1]
    assert np.array_equal(fit(bgr, (width, height)), cv2.resize(bgr, (width, height), interpolation=cv2.INTER_AREA))


@ENHANCEMENTS
def test_real_stills_are_close_to_the_reference(enhancement, data, full, figure):
    folders = ("crabs-seabed/images/train", "prawn-ponds/images/train", "urchins-voc", "green-water")
    paths = [path for folder in folders for path in find_files(data / folder, IMAGE_SUFFIXES)[:: 1 if full else 60]]
    frames = (fit(read_image(path), (640, 384)) for path in paths)
    scores_db = [cv2.PSNR(enhancement.build_fast()(bgr), enhancement.build()(bgr)) for bgr in frames]
    figure(f"{len(paths)} frames: a median of {np.median(scores_db):.1f} dB, and {min(scores_db):.1f} at worst")
    assert min(scores_db) >= 35


@ENHANCEMENTS
@pytest.mark.parametrize("size_px", [(640, 360), (1920, 1080)])
def test_real_video_stays_close_to_the_reference(enhancement, size_px, data, full, figure):
    fast, reference = enhancement.build_fast(), enhancement.build()
    video = Video(data / "brackish" / "clip.avi").frames(most=None if full else 10_000 // size_px[0] - 3)
    worst_db = min(cv2.PSNR(fast(bgr), reference(bgr)) for bgr in (fit(bgr, size_px) for _, bgr in video))
    figure(f"{worst_db:.1f} dB at worst")
    assert worst_db >= 35


def test_it_remembers_as_the_reference_does():
    probe, fast, reference = read_image(PROBE_PATH), FastTwoStep(), TwoStep()
    other = probe[:300, ::-1, [1, 2, 0]]
    for bgr in (probe, other, other):
        assert cv2.PSNR(fast(bgr), reference(bgr)) >= 35
    assert cv2.PSNR(fast(other), TwoStep()(other)) < 30


@pytest.mark.parametrize("shape", [(90, 160), (1, 1), (3, 200), (201, 2)])
@pytest.mark.parametrize("bgr", [(0, 0, 0), (255, 255, 255), (128, 128, 128), (0, 0, 200), (90, 140, 0)])
def test_flat_frames(bgr, shape):
    frame = np.full((*shape, 3), bgr, np.uint8)
    assert cv2.absdiff(FastTwoStep()(frame), TwoStep()(frame)).max() <= 3


def test_a_frame_allocates_nothing():
    frame, enhance = read_image(PROBE_PATH), FastTwoStep()
    enhance(frame)
    tracemalloc.start()
    enhance(frame)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 2000


def test_a_buffer_of_the_wrong_size_is_refused():
    with pytest.raises(ValueError, match="size"):
        FastTwoStep()(np.zeros((20, 30, 4), np.uint8))
    with pytest.raises(ValueError, match="size"):
        kernels.shrink_to_third(np.zeros((9, 9, 3), np.uint8), np.zeros((3, 3, 3), np.uint8), 3, 4)


def test_no_size_reads_or_writes_out_of_bounds(tmp_path):
    if not shutil.which("gcc"):
        pytest.skip("gcc is not on PATH")
    sources = ["tests/support/sizes.c", "edge/native/shrink.c", "edge/native/filters.c", "edge/enhance/two_step/fast.c"]
    checks = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-DVECTORISED="]
    subprocess.run(["gcc", *checks, "-Iedge", *sources, "-lm", "-o", tmp_path / "sizes"], cwd=ROOT, check=True)
    assert subprocess.run([tmp_path / "sizes"], capture_output=True, text=True).stdout == "300 sizes\n"


def test_without_a_compiler_the_same_crabs_are_found():
    def crabs(first):
        script = f"{first}; import crabmap; found = crabmap.detect(crabmap.read_image({str(PROBE_PATH)!r}))"
        script += "; print((found.scores > 0.75).sum())"  # one at the threshold may fall either way
        return int(subprocess.check_output([sys.executable, "-c", script]))

    assert crabs("import sys; sys.modules['edge.native._kernels'] = None") == crabs("pass") >= 3
