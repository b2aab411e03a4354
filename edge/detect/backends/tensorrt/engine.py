"""Running a built engine: pinned buffers and one stream."""

import numpy as np
import pycuda.driver as cuda
import tensorrt as trt

from crabcore.errors import CrabmapError
from edge.detect.backends.tensorrt.gpu import the_gpu


class TensorRt:
    name = "tensorrt-fp16"

    def __init__(self, plan: bytes) -> None:
        self._gpu = the_gpu()
        self._runtime: trt.Runtime = None
        self._engine: trt.ICudaEngine = None
        self._context: trt.IExecutionContext = None
        self._stream: cuda.Stream = None
        self._host: list[np.ndarray] = []
        self._device: list[cuda.DeviceAllocation] = []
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
            raise CrabmapError("the engine is for another GPU or another TensorRT")
        self._context, self._stream = self._engine.create_execution_context(), cuda.Stream()
        if self._context is None:
            raise CrabmapError("the GPU has too little free memory")
        names = map(self._engine.get_tensor_name, range(self._engine.num_io_tensors))
        for name in sorted(names, key=self._is_output):
            if self._engine.get_tensor_dtype(name) != trt.DataType.FLOAT:
                raise CrabmapError(f"the engine's {name} is not float32")
            self._host.append(cuda.pagelocked_empty(tuple(self._engine.get_tensor_shape(name)), np.float32))
            self._device.append(cuda.mem_alloc(self._host[-1].nbytes))
            if not self._context.set_tensor_address(name, int(self._device[-1])):
                raise CrabmapError(f"TensorRT refused the buffer for {name}")

    def _is_output(self, name: str) -> bool:
        return bool(self._engine.get_tensor_mode(name) == trt.TensorIOMode.OUTPUT)

    def infer(self, batch: np.ndarray) -> np.ndarray:
        with self._gpu.current():
            np.copyto(self._host[0], batch)
            cuda.memcpy_htod_async(self._device[0], self._host[0], self._stream)
            started = self._context.execute_async_v3(self._stream.handle)
            cuda.memcpy_dtoh_async(self._host[1], self._device[1], self._stream)
            self._stream.synchronize()
            if not started:  # the buffer still holds the last frame's boxes
                raise CrabmapError("TensorRT could not run the network")
            return self._host[1].copy()

    def close(self) -> None:
        """Each goes before what it depends on, and all while the context is current."""
        with self._gpu.current():
            self._context = None
            self._engine = None
            self._runtime = self._stream = None
            self._host.clear()
            while self._device:
                self._device.pop().free()
