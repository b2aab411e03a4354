"""The reference `two-step`, after "Rethinking Underwater Crab Detection via Defogging and Channel
Compensation". Equation numbers and symbols are the paper's; docs/enhancement.md lists the departures.

Pictures here are float32 BGR from 0 to 1.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np

from edge.enhance.methods.pixels import TINY, grey

LUMA_BGR = np.array([0.114, 0.587, 0.299], np.float32)
_MIN_FADE = 0.02
_BRIGHTEST_LIGHT = 0.97
SWITCHES = ("dehazing", "first_colour", "second_colour", "exposure")
"""Parameters beside those below. Each leaves its stage out if it is 0."""


@dataclass(frozen=True)
class TwoStepParameters:
    """The parameters of `two-step`, with revision 3's defaults. The earlier revisions have the same equations.

    Windows are shares of the picture's longer side, so that the result does not depend on its size.
    """

    omega: float = 0.928
    t0: float = 0.1
    k1: float = 0.711
    k2: float = 0.182
    dark_window: float = 0.015
    guide_window: float = 0.1
    guide_epsilon: float = 1e-3
    base_window: float = 0.004
    lamp_share: float = 1.0
    max_dark: float = 0.75
    max_red_gain: float = 1.17
    dark_luma: float = 0.25
    max_exposure_gain: float = 4.0
    shoulder: float = 0.947
    light_memory: float = 0.97
    colour_memory: float = 0.9
    """In video, the weight of the past in each estimate. The light needs more, since the quadtree jumps."""
    lamp_rise: float = 1.0
    """How far A rises with the light in a lamp's spot, as `lamp_share` is how far it fades outside."""
    clear_dark: float = 0.35
    """The dark channel of a bottom in clear water. Only what lies above it is taken for haze."""
    headroom: float = 0.6
    """The share of the way from A to white that dehazing may take a highlight."""


REVISION_2 = {"base_window": 0.014, "lamp_share": 0.5, "lamp_rise": 0.0, "clear_dark": 0.0, "headroom": 1.0}
REVISION_1 = REVISION_2 | {"omega": 0.95, "k1": 0.85, "k2": 0.55, "max_red_gain": 1.3, "shoulder": 0.9}
"""Where their defaults differ. Revision 1 has the paper's ω, k1 and k2."""


def parameters_of(named: Mapping[str, float]) -> tuple[TwoStepParameters, set[str]]:
    """Split named values into the parameters and the switches that are off."""
    off = {name for name in SWITCHES if not named.get(name, 1)}
    return TwoStepParameters(**{name: value for name, value in named.items() if name not in SWITCHES}), off


def window_px(share: float, shape: tuple[int, ...]) -> int:
    return 2 * max(1, round(share * max(shape[:2]) / 2)) + 1


def background_light(i: np.ndarray) -> np.ndarray:
    """A, by a quadtree search that keeps the quarter with the highest mean less its deviation.

    Brightness is capped at its upper quartile first, so that the lamp's spot gains nothing by its glare.
    """
    y = grey(i)
    cap = np.quantile(y[::4, ::4], 0.75)
    smallest_px = max(2, max(y.shape) // 32)
    while min(y.shape) >= 2 * smallest_px:
        rows = y.shape[0] // 2
        columns = y.shape[1] // 2
        quarters = [(r, c) for r in (slice(rows), slice(rows, None)) for c in (slice(columns), slice(columns, None))]
        best = max(quarters, key=lambda q: np.minimum(y[q], cap).mean() - y[q].std())
        i = i[best]
        y = y[best]
    return i.mean(axis=(0, 1))


def lamp_field(i: np.ndarray, a: np.ndarray, p: TwoStepParameters) -> np.ndarray:
    """A at each pixel. The veil is lit by the lamp, so it fades and rises where the lamp does.

    With one A for the whole picture, equation 3 turns the dim corners black and burns out the lamp's spot.
    """
    coarse = cv2.GaussianBlur(cv2.resize(grey(i), (32, 32), interpolation=cv2.INTER_AREA), (0, 0), 3)
    lit = coarse / float(a @ LUMA_BGR) - 1
    fade = 1 + p.lamp_share * np.minimum(lit, 0) + p.lamp_rise * np.maximum(lit, 0)
    fade = np.clip(fade, _MIN_FADE, max(_BRIGHTEST_LIGHT / float(a.max()), 1))
    fade = cv2.resize(fade, i.shape[1::-1])
    return cv2.merge([fade * float(light) for light in a])


def guided_filter(guide: np.ndarray, source: np.ndarray, size_px: int, epsilon: float) -> np.ndarray:
    """He, Sun and Tang's filter: `source`, smoothed, with the edges of `guide`."""

    def mean(x: np.ndarray) -> np.ndarray:
        return cv2.blur(x, (size_px, size_px))

    mean_guide = mean(guide)
    mean_source = mean(source)
    a = (mean(guide * source) - mean_guide * mean_source) / (mean(guide * guide) - mean_guide**2 + epsilon)
    b = mean_source - a * mean_guide
    return mean(a) * guide + mean(b)


def transmission(i: np.ndarray, a: np.ndarray, p: TwoStepParameters) -> np.ndarray:
    """Equation 2, t = 1 − ω min_Ω min_c (I / A), refined by the guided filter."""
    size_px = window_px(p.dark_window, i.shape)
    window = np.ones((size_px, size_px), np.uint8)
    dark = cv2.erode(reduce(np.minimum, cv2.split(i / a)), window)
    t = 1 - p.omega * np.clip((dark - p.clear_dark) / (1 - p.clear_dark), 0, p.max_dark)
    # Where the bottom is brighter than A, any lower t would take equation 3 past white.
    burns_below = cv2.dilate(reduce(np.maximum, cv2.split((i - a) / (1 + TINY - a))), window)
    t = np.maximum(t, np.minimum(burns_below / p.headroom, 1))
    return guided_filter(grey(i), t, window_px(p.guide_window, i.shape), p.guide_epsilon)


def dehaze(i: np.ndarray, a: np.ndarray, t: np.ndarray, p: TwoStepParameters) -> np.ndarray:
    """Equation 3, J = (I − A) / max(t, t0) + A."""
    t = np.clip(t, p.t0, 1)
    return np.clip((i - a) / cv2.merge([t, t, t]) + a, 0, 1)


def red_curve(j: np.ndarray, p: TwoStepParameters) -> np.ndarray:
    """Equation 5: the μ and ν that give red the mean and the maximum of green."""
    _, green, red = cv2.split(j)
    mean_r = float(red.mean())
    mean_r2 = float((red * red).mean())
    mean_g = float(green.mean())
    max_r = max(float(red.max()), TINY)
    max_g = float(green.max())
    # The second row fixes the gain at the maximum, μ max_r + ν. The first then gives μ.
    gain = float(np.clip(max_g / max_r, 1 / p.max_red_gain, p.max_red_gain))
    mu = (gain * mean_r - mean_g) / (max_r * mean_r - mean_r2 + TINY)
    # The curve must rise all the way, and no more steeply than the limit.
    steepest = min(gain, p.max_red_gain - gain) / max_r
    mu = float(np.clip(mu, -steepest, steepest))
    return np.array([mu, gain - mu * max_r])


def correct_red(j: np.ndarray, mu: float, nu: float) -> np.ndarray:
    """Equation 4, the first colour step: R becomes μ R² + ν R."""
    blue, green, red = cv2.split(j)
    if mu < 0:
        red = np.minimum(red, -nu / (2 * mu))  # a curve from earlier frames may peak below this one's reds
    return cv2.merge([blue, green, np.minimum(mu * red * red + nu * red, 1)])


def shortfalls(j: np.ndarray) -> np.ndarray:
    """How far the means of red and of blue lie below green's, as shares of it."""
    blue, green, red = cv2.mean(j)[:3]
    return np.array([green - red, green - blue]) / max(green, TINY)


def compensate(j: np.ndarray, red_shortfall: float, blue_shortfall: float, p: TwoStepParameters) -> np.ndarray:
    """Equation 6, the second colour step: red and blue take green's detail and part of its base."""
    size_px = window_px(p.base_window, j.shape)
    b_f, g_f, r_f = (cv2.medianBlur(cv2.blur(c, (size_px, size_px)), 3) for c in cv2.split(j))
    g = np.ascontiguousarray(j[..., 1])
    g_d = g - g_f
    r_1 = red_shortfall * g_f
    b_1 = blue_shortfall * g_f
    r_new = r_f + g_d + p.k1 * r_1
    b_new = b_f + g_d + p.k2 * b_1
    return np.maximum(cv2.merge([b_new, g, r_new]), 0)


def expose(j: np.ndarray, gain: float, p: TwoStepParameters) -> np.ndarray:
    """Not in the paper: a gain whose shoulder bends highlights towards white without clipping them."""
    x = gain * j
    over = np.maximum(x - p.shoulder, 0)
    return x - over + over / (1 + over / (1 - p.shoulder))


def exposure_gain(i: np.ndarray, j: np.ndarray, p: TwoStepParameters) -> float:
    """The gain that gives back the input's mean luma, and lifts a dark input part of the way."""
    wanted = float(grey(i).mean())
    wanted = max(wanted, float(np.sqrt(wanted * p.dark_luma)))
    sample = np.ascontiguousarray(j[::4, ::4])
    gain = 1.0
    for _ in range(4):
        luma = float(grey(expose(sample, gain, p)).mean())
        gain = min(gain * (wanted + TINY) / (luma + TINY), p.max_exposure_gain)
    return gain


class TwoStep:
    """The crab paper's dehazing and two colour steps. In video it smooths its estimates from frame to frame."""

    def __init__(self, **parameters: float) -> None:
        self.parameters, self._stages_off = parameters_of(parameters)
        self._averages: dict[str, np.ndarray] = {}

    def __call__(self, bgr: np.ndarray) -> np.ndarray:
        *_, result = self._run(bgr).values()
        return _to_uint8(result)

    def stages(self, bgr: np.ndarray) -> dict[str, np.ndarray]:
        return {name: _to_uint8(picture) for name, picture in self._run(bgr).items()}

    def _run(self, bgr: np.ndarray) -> dict[str, np.ndarray]:
        p = self.parameters
        i = bgr.astype(np.float32) / 255
        stages = {"raw": i}
        j = i
        if "dehazing" not in self._stages_off:
            light = self._smooth("light", background_light(i), p.light_memory)
            a = lamp_field(i, np.maximum(light, 0.02), p)
            t = transmission(i, a, p)
            stages["transmission"] = cv2.merge([t, t, t])
            j = dehaze(i, a, t, p)
            stages["dehazed"] = j
        if "first_colour" not in self._stages_off:
            mu, nu = self._smooth("red", red_curve(j, p), p.colour_memory).tolist()
            j = correct_red(j, mu, nu)
            stages["first colour step"] = j
        if "second_colour" not in self._stages_off:
            red_shortfall, blue_shortfall = self._smooth("shortfalls", shortfalls(j), p.colour_memory).tolist()
            j = compensate(j, red_shortfall, blue_shortfall, p)
            stages["second colour step"] = j
        if "exposure" not in self._stages_off:
            # Not smoothed: tied to the input's, the brightness is as steady as it is.
            stages["exposure"] = expose(j, exposure_gain(i, j, p), p)
        return stages

    def _smooth(self, name: str, estimate: np.ndarray, memory: float) -> np.ndarray:
        self._averages[name] = memory * self._averages.get(name, estimate) + (1 - memory) * estimate
        return self._averages[name]


def _to_uint8(picture: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(np.maximum(picture, 0), alpha=255)
