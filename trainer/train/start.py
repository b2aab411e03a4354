"""The network that a run starts from."""

from typing import Literal

import numpy as np
import torch

from edge.detect.model_file import ModelFile
from trainer.data.anchors import COCO_ANCHORS_PX, best_possible_recall, kmeans_anchors
from trainer.data.augment import TileMix, draw_tile
from trainer.data.batches import TILE_SIZES_PX
from trainer.nets.architectures import FULL
from trainer.nets.export import load_network
from trainer.nets.yolo import ANCHORS_PER_CELL, Yolo

_GOOD_RECALL = 0.97


def starting_network(
    init: ModelFile | None,
    classes: list[str],
    mix: TileMix,
    seed: int,
    tiles: int = 28,
    architecture: str = FULL,
    anchors: str = "auto",
) -> Yolo:
    """Build the network that a run starts from.

    It keeps all that `init` knows of each class that it has by name, and its anchors too unless they fit badly.
    """
    rng = np.random.default_rng(seed)
    xyxy = np.empty((0, 4))
    for index in range(40 * tiles):  # boxes as the network will meet them, after augmentation
        _, labels = draw_tile(mix, TILE_SIZES_PX[index % len(TILE_SIZES_PX)], rng)
        xyxy = np.vstack([xyxy, labels[:, 2:]])
        if len(xyxy) >= 2 * tiles:
            break
    sizes_px = xyxy[:, 2:] - xyxy[:, :2]
    torch.manual_seed(seed)
    if init is None:
        return Yolo(_anchors_px(anchors, sizes_px, seed), len(classes), architecture)

    old = load_network(init)
    net = Yolo(old.anchors_px, len(classes), old.architecture)
    misfit = len(sizes_px) and best_possible_recall(sizes_px, old.anchors_px.reshape(-1, 2).numpy()) < _GOOD_RECALL
    if misfit or anchors != "auto":
        net = Yolo(_anchors_px(anchors, sizes_px, seed), len(classes), old.architecture)
    net.backbone = old.backbone
    net.neck = old.neck
    known = [name.casefold() for name in init.info.classes]
    rows = {row: row for row in range(5)}
    rows |= {5 + row: 5 + known.index(name.casefold()) for row, name in enumerate(classes) if name.casefold() in known}
    for new, source in zip(net.heads.parameters(), old.heads.parameters(), strict=True):
        by_anchor = [weight.data.unflatten(0, (ANCHORS_PER_CELL, -1)) for weight in (new, source)]
        by_anchor[0][:, list(rows)] = by_anchor[1][:, list(rows.values())]
    return net


def _anchors_px(anchors: str, sizes_px: np.ndarray, seed: int) -> torch.Tensor:
    if anchors == "coco":
        return torch.tensor(COCO_ANCHORS_PX)
    seeding: Literal["k-means++", "random"] = "random" if anchors == "kmeans" else "k-means++"
    return torch.from_numpy(kmeans_anchors(sizes_px, seed=seed, init=seeding).round())
