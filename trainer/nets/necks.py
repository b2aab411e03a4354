"""What joins a backbone's three scales. Channels are given fine to coarse."""

import torch
from torch import Tensor, nn

from trainer.nets.blocks import C3, SPPF, Scales, conv

Channels = tuple[int, int, int]


class PanNeck(nn.Module):
    """YOLOv5's neck. It carries context down to the fine scale, and then detail back up to the coarse one."""

    def __init__(self, inputs: Channels, channels: Channels) -> None:
        super().__init__()
        self.channels = channels
        fine, middle, coarse = channels
        self.enlarge = nn.Upsample(scale_factor=2.0)
        self.top = nn.Sequential(SPPF(inputs[2], coarse), conv(coarse, middle))
        self.lateral = nn.Sequential(C3(middle + inputs[1], middle), conv(middle, fine))
        self.fine = C3(fine + inputs[0], fine)
        self.shrink_fine = conv(fine, fine, 3, 2)
        self.middle = C3(2 * fine, middle)
        self.shrink_middle = conv(middle, middle, 3, 2)
        self.coarse = C3(2 * middle, coarse)

    def forward(self, fine: Tensor, middle: Tensor, coarse: Tensor) -> Scales:
        top = self.top(coarse)
        lateral = self.lateral(torch.cat([self.enlarge(top), middle], 1))
        fine = self.fine(torch.cat([self.enlarge(lateral), fine], 1))
        middle = self.middle(torch.cat([self.shrink_fine(fine), lateral], 1))
        return fine, middle, self.coarse(torch.cat([self.shrink_middle(middle), top], 1))


def _five_convs(inputs: int, wide: int) -> nn.Sequential:
    half = wide // 2
    return nn.Sequential(
        conv(inputs, half), conv(half, wide, 3), conv(wide, half), conv(half, wide, 3), conv(wide, half)
    )


class FpnNeck(nn.Module):
    """YOLOv3's neck. It only carries context down."""

    def __init__(self, inputs: Channels, channels: Channels) -> None:
        super().__init__()
        self.channels = channels
        fine, middle, coarse = channels
        self.top = _five_convs(inputs[2], coarse)
        self.down_top = nn.Sequential(conv(coarse // 2, coarse // 4), nn.Upsample(scale_factor=2.0))
        self.middle = _five_convs(coarse // 4 + inputs[1], middle)
        self.down_middle = nn.Sequential(conv(middle // 2, middle // 4), nn.Upsample(scale_factor=2.0))
        self.fine = _five_convs(middle // 4 + inputs[0], fine)
        self.widen = nn.ModuleList(conv(width // 2, width, 3) for width in channels)

    def forward(self, fine: Tensor, middle: Tensor, coarse: Tensor) -> Scales:
        coarse = self.top(coarse)
        middle = self.middle(torch.cat([self.down_top(coarse), middle], 1))
        fine = self.fine(torch.cat([self.down_middle(middle), fine], 1))
        return self.widen[0](fine), self.widen[1](middle), self.widen[2](coarse)
