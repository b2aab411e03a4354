"""Shapes as SVG."""

from typing import Any

import shapely

from maps.export.shapes import rings_of


def svg_path(shapes_m: Any) -> str:
    rings = [ring for part in rings_of(shapes_m) for ring in part]
    return "".join("M" + " ".join(f"{x:.1f} {-y:.1f}" for x, y in ring[:-1]) + "z" for ring in rings)


def svg_view(shape_m: shapely.Geometry) -> str:
    west_m, south_m, east_m, north_m = shape_m.bounds
    return f"{west_m:.1f} {-north_m:.1f} {east_m - west_m:.1f} {north_m - south_m:.1f}"
