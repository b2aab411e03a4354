"""The boat's detector, on the best back end that works now."""

import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from crabcore.translation import tr
from edge.detect.backends.agreement import check_agreement
from edge.detect.backends.cpu import cpu_backend, cpu_verifier_backend
from edge.detect.backends.tensorrt.cache import engine_path, kernels_path, read_whole
from edge.detect.backends.tensorrt.check import check_kernels
from edge.detect.detector import Detector
from edge.detect.model_file import ModelFile, Network
from edge.detect.settings import DetectorSettings

if TYPE_CHECKING:
    from edge.detect.backends.tensorrt.engine import TensorRtBackend
    from edge.detect.backends.tensorrt.kernels import CudaKernels

NOT_INSTALLED = "TensorRT or pycuda is not installed"
KERNELS_UNUSED = "frames are prepared on the CPU"
VERIFIER_UNUSED = "the verifier runs on the CPU"
_MEANWHILE = {"engine": "", "kernels": f"{KERNELS_UNUSED}: ", "verifier": f"{VERIFIER_UNUSED}: "}
_BEING_BUILT = {
    "engine": "the TensorRT engine is being built",
    "kernels": "the kernels are being compiled",
    "verifier": "its TensorRT engine is being built",
}
_GPU_PRECISIONS = {"auto": "fp16", "tensorrt-int8": "int8"}
_USUAL_BUILD_S = 300.0


class BackendManager:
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
        # First, since unpacking its weights takes much memory for a moment.
        self._cpu_verifier = cpu_verifier_backend(model, settings.backend, threads)
        backend = cpu_backend(model, settings.backend, threads)
        self.detector = self._on_cpu = Detector(model, settings.confidence, backend, None, self._cpu_verifier)
        self._on_cpu.crab_stream()  # refuses a model with no crabs now, and not at the first fix
        self.fallback: str | None = None
        """Why a network or the work before it is on the CPU, unless the settings ask for that."""
        self.engine: TensorRtBackend | None = None
        self.kernels: CudaKernels | None = None
        self.verifier_engine: TensorRtBackend | None = None
        self._in_use: tuple[object, ...] = ()
        self._engines = engines
        self._precision = _GPU_PRECISIONS.get(settings.backend, "")
        self._build: subprocess.Popen[bytes] | None = None
        self._unbuilt = set(_BEING_BUILT) if build else set()
        """Each is tried once."""
        self._building = ""
        self._failures = dict[str, str]()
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
            self._failures[self._building] = reason or f"the build ended with status {status}"
        self._advance()

    def wait(self, progress: Progress = silent) -> None:
        """Until nothing is being built. TensorRT does not say how far it is, so the progress is a guess."""
        started_s = time.monotonic()
        while self._build:
            progress(tr("Building the TensorRT engine"), 1 - 0.5 ** ((time.monotonic() - started_s) / _USUAL_BUILD_S))
            time.sleep(0.05)
            self.poll()

    def give_up_gpu(self, reason: str) -> None:
        """Most CUDA errors last as long as the process."""
        if self.engine:
            self.detector = self._on_cpu
            self.fallback = f"TensorRT failed: {reason}"
            self.close()

    def close(self) -> None:
        if self._build:
            self._build.kill()
            self._build.wait()
            self._said.close()
        self._build = None
        for part in (self.kernels, self.verifier_engine, self.engine):
            _free(part)
        self.kernels = self.verifier_engine = self.engine = None

    def _advance(self) -> None:
        """Load the engine, the kernels and the verifier's engine, and start a build of the first that does not load."""
        model = self._on_cpu.model
        folder = self._engines
        threshold = self._on_cpu.threshold
        try:
            from edge.detect.backends.tensorrt.engine import TensorRtBackend
            from edge.detect.backends.tensorrt.gpu import the_gpu
            from edge.detect.backends.tensorrt.kernels import CudaKernels

            gpu = the_gpu()
        except Exception as error:  # pycuda's and TensorRT's share no narrower base
            self.fallback = NOT_INSTALLED if isinstance(error, ModuleNotFoundError) else f"no usable GPU: {error}"
            return

        def engine_of(network: Network, precision: str) -> TensorRtBackend:
            engine = TensorRtBackend(_whole(engine_path(folder, network, gpu.identity, precision)), precision)
            with ExitStack() as on_failure:
                on_failure.callback(_free, engine)
                check_agreement(model, network, engine)
                on_failure.pop_all()
            return engine

        try:
            self.engine = self.engine or engine_of(model.detector, self._precision)
        except Exception as error:
            self._mend(str(error), "engine", str(model.path), str(folder), self._precision)
            return
        try:
            if not self.kernels:
                self.kernels = CudaKernels(_whole(kernels_path(folder, gpu.architecture)), self.engine, model.info)
                check_kernels(self.kernels, self.engine, model.info)
            self.fallback = None
        except Exception as error:
            _free(self.kernels)
            self.kernels = None
            self._mend(str(error), "kernels", str(folder))
        try:
            if model.verifier and not self.verifier_engine and not self._build:
                self.verifier_engine = engine_of(model.verifier, "fp16")
        except Exception as error:
            self._mend(str(error), "verifier", str(model.path), str(folder), "fp16")
        parts = self.engine, self.kernels, self.verifier_engine
        if parts != self._in_use:  # a new detector begins a new survey
            self._in_use = parts
            new_runner = self.kernels.new_runner if self.kernels else None
            verifier_backend = self.verifier_engine or self._cpu_verifier
            self.detector = Detector(model, threshold, self.engine, new_runner, verifier_backend)

    def _mend(self, reason: str, part: str, *arguments: str) -> None:
        if part in self._unbuilt:
            self._unbuilt.remove(part)
            self._building = part
            reason = _BEING_BUILT[part]
            self._said = tempfile.TemporaryFile()  # noqa: SIM115
            command = [sys.executable, "-m", "edge.detect.backends.tensorrt.build", part, *arguments]
            self._build = subprocess.Popen(command, stdout=self._said, stderr=subprocess.DEVNULL)
        self.fallback = _MEANWHILE[part] + self._failures.get(part, reason)


def _free(part: "TensorRtBackend | CudaKernels | None") -> None:
    if part:
        with suppress(Exception):  # a GPU that has failed fails to free, too
            part.close()


def _whole(path: Path) -> bytes:
    if (content := read_whole(path)) is None:
        raise CrabmapError(
            Code.BACKEND_FAILED, tr("{name} has not been built; `crabmap doctor` builds it", name=path.name)
        )
    return content
