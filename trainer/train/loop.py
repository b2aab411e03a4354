"""The training loop."""

import copy
from collections.abc import Callable
from dataclasses import asdict

import numpy as np
import torch
from torch import Tensor, nn

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from trainer.data.augment import TileMix
from trainer.data.batches import Batches
from trainer.nets.precision import autocast, fast_type
from trainer.nets.yolo import Yolo
from trainer.train.checkpoint import Checkpoint
from trainer.train.distil import Distillation
from trainer.train.distributed import ProcessGroup
from trainer.train.dmcl import mixed_features
from trainer.train.history import TrainingHistory
from trainer.train.imitate import Imitation
from trainer.train.loss import detection_loss
from trainer.train.optimizer import optimizers_for
from trainer.train.recipe import Recipe, TrainingClock


class _Learner(nn.Module):
    """A network with its losses. It turns a batch into the parts of its loss."""

    def __init__(self, net: Yolo, recipe: Recipe, imitated: Yolo | None, device: torch.device) -> None:
        super().__init__()
        self.net = net
        self._recipe = recipe
        self.distillation = Distillation(recipe.teacher, device) if recipe.teacher else None
        self.imitation = Imitation(imitated, net, device) if imitated else None

    def forward(self, batch: Tensor, labels: Tensor, step: int) -> dict[str, Tensor]:
        extra_losses = {}
        with autocast(batch.device):
            if self._recipe.dmcl:
                rng = np.random.default_rng([self._recipe.seed, step])  # so that a resumed run draws the same
                features, extra_losses["contrast"] = mixed_features(self.net.backbone, batch, rng)
            elif self.imitation:
                features = self.imitation.features(batch)
            else:
                features = self.net.backbone(batch)
            from_neck = self.net.neck(*features)
            outputs = self.net.logits(from_neck)
            if self.distillation:
                extra_losses["distillation"] = self.distillation(batch, features)
            if self.imitation:
                extra_losses["imitation"] = self.imitation(features, from_neck, outputs)
        return detection_loss(outputs, labels, self.net.anchors_px, self._recipe.box_loss) | extra_losses


def fit(
    net: Yolo,
    mix: TileMix,
    recipe: Recipe,
    score: Callable[[Yolo], float] | None,
    checkpoint: Checkpoint,
    group: ProcessGroup,
    started_s: float,
    closing_s: float = 0.0,
    progress: Progress = silent,
    report: Callable[[TrainingHistory], None] = lambda history: None,
    imitated: Yolo | None = None,
) -> tuple[Yolo, TrainingHistory]:
    """Train, or carry on from the checkpoint. Returns the averaged network that scored best, or else the last.

    With `imitated`, `net` is its `student_of`.
    """
    torch.manual_seed(recipe.seed)
    learner = _Learner(net, recipe, imitated, group.device).to(group.device).train()
    learner.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    ema = copy.deepcopy(net).eval()
    best = copy.deepcopy(net).eval()
    optimizers = optimizers_for(learner, recipe.weight_decay)
    scaler = torch.amp.GradScaler(group.device.type, enabled=fast_type(group.device) == torch.float16)
    parts = [learner, ema, best, scaler, *optimizers]
    history = TrainingHistory(**checkpoint.restore(parts, group))

    model = group.data_parallel(learner)
    clock = TrainingClock(recipe, started_s, history.spent_s, history.done, closing_s)
    batches = Batches(mix, recipe.small_tiles, recipe.seed, group.rank).starting_at(history.steps, group.device)
    while history.done < 1:
        tiles, labels = next(batches)
        losses = model(tiles, labels, history.steps)
        scaler.scale(torch.stack(list(losses.values())).sum()).backward()
        _step(learner, optimizers, scaler, recipe.learning_rate_at(history.steps, history.done))
        history.add_step({name: loss.item() for name, loss in losses.items()})
        update_ema(ema, net, 1 / (1 + history.steps / 20))  # over about the last twentieth of the steps so far

        before = history.done
        history.done = clock.done_after(history.steps)
        if group.is_leader and score and int(history.done * recipe.checks) > int(before * recipe.checks):
            history.add_check(score(ema), recipe.patience)
            if history.best_check[0] == history.steps:
                best.load_state_dict(ema.state_dict())
            report(history)
        history.done = group.broadcast(history.done)
        if group.is_leader and (history.done == 1 or clock.spent_s - history.spent_s >= recipe.checkpoint_s):
            history.spent_s = clock.spent_s
            checkpoint.save(parts, asdict(history))
        progress("Training", history.done)
    return best if score else ema, history


def _step(
    learner: nn.Module, optimizers: list[torch.optim.Optimizer], scaler: torch.amp.GradScaler, rate: float
) -> None:
    for optimizer in optimizers:
        scaler.unscale_(optimizer)
    norm = nn.utils.clip_grad_norm_(learner.parameters(), 10.0)
    if not scaler.is_enabled() and not norm.isfinite():
        raise CrabmapError(Code.TRAINING_FAILED, "the training has diverged; try a lower learning rate")
    for optimizer in optimizers:
        for group in optimizer.param_groups:
            group["lr"] = rate * group["share"]
        scaler.step(optimizer)
    scaler.update()
    learner.zero_grad()


@torch.no_grad()
def update_ema(ema: nn.Module, net: nn.Module, share: float) -> None:
    """One step of an exponential moving average."""
    for mean, value in zip(ema.state_dict().values(), net.state_dict().values(), strict=True):
        if mean.is_floating_point():
            mean.lerp_(value, max(share, 1e-3))
