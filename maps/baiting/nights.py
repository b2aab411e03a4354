"""A pond's recent survey nights, summed on one coarse mesh, with the feed that fell before each."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from maps.density.estimate import LEAST_VIEWED_M2, REACH_M
from maps.density.mesh import Mesh, mean_bank_terms, usual_cell_m
from maps.density.tally import by_day
from maps.ponds.pond import Pond

MAX_NIGHTS = 12
FEED_DTYPE = np.dtype([("time_s", "f8"), ("place_m", "f4", 2), ("kg", "f4")])
"""Feed that fell at one place."""
LURES_FOR_S = 36 * 3600
"""Feed that fell this long before a survey may have drawn the crabs that it saw."""
_CELLS = 600
_LEAST_CELL_M = 2.5
_FEED_BLUR_M = 3.0
"""Enough to even out the ripple that lanes leave on a grid."""


def forecast_mesh(pond: Pond) -> Mesh:
    """Feed falls in strips that are metres wide, so these cells can be coarser than a map's."""
    coarse_m = min(math.sqrt(pond.area_m2 / _CELLS), 0.8 * REACH_M)
    return Mesh(pond.water_m, max(usual_cell_m(pond.water_m), coarse_m, _LEAST_CELL_M))


def blurred(mesh: Mesh, values: np.ndarray, deviation_m: float) -> np.ndarray:
    """Values by cell, on the last axis, after a Gaussian blur that spreads only through water."""
    variance = (deviation_m / mesh.cell_m) ** 2
    steps = math.ceil(variance / 0.4)
    flows = variance / (2 * steps) * mesh.links
    step = flows + sparse.diags(1 - flows @ np.ones(len(mesh)))
    columns = values.T
    for _ in range(steps):
        columns = step @ columns
    return np.asarray(columns.T)


@dataclass(frozen=True)
class NightTallies:
    """The crabs, effort and earlier feed of some survey nights: a row for each night, and a column for each cell."""

    mesh: Mesh
    days: np.ndarray
    """In order."""
    every_day: list[int]
    """The same, with the days that were joined to the first."""
    crabs: np.ndarray
    viewed_m2: np.ndarray
    """Both are cut down where the boat lingered, and may have seen the same crabs again."""
    fed: np.ndarray
    """How far the feed of the day before was above the pond's mean, in usual means. 0 if none is known."""
    surveyed: np.ndarray
    near_bank: np.ndarray
    """These two are of all the nights together. The second is of the strips in each cell."""

    @classmethod
    def of(cls, mesh: Mesh, efforts: np.ndarray, feed: np.ndarray) -> "NightTallies | None":
        """Sum effort rows whose repeats are marked, or return None if no night surveyed anything.

        Nights before the last `MAX_NIGHTS` join the first of those.
        """
        cells, from_bank_m = mesh.locate(efforts["middle_m"])
        nights = by_day(efforts)
        surveyed = np.zeros((len(nights), len(mesh)), bool)
        crabs, viewed_m2, fed_kg = np.zeros((3, len(nights), len(mesh)))
        feed_cells = mesh.locate(feed["place_m"])[0]
        for night, rows in enumerate(nights.values()):
            # Two cameras side by side repeat each other everywhere or nowhere, which the fit can tell by itself.
            repeats = efforts["repeats"][rows]
            weights = np.minimum(np.median(repeats) / repeats, 1)
            crabs[night] = np.bincount(cells[rows], weights * efforts["crabs"][rows], len(mesh))
            viewed_m2[night] = np.bincount(cells[rows], weights * efforts["area_m2"][rows], len(mesh))
            surveyed[night] = _surveyed(mesh, np.bincount(cells[rows], efforts["area_m2"][rows], len(mesh)))
            before_s = efforts["start_s"][rows].min() - feed["time_s"]
            lures = (before_s > 0) & (before_s < LURES_FOR_S)
            fed_kg[night] = np.bincount(feed_cells[lures], feed["kg"][lures], len(mesh))

        kept = surveyed.any(axis=1)
        days = np.array(list(nights))[kept]
        if not len(days):
            return None
        firsts = np.append(0, np.arange(1, len(days))[1 - MAX_NIGHTS :])
        lasts = np.append(firsts[1:], len(days)) - 1
        return cls(
            mesh=mesh,
            days=days[lasts],
            every_day=days.tolist(),
            crabs=np.add.reduceat(crabs[kept], firsts),
            viewed_m2=np.add.reduceat(viewed_m2[kept], firsts),
            surveyed=np.asarray(surveyed.any(axis=0)),
            fed=_above_mean(mesh, fed_kg[kept][lasts]),
            near_bank=mean_bank_terms(cells, from_bank_m, efforts["area_m2"], len(mesh)),
        )


def _surveyed(mesh: Mesh, viewed_m2: np.ndarray) -> np.ndarray:
    """By the same rule as a map."""
    near_m2 = viewed_m2 + (mesh.links > 0) @ viewed_m2
    return mesh.within_reach((viewed_m2 > 0) & (near_m2 >= LEAST_VIEWED_M2), REACH_M)


def _above_mean(mesh: Mesh, fed_kg: np.ndarray) -> np.ndarray:
    """A feeding that was given up after a few metres draws few crabs, so each is set against a usual one."""
    means_kg_m2 = fed_kg.sum(axis=1, keepdims=True) / mesh.areas_m2.sum()
    if not means_kg_m2.any():
        return fed_kg
    kg_m2 = blurred(mesh, fed_kg, _FEED_BLUR_M) / blurred(mesh, mesh.areas_m2, _FEED_BLUR_M)
    return np.asarray((kg_m2 - means_kg_m2) / np.maximum(means_kg_m2, np.median(means_kg_m2[means_kg_m2 > 0])))
