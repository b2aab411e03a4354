"""From a ring of points to a sound polygon, or a message that says what is wrong with it."""

import math
import re

import numpy as np
import shapely

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from maps.geo import DEGREE_M, MU_M2
from maps.ponds.pond import plane_at

MAX_POINTS = 50_000
MAX_TOTAL_POINTS = 4 * MAX_POINTS
MAX_AREA_M2 = 1_000_000
MAX_SPAN_M = 3000
_LAP_DETAIL_M = 0.3
_LAP_SLACK_M = 4.0
_LEAST_RECORDED_POINTS = 25
_MOST_RECORDED_STEP_M = 15


def has_position(lon_lat: np.ndarray) -> np.ndarray:
    """Which points are real. With no fix, a receiver writes nothing or zeros."""
    return np.asarray(np.isfinite(lon_lat).all(axis=1) & lon_lat.any(axis=1))


def is_recorded(lon_lat: np.ndarray) -> bool:
    """Whether the points are as many and as close together as a moving receiver's."""
    if len(lon_lat) < _LEAST_RECORDED_POINTS:
        return False
    steps_m = np.hypot(*np.diff(lon_lat, axis=0).T) * DEGREE_M
    return bool(np.quantile(steps_m, 0.9) <= _MOST_RECORDED_STEP_M)


def check_total(count: int) -> None:
    """Refuse a file with too many points in all."""
    if count > MAX_TOTAL_POINTS:
        message = tr("it has more than the limit of {limit:,} points in all its outlines", limit=MAX_TOTAL_POINTS)
        raise CrabmapError(Code.BOUNDARY_INVALID, message)


def check_degrees(lon_lat: np.ndarray) -> None:
    """Refuse a point that is no place on earth, whichever of its numbers is the latitude."""
    if not (np.abs(lon_lat).max() <= 180 and np.abs(lon_lat).min() <= 90):
        message = tr("its numbers are not degrees; if they are metres, save it in WGS-84, or with its .prj file")
        raise CrabmapError(Code.BOUNDARY_INVALID, message)


def check_points(lon_lat: np.ndarray) -> None:
    """Refuse points that cannot be a pond, by checks that need no geometry."""
    if len(lon_lat) > MAX_POINTS:
        message = tr("it has {count:,} points, and the limit is {limit:,}", count=len(lon_lat), limit=MAX_POINTS)
        raise CrabmapError(Code.BOUNDARY_INVALID, message)
    if len(np.unique(lon_lat, axis=0)) < 3:
        raise CrabmapError(Code.BOUNDARY_INVALID, tr("it has fewer than three corners"))
    if len(missing := np.flatnonzero(np.isnan(lon_lat).any(axis=1) | ~lon_lat.any(axis=1))):
        message = tr("its corner {number} has no position; correct it or take it out", number=missing[0] + 1)
        raise CrabmapError(Code.BOUNDARY_INVALID, message)
    check_degrees(np.abs(lon_lat).max(axis=0))
    lat = np.abs(lon_lat[:, 1]).max()
    if lat > 90:
        message = tr("its latitude and longitude are swapped: {lat:.4f} cannot be a latitude", lat=lat)
        raise CrabmapError(Code.BOUNDARY_SWAPPED, message)
    span_m = (np.ptp(lon_lat, axis=0) * [np.cos(np.radians(lat)), 1]).max() * DEGREE_M
    if span_m > MAX_SPAN_M:
        lon, lat = lon_lat[np.abs(lon_lat - np.median(lon_lat, axis=0)).max(axis=1).argmax()]
        message = tr(
            "it is {span_km:,.1f} km across, and the limit is {limit} km; is the corner at {lat:.6f}, {lon:.6f} "
            "mistyped?",
            span_km=span_m / 1000,
            limit=MAX_SPAN_M // 1000,
            lat=lat,
            lon=lon,
        )
        raise CrabmapError(Code.BOUNDARY_INVALID, message)


def check_area(area_m2: float) -> None:
    if area_m2 > MAX_AREA_M2:
        message = tr(
            "it covers {mu:,.0f} mu, and the limit is {limit:,.0f} mu (1 km2)",
            mu=area_m2 / MU_M2,
            limit=MAX_AREA_M2 / MU_M2,
        )
        raise CrabmapError(Code.BOUNDARY_INVALID, message)
    if area_m2 < 10:
        raise CrabmapError(Code.BOUNDARY_INVALID, tr("it holds only {area_m2:.1f} m2 of water", area_m2=area_m2))


def polygon_from_corners(lon_lat: np.ndarray) -> shapely.Polygon:
    polygon = shapely.Polygon(lon_lat)
    if polygon.is_valid:
        return polygon
    if place := re.search(r"\[(\S+) (\S+)]", shapely.is_valid_reason(polygon)):
        message = tr(
            "its outline crosses itself near {lat:.6f}, {lon:.6f}; list the corners in order round the pond",
            lat=float(place[2]),
            lon=float(place[1]),
        )
    else:
        message = tr("its outline crosses itself; list the corners in order round the pond")
    raise CrabmapError(Code.BOUNDARY_CROSSED, message)


def polygon_from_lap(lon_lat: np.ndarray, bank_m: float) -> shapely.Polygon:
    """The loop that a track closes, without the drive to it, its overlap and the receiver's jitter."""
    track = shapely.LineString(lon_lat)
    plane = plane_at(track)
    track_m = plane.in_metres(track).simplify(_LAP_DETAIL_M)
    start_m = track_m.coords[0]
    end_m = track_m.coords[-1]
    closed_m = shapely.node(shapely.LineString([*track_m.coords, start_m]))
    faces_m = shapely.get_parts(shapely.polygonize(shapely.get_parts(closed_m)))
    if not len(faces_m):
        raise CrabmapError(Code.BOUNDARY_NOT_A_LAP, tr("the track is a line, and not a lap"))
    loop_m = shapely.Polygon(max(faces_m, key=lambda face: face.area).exterior)
    if loop_m.area < 0.8 * shapely.area(faces_m).sum() or _share_near(track_m, loop_m.exterior) < 0.7:
        message = tr("the track crosses itself or runs in lanes, so it is not one lap of the bank")
        raise CrabmapError(Code.BOUNDARY_NOT_A_LAP, message)
    if _share_near(loop_m.exterior, track_m) < 0.9:
        message = tr("the track ends {away_m:.0f} m from its start; finish the lap", away_m=math.dist(end_m, start_m))
        raise CrabmapError(Code.BOUNDARY_NOT_A_LAP, message)
    # Drawing it in and out again shaves off the spurs that a stop leaves.
    smooth_m = loop_m.buffer(-0.5, join_style="mitre").buffer(0.5 + bank_m, join_style="mitre")
    return plane.in_degrees(max(shapely.get_parts(smooth_m), key=lambda part: part.area, default=loop_m))


def _share_near(line_m: shapely.Geometry, other_m: shapely.Geometry) -> float:
    points_m = shapely.line_interpolate_point(line_m, np.linspace(0, 1, 400), normalized=True)
    return float((shapely.distance(points_m, other_m) <= _LAP_SLACK_M).mean())
