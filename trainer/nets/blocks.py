"""The building blocks that the networks share."""

import torch
from torch import Tensor, nn

Scales = tuple[Tensor, Tensor, Tensor]
"""Features at strides 8, 16 and 32."""


def conv(
    inputs: int, outputs: int, size: int = 1, stride: int = 1, groups: int = 1, activation: type[nn.Module] = nn.SiLU
) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, groups=groups, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), activation())


class Residual(nn.Sequential):
    """A bottleneck of two convolutions, with a skip connection round it."""

    def __init__(self, channels: int, narrow: int) -> None:
        super().__init__(conv(channels, narrow), conv(narrow, channels, 3))

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class C3(nn.Module):
    """A cross-stage partial block: half the channels pass through bottlenecks and half go round them."""

    def __init__(self, inputs: int, outputs: int, residuals: int = 0) -> None:
        """A backbone's has `residuals`. A neck's has one plain bottleneck."""
        super().__init__()
        half = outputs // 2
        first = conv(inputs, half)
        rest: list[nn.Module] = [Residual(half, half) for _ in range(residuals)]
        self.through = nn.Sequential(first, *(rest or [conv(half, half), conv(half, half, 3)]))
        self.around = conv(inputs, half)
        self.join = conv(outputs, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.join(torch.cat([self.through(x), self.around(x)], 1))


class SPPF(nn.Module):
    """A spatial pyramid pooling block: three 5×5 pools in a row see 5, 9 and 13 cells."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.narrow = conv(inputs, inputs // 2)
        self.pool = nn.MaxPool2d(5, 1, 2)
        self.join = conv(inputs * 2, outputs)

    def forward(self, x: Tensor) -> Tensor:
        levels = [self.narrow(x)]
        for _ in range(3):
            levels.append(self.pool(levels[-1]))
        return self.join(torch.cat(levels, 1))


class SqueezeExcite(nn.Module):
    """A squeeze-and-excitation block, which weighs each channel by the whole picture's features."""

    def __init__(self, channels: int, squeezed: int) -> None:
        super().__init__()
        self.conv_reduce = nn.Conv2d(channels, squeezed, 1)
        self.conv_expand = nn.Conv2d(squeezed, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        return x * nn.functional.hardsigmoid(self.conv_expand(self.conv_reduce(x.mean((2, 3), keepdim=True)).relu()))


class StagedBackbone(nn.Module):
    """A backbone whose last three stages end at strides 8, 16 and 32."""

    channels: tuple[int, int, int]

    def __init__(self, *stages: nn.Module) -> None:
        super().__init__()
        self.stages = nn.ModuleList(stages)

    def forward(self, x: Tensor) -> Scales:
        features = []
        for stage in self.stages:
            x = stage(x)
            features.append(x)
        return features[-3], features[-2], features[-1]
