"""Running a built engine on one picture or two: pinned buffers and one stream."""

import numpy as np
import pycuda.driver as cuda
import tensorrt as trt

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from edge.detect.backends.tensorrt.gpu import the_gpu
from edge.detect.inference import MOST_CAMERAS
from edge.media.letterbox import to_batch


class TensorRtBackend:
    """The TensorRT back end: one loaded engine, with its buffers and its CUDA stream."""

    def __init__(self, plan: bytes, precision: str) -> None:
        self.name = f"tensorrt-{precision}"
        self._gpu = the_gpu()
        self.stream: cuda.Stream = None
        self._runtime: trt.Runtime = None
        self._engine: trt.ICudaEngine = None
        self._context: trt.IExecutionContext = None
        self._names: list[str] = []
        self._host: list[np.ndarray] = []
        self._device: list[cuda.DeviceAllocation] = []
        self._count = 0
        try:
            with self._gpu.current():
                self._load(plan)
        except BaseException:
            self.close()
            raise

    def _load(self, plan: bytes) -> None:
        self._runtime = trt.Runtime(self._gpu.logger)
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
            shape = (MOST_CAMERAS, *tuple(self._context.get_tensor_shape(name))[1:])
            self._host.append(cuda.pagelocked_empty(shape, np.float32))
            self._device.append(cuda.mem_alloc(self._host[-1].nbytes))
            if not self._context.set_tensor_address(name, int(self._device[-1])):
                raise CrabmapError(Code.BACKEND_FAILED, tr("TensorRT refused the buffer for {name}", name=name))

    def _is_output(self, name: str) -> bool:
        return bool(self._engine.get_tensor_mode(name) == trt.TensorIOMode.OUTPUT)

    def _set_count(self, count: int) -> None:
        if count != self._count and not self._context.set_input_shape(
            self._names[0], (count, *self._host[0].shape[1:])
        ):
            raise CrabmapError(Code.BACKEND_FAILED, tr("TensorRT refused a batch of {count}", count=count))
        self._count = count

    @property
    def outputs(self) -> np.ndarray:
        return self._host[1]

    def addresses(self, index: int) -> list[int]:
        """Of one picture's input and output on the GPU."""
        return [int(device) + index * host[0].nbytes for device, host in zip(self._device, self._host, strict=True)]

    def start(self, count: int) -> None:
        """Queue a run over the first pictures of the input. The GPU must be current."""
        self._set_count(count)
        if not self._context.execute_async_v3(self.stream.handle):
            self.stream.synchronize()  # the pinned buffers are about to be written again
            raise CrabmapError(Code.BACKEND_FAILED, tr("TensorRT could not run the network"))

    def infer(self, pictures: np.ndarray) -> np.ndarray:
        inputs, outputs = (host[: len(pictures)] for host in self._host)
        with self._gpu.current():
            np.copyto(inputs, to_batch(pictures))
            cuda.memcpy_htod_async(self._device[0], inputs, self.stream)
            self.start(len(pictures))
            cuda.memcpy_dtoh_async(outputs, self._device[1], self.stream)
            self.stream.synchronize()
            return outputs.copy()

    def download(self) -> list[np.ndarray]:
        """The input and the output as they are on the GPU, for checks."""
        with self._gpu.current():
            for host, device in zip(self._host, self._device, strict=True):
                cuda.memcpy_dtoh_async(host, device, self.stream)
            self.stream.synchronize()
            return [host.copy() for host in self._host]

    def close(self) -> None:
        """Each goes before what it depends on, and all while the context is current."""
        with self._gpu.current():
            self._context = None
            self._engine = None
            self._runtime = self.stream = None
            self._host.clear()
            while self._device:
                self._device.pop().free()
