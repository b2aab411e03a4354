"""Density is sightings over effort. Every exporter takes the same `DensityMap`."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from crabcore.errors import CrabmapError
from crabcore.times import iso_utc
from maps.density.grid import Grid, grid_of
from maps.store.database import reading
from maps.store.read import Observations, read_observations

DEFAULT_CELL_M = 5.0
MU_M2 = 10_000 / 15


@dataclass(frozen=True)
class DensityMap:
    observations: Observations
    cell_m: float = DEFAULT_CELL_M

    def __post_init__(self) -> None:
        if not 2 <= self.cell_m <= 1000:
            raise CrabmapError(f"the cell size must be from 2 to 1000 m, not {self.cell_m:g}")

    @property
    def sightings(self) -> np.ndarray:
        return self.observations.sightings

    @property
    def crabs_seen(self) -> int:
        return len(self.sightings)

    @property
    def area_viewed_m2(self) -> float:
        return float(self.observations.efforts["area_m2"].sum())

    @property
    def density_per_m2(self) -> float | None:
        """None with no effort: nothing seen is not the same as no crabs."""
        return self.crabs_seen / self.area_viewed_m2 if self.area_viewed_m2 else None

    @cached_property
    def grid(self) -> Grid:
        return grid_of(self.observations.efforts, self.cell_m)

    def summary(self) -> dict[str, Any]:
        efforts, density = self.observations.efforts, self.density_per_m2
        return {
            "crabs_seen": self.crabs_seen,
            "area_viewed_m2": round(self.area_viewed_m2, 4),
            "density_per_m2": None if density is None else round(density, 6),
            "surveys": len(set(efforts["survey_id"])),
            "start_utc": iso_utc(efforts["start_s"].min()) if len(efforts) else None,
            "end_utc": iso_utc(efforts["end_s"].max()) if len(efforts) else None,
            "gaps_s": {cause: round(seconds, 1) for cause, seconds in sorted(self.observations.gaps_s.items())},
        }


def read_map(db: Path, cell_m: float = DEFAULT_CELL_M) -> DensityMap:
    with reading(db) as connection:
        return DensityMap(read_observations(connection), cell_m)
