"""From a box to the mask of what is in it, by SAM 2."""

import cv2
import numpy as np
import torch
from transformers import Sam2Config, Sam2Model
from transformers.utils import logging

from edge.media.letterbox import size_of, to_batch
from trainer.nets.precision import best_device

SAM = "facebook/sam2.1-hiera-tiny"
_MARGIN = 0.12
_MEAN, _DEVIATION = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]


class Segmenter:
    """A SAM 2 network that finds the mask of what is in a box.

    It is shown the box's surroundings alone, which need far fewer pixels than its own 1,024.
    """

    def __init__(self, side_px: int = 384) -> None:
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        config = Sam2Config.from_pretrained(SAM)
        config.vision_config.backbone_feature_sizes = [[side_px // stride] * 2 for stride in (4, 8, 16)]
        config.prompt_encoder_config.image_size = side_px
        self._device = best_device()
        self._side_px = side_px
        self._net = Sam2Model.from_pretrained(SAM, config=config).to(self._device).eval()

    @torch.no_grad()
    def __call__(self, bgr: np.ndarray, xyxy: np.ndarray) -> tuple[np.ndarray, float]:
        """An alpha plane of the picture's size, and the IoU that SAM expects of it."""
        margin_px = _MARGIN * (xyxy[2:] - xyxy[:2]).max() * np.array([-1, -1, 1, 1])
        left, top, right, bottom = (xyxy + margin_px).clip(0, size_of(bgr) * 2).astype(int)
        region = bgr[top:bottom, left:right]
        square = cv2.resize(region, (self._side_px,) * 2, interpolation=cv2.INTER_CUBIC)
        prompt = (xyxy - (left, top) * 2) / (size_of(region) * 2) * self._side_px
        pixels = (torch.from_numpy(to_batch(square[None])) - _MEAN) / _DEVIATION
        answer = self._net(
            pixel_values=pixels.to(self._device),
            input_boxes=torch.from_numpy(prompt).float()[None, None].to(self._device),
            multimask_output=False,
        )
        logits = cv2.resize(answer.pred_masks[0, 0, 0].cpu().numpy(), size_of(region), interpolation=cv2.INTER_CUBIC)
        alpha = np.zeros(bgr.shape[:2], np.uint8)
        alpha[top:bottom, left:right] = 255 * np.clip(0.5 + logits / 2, 0, 1)
        return alpha, float(answer.iou_scores.flatten()[0])
