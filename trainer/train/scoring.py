"""Scoring a network on the validation videos, before it is a model file."""

from edge.detect.detections import Detections
from edge.detect.inference import filter_by_score
from edge.detect.model_file import NMS_IOU
from edge.detect.stream import decode_boxes
from edge.media import letterbox
from trainer.data.prepare import PreparedCache
from trainer.data.samples import Sample
from trainer.evaluate.matching import LEAST_CONFIDENCE, MatchedPicture, match_all
from trainer.nets.backend import TorchBackend
from trainer.nets.yolo import Yolo


def match_network(
    net: Yolo, samples: list[Sample], prepared: PreparedCache, nms_iou: float = NMS_IOU
) -> list[MatchedPicture]:
    backend = TorchBackend(net)

    def find(sample: Sample) -> Detections:
        picture = prepared.picture(sample.path)
        rows = filter_by_score(backend.infer(letterbox.pad(picture, prepared.size_px)[None])[0], LEAST_CONFIDENCE)
        found = decode_boxes(rows, letterbox.size_of(picture), prepared.size_px, nms_iou)
        return found.rescaled(letterbox.size_of(picture), (1, 1))

    return match_all(samples, find)
