"""Where in a frame a crab could be recognised.

Calling clear bottom unclear only costs effort, since its crabs are left out with it. The opposite mistake
reports an empty pond. The limits lean the first way.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from maps.records import GapCause

_BLOCK_PX = 8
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

    def measure(self, time_s: float, bgr: np.ndarray, bare: np.ndarray) -> Visibility:
        """`bgr` is 320 px on its longer side. Pixels where `bare` is 0 are judged by their surroundings."""
        colour = bgr.astype(np.float32)
        grey = cv2.cvtColor(colour, cv2.COLOR_BGR2GRAY)
        smooth = cv2.GaussianBlur(grey, (0, 0), 1)
        detail = smooth - cv2.GaussianBlur(grey, (0, 0), 4)
        dx, dy = cv2.Sobel(detail, -1, 1, 0, scale=1 / 8), cv2.Sobel(detail, -1, 0, 1, scale=1 / 8)
        xx, yy, xy = (cv2.blur(product, (9, 9)) for product in (dx * dx, dy * dy, dx * dy))
        local = _LocalMean(bare)

        level, power = local(grey), local(detail * detail)
        texture = np.sqrt(np.maximum(power - _NOISE_IN_DETAIL * local((grey - smooth) ** 2), 0))
        sharpness = np.sqrt(local(dx * dx + dy * dy) / (power + 1e-6))
        # 1 where the edges near a point all run one way, as along blades of weed or in a smear.
        coherence = local(cv2.magnitude(xx - yy, 2 * xy) / (xx + yy + 1e-3))
        blue, green, red = (local(channel) + 4 for channel in cv2.split(colour))
        greenness = np.log(green / np.sqrt(blue * red))

        dark = (level < _LEVELS[0]) | (level > _LEVELS[1])
        murky = (texture < _MIN_TEXTURE_LEVELS) | (sharpness < _MIN_SHARPNESS) | (coherence > _SMEARED_COHERENCE)
        blades = (coherence > _WEED_COHERENCE) & (texture > _WEED_CONTRAST * level) & (greenness > _WEED_GREENNESS)
        weed = blades | self._greener_than_bottom(time_s, greenness, ~(dark | murky | blades))
        hidden = {GapCause.DARK: dark, GapCause.WEED: weed & ~dark, GapCause.MURKY: murky & ~weed & ~dark}
        return Visibility(~(dark | murky | weed), max(hidden, key=lambda cause: int(hidden[cause].sum())))

    def _greener_than_bottom(self, time_s: float, greenness: np.ndarray, plain: np.ndarray) -> np.ndarray:
        """Weed of any leaf shape: the water's colour changes gradually, and a bed begins with a step."""
        # The reference creeps up, so that greener water beyond a bed is not taken for weed for ever.
        self._bottom_greenness += _GREENNESS_CREEP_PER_S * abs(time_s - self._last_s)
        self._last_s = time_s
        if plain.mean() > 0.2:
            now = float(np.quantile(greenness[plain], 0.3))
            if now < self._bottom_greenness + _WEED_GREENNESS_STEP / 2:
                self._bottom_greenness = now
        return greenness > self._bottom_greenness + _WEED_GREENNESS_STEP


class _LocalMean:
    """Means round each block over bare pixels. Where there are none nearby, a wider mean stands in."""

    def __init__(self, bare: np.ndarray) -> None:
        self._bare = bare.astype(np.float32)
        self._blocks = [max(1, side // _BLOCK_PX) for side in bare.shape[::-1]]
        self._weight = self._pool(self._bare) + 1e-9

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return self._pool(values * self._bare) / self._weight

    def _pool(self, values: np.ndarray) -> np.ndarray:
        blocks = cv2.resize(values, self._blocks, interpolation=cv2.INTER_AREA)
        return cv2.GaussianBlur(blocks, (0, 0), 1.3) + 0.01 * cv2.GaussianBlur(blocks, (0, 0), 5)
