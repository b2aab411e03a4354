"""An attentive probe: a small trained network that reads a frozen vision transformer's tokens."""

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from trainer.nets.vit import CONTEXT, GRID_SIDE, TOKENS_SHAPE

_WIDTH = 48
_MAPS = 4
_SHAPE_WIDTH = 48
_MIDDLE = 0.55
_BOX_GAIN = 20.0
"""The box among the features is large, so that a ridge regression spares it."""


class _Mixer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.across = nn.Conv2d(_WIDTH, _WIDTH, 5, padding=2, groups=_WIDTH)
        self.within = nn.Conv2d(_WIDTH, _WIDTH, 1)

    def forward(self, grid: Tensor) -> Tensor:
        return grid + self.within(gelu(self.across(grid)))


class AttentiveProbe(nn.Module):
    """A small trained network that reads a vision transformer's tokens of one crop.

    It finds the patches of the animal that the crop is centred on, and describes those apart from the rest.
    """

    fixed_count = 4 * TOKENS_SHAPE[1]
    """The first features owe nothing to training: the class token, and the mean patch of three fixed regions."""
    feature_count = fixed_count + TOKENS_SHAPE[1] + _MAPS * _WIDTH + 4
    usual_box: Tensor
    pools: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.narrow = nn.Linear(TOKENS_SHAPE[1], _WIDTH)
        self.places = nn.Parameter(0.1 * torch.randn(1, _WIDTH, GRID_SIDE, GRID_SIDE))
        self.mixers = nn.Sequential(_Mixer(), _Mixer())
        self.maps = nn.Conv2d(_WIDTH, _MAPS, 1)
        self.profile = nn.Conv2d(_WIDTH, 8, 1)
        self.box = nn.Sequential(nn.Linear(16 * GRID_SIDE, _SHAPE_WIDTH), nn.GELU(), nn.Linear(_SHAPE_WIDTH, 4))
        self.register_buffer("usual_box", torch.tensor([[-1.0, -1.0, 1.0, 1.0]]) / CONTEXT / 2)
        pools = torch.cat([covered(_MIDDLE * self.usual_box), covered(self.usual_box), 1 - covered(self.usual_box)])
        self.register_buffer("pools", pools / pools.sum(1, keepdim=True))

    def read(self, tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The features; each patch's log odds of being in the animal's box; and that box, in crops from the middle."""
        patches = tokens[:, 1:]
        grid = gelu(self.narrow(patches)).transpose(1, 2).reshape(-1, _WIDTH, GRID_SIDE, GRID_SIDE)
        grid = self.mixers(grid + self.places)
        maps = self.maps(grid).flatten(2)
        attention = maps.softmax(-1)
        profile = gelu(self.profile(grid))
        box = self.usual_box + 0.2 * self.box(torch.cat([profile.mean(2), profile.mean(3)], 1).flatten(1))
        pooled = [self.pools @ patches, attention[:, :1] @ patches, attention @ grid.flatten(2).transpose(1, 2)]
        features = torch.cat(
            [tokens[:, 0], *(each.flatten(1) for each in pooled), _BOX_GAIN * (box - self.usual_box)], 1
        )
        return features, maps[:, 0], box

    def forward(self, tokens: Tensor) -> Tensor:
        return self.read(tokens)[0]


def covered(xyxy: Tensor) -> Tensor:
    """The share of each patch that a box covers, for boxes in crops from the middle."""
    edges = torch.linspace(-0.5, 0.5, GRID_SIDE + 1, device=xyxy.device)
    spans = torch.minimum(xyxy[:, 2:, None], edges[1:]) - torch.maximum(xyxy[:, :2, None], edges[:-1])
    across, down = (GRID_SIDE * spans).clamp(0, 1).unbind(1)
    return (down[:, :, None] * across[:, None]).flatten(1)
