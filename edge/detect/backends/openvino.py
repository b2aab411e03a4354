"""The network on an x86 CPU, through OpenVINO."""

import sys
from functools import cache
from typing import Any

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from edge.detect.graph.fold import fold_constants
from edge.detect.graph.inputs import with_uint8_input
from edge.detect.graph.quantise import quantise_to_int8
from edge.detect.graph.shuffle import remove_shuffles
from edge.detect.model_file import Network

_CONVERTER = "openvino.tools.ovc"


@cache
def _core() -> Any:
    # Its model converter reports to its maker as it is imported. OpenVINO does without it if that import fails.
    sys.modules.setdefault(_CONVERTER, None)  # type: ignore[arg-type]
    try:
        import openvino
    finally:
        if sys.modules[_CONVERTER] is None:
            del sys.modules[_CONVERTER]
    return openvino.Core()


class OpenVinoBackend:
    """The OpenVINO back end, for x86 CPUs."""

    def __init__(self, network: Network, precision: str, threads: int) -> None:
        """`precision` is int8, bf16 or fp32."""
        self.name = f"openvino-{precision}"
        core = _core()
        if precision == "bf16" and "BF16" not in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
            raise CrabmapError(Code.BACKEND_FAILED, tr("this processor has no bfloat16"))
        ranges = network.calibration() if precision == "int8" else None
        graph = with_uint8_input(remove_shuffles(fold_constants(network)))
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "bf16" if precision == "bf16" else "f32",
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,  # the decoders need the same cores
        }
        read = core.read_model((quantise_to_int8(graph, ranges) if ranges else graph).SerializeToString())
        self._compiled = core.compile_model(read, "CPU", settings)
        self._idle: list[tuple[Any, np.ndarray, np.ndarray]] = []
        """Requests with their buffers. Each thread that calls takes one for itself."""

    def infer(self, pictures: np.ndarray) -> np.ndarray:
        """One at a time, since a CPU gains nothing by a batch."""
        try:
            request, source, result = self._idle.pop()
        except IndexError:
            request = self._compiled.create_infer_request()
            source = request.get_input_tensor().data
            result = request.get_output_tensor().data
        rows = np.empty((len(pictures), *result.shape[1:]), np.float32)
        for index, picture in enumerate(pictures):
            source[0] = picture
            request.infer(share_outputs=True)
            rows[index] = result[0]
        self._idle.append((request, source, result))
        return rows
