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
    label: str
    """What messages call it."""
    outlines: list[Outline]


@dataclass(frozen=True)
class BoundaryOptions:
    """How to take the points."""

    gcj02: bool = False
    lap: bool = False
    """Also for a line or a table that does not say that it is a track."""
    bank_m: float = 0.0
    """How far from the bank a lap was run."""


def make_pond(
    name: str,
    boundary: BoundarySource,
    reading: BoundaryOptions = BoundaryOptions(),
    feature: str | None = None,
    islands: Sequence[BoundarySource] = (),
    no_go: Sequence[BoundarySource] = (),
) -> Pond:
    """Another outline inside the pond's is an island, or a no-go zone if its name says so."""
    with _blaming(boundary):
        if len(boundary.outlines) > _MAX_OUTLINES:
            raise CrabmapError(
                Code.BOUNDARY_INVALID,
                tr(
                    "it has {count:,} outlines, and the limit is {max_outlines:,}",
                    count=len(boundary.outlines),
                    max_outlines=_MAX_OUTLINES,
                ),
            )
        chosen = _chosen(boundary.outlines, feature, name)
        water = _polygon(chosen, reading)
        rings.check_area(Pond(name, water).area_m2)
        hull = _hull(chosen)
        land = []
        zones = []
        for other in boundary.outlines:
            if _NO_GO.search(other.name) and other is not chosen and hull.intersects(_hull(other)):
                zones.append(_polygon(other, BoundaryOptions(reading.gcj02)))
            elif other is not chosen and _within(other, chosen):
                land.append(_polygon(other, BoundaryOptions(reading.gcj02)))
    for sources, shapes in ((islands, land), (no_go, zones)):
        for source in sources:
            with _blaming(source):
                own = [_polygon(outline, BoundaryOptions(reading.gcj02)) for outline in source.outlines]
                if not any(water.intersects(own)):
                    raise CrabmapError(Code.BOUNDARY_INVALID, tr("it lies outside the pond"))
                shapes += own
    with _blaming(boundary):
        return _less(name, water, land, zones)


def with_zones_of(old: Pond, new: Pond) -> Pond:
    """`new`, with the islands and no-go zones of `old` as well as its own."""
    islands = [shapely.Polygon(ring) for part in shapely.get_parts(old.water) for ring in part.interiors]
    return _less(new.name, new.water, islands, [old.no_go, new.no_go])


def _less(name: str, water: shapely.Geometry, land: list[shapely.Geometry], zones: list[shapely.Geometry]) -> Pond:
    water = water.difference(shapely.union_all(land))
    rings.check_area(0 if water.is_empty else Pond(name, water).area_m2)
    parts = shapely.get_parts(water.intersection(shapely.union_all(zones)))
    return Pond(name, water, shapely.MultiPolygon([part for part in parts if part.area]))


@contextmanager
def _blaming(source: BoundarySource) -> Iterator[None]:
    try:
        yield
    except CrabmapError as error:
        raise CrabmapError(
            Code.BOUNDARY_INVALID, tr("cannot use {label}: {error}", label=source.label, error=error)
        ) from error


def _polygon(outline: Outline, reading: BoundaryOptions) -> shapely.Geometry:
    rings.check_points(np.vstack(outline.rings))
    outer, *holes = map(gcj02.to_wgs84, outline.rings) if reading.gcj02 else outline.rings
    if reading.lap or outline.kind == "track":
        return rings.lapped(outer, reading.bank_m)
    if reading.bank_m:
        raise CrabmapError(
            Code.BOUNDARY_INVALID,
            tr("--bank-m is for a lap, and this is a drawn boundary; add --lap if a boat made it"),
        )
    for hole in holes:
        rings.check_points(hole)
    return rings.drawn(outer).difference(shapely.union_all([rings.drawn(hole) for hole in holes]))


def _hull(outline: Outline) -> shapely.Geometry:
    return shapely.envelope(shapely.multipoints(np.nan_to_num(outline.rings[0])))


def _within(inner: Outline, outer: Outline) -> bool:
    """Nearly all of it, so that an island may touch the bank and a neighbour may share it."""
    if min(len(inner.rings[0]), len(outer.rings[0])) < 3 or not _hull(outer).intersects(_hull(inner)):
        return False
    small, large = (shapely.Polygon(np.nan_to_num(each.rings[0])).buffer(0) for each in (inner, outer))
    return bool(0.5 * small.area < small.intersection(large).area and small.area < 0.9 * large.area)


def _chosen(outlines: list[Outline], feature: str | None, name: str) -> Outline:
    if len(outlines) == 1 and feature is None:
        return outlines[0]
    if sum(len(ring) for outline in outlines for ring in outline.rings) > 4 * rings.MAX_POINTS:
        raise CrabmapError(
            Code.BOUNDARY_INVALID,
            tr(
                "it has more than the limit of {max_points:,} points in all its outlines",
                max_points=4 * rings.MAX_POINTS,
            ),
        )
    named = [each for each in outlines if each.name.strip().casefold() == (feature or name).strip().casefold()]
    if feature and not named and feature.isdecimal() and 0 < int(feature) <= len(outlines):
        return outlines[int(feature) - 1]
    candidates = named or ([] if feature else [each for each in outlines if not _NO_GO.search(each.name)] or outlines)
    largest = max(candidates, key=lambda outline: _hull(outline).area, default=None)
    if largest and all(each is largest or _within(each, largest) for each in candidates):
        return largest
    listed = [f"{number} {each.name}".strip() for number, each in enumerate(outlines[:12], 1)]
    raise CrabmapError(
        Code.BOUNDARY_AMBIGUOUS,
        tr(
            "choose one of its {count} outlines with --feature, by number or name: {listed}",
            count=len(outlines),
            listed=", ".join(listed),
        ),
    )
