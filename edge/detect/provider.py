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
from edge.detect.backends.tensorrt.cache import engine_path, read_engine
from edge.detect.detector import Detector
from edge.detect.model_file import ModelFile
from edge.detect.settings import DetectorSettings

if TYPE_CHECKING:
    from edge.detect.backends.tensorrt.engine import TensorRt

NOT_INSTALLED = "TensorRT or pycuda is not installed"
_USUAL_BUILD_S = 300.0


class Provider:
    """It uses the CPU while an engine is being built, and whenever the GPU fails. Use it from one thread."""

    def __init__(self, model: ModelFile, settings: DetectorSettings, engines: Path) -> None:
        self.detector = self._on_cpu = Detector(model, settings.confidence)
        self._on_cpu.crab_stream()  # refuses a model with no crabs now, and not at the first fix
        self.fallback: str | None = None
        """Why it is on the CPU, unless the settings ask for that."""
        self._engines = engines
        self._engine: TensorRt | None = None
        self._build: subprocess.Popen[bytes] | None = None
        if settings.backend == "auto" and self._try_engine():
            self.fallback, self._said = "the TensorRT engine is being built", tempfile.TemporaryFile()  # noqa: SIM115
            command = [sys.executable, "-m", "edge.detect.backends.tensorrt.build", str(model.path), str(engines)]
            self._build = subprocess.Popen(command, stdout=self._said, stderr=subprocess.DEVNULL)

    def poll(self) -> None:
        """Move to the engine if its build has ended."""
        if self._build is None or (status := self._build.poll()) is None:
            return
        self._build = None
        with self._said as said:
            said.seek(0)
            reason = said.read().decode(errors="replace").strip().rpartition("\n")[2]
        if status:
            self.fallback = reason or f"the engine's build ended with status {status}"
        else:
            self._try_engine()

    def wait(self, progress: Progress = silent) -> None:
        """Until no engine is being built. TensorRT does not say how far it is, so the progress is a guess."""
        started_s = time.monotonic()
        while self._build:
            progress("Building the TensorRT engine", 1 - 0.5 ** ((time.monotonic() - started_s) / _USUAL_BUILD_S))
            time.sleep(0.1)
            self.poll()

    def give_up_gpu(self, reason: str) -> None:
        """Most CUDA errors last as long as the process."""
        if self._engine:
            self.detector, self.fallback = self._on_cpu, f"TensorRT failed: {reason}"
            self._close_engine()

    def close(self) -> None:
        if self._build:
            self._build.kill()
            self._build.wait()
            self._said.close()
        self._close_engine()

    def _close_engine(self) -> None:
        engine, self._engine = self._engine, None
        if engine:
            with suppress(Exception):  # a GPU that has failed fails to free, too
                engine.close()

    def _try_engine(self) -> bool:
        """Returns whether building one might help."""
        model = self._on_cpu.model
        try:
            from edge.detect.backends.tensorrt.engine import TensorRt
            from edge.detect.backends.tensorrt.gpu import the_gpu

            path = engine_path(self._engines, model, the_gpu().identity)
        except Exception as error:  # pycuda's and TensorRT's share no narrower base
            self.fallback = NOT_INSTALLED if isinstance(error, ModuleNotFoundError) else f"no usable GPU: {error}"
            return False
        try:
            if (plan := read_engine(path)) is None:
                raise CrabmapError("there is no whole engine")
            self._engine = TensorRt(plan)
            check_agreement(model, self._engine)
        except Exception as error:
            self.fallback = str(error)
            self._close_engine()
            return True
        self.detector, self.fallback = Detector(model, self._on_cpu.threshold, self._engine), None
        return False
