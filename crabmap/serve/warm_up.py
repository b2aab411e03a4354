"""Summing a season in the background, which takes minutes where the store has no cache yet."""

import threading
from contextlib import suppress

from flask import Flask, Response, render_template, request
from flask.typing import ResponseReturnValue

from crabcore.errors import CrabmapError
from crabmap.serve.state import AppState

_PATIENCE_S = 1.0
_REFRESH_S = 2
_WAITING_BLUEPRINTS = ("trips", "nights", "farm", "ponds", "record", "readings", "report")


class WarmUp:
    """A job that reads the farm when the page starts and when its ponds change. Its tabs show progress meanwhile."""

    def __init__(self, app: Flask, state: AppState) -> None:
        self._state = state
        self._start()
        app.before_request(self._show_progress)
        app.after_request(self._follow_ponds)

    def _start(self) -> None:
        self._thread = threading.Thread(target=self._read, daemon=True)
        self._thread.start()

    def _read(self) -> None:
        with suppress(CrabmapError, OSError):  # the tab that needs the farm will meet the error, and show it
            self._state.farm()

    def _show_progress(self) -> ResponseReturnValue | None:
        if request.method != "GET" or request.blueprint not in _WAITING_BLUEPRINTS:
            return None
        self._thread.join(_PATIENCE_S)
        while self._thread.is_alive():
            if done := self._state.done:  # a few new trips are summed in one step, and are simply waited for
                return render_template("warm_up.html", done=done), 202, {"Refresh": str(_REFRESH_S)}
            self._thread.join(0.1)
        return None

    def _follow_ponds(self, response: Response) -> Response:
        if request.method == "POST" and request.blueprint == "ponds":
            self._start()
        return response
