"""From a ration to a plan, and making it current. Nothing here can start the feeder or the boat."""

import time
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from uuid import UUID

from flask import Blueprint, Response, abort, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import join_messages, tr
from crabmap.serve.boat import has_boat
from crabmap.serve.explanations import Explanation, explain_error, explain_problem
from crabmap.serve.forms import number, written
from crabmap.serve.state import app_state
from crabmap.wiring import feeding
from edge.feeding.activation import ActivationResult
from edge.feeding.latest import LatestFeeding
from edge.feeding.preflight.rules import RULES
from edge.feeding.states import FeedingState
from maps.baiting.plan import Plan
from maps.baiting.planner import StaleMapError, plan_pond
from maps.export.plan import SUFFIXES, write_plan
from maps.export.plan.messages import about_unmapped, plan_translator
from maps.export.plan.report import PlanReport
from maps.export.svg import svg_path, svg_view
from maps.farm.ration import RationSuggestion, read_table, suggest_ration

routes = Blueprint("feed", __name__)
_UNDER_WAY = FeedingState.FEEDING, FeedingState.NOTHING_DUE
_OVERRULED_BY = {rule.code: rule.overruled_by for rule in RULES}


@routes.get("/feed")
def page(trouble: Explanation | None = None, stale: bool = False) -> str:
    suggesting = "stock_count" in request.args or "suggest" in request.form
    suggestion = None
    current = None
    unfinished = None
    try:
        current = _current()
        unfinished = _unfinished()
        suggestion = _suggestion() if suggesting else None
    except CrabmapError as error:
        trouble = trouble or explain_error(error, g.say)
    return render_template(
        "feed.html",
        ponds=[pond.name for pond in app_state().ponds()],
        status=app_state().loop_status(),
        current=current,
        unfinished=unfinished,
        suggesting=suggesting,
        suggestion=suggestion,
        trouble=trouble,
        stale=stale,
    )


def _suggestion() -> RationSuggestion:
    store = app_state().path
    table_path = store.parent / "ration.csv" if store else None
    table = read_table(table_path) if table_path and table_path.is_file() else None
    return suggest_ration(round(number("stock_count")), number("weight_g"), number("water_c"), table)


def _current() -> Plan | None:
    found = feeding.current(app_state().db) if has_boat() else None
    return Plan.from_json(found.plan) if found else None


def _unfinished() -> LatestFeeding | None:
    """The last feeding, if it gave a part of its ration and is not feeding now."""
    if not has_boat():
        return None
    state = app_state()
    status = state.loop_status()
    if status and status.feeding and FeedingState(status.feeding.state) in _UNDER_WAY:
        return None
    latest = feeding.latest_feeding(state.db, _loop_time_s() or time.time(), state.lapse_h())
    return latest if latest and latest.is_partly_fed else None


def _loop_time_s() -> float | None:
    """UTC by the satellites, if the loop has it. A boat with no network has no other true clock."""
    status = app_state().loop_status()
    if not status or not status.time_utc:
        return None
    return datetime.fromisoformat(status.time_utc.replace("Z", "+00:00")).timestamp()


@routes.post("/feed")
def make() -> ResponseReturnValue:
    state = app_state()
    form = request.form
    if "suggest" in form:
        return page()
    try:
        with state.working():
            plan = plan_pond(
                state.db,
                form["pond"],
                number("ration_kg"),
                state.baiting(),
                accept_stale="accept_stale" in form,
                even="even" in form,
                now_s=_loop_time_s(),
                progress=state.progress,
            )
            state.keep_draft(plan)
    except StaleMapError as error:
        return page(explain_problem(Code.PLAN_STALE, error.problem, g.say), stale=True)
    except CrabmapError as error:
        return page(explain_error(error, g.say)), 422
    return redirect(url_for(".draft", plan_id=plan.id), 303)


@routes.get("/plan/<uuid:plan_id>")
def draft(plan_id: UUID, trouble: Explanation | None = None, offered: Sequence[str] = ()) -> str:
    plan = _plan(plan_id)
    return render_template(
        "plan.html",
        plan=plan,
        report=PlanReport(plan),
        baiting=plan_translator(g.say.language),
        why=about_unmapped(plan.unmapped, g.say),
        view=svg_view(plan.pond.water_m),
        water=svg_path(plan.pond.water_m),
        suffixes=SUFFIXES,
        trouble=trouble,
        offered=offered,
        config=app_state().config,
    )


@routes.get("/plan/<uuid:plan_id>/file")
def download(plan_id: UUID) -> Response:
    if (suffix := request.args["as"]) not in SUFFIXES:
        abort(404)
    plan = _plan(plan_id)
    save = suffix != ".html" or "save" in request.args

    def write(path: Path) -> None:
        write_plan(plan, path, g.say.language)

    with app_state().working():
        return written(f"{plan.pond_name}-plan-{plan.ration_kg:g}kg", suffix, write, save)


@routes.post("/plan/<uuid:plan_id>")
def make_current(plan_id: UUID) -> ResponseReturnValue:
    state = app_state()
    plan = _plan(plan_id)
    chosen = request.form.getlist("choice")
    if not has_boat():
        abort(404)
    try:
        result = feeding.make_current(
            plan,
            state.db,
            state.config,
            again="again" in chosen,
            rest="rest" in chosen,
            replacing="replace" in chosen,
            accept_stale="accept_stale" in chosen,
            progress=state.progress,
            turn=state.working(),
        )
    except CrabmapError as error:
        offered = _OVERRULED_BY.get(error.code, ())
        http_status = 200 if offered else 422
        return draft(plan_id, _why_not_current(error), offered), http_status
    _flash_result(result)
    return redirect(url_for(".page"), 303)


def _flash_result(result: ActivationResult) -> None:
    if result.replaced:
        flash(g.say("plan_replaced", pond=result.replaced.pond_name))
    flash(g.say("made_current", kg=f"{result.left_kg:,.1f}"))
    if result.uploaded_items:
        flash(g.say("route_sent"))
    else:
        flash(g.say("route_not_sent"), "warning")
    if result.saved_fence:
        flash(g.say("fence_saved"))
    for code in dict.fromkeys(each.code for each in result.advice):
        details = join_messages(tr("; "), [each for each in result.advice if each.code is code])
        explanation = explain_problem(code, details, g.say)
        flash(f"{explanation.text} ({explanation.detail})", "warning")


def _why_not_current(error: CrabmapError) -> Explanation:
    trouble = explain_error(error, g.say)
    why = trouble.text
    if error.code.value.startswith("port-"):  # its sentence does not say which device is meant
        why = g.say("part_is", part=g.say("part fix"), text=why)
    return Explanation(g.say("not_current", why=why), trouble.detail)


@routes.post("/feed/stop")
def stop() -> ResponseReturnValue:
    """Stop feeding, without waiting for any other work."""
    feeding.drop_current(app_state().db)
    flash(g.say("feeding_stopped"))
    return redirect(url_for("boat.page"), 303)


def _plan(plan_id: UUID) -> Plan:
    plan = app_state().drafts.get(str(plan_id))
    if plan is None and has_boat():
        latest = feeding.latest_feeding(app_state().db)
        plan = latest.plan if latest else None
    if plan is None or plan.id != str(plan_id):
        raise CrabmapError(Code.DRAFT_EXPIRED, tr("that plan is no longer held; make it again"))
    return plan
