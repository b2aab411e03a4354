"""The GPU, and the one thread that may use it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import pycuda.driver as cuda
import tensorrt as trt

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr


class Gpu:
    """The GPU's CUDA context, with what identifies its engines."""

    def __init__(self) -> None:
        self.version = tuple(map(int, trt.__version__.split(".")[:2]))
        if not (8, 6) <= self.version < (12, 0):
            raise CrabmapError(
                Code.BACKEND_FAILED,
                tr("TensorRT {version} is not supported; use 8.6, 10 or 11", version=trt.__version__),
            )
        cuda.init()
        device = cuda.Device(0)
        self.identity = "{} sm{}{} TensorRT {}".format(device.name(), *device.compute_capability(), trt.__version__)
        """All that an engine is tied to."""
        self.architecture = "sm_{}{}".format(*device.compute_capability())
        self.logger = trt.Logger(trt.Logger.ERROR)
        # The primary context, since that is the one that TensorRT's runtime uses.
        self._context = device.retain_primary_context()
        self._owner = threading.get_ident()

    @contextmanager
    def current(self) -> Iterator[None]:
        """Every push has its pop, or pycuda aborts the process at exit."""
        if threading.get_ident() != self._owner:
            raise RuntimeError("the GPU belongs to the thread that first used it")
        self._context.push()
        try:
            yield
        finally:
            cuda.Context.pop()


@cache
def the_gpu() -> Gpu:
    """One for the life of the process, since its context and logger must outlive every engine."""
    return Gpu()
