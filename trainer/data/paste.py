"""Copy-paste: animals cut out by their masks, and laid on another bottom in its light."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edge.detect.detections import box_overlaps
from edge.media.letterbox import size_of
from trainer.data.prepare import PreparedCache
from trainer.data.samples import Label, Sample, clear_of_edge

DECOY = -1
"""The class of a cut-out that gets no box. Without decoys, a network learns to find whatever was pasted."""
_LEAST_CONTRAST_LEVELS = 11
_LEAST_SIDE_PX = 24


@dataclass(frozen=True)
class MaskedCutout:
    """An animal that is cut out of a labelled picture by its mask."""

    path: Path
    label: Label

    @property
    def class_id(self) -> int:
        return self.label.class_id

    def bgra(self, prepared: PreparedCache) -> np.ndarray:
        return cut_out(prepared.picture(self.path), self.label)


@dataclass(frozen=True)
class FileCutout:
    """A cut-out that is kept as a PNG with transparency."""

    path: Path
    class_id: int

    def bgra(self, prepared: PreparedCache) -> np.ndarray:
        return np.asarray(cv2.imread(str(self.path), cv2.IMREAD_UNCHANGED))


@dataclass(frozen=True)
class Cutouts:
    """A group of cut-outs, with the settings for pasting them."""

    name: str
    items: Sequence[MaskedCutout | FileCutout]
    weight: float = 1.0
    sides_px: tuple[float, float] | None = None
    """The range of a pasted animal's longer side. By default it stays near its own size."""
    cast: float = 0.0
    """The deviation of a random gain on each channel, in logs."""
    reliefs: tuple[float, float] = (0.9, 1.8)
    """The range of the gain on its own contrast."""


def cut_out(bgr: np.ndarray, label: Label) -> np.ndarray:
    alpha = np.zeros(bgr.shape[:2], np.uint8)
    cv2.fillPoly(alpha, [np.round(ring * size_of(bgr) - 0.5).astype(np.int32) for ring in label.outline], [255])
    left, top, width, height = cv2.boundingRect(alpha)
    rows = slice(top, top + max(height, 1))
    columns = slice(left, left + max(width, 1))
    return np.dstack([bgr[rows, columns], alpha[rows, columns]])


def masked_cutouts(samples: list[Sample]) -> list[MaskedCutout]:
    """Every animal that has a mask and is not cut by the picture's edge."""
    return [
        MaskedCutout(sample.path, label)
        for sample in samples
        for label in sample.labels
        if label.outline and clear_of_edge(label.xyxy)
    ]


def decoy_patches(samples: list[Sample], count: int, rng: np.random.Generator) -> list[MaskedCutout]:
    """Ragged patches of bottom, from beside the labelled animals."""
    patches = []
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    for index in rng.integers(len(samples), size=count):
        radii = 1 + sum(rng.uniform(0, 0.5 / k) * np.sin(k * angles + rng.uniform(0, 7)) for k in (2, 3, 4, 7))
        ring = np.column_stack([0.6 * np.cos(angles), np.sin(angles)]) * np.reshape(radii, (-1, 1))
        ring = (ring * rng.uniform(0.06, 0.22) + rng.uniform(0.2, 0.8, 2)).clip(0, 1)
        left, top = ring.min(axis=0)
        right, bottom = ring.max(axis=0)
        boxes = samples[index].xyxy
        if not box_overlaps(np.array([[left, top, right, bottom]]), boxes).any():
            patches.append(MaskedCutout(samples[index].path, Label(DECOY, (left, top, right, bottom), [ring])))
    return patches


def pose_cutout(bgra: np.ndarray, side_px: float, linear: np.ndarray) -> np.ndarray:
    """Scale a cut-out, transform it by `linear` and trim it. It is float32, with premultiplied alpha from 0 to 1."""
    solid = cv2.cvtColor(np.ascontiguousarray(bgra), cv2.COLOR_RGBA2mRGBA)  # else a soft edge would be a bright rim
    scale = max(side_px, _LEAST_SIDE_PX) / max(bgra.shape[:2])
    while scale < 0.55 and min(solid.shape[:2]) > 4:
        solid = cv2.pyrDown(solid)
        scale = scale * 2
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * size_of(solid) @ (scale * linear).T
    matrix = np.column_stack([scale * linear, 2 - corners.min(axis=0)])
    warped = cv2.warpAffine(solid, matrix, (np.ptp(corners, axis=0) + 5).astype(int).tolist())
    left, top, width, height = cv2.boundingRect((warped[..., 3] > 64).astype(np.uint8))
    return warped[top : top + max(height, 1), left : left + max(width, 1)] * np.float32(1 / 255)


def blend_cutout(
    tile: np.ndarray,
    sprite: np.ndarray,
    corner_px: np.ndarray,
    rng: np.random.Generator,
    reliefs: tuple[float, float] = Cutouts.reliefs,
) -> bool:
    """Blend a posed cut-out into the tile, unless nobody could see it there. Returns whether it did."""
    margin_px = 3 + max(sprite.shape) // 14
    sprite = cv2.copyMakeBorder(sprite, *(margin_px,) * 4, cv2.BORDER_CONSTANT, value=[0] * 4)
    origin = corner_px - margin_px
    left, top = np.maximum(origin, 0)
    right, bottom = np.minimum(origin + size_of(sprite), size_of(tile))
    region = tile[top:bottom, left:right]
    sprite = sprite[top - origin[1] : bottom - origin[1], left - origin[0] : right - origin[0]]
    *own_bgr, cover = cv2.mean(sprite)
    if cover < 0.02:
        return False

    ground = np.array(cv2.mean(region)[:3]) + 4
    gains = (ground / ground.mean()) ** rng.uniform(0, 1)
    gains *= min(ground.mean() * np.exp(rng.uniform(-0.8, 0.85)), 235) / (np.mean(own_bgr) / cover + 0.01)
    saturation = rng.uniform(0.4, 1.4)
    veil = 0.45 * rng.random() ** 2
    relief = rng.uniform(*reliefs)
    relight = np.eye(4)
    relight[:3, :3] = (saturation * np.eye(3) + (1 - saturation) / 3) * gains[:, None] * (1 - veil)
    relight[:3, 3] = veil * ground + (1 - relief) * relight[:3, :3] @ own_bgr / cover
    relight[:3, :3] *= relief
    blur_px = rng.uniform(0.4, 1.0 + margin_px / 12)
    *colours, alpha = cv2.split(cv2.GaussianBlur(cv2.transform(sprite, relight), (0, 0), blur_px))

    shift = np.column_stack([np.eye(2), rng.uniform(-0.6, 0.6, 2) * margin_px])
    shadow = cv2.blur(cv2.warpAffine(alpha, shift, size_of(alpha)), (margin_px // 2 + 1,) * 2)
    through = (1 - alpha) * (1 - np.float32(rng.uniform(0, 0.75)) * shadow)
    change = cv2.merge(colours) + region * cv2.merge([through - 1] * 3)
    if rng.random() < 0.6:  # video codecs and `two-step` both keep detail in one channel and smear the colour
        green = cv2.merge([np.ascontiguousarray(change[..., 1])] * 3)
        change = green + cv2.blur(change - green, (int(rng.integers(3, 11)),) * 2)
    if cv2.norm(change, cv2.NORM_L1) / change.size / cover < _LEAST_CONTRAST_LEVELS:
        return False
    region[:] = cv2.add(region, change, dtype=cv2.CV_8U)
    return True
