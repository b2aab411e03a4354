"""GeoPackage and Shapefile, through the `gis` extra.

GDAL only logs a full disk and carries on, so it is not trusted with the file itself.
"""

import io
import json
import warnings
from pathlib import Path
from typing import Any

import shapely

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import staged_folder, write_bytes
from crabcore.translation import tr
from maps.export.tables import FeatureTable

SHAPEFILE_NAMES = {
    "area_viewed_m2": "viewed_m2",
    "density_per_m2": "dens_m2",
    "low_per_m2": "low_m2",
    "high_per_m2": "high_m2",
    "change_per_m2": "change_m2",
    "searched_m2": "search_m2",
}
"""Shorter column names, since a Shapefile's have ten letters at most."""


def write_geopackage(table: FeatureTable, path: Path) -> None:
    about = {"DESCRIPTION": table.finding, "SUMMARY": json.dumps(table.summary)}
    memory = io.BytesIO()
    # Older QGIS warns of any later version.
    _write(table, memory, {}, driver="GPKG", layer=table.name, layer_metadata=about, dataset_options={"VERSION": "1.2"})
    write_bytes(path, memory.getvalue())


def write_shapefile(table: FeatureTable, path: Path) -> None:
    """Write a Shapefile. It cannot be made in memory, so it is read back to check that it is whole."""
    from pyogrio import errors, raw

    with staged_folder(path.parent) as folder, warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always", RuntimeWarning)
        scratch = str(folder / f"{path.stem}.shp")
        try:
            _write(table, scratch, SHAPEFILE_NAMES, driver="ESRI Shapefile", encoding="UTF-8")
            about, _, shapes, _ = raw.read(scratch)
            has_every_shape = sum(map(bool, shapes)) == len(table.shapes)
            whole = has_every_shape and about["crs"] == "EPSG:4326" and about["encoding"] == "UTF-8"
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
