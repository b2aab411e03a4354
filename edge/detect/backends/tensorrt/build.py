"""Building an engine, which takes minutes, or compiling the kernels.

As a program, it takes `engine` or `verifier` with `MODEL FOLDER PRECISION`, or `kernels FOLDER`. Only if it fails, it
prints its message as a line of JSON.
"""

import json
import sys
from contextlib import closing
from pathlib import Path

import tensorrt as trt

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.text import one_line
from crabcore.translation import message_to_json, tr
from edge.detect.backends.agreement import check_agreement
from edge.detect.backends.tensorrt.cache import engine_path, kernels_path, write_whole
from edge.detect.backends.tensorrt.engine import TensorRtBackend
from edge.detect.backends.tensorrt.gpu import Gpu, the_gpu
from edge.detect.backends.tensorrt.job import compile_kernels
from edge.detect.graph.fold import fold_constants
from edge.detect.graph.half import to_fp16
from edge.detect.graph.inputs import with_dynamic_batch
from edge.detect.graph.quantise import quantise_to_int8
from edge.detect.graph.shuffle import remove_shuffles
from edge.detect.inference import MOST_CAMERAS
from edge.detect.model_file import ModelFile, Network, load_model

_WORKSPACE_BYTES = 1 << 30
"""A Jetson's GPU shares its memory with the count that is running."""


def build_engine(model: ModelFile, network: Network, folder: Path, precision: str) -> None:
    """It is cached only if it agrees with ONNX Runtime."""
    gpu = the_gpu()
    with gpu.current():
        plan = _plan(network, gpu, precision)
    with closing(TensorRtBackend(plan, precision)) as backend:
        check_agreement(model, network, backend)
    write_whole(engine_path(folder, network, gpu.identity, precision), plan)


def build_kernels(folder: Path) -> None:
    architecture = the_gpu().architecture
    write_whole(kernels_path(folder, architecture), compile_kernels(architecture))


def _plan(source: Network, gpu: Gpu, precision: str) -> bytes:
    builder = trt.Builder(gpu.logger)
    flags = 1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH) if gpu.version < (10,) else 0
    network = builder.create_network(flags)
    config = builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, _WORKSPACE_BYTES)
    graph = with_dynamic_batch(remove_shuffles(fold_constants(source)))
    if precision == "int8":
        graph = quantise_to_int8(graph, source.calibration(), symmetric=True)
    if gpu.version < (11,):
        config.set_flag(trt.BuilderFlag.FP16)
        if precision == "int8":
            config.set_flag(trt.BuilderFlag.INT8)
    elif precision == "fp16":
        graph = to_fp16(graph)
    parser = trt.OnnxParser(network, gpu.logger)
    if not parser.parse(graph.SerializeToString()):
        raise CrabmapError(
            Code.BACKEND_FAILED, tr("TensorRT cannot read the model: {why}", why=parser.get_error(0).desc())
        )
    profile = builder.create_optimization_profile()
    one, most = ((count, 3, *source.input_size_px[::-1]) for count in (1, MOST_CAMERAS))
    profile.set_shape(graph.graph.input[0].name, one, most, most)
    config.add_optimization_profile(profile)
    if (plan := builder.build_serialized_network(network, config)) is None:
        raise CrabmapError(Code.BACKEND_FAILED, tr("TensorRT could not build an engine"))
    return bytes(plan)


if __name__ == "__main__":
    try:
        if sys.argv[1] == "kernels":
            build_kernels(Path(sys.argv[2]))
        else:
            loaded = load_model(sys.argv[2])
            build_engine(loaded, loaded.networks[sys.argv[1] == "verifier"], Path(sys.argv[3]), sys.argv[4])
    except Exception as error:  # pycuda's and TensorRT's share no narrower base
        print(json.dumps(message_to_json(one_line(error))))
        sys.exit(1)
