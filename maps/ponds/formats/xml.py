"""KML, KMZ and GPX. Namespaces are ignored, since each version has its own and some files have none."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, TreeBuilder
from xml.parsers import expat

import numpy as np

from crabcore.codes import Code
from crabcore.decoding import decode_text
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from maps.ponds.datums import Datum, stated_datum
from maps.ponds.formats.outline import Outline, read_member, zip_members
from maps.ponds.formats.pins import by_kind
from maps.ponds.names import PARTS, name_among, role_of

_NOTES = ("name", "description", "desc", "cmt", "extendeddata", "metadata")


def read_kml(path: Path) -> list[Outline]:
    return _kml(path.read_bytes(), path)


def read_kmz(path: Path) -> list[Outline]:
    return _kml(read_member(path, zip_members(path, ".kml", ".ovkml")[0]), path)


def read_gpx(path: Path) -> list[Outline]:
    root = _parse_xml(path.read_bytes(), path)
    whole_file = _datum_of(root)
    outlines = []
    for tag, point_tag, kind in (("trk", "trkpt", "track"), ("rte", "rtept", "line"), ("wpt", "wpt", "point")):
        for element in root.iter(tag):
            points = [
                [each.get(axis, "").strip() or "nan" for axis in ("lon", "lat")] for each in element.iter(point_tag)
            ]
            if points:
                datum = _datum_of(element) or whole_file
                outlines.append(Outline(element.findtext("name", ""), [_numbers(points, path)], kind, datum))
    return by_kind(outlines)


def _parse_xml(content: bytes, path: Path) -> Element:
    """Parse with no regard to namespaces, since programs use prefixes that they never declare."""

    def refuse_entity(*_: object) -> None:
        raise CrabmapError(Code.BOUNDARY_INVALID, tr("{path} declares XML entities, which are not read", path=path))

    builder = TreeBuilder()
    comments: list[str] = []
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = lambda tag, attributes: builder.start(tag.rpartition(":")[2].lower(), attributes)
    parser.EndElementHandler = lambda tag: builder.end(tag.rpartition(":")[2].lower())
    parser.CharacterDataHandler = builder.data
    parser.CommentHandler = comments.append
    parser.EntityDeclHandler = refuse_entity
    try:
        parser.Parse(decode_text(content).strip(), True)  # given text, expat disregards the declared encoding
    except (expat.ExpatError, ValueError) as error:
        message = tr("{path} is cut short, or is not XML: {error}", path=path, error=error)
        raise CrabmapError(Code.BOUNDARY_INVALID, message) from error
    root = builder.close()
    SubElement(root, "desc").text = " ".join(comments)  # a comment may state the datum
    return root


def _datum_of(element: Element) -> Datum | None:
    """The datum in Ovital's tag, or else in the element's own notes."""
    if tagged := element.findtext(".//ovcoordtype" if element.tag in ("placemark", "trk", "rte") else "ovcoordtype"):
        return stated_datum(tagged) or Datum.UNCLEAR
    return stated_datum(" ".join(text for child in element if child.tag in _NOTES for text in child.itertext()))


def _kml(content: bytes, path: Path) -> list[Outline]:
    outlines = []
    waiting: list[tuple[Element, Datum | None, str]] = [(_parse_xml(content, path), None, "")]
    while waiting:
        element, datum, folder = waiting.pop()
        datum = _datum_of(element) or datum
        name = element.findtext("name", "").strip()
        if element.tag == "placemark":
            fields = [*element.iter("simpledata"), *element.iter("data")]
            name = name or name_among({each.get("name", ""): "".join(each.itertext()).strip() for each in fields})
            outlines += [replace(each, name=name, datum=datum, group=folder) for each in _placemark(element, path)]
        else:
            if element.tag == "folder" and (role_of(folder) not in PARTS or role_of(name) in PARTS):
                folder = name
            waiting += [(child, datum, folder) for child in reversed(element) if len(child)]
    return by_kind(outlines)


def _placemark(mark: Element, path: Path) -> Iterator[Outline]:
    def rings(element: Element) -> list[np.ndarray]:
        texts = [re.sub(" ?, ?", ",", " ".join((each.text or "").split())) for each in element.iter("coordinates")]
        return [_numbers([point.split(",") for point in text.split()], path) for text in texts if text]

    for polygon in mark.iter("polygon"):
        sides = [*polygon.iter("outerboundaryis"), *polygon.iter("innerboundaryis")]
        if found := [ring for side in sides or [polygon] for ring in rings(side)]:
            yield Outline("", found)
    in_polygons = {ring for polygon in mark.iter("polygon") for ring in polygon.iter("linearring")}
    for tag, kind in (("linestring", "line"), ("linearring", "line"), ("point", "point")):
        for each in mark.iter(tag):
            yield from (Outline("", [ring], kind) for ring in rings(each) if each not in in_polygons)
    if points := [(each.text or "").split() or ["nan", "nan"] for each in mark.iter("coord")]:
        yield Outline("", [_numbers(points, path)], "track")


def _numbers(points: list[list[str]], path: Path) -> np.ndarray:
    try:
        if any(len(point) > 3 and any(point[3:]) for point in points):
            raise ValueError  # two points have run together
        return np.array([(point[0], point[1]) for point in points], float)
    except (ValueError, IndexError) as error:
        message = tr("{path} has a point that is not a longitude and a latitude", path=path)
        raise CrabmapError(Code.BOUNDARY_INVALID, message) from error
