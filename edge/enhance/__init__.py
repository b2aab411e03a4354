"""The table of enhancement methods, which the boat, the trainer and `crabmap enhance` share."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Protocol

import numpy as np

from crabcore.errors import CrabmapError
from edge.enhance.two_step import fast, reference
from edge.native import kernels

Enhance = Callable[[np.ndarray], np.ndarray]


class Enhancer(Protocol):
    """BGR uint8 in and out. It may remember earlier frames, so make one per camera, video or still."""

    def __call__(self, bgr: np.ndarray) -> np.ndarray: ...

    def stages(self, bgr: np.ndarray) -> dict[str, np.ndarray]:
        """Enhance one frame and return each stage's picture by name. The last is the result."""


class Unchanged:
    def __call__(self, bgr: np.ndarray) -> np.ndarray:
        return bgr

    def stages(self, bgr: np.ndarray) -> dict[str, np.ndarray]:
        return {"unchanged": bgr}


@dataclass(frozen=True)
class Method:
    build: Callable[..., Enhancer]
    revision: int
    """Goes up when the same parameters would give another picture, since models are trained on one look."""
    defaults: Mapping[str, float] = field(default_factory=dict)
    build_fast: Callable[..., Enhance] | None = None


METHODS = {
    "two-step": Method(
        reference.TwoStep,
        revision=1,
        defaults=asdict(reference.Parameters()),
        build_fast=fast.FastTwoStep if kernels else None,
    ),
    "none": Method(Unchanged, revision=1),
}


def _method(name: str) -> Method:
    if name not in METHODS:
        raise CrabmapError(f"there is no enhancement named {name!r}; choose from {', '.join(METHODS)}")
    return METHODS[name]


@dataclass(frozen=True)
class Enhancement:
    """A method with all its parameters, as a model file names it."""

    name: str
    revision: int
    parameters: dict[str, float]

    @classmethod
    def named(cls, name: str) -> "Enhancement":
        name = name.lower()
        method = _method(name)
        return cls(name, method.revision, dict(method.defaults))

    def build(self) -> Enhancer:
        return self._method().build(**self.parameters)

    def build_fast(self) -> Enhance:
        """For video. Its pictures are close to those of `build`, and each may be overwritten by the next."""
        method = self._method()
        return (method.build_fast or method.build)(**self.parameters)

    def _method(self) -> Method:
        method = _method(self.name)
        if self.revision != method.revision or not self.parameters.keys() <= method.defaults.keys():
            raise CrabmapError(
                f"this crabmap lacks revision {self.revision} of {self.name} with these parameters; upgrade it"
            )
        return method
