"""Which of a file's outlines is the pond, and what the others are to it."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import shapely

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import Message, tr
from maps.geo import DEGREE_M
from maps.ponds import rings
from maps.ponds.formats.outline import Outline
from maps.ponds.names import PARTS, Role, exact_key, loose_key, role_of

INSIDE_ROLES = {"island": Role.ISLAND, "no-go": Role.NO_GO, "water": Role.WATER}
_MOST_ISLAND_SHARE = 0.2
_MOST_ISLAND_M2 = 2000
_MOST_LISTED = 12


class OutlineShape:
    """An outline with its role and its rough geometry, which need not be sound."""

    def __init__(self, outline: Outline, grouped: Role = Role.UNNAMED) -> None:
        self.outline = outline
        own = role_of(outline.name)
        self.inner_role = grouped if grouped in PARTS and own not in PARTS else own
        """What it is if it lies in another outline, where it may bear that pond's name."""
        self.role = own if own in (Role.POND, Role.FARM) else self.inner_role
        self.points = outline.rings[0][rings.has_position(outline.rings[0])]
        self.envelope = shapely.envelope(shapely.multipoints(self.points))

    @cached_property
    def polygon(self) -> shapely.Geometry:
        return shapely.Polygon(self.points if len(self.points) >= 3 else None).buffer(0)

    @property
    def area_m2(self) -> float:
        return float(self.polygon.area * DEGREE_M**2 * np.cos(np.radians(self.points[0, 1])))

    @property
    def is_closed(self) -> bool:
        steps = np.hypot(*np.diff(self.points, axis=0).T)
        return len(steps) >= 3 and bool(np.hypot(*(self.points[-1] - self.points[0])) <= 0.1 * steps.sum())

    def overlaps(self, other: "OutlineShape") -> bool:
        """Whether most of it is inside, so that an island may touch the bank and a neighbour may share it."""
        if other is self or not self.envelope.intersects(other.envelope):
            return False
        return bool(self.polygon.intersection(other.polygon).area > 0.5 * self.polygon.area)

    def is_within(self, other: "OutlineShape") -> bool:
        return self.overlaps(other) and self.polygon.area < 0.9 * other.polygon.area


def choose_outlines(
    outlines: Sequence[Outline], name: str, feature: str | None, inside: str | None
) -> tuple[Outline, list[Outline], list[Outline]]:
    """The pond's outline, its islands and its no-go zones. `inside` says what any doubtful outlines in it are."""
    if len(outlines) == 1 and feature is None:
        return outlines[0], [], []
    shapes = shapes_of(outlines)
    pond = _choose_pond(shapes, name, feature)

    def refusal(share: float, doubtful: list[OutlineShape]) -> Message:
        return tr(
            "other outlines cover {share:.0%} of it: {listed}; say what they are with --inside island, no-go or water, "
            "or choose one as the pond with --feature",
            share=share,
            listed=list_shapes(doubtful, shapes),
        )

    islands, zones = choose_parts(pond, shapes, inside, refusal)
    return pond.outline, [each.outline for each in islands], [each.outline for each in zones]


def shapes_of(outlines: Sequence[Outline]) -> list[OutlineShape]:
    grouped = [role_of(outline.group) for outline in outlines]
    # A word that they all share, such as the 岛 of an address, tells nothing.
    return list(map(OutlineShape, outlines, grouped) if len(set(grouped)) > 1 else map(OutlineShape, outlines))


def choose_parts(
    pond: OutlineShape,
    shapes: list[OutlineShape],
    inside: str | None,
    refusal: Callable[[float, list[OutlineShape]], Message],
) -> tuple[list[OutlineShape], list[OutlineShape]]:
    """A pond's islands and no-go zones. `refusal` words the error for doubtful outlines, which cover a share of it."""
    others = [each for each in shapes if each is not pond and each.outline.kind != "point"]
    zones = [each for each in others if each.inner_role is Role.NO_GO and each.envelope.intersects(pond.envelope)]
    inner = [each for each in others if each.inner_role not in (Role.NO_GO, Role.WATER) and each.is_within(pond)]
    islands = [each for each in inner if each.inner_role is Role.ISLAND]
    doubtful = [each for each in inner if each not in islands]
    if any(each.outline.kind == "polygon" for each in [pond, *inner]):
        # Beside polygons, a path in the water is somebody's way across it, unless it goes round a pond of its own.
        doubtful = [each for each in doubtful if each.outline.kind == "polygon" or _is_inner_pond(each, pond)]
    if doubtful:
        if not inside and not _are_islands(doubtful, pond):
            raise CrabmapError(Code.BOUNDARY_AMBIGUOUS, refusal(covered_share(doubtful, pond), doubtful))
        role = INSIDE_ROLES[inside or "island"]
        islands += doubtful if role is Role.ISLAND else []
        zones += doubtful if role is Role.NO_GO else []
    return islands, zones


def shapes_of_zones(outlines: Sequence[Outline]) -> list[Outline]:
    """The outlines that count in a file of islands or of no-go zones, without its pins and stray paths."""
    has_polygons = any(each.kind == "polygon" for each in outlines)
    drawn = [
        each
        for each in outlines
        if each.kind == "polygon" or (each.kind != "point" and (not has_polygons or OutlineShape(each).is_closed))
    ]
    return drawn or list(outlines)


def _choose_pond(shapes: list[OutlineShape], name: str, feature: str | None) -> OutlineShape:
    named = _named(shapes, feature or name, by_number=bool(feature))
    others = [] if feature else [each for each in shapes if each.role not in PARTS] or shapes
    candidates = _likely_ponds(named or others)
    largest = max(candidates, key=lambda each: each.envelope.area, default=None)
    is_only = largest and all(each is largest or each.is_within(largest) for each in candidates)
    if largest and is_only and (named or not any(_is_rival(each, largest) for each in shapes)):
        return largest
    message = tr(
        "choose one of its {count} outlines with --feature, by number or name: {listed}",
        count=len(shapes),
        listed=list_shapes(shapes, shapes),
    )
    if not named and sum(each.role in (Role.POND, Role.UNKNOWN) for each in candidates) > 1:
        message = tr("{problem}; or add all its ponds with `crabmap pond import`", problem=message)
    raise CrabmapError(Code.BOUNDARY_AMBIGUOUS, message)


def _named(shapes: list[OutlineShape], name: str, by_number: bool) -> list[OutlineShape]:
    """The outlines with that name, or else with that number, a name like it, or a folder of that name."""
    if exact := [each for each in shapes if exact_key(each.outline.name) == exact_key(name)]:
        return exact
    if by_number and name.isdecimal():
        return shapes[int(name) - 1 : int(name)]
    key = loose_key(name)
    alike = [each for each in shapes if loose_key(each.outline.name) == key]
    return alike or [each for each in shapes if loose_key(each.outline.group) == key and each.role not in PARTS]


def _is_rival(shape: OutlineShape, pond: OutlineShape) -> bool:
    """Whether what was passed over is too large for that, as when a pond's pins are saved beside its shed."""
    if shape.outline.kind == "point":
        return pond.role is not Role.POND and bool(shape.polygon.area > 2 * pond.polygon.area)
    if shape is pond or shape.outline.kind != "polygon" or shape.role is Role.NO_GO:
        return False
    return bool(shape.polygon.area > pond.polygon.area / 2) and not (shape.overlaps(pond) or pond.overlaps(shape))


def _is_inner_pond(path: OutlineShape, pond: OutlineShape) -> bool:
    return path.role is Role.POND and pond.role is not Role.POND and path.is_closed


def _likely_ponds(shapes: list[OutlineShape]) -> list[OutlineShape]:
    """Without the pins and paths that are often saved beside a pond, and without a farm's outline round its ponds."""
    polygons = [each for each in shapes if each.outline.kind == "polygon"]
    paths = [each for each in shapes if each.outline.kind in ("line", "track")]
    likely = polygons + [each for each in paths if not polygons or _may_be_pond(each, polygons)] or shapes
    ponds = [each for each in likely if each.role is Role.POND]
    return [each for each in likely if each.role is not Role.FARM or not any(pond.is_within(each) for pond in ponds)]


def _may_be_pond(path: OutlineShape, polygons: list[OutlineShape]) -> bool:
    if any(polygon.is_within(path) for polygon in polygons):
        return True
    is_drawn_round = path.role is Role.POND or (path.outline.kind == "line" and path.is_closed)
    return is_drawn_round and bool(path.polygon.area) and not any(path.overlaps(polygon) for polygon in polygons)


def _are_islands(doubtful: list[OutlineShape], pond: OutlineShape) -> bool:
    """Small outlines with no name are islands. Any others could as well be ponds, or parts of the water."""
    unnamed = all(each.role is Role.UNNAMED or each.outline.name == pond.outline.name for each in doubtful)
    largest_m2 = max(each.area_m2 for each in doubtful)
    is_small = covered_share(doubtful, pond) <= _MOST_ISLAND_SHARE and largest_m2 <= _MOST_ISLAND_M2
    return unnamed and is_small and pond.role is not Role.FARM


def covered_share(inner: list[OutlineShape], outer: OutlineShape) -> float:
    return float(sum(each.polygon.area for each in inner) / outer.polygon.area)


def list_shapes(some: list[OutlineShape], shapes: list[OutlineShape]) -> str:
    return ", ".join(
        " ".join([str(shapes.index(each) + 1), *each.outline.name.split()]) for each in some[:_MOST_LISTED]
    )
