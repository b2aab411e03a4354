"""Domain mix-up and contrastive learning (Chen et al., 2023). See docs/training.md for the departures."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from trainer.nets.blocks import Scales

_SELECTED_SHARE = 1 / 16
"""Only the places where the two views differ most are pulled together. The rest stay free to tell things apart."""
_MARGIN = 0.1
_LEAST_VARIANCE = 1e-4
"""Else the noise of a flat tile would be blown up to another's contrast."""


def in_each_others_water(batch: Tensor) -> Tensor:
    """Give each tile the mean and covariance of colours of the tile before it, by a linear map."""
    pixels = batch.flatten(2)
    means = pixels.mean(2, keepdim=True)
    centred = pixels - means
    values, vectors = torch.linalg.eigh(centred @ centred.mT / centred.shape[2])
    deviations = values.clamp(min=_LEAST_VARIANCE).sqrt()[:, None]
    colouring = (vectors * deviations) @ vectors.mT
    whitening = (vectors / deviations) @ vectors.mT
    return (colouring.roll(1, 0) @ whitening @ centred + means.roll(1, 0)).clamp(0, 1).reshape(batch.shape)


def contrast(own: Tensor, other: Tensor) -> Tensor:
    """Return the contrastive loss between two views' features of the same tiles."""
    distances = (normalize(own.float(), dim=1) - normalize(other.float(), dim=1)).square().sum(1).flatten(1)
    widest = distances.topk(max(1, round(_SELECTED_SHARE * distances.shape[1]))).values
    return (widest.mean(1) - _MARGIN).relu().mean()


def mixed_features(backbone: nn.Module, batch: Tensor, rng: np.random.Generator) -> tuple[Scales, Tensor]:
    """Features from between two waters, and the contrastive loss. Colour moves no box, so the labels still hold."""
    with torch.autocast(batch.device.type, enabled=False):
        both = torch.cat([batch, in_each_others_water(batch)]).contiguous(memory_format=torch.channels_last)
    pairs = [features.chunk(2) for features in backbone(both)]
    shares = torch.from_numpy(rng.beta(2, 2, (len(batch), 1, 1, 1))).to(pairs[0][0])
    fine, middle, coarse = (own.lerp(other, shares) for own, other in pairs)
    return (fine, middle, coarse), torch.stack([contrast(*pair) for pair in pairs]).mean()
