"""One plan: its page, its files, and making it current. Nothing here can start the feeder or the boat."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from uuid import UUID

from flask import Response, abort, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import join_messages, tr
from crabmap.serve.explanations import Explanation, explain_error, explain_problem, part_name
from crabmap.serve.forms import written
from crabmap.serve.offer import is_still_due
from crabmap.serve.onboard import activation_log, has_boat
from crabmap.serve.preparer import round_preparer
from crabmap.serve.state import app_state
from crabmap.wiring import feeding
from edge.feeding.activation import ActivationResult
from edge.feeding.preflight.rules import RULES
from maps.baiting.plan import Plan
from maps.export.plan import SUFFIXES, write_plan
from maps.export.plan.messages import about_unmapped, plan_translator
from maps.export.plan.report import PlanReport

_OVERRULED_BY = {rule.code: rule.overruled_by for rule in RULES}


class _OfferChangedError(Exception):
    pass


def draft(plan_id: UUID, trouble: Explanation | None = None, offered: Sequence[str] = ()) -> str:
    plan = _plan(plan_id)
    return render_template(
        "plan.html",
        plan=plan,
        report=PlanReport(plan),
        baiting=plan_translator(g.say.language),
        why=about_unmapped(plan.unmapped, g.say),
        suffixes=SUFFIXES,
        trouble=trouble,
        offered=offered,
        config=app_state().config,
    )


def download(plan_id: UUID) -> Response:
    if (suffix := request.args["as"]) not in SUFFIXES:
        abort(404)
    plan = _plan(plan_id)
    save = suffix != ".html" or "save" in request.args

    def write(path: Path) -> None:
        write_plan(plan, path, g.say.language)

    with app_state().working():
        return written(f"{plan.pond_name}-plan-{plan.ration_kg:g}kg", suffix, write, save)


def make_current(plan_id: UUID) -> ResponseReturnValue:
    state = app_state()
    plan = _plan(plan_id)
    chosen = frozenset(request.form.getlist("choice"))
    if not has_boat():
        abort(404)

    def activate() -> ActivationResult:
        return feeding.make_current(
            plan,
            state.db,
            state.config,
            again="again" in chosen and "rest" not in chosen,
            rest="rest" in chosen,
            replacing="replace" in chosen,
            accept_stale="accept_stale" in chosen,
            progress=state.progress,
            turn=_turn_of(plan),
        )

    try:
        result = activation_log().once(plan, chosen, activate)
    except _OfferChangedError:
        flash(g.say("offer_changed"), "warning")
        return redirect(url_for(".page", pond=plan.pond_name), 303)
    except CrabmapError as error:
        offered = _OVERRULED_BY.get(error.code, ())
        if "mark" in request.form and "again" in offered:  # an offer's ration is already only what is left
            offered = ("again",)
        http_status = 200 if offered else 422
        return draft(plan_id, _why_not_current(error), offered), http_status
    _flash_result(result)
    return redirect(url_for(".page"), 303)


@contextmanager
def _turn_of(plan: Plan) -> Iterator[None]:
    """Wait for other work. An offer comes with the `mark` of the boat's plan that was shown beside it."""
    with app_state().working():
        if "mark" in request.form and not is_still_due(plan, request.form["mark"]):
            raise _OfferChangedError
        yield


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
        why = g.say("part_is", part=part_name("fix", g.say), text=why)
    return Explanation(g.say("not_current", why=why), trouble.detail)


def _plan(plan_id: UUID) -> Plan:
    plan = app_state().drafts.get(str(plan_id)) or round_preparer().find(str(plan_id))
    if plan is None and has_boat():
        latest = feeding.latest_feeding(app_state().db)
        plan = latest.plan if latest else None
    if plan is None or plan.id != str(plan_id):
        raise CrabmapError(Code.DRAFT_EXPIRED, tr("that plan is no longer held; make it again"))
    return plan
