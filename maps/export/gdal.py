"""GeoPackage, Shapefile and GeoTIFF, through the `gis` extra.

GDAL only logs a full disk and carries on, so it is not trusted with the file itself.
"""

import io
import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import staged_folder, write_bytes
from crabcore.translation import tr
from maps.density.density_map import DensityMap
from maps.density.passes import seen_shares
from maps.export.finding import description
from maps.export.messages import map_translator
from maps.export.tables import FeatureTable

NO_DATA = -9999.0
SHAPEFILE_NAMES = {"area_viewed_m2": "viewed_m2", "density_per_m2": "dens_m2", "low_per_m2": "low_m2"}
SHAPEFILE_NAMES |= {"high_per_m2": "high_m2", "change_per_m2": "change_m2", "searched_m2": "search_m2"}
"""Its field names have ten letters at most."""
_UNITS = {"water_m2": "m2", "crabs": "crabs", "seen_share": "m2/m2"}
_MOST_PIXELS = 10_000_000


def write_geopackage(table: FeatureTable, path: Path) -> None:
    about = {"DESCRIPTION": table.finding, "SUMMARY": json.dumps(table.summary)}
    memory = io.BytesIO()
    # Older QGIS warns of any later version.
    _write(table, memory, {}, driver="GPKG", layer=table.name, layer_metadata=about, dataset_options={"VERSION": "1.2"})
    write_bytes(path, memory.getvalue())


def write_shapefile(table: FeatureTable, path: Path) -> None:
    """It cannot be made in memory, so it is read back."""
    from pyogrio import errors, raw

    with staged_folder(path.parent) as folder, warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always", RuntimeWarning)
        scratch = str(folder / f"{path.stem}.shp")
        try:
            _write(table, scratch, SHAPEFILE_NAMES, driver="ESRI Shapefile", encoding="UTF-8")
            about, _, shapes, _ = raw.read(scratch)
            whole = (about["crs"], about["encoding"], sum(map(bool, shapes))) == (
                "EPSG:4326",
                "UTF-8",
                len(table.shapes),
            )
        except (errors.DataSourceError, errors.DataLayerError):
            whole = False
        if not whole or any(each.category is RuntimeWarning for each in complaints):
            raise CrabmapError(
                Code.OUTPUT_REFUSED, tr("could not write the whole of {path}; is the disk full?", path=path)
            )
    for index in (".qix", ".sbn", ".sbx"):  # a GIS's index of the earlier file would hide features
        path.with_suffix(index).unlink(missing_ok=True)


def _write(table: FeatureTable, target: str | io.BytesIO, names: dict[str, str], **options: Any) -> None:
    from pyogrio import raw

    fields = [names.get(name, name) for name in table.columns]
    shapes = shapely.to_wkb(table.shapes)
    raw.write(
        target, shapes, list(table.columns.values()), fields, geometry_type=table.kind, crs="EPSG:4326", **options
    )


def write_geotiff(density_map: DensityMap, path: Path, language: str) -> None:
    """On the map's own metric grid, so that nothing is resampled."""
    from rasterio import Affine, MemoryFile

    cells = density_map.cells
    if not len(cells):
        raise CrabmapError(
            Code.OUTPUT_REFUSED,
            tr(
                "a GeoTIFF needs a place to cover. {density_map}",
                density_map=description(density_map, map_translator("en")),
            ),
        )
    first = cells.squares.min(axis=0)
    last = cells.squares.max(axis=0)
    width, height = (last - first + 1).tolist()
    if width * height > _MOST_PIXELS:
        raise CrabmapError(
            Code.OUTPUT_REFUSED, tr("the surveys lie too far apart for one GeoTIFF; map one pond at a time")
        )

    # A square that a dyke cuts holds two cells, which are weighted by their water.
    kept = cells.surveyed
    every_pixel = (last[1] - cells.squares[:, 1]) * width + cells.squares[:, 0] - first[0]
    pixels = every_pixel[kept]
    summed_m2 = np.bincount(pixels, cells.areas_m2[kept], width * height)
    water_m2 = np.where(summed_m2 > 0, summed_m2, np.nan)
    bands = {
        name: np.bincount(pixels, (getattr(cells, name) * cells.areas_m2)[kept], width * height) / water_m2
        for name in ("density_per_m2", "low_per_m2", "high_per_m2")
    }
    if density_map.pond:
        bands |= {"water_m2": water_m2, "crabs": bands["density_per_m2"] * water_m2}
    areas_m2 = np.nan_to_num(cells.seen_share) * cells.passed_m2, cells.passed_m2
    bands["seen_share"] = seen_shares(*(np.bincount(every_pixel, each, width * height) for each in areas_m2))

    west_m, north_m = cells.corner_m + np.array([first[0], last[1] + 1]) * cells.cell_m
    place = {"crs": density_map.plane.wkt, "transform": Affine(cells.cell_m, 0, west_m, 0, -cells.cell_m, north_m)}
    with MemoryFile() as memory:
        with memory.open(
            "GTiff", width, height, len(bands), dtype="float32", nodata=NO_DATA, compress="deflate", **place
        ) as raster:
            raster.write(np.nan_to_num(list(bands.values()), nan=NO_DATA).reshape(-1, height, width).astype(np.float32))
            raster.descriptions = list(bands)
            raster.units = [_UNITS.get(name, "crabs/m2") for name in bands]
            raster.update_tags(
                SUMMARY=json.dumps(density_map.summary()),
                DESCRIPTION=description(density_map, map_translator(language)),
                **({"POND": density_map.pond.name} if density_map.pond else {}),
            )
        write_bytes(path, memory.read())
