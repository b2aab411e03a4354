"""Choosing the CPU's back end."""

import os
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.memory import release_freed_memory
from crabcore.parallel import usable_cores
from crabcore.text import one_line
from crabcore.translation import tr
from edge.detect.backends import Backend
from edge.detect.backends.agreement import check_agreement
from edge.detect.backends.onnx_runtime import OnnxRuntimeBackend
from edge.detect.backends.openvino import OpenVinoBackend
from edge.detect.model_file import ModelFile, Network
from edge.detect.settings import CPU_BACKENDS

_MOST_THREADS = 4
"""The layers are too small to keep more busy."""


def cpu_backend(model: ModelFile, name: str = "cpu", threads: int | None = None) -> Backend:
    """The detector, on the one named, or else on the first of `CPU_BACKENDS` that gives the right answers here.

    They are not raced against each other, so that the same footage gives the same count each time.
    """
    return _first_that_works(model, model.detector, name, threads)


def cpu_verifier_backend(model: ModelFile, name: str = "cpu", threads: int | None = None) -> Backend | None:
    """The verifier, if there is one. Unless a floating-point back end is named, it takes ONNX Runtime.

    In FP32, OpenVINO runs it no faster and takes ten times as long to load it.
    """
    name = name if name in CPU_BACKENDS and name != "openvino-int8" else OnnxRuntimeBackend.name
    return _first_that_works(model, model.verifier, name, threads) if model.verifier else None


def _first_that_works(model: ModelFile, network: Network, name: str, threads: int | None) -> Backend:
    allowed = os.environ.get("OMP_NUM_THREADS", "")  # by which whoever runs several at once shares out the cores
    threads = threads or min(usable_cores(), int(allowed) if allowed.isdecimal() and int(allowed) else _MOST_THREADS)
    if name in CPU_BACKENDS:
        return _checked(model, network, name, threads)
    for each in CPU_BACKENDS[:-1]:
        with suppress(CrabmapError):
            return _checked(model, network, each, threads)
    return _checked(model, network, CPU_BACKENDS[-1], threads)


def _checked(model: ModelFile, network: Network, name: str, threads: int) -> Backend:
    if name == OnnxRuntimeBackend.name:
        return OnnxRuntimeBackend(network, threads)
    if not find_spec("openvino"):
        raise CrabmapError(
            Code.BACKEND_FAILED, tr("{name} needs OpenVINO; install it with: pip install openvino", name=name)
        )
    try:
        return _compiled(model, network, name.removeprefix("openvino-"), threads)
    except Exception as error:  # OpenVINO's and onnx's share no narrower base
        raise CrabmapError(
            Code.BACKEND_FAILED, tr("{name} cannot be used: {error}", name=name, error=one_line(error))
        ) from error


@lru_cache(maxsize=2)
def _compiled(model: ModelFile, network: Network, precision: str, threads: int) -> Backend:
    """It takes a second, which a folder of recordings would spend on each."""
    backend = OpenVinoBackend(network, precision, threads)
    check_agreement(model, network, backend)
    release_freed_memory()
    return backend
