"""`map.html`: the finding and an SVG map, in one file."""

import math
from bisect import bisect_right
from pathlib import Path
from typing import Any

import numpy as np

from crabcore.files import write_text
from crabcore.page import render_page
from crabcore.times import utc_datetime
from maps.density import MU_M2, DensityMap
from maps.density.grid import Cell

_COLOURS = (
    "#fff3b0",
    "#fec965",
    "#f98e3a",
    "#d94b2b",
    "#8f1330",
)  # darker with each step, for any colour vision
_TOO_LITTLE = "#d5dade"
_WIDTH = 1000


def write_page(density_map: DensityMap, path: Path) -> None:
    values: dict[str, Any] = {"summary": density_map.summary(), "drawing": None}
    if density_map.density_per_m2 is not None:
        efforts = density_map.observations.efforts
        start, end = utc_datetime(efforts["start_s"].min()), utc_datetime(efforts["end_s"].max())
        values |= {
            "drawing": _drawing(density_map),
            "period": f"{start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M} UTC",
            "per_mu": density_map.density_per_m2 * MU_M2,
            "cell_m": density_map.cell_m,
            "too_little": _TOO_LITTLE,
        }
    write_text(path, render_page("maps.export", "map.html", **values))


def _round_up(value: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(value))
    return next(step * power for step in (1, 2, 5, 10) if step * power >= value)


def _drawing(density_map: DensityMap) -> dict[str, Any]:
    grid, efforts, sightings = density_map.grid, density_map.observations.efforts, density_map.sightings
    corners_m = np.array([(cell.west_m, cell.south_m) for cell in grid.cells])
    centre_m, size_m = (
        (corners_m.min(0) + corners_m.max(0) + grid.cell_m) / 2,
        np.ptp(corners_m, axis=0) + 2 * grid.cell_m,
    )
    scale = _WIDTH / max(size_m[0], size_m[1] / 1.2)
    height = round(size_m[1] * scale)

    def xy(east_m: Any, north_m: Any) -> list[list[float]]:
        x, y = _WIDTH / 2 + (east_m - centre_m[0]) * scale, height / 2 - (north_m - centre_m[1]) * scale
        return np.column_stack([x, y]).round(1).tolist()

    starts, ends = (
        xy(*grid.plane.east_north_m(efforts[f"{end}_lat"], efforts[f"{end}_lon"])) for end in ("start", "end")
    )
    densities = [cell.density_per_m2 for cell in grid.cells if cell.density_per_m2]
    step = _round_up(float(np.quantile(densities, 0.9)) / len(_COLOURS)) if densities else 0.1
    limits = [step * index for index in range(1, len(_COLOURS))]
    labels = [f"{limit - step:.3g} to {limit:.3g}" for limit in limits] + [f"{limits[-1]:.3g} or more"]

    def shown(cell: Cell) -> dict[str, Any]:
        ((x, y),), density = xy(cell.west_m, cell.south_m + grid.cell_m), cell.density_per_m2
        colour = _TOO_LITTLE if density is None else _COLOURS[bisect_right(limits, density)]
        return {
            "x": x,
            "y": y,
            "colour": colour,
            "label": f"{cell.crabs_seen} seen on {cell.area_viewed_m2:.1f} m²",
        }

    bar_m = _round_up(_WIDTH / scale / 8)
    return {
        "height": height,
        "cell_side": round(grid.cell_m * scale, 1),
        "cells": [shown(cell) for cell in grid.cells],
        "classes": list(zip(_COLOURS, labels, strict=True)),
        "track": "".join(f"M{a[0]} {a[1]}L{b[0]} {b[1]}" for a, b in zip(starts, ends, strict=True)),
        "sightings": "".join(
            f"M{x} {y}h0" for x, y in xy(*grid.plane.east_north_m(sightings["lat"], sightings["lon"]))
        ),
        "dot": round(float(np.clip(0.4 * scale, 5, 12)), 1),
        "bar_m": bar_m,
        "bar_length": round(bar_m * scale, 1),
        "typical_area_m2": float(np.median([cell.area_viewed_m2 for cell in grid.cells])),
    }
