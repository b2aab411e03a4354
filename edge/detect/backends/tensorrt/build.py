"""Building an engine, which takes minutes. As a program, `MODEL FOLDER`, it prints a line only if it fails."""

import sys
from contextlib import closing
from pathlib import Path

import tensorrt as trt

from crabcore.errors import CrabmapError
from edge.detect.backends.agreement import check_agreement
from edge.detect.backends.tensorrt.cache import engine_path, write_engine
from edge.detect.backends.tensorrt.engine import TensorRt
from edge.detect.backends.tensorrt.gpu import Gpu, the_gpu
from edge.detect.backends.tensorrt.graph import folded, in_half_precision
from edge.detect.model_file import ModelFile, load_model

_WORKSPACE_BYTES = 1 << 30
"""A Jetson's GPU shares its memory with the count that is running."""


def build_engine(model: ModelFile, folder: Path) -> None:
    """It is cached only if it agrees with ONNX Runtime."""
    gpu = the_gpu()
    with gpu.current():
        plan = _plan(model, gpu)
    with closing(TensorRt(plan)) as backend:
        check_agreement(model, backend)
    write_engine(engine_path(folder, model, gpu.identity), plan)


def _plan(model: ModelFile, gpu: Gpu) -> bytes:
    builder = trt.Builder(gpu.logger)
    flags = 1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH) if gpu.version < (10,) else 0
    network, config = builder.create_network(flags), builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, _WORKSPACE_BYTES)
    if gpu.version < (11,):
        config.set_flag(trt.BuilderFlag.FP16)
    parser = trt.OnnxParser(network, gpu.logger)
    graph = folded(model.content) if gpu.version < (11,) else in_half_precision(folded(model.content))
    if not parser.parse(graph):
        raise CrabmapError(f"TensorRT cannot read the model: {parser.get_error(0).desc()}")
    if (plan := builder.build_serialized_network(network, config)) is None:
        raise CrabmapError("TensorRT could not build an engine")
    return bytes(plan)


if __name__ == "__main__":
    try:
        build_engine(load_model(Path(sys.argv[1])), Path(sys.argv[2]))
    except Exception as error:  # pycuda's and TensorRT's share no narrower base
        print(" ".join(str(error).split()))
        sys.exit(1)
