"""The ShuffleNetV2 ×0.5 backbone (Ma et al., 2018). Layers are named as in torchvision's weight files."""

import torch
from torch import Tensor, nn

from trainer.nets.blocks import Scales


def _pointwise(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]


class _Fp32Conv(nn.Conv2d):
    """On a CPU, a strided depthwise convolution learns ten times slower in bfloat16."""

    def forward(self, x: Tensor) -> Tensor:
        if not torch.is_autocast_enabled("cpu"):
            return super().forward(x)
        with torch.autocast("cpu", enabled=False):
            return super().forward(x.float()).to(x.dtype)


def _depthwise(channels: int, stride: int) -> list[nn.Module]:
    layer = _Fp32Conv if stride == 2 else nn.Conv2d
    return [layer(channels, channels, 3, stride, 1, groups=channels, bias=False), nn.BatchNorm2d(channels)]


class ShuffleUnit(nn.Module):
    """A ShuffleNetV2 block.

    With stride 1, half the channels pass untouched. With stride 2, both branches see them all.
    """

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        half = outputs // 2
        self.branch1 = nn.Sequential(*_depthwise(inputs, 2), *_pointwise(inputs, half)) if stride == 2 else None
        self.branch2 = nn.Sequential(
            *_pointwise(inputs if stride == 2 else half, half),
            *_depthwise(half, stride),
            *_pointwise(half, half),
        )

    def forward(self, x: Tensor) -> Tensor:
        left, right = x.chunk(2, 1) if self.branch1 is None else (self.branch1(x), x)
        halves = [left, self.branch2(right)]
        # Interleaving the two halves is the channel shuffle.
        if torch.onnx.is_in_onnx_export():
            return torch.stack(halves, 2).flatten(1, 2)
        # The same, but it keeps the channels last in memory, where training wants them.
        return torch.stack([half.permute(0, 2, 3, 1) for half in halves], 4).flatten(3).permute(0, 3, 1, 2)


def _stage(inputs: int, outputs: int, repeats: int) -> nn.Sequential:
    return nn.Sequential(ShuffleUnit(inputs, outputs, 2), *(ShuffleUnit(outputs, outputs, 1) for _ in range(repeats)))


def _edge_filters() -> Tensor:
    """Twelve filters and their negatives: edges, lines and spots of brightness, then colour and its edges.

    Murky pictures differ far more in brightness than a crab does from its bottom. Random filters pass mostly
    that difference, and a short training never unlearns it.
    """
    smooth, slope, curve = torch.tensor([[1.0, 2, 1], [-2, 0, 2], [-1.5, 3, -1.5]])
    blur = smooth.outer(smooth)
    across = smooth.outer(slope)
    down = slope.outer(smooth)
    luma, red, blue = torch.tensor([[0.3, 0.6, 0.1], [1, -1, 0], [-0.5, -0.5, 1]])
    shapes = [across, down, across + down, across - down, smooth.outer(curve), curve.outer(smooth), slope.outer(slope)]
    pairs = [*((luma, shape) for shape in [*shapes, blur / 4]), (red, blur), (blue, blur), (red, across), (red, down)]
    filters = torch.stack([colour[:, None, None] * shape for colour, shape in pairs])
    return torch.cat([filters, -filters])


class ShuffleNetV2(nn.Module):
    """The ShuffleNetV2 ×0.5 backbone, with fixed edge filters as its first convolution."""

    channels = (48, 96, 192)

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Sequential(nn.Conv2d(3, 24, 3, 2, 1, bias=False), nn.BatchNorm2d(24), nn.ReLU())
        self.conv1[0].weight = nn.Parameter(_edge_filters(), requires_grad=False)
        self.maxpool = nn.MaxPool2d(3, 2, 1)
        self.stage2 = _stage(24, 48, 3)
        self.stage3 = _stage(48, 96, 7)
        self.stage4 = _stage(96, 192, 3)

    def forward(self, x: Tensor) -> Scales:
        fine = self.stage2(self.maxpool(self.conv1(x)))
        middle = self.stage3(fine)
        return fine, middle, self.stage4(middle)
