"""Writing a graph anew, node by node."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}


class GraphRewriter:
    """A builder of a changed copy of an ONNX graph.

    `old` holds the nodes as they were. Each is kept or replaced in turn, and `finish` drops what nothing reads.
    """

    def __init__(self, model: onnx.ModelProto) -> None:
        self._model = model
        self._nodes = list[onnx.NodeProto]()
        self.old = copy.deepcopy(list(model.graph.node))
        self.constants = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
        self.makers = {name: node for node in self.old for name in node.output}

    def keep(self, node: onnx.NodeProto) -> None:
        self._nodes.append(node)
        self.makers |= dict.fromkeys(set(node.output) - self.makers.keys(), node)

    def add(self, op: str, inputs: Sequence[str | np.ndarray], output: str, **settings: Any) -> str:
        """Arrays become constants. Returns `output`."""
        names = [f"{output}:{index}" if isinstance(each, np.ndarray) else each for index, each in enumerate(inputs)]
        self.constants |= {name: each for name, each in zip(names, inputs, strict=True) if isinstance(each, np.ndarray)}
        self.keep(helper.make_node(op, names, [output], output, **settings))
        return output

    def finish(self) -> onnx.ModelProto:
        old = self._model.graph
        needed = {port.name for port in old.output}
        nodes = []
        for node in reversed(self._nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                nodes.append(node)
        constants = [numpy_helper.from_array(value, name) for name, value in self.constants.items() if name in needed]
        graph = helper.make_graph(nodes[::-1], old.name, old.input, old.output, constants)
        standard = [opset for opset in self._model.opset_import if not opset.domain]
        return helper.make_model(graph, opset_imports=standard, ir_version=self._model.ir_version)
