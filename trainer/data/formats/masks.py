"""Instance masks: a PNG of the picture's stem under `masks/`, with its own value for each animal."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from edge.detect.detections import box_iou
from edge.media.letterbox import size_of
from trainer.data.samples import Label

_LEAST_IOU = 0.7
_LEAST_FILL = 0.13
"""Of its box. Less is the sliver that is left where another instance was drawn over it."""
_MOST_INSTANCES = 255


def with_outlines(labels: list[Label], mask_file: Path) -> list[Label]:
    """Give each box the outline of the instance that fills it, whatever their order."""
    mask = cv2.imdecode(np.append(np.fromfile(mask_file, np.uint8), np.uint8(0)), cv2.IMREAD_ANYDEPTH)
    if mask is None:
        raise CrabmapError(Code.DATASET_INVALID, f"{mask_file} is not a picture, or is damaged")
    outlines = []
    boxes = []
    for value in np.unique(mask[mask > 0])[:_MOST_INSTANCES]:
        instance = (mask == value).astype(np.uint8)
        left, top, width, height = cv2.boundingRect(instance)
        if instance.sum() < _LEAST_FILL * width * height:
            continue
        rings = cv2.findContours(instance, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        outlines.append([((ring[:, 0] + 0.5) / size_of(mask)).astype(np.float32) for ring in rings])
        boxes.append(np.divide([left, top, left + width, top + height], size_of(mask) * 2))
    overlaps = box_iou(np.reshape([label.xyxy for label in labels], (-1, 4)), np.reshape(boxes, (-1, 4)))
    return [
        replace(label, outline=outlines[row.argmax()]) if row.max(initial=0) >= _LEAST_IOU else label
        for label, row in zip(labels, overlaps, strict=True)
    ]
