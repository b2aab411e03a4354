"""Running a detector on one video, or on the cameras of one survey."""

from collections.abc import Mapping

import numpy as np

from crabcore.timing import StageTimer, untimed
from edge.detect.detections import Detections, box_areas, drop_contained_boxes, nms
from edge.detect.inference import InferenceRunner
from edge.detect.model_file import NMS_IOU, ModelFile
from edge.detect.verifier import Proposals, Verifier
from edge.media import letterbox


class DetectorStream:
    """A detector in use on a sequence of frames. `Detector.stream` makes one.

    It applies the enhancement that the model was trained with, and keeps that steady from frame to frame.
    """

    def __init__(self, model: ModelFile, runner: InferenceRunner, verifier: Verifier | None, threshold: float) -> None:
        self.input_size_px = model.info.input_size_px
        self._model = model
        self._runner = runner
        self._verifier = verifier
        self._min_score = verifier.info.proposal_score if verifier else threshold

    def __call__(self, bgr: np.ndarray) -> Detections:
        """Detect with both stages in one raw frame. The boxes are in that frame's pixels."""
        proposals = self.propose(bgr)
        if self._verifier is None:
            return proposals
        return self._verifier.verify_picture(bgr, proposals)

    def propose(self, bgr: np.ndarray) -> Detections:
        """Detect with the first stage alone."""
        return self._propose_batch({"": bgr}, untimed)[0]

    def find_crabs(self, pictures: Mapping[str, np.ndarray], timer: StageTimer = untimed) -> list[Detections]:
        """Detect the counted class in one picture of each camera, as one batch.

        A model with a verifier gives `Proposals`, so that each crab is verified once for its whole track.
        """
        crab_id = self._model.crab_class_id()
        batch = self._propose_batch(pictures, timer)
        return [self._defer_verification(found[found.class_ids == crab_id]) for found in batch]

    def _propose_batch(self, pictures: Mapping[str, np.ndarray], timer: StageTimer) -> list[Detections]:
        outputs = self._runner.run(pictures, self._min_score, timer)
        return [
            decode_boxes(rows, letterbox.size_of(bgr), self.input_size_px, self._model.info.nms_iou)
            for rows, bgr in zip(outputs, pictures.values(), strict=True)
        ]

    def _defer_verification(self, found: Detections) -> Detections:
        if self._verifier is None:
            return found
        # A box round one leg would be a second track, and could take the whole crab's box in the next frame.
        shortlist = self._verifier.shortlist(drop_contained_boxes(found))
        likely = shortlist[shortlist.scores >= self._verifier.info.likely_score]
        return Proposals(likely.xyxy, likely.scores, likely.class_ids, shortlist, self._verifier)


def decode_boxes(
    rows: np.ndarray, frame_px: tuple[int, int], input_size_px: tuple[int, int], nms_iou: float = NMS_IOU
) -> Detections:
    """Turn the network's rows into boxes, in the pixels of the frame that was letterboxed to its input."""
    fitted_px = letterbox.fitted_size(frame_px, input_size_px)
    left, top = letterbox.corner_of(fitted_px, input_size_px)
    rows = rows.astype(float)
    xyxy = (rows[:, :4] - (left, top, left, top)).clip(0, fitted_px * 2)
    found = Detections(xyxy, rows[:, 4:].max(axis=1), rows[:, 4:].argmax(axis=1))
    return nms(found[box_areas(xyxy) >= 1], nms_iou).rescaled(fitted_px, frame_px)
