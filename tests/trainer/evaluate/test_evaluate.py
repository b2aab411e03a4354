import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scipy.special import expit

from crabcore.errors import CrabmapError
from crabcore.intervals import Interval
from edge.detect.backends.onnx_runtime import OnnxRuntimeBackend
from edge.detect.detections import Detections
from edge.detect.detector import Detector
from edge.detect.model_file import load_model
from tests.support.cli import refused, run
from tests.support.datasets import as_yolo, export_model, shots, write
from trainer.data.dataset import read_dataset
from trainer.data.samples import Label, Sample
from trainer.evaluate.evaluation import evaluate
from trainer.evaluate.intervals import bootstrap_weights, percentile_interval, verdict
from trainer.evaluate.matching import FALSE, LEAST_CONFIDENCE, MatchedPicture, as_on_the_boat, match, match_all
from trainer.evaluate.scores import DetectionMetrics
from trainer.nets.backend import TorchBackend
from trainer.nets.export import load_network


def pycocotools_aps(pairs):
    """AP50-95 and AP50, from each sample with its detections."""
    truths, results = [], []
    for image_id, (sample, found) in enumerate(pairs):
        for crowd, labels in enumerate((sample.labels, sample.crowds)):
            for label in labels:
                box = {"bbox": xywh(label.xyxy), "area": 99, "iscrowd": crowd, "id": len(truths) + 1}
                truths.append({"image_id": image_id, "category_id": label.class_id} | box)
        results += [
            {"image_id": image_id, "category_id": class_id, "bbox": xywh(xyxy), "score": score}
            for xyxy, score, class_id in zip(found.xyxy, found.scores, found.class_ids, strict=True)
        ]
    coco = COCO()
    images, categories = ([{"id": number} for number in range(count)] for count in (len(pairs), 3))
    coco.dataset = {"info": {}, "images": images, "categories": categories, "annotations": truths}
    coco.createIndex()
    peer = COCOeval(coco, coco.loadRes(results), "bbox")
    peer.evaluate(), peer.accumulate(), peer.summarize()
    return tuple(peer.stats[:2])


def xywh(xyxy):
    return [1000 * value for value in (*xyxy[:2], xyxy[2] - xyxy[0], xyxy[3] - xyxy[1])]


def random_pair(rng, domain="", error=0.02, strays=2):
    def boxes(count):
        corners = rng.uniform(0, 0.6, (count, 2))
        return np.hstack([corners, corners + rng.uniform(0.15, 0.4, (count, 2))])

    true = boxes(rng.integers(5))
    classes = rng.integers(2, size=len(true))
    xyxy = np.vstack([rng.normal(true, error), rng.normal(true, 2 * error), boxes(strays)])
    scores = (rng.random(len(xyxy)) * np.repeat([1, 0.6, 0.7], [len(true), len(true), strays])).round(2)  # with ties
    labels = [Label(int(class_id), tuple(box)) for class_id, box in zip(classes, true, strict=True)]
    crowds = [Label(0, (0, 0, 0.6, 0.6))] * int(rng.random() < 0.2)
    found = Detections(xyxy, scores, np.concatenate([classes, classes, rng.integers(3, size=strays)]))
    return Sample(Path(), labels, domain, crowds=crowds), found


@pytest.mark.parametrize(("seed", "strays"), [(0, 0), (1, 2), (2, 5), (3, 400)])
def test_ap_agrees_with_pycocotools(seed, strays):
    rng = np.random.default_rng(seed)
    pairs = [random_pair(rng, strays=strays) for _ in range(30)]
    figures = DetectionMetrics([match(*pair) for pair in pairs]).figures(0.5)
    assert (figures["ap50_95"], figures["ap50"]) == pytest.approx(pycocotools_aps(pairs), abs=1e-6)
    assert 0.05 < figures["ap50"] < 0.99


def test_figures_by_hand():
    here, there = (0, 0, 0.2, 0.2), (0.5, 0.5, 0.7, 0.7)
    found = Detections(np.array([here, here, there]), np.array([0.9, 0.7, 0.2]), np.zeros(3, int))
    boxed, empty = Sample(Path(), [Label(0, here), Label(0, there)], "a"), Sample(Path(), [], "b")
    pool = DetectionMetrics(
        [match(boxed, found), match(empty, found[np.array([1])]), match(empty, found[np.array([2])])]
    )
    expected = {
        "precision": 1 / 3,
        "recall": 1 / 2,
        "detection_rate": 3 / 2,
        "mean_confidence": 2.3 / 3,
        "empty_boxed": 1 / 2,
    }
    assert {name: pool.figures(0.5)[name] for name in expected} == pytest.approx(expected)
    assert pool.curve().threshold() == pytest.approx(0.8, abs=0.002)


def test_a_weight_is_a_repeated_video():
    rng = np.random.default_rng(0)
    a, b, c = ([match(*random_pair(rng, domain)) for _ in range(8)] for domain in "abc")
    resampled = DetectionMetrics(a + b + c).resampled_figures(np.array([[2, 0, 1]]), 0.3)
    assert {name: values[0] for name, values in resampled.items()} == pytest.approx(
        DetectionMetrics(a + a + c).figures(0.3), abs=0.02
    )


def test_resampled_ap_agrees_with_pycocotools_on_the_videos_drawn():
    rng = np.random.default_rng(0)
    videos = []
    for domain in "abcde":
        pairs = [random_pair(rng, domain) for _ in range(4)]
        # Tied scores would make AP depend on the order of the copies.
        videos.append([(sample, replace(found, scores=rng.random(len(found)))) for sample, found in pairs])
    weights = bootstrap_weights(len(videos), 300)
    metrics = DetectionMetrics([match(*pair) for video in videos for pair in video])
    figures = metrics.resampled_figures(weights, 0.5)
    for row in (0, 1, 2, 249, 250, 300):
        drawn = [pair for video, count in zip(videos, weights[row], strict=True) for pair in video * int(count)]
        assert (figures["ap50_95"][row], figures["ap50"][row]) == pytest.approx(pycocotools_aps(drawn), abs=1e-6)


def test_intervals_cover_the_truth_though_frames_are_alike(full, figure):
    def videos(rng, count):
        """Each shows the same scene five times, and has a difficulty of its own."""
        return [match(*random_pair(rng, str(video), rng.uniform(0.005, 0.06))) for video in range(count)] * 5

    truth, covered = DetectionMetrics(videos(np.random.default_rng(999), 1500)).figures(0.3)["recall"], []
    for seed in range(200 if full else 10):
        pool = DetectionMetrics(videos(np.random.default_rng(seed), 20))
        recall = percentile_interval(pool.resampled_figures(bootstrap_weights(20), 0.3)["recall"])
        covered.append(recall.low <= truth <= recall.high)
    figure(f"{np.mean(covered):.0%} of {len(covered)} intervals over 20 videos cover the true recall")
    assert np.mean(covered) >= (0.88 if full else 0.8)


@pytest.mark.parametrize(
    ("gap", "videos", "words"),
    [
        ((0.1, 0.02, 0.2), 9, "A is better, by 0.100 (0.020 to 0.200)"),
        ((-0.1, -0.2, -0.02), 9, "B is better, by 0.100 (0.020 to 0.200)"),
        ((0.1, -0.02, 0.2), 9, "No difference shown"),
        ((0.1, 0.02, 0.2), 5, "A leads by 0.100 (0.020 to 0.200) AP50, but 5 labelled videos are too few"),
        ((-0.1, -0.2, -0.05), 5, "B is better"),
        ((0.1, 0.02, 0.2), 3, "to be sure"),
        ((0.1, np.nan, np.nan), 1, "to be sure"),
    ],
)
def test_the_verdict(gap, videos, words):
    assert words in verdict(Interval(*gap), videos)


def guessed_video(rng, name, crabs, log_odds):
    """One model's matches in one video, with about three false boxes for ten crabs."""
    hits = rng.binomial(crabs, expit(log_odds))
    strays = rng.poisson(0.3 * crabs)
    scores = np.append(rng.beta(4, 2, hits), rng.beta(2, 4, strays))
    found = Detections(np.zeros((len(scores), 4)), scores, np.zeros(len(scores), int))
    claims = np.append(np.arange(hits), np.full(strays, FALSE))
    return MatchedPicture(Sample(Path(), [Label(0, (0, 0, 1, 1))] * crabs, name), found, claims[None])


@pytest.mark.parametrize("videos", [5, 8, 10, 20])
def test_one_of_two_equal_models_is_seldom_called_better(videos, full, figure):
    """Videos differ in their number of crabs and in how hard they are, and each model has its own luck in each."""
    if videos > 5 and not full:
        pytest.skip("only in scripts/verify")
    rng = np.random.default_rng([videos, 1])
    weights = bootstrap_weights(videos, 400 if full else 100)
    excludes_zero = []
    called_better = []
    for _ in range(1000 if full else 200):
        crabs = np.maximum(1, (20 * rng.lognormal(0, 0.8, videos)).astype(int))
        log_odds = rng.normal(0.7, 0.8, videos)
        aps = []
        for _ in "AB":
            matched = [guessed_video(rng, f"{n:03}", crabs[n], rng.normal(log_odds[n], 0.4)) for n in range(videos)]
            aps.append(DetectionMetrics(matched).resampled_ap(weights))
        difference = percentile_interval(aps[0] - aps[1])
        excludes_zero.append(not difference.low <= 0 <= difference.high)
        called_better.append("is better" in verdict(difference, videos))
    figure(
        f"in {len(called_better)} comparisons on {videos} videos, the interval excludes zero in "
        f"{np.mean(excludes_zero):.1%}, and a model is called better in {np.mean(called_better):.1%}"
    )
    assert np.mean(called_better) <= 0.1


def test_the_model_file_scores_as_the_network_did_before_it_was_rounded(trained, shapes):
    model = load_model(trained.path)
    net = load_network(model)
    net.load_state_dict(torch.load(trained.path.with_name("checkpoint.pt"))["parts"][2])
    file, network = (
        DetectionMetrics(
            match_all(read_dataset(shapes).samples("val"), as_on_the_boat(Detector(model, LEAST_CONFIDENCE, backend)))
        )
        for backend in (OnnxRuntimeBackend(model.detector), TorchBackend(net))
    )
    assert 0.5 < file.ap() == pytest.approx(network.ap(), abs=0.005)
    assert file.ap(range(10)) == pytest.approx(network.ap(range(10)), abs=0.005)


def test_two_models_in_a_browser(trained, shapes, tmp_path, browser):
    good, folder = load_model(trained.path), shutil.copytree(shapes, tmp_path / "set")
    swapped = good.info.model_copy(update={"classes": good.info.classes[::-1]})
    export_model(load_network(good), swapped, tmp_path / "swapped.onnx")
    write(folder / "domains.csv", "file,domain\npond12_frame000.png,<b>蟹</b>")
    models = "--model", tmp_path / "swapped.onnx", "--model", trained.path
    said = run("evaluate", folder, *models, "--out", tmp_path / "r.html", "--json", tmp_path / "r.json")
    bad, own = json.loads((tmp_path / "r.json").read_text())["models"]
    assert "B is better" in said
    assert bad["pooled"]["ap50"]["high"] < 0.5 < 0.8 < own["classes"]["disc"]["ap50"]["value"]

    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.goto((tmp_path / "r.html").as_uri())
    assert page.inner_text("h1").startswith("B is better")
    assert "<b>蟹</b>" in page.inner_text("#videos")
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") >= 2 + 24
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_what_a_model_was_trained_on_is_not_scored(trained, tmp_path):
    model, made = load_model(trained.path), shots(videos=13, val_videos=5, classes=2)
    result = evaluate([as_yolo(tmp_path / "all", made, split=False)], [model])
    assert {sample.domain for sample in result.samples} == {f"pond{video}" for video in range(8, 13)}
    assert any("Left out" in note for note in result.notes)

    video = model.info.trained_on["seen"]["videos"][0]
    own = [shot for shot in made if shot.stem.startswith(f"{video}_")]
    with pytest.raises(CrabmapError, match="trained on every one"):
        evaluate([as_yolo(tmp_path / "own", own, split=False)], [model])
    others = as_yolo(tmp_path / "others", [replace(shot, bgr=shot.bgr // 2 * 2) for shot in own], split=False)
    assert any("other frames of these videos" in note for note in evaluate([others], [model]).notes)


def test_refusals(shapes, tmp_path):
    assert "finds crab, but the boxes are of box, disc" in refused("evaluate", shapes)
    assert "no test split" in refused("evaluate", shapes, "--split", "test")
    assert "not an evaluation" in refused("evaluate", shapes, "--json", write(tmp_path / "labels.json", "{}"))
