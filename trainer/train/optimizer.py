"""Muon for the convolutions that mix channels, and AdamW for the rest."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from trainer.nets.precision import fast_type

_MOMENTUM = 0.9
_BLOCK_ROWS = 64
"""Wide layers are made orthogonal a block at a time. Whole, they would take a quarter of a step on a CPU."""
_ADAM_SHARE = 0.3
"""AdamW's learning rate, as a share of Muon's."""


class Muon(torch.optim.Optimizer):
    """The Muon optimiser (Jordan et al., 2024), for convolutions, which torch's own does not take.

    It steps by the momentum with all its singular values set near 1.
    """

    def __init__(self, weights: Iterable[Tensor], weight_decay: float) -> None:
        super().__init__(weights, {"lr": 0.0, "share": 1.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 1 - _MOMENTUM)
                nesterov = weight.grad.lerp(momentum, _MOMENTUM).permute(0, 2, 3, 1)
                rows = nesterov.flatten(1)
                update = _orthogonal(rows).reshape(nesterov.shape).permute(0, 3, 1, 2)
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.add_(update, alpha=-group["lr"] * max(1, rows.shape[0] / rows.shape[1]) ** 0.5)


def _orthogonal(matrix: Tensor) -> Tensor:
    """By Newton-Schulz steps, with the published coefficients."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    blocks = matrix.unflatten(0, (-1, _BLOCK_ROWS)) if len(matrix) % _BLOCK_ROWS == 0 else matrix[None]
    x = (blocks / (blocks.norm(dim=(1, 2), keepdim=True) + 1e-7)).to(fast_type(matrix.device)).contiguous()
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.flatten(0, 1)


def optimizers_for(model: nn.Module, weight_decay: float) -> list[torch.optim.Optimizer]:
    """Return Muon and AdamW for a model's weights. Each group's `share` scales the schedule's learning rate."""
    convolutions = [
        module for module in model.modules() if isinstance(module, nn.Conv2d) and module.weight.requires_grad
    ]
    mixing = [conv.weight for conv in convolutions if conv.groups == 1 and conv.bias is None]
    outputs = [conv.weight for conv in convolutions if conv.bias is not None]
    taken = set(mixing + outputs)
    rest = [weight for weight in model.parameters() if weight.requires_grad and weight not in taken]
    groups = [{"params": rest, "share": _ADAM_SHARE}, {"params": outputs, "share": _ADAM_SHARE / 3}]
    return [Muon(mixing, weight_decay), torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=0, fused=True)]
