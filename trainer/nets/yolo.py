"""A backbone and a neck under YOLOv5's three-scale anchor head."""

import torch
from torch import Tensor, nn

from trainer.nets.architectures import ARCHITECTURES, FULL
from trainer.nets.blocks import Scales

STRIDES_PX = (8, 16, 32)
ANCHORS_PER_CELL = 3


class Yolo(nn.Module):
    """A one-stage anchor-based detector, as it is trained."""

    anchors_px: Tensor

    def __init__(self, anchors_px: Tensor, class_count: int, architecture: str = FULL) -> None:
        """`anchors_px` holds nine widths and heights, smallest first."""
        super().__init__()
        self.register_buffer("anchors_px", anchors_px.float().reshape(len(STRIDES_PX), ANCHORS_PER_CELL, 2))
        parts = ARCHITECTURES[architecture]
        self.architecture = architecture
        self.backbone = parts.backbone()
        self.neck = parts.neck(self.backbone.channels, parts.channels)
        heads = [nn.Conv2d(width, ANCHORS_PER_CELL * (5 + class_count), 1) for width in self.neck.channels]
        for head in heads:
            assert head.bias is not None
            head.bias.data.view(ANCHORS_PER_CELL, -1)[:, 4] = -5.0  # nearly every cell is empty
        self.heads = nn.ModuleList(heads)
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.eps = 1e-3  # one that FP16's rounding of variances cannot upset
                module.momentum = 0.03

    def forward(self, batch: Tensor) -> list[Tensor]:
        """Per scale, logits as (picture, anchor, row, column, x y w h objectness classes)."""
        return self.logits(self.neck(*self.backbone(batch)))

    def logits(self, from_neck: Scales) -> list[Tensor]:
        maps = [head(x) for head, x in zip(self.heads, from_neck, strict=True)]
        return [x.reshape(x.shape[0], ANCHORS_PER_CELL, -1, *x.shape[2:]).permute(0, 1, 3, 4, 2) for x in maps]


def decode_xyxy(logits: Tensor, cells_xy: Tensor, anchors_px: Tensor, stride_px: int) -> Tensor:
    """Turn logits into boxes.

    A centre may lie half a cell outside its own, and a side may be up to four times its anchor's.
    """
    unit = logits[..., :4].sigmoid() * 2
    centres = (unit[..., :2] - 0.5 + cells_xy) * stride_px
    halves = unit[..., 2:] * unit[..., 2:] * anchors_px / 2
    return torch.cat([centres - halves, centres + halves], -1)


class DecodedYolo(nn.Module):
    """The network as the boat runs it: the output is what `Backend.infer` returns."""

    def __init__(self, net: Yolo) -> None:
        super().__init__()
        self.net = net

    def forward(self, batch: Tensor) -> Tensor:
        """`decode_xyxy` with the boxes along the last axis, where a runtime works on many at once."""
        logits = []
        cells_px = []
        strides_px = []
        sides_px = []
        for own, anchors_px, stride_px in zip(self.net(batch), self.net.anchors_px.unbind(), STRIDES_PX, strict=True):
            logits.append(own.float().permute(0, 4, 1, 2, 3).flatten(2))
            zeros = 0 * anchors_px.T[..., None, None]  # made from a weight, so that no grid is stored in the file
            columns, rows = (torch.arange(own.shape[axis]).to(zeros) - 0.5 for axis in (3, 2))
            zeros = zeros + 0 * columns + 0 * rows[:, None]
            cells_px.append(stride_px * torch.stack([zeros[0] + columns, zeros[1] + rows[:, None]]).flatten(1))
            strides_px.append((zeros + 2 * stride_px).flatten(1))
            sides_px.append((zeros + 2 * anchors_px.T[..., None, None]).flatten(1))
        unit = torch.cat(logits, 2).sigmoid()
        centres = unit[:, :2] * torch.cat(strides_px, 1) + torch.cat(cells_px, 1)
        sizes = unit[:, 2:4]
        halves = sizes * sizes * torch.cat(sides_px, 1)
        return torch.cat([centres - halves, centres + halves, unit[:, 4:5] * unit[:, 5:]], 1).transpose(1, 2)
