"""From a PyTorch network to a model file, and back again so that training can carry on."""

import copy
import io
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import nn

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from edge.detect.model_file import FORMAT_VERSION, ModelFile, ModelInfo, with_info
from trainer.nets.architectures import ARCHITECTURES
from trainer.nets.yolo import DecodedYolo, Yolo

OPSET = 17  # old enough for the TensorRT versions that Jetsons ship with
_LEAST_INT8_WEIGHTS = 100_000


def as_model_file(net: Yolo, info: ModelInfo) -> ModelFile:
    """Export the detector alone, in memory, so that it can be scored before it is written."""
    info = info.model_copy(update={"format_version": FORMAT_VERSION, "verifier": None})
    model = _traced(DecodedYolo(copy.deepcopy(net).cpu()).eval(), info.input_size_px, "boxes")
    store_as_fp16(model.graph)
    onnx.checker.check_model(model)
    return ModelFile(Path("model.onnx"), with_info(model, info), info)


def verifier_graph(net: nn.Module, crop_px: int) -> bytes:
    """Export a verifier's network for `ModelFile.revised`.

    It is never trained further, so its weights need neither their names nor 16 bits.
    """
    model = _traced(copy.deepcopy(net).cpu().eval(), (crop_px, crop_px), "features", fold=True)
    _store_matrices_as_int8(model.graph)
    store_as_fp16(model.graph)
    _shorten_names(model.graph)
    onnx.checker.check_model(model)
    return model.SerializeToString()


def _traced(net: nn.Module, size_px: tuple[int, int], output: str, fold: bool = False) -> onnx.ModelProto:
    example = torch.zeros(1, 3, *size_px[::-1])
    buffer = io.BytesIO()
    # The tracing exporter, without folding, is the one that keeps every weight under its own name at this opset.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            net,
            (example,),
            buffer,  # type: ignore[arg-type]
            input_names=["images"],
            output_names=[output],
            opset_version=OPSET,
            do_constant_folding=fold,
            keep_initializers_as_inputs=True,  # else equal weights are merged under one name
            dynamo=False,
        )
    model = onnx.load_model_from_string(buffer.getvalue())
    del model.graph.input[1:]
    port = onnx.helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, list(net(example).shape))
    model.graph.output[0].CopyFrom(port)
    return model


def _store_matrices_as_int8(graph: onnx.GraphProto) -> None:
    """A byte for each weight, and a scale for each output. A runtime multiplies them out once, as it loads."""
    for weight in [each for each in graph.initializer if np.prod(each.dims) >= _LEAST_INT8_WEIGHTS]:
        values = numpy_helper.to_array(weight)
        name = weight.name
        inputs = 0 if values.ndim == 2 else tuple(range(1, values.ndim))  # a MatMul's, or a convolution's
        scales = np.maximum(np.abs(values).max(axis=inputs, keepdims=True) / 127, 1e-7).astype(np.float16)
        whole = np.round(values / scales).clip(-127, 127).astype(np.int8)
        weight.CopyFrom(numpy_helper.from_array(whole, f"{name}:int8"))
        graph.initializer.append(numpy_helper.from_array(scales.astype(np.float32), f"{name}:scales"))
        graph.node.insert(0, onnx.helper.make_node("Mul", [f"{name}:steps", f"{name}:scales"], [name]))
        graph.node.insert(0, onnx.helper.make_node("Cast", [weight.name], [f"{name}:steps"], to=onnx.TensorProto.FLOAT))


def _shorten_names(graph: onnx.GraphProto) -> None:
    short = {port.name: port.name for port in (*graph.input, *graph.output)}
    for weight in graph.initializer:
        weight.name = short.setdefault(weight.name, f"t{len(short)}")
    for node in graph.node:
        node.name = ""
        for names in (node.input, node.output):
            names[:] = [name and short.setdefault(name, f"t{len(short)}") for name in names]


def store_as_fp16(graph: onnx.GraphProto) -> None:
    """Halve the file. Each weight is cast back to FP32, which a runtime does once as it loads."""
    widened = {}
    for weight in (each for each in graph.initializer if each.data_type == onnx.TensorProto.FLOAT):
        narrow = numpy_helper.to_array(weight).astype(np.float16)
        if not np.isfinite(narrow).all():
            raise CrabmapError(
                Code.TRAINING_FAILED, f"the weights {weight.name} do not fit in FP16; training has diverged"
            )
        weight.CopyFrom(numpy_helper.from_array(narrow, weight.name))
        widened[weight.name] = f"{weight.name}:fp32"
    for node in graph.node:
        node.input[:] = [widened.get(name, name) for name in node.input]
    for name, wide in widened.items():
        graph.node.insert(0, onnx.helper.make_node("Cast", [name], [wide], to=onnx.TensorProto.FLOAT))


def load_network(model: ModelFile) -> Yolo:
    if model.info.architecture not in ARCHITECTURES:
        raise CrabmapError(
            Code.MODEL_INVALID, f"{model.path} holds a {model.info.architecture}, which this crabmap cannot train"
        )
    weights = {
        weight.name.removeprefix("net."): torch.tensor(numpy_helper.to_array(weight)).float()
        for weight in onnx.load_model_from_string(model.detector.content).graph.initializer
    }
    net = Yolo(weights["anchors_px"], len(model.info.classes), model.info.architecture)
    net.load_state_dict(weights)
    return net.eval()
