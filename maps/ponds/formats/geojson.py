"""GeoJSON, and the geometries of any library that gives them in that form."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pyproj import Transformer
from pyproj.exceptions import ProjError

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from maps.ponds.formats.outline import Outline, best_kind

_NAME_KEYS = ("name", "名称", "pond", "title")
_KINDS = {"Polygon": "polygon", "LineString": "line", "Point": "point"}


def read(path: Path) -> list[Outline]:
    try:
        content = json.loads(path.read_bytes())
    except UnicodeDecodeError as error:
        message = tr("{path} is not UTF-8 text; save it again as UTF-8", path=path)
        raise CrabmapError(Code.BOUNDARY_INVALID, message) from error
    except (ValueError, RecursionError) as error:
        message = tr("{path} is not valid JSON, or is cut short: {error}", path=path, error=error)
        raise CrabmapError(Code.BOUNDARY_INVALID, message) from error
    try:
        # Before RFC 7946 a file could name another system, and QGIS still writes those.
        crs = (content.get("crs") or {}).get("properties", {}).get("name")
        return in_degrees(list(outlines_in(content)), crs, path)
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, RecursionError) as error:
        message = tr("{path} is not GeoJSON: it needs a type, and coordinates that are pairs of numbers", path=path)
        raise CrabmapError(Code.BOUNDARY_INVALID, message) from error


def outlines_in(item: dict[str, Any], name: str = "") -> Iterator[Outline]:
    kind = item["type"]
    if kind == "Feature":
        properties = {key.lower(): value for key, value in (item.get("properties") or {}).items()}
        name = next((str(properties[key]) for key in _NAME_KEYS if properties.get(key) is not None), "")
        if item["geometry"]:
            yield from outlines_in(item["geometry"], name)
    elif kind.endswith("Collection"):
        for member in item["features" if kind == "FeatureCollection" else "geometries"]:
            yield from outlines_in(member, name)
    elif kind.startswith("Multi"):
        for part in item["coordinates"]:
            yield from outlines_in({"type": kind.removeprefix("Multi"), "coordinates": part}, name)
    elif points := item["coordinates"]:
        rings = {"Polygon": points, "LineString": [points], "Point": [[points]]}[kind]
        yield Outline(name, [np.array([(point[0], point[1]) for point in ring], float) for ring in rings], _KINDS[kind])


def in_degrees(outlines: list[Outline], crs: str | None, path: Path) -> list[Outline]:
    """The outlines of the best kind, moved from the coordinate system `crs` to WGS-84."""
    if crs:
        try:
            move = Transformer.from_crs(crs, "EPSG:4326", always_xy=True).transform
        except ProjError as error:
            message = tr("{path} names a coordinate system that is not known; save it in WGS-84", path=path)
            raise CrabmapError(Code.BOUNDARY_INVALID, message) from error
        outlines = [Outline(o.name, [np.column_stack(move(*ring.T)) for ring in o.rings], o.kind) for o in outlines]
    return best_kind(outlines)
