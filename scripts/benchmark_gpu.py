"""Time the CUDA kernels on a 1080p frame, and say how far they are from the reference. It needs a GPU."""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabmap.cli.console import one_line_errors, progress_bars
from crabmap.wiring.models import backends_for_bench
from edge.detect.backends.agreement import PROBE_PATH
from edge.detect.backends.tensorrt.check import worst_error_levels
from edge.enhance.two_step.fast import MEMORY_FLOATS
from edge.media.images import read_image

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("pictures", type=Path, nargs="*", default=[PROBE_PATH], help="each is scaled to 1080p")
parser.add_argument("--runs", type=int, default=200)
given = parser.parse_args()

with one_line_errors(), progress_bars() as progress, backends_for_bench(None, "auto", None, progress) as backends:
    kernels = backends.kernels
    engine = backends.engine
    if not (kernels and engine):
        raise CrabmapError(Code.OPTION_INVALID, f"the kernels are not in use: {backends.fallback}")
    from edge.detect.backends.tensorrt.gpu import the_gpu

    frames = [cv2.resize(read_image(path), (1920, 1080)) for path in given.pictures]
    steps = [{str(index): frame} for index, frame in enumerate(frames)]
    error_levels = worst_error_levels(kernels, engine, backends.detector.model.info, steps)
    times_s = []
    with the_gpu().current():
        for _ in range(given.runs):
            started_s = time.perf_counter()
            kernels.upload(0, frames[0], np.zeros(MEMORY_FLOATS, np.float32), 0.5)
            engine.stream.synchronize()
            uploaded_s = time.perf_counter()
            kernels.prepare(0)
            engine.stream.synchronize()
            times_s.append((uploaded_s - started_s, time.perf_counter() - uploaded_s))
    upload_ms, kernels_ms = 1000 * np.median(times_s, axis=0)
    print(f"{the_gpu().identity}: upload {upload_ms:.2f} ms, kernels {kernels_ms:.2f} ms with their launches")
    print(f"At most {error_levels:g} grey levels from the reference")
