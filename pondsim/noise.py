"""Random fields."""

import numpy as np


class RandomField:
    """A smooth random field with mean 0 and deviation 1, which can be read at any point."""

    def __init__(self, rng: np.random.Generator, wavelength: float, count: int = 12) -> None:
        angle = rng.uniform(0, 2 * np.pi, count)
        wavenumber = 2 * np.pi / (wavelength * rng.uniform(0.6, 1.8, count))
        self._kx = wavenumber * np.cos(angle)
        self._ky = wavenumber * np.sin(angle)
        self._phase = rng.uniform(0, 2 * np.pi, count)

    def __call__(self, x: np.ndarray | float, y: np.ndarray | float = 0.0) -> np.ndarray:
        phase = np.multiply.outer(x, self._kx) + np.multiply.outer(y, self._ky) + self._phase
        return np.sin(phase).sum(axis=-1) * np.sqrt(2 / len(self._phase))


def tile(rng: np.random.Generator, size_px: int, falloff: float, largest_px: float) -> np.ndarray:
    """A texture that repeats without a seam. A greater `falloff` leaves less fine grain."""
    frequency = np.hypot(np.fft.fftfreq(size_px)[:, None], np.fft.rfftfreq(size_px))
    spectrum = np.fft.rfft2(rng.standard_normal((size_px, size_px))) / (frequency + 1 / largest_px) ** falloff
    field = np.fft.irfft2(spectrum)
    return ((field - field.mean()) / field.std()).astype(np.float32)
