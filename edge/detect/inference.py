"""From raw frames to the network's rows that reach a threshold."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.timing import StageTimer
from crabcore.translation import tr
from edge.detect.backends import Backend
from edge.detect.model_file import ModelInfo
from edge.enhance import Enhance
from edge.media import letterbox

MOST_CAMERAS = 2
NOT_FINITE = tr("the network gave numbers that are not finite; the model is damaged")


class InferenceRunner(Protocol):
    """The steps from raw frames to the network's rows: letterbox, enhance, infer, and filter by score."""

    def run(self, frames: Mapping[str, np.ndarray], threshold: float, timer: StageTimer) -> list[np.ndarray]:
        """For each camera's frame, the rows of `Backend.infer` that reach the threshold. It remembers each camera."""


class CpuInferenceRunner:
    """An `InferenceRunner` that prepares frames on the CPU, for any back end."""

    def __init__(self, info: ModelInfo, backend: Backend, exact: bool = False) -> None:
        """`exact` takes the reference enhancement, and not the fast one."""
        self._size_px = info.input_size_px
        self._backend = backend
        self._build = info.enhancement.build if exact else info.enhancement.build_fast
        self._build()  # refuses an unknown enhancement now
        self._enhancers: dict[str, Enhance] = {}
        self._pictures = np.empty((MOST_CAMERAS, *info.input_size_px[::-1], 3), np.uint8)

    def run(self, frames: Mapping[str, np.ndarray], threshold: float, timer: StageTimer) -> list[np.ndarray]:
        for index, (camera, bgr) in enumerate(frames.items()):
            fitted = letterbox.fit(bgr, self._size_px)
            timer("shrink")
            if camera not in self._enhancers:
                self._enhancers[camera] = self._build()
            letterbox.pad(self._enhancers[camera](fitted), self._size_px, self._pictures[index])
            timer("enhance")
        outputs = self._backend.infer(self._pictures[: len(frames)])
        timer("network")
        return [filter_by_score(rows, threshold) for rows in outputs]


def require_finite(outputs: np.ndarray) -> np.ndarray:
    if not np.isfinite(outputs).all():  # else a broken model would read as an empty pond
        raise CrabmapError(Code.MODEL_INVALID, NOT_FINITE)
    return outputs


def filter_by_score(rows: np.ndarray, threshold: float) -> np.ndarray:
    rows = require_finite(rows)
    scores = rows[:, 4] if rows.shape[1] == 5 else rows[:, 4:].max(axis=1)
    return rows[np.flatnonzero(scores >= threshold)]
