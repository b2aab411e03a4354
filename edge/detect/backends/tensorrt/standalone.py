"""The kernels with pycuda alone, so that they can be tested and timed where there is no TensorRT."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import pycuda.driver as cuda

from edge.detect.backends.tensorrt.device import CudaDevice
from edge.detect.backends.tensorrt.job import compile_kernels
from edge.detect.backends.tensorrt.kernels import CudaKernels
from edge.detect.backends.tensorrt.network import GpuNetwork
from edge.detect.model_file import ModelFile, Network
from edge.onnx_session import open_session


class CpuNetwork(GpuNetwork):
    """A network that ONNX Runtime runs on the CPU, from and to the buffers that an engine would have."""

    def __init__(self, gpu: CudaDevice, network: Network) -> None:
        super().__init__(gpu)
        self._session = open_session(network.content, str(network.path), 1)
        with gpu.current():
            self.stream = cuda.Stream()
            for port in (*self._session.get_inputs(), *self._session.get_outputs()):
                self._allocate(tuple(port.shape[1:]))

    def start(self, count: int) -> None:
        inputs, outputs = (host[:count] for host in self._host)
        cuda.memcpy_dtoh_async(inputs, self._device[0], self.stream)
        self.stream.synchronize()
        name = self._session.get_inputs()[0].name
        for picture, rows in zip(inputs, outputs, strict=True):
            rows[:] = self._session.run(None, {name: picture[None]})[0][0]
        cuda.memcpy_htod_async(self._device[1], outputs, self.stream)


@contextmanager
def standalone_kernels(model: ModelFile) -> Iterator[tuple[CudaKernels, GpuNetwork]]:
    """Compile the kernels for this GPU, and put them in front of the model's detector on the CPU."""
    gpu = CudaDevice()
    cubin = compile_kernels(gpu.architecture)
    with (
        closing(CpuNetwork(gpu, model.detector)) as network,
        closing(CudaKernels(cubin, network, model.info)) as kernels,
    ):
        yield kernels, network
