"""GCANet and FUnIE-GAN's generator. Both take and give BGR from 0 to 1, and begin as the identity."""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, pad, relu


def zero_init(layer: nn.Conv2d) -> nn.Conv2d:
    for weight in layer.parameters():
        nn.init.zeros_(weight)
    return layer


def conv_norm(inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation, bias=False)
    return nn.Sequential(conv, nn.InstanceNorm2d(outputs, affine=True))


class _Smoothing(nn.Module):
    """One filter for every channel. Before a dilated convolution, it lets neighbours mix, against a grid pattern."""

    def __init__(self, dilation: int, width: int) -> None:
        super().__init__()
        self.reach = dilation - 1
        self.width = width
        self.weight = nn.Parameter(pad(torch.ones(1, 1, 1, 1), [self.reach] * 4))

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):  # in bfloat16, a CPU is slow at this
            return conv2d(x.float(), self.weight.repeat(self.width, 1, 1, 1), None, 1, self.reach, groups=self.width)


def _smoothed_conv(width: int, dilation: int) -> nn.Sequential:
    layers = nn.Sequential()
    if dilation > 1:
        layers.append(_Smoothing(dilation, width))
    return layers.append(conv_norm(width, width, 1, dilation))


class DilatedResidual(nn.Module):
    """A residual block of two dilated convolutions, each behind a smoothing filter."""

    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.first = _smoothed_conv(width, dilation)
        self.second = _smoothed_conv(width, dilation)

    def forward(self, x: Tensor) -> Tensor:
        return relu(x + self.second(relu(self.first(x))))


class Gcanet(nn.Module):
    """The gated context aggregation network (Chen et al., 2019): smoothed dilated blocks, and a gate over three depths.

    Departure: instance norms discard the picture's own colour, so the last layer also sees the picture and its mean.
    """

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.encode = nn.Sequential(
            conv_norm(4, width), nn.ReLU(), conv_norm(width, width), nn.ReLU(), conv_norm(width, width, 2), nn.ReLU()
        )
        self.shallow = nn.Sequential(*(DilatedResidual(width, dilation) for dilation in (2, 2, 2, 4)))
        self.deep = nn.Sequential(*(DilatedResidual(width, dilation) for dilation in (4, 4, 1)))
        self.gate = nn.Conv2d(3 * width, 3, 3, padding=1)
        self.decode = nn.Sequential(
            nn.ConvTranspose2d(width, width, 4, 2, 1),
            nn.InstanceNorm2d(width, affine=True),
            nn.ReLU(),
            conv_norm(width, width),
            nn.ReLU(),
        )
        self.last = zero_init(nn.Conv2d(width + 6, 3, 1))

    def forward(self, x: Tensor) -> Tensor:
        across, down = (
            (x.narrow(axis, 1, x.shape[axis] - 1) - x.narrow(axis, 0, x.shape[axis] - 1)).abs() for axis in (3, 2)
        )
        edges = pad(across, [0, 1]) + pad(across, [1, 0]) + pad(down, [0, 0, 0, 1]) + pad(down, [0, 0, 1, 0])
        levels = [self.encode(torch.cat([x - 0.5, edges.mean(1, keepdim=True)], 1))]
        levels.append(self.shallow(levels[0]))
        levels.append(self.deep(levels[1]))
        gates = self.gate(torch.cat(levels, 1))
        fused = levels[0] * gates[:, :1] + levels[1] * gates[:, 1:2] + levels[2] * gates[:, 2:]
        return x + self.last(torch.cat([self.decode(fused), with_mean(x)], 1))


def with_mean(x: Tensor) -> Tensor:
    """The picture and its mean colour, about as large as a normed layer's output."""
    return 8 * (torch.cat([x, 0 * x + x.mean((2, 3), keepdim=True)], 1) - 0.5)


class FunieGenerator(nn.Module):
    """FUnIE-GAN's U-Net (Islam, Xia and Sattar, 2020): five halvings, with 32, 128 and then 256 channels.

    Departure: it gives the change to its input and not a whole picture, which lets a few dozen pairs train it.
    """

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        widths = [3, width // 2, 2 * width, 4 * width, 4 * width, 4 * width]
        self.downs = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(widths[n], widths[n + 1], 4, 2, 1, bias=False),
                nn.BatchNorm2d(widths[n + 1]) if 0 < n < 4 else nn.Identity(),
                nn.LeakyReLU(0.2),
            )
            for n in range(5)
        )
        self.ups = nn.ModuleList(
            nn.Sequential(
                nn.ConvTranspose2d(widths[n + 1] * (2 if n < 4 else 1), widths[n], 4, 2, 1, bias=False),
                nn.BatchNorm2d(widths[n]),
                nn.ReLU(),
            )
            for n in range(4, 0, -1)
        )
        last = zero_init(nn.Conv2d(2 * widths[1], 3, 4))
        self.last = nn.Sequential(nn.Upsample(scale_factor=2.0), nn.ZeroPad2d((2, 1, 2, 1)), last, nn.Tanh())

    def forward(self, x: Tensor) -> Tensor:
        levels = [2 * x - 1]
        for down in self.downs:
            levels.append(down(levels[-1]))
        y = levels.pop()
        for up in self.ups:
            y = torch.cat([up(y), levels.pop()], 1)
        return x + self.last(y)
