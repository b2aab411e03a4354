"""Past trips, by survey day, and their maps."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date
from importlib.util import find_spec

import numpy as np
import shapely
from flask import Blueprint, Response, abort, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import Connection

from crabmap.serve.forms import map_request, written
from crabmap.serve.state import app_state
from maps.density.days import date_of, day_numbers, survey_day
from maps.export.map import drawing, export, finding
from maps.export.map.page import still_of
from maps.store.database import editing, reading
from maps.store.ponds import list_ponds
from maps.store.read import sample_track
from maps.store.supersede import reels
from maps.store.surveys import SurveyListing, list_surveys, set_excluded

routes = Blueprint("trips", __name__)
TRIPS_AT_ONCE = 30
_LEAST_SHARE = 0.2
_LEAST_POINTS = 12
"""Of a trip's sampled track, for a place to have been visited. Twelve points are a minute of one camera."""
_PLAIN = (".png", ".pdf", ".html", ".csv", ".kml", ".geojson", ".json")
_WITH_GIS = (".gpkg", ".tif")


@dataclass
class SurveyDay:
    """The trips of one survey day, and where they went."""

    places: set[str] = field(default_factory=set)
    """Ponds' names, and the empty one for water that is in no pond."""
    trips: list[SurveyListing] = field(default_factory=list)


def recent_trips(connection: Connection) -> list[SurveyListing]:
    """The trips that have not been superseded, the latest first."""
    return [trip for trip in reversed(list_surveys(connection)) if trip.state != "superseded"]


@routes.get("/maps")
def days() -> str:
    first = max(request.args.get("skip", 0, type=int), 0)
    found = {}
    more = False
    if app_state().has_store:
        with app_state().working(), reading(app_state().db) as connection:
            trips = recent_trips(connection)[first:]
            found = _by_day(connection, trips[:TRIPS_AT_ONCE])
            more = len(trips) > TRIPS_AT_ONCE
    return render_template("days.html", days=found, older=more and first + TRIPS_AT_ONCE)


def _by_day(connection: Connection, trips: list[SurveyListing]) -> dict[date, SurveyDay]:
    ponds = list_ponds(connection)
    all_reels = reels(connection)
    found = defaultdict[date, SurveyDay](SurveyDay)
    for trip in trips:
        lons, lats, times_s = sample_track(connection, [reel for reel in all_reels if reel.survey_id == trip.id]).T
        numbers = day_numbers(times_s, lons)
        places = np.full(len(lons), "", object)
        for pond in ponds:
            places[shapely.contains_xy(pond.water.buffer(3e-5), lons, lats)] = pond.name  # about 3 m
        for number in np.unique(numbers):
            day = found[date_of(number)]
            day.trips.append(trip)
            names, counts = np.unique(places[numbers == number], return_counts=True)
            if trip.state != "excluded":
                day.places.update(names[counts >= min(_LEAST_SHARE * counts.sum(), _LEAST_POINTS)])
        if not len(numbers):
            found[survey_day(trip.start_s, trip.lon or 0)].trips.append(trip)
    return dict(sorted(found.items(), reverse=True))


@routes.post("/trip")
def exclude() -> ResponseReturnValue:
    with app_state().working(), editing(app_state().db) as connection:
        set_excluded(connection, request.form["id"], request.form["excluded"] == "yes")
    return redirect(url_for(".days", skip=request.form.get("skip", type=int) or None), 303)


@routes.get("/map")
def summary() -> str:
    found = app_state().map_of(map_request())
    drawn = drawing.MapDrawing(found) if found.cells.surveyed.any() else None
    return render_template(
        "summary.html",
        density_map=found,
        where={"pond": found.pond and found.pond.name, "day": found.days and found.days[1]},
        drawing=drawn,
        still=drawn and still_of(drawn),
        text=finding,
        suffixes=_suffixes(),
    )


@routes.get("/map/file")
def download() -> Response:
    """The map as a file. A web page is shown unless `save` is given, and the rest are always saved."""
    suffix = request.args["as"]
    if suffix not in _suffixes():
        abort(404)
    sightings = "sightings" in request.args
    save = suffix != ".html" or "save" in request.args
    with app_state().working():
        found = app_state().map_of(map_request())
        stem = "sightings" if sightings else "map"
        if found.pond:
            stem = f"{found.pond.name}-{stem}"
        if found.days:
            stem = f"{stem}-{found.days[1]}"
        return written(stem, suffix, lambda path: export(found, path, sightings, g.say.language), save)


def _suffixes() -> tuple[str, ...]:
    return _PLAIN + (_WITH_GIS if find_spec("pyogrio") and find_spec("rasterio") else ())
