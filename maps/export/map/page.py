"""`map.html`, which holds Leaflet and the map's data."""

from pathlib import Path
from typing import Any

import numpy as np
import shapely

from crabcore.translation import LANGUAGES
from maps.density.density_map import DensityMap
from maps.density.observations import ends_m
from maps.export.map import finding
from maps.export.map.drawing import CERTAINTIES, WHOLE_TREND_SHARE, MapDrawing
from maps.export.map.messages import map_translator
from maps.export.numbers import AXIS_STEPS, round_up
from maps.export.page import as_base64, read_asset, write_bilingual_page
from maps.export.palette import COLOURS, visibilities
from maps.export.shapes import rings_of
from maps.export.svg import seen_still, svg_path

_MOST_SIGHTINGS = 6000
_MOST_GAPS = 4000
_CHANGES = {-1: "fewer", 0: "same", 1: "more"}


def write_page(density_map: DensityMap, path: Path, language: str | None) -> None:
    drawing = MapDrawing(density_map) if density_map.cells.surveyed.any() else None
    data = {
        "language": language,
        "words": {each: map_translator(each).all for each in LANGUAGES},
        "colours": COLOURS,
    }
    write_bilingual_page(
        path,
        "map.html",
        language,
        map_translator,
        ["leaflet/leaflet.js", "language.js", "map.js"] if drawing else ["language.js"],
        text=finding,
        density_map=density_map,
        drawing=drawing,
        data=data | _layers(drawing) if drawing else data,
        still=drawing and still_of(drawing),
        certainties=CERTAINTIES,
        trend=_trend_chart(density_map),
        leaflet={"style": read_asset("leaflet/leaflet.css"), "licence": str(read_asset("leaflet/LICENSE"))},
    )


def still_of(drawing: MapDrawing) -> dict[str, Any]:
    """The map as plain SVG paths, for previews in chat programs, which run no script."""
    colours = np.array(drawing.colours)
    shapes_m = shapely.simplify(drawing.density_map.cells.shapes_m, 0.1)
    shades = {colour: svg_path(shapes_m[colours == colour]) for colour in sorted(filter(None, set(drawing.colours)))}
    return seen_still(drawing.water_m, drawing.seen_m) | {"shades": shades}


def _layers(drawing: MapDrawing) -> dict[str, Any]:
    """What `map.js` draws."""
    density_map = drawing.density_map
    too_many = len(density_map.sightings) > _MOST_SIGHTINGS or len(density_map.observations.gaps) > _MOST_GAPS
    return {
        "water": _polygons(drawing.water_m.simplify(0.05)),
        "hasBank": bool(density_map.pond),
        "noGo": _polygons(drawing.no_go_m),
        "hot": _polygons(drawing.union_m(density_map.cells.hot)),
        "cells": _cell_layer(drawing),
        "track": [_points(line_m) for line_m in drawing.track_m],
        "gaps": _gap_layer(density_map),
        "sightings": _sighting_layer(density_map),
        "thinned": drawing.thinned or too_many,
    }


def _cell_layer(drawing: MapDrawing) -> list[Any]:
    cells = drawing.density_map.cells
    figures = np.column_stack(
        [cells.density_per_m2, cells.low_per_m2, cells.high_per_m2, cells.crabs_seen, cells.viewed_m2]
    )
    changes: list[str | None] = [None] * len(cells)
    if change := drawing.density_map.change:
        for index in np.flatnonzero(~np.isnan(change.per_m2)):
            changes[index] = _CHANGES[change.marks[index]]
    rows = zip(
        [_polygons(shape_m.simplify(0.05)) for shape_m in cells.shapes_m],
        drawing.colours,
        drawing.certainties,
        changes,
        np.nan_to_num(figures).round(3).tolist(),
        visibilities(cells.seen_share),
        np.nan_to_num(100 * cells.seen_share).round().astype(int).tolist(),
        strict=True,
    )
    return list(rows)


def _gap_layer(density_map: DensityMap) -> list[Any]:
    """The latest gaps that have a place."""
    gaps = density_map.observations.gaps
    gaps = gaps[np.isfinite(gaps["end_lat"])]
    gaps = gaps[np.argsort(gaps["end_s"])[-_MOST_GAPS:]]
    lines = _points(np.stack(ends_m(gaps, density_map.plane), axis=1))
    return list(zip(lines, gaps["cause"], strict=True))


def _sighting_layer(density_map: DensityMap) -> list[Any]:
    """The latest sightings, and all that have a picture."""
    seen = density_map.sightings
    latest = np.arange(len(seen)) >= len(seen) - _MOST_SIGHTINGS
    seen = seen[latest | seen["jpeg"].astype(bool)]
    places = _points(np.column_stack(density_map.plane.east_north_m(seen["lat"], seen["lon"])))
    details = seen[["time_s", "confidence", "jpeg"]].tolist()
    return [
        [place, round(time_s), round(confidence, 2), jpeg and as_base64(jpeg)]
        for place, (time_s, confidence, jpeg) in zip(places, details, strict=True)
    ]


def _points(points_m: np.ndarray) -> list[Any]:
    """Leaflet puts north first."""
    return list(points_m[..., ::-1].round(2).tolist())


def _polygons(shape_m: shapely.Geometry) -> list[Any]:
    return [[_points(ring[:-1]) for ring in part] for part in rings_of(shape_m)]


def _trend_chart(density_map: DensityMap) -> dict[str, Any] | None:
    """The trend's points, in shares of the chart's width and height."""
    trend = density_map.trend
    if len(trend) < 2:
        return None
    top = round_up(max(each.per_m2.high for each in trend), AXIS_STEPS)
    first = trend[0].day
    span = trend[-1].day - first
    points = [((each.day - first) / span, each.per_m2.times(1 / top), each) for each in trend]
    return {"top": top, "points": points, "whole_share": WHOLE_TREND_SHARE}
