"""What a perfect counter would report of a whole pond, a second at a time. It is quick enough for hundreds of ponds."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from pondsim.noise import RandomField
from pondsim.world import SimulatedPond


@dataclass(frozen=True)
class Strips:
    """The strips of bottom that a camera passed over, one for each second, with their crabs.

    Places are as the receiver reports them, in metres east and north.
    """

    starts_m: np.ndarray
    ends_m: np.ndarray
    areas_m2: np.ndarray
    crabs: np.ndarray


def survey(
    pond: SimulatedPond,
    route_m: np.ndarray,
    seed: int,
    width_m: float = 1.0,
    aside_m: float = 0.0,
    drift_m: float = 1.2,
) -> Strips:
    """Survey a pond at 1 m/s with one camera, `aside_m` to the left of the route.

    The same seed has the same receiver's error.
    """
    along_m = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(route_m, axis=0).T))])
    times_s = np.arange(along_m[-1])
    line = np.interp(times_s, along_m, route_m @ [1, 1j])
    line = line + 1j * aside_m * np.exp(1j * np.angle(np.gradient(line)))
    rng = np.random.default_rng([pond.seed, 8, seed])
    reported_m = _rows(line) + drift_m * np.column_stack([RandomField(rng, 200.0)(times_s) for _ in range(2)])
    return count_along(pond.crabs_m(0), _rows(line), reported_m, width_m)


def count_along(crabs_m: np.ndarray, true_m: np.ndarray, reported_m: np.ndarray, width_m: float = 1.0) -> Strips:
    """Count these crabs under a camera that passes through these places, which are up to 2 m apart."""
    line = true_m @ [1, 1j]
    middles = (line[1:] + line[:-1]) / 2
    steps = np.diff(line)
    near = KDTree(_rows(middles)).sparse_distance_matrix(KDTree(crabs_m), 1 + width_m, output_type="ndarray")
    offsets = (crabs_m[near["j"]] @ [1, 1j] - middles[near["i"]]) / steps[near["i"]]
    seen = (np.abs(offsets.real) < 0.5) & (np.abs(offsets.imag * steps[near["i"]]) < width_m / 2)
    crabs = np.bincount(near["i"][seen], minlength=len(middles))
    return Strips(reported_m[:-1], reported_m[1:], np.abs(steps) * width_m, crabs)


def _rows(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points.real, points.imag])
