"""What the dehazers share. Each estimates the light A and the transmission t of I = J t + A (1 − t)."""

from collections.abc import Callable
from itertools import product

import numpy as np
import skimage

from edge.enhance.methods.pixels import channel_min, grey, kernel_size, local_max, local_min, most
from edge.enhance.two_step.reference import guided_filter

_GUIDE_PX = 61
_GUIDE_EPSILON = 1e-3
_LIGHT_LIMITS = (0.02, 0.98)
_WAVELENGTHS_NM = np.array([450, 540, 620], np.float32)

Region = tuple[slice, slice]


def dark_channel(picture: np.ndarray, window_px: float) -> np.ndarray:
    return local_min(channel_min(picture), window_px)


def top_pixels(picture: np.ndarray, scores: np.ndarray, share: float = 0.001) -> np.ndarray:
    """The colours of the pixels that score highest."""
    count = max(1, int(share * scores.size))
    return picture.reshape(-1, 3)[np.argpartition(scores, -count, axis=None)[-count:]]


def clip_light(colour: np.ndarray) -> np.ndarray:
    """Keep a background light off 0 and 1, by which the priors divide."""
    return np.clip(colour, *_LIGHT_LIMITS).astype(np.float32)


def brightest_light(colours: np.ndarray) -> np.ndarray:
    return clip_light(colours[colours.sum(axis=1).argmax()])


def quadtree_search(shape: tuple[int, ...], score: Callable[[Region], float], splits: int = 5) -> Region:
    """Split a picture into quarters again and again, each time keeping the one that scores highest."""
    region = slice(0, shape[0]), slice(0, shape[1])
    for _ in range(splits):
        if min(part.stop - part.start for part in region) < 8:
            break
        rows, columns = region
        quarters = product(_halves(rows), _halves(columns))
        region = max(quarters, key=score)
    return region


def _halves(span: slice) -> tuple[slice, slice]:
    middle = (span.start + span.stop) // 2
    return slice(span.start, middle), slice(middle, span.stop)


def light_region(picture: np.ndarray) -> Region:
    """Kim et al.'s rule for where the light is, 2013: the highest mean less deviation."""
    luma = grey(picture)
    return quadtree_search(luma.shape, lambda region: float(luma[region].mean() - luma[region].std()))


def contrast_to_light(picture: np.ndarray, light: np.ndarray, window_px: float) -> np.ndarray:
    """The largest difference from the light nearby, as a share of the largest that there could be."""
    return local_max(most(np.abs(picture - light) / np.maximum(light, 1 - light)), window_px)


def fill_holes(plane: np.ndarray) -> np.ndarray:
    """Fill a plane's holes, by morphological reconstruction."""
    seed = plane.copy()
    seed[1:-1, 1:-1] = plane.max()
    return skimage.morphology.reconstruction(seed, plane, method="erosion").astype(np.float32)


def refine_edges(picture: np.ndarray, rough: np.ndarray) -> np.ndarray:
    """Give a rough map the picture's edges.

    It uses the guided filter, also where a method was published with soft matting.
    """
    return guided_filter(grey(picture), rough.astype(np.float32), kernel_size(_GUIDE_PX)[0], _GUIDE_EPSILON)


def channel_transmissions(red_t: np.ndarray, light: np.ndarray) -> np.ndarray:
    """Derive each channel's transmission from red's.

    Zhao, Jin and Qu, 2015: attenuation goes as scattering, which is linear in the wavelength, over the light.
    """
    attenuation = (1.62517 - 0.00113 * _WAVELENGTHS_NM) / light
    return np.asarray(np.clip(red_t, 1e-3, 1)[..., None] ** (attenuation / attenuation[2]))


def recover_scene(picture: np.ndarray, light: np.ndarray, t: np.ndarray, t0: float) -> np.ndarray:
    """Solve the image model for the scene, J. `t` is one plane, or one for each channel."""
    return np.asarray((picture - light) / np.clip(np.atleast_3d(t), max(t0, 0.01), 1) + light)
