"""Listing, adding and removing ponds."""

import os
import re
import tempfile
from pathlib import Path

from flask import Blueprint, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from crabmap.serve.explanations import Explanation, explain_error
from crabmap.serve.forms import number
from crabmap.serve.state import app_state
from crabmap.serve.trips import TRIPS_AT_ONCE, recent_trips
from crabmap.wiring.ponds import add_pond
from maps.export.svg import svg_path, svg_view
from maps.geo import MU_M2
from maps.ponds.formats.outline import MAX_FILE_BYTES
from maps.ponds.pond import Pond
from maps.store.database import editing, reading
from maps.store.ponds import remove_pond

routes = Blueprint("ponds", __name__)
_MAX_BANK_M = 20
_INSIDE_LABEL = tr("Other outlines inside the pond are")
_INSIDE_CHOICES = {
    "": tr("What their names say"),
    "island": tr("Islands"),
    "no-go": tr("No-go zones"),
    "water": tr("Part of the water"),
}


@routes.get("/ponds")
def page(trouble: Explanation | None = None) -> str:
    trips = []
    if app_state().has_store:
        with app_state().working(), reading(app_state().db) as connection:
            trips = [trip for trip in recent_trips(connection) if trip.lon is not None][:TRIPS_AT_ONCE]
    ponds = [
        {
            "name": each.name,
            "mu": _mu(each),
            "view": svg_view(each.water_m),
            "path": svg_path(each.water_m.simplify(0.3)),
        }
        for each in app_state().ponds()
    ]
    return render_template(
        "ponds.html",
        ponds=ponds,
        trips=trips,
        trouble=trouble,
        most_bytes=MAX_FILE_BYTES,
        inside_label=_INSIDE_LABEL,
        inside_choices=_INSIDE_CHOICES,
    )


@routes.post("/ponds")
def add() -> ResponseReturnValue:
    with tempfile.TemporaryDirectory(prefix="crabmap-") as scratch, app_state().working():
        try:
            pond, remark = _add(Path(scratch))
        except CrabmapError as error:
            explanation = explain_error(error, g.say, "bad_boundary")
            detail = explanation.detail.replace(scratch + os.sep, "")  # the farmer knows nothing of that folder
            return page(Explanation(explanation.text, detail)), 422
    flash(g.say("pond_added", name=pond.name, mu=_mu(pond)))
    if remark:
        flash(g.say("pond_unvisited"), "warning")
    return redirect(url_for(".page"), 303)


@routes.post("/ponds/remove")
def remove() -> ResponseReturnValue:
    with app_state().working(), editing(app_state().db) as connection:
        remove_pond(connection, request.form["name"])
    flash(g.say("pond_removed", name=request.form["name"]))
    return redirect(url_for(".page"), 303)


def _add(scratch: Path) -> tuple[Pond, str | None]:
    form = request.form
    from_lap = form.get("source") == "lap"
    boundary = _uploaded("boundary", scratch)
    lap = from_lap or "lap" in form
    bank_m = number("bank_m", 0)  # a track file is a lap whether or not that box is ticked
    if not 0 <= bank_m <= _MAX_BANK_M:
        message = tr("the distance from the bank must be from 0 to {max_m} m", max_m=_MAX_BANK_M)
        raise CrabmapError(Code.BANK_DISTANCE_INVALID, message)
    return add_pond(
        form["name"],
        boundary[0] if boundary and not from_lap else None,
        db=app_state().db,
        survey=form.get("survey") if from_lap else None,
        datum=None if from_lap else form.get("datum") or None,
        feature=None if from_lap else form.get("feature", "").strip() or None,
        islands=_uploaded("islands", scratch),
        no_go=_uploaded("no_go", scratch),
        lap=lap,
        bank_m=bank_m,
        replace="replace" in form,
        inside=None if from_lap else form.get("inside") or None,
        drop_zones="drop_zones" in form,
    )


def _uploaded(field: str, scratch: Path) -> list[Path]:
    """Save the field's file, if it has one. Of the name that the browser gives, only the extension is used."""
    upload = request.files.get(field)
    if not upload:
        return []
    suffix = re.search(r"\.[A-Za-z]{1,8}\Z", upload.filename or "")
    path = scratch / (field + suffix[0] if suffix else field)
    upload.save(path)
    return [path]


def _mu(pond: Pond) -> str:
    return f"{pond.area_m2 / MU_M2:,.1f}"
