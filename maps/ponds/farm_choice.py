"""Which of a farm's outlines are ponds, what they are called, and why the others are not."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np
import shapely

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import Message, join_messages, tr
from maps.geo import DEGREE_M
from maps.ponds import rings
from maps.ponds.choice import OutlineShape, choose_parts, covered_share, list_shapes, shapes_of
from maps.ponds.formats.outline import Outline
from maps.ponds.names import PARTS, Role, exact_key, names_one_pond, names_surroundings, role_of

_LEAST_POND_M2 = 200
_LEAST_WIDTH_M = 8
"""Both hold only for an outline whose name does not say that it is a pond."""
_USUAL_POND_M2 = 2000
_LEAST_FARM_SHARE = 0.3
_SAME_SHARE = 0.99
_MOST_IN_A_REFUSAL = 12
_ANY_BOUNDARY = ("boundary", "outline", "bank", "边界", "边界线", "轮廓", "范围")

_SURROUNDS = tr("Passed over, as drawn round other outlines: {listed}")
_UNNAMED = tr("Passed over, with no name: {listed}")
_NOT_AREAS = tr("Passed over, as paths or pins: {listed}")
_NOT_WATER = tr("Passed over, as named like a road, a ditch or a building: {listed}")
_TOO_SMALL = tr("Passed over, as too small or too narrow for a pond: {listed}")
_IN_NO_POND = tr("Passed over, as parts that lie in no pond: {listed}")
_WATER = tr("Taken as part of a pond's water: {listed}")
_REPEATS = tr("Passed over, as drawn twice: {listed}")

PondOutlines = tuple[Outline, list[Outline], list[Outline]]
"""A pond's outline, its islands and its no-go zones."""


def choose_ponds(outlines: Sequence[Outline], inside: str | None) -> tuple[dict[str, PondOutlines], list[Message]]:
    """Each pond's outlines by its name, and the sentences that account for all the other outlines."""
    shapes = shapes_of(outlines)
    near = _neighbours(shapes)
    areas = _areas(shapes, near)
    whys = {each: _why_no_pond(each, near[each]) if each in areas else _NOT_AREAS for each in shapes}
    reasons = {shape: why for shape, why in whys.items() if why}
    reasons |= _repeats([each for each in shapes if each not in reasons], near)
    for shape in sorted((each for each in shapes if each not in reasons), key=lambda each: each.polygon.area):
        if _is_surround(shape, near[shape], reasons):
            reasons[shape] = _SURROUNDS
    named = [each for each in shapes if each not in reasons]
    ponds = [each for each in named if not any(other not in reasons and each.is_within(other) for other in near[each])]
    if not ponds:
        why = _sentences(shapes[:_MOST_IN_A_REFUSAL], shapes, reasons)[0]
        message = tr("it holds no pond with a name; name them, or add one with `crabmap pond add`. {why}", why=why)
        raise CrabmapError(Code.BOUNDARY_MISSING, message)

    chosen = {}
    accounted = set(ponds)
    for name, pond in _by_name(ponds, shapes).items():
        others = [each for each in near[pond] if each not in ponds and reasons.get(each) not in (_SURROUNDS, _REPEATS)]
        islands, zones = choose_parts(pond, others, inside, partial(_refusal, name, shapes))
        chosen[name] = pond.outline, [each.outline for each in islands], [each.outline for each in zones]
        accounted.update(islands, (zone for zone in zones if zone.polygon.intersects(pond.polygon)))
        reasons |= {each: _WATER for each in others if reasons.get(each) is not _NOT_AREAS and each.is_within(pond)}
    return chosen, _sentences([each for each in shapes if each not in accounted], shapes, reasons)


def _neighbours(shapes: list[OutlineShape]) -> dict[OutlineShape, list[OutlineShape]]:
    tree = shapely.STRtree([each.envelope for each in shapes])
    return {
        shape: [shapes[index] for index in sorted(tree.query(shape.envelope)) if shapes[index] is not shape]
        for shape in shapes
    }


def _name_of(shape: OutlineShape) -> str:
    """An outline with no name of its own takes its folder's, if that is a pond's."""
    name = shape.outline.name
    is_unnamed = role_of(name) is Role.UNNAMED and not name.strip().isdecimal()
    if (is_unnamed or exact_key(name) in _ANY_BOUNDARY) and names_one_pond(shape.outline.group):
        name = shape.outline.group
    elif is_unnamed:
        name = ""
    return " ".join(name.split())


def _is_called_pond(shape: OutlineShape) -> bool:
    return role_of(_name_of(shape)) is Role.POND


def _why_no_pond(shape: OutlineShape, near: list[OutlineShape]) -> Message | None:
    """None for an outline that may be a pond, or may be drawn round several."""
    name = _name_of(shape)
    if role_of(name) in PARTS or (shape.inner_role in PARTS and _is_part_by_group(shape, near)):
        return _IN_NO_POND
    if not name:
        return _UNNAMED
    if names_surroundings(name):
        return _NOT_WATER
    if not _is_called_pond(shape) and _is_sound(shape):
        width_m = 2 * shape.area_m2 / (shape.polygon.length * DEGREE_M)
        if shape.area_m2 < _LEAST_POND_M2 or width_m < _LEAST_WIDTH_M:
            return _TOO_SMALL
    return None


def _is_sound(shape: OutlineShape) -> bool:
    """Whether its size can be believed. A faulty pond must go on to be refused, and not be passed over."""
    points = shape.points
    is_whole = len(points) == len(shape.outline.rings[0]) >= 3 and np.abs(points[:, 1]).max() <= 90
    return bool(is_whole and shapely.Polygon(points).is_valid)


def _areas(shapes: list[OutlineShape], near: dict[OutlineShape, list[OutlineShape]]) -> set[OutlineShape]:
    """The polygons, and the paths and pins that go round a water which nothing better marks."""
    polygons = {each for each in shapes if each.outline.kind == "polygon"}
    marked = {each for each in polygons if names_one_pond(_name_of(each))}
    drawn = polygons | {
        path
        for path in shapes
        if path.outline.kind in ("line", "track")
        and _goes_round(path, bool(polygons))
        and not any(path.overlaps(each) and not each.is_within(path) for each in near[path] if each in marked)
    }
    drawn_names = {exact_key(_name_of(each)) for each in drawn}

    def are_corners(pins: OutlineShape) -> bool:
        if not drawn:
            return _is_called_pond(pins) or _is_sound(pins)
        is_own_pond = names_one_pond(_name_of(pins)) and exact_key(_name_of(pins)) not in drawn_names
        return is_own_pond and not any(pins.overlaps(each) for each in near[pins] if each in marked)

    return drawn | {
        each for each in shapes if each.outline.kind == "point" and len(each.points) > 2 and are_corners(each)
    }


def _goes_round(path: OutlineShape, has_polygons: bool) -> bool:
    """Whether it is a boundary, and not somebody's way to a pond. Beside polygons that takes more to believe."""
    is_called_pond = _is_called_pond(path)
    if path.is_closed:
        return path.outline.kind == "line" or is_called_pond or not has_polygons
    if path.outline.kind == "track" or rings.is_recorded(path.points):
        return is_called_pond and not has_polygons
    sides = np.hypot(*(path.points - np.roll(path.points, 1, axis=0)).T)
    is_corners = len(sides) > 3 and sides[0] <= 1.5 * sides[1:].max()
    return bool(is_corners and (names_one_pond(_name_of(path)) or (not has_polygons and _is_sound(path))))


def _is_part_by_group(shape: OutlineShape, near: list[OutlineShape]) -> bool:
    """Whether its folder or type makes it a part. A pond's own notes may well speak of weed or of an island."""
    name = exact_key(_name_of(shape))
    if not name or any(other.inner_role not in PARTS and exact_key(_name_of(other)) == name for other in near):
        return True
    if shape.role is Role.POND:
        return False
    holders = [other for other in near if shape.is_within(other) and other.role is not Role.FARM]
    return shape.inner_role is Role.NO_GO or any(
        names_one_pond(_name_of(other)) or shape.area_m2 < _USUAL_POND_M2 for other in holders
    )


def _repeats(named: list[OutlineShape], near: dict[OutlineShape, list[OutlineShape]]) -> dict[OutlineShape, Message]:
    """The outlines that say again what an earlier one of that name says, as a copy or a lap of it does."""
    kept: set[OutlineShape] = set()
    for shape in named:
        twins = (
            each for each in near[shape] if each in kept and exact_key(_name_of(each)) == exact_key(_name_of(shape))
        )
        if not any(_is_repeat(shape, twin) for twin in twins):
            kept.add(shape)
    return {each: _REPEATS for each in named if each not in kept}


def _is_repeat(shape: OutlineShape, twin: OutlineShape) -> bool:
    if shape.outline.kind != twin.outline.kind:
        return shape.overlaps(twin) and twin.overlaps(shape)
    shared = shape.polygon.intersection(twin.polygon).area
    return bool(shared > _SAME_SHARE * max(shape.polygon.area, twin.polygon.area))


def _is_surround(shape: OutlineShape, near: list[OutlineShape], reasons: dict[OutlineShape, Message]) -> bool:
    """Whether it is drawn round a farm or a block of ponds. A pond that holds a doubtful outline is refused later."""
    if shape.role is Role.FARM:
        inner = (each for each in near if each.overlaps(shape) and each.polygon.area <= shape.polygon.area)
        return any(reasons.get(each) in (None, _SURROUNDS, _UNNAMED) for each in inner)
    named = [each for each in near if each.is_within(shape) and reasons.get(each) in (None, _SURROUNDS)]
    named = [each for each in named if exact_key(_name_of(each)) != exact_key(_name_of(shape))]
    called_ponds = [each for each in named if _is_called_pond(each)]
    if not named:
        return False
    if _is_called_pond(shape):
        return len(called_ponds) > 1 and covered_share(called_ponds, shape) > _LEAST_FARM_SHARE
    is_filled = covered_share(named, shape) > _LEAST_FARM_SHARE
    return len(called_ponds) > 1 or (is_filled and (bool(called_ponds) or len(named) > 1))


def _by_name(ponds: list[OutlineShape], shapes: list[OutlineShape]) -> dict[str, OutlineShape]:
    """Ponds of one name in different folders are told apart by those, as 东区 1号塘 and 西区 1号塘."""
    namesakes = _grouped({pond: _name_of(pond) for pond in ponds})
    names: dict[OutlineShape, str] = {}
    for same in namesakes:
        folders = {exact_key(each.outline.group) for each in same}
        has_folders = 1 < len(same) == len(folders)
        names |= {each: " ".join([*each.outline.group.split() * has_folders, _name_of(each)]) for each in same}
    if same := next((each for each in _grouped(names) if len(each) > 1), []):
        message = tr(
            "{count} outlines are named {name}: {listed}; give each pond its own name",
            count=len(same),
            name=names[same[0]],
            listed=list_shapes(same, shapes),
        )
        raise CrabmapError(Code.BOUNDARY_AMBIGUOUS, message)
    return {name: pond for pond, name in names.items()}


def _grouped(names: dict[OutlineShape, str]) -> list[list[OutlineShape]]:
    groups = defaultdict(list)
    for shape, name in names.items():
        groups[exact_key(name)].append(shape)
    return list(groups.values())


def _refusal(name: str, shapes: list[OutlineShape], share: float, doubtful: list[OutlineShape]) -> Message:
    return tr(
        "other outlines cover {share:.0%} of {name}: {listed}; say what they are with --inside island, no-go or water, "
        "or take {name} out of the file if it is no pond",
        share=share,
        name=name,
        listed=list_shapes(doubtful, shapes),
    )


def _sentences(
    some: list[OutlineShape], shapes: list[OutlineShape], reasons: dict[OutlineShape, Message]
) -> list[Message]:
    """One for each reason. It lists every outline, since each may be a pond that the farmer wanted."""
    labels = defaultdict(list)
    for shape in some:
        label = " ".join(shape.outline.name.split()) or tr("outline {number}", number=shapes.index(shape) + 1)
        labels[reasons.get(shape, _WATER)].append(label)
    return [Message(why.template, {"listed": join_messages(tr(", "), own)}) for why, own in labels.items()]
