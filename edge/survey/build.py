"""Putting a pipeline together from a model."""

from collections.abc import Sequence
from functools import partial

from crabcore.timing import StageTimer, untimed
from edge.camera.settings import CameraSettings
from edge.count.chance import ChanceEstimator
from edge.count.detectability import detectability_of
from edge.detect.detections import FindAll
from edge.detect.detector import Detector
from edge.pipeline import Pipeline


def build_pipeline(
    cameras: Sequence[CameraSettings],
    detector: Detector,
    every_frame: bool = False,
    timer: StageTimer = untimed,
    find: FindAll | None = None,
) -> Pipeline:
    """With the model's own chance of detection. `find` stands in for the detector's finder."""
    find = find or detector.crab_finder(timer)
    new_estimator = partial(ChanceEstimator, detectability_of(detector), detector.working_size_px)
    return Pipeline(cameras, find, detector.working_size_px, new_estimator, every_frame, timer)
