"""`map.html`: one file, with both languages, Leaflet and the data inside it."""

import base64
import hashlib
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from markupsafe import Markup

from crabcore.files import write_text
from crabcore.page import render_page
from crabcore.translation import LANGUAGES
from maps.density.density_map import DensityMap
from maps.density.observations import ends_m
from maps.export.map import drawing as looks
from maps.export.map import finding as text
from maps.export.map.drawing import MapDrawing, round_up, visibilities
from maps.export.map.messages import map_translator
from maps.export.shapes import rings_of
from maps.export.svg import svg_path, svg_view

_MOST_SIGHTINGS = 6000
_MOST_GAPS = 4000


def write_page(density_map: DensityMap, path: Path, language: str | None) -> None:
    says = [map_translator(each) for each in LANGUAGES]
    drawing = MapDrawing(density_map)
    mapped = bool(density_map.cells.surveyed.any())
    scripts = [
        _asset(name) for name in ("leaflet/leaflet.js", "language.js", "map.js") if mapped or name == "language.js"
    ]
    data = _layers(drawing) if mapped else {}
    page = render_page(
        "maps.export",
        "map.html",
        language=language,
        says=says,
        text=text,
        looks=looks,
        density_map=density_map,
        drawing=drawing if mapped else None,
        data=data | {"language": language, "words": {say.language: say.all for say in says}, "colours": looks.COLOURS},
        still=still_of(drawing) if mapped else None,
        trend=_trend(density_map),
        scripts=scripts,
        script_hashes=[base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts],
        leaflet={"style": _asset("leaflet/leaflet.css"), "licence": str(_asset("leaflet/LICENSE"))},
    )
    write_text(path, page)


def _asset(name: str) -> Markup:
    return Markup(files("maps.export").joinpath(f"templates/{name}").read_text(encoding="utf-8"))


def _points(points_m: np.ndarray) -> list[Any]:
    """Leaflet puts north first."""
    return list(points_m[..., ::-1].round(2).tolist())


def _polygons(shape_m: shapely.Geometry) -> list[Any]:
    return [[_points(ring[:-1]) for ring in part] for part in rings_of(shape_m)]


def _layers(drawing: MapDrawing) -> dict[str, Any]:
    density_map = drawing.density_map
    cells = density_map.cells
    gaps = density_map.observations.gaps
    seen = density_map.sightings
    values = np.column_stack(
        [cells.density_per_m2, cells.low_per_m2, cells.high_per_m2, cells.crabs_seen, cells.viewed_m2]
    )
    changes: list[str | None] = [None] * len(cells)
    if change := density_map.change:
        marked = zip(change.marks, change.per_m2, strict=True)
        changes = [None if np.isnan(per_m2) else ("same", "more", "fewer")[mark] for mark, per_m2 in marked]
    described = zip(
        cells.shapes_m,
        drawing.colours,
        drawing.certainties,
        changes,
        np.nan_to_num(values).round(3).tolist(),
        visibilities(cells.seen_share),
        np.nan_to_num(100 * cells.seen_share).round().astype(int).tolist(),
        strict=True,
    )

    thinned = drawing.thinned or len(seen) > _MOST_SIGHTINGS or len(gaps) > _MOST_GAPS
    gaps = gaps[np.isfinite(gaps["end_lat"])]
    gaps = gaps[np.argsort(gaps["end_s"])[-_MOST_GAPS:]]
    seen = seen[(np.arange(len(seen)) >= len(seen) - _MOST_SIGHTINGS) | seen["jpeg"].astype(bool)]
    places = _points(np.column_stack(density_map.plane.east_north_m(seen["lat"], seen["lon"])))
    return {
        "water": _polygons(drawing.water_m.simplify(0.05)),
        "hasBank": bool(density_map.pond),
        "noGo": _polygons(drawing.no_go_m),
        "hot": _polygons(drawing.united_m(cells.hot)),
        "cells": [[_polygons(shape_m.simplify(0.05)), *rest] for shape_m, *rest in described],
        "track": [_points(line_m) for line_m in drawing.track_m],
        "gaps": list(zip(_points(np.stack(ends_m(gaps, density_map.plane), axis=1)), gaps["cause"], strict=True)),
        "sightings": [
            [place, round(time_s), round(confidence, 2), jpeg and base64.b64encode(jpeg).decode()]
            for place, (time_s, confidence, jpeg) in zip(
                places, seen[["time_s", "confidence", "jpeg"]].tolist(), strict=True
            )
        ],
        "thinned": thinned,
    }


def still_of(drawing: MapDrawing) -> dict[str, Any]:
    """A plain picture, for previews in chat programs, which run no script."""
    colours = np.array(drawing.colours)
    shapes_m = shapely.simplify(drawing.density_map.cells.shapes_m, 0.1)
    shades = {colour: svg_path(shapes_m[colours == colour]) for colour in sorted(filter(None, set(drawing.colours)))}
    return _seen_still(drawing.water_m, drawing.seen_m) | {"shades": shades}


def seen_html(water_m: shapely.Geometry, seen_m: dict[str, shapely.Geometry]) -> Markup:
    """A still map of how well the bottom was seen, with its key. It is empty if that is unknown."""
    if not seen_m:
        return Markup()
    says = [map_translator(each) for each in LANGUAGES]
    return Markup(render_page("maps.export", "seen.html", says=says, looks=looks, still=_seen_still(water_m, seen_m)))


def _seen_still(water_m: shapely.Geometry, seen_m: dict[str, shapely.Geometry]) -> dict[str, Any]:
    """The water, and how well its bottom was seen."""
    west_m, south_m, east_m, north_m = water_m.bounds
    return {
        "view": svg_view(water_m),
        "hatch_m": max(east_m - west_m, north_m - south_m) / 50,
        "water": svg_path(water_m.simplify(0.1)),
        "seen": {word: svg_path(shape_m.simplify(0.1)) for word, shape_m in seen_m.items()},
    }


def _trend(density_map: DensityMap) -> dict[str, Any] | None:
    """In shares of the chart's width and height."""
    if len(trend := density_map.trend) < 2:
        return None
    top = round_up(max(each.per_m2.high for each in trend), (1, 1.5, 2, 3, 4, 6, 8))
    first = trend[0].day
    span = trend[-1].day - trend[0].day
    return {"top": top, "points": [((each.day - first) / span, each.per_m2.times(1 / top), each) for each in trend]}
