"""What the dehazers share. Each estimates the light A and the transmission t of I = J t + A (1 − t)."""

from collections.abc import Callable

import numpy as np
import skimage

from edge.enhance.methods.pixels import grey, least, local_max, local_min, most, square
from edge.enhance.two_step.reference import guided_filter

_GUIDE_PX = 61
_GUIDE_EPSILON = 1e-3
_LIGHT_LIMITS = (0.02, 0.98)
_WAVELENGTHS_NM = np.array([450, 540, 620], np.float32)

Region = tuple[slice, slice]


def dark_channel(i: np.ndarray, window_px: float) -> np.ndarray:
    return local_min(least(i), window_px)


def top(i: np.ndarray, scores: np.ndarray, share: float = 0.001) -> np.ndarray:
    """The colours of the pixels that score highest."""
    count = max(1, int(share * scores.size))
    return i.reshape(-1, 3)[np.argpartition(scores, -count, axis=None)[-count:]]


def as_light(colour: np.ndarray) -> np.ndarray:
    """Kept off 0 and 1, by which the priors divide."""
    return np.clip(colour, *_LIGHT_LIMITS).astype(np.float32)


def brightest(colours: np.ndarray) -> np.ndarray:
    return as_light(colours[colours.sum(axis=1).argmax()])


def best_quarter(shape: tuple[int, ...], score: Callable[[Region], float], splits: int = 5) -> Region:
    """A quadtree search."""
    region = slice(0, shape[0]), slice(0, shape[1])
    for _ in range(splits):
        if min(part.stop - part.start for part in region) < 8:
            break
        rows, columns = (
            (slice(part.start, middle := (part.start + part.stop) // 2), slice(middle, part.stop)) for part in region
        )
        region = max(((row, column) for row in rows for column in columns), key=score)
    return region


def flat_and_bright(i: np.ndarray) -> Region:
    """Kim et al.'s rule for where the light is, 2013: the highest mean less deviation."""
    y = grey(i)
    return best_quarter(y.shape, lambda region: float(y[region].mean() - y[region].std()))


def contrast_to_light(i: np.ndarray, a: np.ndarray, window_px: float) -> np.ndarray:
    """The largest difference from the light nearby, as a share of the largest that there could be."""
    return local_max(most(np.abs(i - a) / np.maximum(a, 1 - a)), window_px)


def filled(plane: np.ndarray) -> np.ndarray:
    """With its holes filled, by morphological reconstruction."""
    seed = plane.copy()
    seed[1:-1, 1:-1] = plane.max()
    return skimage.morphology.reconstruction(seed, plane, method="erosion").astype(np.float32)


def refined(i: np.ndarray, rough: np.ndarray) -> np.ndarray:
    """With the picture's edges, by the guided filter, also where a method was published with soft matting."""
    return guided_filter(grey(i), rough.astype(np.float32), square(_GUIDE_PX)[0], _GUIDE_EPSILON)


def per_channel(red_t: np.ndarray, a: np.ndarray) -> np.ndarray:
    """Zhao, Jin and Qu, 2015: attenuation goes as scattering, which is linear in the wavelength, over the light."""
    attenuation = (1.62517 - 0.00113 * _WAVELENGTHS_NM) / a
    return np.asarray(np.clip(red_t, 1e-3, 1)[..., None] ** (attenuation / attenuation[2]))


def recovered(i: np.ndarray, a: np.ndarray, t: np.ndarray, t0: float) -> np.ndarray:
    """J. `t` is one plane, or one for each channel."""
    return np.asarray((i - a) / np.clip(np.atleast_3d(t), max(t0, 0.01), 1) + a)
