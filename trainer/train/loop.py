"""The training loop."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from crabcore.errors import CrabmapError
from crabcore.files import atomic_path
from crabcore.progress import Progress, silent
from edge.detect.letterbox import to_batch
from trainer.data.anchors import kmeans_anchors
from trainer.data.augment import Source, draw_tile
from trainer.nets.yolo import Yolo
from trainer.train.loss import detection_loss


@dataclass(frozen=True)
class Recipe:
    steps: int
    phases: tuple[tuple[float, int, int], ...] = ((0.6, 160, 28), (0.9, 256, 12), (1.0, 384, 8))
    """Up to each share of the steps: the tile's side in pixels, and the tiles in a batch.

    Small crops show the most crabs for the work. Large ones come last, since the coarse scale sees further.
    """
    learning_rate: float = 1e-3
    backbone_learning_rate: float = 1e-2
    """The backbone's narrow layers start with far larger weights, and at the neck's rate they hardly move."""
    weight_decay: float = 0.02
    bfloat16: bool = False
    """Faster only on processors that have the instructions for it."""
    checkpoint_steps: int = 200
    seed: int = 0


def train(
    sources: list[Source], class_count: int, recipe: Recipe, checkpoint: Path, progress: Progress = silent
) -> tuple[Yolo, list[float]]:
    """Train from scratch, or carry on from `checkpoint`. Returns the network and the loss at each step."""
    torch.manual_seed(recipe.seed)
    net = Yolo(_anchors_px(sources, recipe), class_count)
    net.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = _optimizer(net, recipe)
    losses: list[float] = []
    run = hashlib.sha256(repr((sources, class_count, recipe)).encode()).hexdigest()
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        if saved["run"] != run:
            raise CrabmapError(f"{checkpoint} is from other data or another recipe; delete it to start again")
        net.load_state_dict(saved["net"])
        optimizer.load_state_dict(saved["optimizer"])
        losses = saved["losses"]

    net.train()
    for step in range(len(losses), recipe.steps):
        done = step / recipe.steps
        for group in optimizer.param_groups:
            group["lr"] = group["peak_lr"] * min(1, 0.02 + done / 0.02) * (1 - 0.99 * done)
        batch, labels = _batch(sources, recipe, step)
        with torch.autocast("cpu", torch.bfloat16, enabled=recipe.bfloat16):
            outputs = net(batch)
        loss = torch.stack(list(detection_loss(outputs, labels, net.anchors_px).values())).sum()
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(net.parameters(), 10.0, error_if_nonfinite=True)
        optimizer.step()

        losses.append(loss.item())
        if len(losses) % recipe.checkpoint_steps == 0 or len(losses) == recipe.steps:
            with atomic_path(checkpoint) as scratch:
                state = {
                    "run": run,
                    "net": net.state_dict(),
                    "optimizer": optimizer.state_dict(),
                    "losses": losses,
                }
                torch.save(state, scratch)
        progress("Training", len(losses) / recipe.steps)
    return net.eval(), losses


def _optimizer(net: Yolo, recipe: Recipe) -> torch.optim.Optimizer:
    groups = [
        {
            "params": [weight for weight in part.parameters() if (weight.ndim > 1) == decays],
            "peak_lr": recipe.backbone_learning_rate if part is net.backbone else recipe.learning_rate,
            "weight_decay": recipe.weight_decay * decays,
        }
        for part in net.children()
        for decays in (True, False)
    ]
    return torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)


def _batch(sources: list[Source], recipe: Recipe, step: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Drawn from the step's own seed, so that a resumed run sees the same batches."""
    rng, done = np.random.default_rng([recipe.seed, step]), step / recipe.steps
    in_use = [source for source in sources if done < source.until]
    side_px, count = next(sizes for until, *sizes in recipe.phases if done < until)
    tiles = [draw_tile(in_use, side_px, rng) for _ in range(count)]
    labels = np.vstack([np.insert(rows, 0, index, axis=1) for index, (_, rows) in enumerate(tiles)])
    batch = torch.from_numpy(to_batch([tile for tile, _ in tiles]))
    return batch.contiguous(memory_format=torch.channels_last), torch.from_numpy(labels).float()


def _anchors_px(sources: list[Source], recipe: Recipe) -> torch.Tensor:
    """From boxes as the network will meet them, after augmentation."""
    rng = np.random.default_rng(recipe.seed)
    tiles = min(1000, 16 * recipe.steps)
    xyxy = np.vstack([draw_tile(sources, recipe.phases[-1][1], rng)[1][:, 1:] for _ in range(tiles)])
    return torch.from_numpy(kmeans_anchors(xyxy[:, 2:] - xyxy[:, :2], seed=recipe.seed).round())
