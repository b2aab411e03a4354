"""Shapes."""

import numpy as np
import shapely
from shapely.geometry.polygon import orient


def rings_of(shape: shapely.Geometry) -> list[list[np.ndarray]]:
    """For each polygon, its outer ring anticlockwise and then its holes clockwise."""
    parts = [orient(part) for part in shapely.get_parts(shape) if part.area]
    return [[np.asarray(ring.coords) for ring in (part.exterior, *part.interiors)] for part in parts]
