"""The Feed tab: the boat's plan, tonight's round, and a plan for the farmer's own figure."""

from typing import Any

from flask import Blueprint, Response, flash, g, redirect, render_template, request, url_for
from flask.blueprints import BlueprintSetupState
from flask.typing import ResponseReturnValue

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from crabmap.serve import dock, drafts, history, offer
from crabmap.serve.explanations import Explanation, explain_error
from crabmap.serve.forms import number
from crabmap.serve.onboard import ActivationLog, if_started, plan_parts, recent_status
from crabmap.serve.preparer import RoundPreparer, round_preparer
from crabmap.serve.state import app_state
from crabmap.serve.tonight import dock_for, due_kg
from crabmap.wiring import feeding
from crabmap.wiring.record import log_entries
from maps.baiting.plan import Plan
from maps.baiting.planner import plan_pond
from maps.density.days import farm_day
from maps.export.numbers import format_kg
from maps.export.svg import svg_lines, svg_path, svg_view
from maps.farm.status import FarmBook
from maps.ponds.pond import Pond
from maps.store.database import reading
from maps.store.entries import EntryKind, PondEntry
from maps.store.ponds import list_ponds, pond_named

routes = Blueprint("feed", __name__)
routes.get("/feed/offer", endpoint="offer")(offer.answer)
routes.get("/plan/<uuid:plan_id>")(drafts.draft)
routes.get("/plan/<uuid:plan_id>/file")(drafts.download)
routes.post("/plan/<uuid:plan_id>")(drafts.make_current)
routes.get("/feed/dock", endpoint="dock")(dock.page)
routes.post("/feed/dock", endpoint="choose_dock")(dock.choose)
routes.get("/feed/history", endpoint="history")(history.page)
routes.get("/feed/history.csv", endpoint="history_table")(history.table)
routes.get("/feed/commanded")(history.commanded)
for _helper in (format_kg, svg_lines, svg_path, svg_view):
    routes.add_app_template_filter(_helper)


@routes.record_once
def _set_up(setup: BlueprintSetupState) -> None:
    state = setup.app.extensions["farm"]
    setup.app.extensions |= {"round": RoundPreparer(state), "activations": ActivationLog(state)}


@routes.after_app_request
def _note_change(response: Response) -> Response:
    """Any form of the page may have changed a ration, a dock or a map, also for another phone."""
    if request.method == "POST" and response.status_code < 400:
        round_preparer().expire()
    return response


@routes.get("/feed")
def page(trouble: Explanation | None = None) -> str:
    names = []
    if app_state().has_store:
        try:
            with reading(app_state().db) as connection:  # not in turn, as this tab has the button that stops
                names = [pond.name for pond in list_ponds(connection)]
        except CrabmapError as error:
            trouble = trouble or explain_error(error, g.say)
    chosen = request.values.get("pond")
    round_preparer().expire()
    parts = plan_parts(recent_status()) | offer.offer_parts(chosen, with_round=True, plan_wait_s=0)
    return render_template("feed.html", ponds=names, chosen=chosen, parts=parts, trouble=trouble)


@routes.get("/feed/live")
def live() -> dict[str, Any]:
    return plan_parts(recent_status())


@routes.post("/feed")
def make() -> ResponseReturnValue:
    try:
        with app_state().working():
            plan = _make_plan()
            app_state().keep_draft(plan)
    except CrabmapError as error:
        return page(explain_error(error, g.say)), 422
    return redirect(url_for(".draft", plan_id=plan.id), 303)


def _make_plan() -> Plan:
    """The figure is kept only once it has given a plan, so that a refusal changes nothing."""
    state = app_state()
    form = request.form
    now_s = state.now_s()
    with reading(state.db) as connection:
        pond = pond_named(connection, form["pond"])
    farm = state.farm()
    is_typed = bool(form.get("ration_kg", "").strip())
    loop = if_started(recent_status())
    plan = plan_pond(
        state.db,
        pond.name,
        number("ration_kg") if is_typed else _recorded_kg(farm, pond, now_s),
        state.baiting(),
        accept_stale="accept_stale" in form,
        even="even" in form,
        dock=dock_for(farm, pond, loop.fix if loop else None),
        now_s=now_s,
        progress=state.progress,
        index=farm.index,
    )
    if "keep" in form and is_typed:
        entry = PondEntry(farm_day(now_s, pond.water.bounds[0]), EntryKind.RATION_KG, plan.ration_kg)
        log_entries(state.db, pond.name, [entry], now_s)
        flash(g.say("ration_kept", pond=pond.name, kg=f"{plan.ration_kg:g}"))
    return plan


def _recorded_kg(farm: FarmBook, pond: Pond, now_s: float) -> float:
    if left_kg := due_kg(farm.status(pond, now_s).ration):
        return left_kg
    raise CrabmapError(Code.RATION_UNKNOWN, tr("Enter how many kg to give {pond}.", pond=pond.name))


@routes.post("/feed/stop")
def stop() -> ResponseReturnValue:
    """Stop feeding, without waiting for any other work."""
    feeding.drop_current(app_state().db)
    flash(g.say("feeding_stopped"))
    return redirect(url_for("boat.page"), 303)
