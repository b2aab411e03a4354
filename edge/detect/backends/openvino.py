"""The network on an x86 CPU, through OpenVINO."""

import sys
from functools import cache
from typing import Any

import numpy as np

from crabcore.errors import CrabmapError
from edge.detect.graph.fold import folded
from edge.detect.graph.inputs import taking_pictures
from edge.detect.graph.quantise import quantised
from edge.detect.graph.shuffle import without_shuffles
from edge.detect.model_file import ModelFile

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


class OpenVino:
    def __init__(self, model: ModelFile, precision: str, threads: int) -> None:
        """`precision` is int8, bf16 or fp32."""
        self.name, core = f"openvino-{precision}", _core()
        if precision == "bf16" and "BF16" not in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
            raise CrabmapError("this processor has no bfloat16")
        ranges = model.int8_ranges() if precision == "int8" else None
        graph = taking_pictures(without_shuffles(folded(model)))
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "bf16" if precision == "bf16" else "f32",
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,  # the decoders need the same cores
        }
        read = core.read_model((quantised(graph, ranges) if ranges else graph).SerializeToString())
        self._request = core.compile_model(read, "CPU", settings).create_infer_request()
        self._input, self._output = self._request.get_input_tensor().data, self._request.get_output_tensor().data

    def infer(self, pictures: np.ndarray) -> np.ndarray:
        """One at a time, since a CPU gains nothing by a batch."""
        rows = self._output if len(pictures) == 1 else np.empty((len(pictures), *self._output.shape[1:]), np.float32)
        for index, picture in enumerate(pictures):
            self._input[0] = picture
            self._request.infer(share_outputs=True)
            if rows is not self._output:
                rows[index] = self._output[0]
        return np.asarray(rows)
