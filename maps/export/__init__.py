"""Writing a `DensityMap` to a file, in the format that the file's extension names."""

from collections.abc import Callable
from pathlib import Path

from crabcore.errors import CrabmapError
from maps.density import DensityMap
from maps.export import geojson, page, tables

Exporter = Callable[[DensityMap, Path], None]

_MAP: dict[str, Exporter] = {
    ".html": page.write_page,
    ".json": tables.write_summary,
    ".geojson": geojson.write_cells,
    ".csv": tables.write_cells,
}
_SIGHTINGS: dict[str, Exporter] = {".csv": tables.write_sightings, ".geojson": geojson.write_sightings}


def export(density_map: DensityMap, path: Path, sightings: bool = False) -> None:
    exporters = _SIGHTINGS if sightings else _MAP
    if path.suffix.lower() not in exporters:
        what = "sightings" if sightings else "a map"
        raise CrabmapError(f"cannot export {what} as {path.name}: end the name with one of {', '.join(exporters)}")
    exporters[path.suffix.lower()](density_map, path)
