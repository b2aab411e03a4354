"""A strict stand-in for TensorRT. It is not TensorRT: ONNX Runtime does its arithmetic.

It has only what crabmap uses, and a test checks each public name and signature here against the real bindings.
"""

import enum
import os
import weakref

import numpy as np
import onnx
import onnxruntime
from pycuda import driver

__version__ = os.environ["STANDIN_TENSORRT"]
_MAJOR = int(__version__.split(".")[0])

BuilderFlag = enum.Enum("BuilderFlag", ["FP16", "INT8"] if _MAJOR < 11 else [])
NetworkDefinitionCreationFlag = enum.IntEnum(
    "NetworkDefinitionCreationFlag", {"EXPLICIT_BATCH": 0} if _MAJOR < 11 else {}
)
MemoryPoolType = enum.Enum("MemoryPoolType", ["WORKSPACE"])
TensorIOMode = enum.Enum("TensorIOMode", ["INPUT", "OUTPUT"])
DataType = enum.Enum("DataType", ["FLOAT", "HALF"])


def _fault(name):
    return os.environ.get("STANDIN_FAULT") == name


def _tie():
    return f"{__version__} {driver.Device(0).name()}\n".encode()


def _outlives(parent, child, misuse):
    """Note it if the child is destroyed after its parent, or with no context."""
    parent = weakref.ref(parent)
    weakref.finalize(child, lambda: (parent() and driver.stack) or driver.misuses.append(misuse))


class Logger:
    ERROR = 1

    def __init__(self, min_severity: "Severity"):  # noqa: F821
        driver.require(min_severity == self.ERROR, "not a severity")


class INetworkDefinition:
    _graph = None


class IOptimizationProfile:
    _counts = None

    def set_shape(self, input: "str", min: "Dims", opt: "Dims", max: "Dims"):  # noqa: F821
        driver.require(input == "images" and min[1:] == opt[1:] == max[1:], "no such input")
        self._counts = min[0], opt[0], max[0]


class IBuilderConfig:
    _flags, _profile = (), None

    def set_flag(self, flag: "BuilderFlag"):
        self._flags += (flag.name,)

    def add_optimization_profile(self, profile: "IOptimizationProfile"):
        self._profile = profile

    def set_memory_pool_limit(self, pool: "MemoryPoolType", pool_size: "int"):
        driver.require(pool is MemoryPoolType.WORKSPACE and pool_size > 0, "no such pool")


class ParserError:
    def desc(self):
        return "an operator is not supported"


class OnnxParser:
    def __init__(self, network: "INetworkDefinition", logger: "ILogger"):  # noqa: F821
        self._network = network

    def parse(self, model: "buffer"):  # noqa: F821
        onnx.checker.check_model(onnx.load_model_from_string(model), full_check=True)  # as strict about types
        self._network._graph = model
        return not _fault("parse")

    def get_error(self, index: "int"):
        return ParserError()


class Builder:
    def __init__(self, logger: "ILogger"):  # noqa: F821
        driver.require_context()

    def create_network(self, flags: "int"):
        driver.require(flags == (_MAJOR < 10), "an ONNX model needs an explicit batch before 10, and no flag after")
        return INetworkDefinition()

    def create_builder_config(self):
        return IBuilderConfig()

    def create_optimization_profile(self):
        return IOptimizationProfile()

    def build_serialized_network(self, network: "INetworkDefinition", config: "IBuilderConfig"):
        driver.require_context()
        graph = onnx.load_model_from_string(network._graph).graph
        typed = any(output.endswith(":fp16") for node in graph.node for output in node.output)
        constants = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
        zeros = [constants[node.input[2]] for node in graph.node if node.op_type.endswith("uantizeLinear")]
        driver.require(all(each.dtype == np.int8 and not each.any() for each in zeros), "INT8 must be symmetric")
        driver.require(_MAJOR > 10 or bool(zeros) == ("INT8" in config._flags), "the INT8 flag and nodes go together")
        driver.require("FP16" in config._flags or typed or zeros, "the engine would be FP32")
        driver.require(config._profile and config._profile._counts == (1, 2, 2), "a dynamic batch needs a profile")
        if _fault("crash"):
            os._exit(139)
        return None if _fault("build") else memoryview(_tie() + network._graph)


class IExecutionContext:
    _session = _addresses = _count = None

    def set_input_shape(self, name: "str", shape: "Dims"):  # noqa: F821
        (source,) = self._session.get_inputs()
        driver.require(
            name == source.name and list(shape[1:]) == source.shape[1:] and shape[0] in (1, 2), "a bad shape"
        )
        self._count = shape[0]
        return True

    def get_tensor_shape(self, name: "str"):
        (source,), (result,) = self._session.get_inputs(), self._session.get_outputs()
        driver.require(name == source.name or self._count, "an output has no shape until the input has one")
        return self._count or -1, *(source if name == source.name else result).shape[1:]

    def set_tensor_address(self, name: "str", memory: "int"):
        driver.require(type(memory) is int and memory in driver.allocations, "not a device address")
        self._addresses[name] = memory
        return True

    def execute_async_v3(self, stream_handle: "int"):
        driver.require_context()
        (source,), (result,) = self._session.get_inputs(), self._session.get_outputs()
        driver.require(set(self._addresses) == {source.name, result.name}, "a tensor has no address")

        def run(count=self._count):
            batch, boxes = (
                driver.allocations[self._addresses[each.name]].view(np.float32).reshape(-1, *each.shape[1:])[:count]
                for each in (source, result)
            )
            boxes[:] = self._session.run(None, {source.name: batch})[0]
            if _fault("wrong") or (_fault("wrong features") and result.name == "features"):
                boxes *= 0.8
            if _fault("not finite") and result.name == "boxes":
                boxes[0, 77, 1] = np.nan

        if not _fault("execute"):
            driver.streams[stream_handle].work.append(run)
        return not _fault("execute")


class ICudaEngine:
    num_io_tensors = 2
    _session = _ports = None

    def get_tensor_name(self, index: "int"):
        return list(self._ports)[index]

    def get_tensor_mode(self, name: "str"):
        return TensorIOMode.INPUT if name == self._session.get_inputs()[0].name else TensorIOMode.OUTPUT

    def get_tensor_dtype(self, name: "str"):
        return DataType.FLOAT if self._ports[name].type == "tensor(float)" else DataType.HALF

    def create_execution_context(self):
        driver.require_context()
        context = IExecutionContext()
        context._session, context._addresses = self._session, {}
        _outlives(self, context, "an execution context outlived its engine or the CUDA context")
        return context


class Runtime:
    def __init__(self, logger: "ILogger"):  # noqa: F821
        driver.require_context()

    def deserialize_cuda_engine(self, serialized_engine: "buffer"):  # noqa: F821
        driver.require_context()
        if not serialized_engine.startswith(_tie()):
            return None
        engine, options = ICudaEngine(), onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 4, 1
        engine._session = onnxruntime.InferenceSession(serialized_engine.removeprefix(_tie()), options)
        # The output first, since their order is not promised.
        engine._ports = {port.name: port for port in engine._session.get_outputs() + engine._session.get_inputs()}
        _outlives(self, engine, "an engine outlived its runtime or the CUDA context")
        return engine
