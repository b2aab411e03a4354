"""Fitting a verifier's last layer as part of `train`."""

import cv2
import numpy as np
import pytest

from crabcore.progress import silent
from edge.detect.detector import Detector
from edge.detect.last_layer import LastLayer
from edge.detect.model_file import load_model
from tests.support.cli import run
from tests.support.two_stages import SquareFinder, colour_model
from trainer.data.samples import Label, Sample
from trainer.evaluate.evaluation import evaluate
from trainer.nets.export import load_network
from trainer.train import verify
from trainer.train.verify import sure_thresholds, with_verifier

BLANK = LastLayer(weights=[0, 0, 0])


def squares(folder, count, wrong_bgr):
    """Each picture has a red square, which is labelled, below one that is not."""
    samples = []
    for index in range(count):
        bgr = np.full((360, 640, 3), 90, np.uint8)
        bgr[36:72, 64:128], bgr[180:216, 320:384] = wrong_bgr, (40, 40, 255)
        cv2.imwrite(str(path := folder / f"{index}.png"), bgr)
        samples.append(Sample(path, [Label(0, (0.5, 0.5, 0.6, 0.6))], f"video{index}"))
    return samples


@pytest.mark.parametrize(("wrong_bgr", "helps"), [((255, 255, 255), True), ((40, 40, 255), False)])
def test_a_verifier_is_kept_only_if_it_helps(tmp_path, monkeypatch, wrong_bgr, helps):
    monkeypatch.setattr(verify, "Detector", lambda *args: Detector(*args, backend=SquareFinder()))
    donor, samples = colour_model(layers=[BLANK]), squares(tmp_path, 8, wrong_bgr)
    result = with_verifier(donor.revised(verifier=None, threshold=0.4), donor, samples[:4], samples[4:], 99, silent)
    assert bool(result) == helps
    if result:
        assert (result[1].ap(), result[0].info.verifier.likely_score) == (1, 0.4)


def test_nothing_is_beyond_doubt_without_the_evidence():
    scores = np.linspace(1, 0, 300)
    assert sure_thresholds(scores[:40], np.ones(40, bool))["sure_probability"] == 0
    assert sure_thresholds(scores, np.arange(300) % 10 > 0)["sure_probability"] == 0
    assert sure_thresholds(scores, scores > 0.7) == pytest.approx({"sure_score": 0.702, "sure_probability": 0.989})


def test_train_refits_the_verifier_of_its_init_and_evaluate_uses_both_stages(shapes, trained, tmp_path):
    knows = [LastLayer(weights=[0, 1, 0]), LastLayer(weights=[1, -1, 0])]
    (init := tmp_path / "init.onnx").write_bytes(colour_model(load_model(trained.path), layers=knows).content)
    options = "--init", init, "--steps", 2, "--batch", 4, "--learning-rate", 1e-5
    run("train", shapes, *options, "--out", tmp_path / "run")
    model = load_model(tmp_path / "run" / "model.onnx")
    assert model.verifier.content == load_model(init).verifier.content
    assert all(
        new.weights != old.weights and new.box_weights
        for new, old in zip(model.info.verifier.layers, knows, strict=True)
    )
    assert load_network(model).architecture == model.info.architecture

    refusing = model.info.verifier.model_copy(update={"layers": [LastLayer(weights=[0, 0, 0], bias=-99)] * 2})
    results = evaluate([shapes], [model, model.revised(verifier=refusing)]).results
    assert results[0].pooled["ap50"].estimate > 0.9
    assert results[1].pooled["recall"].estimate == 0

    run("train", shapes, *options, "--no-verifier", "--out", tmp_path / "plain")
    assert load_model(tmp_path / "plain" / "model.onnx").verifier is None
