"""DIoU or GIoU for the boxes, and cross-entropy for objectness and classes."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, one_hot

from trainer.data.anchors import MAX_ANCHOR_RATIO
from trainer.nets.yolo import STRIDES_PX, decode_xyxy

_MOST_EMPHASIS = 4.0
_WEIGHTS = {"box": 2.0, "objectness": 1.0, "class": 0.5}


def iou_and_diou(a_xyxy: Tensor, b_xyxy: Tensor) -> tuple[Tensor, Tensor]:
    """DIoU is IoU less the squared distance between the centres over the enclosing box's squared diagonal."""
    a_low, a_high = a_xyxy.chunk(2, -1)
    b_low, b_high = b_xyxy.chunk(2, -1)
    shared = (a_high.minimum(b_high) - a_low.maximum(b_low)).clamp(min=0).prod(-1)
    iou = shared / ((a_high - a_low).prod(-1) + (b_high - b_low).prod(-1) - shared + 1e-7)
    distance2 = ((a_low + a_high - b_low - b_high) / 2).square().sum(-1)
    diagonal2 = (a_high.maximum(b_high) - a_low.minimum(b_low)).square().sum(-1)
    return iou, iou - distance2 / (diagonal2 + 1e-7)


def iou_and_giou(a_xyxy: Tensor, b_xyxy: Tensor) -> tuple[Tensor, Tensor]:
    """GIoU is IoU less the share of the enclosing box that neither covers."""
    iou = iou_and_diou(a_xyxy, b_xyxy)[0]
    a_low, a_high = a_xyxy.chunk(2, -1)
    b_low, b_high = b_xyxy.chunk(2, -1)
    union = ((a_high - a_low).prod(-1) + (b_high - b_low).prod(-1)) / (1 + iou)
    return iou, iou - 1 + union / ((a_high.maximum(b_high) - a_low.minimum(b_low)).prod(-1) + 1e-7)


_OVERLAPS = {"diou": iou_and_diou, "giou": iou_and_giou}


def assign(xyxy: Tensor, anchors_px: Tensor, stride_px: int, grid_xy: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Assign labels to anchors and cells at one scale, and return the three for each match.

    A box goes to every anchor of about its size, in its own cell and the nearer neighbour along each axis.
    """
    ratios = (xyxy[:, None, 2:] - xyxy[:, None, :2]) / anchors_px
    labels, anchors = torch.where(ratios.maximum(1 / ratios).amax(-1) < MAX_ANCHOR_RATIO)
    centres = (xyxy[labels, :2] + xyxy[labels, 2:]) / 2 / stride_px
    towards = torch.where(centres.frac() < 0.5, -1, 1)
    steps = torch.tensor([[0, 0], [1, 0], [0, 1]], device=xyxy.device)
    cells_xy = (centres.long() + steps[:, None] * towards).flatten(0, 1)
    inside = ((cells_xy >= 0) & (cells_xy < grid_xy)).all(-1)
    return labels.repeat(3)[inside], anchors.repeat(3)[inside], cells_xy[inside]


def detection_loss(
    outputs: list[Tensor], labels: Tensor, anchors_px: Tensor, box_loss: str = "diou"
) -> dict[str, Tensor]:
    """The weighted parts of the loss. `labels` has rows of picture, class, certainty and xyxy in pixels."""
    grids_xy = [torch.tensor([logits.shape[3], logits.shape[2]], device=logits.device) for logits in outputs]
    assigned = [
        assign(labels[:, 3:], scale_anchors_px, stride_px, grid_xy)
        for scale_anchors_px, stride_px, grid_xy in zip(anchors_px, STRIDES_PX, grids_xy, strict=True)
    ]
    # A box of a common size fits many anchors and a very large one fits few. Each should count about the same.
    counts = torch.bincount(torch.cat([rows for rows, _, _ in assigned]), minlength=len(labels)).clamp(min=1).float()
    emphasis = (counts.mean() / counts).clamp(max=_MOST_EMPHASIS)

    sums = {name: outputs[0].new_zeros((), dtype=torch.float32) for name in _WEIGHTS}
    for logits, (rows, anchors, cells_xy), scale_anchors_px, stride_px in zip(
        outputs, assigned, anchors_px, STRIDES_PX, strict=True
    ):
        logits = logits.float()
        where = (labels[rows, 0].long(), anchors, cells_xy[:, 1], cells_xy[:, 0])
        chosen = logits[where]
        xyxy = decode_xyxy(chosen, cells_xy, scale_anchors_px[anchors], stride_px)
        iou, fit = _OVERLAPS[box_loss](xyxy, labels[rows, 3:])
        # Objectness learns how well its box fits, so that the best-fitting box survives suppression.
        objectness_logits = logits[..., 4].flatten()
        places = torch.arange(len(objectness_logits), device=objectness_logits.device).view(logits.shape[:4])[where]
        objectness = torch.zeros_like(objectness_logits).scatter_reduce(
            0, places, iou.detach() * labels[rows, 2], "amax"
        )
        weights = torch.ones_like(objectness_logits).scatter_reduce(
            0, places, emphasis[rows], "amax", include_self=False
        )
        classes = one_hot(labels[rows, 1].long(), logits.shape[-1] - 5).float()
        sums["box"] += (1 - fit) @ emphasis[rows]
        sums["objectness"] += binary_cross_entropy_with_logits(objectness_logits, objectness, weights, reduction="sum")
        sums["class"] += binary_cross_entropy_with_logits(chosen[:, 5:], classes, reduction="sum")
    return {name: weight * sums[name] / counts.sum().clamp(min=48) for name, weight in _WEIGHTS.items()}
