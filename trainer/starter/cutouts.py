"""The starter's cut-outs, made once and kept as files."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from crabcore.files import atomic_path
from crabcore.progress import Progress
from edge.detect.detections import box_iou
from edge.detect.letterbox import fit, size_of
from edge.media.images import encode, read_image
from trainer.data.paste import FileCutout
from trainer.data.samples import Sample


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


def grabbed_cutouts(samples: list[Sample], folder: Path, progress: Progress) -> list[FileCutout]:
    """Each picture's first crab, cut from its box by GrabCut, where the result looks like a whole animal."""
    cutouts = []
    for count, sample in enumerate(samples, 1):
        path, refusal = folder / f"{sample.path.stem}.png", folder / f"{sample.path.stem}.refused"
        if not path.exists() and not refusal.exists():
            bgra = _grab(fit(read_image(sample.path), (256, 256)), sample.xyxy[0])
            with atomic_path(refusal if bgra is None else path) as scratch:
                scratch.write_bytes(b"" if bgra is None else encode(bgra, ".png"))
        if path.exists():
            cutouts.append(FileCutout(path, 0))
        progress("Cutting out", count / len(samples))
    return cutouts


def _grab(bgr: np.ndarray, xyxy: np.ndarray) -> np.ndarray | None:
    box_px = xyxy * (size_of(bgr) * 2)
    left, top, right, bottom = np.clip(box_px + np.array([-4, -4, 4, 4]), 2, np.array(size_of(bgr) * 2) - 2).astype(int)
    marks = np.zeros(bgr.shape[:2], np.uint8)
    cv2.setRNGSeed(0)
    cv2.grabCut(
        bgr,
        marks,
        (left, top, right - left, bottom - top),
        np.zeros((1, 65)),
        np.zeros((1, 65)),
        3,
        cv2.GC_INIT_WITH_RECT,
    )
    count, parts, stats, _ = cv2.connectedComponentsWithStats(marks & 1)
    if count < 2:
        return None
    largest = 1 + int(stats[1:, cv2.CC_STAT_AREA].argmax())
    left, top, width, height, area = stats[largest]
    fills_box = box_iou(box_px[None], np.array([[left, top, left + width, top + height]]))[0, 0] > 0.75
    # Legs leave gaps. A solid shape has kept its background, or has lost them.
    if not fills_box or not 0.25 < area / (width * height) < 0.66 or min(width, height) < 40:
        return None
    return np.dstack([bgr, (parts == largest).astype(np.uint8) * 255])[top : top + height, left : left + width]
