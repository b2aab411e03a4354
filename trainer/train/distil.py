"""An extra loss that pulls the backbone's features towards those of a pre-trained network."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity, interpolate

from trainer.nets.mobilenet import MOBILENET, pretrained_mobilenet
from trainer.nets.shufflenet import ShuffleNetV2
from trainer.nets.vit import DINOV2

TEACHERS = {"mobilenet": MOBILENET, "dinov2": DINOV2}
_DINO_PIXELS = 2 * 192 * 192
"""Of each batch. It costs far more per pixel than the network that it teaches."""


class Distillation(nn.Module):
    """A loss on the distance between the backbone's features and a pre-trained teacher's."""

    def __init__(self, teacher: str, device: torch.device) -> None:
        super().__init__()
        self._teacher, widths = (_mobilenet if teacher == "mobilenet" else _dinov2)(device)
        self.projections = nn.ModuleList(
            nn.Conv2d(own, theirs, 1) for own, theirs in zip(ShuffleNetV2.channels[1:], widths, strict=True)
        )

    def forward(self, batch: Tensor, features: tuple[Tensor, Tensor, Tensor]) -> Tensor:
        """The mean cosine distance at strides 16 and 32."""
        mean, deviation = batch.new_tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
        with torch.no_grad():
            targets = self._teacher((batch - mean) / deviation)
        distances = [
            1 - cosine_similarity(project(own[: len(target)]).float(), target - target.mean((0, 2, 3), keepdim=True))
            for project, own, target in zip(self.projections, features[1:], targets, strict=True)
        ]
        return torch.stack([distance.mean() for distance in distances]).sum()


_Teacher = tuple[Callable[[Tensor], list[Tensor]], tuple[int, ...]]


def _mobilenet(device: torch.device) -> _Teacher:
    net = pretrained_mobilenet().to(device).eval()
    return lambda batch: [x.float() for x in net(batch)[1:]], net.channels[1:]


def _dinov2(device: torch.device) -> _Teacher:
    from transformers import AutoModel
    from transformers.utils import logging

    logging.disable_progress_bar()
    net = AutoModel.from_pretrained(TEACHERS["dinov2"]).to(device).eval()

    def features(batch: Tensor) -> list[Tensor]:
        batch = batch[: max(1, _DINO_PIXELS // batch[0, 0].numel())]
        tokens = net(interpolate(batch, scale_factor=14 / 16, mode="bilinear")).last_hidden_state[:, 1:].float()
        grid = tokens.unflatten(1, (batch.shape[2] // 16, -1)).permute(0, 3, 1, 2)
        return [grid, nn.functional.avg_pool2d(grid, 2)]

    return features, (net.config.hidden_size,) * 2
