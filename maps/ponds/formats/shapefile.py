"""A Shapefile, loose or zipped, through GDAL."""

from pathlib import Path

import shapely
from shapely.geometry import mapping

from crabcore.errors import CrabmapError
from maps.ponds.formats.geojson import in_degrees, outlines_in
from maps.ponds.formats.outline import Outline, check_size, zip_members


def read(path: Path) -> list[Outline]:
    from pyogrio import errors, raw

    source = str(path.resolve())
    if path.suffix.lower() == ".zip":
        member, *others = zip_members(path, ".shp")
        if others:
            raise CrabmapError(f"{path} holds several Shapefiles; unpack it and name one")
        check_size(path, member.file_size)
        source = f"/vsizip/{source}/{member.filename}"
    try:
        about, _, shapes, columns = raw.read(source, force_2d=True)
    except (errors.DataSourceError, errors.DataLayerError, UnicodeDecodeError) as error:
        raise CrabmapError(f"{path} cannot be read as a Shapefile; it needs its .shx and .dbf beside it") from error
    features = [
        {
            "type": "Feature",
            "geometry": shape and mapping(shape),
            "properties": dict(zip(about["fields"], row, strict=True)),
        }
        for shape, *row in zip(shapely.from_wkb(shapes, on_invalid="ignore"), *columns, strict=True)
    ]
    return in_degrees(list(outlines_in({"type": "FeatureCollection", "features": features})), about["crs"], path)
