"""Learned enhancers and synthesisers, and the physical model."""

import csv
import shutil

import cv2
import numpy as np
import pytest
import skimage
import torch

import crabmap
from crabcore.errors import CrabmapError
from edge.detect.model_file import load_model
from edge.enhance import Enhancement
from edge.enhance.methods.pixels import to_bytes, to_float
from edge.enhance.network import SYNTHESISERS, load_network_file
from edge.media.images import read_image, write_image
from pondsim.jerlov import LEFT_PER_M_BGR, under_water
from tests.support.cli import run
from trainer.data import physical_water
from trainer.data.prepare import PreparedCache
from trainer.research.learn import run as learning
from trainer.research.learn.enhancers import FunieGenerator, Gcanet
from trainer.research.learn.run import LearningSettings, learn
from trainer.research.synthesis.run import synthesise
from trainer.train.recipe import Recipe
from trainer.train.run import train

PHOTO = np.ascontiguousarray(skimage.data.astronaut()[::4, ::4, ::-1])
QUICK = LearningSettings(steps=40, width=8, side_px=64, batch=2)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Eight pairs, from the physical model."""
    folder = tmp_path_factory.mktemp("made")
    for number in range(8):
        clear = np.ascontiguousarray(np.rot90(PHOTO[8 * number :][:70, 4 * number :][:, :90], number))
        write_image(folder / "clear" / f"{number}.png", clear)
        write_image(
            folder / "wet" / f"{number}.png",
            to_bytes(under_water(to_float(clear), np.full(clear.shape[:2], 2), "3", 4)),
        )
    return folder


@pytest.fixture(scope="module")
def enhancer(made):
    learn("gcanet", made / "wet", made / "clear", made / "gcanet.onnx", QUICK)
    return made / "gcanet.onnx"


def test_the_networks_have_about_their_published_sizes():
    gcanet, funie = (sum(weight.numel() for weight in net.parameters()) for net in (Gcanet(), FunieGenerator()))
    assert (gcanet, funie) == pytest.approx((0.70e6, 7.02e6), rel=0.01)
    assert torch.equal(Gcanet(8)(picture := torch.rand(1, 3, 32, 32)), picture)


@pytest.mark.parametrize(
    ("network", "steps"), [("gcanet", 60), ("funie-gan", 100), ("cyclegan", 120), ("watergan", 400)]
)
def test_each_beats_its_input_on_real_pairs_that_it_has_not_seen(network, steps, data, tmp_path, full, figure):
    sides = [data / "pairs" / side for side in ("raw", "reference")][:: -1 if network in SYNTHESISERS else 1]
    settings = LearningSettings(600, 32, 64) if full else LearningSettings(steps, 8, 64)
    info = learn(network, *sides, tmp_path / "net.onnx", settings)
    figure("{psnr_db:.1f} dB on {pairs:g} pairs, from {input_psnr_db:.1f}".format(**info.scores))
    assert info.scores["psnr_db"] > info.scores["input_psnr_db"] + 0.2
    assert len(info.seen) == 2 * (23 - info.scores["pairs"])
    assert [path.name for path in tmp_path.iterdir()] == ["net.onnx"]


def test_one_that_is_no_better_than_its_input_is_not_written(made, tmp_path):
    with pytest.raises(CrabmapError, match="so it was not written"):
        learn("funie-gan", made / "clear", made / "clear", tmp_path / "net.onnx", LearningSettings(2, 8, 64))
    assert not list(tmp_path.iterdir())


def test_pictures_that_only_share_a_name_are_not_pairs(made, tmp_path):
    for path in (made / "clear").iterdir():
        write_image(tmp_path / path.name, read_image(path)[::-1, ::-1])
    with pytest.raises(CrabmapError, match="share their names, but not their scenes"):
        learn("gcanet", made / "wet", tmp_path, tmp_path / "net.onnx", QUICK)


def test_an_interrupted_run_ends_with_the_same_network(made, enhancer, tmp_path, monkeypatch):
    def interrupt(task, done):
        if task == "Training" and done > 0.9:
            raise KeyboardInterrupt

    monkeypatch.setattr(learning, "_CHECKPOINT_S", 0)
    arguments, done = ("gcanet", made / "wet", made / "clear", tmp_path / "net.onnx", QUICK), []
    with pytest.raises(KeyboardInterrupt):
        learn(*arguments, progress=interrupt)
    learn(*arguments, progress=lambda task, share: done.append(task))
    assert done.count("Training") == 3
    assert (tmp_path / "net.onnx").read_bytes() == enhancer.read_bytes()


@pytest.mark.parametrize("shape", [(1, 1), (33, 100)])
def test_a_learned_method_takes_any_size(enhancer, shape):
    for level in (0, 255):
        assert crabmap.enhance(np.full((*shape, 3), level, np.uint8), enhancer).shape == (*shape, 3)


@pytest.mark.parametrize("method", ["learned", "msrcr:small_px=5"])
def test_a_detector_carries_its_enhancement_to_the_boat(method, enhancer, shapes, init, tmp_path):
    copy = shutil.copy(enhancer, tmp_path / "gone.onnx")
    enhancement = Enhancement.named(str(copy) if method == "learned" else method)
    trained = train(
        [shapes], tmp_path / "run", Recipe(steps=1, small_tiles=2), load_model(init), enhancement, jerlov=True
    )
    copy.unlink()
    detector, given = crabmap.open_detector(trained.path), []
    infer, size_px = detector.backend.infer, detector.input_size_px
    detector.backend.infer = lambda pictures: given.append(pictures.copy()) or infer(pictures)
    crabmap.detect(frame := cv2.resize(PHOTO, size_px), detector)
    assert np.array_equal(given[0][0], enhancement.build()(frame))
    assert not np.array_equal(given[0][0], frame)


def test_a_file_of_the_wrong_kind_is_refused(enhancer):
    with pytest.raises(CrabmapError, match="holds a gcanet, where a cyclegan or watergan is needed"):
        load_network_file(enhancer, SYNTHESISERS)
    with pytest.raises(CrabmapError, match="not a network that `crabmap learn` has trained"):
        Enhancement.named(str(load_model().path))


def test_the_physical_model():
    white, range_m = np.ones((1, 3, 3), np.float32), np.float32([[0, 2, 900]])
    near, middle, far = under_water(white, range_m, "3", depth_m=1, light=0.5)[0]
    assert (near, far) == (pytest.approx([1, 1, 1]), pytest.approx([0.4, 0.41, 0.355]))
    assert middle[0] == pytest.approx(0.8**2 + 0.4 * (1 - 0.8**2))
    veils = {name: under_water(white, range_m, name, 5)[0, 2] for name in LEFT_PER_M_BGR}
    assert [veils[name].argmax() for name in ("I", "3", "9")] == [0, 1, 2]  # blue ocean, green coast, brown harbour
    lit = np.linspace(20, 220, 64).astype(np.uint8)[None, :, None].repeat(40, 0).repeat(3, 2)
    assert physical_water.estimated_range_m(lit)[20, [0, -1]] == pytest.approx(physical_water.RANGES_M[::-1], abs=0.01)


def test_jerlov_waters_as_an_augmentation(made, tmp_path):
    usual, jerlov = (PreparedCache(Enhancement.named("none"), (96, 96), tmp_path, each) for each in (False, True))
    path = made / "clear" / "0.png"
    assert [np.array_equal(usual.picture(path, n), jerlov.picture(path, n)) for n in range(3)] == [True, False, True]
    assert 10 < cv2.PSNR(jerlov.picture(path, 1), jerlov.picture(path, 0)) < 30


def test_depth_maps_in_each_form(tmp_path):
    range_m = np.float32([[1.5, 0], [2.5, 4]])
    np.save(tmp_path / "a.npy", range_m)
    cv2.imwrite(str(tmp_path / "a.png"), (1000 * range_m).astype(np.uint16))
    for name in ("a.npy", "a.png"):
        assert physical_water.read_range_m(tmp_path / name, (2, 2)).tolist() == [[1.5, 4], [2.5, 4]]
    write_image(tmp_path / "bytes.png", range_m.astype(np.uint8))
    np.save(tmp_path / "mm.npy", 1000 * range_m)
    (tmp_path / "cut.npy").write_bytes((tmp_path / "a.npy").read_bytes()[:-3])
    for name, cause in {
        "bytes.png": "no unit",
        "mm.npy": "up to 1000 m",
        "cut.npy": "not a NumPy",
        "a.npy": "shape",
    }.items():
        with pytest.raises(CrabmapError, match=cause):
            physical_water.read_range_m(tmp_path / name, (4, 2))


def test_synthesis_is_scored_against_the_real_pictures(made, tmp_path):
    (tmp_path / "maps").mkdir()
    for path in (made / "clear").iterdir():
        np.save(tmp_path / "maps" / path.stem, np.full(read_image(path).shape[:2], 2.0))
    said = run(
        "synthesise",
        made / "clear",
        "--out",
        tmp_path / "out",
        "--depth-maps",
        tmp_path / "maps",
        "--real",
        made / "wet",
    )
    errors = {line.split()[0]: float(line.split()[1]) for line in said.splitlines()[1:-1]}
    assert (len(errors), min(errors, key=errors.get), errors["jerlov-3"]) == (11, "jerlov-3", 0)
    assert len(list(csv.DictReader((tmp_path / "out" / "scores.csv").read_text().splitlines()))) == 88

    # With sets that do not pair up.
    write_image(tmp_path / "elsewhere" / "x.png", read_image(made / "wet" / "0.png"))
    info = learn(
        "watergan",
        made / "clear",
        tmp_path / "elsewhere",
        tmp_path / "mine.onnx",
        LearningSettings(2, 8, 64),
        tmp_path / "maps",
    )
    result = synthesise(made / "clear", tmp_path / "more", ["3c"], [tmp_path / "mine.onnx"], real=made / "wet")
    assert (info.scores, result.names) == ({}, ["jerlov-3", "mine"])
    assert result.notes == ["mine was trained on 1 of these pictures, which flatters it."]
