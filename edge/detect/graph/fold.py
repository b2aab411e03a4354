"""Folding constants and batch norms into the convolutions."""

import tempfile
from pathlib import Path

import onnx
import onnxruntime

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from edge.detect.model_file import Network


def fold_constants(network: Network) -> onnx.ModelProto:
    """In float32, with only standard operators."""
    with tempfile.TemporaryDirectory() as scratch:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.intra_op_num_threads = 1
        options.log_severity_level, options.optimized_model_filepath = 4, str(Path(scratch, "folded.onnx"))
        try:
            # That fusion would fold the batch into a transformer's tokens.
            providers = ["CPUExecutionProvider"]
            left_out = ["MatMulAddFusion"]
            onnxruntime.InferenceSession(network.content, options, providers, disabled_optimizers=left_out)
        except Exception as error:  # its errors share no narrower base
            raise CrabmapError(
                Code.MODEL_INVALID, tr("ONNX Runtime cannot load {path}: {error}", path=network.path, error=error)
            ) from error
        return onnx.load(options.optimized_model_filepath)
