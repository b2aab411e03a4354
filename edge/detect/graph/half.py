"""A model's graph as TensorRT wants it."""

import tempfile
from pathlib import Path

import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

_FLOAT, _HALF = TensorProto.FLOAT, TensorProto.FLOAT16


def folded(content: bytes) -> bytes:
    """With constants and batch norms folded in float32, which leaves the parser only plain layers."""
    with tempfile.TemporaryDirectory() as scratch:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC  # standard operators
        options.log_severity_level, options.optimized_model_filepath = 4, str(Path(scratch, "folded.onnx"))
        onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        model = onnx.load(options.optimized_model_filepath)
    standard = [opset for opset in model.opset_import if not opset.domain]
    del model.opset_import[:]
    model.opset_import.extend(standard)
    return bytes(model.SerializeToString())


def in_half_precision(content: bytes) -> bytes:
    """A folded graph for TensorRT 11, which takes its precision from the file. Its input and output stay float32."""
    model = onnx.load_model_from_string(content)
    graph = model.graph
    scales = {node.input[2] for node in graph.node if node.op_type == "Resize" and len(node.input) > 2}
    tensors = [weight for weight in graph.initializer if weight.name not in scales]
    for node in graph.node:
        for attribute in node.attribute:
            if node.op_type == "Cast" and attribute.name == "to" and attribute.i == _FLOAT:
                attribute.i = _HALF
            elif attribute.type == attribute.TENSOR and node.output[0] not in scales:  # ONNX wants those in float32
                tensors.append(attribute.t)
    for tensor in tensors:
        if tensor.data_type == _FLOAT:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype("float16"), tensor.name))

    source, result = graph.input[0].name, graph.output[0].name
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [f"{name}:fp16" if name in (source, result) else name for name in names]
    graph.node.insert(0, helper.make_node("Cast", [source], [f"{source}:fp16"], to=_HALF))
    graph.node.append(helper.make_node("Cast", [f"{result}:fp16"], [result], to=_FLOAT))
    del graph.value_info[:]
    return bytes(model.SerializeToString())
