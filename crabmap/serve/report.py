"""The farm's report, to read on the page and to download."""

from flask import Blueprint, Response, abort, g, render_template, request, url_for
from flask.typing import ResponseReturnValue

from crabcore.errors import CrabmapError
from crabmap.serve.explanations import explain_error
from crabmap.serve.forms import written
from crabmap.serve.state import app_state
from crabmap.serve.trips import given
from maps.export.report import REPORT_FORMATS
from maps.export.report.messages import report_translator
from maps.export.report.page import page_values
from maps.farm.period import ReportRequest
from maps.farm.report import FarmReport, read_report

routes = Blueprint("report", __name__)
_OPTIONS = ("pond", "from", "to", "season")


@routes.get("/report")
def page() -> ResponseReturnValue:
    values = {"ponds": app_state().ponds(), "asked": given(*_OPTIONS), "suffixes": REPORT_FORMATS.writers}
    with app_state().working():
        try:
            found = page_values(_report(), lambda name: url_for("farm.pond", pond=name))
        except CrabmapError as error:
            return render_template("farm_report.html", report=None, trouble=explain_error(error, g.say), **values), 422
        return render_template("farm_report.html", words=report_translator(g.say.language), **found, **values)


@routes.get("/report/file")
def download() -> Response:
    suffix = request.args["as"]
    if suffix not in REPORT_FORMATS.writers:
        abort(404)
    with app_state().working():
        report = _report()
        stem = f"{request.args.get('pond', '')}-report-{report.period.first_day}-{report.period.last_day}"
        return written(stem, suffix, lambda path: REPORT_FORMATS.write(report, path, g.say.language))


def _report() -> FarmReport:
    state = app_state()
    pond, first_day, last_day, season = map(given(*_OPTIONS).get, _OPTIONS)
    return read_report(state.db, ReportRequest(pond, first_day, last_day, bool(season)), state.progress, state.farm())
