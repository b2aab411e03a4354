"""The boat's detector, on the best back end that works now."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from edge.detect.backends.agreement import check_agreement
from edge.detect.backends.cpu import on_cpu
from edge.detect.backends.tensorrt.cache import engine_path, kernels_path, read_whole
from edge.detect.backends.tensorrt.check import check_kernels
from edge.detect.detector import Detector
from edge.detect.model_file import ModelFile
from edge.detect.settings import DetectorSettings

if TYPE_CHECKING:
    from edge.detect.backends.tensorrt.engine import TensorRt
    from edge.detect.backends.tensorrt.kernels import Kernels

NOT_INSTALLED = "TensorRT or pycuda is not installed"
KERNELS_UNUSED = "frames are prepared on the CPU"
_GPU_PRECISIONS = {"auto": "fp16", "tensorrt-int8": "int8"}
_USUAL_BUILD_S = 300.0


class Provider:
    """It uses the CPU while an engine is being built, and whenever the GPU fails. Use it from one thread."""

    def __init__(
        self,
        model: ModelFile,
        settings: DetectorSettings,
        engines: Path,
        build: bool = True,
        threads: int | None = None,
    ) -> None:
        """Without `build`, it takes only what is already in `engines`."""
        self.detector = self._on_cpu = Detector(model, settings.confidence, on_cpu(model, settings.backend, threads))
        self._on_cpu.crab_finder()  # refuses a model with no crabs now, and not at the first fix
        self.fallback: str | None = None
        """Why the network or the work before it is on the CPU, unless the settings ask for that."""
        self.engine: TensorRt | None = None
        self.kernels: Kernels | None = None
        self._engines, self._precision = engines, _GPU_PRECISIONS.get(settings.backend, "")
        self._build: subprocess.Popen[bytes] | None = None
        self._unbuilt = {"engine", "kernels"} if build else set()
        """Each is tried once."""
        if self._precision:
            self._advance()

    def poll(self) -> None:
        """Move to what has been built, if its build has ended."""
        if self._build is None or (status := self._build.poll()) is None:
            return
        self._build = None
        with self._said as said:
            said.seek(0)
            reason = said.read().decode(errors="replace").strip().rpartition("\n")[2]
        if status:
            self._fall_back(reason or f"the build ended with status {status}")
        else:
            self._advance()

    def wait(self, progress: Progress = silent) -> None:
        """Until nothing is being built. TensorRT does not say how far it is, so the progress is a guess."""
        started_s = time.monotonic()
        while self._build:
            progress("Building the TensorRT engine", 1 - 0.5 ** ((time.monotonic() - started_s) / _USUAL_BUILD_S))
            time.sleep(0.05)
            self.poll()

    def give_up_gpu(self, reason: str) -> None:
        """Most CUDA errors last as long as the process."""
        if self.engine:
            self.detector, self.fallback = self._on_cpu, f"TensorRT failed: {reason}"
            self.close()

    def close(self) -> None:
        if self._build:
            self._build.kill()
            self._build.wait()
            self._said.close()
        self._build = None
        self._close_kernels()
        engine, self.engine = self.engine, None
        if engine:
            with suppress(Exception):  # a GPU that has failed fails to free, too
                engine.close()

    def _close_kernels(self) -> None:
        kernels, self.kernels = self.kernels, None
        if kernels:
            with suppress(Exception):
                kernels.close()

    def _fall_back(self, reason: str) -> None:
        self.fallback = f"{KERNELS_UNUSED}: {reason}" if self.engine else reason

    def _advance(self) -> None:
        """Load the engine and then the kernels, and start a build of the first that does not load."""
        model, folder, threshold = self._on_cpu.model, self._engines, self._on_cpu.threshold
        try:
            from edge.detect.backends.tensorrt.engine import TensorRt
            from edge.detect.backends.tensorrt.gpu import the_gpu
            from edge.detect.backends.tensorrt.kernels import Kernels

            gpu = the_gpu()
        except Exception as error:  # pycuda's and TensorRT's share no narrower base
            self.fallback = NOT_INSTALLED if isinstance(error, ModuleNotFoundError) else f"no usable GPU: {error}"
            return
        try:
            if not self.engine:
                self.engine = TensorRt(
                    _whole(engine_path(folder, model, gpu.identity, self._precision)), self._precision
                )
                check_agreement(model, self.engine)
                self.detector = Detector(model, threshold, self.engine)
        except Exception as error:
            self.close()
            self._mend(str(error), "engine", str(model.path), str(folder), self._precision)
            return
        try:
            self.kernels = Kernels(_whole(kernels_path(folder, gpu.architecture)), self.engine, model.info)
            check_kernels(self.kernels, self.engine, model.info)
        except Exception as error:
            self._close_kernels()
            self._mend(str(error), "kernels", str(folder))
            return
        self.detector, self.fallback = Detector(model, threshold, self.engine, self.kernels.feed), None

    def _mend(self, reason: str, part: str, *arguments: str) -> None:
        if part in self._unbuilt:
            self._unbuilt.remove(part)
            reason = "the TensorRT engine is being built" if part == "engine" else "the kernels are being compiled"
            self._said = tempfile.TemporaryFile()  # noqa: SIM115
            command = [sys.executable, "-m", "edge.detect.backends.tensorrt.build", part, *arguments]
            self._build = subprocess.Popen(command, stdout=self._said, stderr=subprocess.DEVNULL)
        self._fall_back(reason)


def _whole(path: Path) -> bytes:
    if (content := read_whole(path)) is None:
        raise CrabmapError(f"{path.name} has not been built; `crabmap doctor` builds it")
    return content
