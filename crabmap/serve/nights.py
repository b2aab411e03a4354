"""One pond's nights side by side, under the trend from which they are chosen."""

from dataclasses import dataclass
from datetime import date
from itertools import combinations
from typing import Any

import numpy as np
from flask import Blueprint, current_app, render_template, request

from crabmap.serve.state import app_state
from crabmap.serve.trips import farm_index
from maps.density.comparison import MOST_NIGHTS, NightComparer
from maps.density.days import date_of, number_of
from maps.density.density_map import DensityMap
from maps.density.farm_index import FarmIndex
from maps.density.history import DayFigure
from maps.density.visits import outline_code
from maps.export.map import finding
from maps.export.map.drawing import WHOLE_TREND_SHARE, MapDrawing
from maps.export.map.page import still_of
from maps.export.numbers import AXIS_STEPS, format_percent, round_up
from maps.export.svg import svg_path

routes = Blueprint("nights", __name__)
_MARKS = {"same": 0, "more": 1, "fewer": -1}


@dataclass(frozen=True)
class NightCard:
    """One night of those that are side by side."""

    day: date
    density_map: DensityMap
    drawing: MapDrawing
    """Of the map as it was counted. Each night has a field check of its own or none, so none is applied."""


@routes.get("/nights")
def page() -> str:
    with app_state().working():
        index = farm_index()
        if not index.ponds:
            return render_template("nights.html", ponds=[], pond=None, cards=[])
        comparer = _comparer(index, request.args.get("pond") or _latest_pond(index))
        values = _nights(comparer) if comparer.days else {"cards": []}
        return render_template("nights.html", ponds=index.ponds, pond=comparer.pond, **values)


def _latest_pond(index: FarmIndex) -> str:
    names = {outline_code(pond): pond.name for pond in index.ponds}
    return next((names[code] for code in index.visits["outline"][::-1].tolist() if code in names), index.ponds[0].name)


def _comparer(index: FarmIndex, pond_name: str) -> NightComparer:
    """The last one is kept, so that a tap fits only the night that it adds."""
    comparer: NightComparer | None = current_app.extensions.get("nights")
    if not comparer or comparer.index is not index or comparer.pond.name != pond_name:
        comparer = current_app.extensions["nights"] = NightComparer(app_state().db, index, pond_name)
    return comparer


def _days_in(name: str, known: list[date]) -> list[date]:
    """An old link may name a night whose trips have since been left out."""
    days = (date_of(number_of(text)) for text in request.args.get(name, "").split(",") if text)
    return [day for day in dict.fromkeys(days) if day in known]


def _nights(comparer: NightComparer) -> dict[str, Any]:
    days = comparer.days
    last = (_days_in("day", days) or days)[-1]
    chosen = (_days_in("nights", days) or days[: days.index(last) + 1])[-MOST_NIGHTS:]
    focus = (_days_in("at", days) or chosen)[-1]
    season = comparer.season_of(focus)
    trend = comparer.trend(season, app_state().progress)
    maps = {day: comparer.fit(day).density_map for day in sorted(chosen)}
    drawings = MapDrawing.on_one_scale([each.uncorrected or each for each in maps.values()])
    cards = [NightCard(day, each, drawing) for (day, each), drawing in zip(maps.items(), drawings, strict=True)]
    mapped = [day for day in chosen if maps[day].total]
    pair = _days_in("change", mapped)
    pair = sorted(pair if len(pair) == 2 else mapped[-2:])
    return {
        "cards": cards,
        "chosen": chosen,
        "focus": focus,
        "chart": _chart(season, trend, chosen),
        "earlier": max((day for day in days if day < season[0]), default=None),
        "later": min((day for day in days if day > season[-1]), default=None),
        "pair": pair,
        "pairs": list(combinations(sorted(mapped), 2)),
        "change": _change(comparer, cards[0].drawing, *pair) if len(pair) == 2 else None,
        "mixes_methods": comparer.mixes_methods(chosen),
        "trend_mixes_methods": comparer.mixes_methods(season),
        "mixes_models": len({model.sha256 for day in mapped for model in maps[day].models}) > 1,
        "most": MOST_NIGHTS,
        "still_of": still_of,
        "text": finding,
        "percent": format_percent,
    }


def _chart(season: list[date], trend: list[DayFigure], chosen: list[date]) -> dict[str, Any]:
    """Each night's point, in shares of the chart, with the nights that a tap on it chooses."""
    # The wide range of one short trip must not flatten the season.
    highest = max((min(each.per_m2.high, 1.5 * each.per_m2.estimate) for each in trend), default=0)
    top = round_up(highest or 1, AXIS_STEPS)
    figures = {each.day: each for each in trend}
    points = []
    for day in season:
        figure = figures.get(day)
        others = [each for each in chosen if each != day]
        points.append(
            {
                "day": day,
                "across": (day - season[0]).days / max((season[-1] - season[0]).days, 1),
                "per_m2": figure and figure.per_m2,
                "up": figure and figure.per_m2.times(1 / top),
                "is_whole": figure and figure.surveyed_share >= WHOLE_TREND_SHARE,
                "on_tap": others if day in chosen and others else [*others, day][-MOST_NIGHTS:],
            }
        )
    return {"top": top, "points": points}


def _change(comparer: NightComparer, drawing: MapDrawing, since: date, until: date) -> dict[str, Any] | None:
    change = comparer.change(since, until)
    if not change:
        return None
    shared = np.isfinite(change.per_m2)
    shapes_m = {name: drawing.union_m(shared & (change.marks == mark)) for name, mark in _MARKS.items()}
    return {"figures": change, "paths": {name: svg_path(each.simplify(0.1)) for name, each in shapes_m.items()}}
