"""Changing what a folded graph takes."""

import numpy as np
import onnx
from onnx import TensorProto, helper

from edge.detect.graph.editing import GraphRewriter, attributes


def with_uint8_input(model: onnx.ModelProto) -> onnx.ModelProto:
    """BGR bytes as OpenCV keeps them, which are a quarter of the floats' size and need no pass to prepare."""
    graph = GraphRewriter(model)
    port = model.graph.input[0]
    count, _, height_px, width_px = (dim.dim_value for dim in port.type.tensor_type.shape.dim)
    levels = graph.add("Cast", ["pictures"], "pictures:levels", to=TensorProto.FLOAT)
    shares = graph.add("Mul", [levels, np.array(1 / 255, np.float32)], "pictures:shares")
    bgr = graph.add("Transpose", [shares], f"{port.name}:bgr", perm=[0, 3, 1, 2])
    graph.add("Gather", [bgr, np.array([2, 1, 0])], port.name, axis=1)  # dropped if only convolutions read it
    for node in graph.old:
        if node.op_type == "Conv" and node.input[0] == port.name and attributes(node).get("group", 1) == 1:
            node.input[0], graph.constants[node.input[1]] = bgr, graph.constants[node.input[1]][:, ::-1]
        graph.keep(node)
    result = graph.finish()
    shape = [count, height_px, width_px, 3]
    result.graph.input[0].CopyFrom(helper.make_tensor_value_info("pictures", TensorProto.UINT8, shape))
    return result


def with_dynamic_batch(model: onnx.ModelProto) -> onnx.ModelProto:
    """A model file takes one picture, which each of its reshapes spells out."""
    graph = GraphRewriter(model)
    for node in graph.old:
        shape = graph.constants.get(node.input[1]) if node.op_type == "Reshape" else None
        if shape is not None and shape[0] == 1:
            graph.add("Reshape", [node.input[0], np.array([0, *shape[1:]])], node.output[0])  # 0 keeps the input's
        else:
            graph.keep(node)
    result = graph.finish()
    for port in (*result.graph.input, *result.graph.output):
        port.type.tensor_type.shape.dim[0].dim_param = "batch"
    return result
