"""A boat that follows waypoints and throws feed, and how well that feed meets the crabs."""

import cmath
import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pondsim.noise import RandomField
from pondsim.world import SimulatedPond, turned_back_m

STEP_S = 0.5
_BLOCK_M = 10.0
_PELLETS = 40
_STRIDES = 4
_LATE_SHARE = 0.4
_LOOK_AHEAD_M = 0.5


@dataclass(frozen=True)
class DrivenPath:
    """The path that a boat drove, with one row for each step of time.

    The receiver's figures are those that the autopilot steers by.
    """

    true_m: np.ndarray
    reported_m: np.ndarray
    courses_deg: np.ndarray
    speeds_m_s: np.ndarray


def steered(waypoints_m: np.ndarray, speeds_m_s: np.ndarray, radius_m: float) -> np.ndarray:
    """The boat's place at each step, as east plus i times north.

    It has a rudder. It learns of each turn only at the waypoint and answers late, so that it swings `radius_m` past a
    right angle. ArduRover's simulated boat does the same.
    """
    places = (waypoints_m @ [1, 1j]).tolist()
    place = places[0]
    heading_rad = cmath.phase(places[1] - places[0])
    track = []
    late_m = _LATE_SHARE * radius_m
    tightest_m = (1 - _LATE_SHARE) * radius_m
    for (start, end), speed_m_s in zip(pairwise(places), speeds_m_s.tolist(), strict=True):
        length_m, leg_rad = cmath.polar(end - start)
        stride_m = speed_m_s * STEP_S / _STRIDES
        most_rad = stride_m / max(tightest_m, stride_m)
        while True:
            on_leg = (place - start) * cmath.rect(1, -leg_rad)  # along the leg, and to its left
            if not on_leg.real < length_m + late_m:
                break
            wanted_rad = leg_rad - math.atan2(on_leg.imag, _LOOK_AHEAD_M + tightest_m)
            heading_rad += min(max(math.remainder(wanted_rad - heading_rad, math.tau), -most_rad), most_rad)
            place += cmath.rect(stride_m, heading_rad)
            track.append(place)
    return np.array(track[::_STRIDES])


def drive(
    waypoints_m: np.ndarray, speeds_m_s: np.ndarray, radius_m: float, seed: int, drift_m: float = 1.2
) -> DrivenPath:
    """Drive along waypoints, with a speed for each leg.

    The boat strays from the route, and so does the receiver from the truth.
    """
    track = steered(waypoints_m, speeds_m_s, radius_m)
    times_s = STEP_S * np.arange(len(track))
    rng = np.random.default_rng([seed, 9])

    def wander(size_m: float, period_s: float) -> np.ndarray:
        return size_m * (RandomField(rng, period_s)(times_s) + 1j * RandomField(rng, period_s)(times_s))

    reported = track + wander(0.2, 30)
    true = reported + wander(drift_m, 200)
    velocity = np.gradient(reported, STEP_S)
    true_m, reported_m = (np.column_stack([each.real, each.imag]) for each in (true, reported))
    return DrivenPath(true_m, reported_m, (90 - np.angle(velocity, deg=True)) % 360, np.abs(velocity))


def throw(
    voyage: DrivenPath, kg: np.ndarray, width_m: float, delay_s: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Where the feed that was commanded at each step lands, as pellets and their weights. They fall across a strip."""
    rng = np.random.default_rng([seed, 10])
    steps = np.arange(len(kg))
    landing = steps.repeat(_PELLETS) + delay_s / STEP_S + rng.random(len(kg) * _PELLETS)
    boat = np.interp(landing, steps, voyage.true_m @ [1, 1j])
    across = np.exp(-1j * np.radians(voyage.courses_deg))[landing.astype(int).clip(max=steps[-1])]
    pellets = boat + across * rng.uniform(-width_m / 2, width_m / 2, len(boat))
    return np.column_stack([pellets.real, pellets.imag]), kg.repeat(_PELLETS) / _PELLETS


def strayed_m(pond: SimulatedPond, deviation_m: float, seed: int) -> np.ndarray:
    """The crabs after each has walked at random, by this deviation along either axis. The banks turn them back."""
    moved_m = np.random.default_rng([seed, 11]).normal(pond.crabs_m(0), deviation_m)
    return turned_back_m(moved_m, pond.size_m)


def misplaced(pond: SimulatedPond, crabs_m: np.ndarray, pellets: tuple[np.ndarray, np.ndarray] | None = None) -> float:
    """Half the summed difference between the feed's and the crabs' shares, in 10 m blocks.

    With no pellets, the feed is perfectly even. Feed on the bank is one more block, which has no crabs.
    """
    edges_m = [np.append(np.arange(0, side_m, _BLOCK_M), side_m) for side_m in pond.size_m]

    def by_block(points_m: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.asarray(np.histogramdd(points_m, edges_m, weights=weights)[0] / weights.sum())

    feed = by_block(*pellets) if pellets else np.outer(np.diff(edges_m[0]), np.diff(edges_m[1])) / pond.size_m.prod()
    crabs = by_block(crabs_m.clip(0, pond.size_m), np.ones(len(crabs_m)))
    return float(np.abs(feed - crabs).sum() + 1 - feed.sum()) / 2
