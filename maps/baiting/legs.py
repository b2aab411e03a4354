"""From loads of runs to one unbroken line of legs, and the speed along each."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from maps.baiting.plan import Leg
from maps.baiting.roadmap import Roadmap
from maps.baiting.settings import BaitingSettings
from maps.baiting.tour import SegmentRun
from maps.geo import LocalPlane

FEEDER_SHARE = 0.9
"""Of the feeder's highest rate. The rest is for a boat that runs faster than it was told."""
_SPEED_STEP = 0.8
_BRAKING_S = 2.0
_SHORTEST_M = 0.3


@dataclass(frozen=True)
class RouteLine:
    """A route as one unbroken line of complex places. Leg `i` runs from place `i` to the next."""

    places: np.ndarray
    bait_kg: np.ndarray
    water_m2: np.ndarray
    refills: tuple[int, ...]

    def legs(self, plane: LocalPlane, speeds_m_s: np.ndarray, seen_shares: list[float | None]) -> tuple[Leg, ...]:
        ends = np.column_stack(plane.lat_lon(self.places.real, self.places.imag))
        table = np.column_stack([ends[:-1], ends[1:], speeds_m_s, self.bait_kg, self.water_m2]).tolist()
        rows = ([*row, share] for row, share in zip(table, seen_shares, strict=True))
        return tuple(Leg.model_validate(dict(zip(Leg.model_fields, row, strict=True))) for row in rows)


def join_loads(loads: list[list[SegmentRun]], roadmap: Roadmap, docks: np.ndarray) -> RouteLine:
    """Join the loads into one line, with transits between their runs and to the dock.

    `docks` are one place on several headings. The boat leaves a refill on the heading on which it came.
    """
    from_dock_m = roadmap.costs_m(docks)
    to_dock_m = roadmap.costs_m(docks ^ 1)
    legs: list[tuple[complex, float, float]] = []
    refills = []

    def transit(start: int, end: int) -> None:
        if start != end:
            legs.extend((place, 0, 0) for place in roadmap.path(start, end)[1:])

    def best_dock(before: list[SegmentRun], after: list[SegmentRun]) -> int:
        costs_m = np.zeros(len(docks))
        if before:
            costs_m += to_dock_m[:, before[-1].segment.end ^ 1]
        if after:
            costs_m += from_dock_m[:, after[0].segment.start]
        return int(docks[costs_m.argmin()])

    at = best_dock([], loads[0])
    for load, following in pairwise([*loads, []]):
        for run in load:
            transit(at, run.segment.start)
            shares = np.abs(np.diff(run.segment.path)) / run.segment.length_m
            legs.extend(zip(run.segment.path[1:], shares * run.bait_kg, shares * run.water_m2, strict=True))
            at = run.segment.end
        dock = best_dock(load, following)
        transit(at, dock)
        at = dock
        refills.append(len(legs))
    ends, bait_kg, water_m2 = map(np.array, zip(*legs, strict=True))
    places = np.append(roadmap.poses[docks[0], 0], ends)
    return _merge_short_legs(RouteLine(places, bait_kg, water_m2, tuple(refills[:-1])))


def _merge_short_legs(line: RouteLine) -> RouteLine:
    """A leg of a few centimetres, between a corner and a lane's end, joins the leg that it is in line with."""
    steps = np.diff(line.places)
    short = np.abs(steps) < _SHORTEST_M
    straight = np.abs(np.angle(steps[1:] / steps[:-1])) < 1e-5
    feeding = line.bait_kg > 0
    # A transit must not take on a crumb of feed.
    lost = straight & ((short[:-1] & (feeding[:-1] <= feeding[1:])) | (short[1:] & (feeding[1:] <= feeding[:-1])))
    kept = np.union1d(np.flatnonzero([True, *~lost]), line.refills).astype(int)
    bait_kg, water_m2 = (np.add.reduceat(each, kept) for each in (line.bait_kg, line.water_m2))
    return RouteLine(line.places[[*kept, -1]], bait_kg, water_m2, tuple(np.searchsorted(kept, line.refills).tolist()))


def speeds_m_s(line: RouteLine, settings: BaitingSettings, hold_m: float) -> np.ndarray:
    """Each leg's speed, which is slow enough for the feeder from some way before each heavy leg.

    No speed is worth holding for less than `hold_m`.
    """
    lengths_m = np.abs(np.diff(line.places))
    ends_m = np.cumsum(lengths_m)
    with np.errstate(divide="ignore"):
        allowed = FEEDER_SHARE * settings.max_kg_per_min / 60 * lengths_m / line.bait_kg
    rungs = np.append(np.floor(100 * settings.speed_m_s * _SPEED_STEP ** np.arange(1, 12)) / 100, 0)
    ladder = np.unique([settings.speed_m_s, *rungs.clip(settings.min_speed_m_s)])
    own = ladder[(np.searchsorted(ladder, allowed, "right") - 1).clip(0)]
    warned = np.searchsorted(ends_m, ends_m + settings.speed_m_s * (settings.delay_s + _BRAKING_S))
    speeds = np.array([own[leg : last + 1].min() for leg, last in enumerate(warned)])

    # The shortest spell that is faster than a neighbour slows down to it, until none is short.
    while True:
        firsts = np.flatnonzero(np.diff(speeds, prepend=0))
        spells = speeds[firsts]
        spells_m = np.add.reduceat(lengths_m, firsts)
        beside = np.array([np.append(0, spells[:-1]), np.append(spells[1:], 0)])
        slower = np.where(beside < spells, beside, 0).max(axis=0)
        needless = np.flatnonzero((slower > 0) & (spells_m < hold_m))
        if not needless.size:
            return speeds
        spell = needless[spells_m[needless].argmin()]
        speeds[firsts[spell] : np.append(firsts, len(speeds))[spell + 1]] = slower[spell]
