"""Preparing frames on the GPU, straight into an engine's input."""

from collections.abc import Iterator, Mapping
from dataclasses import astuple

import numpy as np
import pycuda.driver as cuda

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.timing import StageTimer
from crabcore.translation import tr
from edge.detect.backends.tensorrt.job import FOUND, JOB, SUMS_BYTES
from edge.detect.backends.tensorrt.network import GpuNetwork
from edge.detect.inference import MOST_CAMERAS, NOT_FINITE
from edge.detect.model_file import ModelInfo
from edge.enhance.two_step.fast import MEMORY_FLOATS, sizes_of
from edge.enhance.two_step.reference import parameters_of
from edge.media import letterbox

_BLOCK = 128
_USUAL_ROWS = 256
"""So many come back with their count, and any more in a second copy."""
_Launch = tuple[str, int, int]
"""A kernel, the least number of threads, and its argument."""


def _two_step(width_px: int, height_px: int) -> Iterator[_Launch]:
    """In the order of kernels.cuh, with its constants."""
    pixels = width_px * height_px
    sums = 16 * _BLOCK
    cells = 32 * 32
    runs = (width_px * -(-height_px // 8), height_px * -(-width_px // 8))
    yield from [("rank_samples", -(-width_px // 4) * -(-height_px // 4), 0), ("survey", cells + 1, 0)]
    yield from (("sum_quarters", 4 * _BLOCK if level else sums, level) for level in range(5))
    yield from [("find_lamp", cells, 0), ("find_extremes", pixels, 0)]
    yield from [("spread_extremes", pixels, 0), ("spread_extremes", pixels, 1)]
    blur = [("blur_guided", runs[0], 0), ("blur_guided", runs[1], 1)]
    yield from [*blur, ("fit_guide", pixels, 0), *blur, ("dehaze", pixels, 0)]
    yield from [("sum_dehazed", sums, 0), ("correct_red", 2 * sums, 0)]
    yield from [("blur_base", runs[0], 0), ("blur_base", runs[1], 1), ("compensate", pixels, 0)]
    yield from (("sum_exposed", 4 * _BLOCK, each) for each in range(4))
    yield "expose", pixels, 0


class _Slot:
    """The buffers of one place in the batch."""

    def __init__(self, found_bytes: int) -> None:
        self.found = cuda.pagelocked_empty((found_bytes,), np.uint8)
        self.found_on_gpu = cuda.mem_alloc(found_bytes)
        self.job = np.empty(0, np.uint8)
        self.job_on_gpu: cuda.DeviceAllocation = None

    def with_room(self, size: int) -> np.ndarray:
        if len(self.job) < size:
            old = self.job_on_gpu
            self.job_on_gpu = cuda.mem_alloc(size)
            self.job = cuda.pagelocked_empty((size,), np.uint8)
            if old:
                old.free()
        return self.job[:size]


class CudaKernels:
    """The CUDA kernels that letterbox and enhance frames into an engine's input. Close it before its engine."""

    def __init__(self, cubin: bytes, engine: GpuNetwork, info: ModelInfo) -> None:
        self._enhances = info.enhancement.name == "two-step"
        self._parameters, off = parameters_of(info.enhancement.values() if self._enhances else {})
        if off or info.enhancement.name not in ("two-step", "none"):
            raise CrabmapError(Code.BACKEND_FAILED, tr("{enhancement} has no kernels", enhancement=info.enhancement))
        self._gpu = engine.gpu
        self._engine = engine
        self._size_px = info.input_size_px
        self._pixels = int(np.prod(self._size_px))
        boxes, values = engine.outputs.shape[1:]
        names = {"shrink", "letterbox", "keep_strongest", *(name for name, _, _ in _two_step(1, 1))}
        with self._gpu.current():
            self._module = cuda.module_from_buffer(cubin)
            self._functions = {name: self._module.get_function(name).prepare("Pi") for name in names}
            # One stream prepares the cameras in turn, so they can share these.
            sizes = [4 * self._pixels, *[16 * self._pixels] * 3, SUMS_BYTES]
            self._scratch = [cuda.mem_alloc(size) for size in sizes]
            self._slots = [_Slot(FOUND.itemsize + 4 * boxes * (1 + values)) for _ in range(MOST_CAMERAS)]

    def new_runner(self) -> "CudaInferenceRunner":
        return CudaInferenceRunner(self, self._engine)

    def upload(self, index: int, bgr: np.ndarray, memory: np.ndarray, threshold: float) -> None:
        """This and `prepare` only queue their work, and need the GPU to be current."""
        fitted_px = letterbox.fitted_size(letterbox.size_of(bgr), self._size_px)
        slot = self._slots[index]
        engine = self._engine
        if fitted_px[0] > bgr.shape[1] or fitted_px[1] > bgr.shape[0]:  # a small frame, which the CPU enlarges quickly
            bgr = letterbox.fit(bgr, self._size_px)
        job = slot.with_room(JOB.itemsize + bgr.size)
        found = int(slot.found_on_gpu)
        picture, *planes, sums = map(int, self._scratch)
        job[: JOB.itemsize].view(JOB)[0] = (
            *(picture, planes, sums, found),
            *(sizes_of(*fitted_px, self._parameters), astuple(self._parameters), memory),
            *(*engine.addresses(index), found),
            *(letterbox.size_of(bgr), self._size_px, engine.outputs.shape[1:], threshold),
        )
        np.copyto(job[JOB.itemsize :].reshape(bgr.shape), bgr)
        cuda.memcpy_htod_async(slot.job_on_gpu, job, engine.stream)

    def prepare(self, index: int) -> None:
        slot = self._slots[index]
        width_px, height_px = slot.job[: JOB.itemsize].view(JOB)[0]["sizes"][:2].tolist()
        cuda.memset_d32_async(slot.found_on_gpu, 0, FOUND.itemsize // 4, self._engine.stream)
        cuda.memset_d32_async(self._scratch[-1], 0, SUMS_BYTES // 4, self._engine.stream)
        enhancing = _two_step(width_px, height_px) if self._enhances else ()
        for launch in (("shrink", width_px * height_px, 0), *enhancing, ("letterbox", self._pixels, 0)):
            self._launch(slot, *launch)

    def _launch(self, slot: _Slot, name: str, threads: int, argument: int) -> None:
        grid = (-(-threads // _BLOCK), 1)
        block = (_BLOCK, 1, 1)
        self._functions[name].prepared_async_call(grid, block, self._engine.stream, int(slot.job_on_gpu), argument)

    def collect(self, memories: list[np.ndarray]) -> list[np.ndarray]:
        stream = self._engine.stream
        boxes, values = self._engine.outputs.shape[1:]
        kept = []
        slots = self._slots[: len(memories)]
        row_bytes = 4 * (1 + values)
        for slot in slots:
            self._launch(slot, "keep_strongest", boxes, 0)
            cuda.memcpy_dtoh_async(slot.found[: FOUND.itemsize + _USUAL_ROWS * row_bytes], slot.found_on_gpu, stream)
        stream.synchronize()
        for slot, memory in zip(slots, memories, strict=True):
            memory[:], count, broken = slot.found[: FOUND.itemsize].view(FOUND)[0].item()
            if broken:
                raise CrabmapError(Code.BACKEND_FAILED, NOT_FINITE)
            whole = slot.found[: FOUND.itemsize + count * row_bytes]
            if count > _USUAL_ROWS:
                cuda.memcpy_dtoh_async(whole, slot.found_on_gpu, stream)
                stream.synchronize()
            rows = whole[FOUND.itemsize :].view(np.float32).reshape(count, 1 + values)
            kept.append(rows[np.argsort(rows[:, 0]), 1:])  # the threads wrote them in any order
        return kept

    def close(self) -> None:
        with self._gpu.current():
            buffers = [each for slot in self._slots for each in (slot.found_on_gpu, slot.job_on_gpu) if each]
            for buffer in buffers + self._scratch:
                buffer.free()
            self._slots = []
            self._scratch = []
            self._functions = {}
            self._module = None


class CudaInferenceRunner:
    """An `InferenceRunner` that letterboxes, enhances, infers and filters on the GPU."""

    def __init__(self, kernels: CudaKernels, engine: GpuNetwork) -> None:
        self._kernels = kernels
        self._engine = engine
        self._memories: dict[str, np.ndarray] = {}
        """What the enhancement remembers of each camera."""

    def run(self, frames: Mapping[str, np.ndarray], threshold: float, timer: StageTimer) -> list[np.ndarray]:
        """The GPU's stages overlap the host's, so they are timed as one."""
        memories = [self._memories.setdefault(camera, np.zeros(MEMORY_FLOATS, np.float32)) for camera in frames]
        with self._engine.gpu.current():
            for index, bgr in enumerate(frames.values()):
                self._kernels.upload(index, bgr, memories[index], threshold)
                self._kernels.prepare(index)
            self._engine.start(len(frames))
            rows = self._kernels.collect(memories)
        timer("network")
        return rows
