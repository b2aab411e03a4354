"""Compact generators for CycleGAN and WaterGAN. They take BGR from 0 to 1 and then the range in metres."""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from trainer.research.learn.enhancers import DilatedResidual, conv_norm, with_mean, zero_init


class CycleGenerator(nn.Module):
    """CycleGAN's generator (Zhu et al., 2017). It has no use for the range.

    Departures: half the width, three residual blocks for nine, and it gives the change to its input, as `Gcanet` does.
    """

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        widths = [width // 2, width, 2 * width]
        layers = [conv_norm(3, widths[0]), conv_norm(widths[0], widths[1], 2), conv_norm(widths[1], widths[2], 2)]
        layers.append(nn.Sequential(*(DilatedResidual(widths[2]) for _ in range(3))))
        layers += [nn.Sequential(nn.Upsample(scale_factor=2.0), conv_norm(widths[n + 1], widths[n])) for n in (1, 0)]
        self.body = nn.Sequential(*(part for layer in layers for part in (layer, nn.ReLU())))
        self.last = zero_init(nn.Conv2d(widths[0] + 6, 3, 1))

    def forward(self, x: Tensor) -> Tensor:
        x = x[:, :3]
        return x + self.last(torch.cat([self.body(x - 0.5), with_mean(x)], 1))


class WaterGenerator(nn.Module):
    """WaterGAN's generator (Li et al., 2018): attenuation by range, backscatter from a small network, and a vignette.

    Departures: the backscatter takes no noise, so a picture always gives the same result, and it grows with the light
    that is lost, towards a learned colour.
    """

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.attenuation = nn.Parameter(torch.full((3, 1, 1), -0.3))
        self.veil = nn.Parameter(torch.zeros(3, 1, 1))
        self.scatter = nn.Sequential(
            nn.Conv2d(1, width // 8, 5, padding=2, padding_mode="replicate"),
            nn.LeakyReLU(0.2),
            zero_init(nn.Conv2d(width // 8, 3, 1)),
        )
        self.vignette = nn.Parameter(torch.full((3,), -0.5))
        self.gain = nn.Parameter(torch.zeros(1))

    def forward(self, x: Tensor) -> Tensor:
        """The few physical parameters are scaled up, so that they learn as fast as the rest."""
        clear = x[:, :3]
        range_m = x[:, 3:]
        left = torch.exp(-softplus(10 * self.attenuation) * range_m)
        lit = clear * left + (1 - left) * torch.sigmoid(10 * self.veil + self.scatter(range_m))
        ones = torch.ones_like(range_m)
        down, across = (2 * (ones.cumsum(axis) - 0.5) / ones.sum(axis, keepdim=True) - 1 for axis in (2, 3))
        radius2 = (down * down + across * across) / 2
        a, b, c = softplus(10 * self.vignette).unbind()
        return lit * self.gain.exp() / (1 + radius2 * (a + radius2 * (b + radius2 * c)))
