"""A model on a back end, with the steps after the network that all back ends share."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.timing import StageTimer, untimed
from crabcore.translation import tr
from edge.detect.backends import Backend
from edge.detect.backends.cpu import cpu_backend, cpu_verifier_backend
from edge.detect.detections import Detections, Find, FindAll, box_areas, drop_contained_boxes, nms
from edge.detect.inference import CpuInferenceRunner, InferenceRunner
from edge.detect.model_file import NMS_IOU, ModelFile
from edge.detect.verifier import Proposals, Verifier
from edge.media import letterbox


class Detector:
    """A model's two stages, ready to run. `threshold` is on the last stage that the model has."""

    def __init__(
        self,
        model: ModelFile,
        confidence: float | None = None,
        backend: Backend | None = None,
        new_feed: Callable[[], InferenceRunner] | None = None,
        verifier_backend: Backend | None = None,
    ) -> None:
        self.model = model
        self.threshold = threshold_of(model, confidence)
        self.backend = backend or cpu_backend(model)
        self._new_feed = new_feed or partial(CpuInferenceRunner, model.info, self.backend)
        info = model.info.verifier
        runs = verifier_backend or cpu_verifier_backend(model)
        self.verifier = Verifier(info, runs, self.threshold) if info and runs else None

    @property
    def working_size_px(self) -> tuple[int, int]:
        """Frames can be shrunk to fit this at once, with no loss to the network."""
        return self.model.info.input_size_px

    @property
    def crab_id(self) -> int:
        """The class to be counted: the one named crab, or the only one."""
        names = [name.lower() for name in self.model.info.classes]
        if len(names) > 1 and "crab" not in names:
            raise CrabmapError(
                Code.MODEL_INVALID,
                tr("{path} has no class named crab, only {names}", path=self.model.path, names=", ".join(names)),
            )
        return names.index("crab") if "crab" in names else 0

    def stream(self) -> Find:
        """A finder for one camera, video or still. It applies the enhancement that the model was trained with."""
        propose = self.proposer()
        verifier = self.verifier
        return (lambda bgr: verifier.judge_picture(bgr, propose(bgr))) if verifier else propose

    def proposer(self) -> Find:
        """The same, with the first stage alone."""
        find = self._finder(untimed)
        return lambda bgr: find({"": bgr})[0]

    def crab_finder(self, timer: StageTimer = untimed) -> FindAll:
        """For one trip's cameras, with only the class to be counted.

        Where the model has a verifier, it gives `Proposals`, so that each is verified once for its whole track.
        """
        crab_id = self.crab_id
        find = self._finder(timer)
        return lambda frames: [self._unverified(found[found.class_ids == crab_id]) for found in find(frames)]

    def _unverified(self, found: Detections) -> Detections:
        if not self.verifier:
            return found
        # A box round one leg would be a second track, and could take the whole crab's box in the next frame.
        shortlist = self.verifier.shortlist(drop_contained_boxes(found))
        likely = shortlist[shortlist.scores >= self.verifier.info.likely_score]
        return Proposals(likely.xyxy, likely.scores, likely.class_ids, shortlist, self.verifier)

    def _finder(self, timer: StageTimer) -> FindAll:
        info = self.model.info
        feed = self._new_feed()
        least_score = info.verifier.proposal_score if info.verifier else self.threshold

        def find(frames: Mapping[str, np.ndarray]) -> list[Detections]:
            return [
                decode_boxes(rows, letterbox.size_of(bgr), info.input_size_px, info.nms_iou)
                for rows, bgr in zip(feed(frames, least_score, timer), frames.values(), strict=True)
            ]

        return find


def threshold_of(model: ModelFile, confidence: float | None) -> float:
    if confidence is not None and not 0 <= confidence <= 1:
        raise CrabmapError(
            Code.MODEL_INVALID, tr("the confidence must be from 0 to 1, not {confidence}", confidence=confidence)
        )
    return model.info.threshold if confidence is None else confidence


def decode_boxes(
    rows: np.ndarray, frame_px: tuple[int, int], input_size_px: tuple[int, int], nms_iou: float = NMS_IOU
) -> Detections:
    """From rows of the network to boxes in the pixels of the frame that was fitted to its input."""
    fitted_px = letterbox.fitted_size(frame_px, input_size_px)
    rows = rows.astype(float)
    xyxy = (rows[:, :4] - letterbox.corner_of(fitted_px, input_size_px) * 2).clip(0, fitted_px * 2)
    found = Detections(xyxy, rows[:, 4:].max(axis=1), rows[:, 4:].argmax(axis=1))
    return nms(found[box_areas(xyxy) >= 1], nms_iou).rescaled(fitted_px, frame_px)
