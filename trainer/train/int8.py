"""Calibrating a trained network for INT8, and keeping that only if it costs next to nothing."""

from collections.abc import Iterator

import numpy as np

from crabcore.errors import CrabmapError
from crabcore.progress import Progress
from edge.detect.backends.cpu import cpu_backend
from edge.detect.detector import Detector
from edge.detect.graph.fold import fold_constants
from edge.detect.graph.quantise import measure_ranges
from edge.detect.graph.shuffle import remove_shuffles
from edge.detect.model_file import ModelFile, ModelInfo
from edge.media import letterbox
from trainer.data.augment import TileMix
from trainer.data.samples import Sample
from trainer.data.split import subsample
from trainer.evaluate.matching import LEAST_CONFIDENCE, as_on_the_boat, match_all
from trainer.evaluate.scores import DetectionMetrics

MOST_AP50_LOST = 0.005
CALIBRATION_PICTURES = 48


def calibrated(
    model: ModelFile, mix: TileMix, validation: list[Sample], progress: Progress
) -> tuple[ModelInfo, DetectionMetrics]:
    """Calibrate a model for INT8.

    Returns its metadata, with the INT8 ranges if they pass, and its detections in the precision that the boat will
    take.
    """
    ranges = measure_ranges(remove_shuffles(fold_constants(model.detector)), _batches(mix))
    quantised = ModelFile(model.path, model.content, model.info.model_copy(update={"int8_ranges": ranges}))
    float_metrics = _metrics(model, "cpu", validation, progress)
    try:
        int8_metrics = _metrics(quantised, "openvino-int8", validation, progress)
    except CrabmapError:  # there is no OpenVINO, or it disagrees outright
        return model.info, float_metrics
    if int8_metrics.ap() >= float_metrics.ap() - MOST_AP50_LOST:
        return quantised.info, int8_metrics
    return model.info, float_metrics


def _batches(mix: TileMix) -> Iterator[np.ndarray]:
    """Each source of training pictures has its usual share."""
    total = sum(source.weight for source in mix.sources)
    for source in mix.sources:
        for sample in subsample(source.samples, max(1, round(CALIBRATION_PICTURES * source.weight / total))):
            yield letterbox.to_batch(letterbox.pad(mix.prepared.picture(sample.path), mix.prepared.size_px)[None])


def _metrics(model: ModelFile, backend: str, samples: list[Sample], progress: Progress) -> DetectionMetrics:
    detector = Detector(model, LEAST_CONFIDENCE, cpu_backend(model, backend))
    return DetectionMetrics(match_all(samples, as_on_the_boat(detector), progress))
