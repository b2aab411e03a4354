"""KML, KMZ and GPX. Namespaces are ignored, since each version has its own and some files have none."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, fromstring

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from maps.ponds.formats.outline import Outline, best_kind, read_member, zip_members


def read_kml(path: Path) -> list[Outline]:
    return _kml(path.read_bytes(), path)


def read_kmz(path: Path) -> list[Outline]:
    return _kml(read_member(path, zip_members(path, ".kml")[0]), path)


def read_gpx(path: Path) -> list[Outline]:
    root = _parse_xml(path.read_bytes(), path)
    outlines = []
    for tag, point_tag, kind in (("trk", "trkpt", "track"), ("rte", "rtept", "line"), ("wpt", "wpt", "point")):
        for element in root.iter(tag):
            if points := [[point.get("lon", ""), point.get("lat", "")] for point in element.iter(point_tag)]:
                outlines.append(Outline(element.findtext("name", ""), [_numbers(points, path)], kind))
    return best_kind(outlines)


def _parse_xml(content: bytes, path: Path) -> Element:
    try:
        root = fromstring(content.lstrip())
    except (ParseError, ValueError, LookupError) as error:
        message = tr("{path} is cut short, or is not XML in UTF-8: {error}", path=path, error=error)
        raise CrabmapError(Code.BOUNDARY_INVALID, message) from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    return root


def _kml(content: bytes, path: Path) -> list[Outline]:
    return best_kind([each for mark in _parse_xml(content, path).iter("placemark") for each in _placemark(mark, path)])


def _placemark(mark: Element, path: Path) -> Iterator[Outline]:
    def rings(element: Element) -> list[np.ndarray]:
        texts = [re.sub(r"\s*,\s*", ",", each.text or "") for each in element.iter("coordinates")]
        return [_numbers([point.split(",") for point in text.split()], path) for text in texts if text.strip()]

    name = mark.findtext("name", "").strip()
    for polygon in mark.iter("polygon"):
        sides = [*polygon.iter("outerboundaryis"), *polygon.iter("innerboundaryis")]
        found = [ring for side in sides for ring in rings(side)]
        if found:
            yield Outline(name, found)
    for tag, kind in (("linestring", "line"), ("linearring", "line"), ("point", "point")):
        yield from (Outline(name, [ring], kind) for each in mark.iter(tag) for ring in rings(each))
    if points := [(each.text or "").split() for each in mark.iter("coord")]:
        yield Outline(name, [_numbers(points, path)], "track")


def _numbers(points: list[list[str]], path: Path) -> np.ndarray:
    try:
        return np.array([(point[0], point[1]) for point in points], float)
    except (ValueError, IndexError) as error:
        message = tr("{path} has a point that is not a longitude and a latitude", path=path)
        raise CrabmapError(Code.BOUNDARY_INVALID, message) from error
