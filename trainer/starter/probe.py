"""Training the verifier's probe and its last layer together, on DINOv2's tokens."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy, binary_cross_entropy_with_logits, dropout

from crabcore.progress import Progress, silent
from edge.detect.last_layer import LastLayer
from trainer.nets.probe import AttentiveProbe, covered
from trainer.nets.vit import CONTEXT, GRID_SIDE
from trainer.starter.verifier_data import VerifierPicture
from trainer.train.verify import on_an_animal

_BATCH = 64
_RATE = 3e-3
_DECAY = 0.3
_DROPOUT = 0.4
_MISLABELLED = 0.02
"""Some real crabs have no box. Allowing for that keeps each from pulling hard the wrong way."""
_LEAST_IOU_TO_BOX = 0.2


@dataclass(frozen=True)
class ProbeCrops:
    """The probe's training examples, with a row for each proposed box."""

    tokens: list[Tensor]
    on_a_crab: Tensor
    true_xyxy: Tensor
    """In crops, from the middle of the crop."""
    boxed: Tensor
    """Whether that is the box of the crop's own crab."""
    weights: Tensor

    @classmethod
    def of(cls, pictures: list[VerifierPicture]) -> "ProbeCrops":
        proposals = [each.proposals for each in pictures]
        true_xyxy, overlaps = map(np.concatenate, zip(*(each.nearest() for each in proposals), strict=True))
        xyxy = np.concatenate([each.boxes.xyxy for each in proposals])
        middles_px = np.tile(xyxy[:, :2] + xyxy[:, 2:], 2) / 2
        spans_px = CONTEXT * (xyxy[:, 2:] - xyxy[:, :2]).max(axis=1, keepdims=True)
        return cls(
            [row for each in proposals for row in torch.from_numpy(each.features)],
            torch.tensor(on_an_animal(overlaps), dtype=torch.float32),
            torch.tensor((true_xyxy - middles_px) / spans_px, dtype=torch.float32),
            torch.tensor(overlaps >= _LEAST_IOU_TO_BOX),
            torch.cat([torch.full((len(each.proposals.boxes),), each.source.weights[0]) for each in pictures]),
        )


def train_probe(crops: ProbeCrops, steps: int, progress: Progress = silent) -> tuple[AttentiveProbe, LastLayer]:
    """Train the probe with a last layer, which has no box weights yet and is not calibrated."""
    torch.manual_seed(0)
    probe = AttentiveProbe()
    last = nn.Linear(AttentiveProbe.feature_count, 1)
    optimizer = torch.optim.AdamW(probe.parameters(), weight_decay=_DECAY, fused=True)
    optimizer.add_param_group({"params": last.parameters(), "weight_decay": 10 * _DECAY})
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, [_RATE, _RATE / 4], total_steps=steps, pct_start=0.1)
    for step in range(steps):
        rows = torch.multinomial(crops.weights, _BATCH, replacement=True)
        tokens = torch.stack([crops.tokens[row] for row in rows.tolist()])
        tokens, true_xyxy = random_flip(tokens, crops.true_xyxy[rows])
        features, in_box, box = probe.read(tokens.float())
        on_a_crab = crops.on_a_crab[rows]
        boxed = crops.boxed[rows, None]
        chances = last(dropout(features, _DROPOUT))[:, 0].sigmoid()
        loss = binary_cross_entropy(_MISLABELLED + (1 - 2 * _MISLABELLED) * chances, on_a_crab)
        loss += 2 * (boxed * binary_cross_entropy_with_logits(in_box, covered(true_xyxy), reduction="none")).mean()
        loss += 10 * (boxed * (box - true_xyxy.clamp(-0.7, 0.7)).abs()).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        progress("Training the probe", (step + 1) / steps)
    return probe.eval(), LastLayer(weights=last.weight[0].tolist(), bias=last.bias.item())


def random_flip(tokens: Tensor, xyxy: Tensor) -> tuple[Tensor, Tensor]:
    """Mirror and transpose the grid of patches at random, which is far cheaper than turning the crop."""
    order = torch.arange(GRID_SIDE * GRID_SIDE).reshape(GRID_SIDE, GRID_SIDE)
    flip_x, flip_y, transposed = (torch.rand(3) < 0.5).tolist()
    if flip_x:
        order = order.flip(1)
        xyxy = xyxy[:, [2, 1, 0, 3]] * torch.tensor([-1, 1, -1, 1])
    if flip_y:
        order = order.flip(0)
        xyxy = xyxy[:, [0, 3, 2, 1]] * torch.tensor([1, -1, 1, -1])
    if transposed:
        order = order.T
        xyxy = xyxy[:, [1, 0, 3, 2]]
    return tokens[:, [0, *(1 + order.flatten()).tolist()]], xyxy
