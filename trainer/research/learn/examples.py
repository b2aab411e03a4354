"""The pictures that a network learns from, and those on which it is validated."""

import math
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.progress import Progress
from edge.enhance.methods.pixels import to_float
from edge.media.letterbox import size_of
from trainer.data import physical_water
from trainer.data.dataset import read_dataset
from trainer.data.domains import UNKNOWN
from trainer.data.duplicates import signature
from trainer.data.pairs import partners, read_partner, read_shrunk
from trainer.data.samples import Sample
from trainer.research.synthesis.run import with_range

_KEPT_SIDE_PX = 640
_VALIDATION_SHARE = 0.25
_MOST_VALIDATION_PAIRS = 100
_LEAST_PAIRS = 4
_LEAST_LIKENESS = 0.3
_LEAST_CROP_SHARE = 0.6
"""Water is told from the whole picture's colour, so a crop must show most of it."""


@dataclass(frozen=True)
class LearningData:
    """The source and target pictures that a network is trained on, and its validation pairs."""

    sources: list[Path]
    targets: list[Path]
    """In the same order, if they are paired."""
    validation: list[tuple[Path, Path]]
    paired: bool
    ranges: dict[Path, Path] | None
    """For a synthesiser: each source's depth map, where they are given."""

    def source(self, path: Path) -> np.ndarray:
        bgr = _read(path)
        if self.ranges is None:
            return to_float(bgr)
        depth_map = self.ranges.get(path)
        range_m = (
            physical_water.read_range_m(depth_map, size_of(bgr)) if depth_map else physical_water.estimated_range_m(bgr)
        )
        return with_range(to_float(bgr), range_m)

    def target(self, path: Path) -> np.ndarray:
        return to_float(_read(path))

    def batch(self, count: int, side_px: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return random crops of sources and of targets, as (picture, row, column, channel)."""
        sources = []
        targets = []
        for index in rng.integers(len(self.sources), size=count):
            view = rng.random(5)
            other = index if self.paired else rng.integers(len(self.targets))
            sources.append(_cropped(self.source(self.sources[index]), view, side_px))
            targets.append(_cropped(self.target(self.targets[other]), view if self.paired else rng.random(5), side_px))
        if not self.paired:
            return np.array(sources), np.array(targets)
        # Both sides are mixed with another pair and tinted alike, or a few dozen pairs would be learned by heart.
        shares = rng.uniform(0, 0.5, (count, 1, 1, 1))
        gains = np.exp(rng.normal(0, 0.2, (count, 1, 1, 1)) + rng.normal(0, 0.1, (count, 1, 1, 3)))
        mixed = (gains * ((1 - shares) * side + shares * np.roll(side, 1, axis=0)) for side in (sources, targets))
        first, second = (side.clip(0, 1).astype(np.float32) for side in mixed)
        return first, second


@lru_cache(maxsize=400)
def _read(path: Path) -> np.ndarray:
    return read_shrunk(path, _KEPT_SIDE_PX)


def _cropped(picture: np.ndarray, view: np.ndarray, side_px: int) -> np.ndarray:
    sides = np.array(picture.shape[:2])
    size = np.maximum(1, sides * (_LEAST_CROP_SHARE + (1 - _LEAST_CROP_SHARE) * view[0])).astype(int)
    top, left = ((sides - size) * view[1:3]).astype(int)
    crop = cv2.resize(
        picture[top : top + size[0], left : left + size[1]], (side_px, side_px), interpolation=cv2.INTER_AREA
    )
    if view[3] < 0.25:
        crop = crop[::-1]
    if view[4] < 0.5:
        crop = crop[:, ::-1]
    return crop


def open_examples(source: Path, target: Path, paired: bool, ranges: Path | None, progress: Progress) -> LearningData:
    """Read two sets of pictures. Those of their val and test splits are not opened.

    A synthesiser's sets need not pair, but it is validated only if they do.
    """
    _read.cache_clear()
    samples = read_dataset(source).for_training()
    paths = [sample.path for sample in samples]
    depth_maps: dict[Path, Path] | None
    if paired:
        depth_maps = None
    elif ranges:
        depth_maps = dict(zip(paths, partners(paths, ranges, physical_water.RANGE_SUFFIXES), strict=True))
    else:
        depth_maps = {}
    try:
        pairs = dict(zip(paths, partners(paths, target), strict=True))
        likenesses = []
        for path, other in pairs.items():
            likenesses.append(signature(_read(path)) @ signature(read_partner(other, _read(path), _KEPT_SIDE_PX)))
            progress("Reading", len(likenesses) / len(pairs))
        if np.median(likenesses) < _LEAST_LIKENESS:
            raise CrabmapError(
                Code.DATASET_INVALID, f"the pictures of {source} and {target} share their names, but not their scenes"
            )
        if len(pairs) < _LEAST_PAIRS:
            raise CrabmapError(
                Code.DATASET_INVALID, f"it takes at least {_LEAST_PAIRS} pairs, and {source} has {len(pairs)}"
            )
    except CrabmapError:
        if paired:
            raise
        return LearningData(
            paths, [sample.path for sample in read_dataset(target).for_training()], [], False, depth_maps
        )
    val_paths = _validation_paths(samples)
    kept = [path for path in paths if path not in val_paths]
    stride = math.ceil(len(val_paths) / _MOST_VALIDATION_PAIRS)
    validation = [(path, pairs[path]) for path in sorted(val_paths)[::stride]]
    return LearningData(kept, [pairs[path] for path in kept], validation, paired, depth_maps)


def _validation_paths(samples: list[Sample]) -> set[Path]:
    """Whole videos if names tell them apart, and else the last pictures."""
    domains = sorted({sample.domain for sample in samples} - {UNKNOWN})
    wanted = _VALIDATION_SHARE * len(samples)
    chosen = {sample.path for sample in samples if sample.domain in domains[1::4]}
    return chosen if 0 < len(chosen) <= 2 * wanted else {sample.path for sample in samples[-max(1, round(wanted)) :]}
