"""The map as a GeoTIFF, through the `gis` extra. It is made in memory, since GDAL only logs a full disk."""

import json
from pathlib import Path

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import write_bytes
from crabcore.translation import Message, join_messages, tr
from maps.density.density_map import DensityMap
from maps.density.gap_messages import CAUSE_MESSAGES
from maps.density.passes import seen_shares
from maps.export.map.finding import description
from maps.export.map.messages import map_translator

NO_DATA = -9999.0
_UNITS = {"water_m2": "m2", "crabs": "crabs", "seen_share": "m2/m2"}
_MOST_PIXELS = 10_000_000


def write_geotiff(density_map: DensityMap, path: Path, language: str | None) -> None:
    """Write a band for each figure, on the map's own metric grid, so that nothing is resampled."""
    from rasterio import Affine, MemoryFile

    cells = density_map.cells
    if not len(cells):
        raise CrabmapError(Code.OUTPUT_REFUSED, _why_no_place(density_map))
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
    seen_m2 = np.bincount(every_pixel, np.nan_to_num(cells.seen_share) * cells.passed_m2, width * height)
    passed_m2 = np.bincount(every_pixel, cells.passed_m2, width * height)
    bands["seen_share"] = seen_shares(seen_m2, passed_m2)

    west_m, north_m = cells.corner_m + np.array([first[0], last[1] + 1]) * cells.cell_m
    place = {"crs": density_map.plane.wkt, "transform": Affine(cells.cell_m, 0, west_m, 0, -cells.cell_m, north_m)}
    tags = {
        "SUMMARY": json.dumps(density_map.summary()),
        "DESCRIPTION": description(density_map, map_translator(language)),
    }
    if density_map.pond:
        tags["POND"] = density_map.pond.name
    with MemoryFile() as memory:
        with memory.open(
            "GTiff", width, height, len(bands), dtype="float32", nodata=NO_DATA, compress="deflate", **place
        ) as raster:
            raster.write(np.nan_to_num(list(bands.values()), nan=NO_DATA).reshape(-1, height, width).astype(np.float32))
            raster.descriptions = list(bands)
            raster.units = [_UNITS.get(name, "crabs/m2") for name in bands]
            raster.update_tags(**tags)
        write_bytes(path, memory.read())


def _why_no_place(density_map: DensityMap) -> Message:
    reasons = []
    if density_map.days:
        first, last = density_map.days
        days = first if first == last else tr("{first} to {last}", first=first, last=last)
        reasons.append(tr("No clear bottom was seen on {days}, so there is no map.", days=days))
    else:
        reasons.append(tr("There is no survey to map."))
    if cause := CAUSE_MESSAGES.get(density_map.unmapped_cause or ""):
        reasons.append(tr("Main cause: {cause}. {remedy}", cause=cause.phrase, remedy=cause.remedy))
    return tr("a GeoTIFF needs a place to cover. {reasons}", reasons=join_messages(" ", reasons))
