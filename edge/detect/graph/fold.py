"""Folding constants and batch norms into the convolutions."""

import tempfile
from pathlib import Path

import onnx
import onnxruntime

from crabcore.errors import CrabmapError
from edge.detect.model_file import ModelFile


def folded(model: ModelFile) -> onnx.ModelProto:
    """In float32, with only standard operators."""
    with tempfile.TemporaryDirectory() as scratch:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.intra_op_num_threads = 1
        options.log_severity_level, options.optimized_model_filepath = 4, str(Path(scratch, "folded.onnx"))
        try:
            onnxruntime.InferenceSession(model.content, options, ["CPUExecutionProvider"])
        except Exception as error:  # its errors share no narrower base
            raise CrabmapError(f"ONNX Runtime cannot load {model.path}: {error}") from error
        return onnx.load(options.optimized_model_filepath)
