"""Variational retinex."""

import cv2
import numpy as np
from scipy import fft

from edge.enhance.methods.pixels import equalise, from_lab, stretch_by_std, to_lab

_ROUNDS = 5
_PENALTY = 10.0
_LIGHT_LEVELS = (15, 230)


def variational_retinex(
    picture: np.ndarray, deviations: float = 2.3, alpha: float = 100.0, beta: float = 0.1, gamma: float = 1.0
) -> np.ndarray:
    """Fu et al., 2014: a statistical colour correction, then lightness split into reflectance and illumination.

    The reflectance gets CLAHE, and the illumination a histogram specification that lifts its shadows.
    Departure: the linear systems are solved by cosine transform and not FFT, so that opposite edges do not mix.
    """
    lightness, a, b = to_lab(stretch_by_std(picture, deviations))
    reflectance, illumination = decompose(255 * lightness, alpha, beta, gamma)
    return from_lab(equalise(reflectance, 2.0) * _specify_histogram(illumination) / 255, a, b)


def decompose(levels: np.ndarray, alpha: float, beta: float, gamma: float) -> tuple[np.ndarray, np.ndarray]:
    """R and I that make ‖R·I − L‖² + α‖∇I‖² + β‖∇R‖₁ + γ‖I − I₀‖² small, with I ≥ L, by turns."""
    down, across = (2 - 2 * np.cos(np.pi * np.arange(side, dtype=np.float32) / side) for side in levels.shape)
    laplacian = down[:, None] + across
    initial = cv2.GaussianBlur(levels, (0, 0), 10)

    def solve(target: np.ndarray, weight: float, smoothness: float) -> np.ndarray:
        return np.asarray(fft.idctn(fft.dctn(target) / (weight + smoothness * laplacian)))

    illumination = np.maximum(initial, levels)
    reflectance = np.zeros_like(levels)
    for _ in range(_ROUNDS):
        target = levels / np.maximum(illumination, 1)
        for axis in (0, 1):
            steps = np.diff(reflectance, axis=axis)
            edges = np.sign(steps) * np.maximum(np.abs(steps) - 1 / (2 * _PENALTY), 0)
            target -= beta * _PENALTY * np.diff(edges, axis=axis, prepend=np.float32(0), append=np.float32(0))
        reflectance = solve(target, 1, beta * _PENALTY).clip(0.01, 1)
        illumination = np.maximum(solve(gamma * initial + levels / reflectance, 1 + gamma, alpha), levels)
    return levels / np.maximum(illumination, 1), illumination


def _specify_histogram(illumination: np.ndarray) -> np.ndarray:
    """Lift the illumination's shadows. Both histograms are weighted by the arc tangent of the level."""
    levels = np.arange(256)
    bins = illumination.clip(0, 255).astype(int)
    actual = np.cumsum(np.bincount(bins.ravel(), minlength=256) * np.arctan(levels + 1))
    wanted = np.cumsum(np.arctan(np.arange(np.ptp(_LIGHT_LEVELS) + 1)))
    curve = _LIGHT_LEVELS[0] + np.interp(actual / actual[-1], wanted / wanted[-1], np.arange(len(wanted)))
    return np.interp(illumination, levels + 1, curve).astype(np.float32)
