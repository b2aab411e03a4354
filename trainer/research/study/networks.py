"""The crab paper's Table 3: each detector's size and speed beside its scores."""

import math
import statistics
import time
from pathlib import Path

import numpy as np

from crabcore.progress import Progress
from edge.detect.backends.cpu import cpu_backend
from edge.detect.model_file import load_model
from trainer.nets.architectures import ARCHITECTURES
from trainer.nets.size import size_of_network
from trainer.research.study.advice import default_of
from trainer.research.study.analysis import ArmResult, Results
from trainer.research.study.builtin import MODEL_NAME
from trainer.research.study.cells import BY_DOMAIN, Study
from trainer.research.study.detectors import BuiltinDetector
from trainer.research.study.table import ResultTable, Value

_TIMED_FRAMES = 9
_TITLES = {
    "data": "Data set",
    "detector": "Detector",
    "started_from": "Started from",
    "parameters_m": "Parameters, M",
    "paper_parameters_m": "The paper's",
    "gflops": "GFLOPs",
    "paper_gflops": "The paper's",
    "precision": "Precision",
    "recall": "Recall",
    "map50": "mAP50",
    "fps": "fps",
    "backend": "On",
}


def with_default_treatment(study: Study, results: Results) -> list[ArmResult]:
    treatment = default_of(study)[1]
    return [own for arm, own in results.items() if arm.splitting == BY_DOMAIN and arm.treatment == treatment]


def networks(study: Study, results: Results, out: Path, progress: Progress) -> ResultTable:
    rows = list[list[Value]]()
    speeds = {}
    shown = with_default_treatment(study, results)
    for result in shown:
        detector = result.arm.detector
        sizes = [math.nan] * 4
        speed = (math.nan, "")
        start = ""
        network = detector.trainer
        if isinstance(network, BuiltinDetector):
            own = size_of_network(network.architecture, len(result.arm.subset.data.classes))
            published = ARCHITECTURES[network.architecture].published or (math.nan, math.nan)
            sizes = [own[0], published[0], own[1], published[1]]
            start = network.init.path.name if network.init else "nothing"
            kind = (network.architecture, detector.size_px)
            if kind not in speeds:
                speeds[kind] = _speed(result.first.folder(out) / MODEL_NAME)
            speed = speeds[kind]
        scores = [result.figure("precision"), result.figure("recall"), result.ap().interval.estimate]
        rows.append([result.arm.subset.name, detector.name, start, *sizes, *scores, *speed])
        progress("Timing", len(rows) / len(shown))
    return ResultTable("networks", _TITLES, rows)


def _speed(path: Path) -> tuple[float, str]:
    """Of the network alone, on the back end that the boat's code picks for this CPU."""
    if not path.exists():  # large ones may have been deleted to make room
        return math.nan, ""
    model = load_model(path)
    backend = cpu_backend(model)
    times_s = []
    picture = np.zeros((1, *model.info.input_size_px[::-1], 3), np.uint8)
    for _ in range(_TIMED_FRAMES):
        started_s = time.perf_counter()
        backend.infer(picture)
        times_s.append(time.perf_counter() - started_s)
    return 1 / statistics.median(times_s), backend.name
