"""Which of a file's outlines is the pond, and what the others are to it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import shapely

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from maps.ponds import rings
from maps.ponds.formats.outline import Outline
from maps.ponds.names import Role, exact_key, loose_key, role_of

INSIDE_ROLES = {"island": Role.ISLAND, "no-go": Role.NO_GO, "water": Role.WATER}
_PARTS = set(INSIDE_ROLES.values())
_MOST_ISLAND_SHARE = 0.2
_MOST_LISTED = 12


class _Shape:
    """An outline with its role and its rough geometry, which need not be sound."""

    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.role = role_of(outline.name)
        self.points = outline.rings[0][rings.has_position(outline.rings[0])]
        self.envelope = shapely.envelope(shapely.multipoints(self.points))

    @cached_property
    def polygon(self) -> shapely.Geometry:
        return shapely.Polygon(self.points if len(self.points) >= 3 else None).buffer(0)

    @property
    def is_closed(self) -> bool:
        steps = np.hypot(*np.diff(self.points, axis=0).T)
        return len(steps) >= 3 and bool(np.hypot(*(self.points[-1] - self.points[0])) <= 0.1 * steps.sum())

    def overlaps(self, other: "_Shape") -> bool:
        """Whether most of it is inside, so that an island may touch the bank and a neighbour may share it."""
        if other is self or not self.envelope.intersects(other.envelope):
            return False
        return bool(self.polygon.intersection(other.polygon).area > 0.5 * self.polygon.area)

    def is_within(self, other: "_Shape") -> bool:
        return self.overlaps(other) and self.polygon.area < 0.9 * other.polygon.area


def choose_outlines(
    outlines: Sequence[Outline], name: str, feature: str | None, inside: str | None
) -> tuple[Outline, list[Outline], list[Outline]]:
    """The pond's outline, its islands and its no-go zones. `inside` says what any doubtful outlines in it are."""
    if len(outlines) == 1 and feature is None:
        return outlines[0], [], []
    shapes = [_Shape(outline) for outline in outlines]
    pond = _choose_pond(shapes, name, feature)
    others = [each for each in shapes if each is not pond and each.outline.kind != "point"]
    zones = [each for each in others if each.role is Role.NO_GO and each.envelope.intersects(pond.envelope)]
    inner = [each for each in others if each.role not in (Role.NO_GO, Role.WATER) and each.is_within(pond)]
    islands = [each for each in inner if each.role is Role.ISLAND]
    # Beside polygons, a path in the water is somebody's way across it.
    has_polygons = any(each.outline.kind == "polygon" for each in [pond, *inner])
    doubtful = [each for each in inner if each not in islands and (each.outline.kind == "polygon" or not has_polygons)]
    if doubtful:
        role = INSIDE_ROLES[inside] if inside else _role_of_doubtful(doubtful, pond, shapes)
        islands += doubtful if role is Role.ISLAND else []
        zones += doubtful if role is Role.NO_GO else []
    return pond.outline, [each.outline for each in islands], [each.outline for each in zones]


def shapes_of_zones(outlines: Sequence[Outline]) -> list[Outline]:
    """The outlines that count in a file of islands or of no-go zones, without its pins and stray paths."""
    has_polygons = any(each.kind == "polygon" for each in outlines)
    drawn = [
        each
        for each in outlines
        if each.kind == "polygon" or (each.kind != "point" and (not has_polygons or _Shape(each).is_closed))
    ]
    return drawn or list(outlines)


def _choose_pond(shapes: list[_Shape], name: str, feature: str | None) -> _Shape:
    candidates = [each for each in shapes if exact_key(each.outline.name) == exact_key(feature or name)]
    if not candidates and feature and feature.isdecimal():
        candidates = shapes[int(feature) - 1 : int(feature)]
    elif not candidates:
        candidates = [each for each in shapes if loose_key(each.outline.name) == loose_key(feature or name)]
    if not feature:
        candidates = candidates or [each for each in shapes if each.role not in _PARTS] or shapes
    candidates = _likely_ponds(candidates)
    largest = max(candidates, key=lambda each: each.envelope.area, default=None)
    if largest and all(each is largest or each.is_within(largest) for each in candidates):
        return largest
    message = tr(
        "choose one of its {count} outlines with --feature, by number or name: {listed}",
        count=len(shapes),
        listed=_listed(shapes, shapes),
    )
    raise CrabmapError(Code.BOUNDARY_AMBIGUOUS, message)


def _likely_ponds(shapes: list[_Shape]) -> list[_Shape]:
    """Without the pins and paths that are often saved beside a pond, and without a farm's outline round its ponds."""
    polygons = [each for each in shapes if each.outline.kind == "polygon"]
    paths = [each for each in shapes if each.outline.kind in ("line", "track")]
    likely = polygons + [each for each in paths if not polygons or _may_be_pond(each, polygons)] or shapes
    ponds = [each for each in likely if each.role is Role.POND]
    return [each for each in likely if each.role is not Role.FARM or not any(pond.is_within(each) for pond in ponds)]


def _may_be_pond(path: _Shape, polygons: list[_Shape]) -> bool:
    if any(polygon.is_within(path) for polygon in polygons):
        return True
    is_drawn_round = path.role is Role.POND or (path.outline.kind == "line" and path.is_closed)
    return is_drawn_round and bool(path.polygon.area) and not any(path.overlaps(polygon) for polygon in polygons)


def _role_of_doubtful(doubtful: list[_Shape], pond: _Shape, shapes: list[_Shape]) -> Role:
    """Small outlines with no name are islands. Any others could as well be ponds, or parts of the water."""
    share = sum(each.polygon.area for each in doubtful) / pond.polygon.area
    unnamed = all(each.role is Role.UNNAMED or each.outline.name == pond.outline.name for each in doubtful)
    if unnamed and share <= _MOST_ISLAND_SHARE:
        return Role.ISLAND
    message = tr(
        "other outlines cover {share:.0%} of it: {listed}; say what they are with --inside island, no-go or water, "
        "or choose one as the pond with --feature",
        share=share,
        listed=_listed(doubtful, shapes),
    )
    raise CrabmapError(Code.BOUNDARY_AMBIGUOUS, message)


def _listed(some: list[_Shape], shapes: list[_Shape]) -> str:
    return ", ".join(
        " ".join([str(shapes.index(each) + 1), *each.outline.name.split()]) for each in some[:_MOST_LISTED]
    )
