"""Between WGS-84 degrees and metres."""

from typing import Any, TypeVar

import numpy as np
import shapely
from pyproj import Proj

MU_M2 = 10_000 / 15
DEGREE_M = 111_200
"""Of latitude, roughly."""
_Numbers = TypeVar("_Numbers", float, np.ndarray)


class LocalPlane:
    """A flat plane of metres east and north of a point.

    Within 9 km of that point, distances are right to one part in a million.
    """

    def __init__(self, lat: float, lon: float) -> None:
        self._projection = Proj(proj="tmerc", lat_0=lat, lon_0=lon, datum="WGS84")

    @property
    def wkt(self) -> str:
        return self._projection.crs.to_wkt()

    def east_north_m(self, lat: _Numbers, lon: _Numbers) -> tuple[_Numbers, _Numbers]:
        return self._projection(lon, lat)

    def lat_lon(self, east_m: _Numbers, north_m: _Numbers) -> tuple[_Numbers, _Numbers]:
        lon, lat = self._projection(east_m, north_m, inverse=True)
        return lat, lon

    def in_metres(self, shapes: Any) -> Any:
        """Shapely geometries in longitude and latitude, moved onto this plane."""
        return shapely.transform(shapes, lambda points: np.column_stack(self.east_north_m(*points.T[::-1])))

    def in_degrees(self, shapes_m: Any) -> Any:
        return shapely.transform(shapes_m, lambda points_m: np.column_stack(self.lat_lon(*points_m.T)[::-1]))
