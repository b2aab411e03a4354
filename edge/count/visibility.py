"""Where in a frame a crab could be recognised.

Calling clear bottom unclear only costs effort, since its crabs are left out with it. The opposite mistake
reports an empty pond. The limits lean the first way.
"""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from edge.count.texture import Texture, halved
from edge.detect.letterbox import size_of
from maps.records import GapCause

_BLOCK_PX = 8
_NINE_PX = np.array([0.75, 1, 1, 1, 0.75], np.float32) / 4.5
"""A mean over that width, in a halved plane."""
_LEVELS = (14, 248)
_MIN_TEXTURE_LEVELS = 0.5
_MIN_SHARPNESS = 0.37
_SMEARED_COHERENCE = 0.8
_WEED_COHERENCE = 0.52
_WEED_CONTRAST = 0.03
_WEED_GREENNESS = 0.24
_WEED_GREENNESS_STEP = 0.13
_GREENNESS_CREEP_PER_S = 0.005
_NOISE_IN_DETAIL = 0.087
"""For white noise, the variance of the detail band over that of the finest band."""


@dataclass(frozen=True)
class Visibility:
    clear: np.ndarray
    """A coarse boolean grid over the picture."""
    obstacle: GapCause = GapCause.MURKY
    """What hides most of the rest."""


class VisibilityMeter:
    def __init__(self) -> None:
        self._bottom_greenness, self._last_s = np.inf, 0.0

    def measure(self, time_s: float, bands: Texture, bare: np.ndarray) -> Visibility:
        """The frame is 320 px on its longer side. Pixels where `bare` is 0 are judged by their surroundings."""
        dx, dy = (halved(cv2.Sobel(bands.detail, -1, *order, scale=1 / 8)) for order in ((1, 0), (0, 1)))
        xx, yy, xy = dx * dx, dy * dy, dx * dy
        near_xx, near_yy, near_xy = (cv2.sepFilter2D(each, -1, _NINE_PX, _NINE_PX) for each in (xx, yy, xy))
        # 1 where the edges near a point all run one way, as along blades of weed or in a smear.
        alignment = cv2.magnitude(near_xx - near_yy, 2 * near_xy) / (near_xx + near_yy + 1e-3)
        colour = cv2.split(cv2.resize(bands.bgr, size_of(dx), interpolation=cv2.INTER_AREA))
        planes = [*colour, halved(bands.detail) ** 2, halved(bands.noise) ** 2, xx + yy, alignment]
        blue, green, red, power, noise, edges, coherence = _local_means(planes, halved(bare))

        level = 0.114 * blue + 0.587 * green + 0.299 * red
        texture = np.sqrt(np.maximum(power - _NOISE_IN_DETAIL * noise, 0))
        sharpness = np.sqrt(edges / (power + 1e-6))
        greenness = np.log((green + 4) / np.sqrt((blue + 4) * (red + 4)))

        dark = (level < _LEVELS[0]) | (level > _LEVELS[1])
        murky = (texture < _MIN_TEXTURE_LEVELS) | (sharpness < _MIN_SHARPNESS) | (coherence > _SMEARED_COHERENCE)
        blades = (coherence > _WEED_COHERENCE) & (texture > _WEED_CONTRAST * level) & (greenness > _WEED_GREENNESS)
        weed = blades | self._greener_than_bottom(time_s, greenness, ~(dark | murky | blades))
        hidden = {GapCause.DARK: dark, GapCause.WEED: weed & ~dark, GapCause.MURKY: murky & ~weed & ~dark}
        return Visibility(~(dark | murky | weed), max(hidden, key=lambda cause: np.count_nonzero(hidden[cause])))

    def _greener_than_bottom(self, time_s: float, greenness: np.ndarray, plain: np.ndarray) -> np.ndarray:
        """Weed of any leaf shape: the water's colour changes gradually, and a bed begins with a step."""
        # The reference creeps up, so that greener water beyond a bed is not taken for weed for ever.
        self._bottom_greenness += _GREENNESS_CREEP_PER_S * abs(time_s - self._last_s)
        self._last_s = time_s
        if len(values := np.sort(greenness[plain])) > 0.2 * plain.size:
            now = float(values[round(0.3 * (len(values) - 1))])
            if now < self._bottom_greenness + _WEED_GREENNESS_STEP / 2:
                self._bottom_greenness = now
        return greenness > self._bottom_greenness + _WEED_GREENNESS_STEP


def _local_means(planes: list[np.ndarray], bare: np.ndarray) -> np.ndarray:
    """Of halved planes: round each block, over bare pixels. Where there are none nearby, a wider mean stands in."""
    weights, size_px = bare.astype(np.float32), [(side + 1) // 2 for side in size_of(bare)]
    # Halved again, the products below are small enough that BLAS starts no threads for them.
    weighted = (weights, *(plane * weights for plane in planes))
    stack = np.array([cv2.resize(each, size_px, interpolation=cv2.INTER_AREA) for each in weighted])
    (down, near_down, far_down), (across, near_across, far_across) = map(_pooling, stack.shape[1:])
    blocks = down @ stack @ across.T
    sums = near_down @ blocks @ near_across.T + 0.01 * (far_down @ blocks @ far_across.T)
    return np.asarray(sums[1:] / (sums[0] + 1e-9))


@cache
def _pooling(side_px: int) -> tuple[np.ndarray, ...]:
    """Along one axis, as matrices: from quartered pixels to blocks, and a near and a far blur of those."""
    count = max(1, 4 * side_px // _BLOCK_PX)
    blocks = cv2.resize(np.eye(side_px, dtype=np.float32), (side_px, count), interpolation=cv2.INTER_AREA)
    blurs = (cv2.getGaussianKernel(2 * round(4 * sigma) + 1, sigma) for sigma in (1.3, 5))
    return blocks, *(cv2.filter2D(np.eye(count, dtype=np.float32), -1, blur) for blur in blurs)
