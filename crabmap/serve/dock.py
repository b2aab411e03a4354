"""Choosing a pond's dock on its map."""

import shapely
from flask import flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from crabmap.serve.explanations import Explanation, explain_error
from crabmap.serve.forms import number
from crabmap.serve.onboard import if_started, recent_status
from crabmap.serve.state import app_state
from crabmap.wiring.baiting import remember_dock
from edge.feeding.preflight.rules import PreflightContext, boat_elsewhere
from edge.nav.estimator import BoatState
from maps.baiting.plan import Plan
from maps.baiting.planner import make_plan
from maps.export.shapes import longer_side_m
from maps.ponds.pond import Pond
from maps.store.database import reading
from maps.store.farm_settings import read_dock
from maps.store.ponds import pond_named

_LEAST_REACH_M = 10.0
_FINGER_SHARE = 0.08
"""Of the map's longer side. A tap on the bank may be this far out."""
_TRIAL_KG_M2 = 0.001


def page(trouble: Explanation | None = None, tapped_m: shapely.Point | None = None) -> str:
    with reading(app_state().db) as connection:
        pond = pond_named(connection, request.values["pond"])
        dock = read_dock(connection, pond.name)
    frame_m = pond.water_m.envelope.buffer(_reach_m(pond))
    boat_m = _boat_m(pond)
    return render_template(
        "dock.html",
        pond=pond,
        frame_m=frame_m,
        dock_m=dock and pond.plane.east_north_m(*dock),
        boat_m=boat_m if boat_m and frame_m.contains(boat_m) else None,
        tapped=tapped_m.coords[0] if tapped_m and frame_m.contains(tapped_m) else None,
        trouble=trouble,
    )


def choose() -> ResponseReturnValue:
    state = app_state()
    with state.working():
        with reading(state.db) as connection:
            pond = pond_named(connection, request.form["pond"])
        dock = place_m = None
        is_cut_off = False
        if "forget" not in request.form:
            try:
                place_m = _place_m(pond)
                dock = _on_bank(pond, place_m)
                context = PreflightContext(_trial_plan(pond, dock), boat=BoatState(place=dock), steers_to_m=0.0)
                is_cut_off = bool(boat_elsewhere(context))
            except CrabmapError as error:
                return page(explain_error(error, g.say), place_m), 422
        remember_dock(state.db, pond.name, dock)
    flash(g.say("dock_kept" if dock else "dock_forgotten", pond=pond.name))
    if is_cut_off:
        flash(g.say("dock_cut_off"), "warning")
    return redirect(url_for(".page", pond=pond.name), 303)


def _reach_m(pond: Pond) -> float:
    return max(_LEAST_REACH_M, _FINGER_SHARE * longer_side_m(pond.water_m))


def _boat_m(pond: Pond) -> shapely.Point | None:
    loop = if_started(recent_status())
    return shapely.Point(pond.plane.east_north_m(loop.fix.lat, loop.fix.lon)) if loop and loop.fix else None


def _place_m(pond: Pond) -> shapely.Point:
    if "by_boat" in request.form:
        if boat_m := _boat_m(pond):
            return boat_m
        raise CrabmapError(Code.FIX_NONE, tr("the boat has no fix"))
    if not request.form.get("east_m"):
        raise CrabmapError(Code.OPTION_INVALID, tr("Tap the dock on the map first."))
    return shapely.Point(number("east_m"), number("north_m"))


def _on_bank(pond: Pond, place_m: shapely.Point) -> tuple[float, float]:
    """The latitude and longitude of the bank by this place. Nobody can fill a hopper in open water."""
    bank_m = pond.water_m.boundary
    if not bank_m.dwithin(place_m, _reach_m(pond)):
        message = tr(
            "That place is more than {limit_m:.0f} m from the bank. A dock is on the bank.", limit_m=_reach_m(pond)
        )
        raise CrabmapError(Code.OPTION_INVALID, message)
    lat, lon = pond.plane.lat_lon(*shapely.shortest_line(bank_m, place_m).coords[0])
    return round(float(lat), 7), round(float(lon), 7)


def _trial_plan(pond: Pond, dock: tuple[float, float]) -> Plan:
    """A route from the dock for a day's ration, so that it has the refills that a real one would."""
    state = app_state()
    settings = state.baiting()
    day_kg = state.farm().status(pond, state.now_s()).ration.day_kg or 0
    ration_kg = max(day_kg, min(_TRIAL_KG_M2 * pond.area_m2, settings.hopper_kg))
    return make_plan(pond, ration_kg, settings, dock=dock, progress=state.progress)
