"""Running a built engine on one picture or two: pinned buffers and one stream."""

import numpy as np
import pycuda.driver as cuda
import tensorrt as trt

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from edge.detect.backends.tensorrt.gpu import the_gpu
from edge.detect.backends.tensorrt.network import GpuNetwork
from edge.detect.inference import MOST_CAMERAS
from edge.media.letterbox import to_batch


class TensorRtBackend(GpuNetwork):
    """The TensorRT back end: one loaded engine, with its buffers and its CUDA stream."""

    def __init__(self, plan: bytes, precision: str) -> None:
        super().__init__(the_gpu())
        self.name = f"tensorrt-{precision}"
        self._runtime: trt.Runtime = None
        self._engine: trt.ICudaEngine = None
        self._context: trt.IExecutionContext = None
        self._names: list[str] = []
        self._count = 0
        try:
            with self.gpu.current():
                self._load(plan)
        except BaseException:
            self.close()
            raise

    def _load(self, plan: bytes) -> None:
        self._runtime = trt.Runtime(the_gpu().logger)
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        if self._engine is None:
            raise CrabmapError(Code.BACKEND_FAILED, tr("the engine is for another GPU or another TensorRT"))
        self._context, self.stream = self._engine.create_execution_context(), cuda.Stream()
        if self._context is None:
            raise CrabmapError(Code.BACKEND_FAILED, tr("the GPU has too little free memory"))
        self._names = sorted(map(self._engine.get_tensor_name, range(self._engine.num_io_tensors)), key=self._is_output)
        for name in self._names:
            if self._engine.get_tensor_dtype(name) != trt.DataType.FLOAT:
                raise CrabmapError(Code.BACKEND_FAILED, tr("the engine's {name} is not float32", name=name))
            if self._is_output(name):  # its shape follows from the input's
                self._set_count(MOST_CAMERAS)
            address = self._allocate(tuple(self._context.get_tensor_shape(name))[1:])
            if not self._context.set_tensor_address(name, address):
                raise CrabmapError(Code.BACKEND_FAILED, tr("TensorRT refused the buffer for {name}", name=name))

    def _is_output(self, name: str) -> bool:
        return bool(self._engine.get_tensor_mode(name) == trt.TensorIOMode.OUTPUT)

    def _set_count(self, count: int) -> None:
        if count != self._count and not self._context.set_input_shape(
            self._names[0], (count, *self._host[0].shape[1:])
        ):
            raise CrabmapError(Code.BACKEND_FAILED, tr("TensorRT refused a batch of {count}", count=count))
        self._count = count

    def start(self, count: int) -> None:
        self._set_count(count)
        if not self._context.execute_async_v3(self.stream.handle):
            self.stream.synchronize()  # the pinned buffers are about to be written again
            raise CrabmapError(Code.BACKEND_FAILED, tr("TensorRT could not run the network"))

    def infer(self, pictures: np.ndarray) -> np.ndarray:
        inputs, outputs = (host[: len(pictures)] for host in self._host)
        with self.gpu.current():
            np.copyto(inputs, to_batch(pictures))
            cuda.memcpy_htod_async(self._device[0], inputs, self.stream)
            self.start(len(pictures))
            cuda.memcpy_dtoh_async(outputs, self._device[1], self.stream)
            self.stream.synchronize()
            return outputs.copy()

    def close(self) -> None:
        """Each goes before what it depends on, and all while the context is current."""
        with self.gpu.current():
            self._context = None
            self._engine = None
            self._runtime = None
        super().close()
