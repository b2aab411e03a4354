"""Distilling a detector: a slim neck learns to imitate a trained one, on that one's own backbone."""

import copy

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cosine_similarity
from torch.nn.utils import fuse_conv_bn_eval

from trainer.nets.architectures import SLIM
from trainer.nets.blocks import Scales
from trainer.nets.yolo import STRIDES_PX, Yolo, decode_xyxy
from trainer.train.loss import iou_and_diou

_LEAST_OBJECTNESS = 0.03
"""Below it, the teacher's box means nothing."""


def student_of(teacher: Yolo, class_count: int, seed: int) -> Yolo:
    """Return a slim network on the teacher's backbone.

    The backbone is frozen, so that one forward pass through it serves both, and no backward pass is needed.
    """
    torch.manual_seed(seed)
    student = Yolo(teacher.anchors_px, class_count, SLIM)
    student.backbone = copy.deepcopy(teacher.backbone).requires_grad_(False)
    return student


class Imitation(nn.Module):
    """A loss on the distance between a student detector and its teacher."""

    def __init__(self, teacher: Yolo, student: Yolo, device: torch.device) -> None:
        super().__init__()
        frozen = _without_batch_norms(teacher).to(device).requires_grad_(False)
        frozen.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._teachers = [frozen]  # a list keeps it out of the optimiser and the checkpoint
        self.projections = nn.ModuleList(
            nn.Conv2d(own, theirs, 1) for own, theirs in zip(student.neck.channels, teacher.neck.channels, strict=True)
        )

    def features(self, batch: Tensor) -> Scales:
        return self._teachers[0].backbone(batch)

    def forward(self, features: Scales, from_neck: Scales, outputs: list[Tensor]) -> Tensor:
        """How far the student's features, scores and boxes are from the teacher's."""
        teacher = self._teachers[0]
        targets = teacher.neck(*features)
        distances = [
            1 - cosine_similarity(project(own), target - target.mean((0, 2, 3), keepdim=True)).float().mean()
            for project, own, target in zip(self.projections, from_neck, targets, strict=True)
        ]
        output_losses = map(_output_loss, outputs, teacher.logits(targets), teacher.anchors_px, STRIDES_PX)
        loss, weight = torch.stack(list(output_losses)).sum(0)
        return torch.stack(distances).mean() + loss / weight.clamp(min=24)


def _output_loss(own: Tensor, theirs: Tensor, anchors_px: Tensor, stride_px: int) -> Tensor:
    """The summed loss at one scale, and the teacher's summed objectness."""
    own = own.float()
    theirs = theirs.float()
    objectness = theirs[..., 4].sigmoid()
    where = torch.where(objectness > _LEAST_OBJECTNESS)
    own_rows = own[where]
    their_rows = theirs[where]
    weights = objectness[where]
    corner = own.new_zeros(2)  # both boxes are in the same cell, so where that is does not matter
    boxes = (decode_xyxy(rows, corner, anchors_px[where[1]], stride_px) for rows in (own_rows, their_rows))
    per_row = 2 * (1 - iou_and_diou(*boxes)[1]) + _divergence(own_rows[:, 5:], their_rows[:, 5:]).sum(1)
    return torch.stack([_divergence(own[..., 4], theirs[..., 4]).sum() + (per_row * weights).sum(), weights.sum()])


def _divergence(own: Tensor, theirs: Tensor) -> Tensor:
    """Kullback and Leibler's, from logits."""
    target = theirs.sigmoid()
    cross, least = (binary_cross_entropy_with_logits(each, target, reduction="none") for each in (own, theirs))
    return cross - least


def _without_batch_norms(net: Yolo) -> Yolo:
    net = copy.deepcopy(net).eval()
    for layers in [module for module in net.modules() if isinstance(module, nn.Sequential)]:
        for index in range(1, len(layers)):
            conv = layers[index - 1]
            norm = layers[index]
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                layers[index - 1] = fuse_conv_bn_eval(conv, norm)
                layers[index] = nn.Identity()
    return net
