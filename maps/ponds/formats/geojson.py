"""GeoJSON, and the geometries of any library that gives them in that form."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from crabcore.codes import Code
from crabcore.decoding import decode_text
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from maps.ponds.datums import Datum, stated_datum
from maps.ponds.formats.outline import Outline
from maps.ponds.formats.pins import by_kind
from maps.ponds.names import PARTS, name_among, role_of

_KINDS = {"Polygon": "polygon", "LineString": "line", "Point": "point"}


def read(path: Path) -> list[Outline]:
    try:
        content = json.loads(decode_text(path.read_bytes()))
    except (ValueError, RecursionError) as error:
        message = tr("{path} is not valid JSON, or is cut short: {error}", path=path, error=error)
        raise CrabmapError(Code.BOUNDARY_INVALID, message) from error
    try:
        # Before RFC 7946 a file could name another system, and QGIS still writes those.
        crs = content.get("crs") or {}
        crs = crs if isinstance(crs, str) else crs.get("properties", {}).get("name")
        datum = stated_datum(crs or "")
        if datum in (Datum.GCJ02, Datum.BD09):
            return by_kind(list(outlines_in(content, datum=datum)))
        # Points from Amap are often saved under the name of WGS-84, so that name says nothing.
        return in_degrees(list(outlines_in(content)), crs, path)
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, RecursionError) as error:
        message = tr("{path} is not GeoJSON: it needs a type, and coordinates that are pairs of numbers", path=path)
        raise CrabmapError(Code.BOUNDARY_INVALID, message) from error


def outlines_in(item: dict[str, Any], datum: Datum | None = None) -> Iterator[Outline]:
    kind = item["type"]
    properties = item.get("properties") or {}
    about = item["metadata"] if isinstance(item.get("metadata"), dict) else {}
    notes = [*(value for key, value in item.items() if key != "crs"), *about.values(), *properties.values()]
    words = [note for note in notes if isinstance(note, str)]
    datum = stated_datum(" ".join(words)) or datum
    if kind == "Feature":
        group = next((word for word in words if role_of(word) in PARTS), "")
        for outline in outlines_in(item["geometry"], datum) if item["geometry"] else []:
            yield replace(outline, name=name_among(properties), group=group)
    elif kind.endswith("Collection"):
        for member in item["features" if kind == "FeatureCollection" else "geometries"]:
            yield from outlines_in(member, datum)
    elif kind.startswith("Multi"):
        for part in item["coordinates"]:
            yield from outlines_in({"type": kind.removeprefix("Multi"), "coordinates": part}, datum)
    elif points := item["coordinates"]:
        rings = {"Polygon": points, "LineString": [points], "Point": [[points]]}[kind]
        arrays = [np.array([(point[0], point[1]) for point in ring], float).reshape(-1, 2) for ring in rings]
        yield Outline("", arrays, _KINDS[kind], datum)


def in_degrees(outlines: list[Outline], crs: str | None, path: Path) -> list[Outline]:
    """The outlines by kind, moved from the coordinate system `crs` to WGS-84."""
    if crs:
        try:
            move = Transformer.from_crs(crs, "EPSG:4326", always_xy=True).transform
        except ProjError as error:
            message = tr("{path} names a coordinate system that is not known; save it in WGS-84", path=path)
            raise CrabmapError(Code.BOUNDARY_INVALID, message) from error
        if stated_datum(CRS(crs).name) is Datum.OLD:  # PROJ would leave the points where they are
            outlines = [replace(each, datum=Datum.OLD) for each in outlines]
        outlines = [replace(each, rings=[np.column_stack(move(*ring.T)) for ring in each.rings]) for each in outlines]
    return by_kind(outlines)
