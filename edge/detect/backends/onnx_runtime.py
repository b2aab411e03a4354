"""The network on any CPU, in float32, through ONNX Runtime."""

import numpy as np

from edge.detect.model_file import Network
from edge.media.letterbox import to_batch
from edge.onnx_session import open_session


class OnnxRuntimeBackend:
    """The ONNX Runtime back end, for any CPU.

    It runs the file's graph as it is, which makes it the reference for the others.
    """

    name = "onnxruntime-cpu"

    def __init__(self, network: Network, threads: int = 0) -> None:
        self._session = open_session(network.content, str(network.path), threads)
        self._input = self._session.get_inputs()[0].name

    def infer(self, pictures: np.ndarray) -> np.ndarray:
        return np.concatenate([self._session.run(None, {self._input: to_batch(each[None])})[0] for each in pictures])
