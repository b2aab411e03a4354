"""Between WGS-84 degrees and metres."""

from typing import TypeVar

import numpy as np
from pyproj import Proj

_Numbers = TypeVar("_Numbers", float, np.ndarray)


class LocalPlane:
    """Metres east and north of a point. Within 9 km of it, distances are right to one part in a million."""

    def __init__(self, lat: float, lon: float) -> None:
        self._projection = Proj(proj="tmerc", lat_0=lat, lon_0=lon, ellps="WGS84")

    def east_north_m(self, lat: _Numbers, lon: _Numbers) -> tuple[_Numbers, _Numbers]:
        return self._projection(lon, lat)

    def lat_lon(self, east_m: _Numbers, north_m: _Numbers) -> tuple[_Numbers, _Numbers]:
        lon, lat = self._projection(east_m, north_m, inverse=True)
        return lat, lon
