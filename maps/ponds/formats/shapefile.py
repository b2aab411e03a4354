"""A Shapefile, loose or zipped, through GDAL."""

from pathlib import Path

import numpy as np
import shapely
from shapely.geometry import mapping

from crabcore.codes import Code
from crabcore.decoding import decode_text
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from maps.ponds.formats.geojson import in_degrees, outlines_in
from maps.ponds.formats.outline import Outline, read_member, zip_members

_FILE_CODE = (9994).to_bytes(4, "big")
_BYTES = "ISO-8859-1"
"""Keeps each byte as it is. The .cpg file, which should name the encoding, is often missing or wrong."""


def read(path: Path) -> list[Outline]:
    from pyogrio import errors, raw

    source = str(path.resolve())
    unreadable = tr("{path} cannot be read as a Shapefile; it needs its .shx and .dbf beside it", path=path)
    member = None
    if path.suffix.lower() == ".zip":
        member, *others = zip_members(path, ".shp")
        if others:
            message = tr("{path} holds several Shapefiles; unpack it and name one", path=path)
            raise CrabmapError(Code.BOUNDARY_INVALID, message)
        source = f"/vsizip/{source}/{member.filename}"
    # GDAL goes by content, and some of its formats can point at any other file or address.
    content = read_member(path, member) if member else path.read_bytes()
    if not content.startswith(_FILE_CODE):
        raise CrabmapError(Code.BOUNDARY_INVALID, unreadable)
    try:
        about, _, shapes, columns = raw.read(source, force_2d=True, encoding=_BYTES)
    except (errors.DataSourceError, errors.DataLayerError, UnicodeDecodeError) as error:
        raise CrabmapError(Code.BOUNDARY_INVALID, unreadable) from error
    fields = [decode_text(field.encode(_BYTES)) for field in about["fields"]]
    columns = [_decoded(column) if column.dtype == object else column for column in columns]
    features = [
        {
            "type": "Feature",
            "geometry": shape and mapping(shape),
            "properties": dict(zip(fields, row, strict=True)),
        }
        for shape, *row in zip(shapely.from_wkb(shapes, on_invalid="ignore"), *columns, strict=True)
    ]
    return in_degrees(list(outlines_in({"type": "FeatureCollection", "features": features})), about["crs"], path)


def _decoded(column: np.ndarray) -> list[str | None]:
    """All at once, since one short name can be sound in two encodings."""
    lines = "\n".join(str(cell or "").replace("\n", " ") for cell in column)
    texts = decode_text(lines.encode(_BYTES)).split("\n")
    return [text or None for text in texts] if len(texts) == len(column) else [None] * len(column)
