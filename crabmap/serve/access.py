"""Who may see the page, and which requests may change anything."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from flask import Flask, Response, abort, g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from flask_limiter import Limiter
from flask_limiter.util import get_remote_address
from flask_wtf import CSRFProtect
from werkzeug.security import check_password_hash

from crabmap.serve.password import read_password
from maps.ponds.formats.outline import MAX_FILE_BYTES

MAX_REQUEST_BYTES = MAX_FILE_BYTES + 100_000
"""The largest boundary file, and the form round it."""
_ATTEMPTS_EACH = "5/minute;20/hour"
_ATTEMPTS_IN_ALL = "100/hour"
"""A limit for each address is not enough, since anyone on a network can take another address."""
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


@dataclass(frozen=True)
class AccessPolicy:
    """The rules for who may reach the page."""

    hosts: Sequence[str]
    """The names and addresses by which a browser may ask for the page."""
    port: int
    locked: bool
    """Whether a visitor needs the password."""


def guard(app: Flask, access: AccessPolicy) -> None:
    """Apply the policy and the protection from cross-site requests to every route, also those added later."""
    # The session has no expiry date, and its token no age: a Jetson's clock may say 1970, and then jump.
    app.config.update(
        SECRET_KEY=read_password().secret if access.locked else secrets.token_hex(),
        SESSION_COOKIE_NAME=f"crabmap-{access.port}",  # a browser shares cookies among a host's ports
        SESSION_COOKIE_SAMESITE="Lax",
        WTF_CSRF_TIME_LIMIT=None,
        TRUSTED_HOSTS=list(access.hosts),
        MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES,
    )

    @app.before_request
    def admit() -> Any:
        _ = request.host  # which raises for one that is not trusted
        g.locked = access.locked
        g.admitted = not access.locked or session.get("edition") == read_password().edition
        if g.admitted or request.endpoint == "login":
            return None
        return redirect(url_for("login")) if request.method == "GET" else abort(401)

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    CSRFProtect(app)
    if access.locked:
        _add_login(app)


def _add_login(app: Flask) -> None:
    limiter = Limiter(get_remote_address, app=app, storage_uri="memory://")

    @app.route("/login", methods=["GET", "POST"])
    @limiter.limit(_ATTEMPTS_IN_ALL, key_func=lambda: "all", methods=["POST"])
    @limiter.limit(_ATTEMPTS_EACH, methods=["POST"])
    def login() -> ResponseReturnValue:
        if request.method != "POST":
            return redirect("/") if g.admitted else render_template("login.html", wrong=False)
        password = read_password()
        if not check_password_hash(password.hash, request.form["password"]):
            return render_template("login.html", wrong=True), 401
        session["edition"] = password.edition
        return redirect("/", 303)

    @app.post("/logout")
    def logout() -> ResponseReturnValue:
        session.pop("edition")
        return redirect(url_for("login"), 303)
