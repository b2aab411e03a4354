"""Shapes in metres as SVG, whose y runs south."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import shapely

from maps.export import palette
from maps.export.shapes import all_rings, longer_side_m


def svg_lines(lines_m: Iterable[np.ndarray], digits: int = 2) -> str:
    """The path data of open lines."""
    return "".join(
        "M" + " ".join(f"{east_m:.{digits}f} {-north_m:.{digits}f}" for east_m, north_m in line_m) for line_m in lines_m
    )


def svg_path(shapes_m: Any) -> str:
    """The path data of a polygon, or of an array of them, to a decimetre."""
    return "".join(svg_lines([ring[:-1]], digits=1) + "z" for ring in all_rings(shapes_m))


def svg_view(shape_m: shapely.Geometry) -> str:
    """The `viewBox` that holds a shape."""
    west_m, south_m, east_m, north_m = shape_m.bounds
    return f"{west_m:.1f} {-north_m:.1f} {east_m - west_m:.1f} {north_m - south_m:.1f}"


def seen_still(water_m: shapely.Geometry, seen_m: dict[str, shapely.Geometry]) -> dict[str, Any]:
    """The water, and how well its bottom was seen, for the macros of `map_parts.html`."""
    return {
        "palette": palette,
        "view": svg_view(water_m),
        "hatch_m": longer_side_m(water_m) / 50,
        "water": svg_path(water_m.simplify(0.1)),
        "seen": {visibility: svg_path(shape_m.simplify(0.1)) for visibility, shape_m in seen_m.items()},
    }
