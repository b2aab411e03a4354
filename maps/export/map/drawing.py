"""What the page, the pictures and KML draw. Each set of colours varies in lightness, for any colour vision."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from maps.density.density_map import DensityMap
from maps.density.observations import ends_m

RAMP = ("#fff7d1", "#fee391", "#fdb54a", "#ec7014", "#b5430a", "#662506")
COLOURS = {
    "good": "#1b5e9e",
    "fair": "#8dbbdf",
    "poor": "#e4eef7",
    "seen_well": "#b5e3a8",
    "seen_partly": "#55a868",
    "seen_poorly": "#7d5c24",
    "seen_hardly": "#33240c",
    "more": "#c2540a",
    "fewer": "#1b3f8f",
    "same": "#e9e9e6",
    "ink": "#1c2328",
    "hot": "#000000",
    "track": "#33505f",
    "gaps": "#c5108c",
    "no_go": "#0072b2",
    "hatch": "#97a3ab",
}
CERTAINTIES = ("good", "fair", "poor")
_CERTAINTY_FACTORS = (1.5, 2.5)
VISIBILITIES = ("seen_well", "seen_partly", "seen_poorly", "seen_hardly")
_LEAST_SEEN_SHARES = (0.7, 0.4, 0.1)
_SHADES = 40
_MOST_ROWS = 40_000
_JOINED_M = 1.5
WHOLE_TREND_SHARE = 0.8


def round_up(value: float, steps: tuple[float, ...] = (1, 2, 5)) -> float:
    power = 10.0 ** math.floor(math.log10(value))
    return next(step * power for step in (*steps, 10) if step * power >= value)


def visibilities(seen_shares: np.ndarray) -> np.ndarray:
    """One of `VISIBILITIES` for each share, or None where it is unknown."""
    steps = (seen_shares.round(3)[:, None] < _LEAST_SEEN_SHARES).sum(axis=1)
    return np.asarray(np.array([*VISIBILITIES, None])[np.where(np.isnan(seen_shares), -1, steps)])


@dataclass(frozen=True)
class MapDrawing:
    """Shapes are in the map's metres."""

    density_map: DensityMap

    @cached_property
    def top_per_m2(self) -> float:
        """At least twice the mean, so that an even pond looks even."""
        densities = self.density_map.cells.density_per_m2[self.density_map.cells.surveyed]
        top = max(2 * densities.mean(), np.quantile(densities, 0.99)) if densities.any() else 1
        return round_up(top, (1, 1.5, 2, 3, 4, 6, 8))

    @cached_property
    def colours(self) -> list[str | None]:
        """Of each cell. The ramp has no visible steps, which would draw borders where there are none."""
        stops = np.array([list(bytes.fromhex(colour[1:])) for colour in RAMP])
        mixed = [np.interp(np.arange(_SHADES + 1), np.linspace(0, _SHADES, len(RAMP)), channel) for channel in stops.T]
        shades = ["#" + bytes(rgb).hex() for rgb in np.transpose(mixed).round().astype(int).tolist()]
        shares = (self.density_map.cells.density_per_m2 / self.top_per_m2).tolist()
        return [None if math.isnan(share) else shades[round(min(share, 1) * _SHADES)] for share in shares]

    @property
    def certainties(self) -> list[str]:
        """By the factor from the middle of a cell's range to its ends."""
        cells = self.density_map.cells
        factors = np.sqrt(cells.high_per_m2 / np.maximum(cells.low_per_m2, 1e-12))
        return [CERTAINTIES[index] for index in np.searchsorted(_CERTAINTY_FACTORS, factors)]

    @cached_property
    def seen_m(self) -> dict[str, shapely.Geometry]:
        """The water of each of `VISIBILITIES` that the map has."""
        steps = visibilities(self.density_map.cells.seen_share)
        return {word: self.united_m(steps == word) for word in VISIBILITIES if word in steps}

    @cached_property
    def water_m(self) -> shapely.Geometry:
        """With no pond, a margin round the squares."""
        if pond := self.density_map.pond:
            return pond.water_m
        cells = self.density_map.cells
        return shapely.box(*shapely.total_bounds(cells.shapes_m)).buffer(cells.cell_m, join_style="mitre")

    @property
    def no_go_m(self) -> shapely.Geometry:
        pond = self.density_map.pond
        return pond.plane.in_metres(pond.no_go) if pond else shapely.MultiPolygon()

    def united_m(self, cells: np.ndarray) -> shapely.Geometry:
        return shapely.union_all(self.density_map.cells.shapes_m[cells], grid_size=0.01)

    @property
    def thinned(self) -> bool:
        return len(self.density_map.observations.efforts) > _MOST_ROWS

    @property
    def track_m(self) -> list[np.ndarray]:
        """The strips that gave effort, as lines."""
        efforts = self.density_map.observations.efforts[-_MOST_ROWS:]
        starts_m, stops_m = ends_m(efforts, self.density_map.plane)
        breaks = (
            np.flatnonzero((np.hypot(*(starts_m[1:] - stops_m[:-1]).T) > _JOINED_M) | (np.diff(efforts["reel"]) != 0))
            + 1
        )
        runs = zip(np.split(starts_m, breaks), np.split(stops_m, breaks), strict=True)
        lines = [
            shapely.LineString(np.vstack([starts[:1], (starts + ends) / 2, ends[-1:]]))
            for starts, ends in runs
            if len(ends)
        ]
        return [shapely.get_coordinates(line.simplify(0.2)) for line in lines]
