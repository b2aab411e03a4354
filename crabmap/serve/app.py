"""Putting the page together: its parts, its language, and what it says when a request fails."""

from importlib.resources import files
from typing import Any

from flask import Flask, Response, g, render_template, request, session
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFError
from jinja2 import ChoiceLoader, PackageLoader, StrictUndefined
from pydantic import ValidationError
from werkzeug.exceptions import HTTPException, SecurityError

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.extras import how_to_install
from crabcore.translation import LANGUAGES
from crabmap.serve import boat, check, downloads, farm, feed, nights, ponds, rations, readings, record, report, trips
from crabmap.serve.access import AccessPolicy, guard
from crabmap.serve.explanations import Explanation, explain_error, explain_problem
from crabmap.serve.messages import page_translator
from crabmap.serve.state import AppState

_MESSAGE_KEYS = {401: "log_in_again", 404: "not_found", 405: "not_found", 413: "too_large", 429: "too_many_tries"}


def make_app(app_state: AppState, access: AccessPolicy) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.jinja_options = {
        "loader": ChoiceLoader([PackageLoader(name) for name in ("crabmap.serve", "maps.export", "crabcore")]),
        "autoescape": True,
        "undefined": StrictUndefined,
        "trim_blocks": True,
        "lstrip_blocks": True,
    }
    app.extensions["farm"] = app_state
    app.before_request(_choose_language)
    guard(app, access)
    for part in (boat, trips, nights, farm, ponds, record, readings, rations, report, check, feed, downloads):
        app.register_blueprint(part.routes)
    app.context_processor(lambda: {"say": g.say, "has_boat": boat.has_boat})

    @app.get("/<any(page, boat, check, feed, dock, farm, nights):name>.js")
    def script(name: str) -> Response:
        return Response(files(__package__).joinpath(f"templates/{name}.js").read_bytes(), mimetype="text/javascript")

    @app.get("/progress")
    def progress() -> dict[str, Any]:
        return {"done": app_state.done}

    _add_error_handlers(app)
    return app


def _choose_language() -> None:
    if request.args.get("lang") in LANGUAGES:
        session["language"] = request.args["lang"]
    preferred = (request.accept_languages.best or "").lower()  # as map.html has it
    browser_language = "zh" if preferred.startswith("zh") else "en"
    g.say = page_translator(session.get("language") or browser_language)


def _add_error_handlers(app: Flask) -> None:
    def respond(explanation: Explanation, status: int) -> ResponseReturnValue:
        if request.is_json:
            return {"trouble": explanation.text}, status
        return render_template("trouble.html", trouble=explanation), status

    @app.errorhandler(SecurityError)
    def wrong_host(error: SecurityError) -> ResponseReturnValue:
        return Response(g.say("wrong_host"), 400, mimetype="text/plain")

    @app.errorhandler(HTTPException)
    def refused(error: HTTPException) -> ResponseReturnValue:
        status = error.code or 500
        if status >= 500:
            key = "failed"
        elif isinstance(error, CSRFError):
            key = "reload"
        else:
            key = _MESSAGE_KEYS.get(status, "bad_request")
        return respond(Explanation(g.say(key)), status)

    @app.errorhandler(ValidationError)
    def malformed(error: ValidationError) -> ResponseReturnValue:
        return respond(Explanation(g.say("bad_request")), 400)

    @app.errorhandler(ModuleNotFoundError)
    def not_installed(error: ModuleNotFoundError) -> ResponseReturnValue:
        if remedy := how_to_install(error):
            return respond(explain_problem(Code.EXTRA_MISSING, remedy, g.say), 422)
        return respond(explain_error(error, g.say), 422)

    @app.errorhandler(CrabmapError)
    @app.errorhandler(OSError)
    def failed(error: Exception) -> ResponseReturnValue:
        return respond(explain_error(error, g.say), 422)
