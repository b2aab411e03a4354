"""The one model of water, lamp and sensor."""

from dataclasses import dataclass

import cv2
import numpy as np

_GAMMA = 2.2
_SPOTS = {1: (0.0,), 2: (-0.17, 0.17)}
"""By the number of lamps: where each points, in picture widths from the beams' centre."""
_FADED = float(-np.log(0.02))


def scattering_per_m(visibility_m: float) -> float:
    """Convert visibility to scattering.

    By Koschmieder's rule, visibility is the distance that leaves 2% of a thing's contrast.
    """
    return _FADED / visibility_m


@dataclass(frozen=True)
class Water:
    """The optical settings of the water, the lamp and the camera's sensor."""

    absorption_bgr_per_m: tuple[float, float, float] = (0.42, 0.16, 0.36)
    scattering_per_m: float = 0.55
    veil_bgr: tuple[float, float, float] = (0.11, 0.19, 0.16)
    """The reflectance of endless water."""
    beam_width: float = 0.5
    """The lamp's Gaussian radius, as a share of the picture's width."""
    beam_centre: tuple[float, float] = (0.5, 0.5)
    ambient: float = 0.06
    exposure: float = 0.43
    """The mean grey that the camera aims at, from 0 to 1."""
    contrast: float = 1.35
    """The slope of the camera's tone curve at that grey."""
    shutter_s: float = 1 / 400
    noise_levels: float = 1.8
    specks: int = 25
    lamps: int = 1
    """Two make a spot on either side of `beam_centre`."""
    particles: int = 0
    """In the picture. They drift near the lamp, so they shine and the water does not dim them."""

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Water":
        """Return a random water, from brown lamp-lit silt to green or blue daylight."""
        absorption = np.array([[0.5, 0.2, 0.25], [0.42, 0.14, 0.45], [0.3, 0.12, 0.7], [0.16, 0.16, 0.5]])
        veil = np.array([[0.09, 0.17, 0.18], [0.10, 0.20, 0.14], [0.12, 0.24, 0.06], [0.17, 0.18, 0.09]])
        mix = rng.dirichlet([0.7, 0.9, 0.4, 0.3])
        return cls(
            absorption_bgr_per_m=tuple(mix @ absorption * rng.uniform(0.7, 1.2)),
            scattering_per_m=rng.uniform(0.25, 0.7),
            veil_bgr=tuple(mix @ veil),
            beam_width=rng.uniform(0.38, 0.7),
            beam_centre=(rng.uniform(0.42, 0.58), rng.uniform(0.35, 0.65)),
            ambient=rng.uniform(0.03, 0.3),
            exposure=rng.uniform(0.3, 0.5),
            contrast=rng.uniform(1.15, 1.6),
            shutter_s=rng.uniform(1 / 600, 1 / 250),
            noise_levels=rng.uniform(1.0, 2.8),
            specks=int(rng.integers(0, 60)),
        )


def photograph(
    reflectance: np.ndarray,
    range_m: np.ndarray,
    water: Water,
    smear_px: np.ndarray,
    rng: np.random.Generator,
    reach: np.ndarray | None = None,
) -> np.ndarray:
    """What the camera records of a scene. `range_m` may be coarser than `reflectance`.

    `smear_px` is how far the picture moves, across and down, while the shutter is open.
    `reach`, of the shape of `range_m`, fades a scene that runs to the horizon into the veil.
    """
    size = reflectance.shape[1::-1]
    rows, columns = range_m.shape
    x = (np.arange(columns) + 0.5) / columns - water.beam_centre[0]
    y = ((np.arange(rows) + 0.5) / rows - water.beam_centre[1]) * size[1] / size[0]
    spots = [(x - centre) ** 2 + y[:, None] ** 2 for centre in _SPOTS[water.lamps]]
    width = water.beam_width / water.lamps**1.3
    lamp = (water.ambient + np.exp(-np.array(spots) / width**2 * 1.6).sum(axis=0))[..., None]
    # Light is absorbed on its way down and up. It is scattered out of the picture on the way up.
    clear = np.exp(-water.scattering_per_m * range_m)[..., None]
    blur_range_m = float(range_m.mean())
    if reach is not None:
        clear = clear * reach[..., None]
        blur_range_m = float(np.average(range_m, weights=clear[..., 0] + 1e-30))  # of the part that shows
    direct = lamp * clear * np.exp(-2 * np.multiply.outer(range_m, water.absorption_bgr_per_m))
    veil = lamp * (1 - clear) * water.veil_bgr

    blur_px = size[0] / 640 * (0.5 + 1.1 * water.scattering_per_m * blur_range_m)
    scene = cv2.GaussianBlur(reflectance, (0, 0), blur_px)
    if np.hypot(*smear_px) > 1:
        scene = cv2.filter2D(scene, -1, streak(smear_px))
    for centre in rng.integers(size, size=(water.specks, 2)).tolist():
        cv2.circle(scene, centre, int(rng.random() < 0.3), [rng.uniform(0.3, 0.7)] * 3, -1)

    typical = (direct * cv2.resize(scene, (columns, rows), interpolation=cv2.INTER_AREA) + veil).mean()
    direct, veil = (cv2.resize((part / typical).astype(np.float32), size) for part in (direct, veil))
    light = scene * direct + veil
    if water.particles:
        glow = cv2.resize((lamp[..., 0] / lamp.mean()).astype(np.float32), size)
        light += (glow * _particles(water.particles, size, smear_px, rng))[..., None]
    levels = cv2.pow(np.maximum(light, 1e-6), water.contrast / _GAMMA)
    levels = 255 * np.tanh(levels * float(np.arctanh(water.exposure)))
    levels += water.noise_levels * rng.standard_normal(size[::-1], np.float32)[..., None]
    return cv2.convertScaleAbs(np.maximum(levels, 0))


def _particles(count: int, size: tuple[int, ...], smear_px: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Their brightness. The nearer one is to the lens, the larger it is and the longer its streak."""
    layer = np.zeros(size[::-1], np.float32)
    scale = size[0] / 640
    for nearness in 1 + rng.exponential(1.0, count):
        start = rng.uniform(0, size)
        end = start + nearness * (smear_px + rng.normal(0, scale, 2))
        ends = np.round([start, end]).astype(int).tolist()
        cv2.line(layer, *ends, rng.uniform(0.5, 4) / nearness, max(1, round(scale * nearness**1.3)))
    return cv2.GaussianBlur(layer, (0, 0), 0.8 * scale)


def streak(smear_px: np.ndarray) -> np.ndarray:
    """The kernel of a motion blur."""
    reach = int(np.abs(smear_px).max() / 2) + 1
    kernel = np.zeros((2 * reach + 1, 2 * reach + 1), np.float32)
    x, y = np.round(reach + np.outer(smear_px, np.linspace(-0.5, 0.5, 32))).astype(int)
    np.add.at(kernel, (y, x), 1 / 32)
    return kernel
