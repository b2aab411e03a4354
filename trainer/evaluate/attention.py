"""Where a network looks: Grad-CAM (Selvaraju et al., 2017) and its feature maps."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch

from edge.detect.detections import Detections
from edge.detect.inference import filter_by_score
from edge.detect.model_file import ModelFile
from edge.detect.stream import decode_boxes
from edge.enhance import Enhancement
from edge.media import letterbox
from trainer.nets.backend import TorchBackend
from trainer.nets.export import load_network
from trainer.plots import grid, png

_STAGES = ("Backbone, stride 32", "Neck, stride 8", "Neck, stride 16", "Neck, stride 32")


@dataclass(frozen=True)
class Attention:
    """A picture's detections, with its Grad-CAM heat map and its feature maps."""

    bgr: np.ndarray
    """Fitted and enhanced. All else is in its pixels."""
    found: Detections
    heat: np.ndarray
    """From 0 to 1."""
    features: dict[str, np.ndarray]
    """By stage, the mean over its channels."""


def attend(model: ModelFile, raw: np.ndarray, enhancement: Enhancement | None = None) -> Attention:
    info = model.info
    net = load_network(model)
    bgr = (enhancement or info.enhancement).build()(letterbox.fit(raw, info.input_size_px))
    padded = letterbox.pad(bgr, info.input_size_px)[None]
    size_px = letterbox.size_of(bgr)
    threshold = info.verifier.likely_score if info.verifier else info.threshold  # it is the detector that is explained
    rows = filter_by_score(TorchBackend(net).infer(padded)[0], threshold)

    from_backbone = net.backbone(torch.from_numpy(letterbox.to_batch(padded)))
    from_neck = net.neck(*from_backbone)
    logits = torch.cat([each.flatten(0, 3) for each in net.logits(from_neck)])
    scores = logits[:, 4].sigmoid() * logits[:, 5:].sigmoid().amax(1)
    # What is explained is every box that passes the threshold, or else the best there is.
    explained = logits[scores >= scores.max().clamp(max=threshold), 4].sum()
    gradients = torch.autograd.grad(explained, from_neck)

    def in_picture(plane: torch.Tensor) -> np.ndarray:
        left, top = letterbox.corner_of(size_px, info.input_size_px)
        return cv2.resize(plane.detach().numpy(), info.input_size_px)[top : top + size_px[1], left : left + size_px[0]]

    heat = np.sum([in_picture(_grad_cam(*pair)) for pair in zip(from_neck, gradients, strict=True)], axis=0)
    features = {name: in_picture(x[0].mean(0)) for name, x in zip(_STAGES, (from_backbone[2], *from_neck), strict=True)}
    found = decode_boxes(rows, size_px, info.input_size_px, info.nms_iou)
    return Attention(bgr, found, heat / max(heat.max(), 1e-9), features)


def _grad_cam(features: torch.Tensor, gradient: torch.Tensor) -> torch.Tensor:
    """The gradient is summed and not averaged, so that the three scales weigh alike."""
    return (gradient.sum((2, 3), keepdim=True) * features).sum(1)[0].relu()


def as_png(rows: dict[str, Attention]) -> bytes:
    """Draw a row for each: the picture with its boxes, Grad-CAM, and the feature maps."""
    height, width = next(iter(rows.values())).heat.shape
    figure, panels = grid(len(rows), 2 + len(_STAGES), (2.2, 2.2 * min(height / width, 1.5) + 0.3))
    for (name, each), (picture, cam, *maps) in zip(rows.items(), panels, strict=True):
        picture.imshow(each.bgr[..., ::-1])
        for left, top, right, bottom in each.found.xyxy:
            picture.plot([left, right, right, left, left], [top, top, bottom, bottom, top], color="#ffb000", lw=1.2)
        cam.imshow(cv2.cvtColor(each.bgr, cv2.COLOR_BGR2GRAY), cmap="gray")
        cam.imshow(each.heat, cmap="inferno", alpha=0.6, vmin=0, vmax=1)
        for axes, plane in zip(maps, each.features.values(), strict=True):
            axes.imshow(plane, cmap="viridis")
        for axes, title in zip((picture, cam, *maps), (name, "Grad-CAM", *_STAGES), strict=True):
            axes.set_title(title, fontsize=8, parse_math=False)
            axes.set(xlim=(0, each.heat.shape[1] - 1), ylim=(each.heat.shape[0] - 1, 0))
            axes.set_axis_off()
    return png(figure)
