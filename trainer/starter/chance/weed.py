"""Blocks of weed and of open bottom, from real pictures and from the simulator."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import cv2
import numpy as np

from crabcore.progress import Progress
from edge.count.appearance import WORKING_SIZE_PX, Appearance, appearance_of, bare_mask
from edge.count.texture import FrameTexture
from edge.media.images import encode, read_image
from edge.media.letterbox import fit, size_of
from pondsim.boat import BoatSettings
from pondsim.camera import Camera
from pondsim.render import Renderer
from pondsim.trip import Scenario, Trip
from pondsim.truth import true_boxes
from pondsim.water import streak
from pondsim.world import PondSettings
from trainer.data.augment import random_rotation
from trainer.data.dataset import read_dataset
from trainer.starter.chance.clips import FIRST_SEED
from trainer.starter.scenes import SIZE_PX, in_pond_water, pond_water

_BARE = {810, 3120, 3240, 3450, 3690, 3840, 4080, 4440, 4650, 4830, 5040, 5220, 5490, 5670, 5880}
_MIXED = {600, 960, 1230, 1500, 2520, 2820, 2970, 4260}
"""Frames of the eelgrass video. The rest of them are covered."""
_BOTTOM_SETS = ("bottom-silt", "crabs-seabed", "crabs-rov", "prawn-ponds", "urchins-voc", "green-water")
_REAL_FRAMES = 2100
_PONDS = 90
_FRAMES_PER_POND = 14
_BLOCKS_PER_FRAME = 60
_CONTRASTS_LEVELS = (3, 45)

Labelled = tuple[Appearance, np.ndarray]
"""A frame's blocks, and which of them are weed."""


def labelled_blocks(public: Path, share: float, progress: Progress) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """A sample of blocks from many frames: each feature's values, and which blocks are weed."""
    rng = np.random.default_rng(0)
    rows = []
    covered = []
    count = round(share * (_REAL_FRAMES + _PONDS * _FRAMES_PER_POND))
    ponds = (simulated_frames(seed, _FRAMES_PER_POND) for seed in range(round(share * _PONDS)))
    for appearance, weed in chain(real_frames(public, round(share * _REAL_FRAMES), rng), *ponds):
        chosen = rng.choice(weed.size, _BLOCKS_PER_FRAME, replace=False)
        rows.append({name: grid.flat[chosen] for name, grid in appearance.items()})
        covered.append(weed.flat[chosen])
        progress("Looking at weed", len(rows) / count)
    return {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}, np.concatenate(covered)


def weed_pictures(public: Path) -> tuple[list[Path], list[Path]]:
    """Return the pictures of `weed` that are covered, and those that are bare.

    The eelgrass video's are model-labelled.
    """
    covered = list[Path]()
    bare = list[Path]()
    for sample in read_dataset(public / "weed").for_training():
        number = int(sample.path.stem.partition("_")[2]) if sample.domain == "GH020013" else None
        if number in _BARE:
            bare.append(sample.path)
        elif number not in _MIXED:
            covered.append(sample.path)
    return covered, bare


def real_frames(public: Path, count: int, rng: np.random.Generator) -> Iterator[Labelled]:
    """Yield labelled frames, of which a quarter are all weed and a quarter partly.

    Silt and the eelgrass video's bare bottom count double.
    """
    covered, bare = weed_pictures(public)
    eelgrass = [path for path in covered if path.stem.startswith(("GH", "5_"))]
    kinds = [[sample.path for sample in read_dataset(public / name).for_training()] for name in _BOTTOM_SETS]
    kinds += [bare, kinds[0], bare]
    for index in range(count):
        pool = eelgrass if rng.random() < 0.3 else covered
        weed = pool[rng.integers(len(pool))]
        kind = kinds[rng.integers(len(kinds))]
        bottom = kind[rng.integers(len(kind))]
        if index % 4 == 0:
            yield _real_frame(weed, None, rng)
        elif index % 4 == 3:
            yield _real_frame(weed, bottom, rng)
        else:
            yield _real_frame(None, bottom, rng)


def _real_frame(weed: Path | None, bottom: Path | None, rng: np.random.Generator) -> Labelled:
    """Of either or, with a ragged edge between them, of both."""
    pictures = [_window(read_image(path), rng).astype(np.float32) for path in (weed, bottom) if path]
    cover = np.full(SIZE_PX[::-1], float(weed is not None), np.float32)
    if weed and bottom:
        beds = cv2.resize(rng.standard_normal((3, 4), np.float32), SIZE_PX, interpolation=cv2.INTER_CUBIC)
        cover = np.clip(0.5 + 6 * beds, 0, 1)
        # One water and one light lie over both.
        pictures[0] *= (pictures[1].mean(axis=(0, 1)) / pictures[0].mean(axis=(0, 1))) ** rng.uniform(0.6, 1)
    bgr = pictures[0] * cover[..., None] + pictures[-1] * (1 - cover[..., None])
    return _labelled(_filmed(bgr, rng), cover, np.empty((0, 4)))


def simulated_frames(seed: int, count: int) -> Iterator[Labelled]:
    rng = np.random.default_rng([seed, 18])
    height_m = rng.uniform(0.2, 0.45) if seed % 2 else rng.uniform(0.45, 1.4)
    pond = PondSettings(heights_m=(height_m, height_m), crabs_per_m2=3, clustered_share=0, weed_share=0.4)
    pond = pond if seed % 3 else replace(pond, weed_share=0)
    trip = Trip(Scenario(FIRST_SEED + seed, pond, BoatSettings(rng.uniform(0.3, 1.6), stops=0)))
    renderer = Renderer(trip)
    pixels = np.stack(np.meshgrid(*(np.arange(4, side, 8) for side in SIZE_PX)), axis=-1)
    for time_s in rng.uniform(0, trip.duration_s, count):
        steepest_deg = 80 if height_m < 0.5 else 55
        camera = Camera(tilt_deg=rng.choice([0, rng.uniform(0, 50), rng.uniform(45, steepest_deg)]))
        view = trip.view(camera, time_s)
        water = pond_water(height_m, rng)
        water = water if rng.random() < 0.5 else replace(water, scattering_per_m=rng.uniform(0.25, 0.7))
        bgr = _compressed(renderer.frame(camera, time_s, water), rng)
        cover = view.hidden(pixels) & (view.reach(pixels) >= 0.5)
        yield _labelled(bgr, cover.astype(np.float32), true_boxes(view, time_s)[0])


def _window(bgr: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Turned and zoomed. What falls outside the picture is mirrored."""
    linear = random_rotation(True, rng) if rng.random() < 0.7 else np.eye(2)
    linear = linear * SIZE_PX[0] / bgr.shape[1] * rng.uniform(0.7, 1.8)
    centre = np.multiply(size_of(bgr), rng.uniform(0.4, 0.6, 2))
    matrix = np.column_stack([linear, np.divide(SIZE_PX, 2) - linear @ centre])
    return cv2.warpAffine(bgr, matrix, SIZE_PX, borderMode=cv2.BORDER_REFLECT)


def _filmed(bgr: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    bgr = bgr * np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.08, 3)).astype(np.float32)
    if rng.random() < 0.25:
        return _compressed(in_pond_water(bgr.clip(0, 255).astype(np.uint8), rng), rng)
    if rng.random() < 0.25:
        bgr = cv2.filter2D(bgr, -1, streak(rng.normal(0, 3, 2)))
    # The weed was photographed in clearer water than the bottoms were, which must not be how they are told apart.
    smooth = cv2.blur(bgr, (61, 61))
    contrast_levels = np.exp(rng.uniform(*np.log(_CONTRASTS_LEVELS)))
    bgr = smooth + (bgr - smooth) * np.float32(np.clip(contrast_levels / ((bgr - smooth).std() + 0.1), 0.3, 8))
    bgr += rng.uniform(0, 2.5) * rng.standard_normal((*bgr.shape[:2], 1), np.float32)
    return _compressed(bgr.clip(0, 255).astype(np.uint8), rng)


def _compressed(bgr: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if rng.random() < 0.5:
        return bgr
    jpeg = encode(bgr, ".jpg", int(rng.integers(60, 96)))
    return np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR))


def _labelled(bgr: np.ndarray, cover: np.ndarray, crabs_xyxy: np.ndarray) -> Labelled:
    small = fit(bgr, WORKING_SIZE_PX)
    bare = bare_mask(size_of(small), crabs_xyxy * small.shape[1] / bgr.shape[1])
    appearance = appearance_of(FrameTexture.of(small), bare)
    return appearance, cv2.resize(cover, size_of(appearance["level"]), interpolation=cv2.INTER_AREA) > 0.5
