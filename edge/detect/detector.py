"""A model on a back end, with the steps before and after the network that all back ends share."""

from collections.abc import Callable

import numpy as np

from crabcore.errors import CrabmapError
from edge.detect import letterbox
from edge.detect.backends import Backend
from edge.detect.backends.onnx_runtime import OnnxRuntime
from edge.detect.detections import Detections, box_areas, suppress
from edge.detect.model_file import NMS_IOU, ModelFile

Find = Callable[[np.ndarray], Detections]
"""From a raw BGR frame to its boxes, in that frame's pixels."""


class Detector:
    def __init__(self, model: ModelFile, confidence: float | None = None, backend: Backend | None = None) -> None:
        if confidence is not None and not 0 <= confidence <= 1:
            raise CrabmapError(f"the confidence must be from 0 to 1, not {confidence}")
        self.model = model
        self.threshold = model.info.threshold if confidence is None else confidence
        self.backend = backend or OnnxRuntime(model)

    @property
    def working_size_px(self) -> tuple[int, int]:
        """Frames can be shrunk to fit this at once, with no loss to the network."""
        return self.model.info.input_size_px

    def stream(self) -> Find:
        """A finder for one camera, video or still. It applies the enhancement that the model was trained with."""
        info = self.model.info
        enhance = info.enhancement.build()

        def find(bgr: np.ndarray) -> Detections:
            fitted = letterbox.fit(bgr, self.working_size_px)
            found = find_in_prepared(self.backend, enhance(fitted), info.input_size_px, self.threshold, info.nms_iou)
            return found.rescaled(letterbox.size_of(fitted), letterbox.size_of(bgr))

        return find

    def crab_stream(self) -> Find:
        """Like `stream`, with only the class to be counted: the one named crab, or the only one."""
        names = [name.lower() for name in self.model.info.classes]
        if len(names) > 1 and "crab" not in names:
            raise CrabmapError(f"{self.model.path} has no class named crab, only {', '.join(names)}")
        crab_id, find = names.index("crab") if "crab" in names else 0, self.stream()

        def find_crabs(bgr: np.ndarray) -> Detections:
            found = find(bgr)
            return found[found.class_ids == crab_id]

        return find_crabs


def find_in_prepared(
    backend: Backend, bgr: np.ndarray, input_size_px: tuple[int, int], threshold: float, nms_iou: float = NMS_IOU
) -> Detections:
    """For a picture that is already fitted and enhanced."""
    padded, corner_px = letterbox.pad(bgr, input_size_px)
    rows = backend.infer(letterbox.to_batch([padded]))[0]
    if not np.isfinite(rows).all():  # else a broken model would read as an empty pond
        raise CrabmapError("the network gave numbers that are not finite; the model is damaged")
    rows = rows[rows[:, 4:].max(axis=1) >= threshold].astype(float)
    xyxy = np.clip(rows[:, :4] - np.tile(corner_px, 2), 0, letterbox.size_of(bgr) * 2)
    found = Detections(xyxy, rows[:, 4:].max(axis=1), rows[:, 4:].argmax(axis=1))
    return suppress(found[box_areas(xyxy) >= 1], nms_iou)
