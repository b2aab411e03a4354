"""What the map's page, its pictures and its KML draw."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from maps.density.density_map import DensityMap
from maps.density.observations import ends_m
from maps.export.palette import VISIBILITIES, ramp_rgb, ramp_top, visibilities

CERTAINTIES = ("good", "fair", "poor")
_CERTAINTY_FACTORS = (1.5, 2.5)
_SHADES = 40
_MOST_ROWS = 40_000
_JOINED_M = 1.5
WHOLE_TREND_SHARE = 0.8


@dataclass(frozen=True)
class MapDrawing:
    """The shapes and colours that show a map. Shapes are in the map's metres."""

    density_map: DensityMap
    shared_top_per_m2: float | None = None
    """The dark end of a ramp that other maps have too."""

    @classmethod
    def on_one_scale(cls, density_maps: Sequence[DensityMap]) -> list["MapDrawing"]:
        tops_per_m2 = [cls(each).top_per_m2 for each in density_maps if each.crabs_seen]
        return [cls(each, max(tops_per_m2, default=None)) for each in density_maps]

    @cached_property
    def top_per_m2(self) -> float:
        cells = self.density_map.cells
        return self.shared_top_per_m2 or ramp_top(cells.density_per_m2[cells.surveyed])

    @cached_property
    def colours(self) -> list[str | None]:
        """Each cell's colour. The ramp has no visible steps, which would draw borders where there are none."""
        shades_rgb = ramp_rgb(np.arange(_SHADES + 1), _SHADES).round().astype(int)
        shades = ["#" + bytes(rgb).hex() for rgb in shades_rgb.tolist()]
        shares = (self.density_map.cells.density_per_m2 / self.top_per_m2).tolist()
        return [None if math.isnan(share) else shades[round(min(share, 1) * _SHADES)] for share in shares]

    @property
    def certainties(self) -> list[str]:
        """One of `CERTAINTIES` for each cell, by the factor from the middle of a cell's range to its ends."""
        cells = self.density_map.cells
        factors = np.sqrt(cells.high_per_m2 / np.maximum(cells.low_per_m2, 1e-12))
        return [CERTAINTIES[index] for index in np.searchsorted(_CERTAINTY_FACTORS, factors)]

    @cached_property
    def seen_m(self) -> dict[str, shapely.Geometry]:
        """The water of each of `VISIBILITIES` that the map has."""
        classes = visibilities(self.density_map.cells.seen_share)
        return {each: self.union_m(classes == each) for each in VISIBILITIES if each in classes}

    @cached_property
    def water_m(self) -> shapely.Geometry:
        """The pond's water or, with no pond, the squares and a margin round them."""
        if pond := self.density_map.pond:
            return pond.water_m
        cells = self.density_map.cells
        return shapely.box(*shapely.total_bounds(cells.shapes_m)).buffer(cells.cell_m, join_style="mitre")

    @property
    def no_go_m(self) -> shapely.Geometry:
        pond = self.density_map.pond
        return pond.plane.in_metres(pond.no_go) if pond else shapely.MultiPolygon()

    def union_m(self, cells: np.ndarray) -> shapely.Geometry:
        return shapely.union_all(self.density_map.cells.shapes_m[cells], grid_size=0.01)

    @property
    def thinned(self) -> bool:
        return len(self.density_map.observations.efforts) > _MOST_ROWS

    @property
    def track_m(self) -> list[np.ndarray]:
        """The strips that gave effort, as lines."""
        efforts = self.density_map.observations.efforts[-_MOST_ROWS:]
        starts_m, stops_m = ends_m(efforts, self.density_map.plane)
        apart_m = np.hypot(*(starts_m[1:] - stops_m[:-1]).T)
        new_reel = np.diff(efforts["reel"]) != 0
        breaks = np.flatnonzero((apart_m > _JOINED_M) | new_reel) + 1
        runs = zip(np.split(starts_m, breaks), np.split(stops_m, breaks), strict=True)
        lines = [
            shapely.LineString(np.vstack([starts[:1], (starts + ends) / 2, ends[-1:]]))
            for starts, ends in runs
            if len(ends)
        ]
        return [shapely.get_coordinates(line.simplify(0.2)) for line in lines]
