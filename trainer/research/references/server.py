"""The selection page, for this computer alone. Nothing that it sends names a method."""

import logging
import socket
import unicodedata
from typing import Any, Literal

from flask import Flask, Response, abort, request
from pydantic import BaseModel, Field, ValidationError
from werkzeug.serving import BaseWSGIServer, make_server

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.page import render_page
from edge.media.images import encode, read_image
from trainer.research.references.answers import ObserverChoices
from trainer.research.references.candidates import Candidates

_HOST = "127.0.0.1"


class _Action(BaseModel):
    observer: str = Field(max_length=60, pattern=r"\S")
    do: Literal["join", "left", "right", "score", "undo", "remove", "keep", "finish", "reopen"]
    turn: int = -1
    """That the page was showing, so that a double click or a second tab answers nothing unseen."""
    place: int = Field(default=0, ge=0)
    """In the observer's own order of the pictures."""


def _name(typed: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", typed).casefold().split())


def make_app(candidates: Candidates, answers: ObserverChoices) -> Flask:
    app = Flask(__name__, static_folder=None)
    # Another site's page can neither borrow this name for its own, nor post JSON here.
    app.config.update(TRUSTED_HOSTS=[_HOST, "localhost"], MAX_CONTENT_LENGTH=2000)

    @app.get("/")
    def page() -> str:
        return render_page(__package__, "page.html")

    @app.post("/act")
    def act() -> dict[str, Any]:
        action = _Action.model_validate(request.get_json())
        observer = _name(action.observer)
        _apply(action, observer, candidates, answers)
        return _state(observer, answers)

    @app.get("/picture/<int:place>/<any(raw, left, right, chosen):which>")
    def picture(place: int, which: str) -> Response:
        observer = _name(request.args.get("observer", ""))
        if place >= answers.pictures:
            abort(404)
        index = answers.order(observer)[place]
        if which == "raw":
            return Response(encode(read_image(candidates.paths[index]), ".png"), mimetype="image/png")
        pair = answers.next_pair(observer)
        sides = dict(zip(("left", "right"), pair.sides, strict=True)) if pair and pair.picture == index else {}
        method = answers.winners(observer).get(index) if which == "chosen" else sides.get(which)
        if method is None:
            abort(404)
        return Response(candidates.path(index, method).read_bytes(), mimetype="image/png")

    @app.after_request
    def private(response: Response) -> Response:
        response.headers.update(
            {"Cache-Control": "no-store", "X-Frame-Options": "DENY", "Cross-Origin-Resource-Policy": "same-origin"}
        )
        return response

    app.register_error_handler(ValidationError, lambda error: ("That was not understood.", 400))
    app.register_error_handler(CrabmapError, lambda error: (str(error), 500, {"Content-Type": "text/plain"}))
    return app


def _apply(action: _Action, observer: str, candidates: Candidates, answers: ObserverChoices) -> None:
    answers.join(observer)
    pair = answers.next_pair(observer)
    if answers.observers()[observer]:
        answers.set_finished(observer, action.do != "reopen")
    elif action.do == "undo":
        answers.undo(observer, action.turn)
    elif pair and pair.turn == action.turn and action.do in ("left", "right", "score"):
        by_score = action.do == "score"
        left, right = pair.sides
        if by_score:
            winner = candidates.scores(pair.picture).better(left, right)
        else:
            winner = left if action.do == "left" else right
        answers.choose(observer, pair, winner, by_score)
    elif not pair and action.do in ("remove", "keep") and action.place < answers.pictures:
        answers.set_removed(observer, answers.order(observer)[action.place], action.do == "remove")
    elif not pair and action.do == "finish":
        answers.set_finished(observer, True)


def _state(observer: str, answers: ObserverChoices) -> dict[str, Any]:
    pair = answers.next_pair(observer)
    removed = answers.removed(observer)
    if pair:
        stage = "choose"
    elif answers.observers()[observer]:
        stage = "done"
    else:
        stage = "review"
    return {
        "stage": stage,
        "turn": pair.turn if pair else answers.turns,
        "rounds": answers.rounds,
        "pictures": answers.pictures,
        "removed": [place for place, picture in enumerate(answers.order(observer)) if picture in removed],
    }


def open_server(app: Flask, port: int) -> BaseWSGIServer:
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    try:
        listener = socket.create_server((_HOST, port))
    except OSError as error:
        raise CrabmapError(
            Code.ADDRESS_UNUSABLE, f"cannot listen on port {port}; choose another with --port"
        ) from error
    with listener:
        return make_server(_HOST, port, app, threaded=True, fd=listener.fileno())
