"""What the kernels need of a network: its input and output on the GPU, and a stream."""

from abc import ABC, abstractmethod

import numpy as np
import pycuda.driver as cuda

from edge.detect.backends.tensorrt.device import CudaDevice
from edge.detect.inference import MOST_CAMERAS


class GpuNetwork(ABC):
    """A network whose input and output are buffers on the GPU, each with a pinned copy on the host."""

    def __init__(self, gpu: CudaDevice) -> None:
        self.gpu = gpu
        self.stream: cuda.Stream = None
        self._host: list[np.ndarray] = []
        self._device: list[cuda.DeviceAllocation] = []

    def _allocate(self, picture_shape: tuple[int, ...]) -> int:
        """Add the input's buffer, or after it the output's, and return its address. The GPU must be current."""
        self._host.append(cuda.pagelocked_empty((MOST_CAMERAS, *picture_shape), np.float32))
        self._device.append(cuda.mem_alloc(self._host[-1].nbytes))
        return int(self._device[-1])

    @property
    def outputs(self) -> np.ndarray:
        return self._host[1]

    def addresses(self, index: int) -> list[int]:
        """Of one picture's input and output on the GPU."""
        return [int(device) + index * host[0].nbytes for device, host in zip(self._device, self._host, strict=True)]

    @abstractmethod
    def start(self, count: int) -> None:
        """Queue a run over the first pictures of the input. The GPU must be current."""

    def download(self) -> list[np.ndarray]:
        """The input and the output as they are on the GPU, for checks."""
        with self.gpu.current():
            for host, device in zip(self._host, self._device, strict=True):
                cuda.memcpy_dtoh_async(host, device, self.stream)
            self.stream.synchronize()
            return [host.copy() for host in self._host]

    def close(self) -> None:
        with self.gpu.current():
            self.stream = None
            self._host.clear()
            while self._device:
                self._device.pop().free()
