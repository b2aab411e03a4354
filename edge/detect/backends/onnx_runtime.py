"""The network on the CPU, through ONNX Runtime."""

import numpy as np
import onnxruntime

from crabcore.errors import CrabmapError
from edge.detect.model_file import ModelFile


class OnnxRuntime:
    name = "onnxruntime-cpu"

    def __init__(self, model: ModelFile) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        # Spinning workers would hold the cores that enhancement and decoding need between frames.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._session = onnxruntime.InferenceSession(model.content, options, ["CPUExecutionProvider"])
        except Exception as error:  # its errors share no narrower base
            raise CrabmapError(f"ONNX Runtime cannot load {model.path}: {error}") from error
        self._input = self._session.get_inputs()[0].name

    def infer(self, batch: np.ndarray) -> np.ndarray:
        return self._session.run(None, {self._input: batch})[0]
