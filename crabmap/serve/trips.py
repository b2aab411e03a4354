"""Past trips, by survey day, and their maps."""

from importlib.util import find_spec
from typing import Any

from flask import Blueprint, Response, abort, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from crabcore.errors import CrabmapError
from crabmap.serve.explanations import explain_error
from crabmap.serve.forms import map_request, written
from crabmap.serve.state import app_state
from crabmap.serve.trip_pages import TripPage, read_trip_page
from maps.density.farm_index import FarmIndex, read_index
from maps.density.listings import ListingFilter, list_trips
from maps.export.listings import write_trips
from maps.export.map import drawing, export, finding
from maps.export.map.page import still_of
from maps.store.database import editing
from maps.store.surveys import set_excluded

routes = Blueprint("trips", __name__)
_FILTERS = ("pond", "from", "to")
_PLAIN = (".png", ".pdf", ".html", ".csv", ".kml", ".geojson", ".json")
_WITH_GIS = (".gpkg", ".tif")


def farm_index() -> FarmIndex:
    """The store's index. A mistake in the ration's table must not hide the maps."""
    try:
        return app_state().farm().index
    except CrabmapError:
        return read_index(app_state().db, app_state().progress, with_feedings=False)


@routes.get("/maps")
def days() -> ResponseReturnValue:
    state = app_state()
    page = TripPage()
    ponds = []
    trouble = None
    if state.has_store:
        with state.working():
            index = farm_index()
            ponds = index.ponds
            try:
                page = read_trip_page(state.db, index, _filter(), request.args.get("until") or None)
            except CrabmapError as error:
                trouble = explain_error(error, g.say)
    text = render_template("days.html", page=page, ponds=ponds, only=given(*_FILTERS), trouble=trouble)
    return text, 422 if trouble else 200


@routes.get("/maps/file")
def listing() -> Response:
    """The filtered trips of all the pages, as a table."""
    state = app_state()
    with state.working():
        trips = list_trips(state.db, _filter(), farm_index())
    return written("-".join(["trips", *given(*_FILTERS).values()]), ".csv", lambda path: write_trips(trips, path))


@routes.post("/trip")
def exclude() -> ResponseReturnValue:
    with app_state().working(), editing(app_state().db) as connection:
        set_excluded(connection, request.form["id"], request.form["excluded"] == "yes")
    place = given(*_FILTERS, "until", "night")
    return redirect(url_for(".days", _anchor="changed" if "night" in place else None, **place), 303)


def given(*names: str) -> dict[str, Any]:
    """Those of these arguments of the URL that are not empty."""
    return {name: request.args[name] for name in names if request.args.get(name)}


def _filter() -> ListingFilter:
    return ListingFilter(*map(given(*_FILTERS).get, _FILTERS))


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
