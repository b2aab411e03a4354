"""Taking ShuffleNetV2's channel splits and shuffles out of a folded graph.

They compute nothing, yet each makes a runtime copy the tensor out of its own layout and back. Here the channels stay
where they are, and the weights that read and write them are moved instead. The results are the same.
"""

from dataclasses import dataclass

import numpy as np
import onnx

from edge.detect.graph.editing import GraphRewriter, attributes


@dataclass(frozen=True)
class _View:
    """A tensor that is never made: its channels lie in these `slots` of another, which is `width` wide."""

    source: str
    slots: np.ndarray
    width: int


def remove_shuffles(model: onnx.ModelProto) -> onnx.ModelProto:
    return _Unshuffling(model).run()


class _Unshuffling:
    def __init__(self, model: onnx.ModelProto) -> None:
        graph = onnx.shape_inference.infer_shapes(model).graph
        inferred = (*graph.input, *graph.value_info, *graph.output)
        self._shapes = {each.name: [dim.dim_value for dim in each.type.tensor_type.shape.dim] for each in inferred}
        self._graph = GraphRewriter(model)
        self._views = dict[str, _View]()

    def run(self) -> onnx.ModelProto:
        rules = {"Reshape": self._shuffle, "Slice": self._split, "Conv": self._convolve, "Concat": self._join}
        for node in self._graph.old:
            if node.op_type in rules and (view := rules[node.op_type](node)):
                self._views[node.output[0]] = view
                # For a reader that no rule suits. It is dropped if there is none.
                self._graph.add("Gather", [view.source, view.slots], node.output[0], axis=1)
            else:
                self._graph.keep(node)
        return self._graph.finish()

    def _view(self, name: str) -> _View:
        return self._views.get(name) or _View(name, np.arange(width := self._shapes[name][1]), width)

    def _maker(self, name: str, op: str, **settings: int) -> onnx.NodeProto | None:
        node = self._graph.makers.get(name)
        return node if node and node.op_type == op and settings.items() <= attributes(node).items() else None

    def _shuffle(self, node: onnx.NodeProto) -> _View | None:
        """Two halves, stacked behind the channel axis and flattened into it."""
        stack = self._maker(node.input[0], "Concat", axis=2)
        halves = [each.input[0] for name in (stack.input if stack else ()) if (each := self._maker(name, "Unsqueeze"))]
        if len(halves) != 2 or len(shape := self._shapes.get(halves[0], [])) != 4:
            return None
        stacked = [*shape[:2], 2, *shape[2:]]
        flat = [shape[0], 2 * shape[1], *shape[2:]]
        if (self._shapes.get(node.input[0]), self._shapes.get(node.output[0])) != (stacked, flat):
            return None
        name = f"{node.output[0]}:unshuffled"
        view = self._overwrite(halves[0], halves[1], name) or self._side_by_side(halves, name)
        return _View(view.source, view.slots.reshape(2, -1).T.ravel(), view.width)

    def _overwrite(self, passed: str, made: str, name: str) -> _View | None:
        """The branch's last convolution writes into the slots that the branch has read, as a residual."""
        old = self._views.get(passed)
        relu = self._maker(made, "Relu")
        conv = relu and self._maker(relu.input[0], "Conv", group=1)
        if not (
            old and conv and len(conv.input) == 3 and old.width == 2 * len(old.slots) and self._rectified(old.source)
        ):
            return None
        free = np.setdiff1d(np.arange(old.width), old.slots)
        weights = [_spread(self._graph.constants[each], free, old.width, axis=0) for each in conv.input[1:]]
        new = self._graph.add("Conv", [conv.input[0], *weights], f"{name}:new", **attributes(conv))
        mask = _spread(np.ones((len(free), 1, 1, 1), np.float32), old.slots, old.width, axis=0)
        kept = self._graph.add("Conv", [old.source, mask], f"{name}:kept", group=old.width, kernel_shape=[1, 1])
        self._graph.add("Relu", [self._graph.add("Add", [new, kept], f"{name}:sum")], name)
        return _View(name, np.concatenate([old.slots, free]), old.width)

    def _rectified(self, name: str) -> bool:
        """Only then does a second ReLU change nothing."""
        node = self._graph.makers[name]
        return node.op_type == "Relu" or (node.op_type == "Concat" and all(map(self._rectified, node.input)))

    def _side_by_side(self, inputs: list[str], name: str) -> _View:
        views = list(map(self._view, inputs))
        starts = np.cumsum([0] + [view.width for view in views])
        self._graph.add("Concat", [view.source for view in views], name, axis=1)
        return _View(
            name, np.concatenate([v.slots + at for v, at in zip(views, starts, strict=False)]), int(starts[-1])
        )

    def _join(self, node: onnx.NodeProto) -> _View | None:
        if attributes(node)["axis"] != 1 or not self._views.keys() & set(node.input):
            return None
        return self._side_by_side(list(node.input), f"{node.output[0]}:unshuffled")

    def _split(self, node: onnx.NodeProto) -> _View | None:
        view = self._views.get(node.input[0])
        limits = [self._graph.constants.get(name) for name in node.input[1:]]
        values = [each.item() for each in limits if each is not None and each.size == 1]
        if not view or len(values) != len(limits) or values[2:] not in ([1], [1, 1]):
            return None
        return _View(view.source, view.slots[values[0] : values[1]], view.width)

    def _convolve(self, node: onnx.NodeProto) -> _View | None:
        view = self._views.get(node.input[0])
        settings = attributes(node)
        if not view or not set(node.input[1:]) <= self._graph.constants.keys():
            return None
        weights = [self._graph.constants[each] for each in node.input[1:]]
        name = f"{node.output[0]}:unshuffled"
        if settings.get("group", 1) == 1:
            self._graph.constants[name] = _spread(weights[0], view.slots, view.width, axis=1)
            node.input[:2] = [view.source, name]
            return None
        if not settings["group"] == len(weights[0]) == len(view.slots) == view.width:
            return None
        moved = [_spread(each, view.slots, view.width, axis=0) for each in weights]
        return _View(self._graph.add("Conv", [view.source, *moved], name, **settings), view.slots, view.width)


def _spread(weights: np.ndarray, slots: np.ndarray, width: int, axis: int) -> np.ndarray:
    """With zeros in the other slots."""
    wide = np.zeros((*weights.shape[:axis], width, *weights.shape[axis + 1 :]), weights.dtype)
    np.moveaxis(wide, axis, 0)[slots] = np.moveaxis(weights, axis, 0)
    return wide
