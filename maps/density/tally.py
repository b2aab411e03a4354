"""Crabs and effort summed by cell, with how far they repeat each other."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from maps.density.chance_errors import ChanceErrors
from maps.density.mesh import Mesh, mean_bank_terms
from maps.density.observations import lengths_m

_SAME_BOTTOM_M = 2.5
"""About a plain receiver's error. Passes this close may have seen the same crabs, and their places cannot tell."""
_BIN_M = 1.25


@dataclass(frozen=True)
class CellTally:
    """The crabs and the effort in each cell."""

    crabs: np.ndarray
    viewed_m2: np.ndarray
    searched_m2: np.ndarray
    chance_errors: ChanceErrors
    repeats: np.ndarray
    """How many times over each cell's bottom may have been seen in one day: at least 1."""
    near_bank: np.ndarray | None = None
    """Of the strips themselves, which a wide cell may hold at any distance from the bank."""

    @classmethod
    def of(cls, efforts: np.ndarray, cells: np.ndarray, count: int) -> "CellTally":
        """Sum rows by cell. A row's crabs go to the cell that gets its area, so that no cell has only one of them."""
        crabs, viewed_m2, searched_m2 = (
            np.bincount(cells, efforts[name], count) for name in ("crabs", "area_m2", "searched_m2")
        )
        fresh_m2 = np.bincount(cells, efforts["area_m2"] / efforts["repeats"], count)
        times_seen = np.divide(viewed_m2, fresh_m2, out=np.ones(count), where=fresh_m2 > 0)
        return cls(crabs, viewed_m2, searched_m2, ChanceErrors.of(efforts, cells, viewed_m2), times_seen)

    @classmethod
    def on(cls, mesh: Mesh, efforts: np.ndarray) -> "CellTally":
        cells, from_bank_m = mesh.locate(efforts["middle_m"])
        near_bank = mean_bank_terms(cells, from_bank_m, efforts["area_m2"], len(mesh))
        return replace(cls.of(efforts, cells, len(mesh)), near_bank=near_bank)


def by_day(efforts: np.ndarray) -> dict[int, np.ndarray]:
    """The indices of each day's rows."""
    order = np.argsort(efforts["day"], kind="stable")
    days, starts = np.unique(efforts["day"][order], return_index=True)
    return dict(zip(days.tolist(), np.split(order, starts[1:]), strict=False))


def mark_repeats(efforts: np.ndarray) -> None:
    """Fill in each row's `repeats`, a day at a time. Crabs roam, so another day's pass is fresh evidence."""
    for rows in by_day(efforts).values():
        own = efforts[rows]
        efforts["repeats"][rows] = repeats(own["middle_m"], lengths_m(own))


def repeats(middles_m: np.ndarray, lengths_m: np.ndarray) -> np.ndarray:
    """For one day's rows: the length of strip round each, over what one straight pass of one camera would put there."""
    bins, owners = np.unique(np.round(middles_m / _BIN_M) @ [1, 1j], return_inverse=True)
    tree = KDTree(np.column_stack([bins.real, bins.imag]) * _BIN_M)
    pairs = tree.sparse_distance_matrix(tree, 2.6 * _SAME_BOTTOM_M, output_type="ndarray")
    near_m = np.bincount(owners, lengths_m)[pairs["j"]] * np.exp(-0.5 * (pairs["v"] / _SAME_BOTTOM_M) ** 2)
    return np.maximum(np.bincount(pairs["i"], near_m) / (_SAME_BOTTOM_M * np.sqrt(2 * np.pi)), 1)[owners]
