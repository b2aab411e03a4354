"""Thinning an outline of very many points, since the cost of buffering a ragged one grows with their square."""

import numpy as np
import shapely

from maps.geo import DEGREE_M

_ORDINARY_POINTS = 2000
_SMALL_RING_POINTS = 20
_TOLERANCES_M = (0.1, 0.2, 0.4)


def thinned(shape: shapely.Geometry) -> shapely.Geometry:
    """Polygons in degrees, with fewer points and the same area. An ordinary shape comes back as it is."""
    count = shapely.get_num_coordinates(shape)
    if count <= _ORDINARY_POINTS:
        return shape
    for tolerance_m in _TOLERANCES_M:
        parts = [_thinned_polygon(part, tolerance_m) for part in shapely.get_parts(shape)]
        left = shapely.get_num_coordinates(parts).sum()
        if left <= _ORDINARY_POINTS / 2:
            break
    if left > count / 2:  # the detail is real, and thinning it again at each reading would wear it away
        return shape
    result = shapely.MultiPolygon(parts)
    if not result.is_valid:
        result = shapely.MultiPolygon(list(shapely.get_parts(result.buffer(0))))
    return result.geoms[0] if shape.geom_type == "Polygon" and len(result.geoms) == 1 else result


def _thinned_polygon(polygon: shapely.Polygon, tolerance_m: float) -> shapely.Polygon:
    outer, *holes = (_thinned_ring(shapely.get_coordinates(ring), tolerance_m) for ring in shapely.get_rings(polygon))
    return shapely.Polygon(outer, holes)


def _thinned_ring(lon_lat: np.ndarray, tolerance_m: float) -> np.ndarray:
    """Douglas-Peucker, with each chord bent at its middle to give back the area that it cut off."""
    if len(lon_lat) <= _SMALL_RING_POINTS:
        return lon_lat
    scale_m = DEGREE_M * np.array([np.cos(np.radians(lon_lat[0, 1])), 1])
    points_m = (lon_lat - lon_lat[0]) * scale_m
    numbered = shapely.linestrings(np.column_stack([points_m, np.arange(len(points_m))]))
    simple = numbered.simplify(tolerance_m, preserve_topology=False)
    kept = shapely.get_coordinates(simple, include_z=True)[:, 2].astype(int)
    if len(kept) < 4:
        return lon_lat
    corners_m = points_m[kept]
    cut_m2 = np.add.reduceat(_swept_m2(points_m), kept[:-1]) - _swept_m2(corners_m)
    chords_m = np.diff(corners_m, axis=0)
    bends = 2 * cut_m2 / np.maximum((chords_m**2).sum(axis=1), tolerance_m**2)
    middles_m = corners_m[:-1] + chords_m / 2 + bends[:, None] * chords_m[:, ::-1] * [1, -1]
    return np.stack([lon_lat[kept[:-1]], lon_lat[0] + middles_m / scale_m], axis=1).reshape(-1, 2)


def _swept_m2(points_m: np.ndarray) -> np.ndarray:
    """The signed area between each step and the origin."""
    east_m, north_m = points_m.T
    return np.asarray(east_m[:-1] * north_m[1:] - east_m[1:] * north_m[:-1]) / 2
