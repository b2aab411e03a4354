from dataclasses import replace

import cv2
import numpy as np
import pytest

from edge.enhance import Enhancement
from edge.media.images import write_image
from tests.support.cli import run
from tests.support.datasets import SIZE_PX, as_yolo, shots, write
from trainer.data import photometric
from trainer.data.anchors import best_possible_recall, kmeans_anchors, mean_iou
from trainer.data.augment import TileMix, TileSource, draw_tile
from trainer.data.dataset import read_dataset
from trainer.data.paste import DECOY, Cutouts, masked_cutouts
from trainer.data.prepare import PreparedCache


@pytest.fixture
def triangle(tmp_path, monkeypatch):
    """A green triangle with its mask, and a picture with nothing. Colours are left alone, to find it again."""
    monkeypatch.setattr(photometric, "tint", lambda bgr, rng: bgr)
    monkeypatch.setattr(photometric, "degrade", lambda bgr, rng: bgr)
    mask = cv2.fillPoly(np.zeros(SIZE_PX[::-1], np.uint8), [np.array([[60, 40], [119, 50], [80, 89]])], 3)
    write_image(tmp_path / "masks" / "a.png", mask)
    write_image(tmp_path / "images" / "a.png", np.where(mask[..., None], [0, 255, 0], 114).astype(np.uint8))
    write_image(tmp_path / "images" / "b.png", np.full((*SIZE_PX[::-1], 3), 114, np.uint8))
    write(tmp_path / "labels" / "a.txt", f"0 {90 / 192} {65 / 128} {60 / 192} {50 / 128}")
    return PreparedCache(Enhancement.named("none"), SIZE_PX, tmp_path / ".cache"), *read_dataset(tmp_path).samples("")


def assert_boxes_fit(mix, side_px, within_px):
    rng, shapes = np.random.default_rng(0), []
    for _ in range(150):
        tile, labels = draw_tile(mix, (side_px, side_px), rng)
        green = tile[..., 1].astype(int) - tile[..., 2]
        x, y, width, height = cv2.boundingRect((green > green.max() / 2).astype(np.uint8))
        if len(labels) == 1 and width * height < 110**2 and 0 < labels[0, 2:].min() < labels[0, 2:].max() < side_px:
            shapes.append(np.abs(labels[0, 2:] - [x, y, x + width, y + height]).max())
    assert len(shapes) > 20
    assert np.percentile(shapes, 90) < within_px


@pytest.mark.parametrize("side_px", [128, 256])
def test_a_box_stays_tight_through_any_turn(triangle, side_px):
    prepared, boxed, _ = triangle
    assert_boxes_fit(TileMix(prepared, [TileSource("", [boxed], waters=0)]), side_px, 3)


def test_a_pasted_animal_gets_its_box_and_a_decoy_none(triangle):
    prepared, boxed, empty = triangle
    sources, (cutout,) = [TileSource("", [empty], waters=0)], masked_cutouts([boxed])
    assert_boxes_fit(TileMix(prepared, sources, [Cutouts("", [cutout])]), 192, 6)
    decoys = TileMix(prepared, sources, [Cutouts("", [replace(cutout, label=replace(cutout.label, class_id=DECOY))])])
    tiles = [draw_tile(decoys, (192, 192), np.random.default_rng(seed)) for seed in range(20)]
    assert any(tile.std() > 1 for tile, _ in tiles)
    assert not any(len(labels) for _, labels in tiles)


def test_a_prepared_picture_is_the_same_from_the_cache_and_survives_damage_to_it(triangle):
    prepared, boxed, _ = triangle
    first = prepared.picture(boxed.path, water=1)
    assert np.array_equal(first, prepared.picture(boxed.path, water=1))
    next(prepared.cache.iterdir()).write_bytes(b"")
    assert np.array_equal(first, prepared.picture(boxed.path, water=1))
    assert np.abs(first.astype(int) - prepared.picture(boxed.path)).mean() > 5


def test_anchors_find_the_sizes_that_are_there():
    sizes_px = np.array([[10 * 1.5**n, 14 * 1.5**n] for n in range(9)])
    noisy_px = np.repeat(sizes_px, 50, axis=0) * np.random.default_rng(0).lognormal(0, 0.03, (450, 2))
    assert kmeans_anchors(noisy_px) == pytest.approx(sizes_px, rel=0.03)


def test_anchor_fit_by_hand():
    sizes_px, anchors_px = np.array([[10.0, 10], [20, 10], [40, 10]]), np.array([[10.0, 10], [500, 500]])
    assert mean_iou(sizes_px, anchors_px) == pytest.approx((1 + 1 / 2 + 1 / 4) / 3)
    assert best_possible_recall(sizes_px, anchors_px) == pytest.approx(2 / 3)


def test_the_anchors_command(tmp_path):
    said = run("anchors", as_yolo(tmp_path / "set", shots(videos=12)), "--out", tmp_path / "plot.png")
    ious = {line.split()[0]: float(line.split()[1]) for line in said.splitlines()[1:4]}
    assert min(ious["K-means++"], ious["K-means"]) > 0.85 > ious["COCO"]
    assert cv2.imread(str(tmp_path / "plot.png")).std() > 5
