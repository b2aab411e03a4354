"""A trial: a small network that is taught to give the verifier's features, in a small part of the time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, mse_loss, smooth_l1_loss

from crabcore.progress import Progress
from edge.detect.last_layer import LastLayer
from edge.detect.verifier import square_crop
from edge.media.images import read_image
from edge.media.letterbox import to_batch
from trainer.nets.mobilenet import pretrained_mobilenet
from trainer.nets.probe import AttentiveProbe
from trainer.nets.vit import CONTEXT, standardised
from trainer.train.verify import ScoredProposals

CROP_PX = 160
_BATCH = 32


class Student(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.backbone = pretrained_mobilenet()
        self.widen = nn.Sequential(nn.Conv2d(self.backbone.channels[2], 576, 1, bias=False), nn.BatchNorm2d(576))
        self.features = nn.Linear(5 * 576, AttentiveProbe.feature_count)

    def forward(self, crops: Tensor) -> Tensor:
        grid = self.widen(self.backbone(standardised(crops))[2]).relu()
        pools = [adaptive_avg_pool2d(grid, 2).flatten(1), grid[..., 1:-1, 1:-1].mean((2, 3))]
        return self.features(torch.cat(pools, 1))


def crops_of(examined: Sequence[ScoredProposals]) -> np.ndarray:
    crops = []
    for each in examined:
        bgr = read_image(each.sample.path)
        crops += [square_crop(bgr, xyxy, CROP_PX, CONTEXT) for xyxy in each.boxes.xyxy]
    return np.array(crops, np.uint8).reshape(-1, CROP_PX, CROP_PX, 3)


def train_student(examined: Sequence[ScoredProposals], layer: LastLayer, steps: int, progress: Progress) -> Student:
    """It sees no label: only the teacher's features, and what the teacher's last layer makes of them."""
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    crops = crops_of(examined)
    targets = torch.from_numpy(np.vstack([each.features for each in examined]))
    net = Student().train()
    weights = torch.tensor(layer.weights)
    net.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    net.features.bias.data = targets.mean(0)
    optimizer = torch.optim.AdamW(net.parameters(), weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, total_steps=steps, pct_start=0.1)
    for step in range(steps):
        chosen = rng.integers(len(crops), size=_BATCH)
        batch = torch.from_numpy(to_batch(crops[chosen]))
        own = net(batch.contiguous(memory_format=torch.channels_last))
        theirs = targets[chosen]
        loss = 4 * mse_loss(own, theirs) + smooth_l1_loss(own @ weights, theirs @ weights)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        progress("Teaching the student", (step + 1) / steps)
    return net.eval()


@torch.no_grad()
def as_the_student_sees(net: Student, each: ScoredProposals) -> ScoredProposals:
    return (
        replace(each, features=net(torch.from_numpy(to_batch(crops_of([each])))).numpy()) if len(each.boxes) else each
    )
