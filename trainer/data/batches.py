"""Batches of tiles. Each is drawn from its step's own seed, so a resumed run sees the same ones."""

import itertools
import multiprocessing
import os
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from trainer.data.augment import TileMix, draw_tile

TILE_SIZES_PX = ((192, 192), (384, 256), (256, 256), (384, 384), (192, 192), (256, 256), (512, 384))
"""Taken in turn. Small tiles show the most animals for the work, and large ones hold large animals."""
PIXELS_PER_TILE = 192 * 192


class Batches(Dataset[tuple[Tensor, Tensor]]):
    """A training run's batches, by step.

    Each is BGR uint8 tiles as (tile, row, column, channel), and rows of tile, class, certainty and xyxy in pixels.
    """

    def __init__(self, mix: TileMix, small_tiles: int, seed: int, rank: int = 0) -> None:
        """A batch has the pixels of `small_tiles` of the smallest tiles."""
        self._mix = mix
        self._small_tiles = small_tiles
        self._seed = seed
        self._rank = rank

    def __getitem__(self, step: int) -> tuple[Tensor, Tensor]:
        rng = np.random.default_rng([self._seed, self._rank, step])
        size_px = TILE_SIZES_PX[step % len(TILE_SIZES_PX)]
        count = max(1, round(self._small_tiles * PIXELS_PER_TILE / np.prod(size_px)))
        tiles = [draw_tile(self._mix, size_px, rng) for _ in range(count)]
        labels = np.vstack([np.insert(rows, 0, index, axis=1) for index, (_, rows) in enumerate(tiles)])
        return torch.from_numpy(np.stack([tile for tile, _ in tiles])), torch.from_numpy(labels).float()

    def starting_at(self, step: int, device: torch.device) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield batches without end, on the device, with the tiles as the network takes them."""
        cores = (os.cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        workers = min(12, max(cores - 1, 0)) if device.type == "cuda" else min(2, cores // 4)
        if multiprocessing.current_process().daemon:  # as a Dask worker is: it may have no children
            workers = 0
        steps = itertools.count(step)
        for tiles, labels in DataLoader(self, None, sampler=steps, num_workers=workers):
            yield tiles.to(device).flip(3).permute(0, 3, 1, 2) / 255, labels.to(device)
