"""The GPU as TensorRT uses it."""

from functools import cache

import tensorrt as trt

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from edge.detect.backends.tensorrt.device import CudaDevice


class Gpu(CudaDevice):
    """The GPU with TensorRT's logger, and with what identifies its engines."""

    def __init__(self) -> None:
        self.version = tuple(map(int, trt.__version__.split(".")[:2]))
        if not (8, 6) <= self.version < (12, 0):
            raise CrabmapError(
                Code.BACKEND_FAILED,
                tr("TensorRT {version} is not supported; use 8.6, 10 or 11", version=trt.__version__),
            )
        super().__init__()
        self.identity = f"{self.name} TensorRT {trt.__version__}"
        """All that an engine is tied to."""
        self.logger = trt.Logger(trt.Logger.ERROR)


@cache
def the_gpu() -> Gpu:
    """One for the life of the process, since its context and logger must outlive every engine."""
    return Gpu()
