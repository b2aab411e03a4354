"""Training tiles: turned and scaled crops of prepared pictures, alone or four to a mosaic, with animals pasted in."""

from dataclasses import dataclass, field
from itertools import pairwise, product
from typing import TypeVar

import cv2
import numpy as np

from edge.detect.detections import box_areas, box_overlaps
from edge.media.letterbox import PAD_LEVEL, size_of
from trainer.data import photometric
from trainer.data.paste import DECOY, Cutouts, blend_cutout, pose_cutout
from trainer.data.prepare import PreparedCache
from trainer.data.samples import Label, Sample

_MOSAIC_SHARE = 0.2
_LEAST_MOSAIC_PX = 256
_OVERHANG_PX = 14
"""A crop shows about as much padding as the boat's letterbox does."""
_AIMED_SHARE = 0.7
_LEAST_SHOWN = 0.35
_UPRIGHT_SHARE = 0.35
"""A tilted camera does have an upright."""
_FREE_ROTATION_SHARE = 0.15
"""For pictures with bare boxes, which fit less well once turned. Outlines can take any angle."""
_ANGLES_RAD = np.linspace(0, 2 * np.pi, 16, endpoint=False)
_ON_A_CIRCLE = np.column_stack([np.cos(_ANGLES_RAD), np.sin(_ANGLES_RAD)])
_IN_A_BOX = np.sign(_ON_A_CIRCLE) * np.abs(_ON_A_CIRCLE) ** 0.85
"""An animal seldom reaches its box's corners, so turning those would swell the box."""


@dataclass(frozen=True)
class TileSource:
    """A group of pictures that training tiles are cropped from, with its augmentation settings."""

    name: str
    samples: list[Sample]
    weight: float = 1.0
    """How often it is drawn from, against the other sources."""
    scales: tuple[float, float] = (0.7, 1.4)
    waters: int = 2
    """How many other waters and lamps each picture is also seen in."""
    pastes: float = 0.7
    """The mean number of cut-outs tried on a crop of 192 pixels a side."""
    cutouts: list[Cutouts] = field(default_factory=list)
    """In place of the mix's."""


@dataclass(frozen=True)
class TileMix:
    """The pictures and cut-outs that training tiles are made of."""

    prepared: PreparedCache
    sources: list[TileSource]
    cutouts: list[Cutouts] = field(default_factory=list)


def draw_tile(mix: TileMix, size_px: tuple[int, int], rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return a random tile and its labels, as rows of class, certainty and xyxy in pixels."""
    cuts = [[0, side] for side in size_px]
    if min(size_px) >= _LEAST_MOSAIC_PX and rng.random() < _MOSAIC_SHARE:
        cuts = [[0, int(side * rng.uniform(0.35, 0.65)), side] for side in size_px]
    tile = np.empty((*size_px[::-1], 3), np.uint8)
    labels = []
    for (left, right), (top, bottom) in product(*map(pairwise, cuts)):
        source = weighted_choice(mix.sources, rng)
        crop, rows = _crop(mix.prepared, source, np.array([right - left, bottom - top]), rng)
        cutouts = source.cutouts or mix.cutouts
        count = rng.poisson(source.pastes * np.sqrt(crop[..., 0].size) / 192) if cutouts else 0
        for size in np.sort(rng.random(count) ** 0.7)[::-1]:  # the largest first, or it would find no room
            pasted = _paste(mix.prepared, weighted_choice(cutouts, rng), crop, size, rows[:, 2:], rng)
            rows = np.vstack([rows, pasted])
        tile[top:bottom, left:right] = photometric.tint(crop, rng)
        labels.append(rows[rows[:, 0] != DECOY] + np.array([0, 0, left, top, left, top]))
    return photometric.degrade(tile, rng), np.vstack(labels)


_Weighted = TypeVar("_Weighted", TileSource, Cutouts)


def weighted_choice(options: list[_Weighted], rng: np.random.Generator) -> _Weighted:
    weights = np.array([option.weight for option in options])
    return options[rng.choice(len(options), p=weights / weights.sum())]


def random_rotation(any_angle: bool, rng: np.random.Generator) -> np.ndarray:
    """Return the matrix of a random mirror, slight stretch and rotation."""
    angle = rng.uniform(0, 2 * np.pi) if any_angle else rng.integers(4) * np.pi / 2
    if rng.random() < _UPRIGHT_SHARE:
        angle = 0
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    return rotation * rng.uniform(0.9, 1.1, 2) * [rng.choice([-1, 1]), 1]


def _rim(label: Label) -> np.ndarray:
    """Points round the animal, which span exactly its box."""
    points = np.vstack(label.outline) if label.outline else _IN_A_BOX
    low, high = np.reshape(label.xyxy, (2, 2))
    return low + (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-9) * (high - low)


def _crop(
    prepared: PreparedCache, source: TileSource, size_px: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    sample = source.samples[rng.integers(len(source.samples))]
    water = int(rng.integers(source.waters + 1)) if rng.random() < 0.5 else 0
    picture = prepared.picture(sample.path, water)
    rims = [_rim(label) * size_of(picture) for label in sample.labels]

    any_angle = all(label.outline for label in sample.labels) or rng.random() < _FREE_ROTATION_SHARE
    scale = np.exp(rng.uniform(*np.log(source.scales)))
    aim = rng.uniform(0.1, 0.9, 2) * size_of(picture)
    aim_in_crop = size_px / 2
    if rims and rng.random() < _AIMED_SHARE:
        rim = rims[rng.integers(len(rims))]
        aim = (rim.min(axis=0) + rim.max(axis=0)) / 2
        aim_in_crop = rng.uniform(0.15, 0.85, 2) * size_px
        scale = min(scale, 1.1 * size_px.max() / np.ptp(rim, axis=0).max())
    elif rng.random() < _AIMED_SHARE:
        aim = _salient_point(picture, rng)
        aim_in_crop = rng.uniform(0.15, 0.85, 2) * size_px
    linear = scale * random_rotation(any_angle, rng)
    # Keep the crop within the picture, as far as it fits.
    reach = np.abs(np.linalg.inv(linear)) @ (size_px / 2 - _OVERHANG_PX)
    low, high = np.sort([reach, size_of(picture) - reach], 0)
    centre = np.clip(aim + np.linalg.solve(linear, size_px / 2 - aim_in_crop), low, high)
    shift = size_px / 2 - linear @ centre
    if scale < 0.6:
        picture = cv2.blur(picture, (3, 3))  # else shrinking leaves jagged edges
    # OpenCV puts a pixel's centre on whole numbers, where boxes put its corner.
    matrix = np.column_stack([linear, shift + linear @ [0.5, 0.5] - 0.5])
    crop = cv2.warpAffine(picture, matrix, size_px.tolist(), borderValue=[PAD_LEVEL] * 3)

    moved = [rim @ linear.T + shift for rim in rims]
    rows = [
        [label.class_id, label.certainty, *rim.min(axis=0), *rim.max(axis=0)]
        for label, rim in zip(sample.labels, moved, strict=True)
    ]
    return crop, _visible_rows(np.reshape(rows, (-1, 6)), size_px)


def _salient_point(bgr: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Likely on something that stands out. False alarms are made there, and not in open water."""
    coarse = cv2.resize(bgr[::4, ::4], (20, 12), interpolation=cv2.INTER_AREA)
    odds = np.square(cv2.absdiff(coarse, cv2.medianBlur(coarse, 5)).sum(axis=2) + 1.0).ravel()
    row, column = divmod(rng.choice(len(odds), p=odds / odds.sum()), 20)
    return (np.array([column, row]) + 0.5) / (20, 12) * size_of(bgr)


def _visible_rows(rows: np.ndarray, size_px: np.ndarray) -> np.ndarray:
    cut = rows[:, 2:].clip(0, np.tile(size_px, 2))
    kept = box_areas(cut) >= np.maximum(_LEAST_SHOWN * box_areas(rows[:, 2:]), 16)
    return np.hstack([rows[:, :2], cut])[kept]


def _paste(
    prepared: PreparedCache,
    cutouts: Cutouts,
    crop: np.ndarray,
    size: float,
    taken_xyxy: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """The row of one pasted cut-out, or no row where it found no room. `size` runs from 0 to 1 over its range."""
    size_px = np.array(size_of(crop))
    item = cutouts.items[int(rng.integers(len(cutouts.items)))]
    bgra = item.bgra(prepared)
    least_px, most_px = cutouts.sides_px or np.multiply(max(bgra.shape), (0.7, 1.4))
    most_px = min(most_px, 1.1 * size_px.max())
    # Large tiles are the only ones with room for large animals, so they leave the small to others.
    least_px = min(max(least_px, most_px / 5), most_px)
    sprite = pose_cutout(bgra, least_px * (most_px / least_px) ** size, random_rotation(True, rng))
    if cutouts.cast:
        sprite[..., :3] *= np.exp(rng.normal(0, cutouts.cast, 3))
    for _ in range(4):
        overhang_px = np.multiply(size_of(sprite), rng.choice([0.05, 0.45], p=[0.7, 0.3]))
        corner_px = (rng.random(2) * (size_px - size_of(sprite) + 2 * overhang_px) - overhang_px).astype(int)
        row = _visible_rows(np.array([[item.class_id, 1, *corner_px, *(corner_px + size_of(sprite))]], float), size_px)
        if not len(row):
            continue
        shared = box_overlaps(row[:, 2:], taken_xyxy)
        if (shared <= 0.2 * np.minimum(box_areas(taken_xyxy), box_areas(row[:, 2:]))).all():
            return row if blend_cutout(crop, sprite, corner_px, rng, cutouts.reliefs) else row[:0]
    return np.empty((0, 6))
