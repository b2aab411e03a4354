"""Putting a pipeline together from a model."""

from collections.abc import Mapping, Sequence
from functools import partial

from crabcore.timing import StageTimer, untimed
from edge.camera.settings import CameraSettings
from edge.count.chance import ChanceEstimator
from edge.count.detectability import detectability_of
from edge.count.notes import CountNotes
from edge.detect.detector import Detector
from edge.pipeline import CrabFinder, Pipeline


def build_pipeline(
    cameras: Sequence[CameraSettings],
    detector: Detector,
    every_frame: bool = False,
    timer: StageTimer = untimed,
    finder: CrabFinder | None = None,
    notes: Mapping[str, CountNotes] | None = None,
) -> Pipeline:
    """A pipeline with the model's own chance of detection. `finder` is a stream of this detector, if one is open."""
    finder = finder or detector.crab_stream()
    new_estimator = partial(ChanceEstimator, detectability_of(detector), detector.input_size_px)
    return Pipeline(cameras, finder, new_estimator, every_frame, timer, notes)
