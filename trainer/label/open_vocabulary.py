"""OWL-ViT (Minderer et al., 2022), which finds things by their name with no training."""

import cv2
import numpy as np
import torch
from transformers import AutoTokenizer, OwlViTForObjectDetection
from transformers.utils import logging

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from edge.detect.detections import Detections, box_areas, nms
from edge.media.letterbox import size_of, to_batch
from trainer.nets.precision import autocast, best_device

_CLIP_MEAN = torch.tensor([0.48145466, 0.4578275, 0.40821073])[:, None, None]
_CLIP_STD = torch.tensor([0.26862954, 0.26130258, 0.27577711])[:, None, None]
_NMS_IOU = 0.3


class OpenVocabulary:
    """An OWL-ViT detector for classes that are given by name.

    It takes a raw BGR picture and returns its boxes. Class i is `classes[i]`, which must be English.
    """

    def __init__(self, name_or_folder: str, classes: list[str], confidence: float, side_px: int | None = None) -> None:
        """A `side_px` below the network's own is faster, and enough for things that fill the picture."""
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        self._device = best_device()
        self._confidence = confidence
        try:
            net, loading = OwlViTForObjectDetection.from_pretrained(name_or_folder, output_loading_info=True)
            tokenizer = AutoTokenizer.from_pretrained(name_or_folder)
        except (OSError, ValueError) as error:
            raise CrabmapError(
                Code.MODEL_INVALID, f"could not load {name_or_folder}: {str(error).splitlines()[0]}"
            ) from error
        if loading["missing_keys"]:  # else random weights would propose the boxes
            raise CrabmapError(Code.MODEL_INVALID, f"{name_or_folder} is not an OWL-ViT detector")
        self._net = net.to(self._device).eval()
        self._side_px = side_px or net.config.vision_config.image_size
        prompts = [f"a photo of a {name}" for name in classes]
        tokens = tokenizer(prompts, padding=True, truncation=True, return_tensors="pt").to(self._device)
        with torch.no_grad():
            self._queries = net.owlvit.text_projection(net.owlvit.text_model(**tokens).pooler_output)[None]

    def __call__(self, bgr: np.ndarray) -> Detections:
        shrinks = max(bgr.shape) > self._side_px
        square = cv2.resize(bgr, (self._side_px,) * 2, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)
        pixels = ((torch.from_numpy(to_batch(square[None])) - _CLIP_MEAN) / _CLIP_STD).to(self._device)
        with torch.no_grad():
            with autocast(self._device):
                grid = self._net.image_embedder(pixels, interpolate_pos_encoding=True)[0].float()
            cells = grid.flatten(1, 2)
            scores = self._net.class_predictor(cells, self._queries)[0][0].sigmoid().cpu().double().numpy()
            boxes = self._net.box_predictor(cells, grid, interpolate_pos_encoding=True)[0].cpu().double().numpy()
        centres = boxes[:, :2]
        halves = boxes[:, 2:] / 2
        xyxy = np.hstack([centres - halves, centres + halves]).clip(0, 1) * (size_of(bgr) * 2)
        found = Detections(xyxy, scores.max(axis=1), scores.argmax(axis=1))
        return nms(found[(found.scores >= self._confidence) & (box_areas(xyxy) >= 1)], _NMS_IOU)
