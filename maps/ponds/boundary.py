"""Putting a pond together from the outlines in its files."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import shapely

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from maps.ponds import gcj02, rings
from maps.ponds.formats.outline import Outline
from maps.ponds.pond import Pond

_NO_GO = re.compile(r"no[\s_-]?go|禁[行入航区]", re.IGNORECASE)
_MAX_OUTLINES = 1000


@dataclass(frozen=True)
class BoundarySource:
    """The outlines from one file or one survey."""

    label: str
    """What messages call it."""
    outlines: list[Outline]


@dataclass(frozen=True)
class BoundaryOptions:
    """The options for turning points into a boundary."""

    gcj02: bool = False
    lap: bool = False
    """Also for a line or a table that does not say that it is a track."""
    bank_m: float = 0.0
    """How far from the bank a lap was run."""


def make_pond(
    name: str,
    boundary: BoundarySource,
    options: BoundaryOptions = BoundaryOptions(),
    feature: str | None = None,
    islands: Sequence[BoundarySource] = (),
    no_go: Sequence[BoundarySource] = (),
) -> Pond:
    """Make a pond from a boundary's outlines, and from any further islands and no-go zones.

    Another outline inside the pond's is an island, or a no-go zone if its name says so.
    """
    with _naming_source(boundary):
        if len(boundary.outlines) > _MAX_OUTLINES:
            message = tr(
                "it has {count:,} outlines, and the limit is {limit:,}",
                count=len(boundary.outlines),
                limit=_MAX_OUTLINES,
            )
            raise CrabmapError(Code.BOUNDARY_INVALID, message)
        chosen = _choose_outline(boundary.outlines, feature, name)
        water = _polygon(chosen, options)
        rings.check_area(Pond(name, water).area_m2)
        hull = _hull(chosen)
        land = []
        zones = []
        for other in boundary.outlines:
            if _NO_GO.search(other.name) and other is not chosen and hull.intersects(_hull(other)):
                zones.append(_polygon(other, BoundaryOptions(options.gcj02)))
            elif other is not chosen and _within(other, chosen):
                land.append(_polygon(other, BoundaryOptions(options.gcj02)))
    for sources, shapes in ((islands, land), (no_go, zones)):
        for source in sources:
            with _naming_source(source):
                own = [_polygon(outline, BoundaryOptions(options.gcj02)) for outline in source.outlines]
                if not any(water.intersects(own)):
                    raise CrabmapError(Code.BOUNDARY_INVALID, tr("it lies outside the pond"))
                shapes += own
    with _naming_source(boundary):
        return _without_land(name, water, land, zones)


def with_zones_of(old: Pond, new: Pond) -> Pond:
    """`new`, with the islands and no-go zones of `old` as well as its own."""
    islands = [shapely.Polygon(ring) for part in shapely.get_parts(old.water) for ring in part.interiors]
    return _without_land(new.name, new.water, islands, [old.no_go, new.no_go])


def _without_land(
    name: str, water: shapely.Geometry, land: list[shapely.Geometry], zones: list[shapely.Geometry]
) -> Pond:
    water = water.difference(shapely.union_all(land))
    rings.check_area(0 if water.is_empty else Pond(name, water).area_m2)
    parts = shapely.get_parts(water.intersection(shapely.union_all(zones)))
    return Pond(name, water, shapely.MultiPolygon([part for part in parts if part.area]))


@contextmanager
def _naming_source(source: BoundarySource) -> Iterator[None]:
    try:
        yield
    except CrabmapError as error:
        message = tr("cannot use {label}: {error}", label=source.label, error=error)
        raise CrabmapError(error.code, message) from error


def _polygon(outline: Outline, options: BoundaryOptions) -> shapely.Geometry:
    rings.check_points(np.vstack(outline.rings))
    outer, *holes = map(gcj02.to_wgs84, outline.rings) if options.gcj02 else outline.rings
    if options.lap or outline.kind == "track":
        return rings.polygon_from_lap(outer, options.bank_m)
    if options.bank_m:
        message = tr("--bank-m is for a lap, and this is a drawn boundary; add --lap if a boat made it")
        raise CrabmapError(Code.OPTION_INVALID, message)
    for hole in holes:
        rings.check_points(hole)
    polygon = rings.polygon_from_corners(outer)
    return polygon.difference(shapely.union_all([rings.polygon_from_corners(hole) for hole in holes]))


def _hull(outline: Outline) -> shapely.Geometry:
    return shapely.envelope(shapely.multipoints(np.nan_to_num(outline.rings[0])))


def _within(inner: Outline, outer: Outline) -> bool:
    """Whether most of it is inside, so that an island may touch the bank and a neighbour may share it."""
    if min(len(inner.rings[0]), len(outer.rings[0])) < 3 or not _hull(outer).intersects(_hull(inner)):
        return False
    small, large = (shapely.Polygon(np.nan_to_num(each.rings[0])).buffer(0) for each in (inner, outer))
    return bool(0.5 * small.area < small.intersection(large).area and small.area < 0.9 * large.area)


def _choose_outline(outlines: list[Outline], feature: str | None, name: str) -> Outline:
    if len(outlines) == 1 and feature is None:
        return outlines[0]
    if sum(len(ring) for outline in outlines for ring in outline.rings) > 4 * rings.MAX_POINTS:
        message = tr("it has more than the limit of {limit:,} points in all its outlines", limit=4 * rings.MAX_POINTS)
        raise CrabmapError(Code.BOUNDARY_INVALID, message)
    named = [each for each in outlines if each.name.strip().casefold() == (feature or name).strip().casefold()]
    if feature and not named and feature.isdecimal() and 0 < int(feature) <= len(outlines):
        return outlines[int(feature) - 1]
    candidates = named
    if not named and not feature:
        candidates = [each for each in outlines if not _NO_GO.search(each.name)] or outlines
    largest = max(candidates, key=lambda outline: _hull(outline).area, default=None)
    if largest and all(each is largest or _within(each, largest) for each in candidates):
        return largest
    listed = [f"{number} {each.name}".strip() for number, each in enumerate(outlines[:12], 1)]
    message = tr(
        "choose one of its {count} outlines with --feature, by number or name: {listed}",
        count=len(outlines),
        listed=", ".join(listed),
    )
    raise CrabmapError(Code.BOUNDARY_AMBIGUOUS, message)
