"""Putting a pipeline together from a model."""

from collections.abc import Sequence
from functools import partial

from crabcore.laps import Lap, untimed
from edge.count.chance import ChanceEstimator
from edge.count.settings import CameraSettings
from edge.detect.detections import FindAll
from edge.detect.detector import Detector
from edge.detectability import detectability_of
from edge.pipeline import Pipeline


def pipeline_of(
    cameras: Sequence[CameraSettings],
    detector: Detector,
    every_frame: bool = False,
    lap: Lap = untimed,
    find: FindAll | None = None,
) -> Pipeline:
    """With the model's own chance of detection. `find` stands in for the detector's finder."""
    find = find or detector.crab_finder(lap)
    new_estimator = partial(ChanceEstimator, detectability_of(detector), detector.working_size_px)
    return Pipeline(cameras, find, detector.working_size_px, new_estimator, every_frame, lap)
