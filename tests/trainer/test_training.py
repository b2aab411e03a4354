from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from faster_coco_eval import COCO, COCOeval_faster

from crabcore.errors import CrabmapError
from edge.detect.detector import Detector
from edge.detect.model_file import load_model
from edge.enhance import Enhancement
from edge.media.images import write_image
from trainer.data.anchors import kmeans_anchors
from trainer.data.augment import Source, draw_tile
from trainer.data.samples import read_yolo
from trainer.evaluate.scores import evaluate, match, pooled_curve
from trainer.nets.export import export_model
from trainer.starter import build_starter
from trainer.train.loop import Recipe, train
from trainer.train.loss import assign, iou_and_diou

TINY = Recipe(steps=6, phases=((1.0, 96, 8),), checkpoint_steps=2)


@pytest.fixture(scope="module")
def squares(tmp_path_factory):
    """A YOLO data set of white boxes on dark noise."""
    root, rng = tmp_path_factory.mktemp("squares"), np.random.default_rng(0)
    for split, count in (("train", 60), ("val", 20)):
        (root / "labels" / split).mkdir(parents=True)
        for index in range(count):
            picture = rng.integers(0, 40, (96, 96, 3), np.uint8)
            (x, y), (width, height) = rng.integers(4, 50, 2), rng.integers(20, 42, 2)
            picture[y : y + height, x : x + width] = 255
            write_image(root / "images" / split / f"{index}.png", picture)
            box = np.array([x + width / 2, y + height / 2, width, height]) / 96
            (root / "labels" / split / f"{index}.txt").write_text("0 {} {} {} {}\n".format(*box))
    return root


@pytest.mark.parametrize(
    ("other", "expected"),
    [([0, 0, 2, 2], (1, 1)), ([1, 1, 3, 3], (1 / 7, 1 / 7 - 2 / 18)), ([4, 0, 6, 2], (0, -16 / 40))],
)
def test_diou_by_hand(other, expected):
    iou, diou = iou_and_diou(torch.tensor([0.0, 0, 2, 2]), torch.tensor(other).float())
    assert (float(iou), float(diou)) == pytest.approx(expected, abs=1e-6)


def test_a_box_goes_to_its_cell_and_two_neighbours_on_anchors_of_its_size():
    anchors_px = torch.tensor([[4.0, 4], [20, 20], [90, 90]])
    _, anchors, cells = assign(torch.tensor([[7.0, 21, 27, 41]]), anchors_px, 8, torch.tensor([8, 8]))
    assert (anchors.tolist(), cells.tolist()) == ([1, 1, 1], [[2, 3], [1, 3], [2, 4]])


def test_anchors_find_the_sizes_that_are_there():
    sizes_px = np.array([[10 * 1.5**n, 14 * 1.5**n] for n in range(9)])
    noisy_px = np.repeat(sizes_px, 50, axis=0) * np.random.default_rng(0).lognormal(0, 0.03, (450, 2))
    assert kmeans_anchors(noisy_px) == pytest.approx(sizes_px, rel=0.03)


@pytest.mark.parametrize("side_px", [64, 256])
def test_labels_follow_their_pixels_through_augmentation(squares, side_px):
    sources, rng, checked = [Source("squares", read_yolo(squares, "train"))], np.random.default_rng(0), 0
    for _ in range(40):
        tile, labels = draw_tile(sources, side_px, rng)
        if len(labels) == 1:
            x, y, width, height = cv2.boundingRect((tile.max(axis=2) > 0.85 * tile.max()).astype(np.uint8))
            assert labels[0, 1:] == pytest.approx([x, y, x + width, y + height], abs=1.5)
            checked += 1
    assert checked > 20


def test_ap_agrees_with_coco():
    rng, truths, results, scores, hits = np.random.default_rng(0), [], [], [], []
    for image_id in range(30):
        true_xywh = rng.uniform(30, 90, (rng.integers(4), 4))
        xywh = np.vstack([rng.normal(true_xywh, 7), rng.normal(true_xywh, 7), rng.uniform(30, 90, (1, 4))])
        scores.append(np.sort(rng.random(len(xywh)))[::-1])
        hits.append(match(*(np.hstack([b[:, :2], b[:, :2] + b[:, 2:]]) for b in (xywh, true_xywh))))
        entry = {"image_id": image_id, "category_id": 1, "iscrowd": 0}
        truths += [entry | {"bbox": box, "area": box[2] * box[3]} for box in true_xywh.tolist()]
        results += [entry | {"bbox": box, "score": s} for box, s in zip(xywh.tolist(), scores[-1], strict=True)]
    annotations = [truth | {"id": number} for number, truth in enumerate(truths, 1)]
    coco = COCO({"images": [{"id": n} for n in range(30)], "categories": [{"id": 1}], "annotations": annotations})
    peer = COCOeval_faster(coco, coco.loadRes(results), "bbox")
    peer.run()
    ap = pooled_curve(np.concatenate(scores), np.concatenate(hits), len(truths)).ap()
    assert 0.3 < ap == pytest.approx(peer.stats[1], abs=1e-6)


def test_training_learns_and_the_exported_model_finds_unseen_boxes(squares, tmp_path, full, figure):
    recipe = replace(TINY, steps=600 if full else 200, checkpoint_steps=1000)
    net, _ = train([Source("squares", read_yolo(squares, "train"))], 1, recipe, tmp_path / "checkpoint.pt")
    changes = {"input_size_px": (96, 96), "enhancement": Enhancement.named("none")}
    export_model(net, load_model().info.model_copy(update=changes), tmp_path / "model.onnx")
    ap = evaluate(Detector(load_model(tmp_path / "model.onnx"), 0.01), read_yolo(squares, "val")).ap()
    figure(f"AP50 {ap:.2f} after {recipe.steps} steps")
    assert ap > 0.9


def test_an_interrupted_run_resumes_to_the_same_weights(squares, tmp_path):
    def interrupt(task, done):
        if done >= 0.5:
            raise KeyboardInterrupt

    sources = [Source("squares", read_yolo(squares, "train"))]
    whole, losses = train(sources, 1, TINY, tmp_path / "whole.pt")
    with pytest.raises(KeyboardInterrupt):
        train(sources, 1, TINY, tmp_path / "cut.pt", interrupt)
    steps = []
    resumed, resumed_losses = train(sources, 1, TINY, tmp_path / "cut.pt", lambda task, done: steps.append(done))
    assert (len(steps), resumed_losses) == (4, losses)
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)
    with pytest.raises(CrabmapError, match="another recipe"):
        train(sources, 1, replace(TINY, seed=1), tmp_path / "cut.pt")


def test_the_starters_recipe_runs_from_the_simulator_alone(tmp_path):
    info = load_model(build_starter([], 1, TINY, tmp_path)).info
    assert info.trained_on["pictures"] == {"pondsim": 30}
    assert "pondsim_set_aside_ap50" in info.scores
