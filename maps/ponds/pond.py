"""A pond. Its shapes are in WGS-84 longitude and latitude."""

from dataclasses import dataclass, field
from functools import cached_property

import shapely

from maps.geo import LocalPlane


@dataclass(frozen=True)
class Pond:
    name: str
    water: shapely.Geometry
    """Islands are holes in it."""
    no_go: shapely.Geometry = field(default_factory=shapely.MultiPolygon)
    """Water that the boat must keep out of. Crabs live there too."""

    @cached_property
    def plane(self) -> LocalPlane:
        return plane_at(self.water)

    @cached_property
    def water_m(self) -> shapely.Geometry:
        return self.plane.in_metres(self.water).buffer(0)  # projecting can make rings that touched cross

    @property
    def area_m2(self) -> float:
        return float(self.water_m.area)

    @property
    def islands(self) -> int:
        return int(shapely.get_num_interior_rings(shapely.get_parts(self.water)).sum())


def plane_at(shape: shapely.Geometry) -> LocalPlane:
    west, south, east, north = shape.bounds
    return LocalPlane(round((south + north) / 2, 7), round((west + east) / 2, 7))
