"""Keeping the live loop alive when a back end fails. A replay stops with the error instead."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from crabcore.text import one_line
from crabcore.timing import StageTimer
from edge.detect.backends import Backend
from edge.detect.detections import Detections
from edge.detect.inference import require_finite
from edge.detect.verifier import Proposals, VerifierFailed
from edge.pipeline import CrabFinder


class DetectorFailed(Exception):
    """A failure of the detector's first stage, whose frames become a gap."""


class GuardedFinder:
    """A `CrabFinder` that keeps account of its two stages' failures, and gives each stage's one type of error."""

    def __init__(self, finder: CrabFinder) -> None:
        self.input_size_px = finder.input_size_px
        self._finder = finder
        self._detector = _StageGuard(DetectorFailed)
        self._verifier = _StageGuard(VerifierFailed)

    @property
    def error(self) -> str | None:
        """The detector's or the verifier's error, if it failed when it last ran."""
        return self._detector.error or self._verifier.error

    @property
    def consecutive_failures(self) -> int:
        return max(self._detector.consecutive_failures, self._verifier.consecutive_failures)

    def find_crabs(self, pictures: Mapping[str, np.ndarray], timer: StageTimer) -> list[Detections]:
        with self._detector.running():
            return [self._guard_verifier(found) for found in self._finder.find_crabs(pictures, timer)]

    def _guard_verifier(self, found: Detections) -> Detections:
        """The verifier runs later, when a crab's track ends."""
        if not isinstance(found, Proposals):
            return found
        backend = _GuardedBackend(found.verifier.backend, self._verifier)
        return replace(found, verifier=replace(found.verifier, backend=backend))


class _StageGuard:
    def __init__(self, failure_type: type[Exception]) -> None:
        self._failure_type = failure_type
        self.error: str | None = None
        self.consecutive_failures = 0

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # back ends' errors share no narrower base
            self.error = one_line(error)
            self.consecutive_failures += 1
            raise self._failure_type from error
        self.error = None
        self.consecutive_failures = 0


class _GuardedBackend:
    def __init__(self, backend: Backend, guard: _StageGuard) -> None:
        self.name = backend.name
        self._backend = backend
        self._guard = guard

    def infer(self, pictures: np.ndarray) -> np.ndarray:
        with self._guard.running():
            return require_finite(self._backend.infer(pictures))
