"""Adding, importing, renaming and removing ponds."""

from pathlib import Path
from typing import Any

from flask import Blueprint, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from crabmap.serve.forms import number, refusal, upload_folder, uploaded, without_folder
from crabmap.serve.state import app_state
from crabmap.wiring.ponds import add_pond, import_ponds
from maps.density.farm_index import FarmIndex
from maps.density.visits import outline_code
from maps.export.numbers import format_mu
from maps.ponds.formats.outline import MAX_FILE_BYTES
from maps.ponds.pond import Pond
from maps.store.database import editing
from maps.store.ponds import checked_name, find_pond, remove_pond, rename_pond

routes = Blueprint("ponds", __name__)
_MAX_BANK_M = 20
_MOST_TRIPS = 60
"""More than one night's round."""


def form_values(index: FarmIndex) -> dict[str, Any]:
    """The values for `pond_forms.html`."""
    return {"trips": _latest_trips(index), "most_bytes": MAX_FILE_BYTES}


def _latest_trips(index: FarmIndex) -> list[dict[str, Any]]:
    """Those that may have been a lap, the latest first."""
    names = {outline_code(pond): pond.name for pond in index.ponds}
    trips: dict[str, dict[str, Any]] = {}
    for reel_index, outline in index.visits[index.visits["under_way"]][["reel", "outline"]][::-1].tolist():
        reel = index.reels[reel_index]
        if not reel.superseded and (reel.survey_id in trips or len(trips) < _MOST_TRIPS):
            trip = trips.setdefault(reel.survey_id, {"reel": reel, "ponds": {}})
            trip["ponds"][names.get(outline)] = True
    return [
        {
            "id": survey_id,
            "start_s": trip["reel"].start_s,
            "minutes": round((trip["reel"].end_s - trip["reel"].start_s) / 60),
            "ponds": [name for name in reversed(trip["ponds"]) if name],
        }
        for survey_id, trip in trips.items()
    ]


@routes.post("/ponds")
def add() -> ResponseReturnValue:
    try:
        with upload_folder() as folder, app_state().working():
            pond, remark = _add(folder)
    except CrabmapError as error:
        return _refused(error, "add")
    flash(g.say("pond_added", name=pond.name, mu=format_mu(pond.area_m2)))
    if remark:
        flash(g.say("pond_unvisited"), "warning")
    return redirect(url_for("farm.page"), 303)


def _add(folder: Path) -> tuple[Pond, str | None]:
    form = request.form
    from_lap = form.get("source") == "lap"
    boundary = uploaded("boundary", folder)
    return add_pond(
        form["name"],
        boundary[0] if boundary and not from_lap else None,
        db=app_state().db,
        survey=form.get("survey") if from_lap else None,
        feature=None if from_lap else form.get("feature", "").strip() or None,
        islands=uploaded("islands", folder),
        no_go=uploaded("no_go", folder),
        lap=from_lap or "lap" in form,
        **_boundary_options(from_lap),
    )


def _boundary_options(from_lap: bool = False) -> dict[str, Any]:
    form = request.form
    bank_m = number("bank_m", 0)  # a track file is a lap whether or not that box is ticked
    if not 0 <= bank_m <= _MAX_BANK_M:
        message = tr("the distance from the bank must be from 0 to {max_m} m", max_m=_MAX_BANK_M)
        raise CrabmapError(Code.BANK_DISTANCE_INVALID, message)
    return {
        "datum": None if from_lap else form.get("datum") or None,
        "inside": None if from_lap else form.get("inside") or None,
        "bank_m": bank_m,
        "replace": "replace" in form,
        "drop_zones": "drop_zones" in form,
    }


@routes.post("/ponds/import")
def import_file() -> ResponseReturnValue:
    """The answer is a page of its own, since the notes on 40 ponds would not fit in the session's cookie."""
    try:
        with upload_folder() as folder, app_state().working():
            if not (files := uploaded("boundary", folder)):
                raise CrabmapError(Code.OPTION_INVALID, tr("Choose a file."))
            result = import_ponds(files[0], db=app_state().db, **_boundary_options())
    except CrabmapError as error:
        return _refused(error, "import")
    notes = [without_folder(note, folder) for note in result.notes]
    return render_template("imported.html", result=result, notes=notes, format_mu=format_mu)


def _refused(error: CrabmapError, form: str) -> ResponseReturnValue:
    index = app_state().farm().index
    return render_template("ponds.html", form=form, **form_values(index), **refusal(error, "bad_boundary")), 422


@routes.post("/ponds/rename")
def rename() -> ResponseReturnValue:
    name = request.form["name"]
    try:
        new_name = checked_name(request.form["new_name"])
        with app_state().working(), editing(app_state().db) as connection:
            is_done = not find_pond(connection, name) and find_pond(connection, new_name)  # as by a second tap
            if not is_done:
                rename_pond(connection, name, new_name)
    except CrabmapError as error:
        return render_template("ponds.html", form="rename", name=name, **refusal(error)), 422
    if not is_done:
        flash(g.say("pond_renamed", name=name, new_name=new_name))
    return redirect(url_for("farm.pond", pond=new_name), 303)


@routes.post("/ponds/remove")
def remove() -> ResponseReturnValue:
    with app_state().working(), editing(app_state().db) as connection:
        remove_pond(connection, request.form["name"])
    flash(g.say("pond_removed", name=request.form["name"]))
    return redirect(url_for("farm.page"), 303)
