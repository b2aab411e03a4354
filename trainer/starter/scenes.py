"""Whole raw frames: real crabs on real bottoms, partly under mud and weed, and filmed through a pond's water."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from crabcore.files import write_bytes, write_text
from crabcore.progress import Progress
from edge.detect.detections import box_areas, box_overlaps
from edge.media.images import encode, read_image
from edge.media.letterbox import size_of
from pondsim.water import Water, photograph
from trainer.data.augment import random_rotation, weighted_choice
from trainer.data.paste import DECOY, Cutouts, blend_cutout, pose_cutout
from trainer.data.prepare import PreparedCache, as_reflectance
from trainer.data.samples import Label, Sample

SIZE_PX = (640, 360)
_SIDES_PX = (30, 430)
_LEAST_SHOWN = 0.4
_BURIED_SHARE = 0.2
_WEEDY_SHARE = 0.2
_MURKY_SHARE = 0.55


def composed_samples(
    count: int,
    bottoms: list[list[Sample]],
    cutouts: list[Cutouts],
    raw: PreparedCache,
    folder: Path,
    progress: Progress,
    seed: int = 11,
) -> list[Sample]:
    """Compose labelled scenes, and keep them in `folder`.

    Each list of `bottoms` is drawn from equally often. A scene belongs to its bottom's domain.
    """
    samples = []
    for index in range(count):
        rng = np.random.default_rng([seed, index])
        path = folder / f"scene{index}.jpg"
        kind = bottoms[index % len(bottoms)]
        bottom = kind[rng.integers(len(kind))]
        boxes_path = path.with_suffix(".txt")
        if not boxes_path.exists():
            bgr, xyxy = compose(read_image(bottom.path), cutouts, raw, rng)
            write_bytes(path, encode(bgr, ".jpg", int(rng.integers(60, 96))))
            write_text(boxes_path, " ".join(map(str, (xyxy / (SIZE_PX * 2)).ravel())))
        boxes = np.array(boxes_path.read_text().split(), float).reshape(-1, 4)
        samples.append(Sample(path, [Label(0, tuple(box)) for box in boxes.tolist()], bottom.domain))
        progress("Composing", (index + 1) / count)
    return samples


def compose(
    bottom: np.ndarray, cutouts: list[Cutouts], raw: PreparedCache, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return a frame with cut-outs pasted on this bottom, and its crabs' boxes in pixels."""
    frame = _framed(bottom, rng)
    taken = np.empty((0, 4))
    crabs = []
    # One camera height gives all the animals of a frame about one size.
    usual_px = np.exp(rng.uniform(*np.log(_SIDES_PX)))
    for _ in range(int(np.clip(800 / usual_px, 3, 10))):
        kind = weighted_choice(cutouts, rng)
        item = kind.items[int(rng.integers(len(kind.items)))]
        sprite = pose_cutout(
            item.bgra(raw), min(usual_px * rng.lognormal(0, 0.3), _SIDES_PX[1]), random_rotation(True, rng)
        )
        sprite[..., :3] *= np.exp(rng.normal(0, 0.12, 3))
        corner_px = (rng.uniform(0.03, 0.97, 2) * SIZE_PX - np.divide(size_of(sprite), 2)).astype(int)
        whole = np.array([[*corner_px, *(corner_px + size_of(sprite))]], float)
        box = whole.clip(0, SIZE_PX * 2)
        crowded = box_overlaps(box, taken) > 0.15 * np.minimum(box_areas(taken), box_areas(box))
        if box_areas(box)[0] < _LEAST_SHOWN * box_areas(whole)[0] or crowded.any():
            continue
        if rng.random() < _BURIED_SHARE:
            sprite *= _unburied(size_of(sprite), rng)[..., None]
        if blend_cutout(frame, sprite, corner_px, rng, (0.45, 1.3)):
            taken = np.vstack([taken, box])
            crabs.append(item.class_id != DECOY)
    if rng.random() < _WEEDY_SHARE:
        _grow_weed(frame, usual_px, rng)
    if rng.random() < _MURKY_SHARE:
        frame = in_pond_water(frame, rng)
    return frame, taken[np.array(crabs, bool)]


def pond_water(height_m: float, rng: np.random.Generator) -> Water:
    """Return a random water, from clear to so murky that a seventh of the bottom's light gets through."""
    water = replace(Water.random(rng), scattering_per_m=rng.uniform(0.4, 1.4) ** 2 / height_m)
    if rng.random() < 0.35:
        water = replace(water, lamps=2, ambient=rng.uniform(0.04, 0.3))
    if rng.random() < 0.35:
        water = replace(water, particles=int(rng.integers(10, 120)))
    return water


def in_pond_water(bgr: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    height_m = rng.uniform(0.2, 0.9)
    water = replace(pond_water(height_m, rng), contrast=rng.uniform(1.0, 1.4))
    water = replace(water, scattering_per_m=0.55 * water.scattering_per_m)  # the picture has water of its own
    return photograph(as_reflectance(bgr), np.full((18, 32), height_m), water, rng.normal(0, 2, 2), rng)


def _framed(bottom: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    window_px = np.multiply(SIZE_PX, np.divide(size_of(bottom), SIZE_PX).min() * rng.uniform(0.6, 1))
    left, top = (rng.random(2) * (size_of(bottom) - window_px)).astype(int)
    window = bottom[top : top + int(window_px[1]), left : left + int(window_px[0])]
    return cv2.resize(window[:: rng.choice([-1, 1]), :: rng.choice([-1, 1])], SIZE_PX, interpolation=cv2.INTER_AREA)


def _unburied(size_px: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """How much of each pixel shows through drifts of mud."""
    drifts = cv2.resize(rng.standard_normal((5, 5), np.float32), size_px, interpolation=cv2.INTER_CUBIC)
    return np.clip(1.3 + drifts, 0.1, 1)


def _grow_weed(frame: np.ndarray, crab_px: float, rng: np.random.Generator) -> None:
    """Loose blades across the whole frame, so that they say nothing of where a crab is."""
    green = np.multiply(cv2.mean(frame)[:3], (0.55, 0.95, 0.65))
    lean = rng.uniform(0, 2 * np.pi)
    for _ in range(int(rng.uniform(1500, 5000) / crab_px)):
        angles = lean + rng.normal(0, 0.5) + rng.normal(0, 0.08) * np.arange(10)
        steps = crab_px * rng.uniform(0.08, 0.3) * np.column_stack([np.cos(angles), np.sin(angles)])
        blade = (rng.uniform(0, SIZE_PX) + np.cumsum(steps, axis=0)).astype(np.int32)
        width_px = max(1, round(crab_px * rng.uniform(0.015, 0.06)))
        cv2.polylines(frame, [blade], False, (green * rng.lognormal(0, 0.3)).tolist(), width_px, cv2.LINE_AA)
