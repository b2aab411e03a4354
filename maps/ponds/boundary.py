"""Putting a pond together from the outlines in its files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import shapely

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import Message, tr
from maps.ponds import gcj02, rings
from maps.ponds.choice import choose_outlines, shapes_of_zones
from maps.ponds.datums import Datum
from maps.ponds.farm_choice import choose_ponds
from maps.ponds.formats.outline import Outline
from maps.ponds.pond import Pond

_MAX_OUTLINES = 1000
_SHIFTED = (Datum.GCJ02, Datum.BD09)


@dataclass(frozen=True)
class BoundarySource:
    """The outlines from one file or one survey."""

    label: str
    """What messages call it."""
    outlines: list[Outline]


@dataclass(frozen=True)
class BoundaryOptions:
    """The options for turning points into a boundary."""

    datum: Datum | None = None
    """For files that do not state their own."""
    lap: bool = False
    """Also for a line or a table that does not say that it is a track."""
    bank_m: float = 0.0
    """How far from the bank a lap was run."""
    inside: str | None = None
    """One of `INSIDE_ROLES`, for outlines in the pond whose names do not say what they are."""


def make_pond(
    name: str,
    boundary: BoundarySource,
    options: BoundaryOptions = BoundaryOptions(),
    feature: str | None = None,
    islands: Sequence[BoundarySource] = (),
    no_go: Sequence[BoundarySource] = (),
) -> Pond:
    """Make a pond from a boundary's outlines, and from any further islands and no-go zones."""
    with _naming_source(boundary):
        outlines = _prepared(boundary.outlines, options.datum, options.lap)
        water, land, zones = _shapes(*choose_outlines(outlines, name, feature, options.inside), options)
    for sources, shapes in ((islands, land), (no_go, zones)):
        for source in sources:
            with _naming_source(source):
                own = [_polygon(outline) for outline in shapes_of_zones(_prepared(source.outlines, options.datum))]
                if not any(water.intersects(own)):
                    raise CrabmapError(Code.BOUNDARY_INVALID, tr("it lies outside the pond"))
                shapes += own
    with _naming_source(boundary):
        return _without_land(name, water, land, zones)


def make_ponds(
    source: BoundarySource, options: BoundaryOptions = BoundaryOptions()
) -> tuple[list[Pond], list[Message]]:
    """Make a pond of each named outline. Also returns the sentences that say which outlines were passed over."""
    with _naming_source(source):
        chosen, passed_over = choose_ponds(_prepared(source.outlines, options.datum), options.inside)
    ponds = []
    for name, (outline, islands, zones) in chosen.items():
        own = options if outline.kind == "track" else replace(options, bank_m=0)
        with _naming_source(replace(source, label=tr("{name} in {label}", name=name, label=source.label))):
            ponds.append(_without_land(name, *_shapes(outline, islands, zones, own)))
    return ponds, passed_over


def with_zones_of(old: Pond, new: Pond) -> Pond:
    """`new`, with the islands and no-go zones of `old` as well as its own."""
    islands = [shapely.Polygon(ring) for part in shapely.get_parts(old.water) for ring in part.interiors]
    return _without_land(new.name, new.water, islands, [old.no_go, new.no_go])


def _shapes(
    chosen: Outline, islands: list[Outline], zones: list[Outline], options: BoundaryOptions
) -> tuple[shapely.Geometry, list[shapely.Geometry], list[shapely.Geometry]]:
    _check_agreement(chosen.datum, options.datum)
    water = _polygon(chosen, options)
    rings.check_area(Pond("", water).area_m2)
    return water, [_polygon(outline) for outline in islands], [_polygon(outline) for outline in zones]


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


def _prepared(outlines: list[Outline], datum: Datum | None, lap: bool = False) -> list[Outline]:
    """The outlines in WGS-84, without a receiver's empty points. Each keeps the datum that it came in."""
    if len(outlines) > _MAX_OUTLINES:
        message = tr("it has {count:,} outlines, and the limit is {limit:,}", count=len(outlines), limit=_MAX_OUTLINES)
        raise CrabmapError(Code.BOUNDARY_INVALID, message)
    rings.check_total(sum(len(ring) for outline in outlines for ring in outline.rings))
    prepared = []
    for outline in outlines:
        own = datum if outline.datum is None else outline.datum
        if own is Datum.UNCLEAR and datum:
            own = datum
        points = outline.rings
        if lap or outline.kind == "track" or rings.is_recorded(points[0][rings.has_position(points[0])]):
            points = [ring[rings.has_position(ring)] for ring in points]
        if own in _SHIFTED and all(gcj02.in_china(ring).all() for ring in points):
            points = [gcj02.to_wgs84(gcj02.from_bd09(ring) if own is Datum.BD09 else ring) for ring in points]
        prepared.append(replace(outline, rings=points, datum=own))
    return prepared


def _check_agreement(stated: Datum | None, given: Datum | None) -> None:
    if given and stated and stated in (Datum.WGS84, *_SHIFTED) and stated is not given:
        message = tr(
            "it says that its points are {stated}, not {given}; leave out --datum, or correct the file",
            stated=stated.value,
            given=given.value,
        )
        raise CrabmapError(Code.OPTION_INVALID, message)


def _check_datum(outline: Outline) -> None:
    if outline.datum is Datum.UNCLEAR:
        message = tr("it does not make its datum clear; say which with --datum wgs84 or --datum gcj02")
        raise CrabmapError(Code.BOUNDARY_GCJ02, message)
    if outline.datum is Datum.MIXED:
        raise CrabmapError(Code.BOUNDARY_INVALID, tr("its pins are in different datums; export them all in one"))
    if outline.datum is Datum.OLD:
        message = tr("its points are in Beijing 1954 or Xian 1980; ask the surveyor for them in CGCS2000 or WGS-84")
        raise CrabmapError(Code.BOUNDARY_INVALID, message)
    if outline.datum in _SHIFTED:
        gcj02.check_in_china(np.vstack(outline.rings))


def _polygon(outline: Outline, options: BoundaryOptions = BoundaryOptions()) -> shapely.Geometry:
    rings.check_points(np.vstack(outline.rings))
    _check_datum(outline)
    outer, *holes = outline.rings
    if options.lap or outline.kind == "track":
        return rings.polygon_from_lap(outer, options.bank_m)
    if options.bank_m:
        message = tr("--bank-m is for a lap, and this is a drawn boundary; add --lap if a boat made it")
        raise CrabmapError(Code.OPTION_INVALID, message)
    for ring in outline.rings if holes else []:
        rings.check_points(ring)
    polygon = rings.polygon_from_corners(outer)
    return polygon.difference(shapely.union_all([rings.polygon_from_corners(hole) for hole in holes]))
