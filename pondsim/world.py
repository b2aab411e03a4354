"""The pond: its depth, weed beds and crabs."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from pondsim import crab
from pondsim.noise import RandomField

CANOPY_SHARE = 0.3
"""Weed reaches this share of the way from the bottom to the cameras."""
CRAB_SHAPES = 48
_ELBOW_ROOM_M = 0.14
_SWAY_PERIOD_S = 2.5
_SWAY_WAVES_PER_M = np.array([[0.7, -0.3], [0.4, 0.9]])


@dataclass(frozen=True)
class PondSettings:
    """The size, place and contents of a simulated pond."""

    width_m: float = 18.0
    length_m: float = 24.0
    heights_m: tuple[float, float] = (0.7, 1.0)
    """The least and greatest distance from the cameras down to the bottom."""
    crabs_per_m2: float = 0.9
    clustered_share: float = 0.7
    clusters: int = 3
    cluster_sigma_m: float = 2.8
    edge_share: float = 0.0
    """Of the crabs that are in no cluster, those that keep to the banks."""
    edge_width_m: float = 5.0
    shell_widths_m: tuple[float, float] = (0.04, 0.075)
    walking_share: float = 0.25
    weed_share: float = 0.1
    litter_per_m2: float = 12.0
    corner_lat: float = 31.62
    corner_lon: float = 119.74
    north_murk: float = 1.0
    """How many times as much light the water scatters in the north half as in the south."""
    weed_sway_m: float = 0.0
    """How far the blades swing from rest."""


def turned_back_m(points_m: np.ndarray, size_m: np.ndarray) -> np.ndarray:
    """The points, with those beyond a bank mirrored in it."""
    return np.asarray(size_m - np.abs(size_m - np.abs(points_m)))


class SimulatedPond:
    """A pond whose depth, weed beds and crabs are drawn from a seed."""

    def __init__(self, settings: PondSettings, seed: int) -> None:
        self.settings = settings
        self.seed = seed
        rng = np.random.default_rng([seed, 0])
        self.size_m = np.array([settings.width_m, settings.length_m])
        self._relief = RandomField(rng, 28.0, count=6)
        self._weed = RandomField(rng, 6.0)
        sample = rng.uniform(0, self.size_m, (4000, 2)).T
        self._relief_range = np.quantile(self._relief(*sample), [0.1, 0.9])
        self._weed_level = np.quantile(self._weed(*sample), 1 - settings.weed_share) if settings.weed_share else 100.0

        self.centres_m = rng.uniform(0.1, 0.9, (settings.clusters, 2)) * self.size_m
        self._homes_m = self.scattered_m(rng, self.centres_m)
        count = len(self._homes_m)
        self.shell_widths_m = rng.uniform(*settings.shell_widths_m, count)
        self.facings_rad = rng.uniform(0, 2 * np.pi, count)
        self.shapes = rng.integers(CRAB_SHAPES, size=count)
        self.skeletons = np.array([crab.skeleton(rng) for _ in range(CRAB_SHAPES)])
        # Walkers pace sideways, at up to 0.08 m/s.
        stride_m = rng.uniform(0.1, 0.4, count) * (rng.random(count) < settings.walking_share)
        self._strides_m = stride_m[:, None] * np.column_stack([np.cos(self.facings_rad), np.sin(self.facings_rad)])
        self._pace_rad_s = rng.uniform(0.05, 0.2, count)
        self._pace_phase = rng.uniform(0, 2 * np.pi, count)

    def scattered_m(self, rng: np.random.Generator, centres_m: np.ndarray) -> np.ndarray:
        """A place for every crab, if the patches have these centres."""
        settings = self.settings
        count = round(settings.crabs_per_m2 * self.size_m.prod())
        clustered = rng.normal(centres_m[rng.integers(len(centres_m), size=count)], settings.cluster_sigma_m)
        clustered = turned_back_m(clustered, self.size_m)
        even = rng.uniform(0, self.size_m, (count, 2))
        if settings.edge_share:
            places_m = rng.uniform(0, self.size_m, (50 * count, 2))
            odds = self._near_bank(places_m)
            edging = rng.random(count) < settings.edge_share
            even[edging] = rng.choice(places_m, edging.sum(), replace=False, p=odds / odds.sum())
        homes_m = np.where(rng.random((count, 1)) < settings.clustered_share, clustered, even)
        for _ in range(10):  # crabs do not rest on top of each other
            crowded = KDTree(homes_m).query_pairs(_ELBOW_ROOM_M, output_type="ndarray")[:, 0]
            homes_m[crowded] = np.clip(rng.normal(homes_m[crowded], _ELBOW_ROOM_M), 0, self.size_m)
        return homes_m

    def _near_bank(self, points_m: np.ndarray) -> np.ndarray:
        return np.exp(-np.minimum(points_m, self.size_m - points_m).min(axis=1) / self.settings.edge_width_m)

    def density_per_m2(self, points_m: np.ndarray) -> np.ndarray:
        """The density that the crabs were drawn from, at these points."""
        settings = self.settings
        sigma_m = self.settings.cluster_sigma_m
        mirrored_m = np.array([self.centres_m, -self.centres_m, 2 * self.size_m - self.centres_m])
        bells = np.exp(-0.5 * ((points_m[:, None, None] - mirrored_m) / sigma_m) ** 2).sum(axis=1).prod(axis=2)
        clustered = bells.mean(axis=1) * self.size_m.prod() / (2 * np.pi * sigma_m**2)
        everywhere_m = (np.indices((200, 200)).reshape(2, -1).T + 0.5) / 200 * self.size_m
        edging = self._near_bank(points_m) / self._near_bank(everywhere_m).mean()
        rest = 1 + settings.edge_share * (edging - 1)
        return settings.crabs_per_m2 * (rest + settings.clustered_share * (clustered - rest))

    def crabs_m(self, time_s: float) -> np.ndarray:
        """Where every crab is, as rows of east and north."""
        return self._homes_m + self._strides_m * np.sin(self._pace_rad_s * time_s + self._pace_phase)[:, None]

    def height_m(self, points_m: np.ndarray) -> np.ndarray:
        """How far the bottom lies below the cameras."""
        low, high = self._relief_range
        relief = (self._relief(points_m[..., 0], points_m[..., 1]) - low) / (high - low)
        least_m, greatest_m = self.settings.heights_m
        return least_m + (greatest_m - least_m) * (0.5 + 0.5 * np.tanh(4 * (relief - 0.5)))

    def murk(self, point_m: np.ndarray) -> float:
        """The factor on the water's scattering. It changes over the middle fifth of the pond."""
        northness = np.clip(0.5 + 5 * (point_m[1] / self.size_m[1] - 0.5), 0, 1)
        return float(self.settings.north_murk**northness)

    def sway_m(self, points_m: np.ndarray, time_s: float) -> np.ndarray:
        """How far the blades are from rest, as a wave runs through them. A bed stays where it is."""
        phases = 2 * np.pi * (time_s / _SWAY_PERIOD_S + points_m @ _SWAY_WAVES_PER_M)
        return self.settings.weed_sway_m * np.sin(phases) / np.sqrt(2)

    def weediness(self, points_m: np.ndarray) -> np.ndarray:
        """Positive under the canopy, and about the distance to its edge in metres."""
        return self._weed(points_m[..., 0], points_m[..., 1]) - self._weed_level

    def lat_lon(self, points_m: np.ndarray) -> np.ndarray:
        """WGS-84 degrees, from the ellipsoid's two radii of curvature at the corner."""
        semi_major_m = 6378137.0
        eccentricity2 = 6.69437999014e-3
        lat = np.radians(self.settings.corner_lat)
        w = np.sqrt(1 - eccentricity2 * np.sin(lat) ** 2)
        radii_m = np.array([semi_major_m * (1 - eccentricity2) / w**3, semi_major_m / w * np.cos(lat)])
        corner = np.array([self.settings.corner_lat, self.settings.corner_lon])
        return corner + np.degrees(points_m[..., ::-1] / radii_m)
