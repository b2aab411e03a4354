"""The network on any CPU, in float32, through ONNX Runtime."""

import numpy as np
import onnxruntime

from crabcore.errors import CrabmapError
from edge.detect.letterbox import to_batch
from edge.detect.model_file import ModelFile


class OnnxRuntime:
    """It runs the file's graph as it is, which makes it the reference for the others."""

    name = "onnxruntime-cpu"

    def __init__(self, model: ModelFile, threads: int = 0) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 4, threads
        # Workers spin between a run's layers, and then leave the cores to enhancement and decoding.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session = onnxruntime.InferenceSession(model.content, options, ["CPUExecutionProvider"])
        except Exception as error:  # its errors share no narrower base
            raise CrabmapError(f"ONNX Runtime cannot load {model.path}: {error}") from error
        self._input = self._session.get_inputs()[0].name

    def infer(self, pictures: np.ndarray) -> np.ndarray:
        return np.concatenate([self._session.run(None, {self._input: to_batch(each[None])})[0] for each in pictures])
