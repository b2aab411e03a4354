"""A PyTorch network behind the boat's `Backend` interface, to score it before it is a file."""

import numpy as np
import torch

from edge.media.letterbox import to_batch
from trainer.nets.yolo import DecodedYolo, Yolo


class TorchBackend:
    """A back end that runs a PyTorch network."""

    name = "pytorch"

    def __init__(self, net: Yolo) -> None:
        self._decoded = DecodedYolo(net).eval()
        self._device = net.anchors_px.device

    @torch.no_grad()
    def infer(self, pictures: np.ndarray) -> np.ndarray:
        tiles = torch.from_numpy(to_batch(pictures)).to(self._device).contiguous(memory_format=torch.channels_last)
        return np.asarray(self._decoded(tiles).cpu())
