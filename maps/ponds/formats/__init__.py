"""One reader per kind of boundary file. Each gives the file's outlines, unchecked."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from maps.ponds.datums import Datum, stated_datum
from maps.ponds.formats import corners, geojson, shapefile, xml
from maps.ponds.formats.outline import Outline, check_size

READERS: dict[str, Callable[[Path], list[Outline]]] = {
    ".geojson": geojson.read,
    ".json": geojson.read,
    ".kml": xml.read_kml,
    ".kmz": xml.read_kmz,
    ".ovkml": xml.read_kml,
    ".ovkmz": xml.read_kmz,
    ".gpx": xml.read_gpx,
    ".shp": shapefile.read,
    ".zip": shapefile.read,
    ".csv": corners.read,
    ".tsv": corners.read,
    ".txt": corners.read,
}


def read_outlines(path: Path) -> list[Outline]:
    check_size(path, path.stat().st_size)
    if path.suffix.lower() in (".ovobj", ".ovjsn"):
        message = tr("{path} is in Ovital's own format; export it from Ovital as ovkml or KML", path=path)
        raise CrabmapError(Code.BOUNDARY_INVALID, message)
    if path.suffix.lower() not in READERS or not path.is_file():
        message = tr(
            "{path} is not a boundary: give a file that ends in {suffixes}, or the track of a lap",
            path=path,
            suffixes=", ".join(READERS),
        )
        raise CrabmapError(Code.BOUNDARY_FORMAT, message)
    outlines = READERS[path.suffix.lower()](path)
    if not outlines:
        raise CrabmapError(Code.BOUNDARY_INVALID, tr("{path} holds no polygon, line or corners", path=path))
    if stated_datum(path.stem) not in (None, Datum.WGS84):  # the name may have outlived a conversion, so ask
        return [replace(each, datum=each.datum or Datum.UNCLEAR) for each in outlines]
    return outlines
