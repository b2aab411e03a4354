"""The geometry that pages and pictures share. Shapes are in metres east and north."""

import numpy as np
import shapely
from shapely.geometry.polygon import orient

from maps.export.numbers import round_up

_SCALE_BAR_SHARE = 0.12


def rings_of(shape: shapely.Geometry) -> list[list[np.ndarray]]:
    """For each polygon, its outer ring anticlockwise and then its holes clockwise."""
    parts = [orient(part) for part in shapely.get_parts(shape) if part.area]
    return [[np.asarray(ring.coords) for ring in (part.exterior, *part.interiors)] for part in parts]


def all_rings(shape: shapely.Geometry) -> list[np.ndarray]:
    """The rings of `rings_of`, in one list."""
    return [ring for part in rings_of(shape) for ring in part]


def longer_side_m(shape_m: shapely.Geometry) -> float:
    west_m, south_m, east_m, north_m = shape_m.bounds
    return float(max(east_m - west_m, north_m - south_m))


def scale_bar_m(water_m: shapely.Geometry) -> float:
    """A round length for the scale bar under this water."""
    return round_up(_SCALE_BAR_SHARE * longer_side_m(water_m))
