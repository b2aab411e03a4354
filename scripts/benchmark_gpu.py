"""Time the CUDA kernels on a frame, and say how far they are from the reference. It needs a GPU, pycuda and nvcc."""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabmap.cli.console import one_line_errors
from edge.detect.backends.agreement import PROBE_PATH
from edge.detect.backends.tensorrt.check import worst_error_levels
from edge.detect.model_file import load_model
from edge.enhance.two_step.fast import MEMORY_FLOATS
from edge.media.images import read_image

SIZES_PX = ((1920, 1080), (640, 360))

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("pictures", type=Path, nargs="*", default=[PROBE_PATH], help="each is scaled to 1080p and 360p")
parser.add_argument("--runs", type=int, default=200)
given = parser.parse_args()
if given.runs < 1:
    parser.error("--runs must be at least 1")

with one_line_errors():
    try:
        from edge.detect.backends.tensorrt.standalone import standalone_kernels
    except ImportError as error:
        raise CrabmapError(Code.BACKEND_FAILED, f"the kernels need pycuda and a GPU's driver: {error}") from error

    model = load_model()
    pictures = [read_image(path) for path in given.pictures]
    errors_levels = []
    with standalone_kernels(model) as (kernels, network):
        for width_px, height_px in SIZES_PX:
            frames = [cv2.resize(picture, (width_px, height_px)) for picture in pictures]
            steps = [{str(index): frame} for index, frame in enumerate(frames)]
            errors_levels.append(worst_error_levels(kernels, network, model.info, steps))
            times_s = []
            with network.gpu.current():
                for run in range(given.runs):
                    started_s = time.perf_counter()
                    kernels.upload(0, frames[run % len(frames)], np.zeros(MEMORY_FLOATS, np.float32), 0.5)
                    network.stream.synchronize()
                    uploaded_s = time.perf_counter()
                    kernels.prepare(0)
                    network.stream.synchronize()
                    times_s.append((uploaded_s - started_s, time.perf_counter() - uploaded_s))
            upload_ms, kernels_ms = 1000 * np.median(times_s, axis=0)
            print(
                f"{network.gpu.name}, {height_px}p: "
                f"upload {upload_ms:.2f} ms, kernels {kernels_ms:.2f} ms with their launches"
            )
    print(f"At most {max(errors_levels):g} grey levels from the reference")
