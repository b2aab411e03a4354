"""A map's cells and its sightings as tables."""

import numpy as np
import shapely
from shapely.geometry.polygon import orient

from crabcore.times import iso_utc
from maps.density.density_map import DensityMap
from maps.density.passes import seen_shares
from maps.export.map.drawing import MapDrawing
from maps.export.map.finding import description
from maps.export.map.messages import map_translator
from maps.export.tables import FeatureTable, model_columns


def cell_table(density_map: DensityMap, language: str | None) -> FeatureTable:
    cells = density_map.cells
    plane = density_map.plane
    lon, lat = shapely.get_coordinates(plane.in_degrees(shapely.centroid(cells.shapes_m))).round(8).T
    columns = {
        "lat": lat,
        "lon": lon,
        "crabs_seen": cells.crabs_seen.astype(np.int32),
        "area_viewed_m2": cells.viewed_m2.round(4),
        "density_per_m2": cells.density_per_m2.round(6),
        "low_per_m2": cells.low_per_m2.round(6),
        "high_per_m2": cells.high_per_m2.round(6),
    }
    if density_map.pond:
        columns |= {
            "water_m2": cells.areas_m2.round(4),
            "crabs": (cells.density_per_m2 * cells.areas_m2).round(6),
            "hot_spot": cells.hot.astype(np.int32),
        }
    if change := density_map.change:
        columns |= {"change_per_m2": change.per_m2.round(6), "change": change.marks.astype(np.int32)}
    shapes = plane.in_degrees(np.array([orient(shape) for shape in cells.shapes_m], object))
    shapes = shapely.transform(shapes, lambda points: points.round(9))
    columns |= _map_columns(density_map, len(cells))
    columns |= {
        "searched_m2": cells.searched_m2.round(4).astype(float),
        "passed_m2": np.where(cells.passed_m2 > 0, cells.passed_m2.round(4), np.nan),
        "seen_share": cells.seen_share.round(4),
        **model_columns(density_map.models, len(cells)),
    }
    return _table(density_map, language, "cells", "Polygon", shapes, columns, MapDrawing(density_map).colours)


def sighting_table(density_map: DensityMap, language: str | None) -> FeatureTable:
    seen = density_map.sightings
    models = density_map.models_by_survey
    labels = {survey_id: model.label for survey_id, model in models.items()}
    columns = {
        "time_utc": np.array([iso_utc(time_s) for time_s in seen["time_s"].tolist()], object),
        "lat": seen["lat"].round(8),
        "lon": seen["lon"].round(8),
        "confidence": seen["confidence"].round(3),
        "size_m": seen["size_m"].round(3),
        "camera": seen["camera"].copy(),
        "survey": seen["survey_id"].copy(),
        **_map_columns(density_map, len(seen)),
        "seen_share": seen_shares(seen["area_m2"], seen["passed_m2"]).astype(float).round(4),
        "model": np.array([labels[each] for each in seen["survey_id"]], object),
        "starter": np.array([bool(models[each].is_starter) for each in seen["survey_id"]], np.int32),
    }
    return _table(density_map, language, "sightings", "Point", shapely.points(columns["lon"], columns["lat"]), columns)


def _map_columns(density_map: DensityMap, count: int) -> dict[str, np.ndarray]:
    columns: dict[str, np.ndarray] = {"checked": np.full(count, density_map.checked, np.int32)}
    if density_map.pond:
        columns["pond"] = np.full(count, density_map.pond.name, object)
    return columns


def _table(
    density_map: DensityMap,
    language: str | None,
    name: str,
    kind: str,
    shapes: np.ndarray,
    columns: dict[str, np.ndarray],
    colours: list[str | None] | None = None,
) -> FeatureTable:
    say = map_translator(language)
    pond = density_map.pond
    title = pond.name if pond else say("title")
    return FeatureTable(
        name, kind, shapes, columns, title, description(density_map, say), density_map.summary(), colours
    )
