"""Where a boat might feed: laps along the banks, and straight lanes across the water inside them."""

import math

import numpy as np
import shapely

from maps.baiting.dubins import places_of, rows

_TURN_COST_M = 15.0
_DIRECTIONS = 8
_SLIVER_SHARE = 0.02


def lap_poses(water_m: shapely.Geometry, step_m: float, radius_m: float) -> list[np.ndarray]:
    """Poses round each ring of this shape, about `step_m` apart, and far enough from each corner to take it."""
    laps = []
    for ring in shapely.get_rings(shapely.get_parts(water_m)):
        corners = places_of(shapely.remove_repeated_points(ring))
        sides = np.diff(corners)
        turns_rad = np.abs(np.angle(sides / np.roll(sides, 1)))
        clear_m = np.maximum(1.01 * radius_m * np.tan(turns_rad / 2), step_m / 2)
        poses = []
        for corner, side, first_m, last_m in zip(corners[:-1], sides, clear_m, np.roll(clear_m, -1), strict=True):
            room_m = abs(side) - first_m - last_m
            if room_m > step_m / 2:
                along_m = np.linspace(first_m, first_m + room_m, round(room_m / step_m) + 1)
            else:
                along_m = np.array([abs(side) * first_m / (first_m + last_m)])
            poses += [(corner + side / abs(side) * each_m, side / abs(side)) for each_m in along_m]
        laps.append(np.array(poses))
    return laps


def lane_poses(inner_m: shapely.Geometry, width_m: float, step_m: float) -> list[np.ndarray]:
    """Lanes whose strips cover this shape. Each of its parts has the direction that is quickest to drive."""
    lanes = []
    for part in shapely.get_parts(inner_m):
        if part.area < _SLIVER_SHARE * width_m**2:
            continue
        tried = [_lanes_along(part, heading, width_m) for heading in _headings(part)]
        for start, end in min(tried, key=lambda ends: sum(abs(b - a) + _TURN_COST_M for a, b in ends)):
            places = np.linspace(start, end, max(round(abs(end - start) / step_m), 1) + 1)
            lanes.append(np.column_stack([places, np.full(len(places), (end - start) / abs(end - start))]))
    return lanes


def _headings(part: shapely.Polygon) -> np.ndarray:
    """The headings of its longest sides, and of the smallest rectangle round it."""
    sides = np.diff(places_of(part.exterior))
    boxed = np.diff(places_of(shapely.oriented_envelope(part)))[:2]
    sides = np.concatenate([sides[np.argsort(-np.abs(sides))[:_DIRECTIONS]], boxed])
    sides = sides[np.abs(sides) > 0]
    return np.asarray(sides / np.abs(sides))


def _lanes_along(part: shapely.Polygon, heading: complex, width_m: float) -> list[tuple[complex, complex]]:
    turned = shapely.transform(part, lambda points: rows(points @ [1, 1j] / heading)).buffer(0)
    west_m, south_m, east_m, north_m = turned.bounds
    count = max(math.ceil((north_m - south_m) / width_m - _SLIVER_SHARE), 1)
    edges_m = np.linspace(south_m, north_m, count + 1)
    strips = shapely.intersection(shapely.box(west_m, edges_m[:-1], east_m, edges_m[1:]), turned)
    lanes = []
    for strip, middle_m in zip(strips, (edges_m[:-1] + edges_m[1:]) / 2, strict=True):
        spans_m: list[list[float]] = []
        kept = [each for each in shapely.get_parts(strip) if each.area > _SLIVER_SHARE * width_m * each.length / 2]
        for low_m, high_m in sorted(each.bounds[::2] for each in kept):
            if spans_m and low_m <= spans_m[-1][1]:
                spans_m[-1][1] = max(high_m, spans_m[-1][1])
            else:
                spans_m.append([low_m, high_m])
        for low_m, high_m in spans_m:
            # At a slanting bank the spread reaches the strip's tip, and stopping short leaves room to turn.
            middle = strip.intersection(shapely.LineString([(low_m, middle_m), (high_m, middle_m)]))
            if middle.length:
                low_m = min(middle.bounds[0], low_m + width_m / 2)
                high_m = max(middle.bounds[2], high_m - width_m / 2)
            lanes.append(((low_m + 1j * middle_m) * heading, (high_m + 1j * middle_m) * heading))
    return lanes
