"""The boat's detector, on the best back end that works now."""

import json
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
from crabcore.text import one_line
from crabcore.translation import join_messages, message_from_json, tr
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

NOT_INSTALLED = tr("TensorRT or pycuda is not installed")
KERNELS_UNUSED = tr("frames are prepared on the CPU")
VERIFIER_UNUSED = tr("the verifier runs on the CPU")
_MEANWHILE = {"kernels": KERNELS_UNUSED, "verifier": VERIFIER_UNUSED}
_BEING_BUILT = {
    "engine": tr("the TensorRT engine is being built"),
    "kernels": tr("the kernels are being compiled"),
    "verifier": tr("its TensorRT engine is being built"),
}
_GPU_PRECISIONS = {"auto": "fp16", "tensorrt-int8": "int8"}
_USUAL_BUILD_S = 300.0


class BackendManager:
    """The owner of the boat's detector, which keeps it on the best back end that works.

    It uses the CPU while an engine is being built, and whenever the GPU fails. Use it from one thread.
    """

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
        with self._build_output as output:
            output.seek(0)
            last_line = output.read().strip().rpartition(b"\n")[2]
        if status:
            self._failures[self._building] = _build_failure(last_line, status)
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
            self.fallback = tr("TensorRT failed: {reason}", reason=reason)
            self.close()

    def close(self) -> None:
        if self._build:
            self._build.kill()
            self._build.wait()
            self._build_output.close()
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
            missing = isinstance(error, ModuleNotFoundError)
            self.fallback = NOT_INSTALLED if missing else tr("no usable GPU: {error}", error=error)
            return

        def engine_of(network: Network, precision: str) -> TensorRtBackend:
            engine = TensorRtBackend(_read_built(engine_path(folder, network, gpu.identity, precision)), precision)
            with ExitStack() as on_failure:
                on_failure.callback(_free, engine)
                check_agreement(model, network, engine)
                on_failure.pop_all()
            return engine

        try:
            self.engine = self.engine or engine_of(model.detector, self._precision)
        except Exception as error:
            self._fall_back(one_line(error), "engine", str(model.path), str(folder), self._precision)
            return
        try:
            if not self.kernels:
                self.kernels = CudaKernels(_read_built(kernels_path(folder, gpu.architecture)), self.engine, model.info)
                check_kernels(self.kernels, self.engine, model.info)
            self.fallback = None
        except Exception as error:
            _free(self.kernels)
            self.kernels = None
            self._fall_back(one_line(error), "kernels", str(folder))
        try:
            if model.verifier and not self.verifier_engine and not self._build:
                self.verifier_engine = engine_of(model.verifier, "fp16")
        except Exception as error:
            self._fall_back(one_line(error), "verifier", str(model.path), str(folder), "fp16")
        parts = self.engine, self.kernels, self.verifier_engine
        if parts != self._in_use:  # a new detector begins a new survey
            self._in_use = parts
            new_runner = self.kernels.new_runner if self.kernels else None
            verifier_backend = self.verifier_engine or self._cpu_verifier
            self.detector = Detector(model, threshold, self.engine, new_runner, verifier_backend)

    def _fall_back(self, reason: str, part: str, *arguments: str) -> None:
        """Say why this part is on the CPU, and start its build unless that has been tried."""
        if part in self._unbuilt:
            self._unbuilt.remove(part)
            self._building = part
            reason = _BEING_BUILT[part]
            self._build_output = tempfile.TemporaryFile()  # noqa: SIM115
            command = [sys.executable, "-m", "edge.detect.backends.tensorrt.build", part, *arguments]
            self._build = subprocess.Popen(command, stdout=self._build_output, stderr=subprocess.DEVNULL)
        reason = self._failures.get(part, reason)
        self.fallback = join_messages(tr(": "), [_MEANWHILE[part], reason]) if part in _MEANWHILE else reason


def _build_failure(last_line: bytes, status: int) -> str:
    try:
        reason = message_from_json(json.loads(last_line))
    except ValueError:  # it crashed, and any line is TensorRT's own
        reason = last_line.decode(errors="replace")
    return reason or tr("the build ended with status {status}", status=status)


def _free(part: "TensorRtBackend | CudaKernels | None") -> None:
    if part:
        with suppress(Exception):  # a GPU that has failed fails to free, too
            part.close()


def _read_built(path: Path) -> bytes:
    if (content := read_whole(path)) is None:
        raise CrabmapError(
            Code.BACKEND_FAILED, tr("{name} has not been built; `crabmap doctor` builds it", name=path.name)
        )
    return content
