"""A crop of crabs that grows by moulting, and the sizes that a camera and a farmer's scales report of it.

Nothing here renders a picture. Each crop draws its own shape, moults and camera faults, so no one rule fits them all.
"""

from dataclasses import dataclass

import numpy as np

_CRABS = 3000
_MOULT_DAYS = np.array([16, 50, 88, 130, 172])
_MOULT_GAINS = np.array([0.68, 0.6, 0.5, 0.42, 0.5])
"""In log weight, before they are scaled to reach the final weight."""
_SOFT_DAYS = 3
_FOCAL_PX = 460
_VIEW_HEIGHTS = 1.4
"""The width of the picture, in camera heights."""
_LEAST_CHANCE = 0.6


@dataclass(frozen=True)
class CropSettings:
    """The growth of a simulated crop, and the conditions in which it is filmed."""

    days: int = 200
    first_g: float = 10.0
    last_g: float = 150.0
    weight_cv: float = 0.25
    crabs_passed: float = 300.0
    """Those that pass under the camera in a night."""
    heights_m: tuple[float, float] = (0.5, 0.5)
    """Of the camera, before and after a day in mid-season."""
    new_model_scale: float = 1.0
    """How much larger the boxes are after another such day."""
    murky_spells: int = 0
    missing_weeks: int = 0
    harvest_days: tuple[int, ...] = ()
    """On each, a fifth of the crabs is taken, mostly large ones."""


@dataclass(frozen=True)
class FilmedNight:
    """The sizes of one night's boxes, with the height and the chance of detection that the boat would report."""

    sizes_m: np.ndarray
    height_m: float
    height_measured: bool
    chance: float
    model: str


class SimulatedCrop:
    """One season's crabs. `weights_g` has a row for each day, and NaN for a crab that has been harvested."""

    def __init__(self, settings: CropSettings, seed: int) -> None:
        self.settings = settings
        self._seed = seed
        rng = np.random.default_rng([seed, 13])
        self.weights_g, self._soft = _grown(settings, rng)
        for day in settings.harvest_days:
            catchable = self.weights_g[day] * rng.lognormal(0, 0.25, _CRABS)
            self.weights_g[day + 1 :, catchable > np.nanquantile(catchable, 0.8)] = np.nan
        self.means_g = np.nanmean(self.weights_g, axis=1)
        self._exponent = rng.uniform(2.75, 3.2)
        self._spans_at_50_g_m = rng.uniform(0.12, 0.155) * rng.lognormal(0, 0.05, _CRABS)
        self._size_slope = rng.uniform(2, 6)
        self._faded_legs = rng.uniform(0, 0.08)
        self._margin_px = rng.uniform(0, 4)
        self._false_share = rng.uniform(0.005, 0.06)
        self._false_span_m = rng.uniform(0.06, 0.14)
        days = np.arange(settings.days)
        self._scattering_per_m = np.exp(0.25 * _wander(days, 10, rng)) * rng.uniform(0.7, 1.5)
        for first in rng.integers(settings.days, size=settings.murky_spells):
            self._scattering_per_m[first : first + rng.integers(7, 22)] *= rng.uniform(1.8, 3)
        raised_day, new_model_day = rng.integers(settings.days // 4, 3 * settings.days // 4, 2)
        water_level = np.exp(0.08 * _wander(days, 30, rng))
        self._heights_m = np.where(days < raised_day, *settings.heights_m) * water_level
        self._height_errors = np.exp(0.012 * _wander(days, 15, rng) + 0.015 * rng.standard_t(4, len(days)))
        self._box_scales = np.where(days < new_model_day, 1, settings.new_model_scale)
        self._missing_weeks = rng.choice(settings.days // 7, settings.missing_weeks, replace=False)

    def spans_m(self, day: int) -> np.ndarray:
        return np.asarray(self._spans_at_50_g_m * (self.weights_g[day] / 50) ** (1 / self._exponent))

    def weigh(self, day: int, count: int = 30) -> np.ndarray:
        """The weights of a fair sample."""
        weights_g = self.weights_g[day]
        return np.random.default_rng([self._seed, 14, day]).choice(weights_g[~np.isnan(weights_g)], count)

    def film(self, day: int) -> FilmedNight | None:
        """None if the boat stayed in, or if the chance of finding a crab was too low for the bottom to be credited."""
        rng = np.random.default_rng([self._seed, 15, day])
        height_m = self._heights_m[day]
        haze = self._scattering_per_m[day] * height_m
        about = self.spans_m(day)[~self._soft[day] & ~np.isnan(self.weights_g[day])]
        spans_m = rng.choice(about, rng.poisson(self.settings.crabs_passed))
        spans_m *= rng.lognormal(0, 0.08, len(spans_m))  # the legs' pose
        spans_px = spans_m / height_m * _FOCAL_PX
        chances = 0.98 / (1 + np.exp(3.2 * (haze - 1) - self._size_slope * np.log(spans_px / 80).clip(max=0.6)))
        if day // 7 in self._missing_weeks or not len(chances) or chances.mean() < _LEAST_CHANCE:
            return None
        sizes_m = (spans_m * (1 - self._faded_legs * haze) * (1 + self._margin_px / spans_px))[
            rng.random(len(chances)) < chances
        ]
        is_cut = rng.random(len(sizes_m)) < 0.8 * sizes_m / (_VIEW_HEIGHTS * height_m)
        sizes_m *= np.where(is_cut, rng.uniform(0.55, 1, len(sizes_m)), 1) * rng.lognormal(0, 0.04, len(sizes_m))
        stones_m = self._false_span_m * rng.lognormal(0, 0.45, rng.poisson(self._false_share * len(chances)))
        measured = rng.random() > 0.05
        error = self._height_errors[day] if measured else rng.uniform(0.7, 1.4)
        odds = chances.mean() / (1 - chances.mean()) * rng.lognormal(0, 0.7)
        sizes_m = np.concatenate([sizes_m, stones_m]) * error * self._box_scales[day]
        model = "first" if self._box_scales[day] == 1 else "second"
        return FilmedNight(sizes_m, height_m * error, measured, max(odds / (1 + odds), _LEAST_CHANCE), model)


def _grown(settings: CropSettings, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each crab's weight on each day, and whether it is hiding in a soft shell."""
    days = np.arange(settings.days)[:, None]
    moults = len(_MOULT_DAYS)
    spreads = rng.uniform(2.5, 6) * np.linspace(1, 1.8, moults)
    earliness = 0.7 * rng.standard_normal(_CRABS) + 0.7 * rng.standard_normal((moults, _CRABS))
    moult_days = (_MOULT_DAYS + rng.normal(0, 5, moults))[:, None] + spreads[:, None] * earliness
    gains = (_MOULT_GAINS * rng.lognormal(0, 0.15, moults))[:, None] * rng.lognormal(0, 0.08, (moults, _CRABS))
    growth = np.tile(rng.uniform(0, 0.002) * days, _CRABS)
    soft = np.zeros(growth.shape, bool)
    for own_days, own_gains in zip(moult_days * settings.days / 200, gains, strict=True):
        growth += own_gains * (days >= own_days)
        soft |= (own_days <= days) & (days < own_days + _SOFT_DAYS)
    growth *= np.log(settings.last_g / settings.first_g) / np.log(np.exp(growth[-1]).mean())
    first_g = rng.lognormal(0, np.sqrt(np.log1p(settings.weight_cv**2)), _CRABS)
    return settings.first_g * first_g / first_g.mean() * np.exp(growth), soft


def _wander(days: np.ndarray, lasts_days: int, rng: np.random.Generator) -> np.ndarray:
    """A smooth random line whose standard deviation is about 1."""
    knots = np.arange(0, len(days) + lasts_days, lasts_days)
    return np.asarray(np.interp(days, knots, rng.normal(0, 1.2, len(knots))))
