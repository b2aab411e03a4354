"""A model whose stages can be followed by hand: it proposes every bright square, and its verifier wants red ones."""

import cv2
import numpy as np
from onnx import TensorProto, helper

from edge.detect.last_layer import LastLayer
from edge.detect.model_file import VerifierInfo, load_model
from edge.enhance import Enhancement

CROP_PX = 32
WANTS_RED = LastLayer(weights=[30, -30, 0], score_weight=0, bias=-2)


def mean_colour_graph(crop_px=CROP_PX):
    """Its features are a crop's mean red, green and blue."""
    node = helper.make_node("ReduceMean", ["images"], ["features"], axes=[2, 3], keepdims=0)
    source = helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, crop_px, crop_px])
    result = helper.make_tensor_value_info("features", TensorProto.FLOAT, [1, 3])
    graph = helper.make_graph([node], "mean colour", [source], [result])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()


def colour_model(base=None, **changes):
    settings = {"architecture": "mean colour", "crop_px": CROP_PX, "context": 1.2, "layers": [WANTS_RED]}
    info = VerifierInfo(**settings | {"proposal_score": 0.05, "likely_score": 0.6} | changes)
    plain = {} if base else {"enhancement": Enhancement.named("none")}
    return (base or load_model("full")).revised(mean_colour_graph(), verifier=info, threshold=0.5, **plain)


class SquareFinder:
    name = "squares"

    def __init__(self, score=0.3):
        self._score = score

    def infer(self, pictures):
        rows = np.zeros((len(pictures), 40, 5), np.float32)
        for own, bgr in zip(rows, pictures, strict=True):
            stats = cv2.connectedComponentsWithStats((bgr.max(axis=2) > 220).astype(np.uint8))[2][1:41]
            for row, (left, top, width, height, _) in zip(own, stats, strict=False):
                row[:] = left, top, left + width, top + height, self._score
        return rows


class Watched:
    """A back end that keeps what it was shown, and fails when told to."""

    def __init__(self, backend):
        self.name, self._backend, self.crops, self.failure = backend.name, backend, [], None

    def infer(self, crops):
        if self.failure:
            raise self.failure
        self.crops += list(crops)
        return self._backend.infer(crops)
