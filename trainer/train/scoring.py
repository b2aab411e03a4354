"""Scoring a network on the videos set aside, before it is a model file."""

from edge.detect import letterbox
from edge.detect.detections import Detections
from edge.detect.detector import find_in_prepared
from trainer.data.prepare import Prepared
from trainer.data.samples import Sample
from trainer.evaluate.matching import LEAST_CONFIDENCE, Matched, match_all
from trainer.nets.backend import TorchBackend
from trainer.nets.yolo import Yolo


def match_network(net: Yolo, samples: list[Sample], prepared: Prepared) -> list[Matched]:
    backend = TorchBackend(net)

    def find(sample: Sample) -> Detections:
        picture = prepared.picture(sample.path)
        found = find_in_prepared(backend, picture, prepared.size_px, LEAST_CONFIDENCE)
        return found.rescaled(letterbox.size_of(picture), (1, 1))

    return match_all(samples, find)
