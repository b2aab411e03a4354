"""The GPU, and the one thread that may use it. It needs pycuda, but not TensorRT."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import pycuda.driver as cuda


class CudaDevice:
    """The first GPU, with its CUDA context."""

    def __init__(self) -> None:
        cuda.init()
        device = cuda.Device(0)
        self.name = "{} sm{}{}".format(device.name(), *device.compute_capability())
        self.architecture = "sm_{}{}".format(*device.compute_capability())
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
