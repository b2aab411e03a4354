"""The starter's cut-outs, made once and kept as files."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from crabcore.files import atomic_path, write_bytes
from crabcore.progress import Progress
from edge.detect.detections import box_iou
from edge.media.images import encode, read_image
from edge.media.letterbox import size_of
from trainer.data.paste import DECOY, FileCutout
from trainer.data.samples import Sample

_LEAST_QUALITY = 0.5
_LEAST_SIDE_PX = 28
_MOST_SOLIDITY = 0.785
_MOST_UNSURE = 0.7
"""Pixels that SAM 2 cannot decide on, over those of its mask."""


def drawn_cutouts(
    draw: Callable[[np.random.Generator], np.ndarray], count: int, class_id: int, folder: Path, progress: Progress
) -> list[FileCutout]:
    paths = [folder / f"{draw.__name__}_{index}.png" for index in range(count)]
    for index, path in enumerate(paths):
        if not path.exists():
            with atomic_path(path) as scratch:
                scratch.write_bytes(encode(draw(np.random.default_rng([class_id + 1, index])), ".png"))
        progress("Drawing", (index + 1) / count)
    return [FileCutout(path, class_id) for path in paths]


def segmented_cutouts(samples: list[Sample], folder: Path, progress: Progress) -> list[FileCutout]:
    """Cut out what is in each box with SAM 2, and keep the results that look whole."""
    from trainer.label.segment import Segmenter

    segmenter = cache(Segmenter)
    cutouts = []
    for count, sample in enumerate(samples, 1):
        for number, label in enumerate(sample.labels):
            path = folder / f"{sample.path.stem}_{number}.png"
            refusal = path.with_suffix(".refused")
            if not path.exists() and not refusal.exists():
                bgr = read_image(sample.path)
                xyxy = np.multiply(label.xyxy, size_of(bgr) * 2)
                alpha, quality = segmenter()(bgr, xyxy)
                bgra = _cutout_if_whole(bgr, xyxy, alpha, quality, has_legs=label.class_id != DECOY)
                if bgra is None:
                    write_bytes(refusal, b"")
                else:
                    write_bytes(path, encode(bgra, ".png"))
            if path.exists():
                cutouts.append(FileCutout(path, label.class_id))
        progress("Cutting out", count / len(samples))
    return cutouts


def _cutout_if_whole(
    bgr: np.ndarray, xyxy: np.ndarray, alpha: np.ndarray, quality: float, has_legs: bool
) -> np.ndarray | None:
    count, parts, stats, _ = cv2.connectedComponentsWithStats((alpha > 127).astype(np.uint8))
    if count < 2 or quality < _LEAST_QUALITY:
        return None
    areas = stats[:, cv2.CC_STAT_AREA] * (np.arange(count) > 0)
    solid = (areas >= 0.04 * areas.max())[parts].astype(np.uint8)  # a leg may have come off, but specks are mistakes
    left, top, width, height = cv2.boundingRect(solid)
    unsure = np.count_nonzero((alpha > 40) & (alpha < 215)) / solid.sum()
    if unsure > _MOST_UNSURE or max(width, height) < _LEAST_SIDE_PX:
        return None
    alpha = cv2.GaussianBlur(solid * 255, (0, 0), 0.6)
    fills_box = box_iou(xyxy[None], np.array([[left, top, left + width, top + height]]))[0, 0] > 0.4
    # Legs leave gaps. A solid shape has kept its background, or has lost them.
    solidity = solid.sum() / max(cv2.contourArea(cv2.convexHull(cv2.findNonZero(solid))), 1)
    if has_legs and not (fills_box and solidity < _MOST_SOLIDITY and 0.1 < solid.sum() / (width * height) < 0.72):
        return None
    return np.dstack([bgr, alpha])[top : top + height, left : left + width]
