"""`two-step` through the compiled kernel in fast.c."""

from collections.abc import Callable
from dataclasses import astuple

import numpy as np

from edge.enhance.two_step.reference import TwoStep, TwoStepParameters, parameters_of, window_px
from edge.native import kernels

MEMORY_FLOATS = 8
"""The size of `Memory` in equations.h."""


def sizes_of(width_px: int, height_px: int, p: TwoStepParameters) -> tuple[int, ...]:
    """The picture's and the windows' sizes in pixels, as `Sizes` in equations.h."""
    windows = (p.dark_window, p.guide_window, p.base_window)
    return width_px, height_px, *(window_px(share, (height_px, width_px)) for share in windows)


class FastTwoStep:
    """The `two-step` enhancer on the compiled kernel.

    It allocates only when the frames' size changes, so each result is overwritten by the next.
    """

    def __init__(self, **parameters: float) -> None:
        self._parameters, _ = parameters_of(parameters)
        self._packed = np.array(astuple(self._parameters), np.float32)
        self._memory = np.zeros(MEMORY_FLOATS, np.float32)
        self._out: np.ndarray = np.empty(0, np.uint8)

    def __call__(self, bgr: np.ndarray) -> np.ndarray:
        if bgr.shape != self._out.shape:
            self._sizes = sizes_of(bgr.shape[1], bgr.shape[0], self._parameters)
            self._scratch = np.empty(kernels.two_step_scratch(self._sizes), np.uint8)
            self._out = np.empty(bgr.shape, np.uint8)
        kernels.two_step(np.ascontiguousarray(bgr), self._out, self._sizes, self._packed, self._memory, self._scratch)
        return self._out


def build_fastest(**parameters: float) -> Callable[[np.ndarray], np.ndarray]:
    """Build `two-step` on the kernel, unless there is none or a stage is off, since the kernel runs every stage."""
    _, stages_off = parameters_of(parameters)
    if kernels and not stages_off:
        return FastTwoStep(**parameters)
    return TwoStep(**parameters)
