"""Static INT8, as QuantizeLinear and DequantizeLinear nodes on every convolution's input and weights."""

import copy
from collections.abc import Iterable, Mapping

import numpy as np
import onnx
import onnxruntime

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from edge.detect.graph.editing import GraphRewriter

Ranges = Mapping[str, tuple[float, float]]
"""By the tensor's name in the model file."""
_CPU_WEIGHT_STEPS = 63
"""Seven bits. With eight, the sums of a processor that has no VNNI would saturate."""
_UNCLIPPED_SHARE = 0.7
"""Of the calibration's pictures. One outlier would otherwise cost every picture its resolution."""
_CARRIERS = ("Concat", "MaxPool", "Resize")


def measure_ranges(model: onnx.ModelProto, batches: Iterable[np.ndarray]) -> dict[str, tuple[float, float]]:
    """Of each tensor that `quantise_to_int8` rounds, in a folded graph."""
    names = [name for name in _groups(model) if name != model.graph.input[0].name]
    probe = copy.deepcopy(model)
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(probe.SerializeToString(), options, ["CPUExecutionProvider"])
    runs = (session.run(names, {model.graph.input[0].name: batch}) for batch in batches)
    reaches = np.quantile([[(-each.min(), each.max()) for each in run] for run in runs], _UNCLIPPED_SHARE, axis=0)
    limits = reaches.astype(float).clip(0).round(3).tolist()
    ranges = {_in_file(name): (-low, high) for name, (low, high) in zip(names, limits, strict=True)}
    return {model.graph.input[0].name: (0.0, 1.0), **ranges}


def quantise_to_int8(model: onnx.ModelProto, ranges: Ranges, symmetric: bool = False) -> onnx.ModelProto:
    """TensorRT takes only `symmetric` activations, which would leave the picture seven bits, so it stays float."""
    graph = GraphRewriter(model)
    groups = _groups(model)
    rounded = dict[str, str]()

    def round_once(name: str) -> str:
        if name not in rounded:
            group = set(map(_in_file, groups[name]))
            if missing := group - ranges.keys():
                raise CrabmapError(
                    Code.MODEL_INVALID, tr("the model has no INT8 range for {missing}", missing=min(missing))
                )
            limits = np.array([ranges[each] for each in group])
            steps = _steps(limits.min(), limits.max(), symmetric)
            whole = graph.add("QuantizeLinear", [name, *steps], f"{name}:int8")
            rounded[name] = graph.add("DequantizeLinear", [whole, *steps], f"{name}:rounded")
        return rounded[name]

    for node in graph.old:
        inputs = [] if symmetric and model.graph.input[0].name in node.input else _rounded_inputs(node, groups)
        node.input[: len(inputs)] = list(map(round_once, inputs))
        if inputs and node.op_type == "Conv":
            weights = graph.constants[node.input[1]]
            scales = np.maximum(np.abs(weights).max(axis=(1, 2, 3)), 1e-6) / (127 if symmetric else _CPU_WEIGHT_STEPS)
            steps = [scales.astype(np.float32), np.zeros(len(scales), np.int8)]
            # TensorRT 8.6 takes no weights that are already whole numbers.
            whole = graph.add("QuantizeLinear", [node.input[1], *steps], f"{node.output[0]}:whole", axis=0)
            node.input[1] = graph.add("DequantizeLinear", [whole, *steps], f"{node.output[0]}:weights", axis=0)
        graph.keep(node)
    return graph.finish()


def _in_file(name: str) -> str:
    """A tensor that a rewrite has only rearranged is named by the original, a colon and more."""
    return name.partition(":")[0]


def _steps(low: float, high: float, symmetric: bool) -> list[np.ndarray]:
    """The scale and the zero point."""
    if symmetric:
        return [np.array(max(-low, high, 1e-3) / 127, np.float32), np.array(0, np.int8)]
    scale = max(high - low, 1e-3) / 255
    return [np.array(scale, np.float32), np.array(round(-low / scale), np.uint8)]


def _rounded_inputs(node: onnx.NodeProto, groups: Mapping[str, set[str]]) -> list[str]:
    if node.op_type != "Conv" and not (node.op_type in _CARRIERS and node.output[0] in groups):
        return []
    return list(node.input) if node.op_type == "Concat" else [node.input[0]]


def _groups(model: onnx.ModelProto) -> dict[str, set[str]]:
    """Each tensor to be rounded, with those that share its scale, so that what only moves numbers can move bytes."""
    groups: dict[str, set[str]] = {}
    for node in reversed(model.graph.node):
        names = _rounded_inputs(node, groups)
        names += [node.output[0]] if names and node.op_type != "Conv" else []
        group = set[str]().union(*(groups.get(name, {name}) for name in names))
        groups |= dict.fromkeys(sorted(group), group)
    return groups
