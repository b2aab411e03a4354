"""A model file, loaded on its back ends."""

from collections.abc import Callable
from functools import partial

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from edge.detect.backends import Backend
from edge.detect.backends.cpu import cpu_backend, cpu_verifier_backend
from edge.detect.inference import CpuInferenceRunner, InferenceRunner
from edge.detect.model_file import ModelFile
from edge.detect.stream import DetectorStream
from edge.detect.verifier import Verifier


class Detector:
    """A model's detector and verifier, ready to run. `threshold` applies to the last stage that the model has."""

    def __init__(
        self,
        model: ModelFile,
        confidence: float | None = None,
        backend: Backend | None = None,
        new_runner: Callable[[], InferenceRunner] | None = None,
        verifier_backend: Backend | None = None,
    ) -> None:
        """Whatever is not given runs on the CPU."""
        self.model = model
        self.threshold = threshold_of(model, confidence)
        self.backend = backend or cpu_backend(model)
        self._new_runner = new_runner or partial(CpuInferenceRunner, model.info, self.backend)
        self.verifier: Verifier | None = None
        verifier_backend = verifier_backend or cpu_verifier_backend(model)
        if model.info.verifier and verifier_backend:
            self.verifier = Verifier(model.info.verifier, verifier_backend, self.threshold)

    @property
    def input_size_px(self) -> tuple[int, int]:
        """The width and height of the network's input."""
        return self.model.info.input_size_px

    def stream(self) -> DetectorStream:
        """Start on a new video, picture or survey. Call the result with each raw frame."""
        return DetectorStream(self.model, self._new_runner(), self.verifier, self.threshold)

    def crab_stream(self) -> DetectorStream:
        """The same for counting. It refuses a model that has no crabs now, and not at the first frame."""
        self.model.crab_class_id()
        return self.stream()


def threshold_of(model: ModelFile, confidence: float | None) -> float:
    """The confidence that the user gave, or else the model's own threshold."""
    if confidence is None:
        return model.info.threshold
    if not 0 <= confidence <= 1:
        message = tr("the confidence must be from 0 to 1, not {confidence}", confidence=confidence)
        raise CrabmapError(Code.OPTION_INVALID, message)
    return confidence
