"""Writing a `DensityMap` to a file, in the format that the file's extension names."""

import json
from collections.abc import Callable
from pathlib import Path

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import write_text
from crabcore.translation import LANGUAGES, tr
from maps.density.density_map import DensityMap
from maps.export import gdal, text_formats
from maps.export.map import geotiff, page
from maps.export.map.finding import description
from maps.export.map.messages import map_translator
from maps.export.map.tables import FeatureTable, cell_table, sighting_table

_TABLES: dict[str, Callable[[FeatureTable, Path], None]] = {
    ".csv": text_formats.write_table_csv,
    ".geojson": text_formats.write_geojson,
    ".kml": text_formats.write_kml,
    ".gpkg": gdal.write_geopackage,
    ".shp": gdal.write_shapefile,
}
_MAPS = (".html", ".png", ".pdf", ".json", *_TABLES, ".tif", ".tiff")
WITH_TREND = (".html", ".pdf", ".json")


def check_request(path: Path, sightings: bool, language: str | None) -> None:
    suffixes = _TABLES if sightings else _MAPS
    if path.suffix.lower() not in suffixes:
        what = "sightings" if sightings else "a map"
        raise CrabmapError(
            Code.OUTPUT_REFUSED,
            tr(
                "cannot export {what} as {name}: end the name with one of {suffixes}",
                what=what,
                name=path.name,
                suffixes=", ".join(suffixes),
            ),
        )
    if language not in (None, *LANGUAGES):
        raise CrabmapError(
            Code.OUTPUT_REFUSED,
            tr("the language must be {languages}, not {language}", languages=" or ".join(LANGUAGES), language=language),
        )


def export(density_map: DensityMap, path: Path, sightings: bool = False, language: str | None = None) -> None:
    """With no language, the page follows its reader's browser, and the rest are in English."""
    check_request(path, sightings, language)
    suffix = path.suffix.lower()
    if suffix in _TABLES:
        _TABLES[suffix]((sighting_table if sightings else cell_table)(density_map, language or "en"), path)
    elif suffix == ".html":
        page.write_page(density_map, path, language)
    elif suffix == ".json":
        write_summary(density_map, path, language or "en")
    elif suffix in (".png", ".pdf"):
        from maps.export.map.picture import write_picture  # Matplotlib takes a second to import

        write_picture(density_map, path, language or "en")
    else:
        geotiff.write_geotiff(density_map, path, language or "en")


def write_summary(density_map: DensityMap, path: Path, language: str) -> None:
    summary = density_map.summary() | {"description": description(density_map, map_translator(language))}
    write_text(path, json.dumps(summary, indent=2) + "\n")
