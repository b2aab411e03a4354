"""Checking the kernels against the CPU's reference, on the built-in picture."""

from typing import TYPE_CHECKING

import cv2
import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.timing import untimed
from crabcore.translation import tr
from edge.detect.backends.agreement import PROBE_PATH
from edge.detect.inference import filter_by_score
from edge.detect.model_file import ModelInfo
from edge.media import letterbox
from edge.media.images import read_image

if TYPE_CHECKING:
    from edge.detect.backends.tensorrt.kernels import CudaKernels
    from edge.detect.backends.tensorrt.network import GpuNetwork

MOST_ERROR_LEVELS = 2


def check_kernels(kernels: "CudaKernels", engine: "GpuNetwork", info: ModelInfo) -> None:
    probe = read_image(PROBE_PATH)
    large = cv2.resize(probe, (1920, 1080))
    other = cv2.resize(probe[::-1, :, ::-1], (960, 540))
    error_levels = worst_error_levels(kernels, engine, info, [{"a": large, "b": other}, {"b": large}])
    if not error_levels <= MOST_ERROR_LEVELS:
        raise CrabmapError(
            Code.BACKEND_FAILED,
            tr("the kernels differ from the reference by {error_levels:.0f} grey levels", error_levels=error_levels),
        )


def worst_error_levels(
    kernels: "CudaKernels", engine: "GpuNetwork", info: ModelInfo, steps: list[dict[str, np.ndarray]]
) -> float:
    """Over some steps of a trip, each with a frame from some cameras. The rows that come back are checked too."""
    runner = kernels.new_runner()
    size_px = info.input_size_px
    errors = []
    enhancers = {camera: info.enhancement.build() for frames in steps for camera in frames}
    for frames in steps:
        rows = runner.run(frames, info.threshold, untimed)
        inputs, outputs = engine.download()
        for index, (camera, bgr) in enumerate(frames.items()):
            expected = letterbox.pad(enhancers[camera](letterbox.fit(bgr, size_px)), size_px)
            errors.append(255 * np.abs(inputs[index] - letterbox.to_batch(expected[None])[0]).max())
            if not np.array_equal(rows[index], filter_by_score(outputs[index], info.threshold)):
                raise CrabmapError(Code.BACKEND_FAILED, tr("the kernels keep the wrong boxes"))
    return round(float(np.max(errors)), 2)
