"""Every method by name."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Protocol

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from edge.enhance.methods import (
    ace,
    blurriness,
    fu,
    fusion,
    histogram,
    mlle,
    priors,
    regression,
    retinex,
    tone,
    variational,
)
from edge.enhance.methods.pixels import to_bytes, to_float
from edge.enhance.two_step import fast, reference

Enhance = Callable[[np.ndarray], np.ndarray]


class Enhancer(Protocol):
    """The interface of a built enhancement, from BGR uint8 to BGR uint8.

    It may remember earlier frames, so make one per camera, video or still.
    """

    def __call__(self, bgr: np.ndarray) -> np.ndarray: ...

    def stages(self, bgr: np.ndarray) -> dict[str, np.ndarray]:
        """Enhance one frame and return each stage's picture by name. The last is the result."""


class IdentityEnhancer:
    """An enhancer that leaves the picture as it is."""

    def __call__(self, bgr: np.ndarray) -> np.ndarray:
        return bgr

    def stages(self, bgr: np.ndarray) -> dict[str, np.ndarray]:
        return {"unchanged": bgr}


class StillEnhancer:
    """An enhancer that takes each picture on its own, by a function of a float32 picture."""

    def __init__(self, function: Callable[..., np.ndarray], **parameters: float) -> None:
        self._function = partial(function, **parameters)

    def __call__(self, bgr: np.ndarray) -> np.ndarray:
        result = self._function(to_float(bgr))
        if not np.isfinite(result).all():  # else it would pass for a black picture
            message = tr("the enhancement gave numbers that are not finite; check its parameters")
            raise CrabmapError(Code.METHOD_INVALID, message)
        return to_bytes(result)

    def stages(self, bgr: np.ndarray) -> dict[str, np.ndarray]:
        return {"enhanced": self(bgr)}


@dataclass(frozen=True)
class EnhancementMethod:
    """A registry entry: how to build one method, its description, and each revision's defaults."""

    build: Callable[..., Enhancer]
    about: str
    defaults: Mapping[str, float] = field(default_factory=dict)
    earlier: tuple[Mapping[str, float], ...] = ()
    """Where the defaults of revision 1 and on differ. Models are trained on one revision, so each must keep working."""
    build_fast: Callable[..., Enhance] | None = None

    @property
    def revision(self) -> int:
        return len(self.earlier) + 1

    def defaults_at(self, revision: int) -> dict[str, float]:
        differences = self.earlier[revision - 1] if revision < self.revision else {}
        return {**self.defaults, **differences}


def _from_function(function: Callable[..., np.ndarray]) -> EnhancementMethod:
    _, *parameters = inspect.signature(function).parameters.values()
    defaults = {each.name: float(each.default) for each in parameters}
    return EnhancementMethod(partial(StillEnhancer, function), inspect.getdoc(function) or "", defaults)


_FUNCTIONS: list[Callable[..., np.ndarray]] = [
    tone.gamma_up,
    tone.gamma_down,
    tone.log,
    tone.sigmoid,
    tone.auto_contrast,
    tone.ahe,
    tone.clahe,
    tone.unsharp_mask,
    tone.grey_world,
    ace.ace,
    retinex.msrcr,
    retinex.msrcr_exact,
    retinex.msrcp,
    variational.variational_retinex,
    priors.dcp,
    priors.udcp,
    priors.gdcp,
    priors.cap,
    priors.arcr,
    blurriness.blurriness,
    regression.regression,
    histogram.histogram_prior,
    mlle.mlle,
    fusion.fusion,
    fu.fu_2017,
]
METHODS = {
    "two-step": EnhancementMethod(
        reference.TwoStep,
        inspect.getdoc(reference.TwoStep) or "",
        asdict(reference.TwoStepParameters()) | dict.fromkeys(reference.SWITCHES, 1.0),
        earlier=(reference.REVISION_1, reference.REVISION_2),
        build_fast=fast.build_fastest,
    ),
    "none": EnhancementMethod(IdentityEnhancer, "The picture as it is."),
    **{function.__name__.replace("_", "-"): _from_function(function) for function in _FUNCTIONS},
}
