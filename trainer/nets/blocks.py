"""The building blocks of YOLOv5's neck."""

import torch
from torch import Tensor, nn


def conv(inputs: int, outputs: int, size: int = 1, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs), nn.SiLU()
    )


class C3(nn.Module):
    """A cross-stage partial block: half the channels pass through a bottleneck and half go round it."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        half = outputs // 2
        self.through = nn.Sequential(conv(inputs, half), conv(half, half), conv(half, half, 3))
        self.around = conv(inputs, half)
        self.join = conv(outputs, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.join(torch.cat([self.through(x), self.around(x)], 1))


class SPPF(nn.Module):
    """Spatial pyramid pooling: three 5×5 pools in a row see 5, 9 and 13 cells."""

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
