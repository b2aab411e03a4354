"""Training tiles: scaled, flipped and tinted crops of prepared pictures, alone or four to a mosaic."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge.detect.detections import box_areas
from edge.detect.letterbox import PAD_LEVEL, size_of
from edge.media.images import read_image
from trainer.data.samples import Sample

_MOSAIC_SHARE = 0.3
_LEAST_MOSAIC_PX = 256
_OVERHANG_PX = 14
"""A crop shows about as much padding as the boat's letterbox does."""
_AIMED_SHARE = 0.7
_LEAST_SHOWN = 0.25


@dataclass(frozen=True)
class Source:
    name: str
    samples: list[Sample]
    weight: float = 1.0
    """How often it is drawn from, against the other sources."""
    scales: tuple[float, float] = (0.7, 1.3)
    until: float = 1.0
    """The share of the training after which it is left out, for data that only suits pre-training."""


def draw_tile(sources: list[Source], side_px: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A square picture and its labels, as rows of class and xyxy in pixels."""
    cuts = [[0, side_px], [0, side_px]]
    if side_px >= _LEAST_MOSAIC_PX and rng.random() < _MOSAIC_SHARE:
        cuts = [[0, int(side_px * rng.uniform(0.35, 0.65)), side_px] for _ in range(2)]
    weights = np.array([source.weight for source in sources])
    tile, labels = np.empty((side_px, side_px, 3), np.uint8), []
    for left, right in zip(cuts[0], cuts[0][1:], strict=False):
        for top, bottom in zip(cuts[1], cuts[1][1:], strict=False):
            source = sources[rng.choice(len(sources), p=weights / weights.sum())]
            tile[top:bottom, left:right], rows = _crop(source, np.array([right - left, bottom - top]), rng)
            labels.append(rows + np.array([0, left, top, left, top]))
    return tile, np.vstack(labels)


def _crop(source: Source, size_px: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    sample = source.samples[rng.integers(len(source.samples))]
    picture = read_image(sample.path)
    corners = sample.xyxy.reshape(-1, 2, 2) * size_of(picture)

    # A camera that looks down has no upright, so all eight flips and quarter turns are fair.
    scale = np.exp(rng.uniform(*np.log(source.scales))) * rng.uniform(0.92, 1.08, 2)
    linear = np.diag(scale * rng.choice([-1, 1], 2))[rng.permutation(2)]
    if len(corners) and rng.random() < _AIMED_SHARE:
        aim, lands = corners[rng.integers(len(corners))].mean(axis=0), rng.uniform(0.1, 0.9, 2) * size_px
    else:
        aim, lands = rng.uniform(0.15, 0.85, 2) * size_of(picture), size_px / 2
    low, high = np.sort([np.zeros(2), linear @ size_of(picture)], axis=0)
    shift = np.clip(lands - linear @ aim, *np.sort([size_px - high - _OVERHANG_PX, _OVERHANG_PX - low], axis=0))
    # OpenCV puts a pixel's centre on whole numbers, where boxes put its corner.
    matrix = np.column_stack([linear, shift + linear @ [0.5, 0.5] - 0.5])
    crop = _tint(cv2.warpAffine(picture, matrix, size_px.tolist(), borderValue=[PAD_LEVEL] * 3), rng)

    whole = np.sort(corners @ linear.T + shift, axis=1).reshape(-1, 4)
    cut = whole.clip(0, np.tile(size_px, 2))
    kept = box_areas(cut) >= np.maximum(_LEAST_SHOWN * box_areas(whole), 16)
    return crop, np.column_stack([sample.class_ids, cut])[kept]


def _tint(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    saturation = rng.uniform(0.6, 1.3)
    mix = (saturation * np.eye(3) + (1 - saturation) / 3) * rng.uniform(0.9, 1.1, (3, 1)) * rng.uniform(0.75, 1.2)
    return cv2.transform(picture, np.column_stack([mix, np.full(3, rng.uniform(-15, 15))]))
