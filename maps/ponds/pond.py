"""A pond. Its shapes are in WGS-84 longitude and latitude."""

from dataclasses import dataclass, field
from functools import cached_property

import shapely

from maps.geo import LocalPlane
from maps.ponds.thinning import thinned


@dataclass(frozen=True)
class Pond:
    """A named pond: its water, and the no-go zones in it."""

    name: str
    water: shapely.Geometry
    """Islands are holes in it."""
    no_go: shapely.Geometry = field(default_factory=shapely.MultiPolygon)
    """Water that the boat must keep out of. Crabs live there too."""

    def __post_init__(self) -> None:
        # Here, so that it also serves the ponds that a store or a plan already holds.
        object.__setattr__(self, "water", thinned(self.water))
        object.__setattr__(self, "no_go", thinned(self.no_go))

    @cached_property
    def plane(self) -> LocalPlane:
        return plane_at(self.water)

    @cached_property
    def water_m(self) -> shapely.Geometry:
        return self.plane.in_metres(self.water).buffer(0)  # projecting can make rings that touched cross

    @cached_property
    def open_water(self) -> shapely.Geometry:
        """Where the boat may go."""
        return self.water.buffer(0).difference(self.no_go.buffer(0))

    @cached_property
    def open_water_m(self) -> shapely.Geometry:
        return self.water_m.difference(self.plane.in_metres(self.no_go).buffer(0))

    @property
    def area_m2(self) -> float:
        return float(self.water_m.area)

    @property
    def islands(self) -> int:
        return int(shapely.get_num_interior_rings(shapely.get_parts(self.water)).sum())


def same_water(a: shapely.Geometry, b: shapely.Geometry) -> bool:
    """Whether two outlines are of one pond, whatever it is called."""
    a = a.buffer(0)
    b = b.buffer(0)
    return bool(a.intersection(b).area > 0.5 * min(a.area, b.area))


def plane_at(shape: shapely.Geometry) -> LocalPlane:
    """A local plane with its origin in the middle of a shape's bounds."""
    west, south, east, north = shape.bounds
    return LocalPlane(round((south + north) / 2, 7), round((west + east) / 2, 7))
