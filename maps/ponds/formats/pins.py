"""A file's pins, which are the corners of one outline or of several."""

import numpy as np
import shapely

from maps.ponds.datums import Datum
from maps.ponds.formats.grouping import Corner, by_names
from maps.ponds.formats.outline import Outline
from maps.ponds.names import Role, names_landmark, role_of
from maps.ponds.rings import has_position


def by_kind(outlines: list[Outline]) -> list[Outline]:
    """The polygons, then the lines and tracks, and then the outlines that the pins are corners of."""
    drawn = [each for kinds in (["polygon"], ["line", "track"]) for each in outlines if each.kind in kinds]
    pins = [each for each in outlines if each.kind == "point"]
    if len(pins) < (3 if drawn else 1):
        return drawn
    pins = _corner_pins(pins)
    corners = [
        Corner(index, tuple(pin.rings[0][0]), [("", pin.group), ("", pin.name)], []) for index, pin in enumerate(pins)
    ]
    groups = by_names(corners) or [("", corners)]
    return drawn + [_joined(name, [pins[corner.line] for corner in members]) for name, members in groups]


def _corner_pins(pins: list[Outline]) -> list[Outline]:
    """Without the odd pin that marks a landmark, or that bears the pond's name in its middle."""
    landmarks = [pin for pin in pins if names_landmark(pin.name)]
    points = np.vstack([pin.rings[0] for pin in pins])
    hull = shapely.multipoints(points[has_position(points)]).convex_hull
    titles = [pin for pin in pins if role_of(pin.name) is Role.POND and _is_well_inside(pin, hull)]
    if sum(role_of(pin.name) is Role.POND for pin in pins) > len(titles):  # the corners bear such names too
        titles = []
    odd = {id(pin) for some in (landmarks, titles) if len(some) < len(pins) / 3 for pin in some}
    return [pin for pin in pins if id(pin) not in odd]


def _is_well_inside(pin: Outline, hull: shapely.Geometry) -> bool:
    point = shapely.Point(pin.rings[0][0])
    return bool(hull.contains(point) and hull.boundary.distance(point) > 0.1 * hull.area**0.5)


def _joined(name: str, pins: list[Outline]) -> Outline:
    datums = {pin.datum for pin in pins} - {None} or {None}
    datum = datums.pop() if len(datums) == 1 else Datum.MIXED
    return Outline(name, [np.vstack([pin.rings[0] for pin in pins])], "point", datum)
