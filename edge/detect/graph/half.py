"""A folded graph in FP16, for TensorRT 11, which takes its precision from the file."""

import copy

import onnx
from onnx import TensorProto, helper, numpy_helper

_FLOAT = TensorProto.FLOAT
_HALF = TensorProto.FLOAT16


def to_fp16(model: onnx.ModelProto) -> onnx.ModelProto:
    """Its input and output stay float32."""
    model = copy.deepcopy(model)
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

    source = graph.input[0].name
    result = graph.output[0].name
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [f"{name}:fp16" if name in (source, result) else name for name in names]
    graph.node.insert(0, helper.make_node("Cast", [source], [f"{source}:fp16"], to=_HALF))
    graph.node.append(helper.make_node("Cast", [f"{result}:fp16"], [result], to=_FLOAT))
    del graph.value_info[:]
    return model
