"""Writing a `DensityMap` to a file, in the format that the file's extension names."""

import json
from pathlib import Path

from crabcore.files import write_text
from crabcore.translation import tr
from maps.density.density_map import DensityMap
from maps.export.formats import FileFormats, table_writers
from maps.export.map.finding import description
from maps.export.map.geotiff import write_geotiff
from maps.export.map.messages import map_translator
from maps.export.map.page import write_page
from maps.export.map.tables import cell_table, sighting_table

WITH_TREND = (".html", ".pdf", ".json")


def _write_picture(density_map: DensityMap, path: Path, language: str | None) -> None:
    from maps.export.map.picture import write_picture  # Matplotlib takes a second to import

    write_picture(density_map, path, language)


def _write_summary(density_map: DensityMap, path: Path, language: str | None) -> None:
    summary = density_map.summary() | {"description": description(density_map, map_translator(language))}
    write_text(path, json.dumps(summary, indent=2) + "\n")


_MAP_FORMATS = FileFormats[DensityMap](
    {
        ".html": write_page,
        ".png": _write_picture,
        ".pdf": _write_picture,
        ".json": _write_summary,
        **table_writers(cell_table),
        ".tif": write_geotiff,
        ".tiff": write_geotiff,
    },
    tr("cannot export a map as {name}: end the name with one of {suffixes}"),
)
_SIGHTING_FORMATS = FileFormats[DensityMap](
    table_writers(sighting_table), tr("cannot export sightings as {name}: end the name with one of {suffixes}")
)


def check_request(path: Path, sightings: bool, language: str | None) -> None:
    """Refuse an extension or a language that `export` would refuse, before the map is made."""
    formats = _SIGHTING_FORMATS if sightings else _MAP_FORMATS
    formats.check(path, language)


def export(density_map: DensityMap, path: Path, sightings: bool = False, language: str | None = None) -> None:
    """Write the map, or its sightings. With no language, a page follows the browser and the rest are in English."""
    formats = _SIGHTING_FORMATS if sightings else _MAP_FORMATS
    formats.write(density_map, path, language)
