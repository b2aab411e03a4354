import threading

from crabmap.serve import state
from crabmap.serve.access import AccessPolicy
from crabmap.serve.app import make_app
from crabmap.serve.warm_up import WarmUp


def test_the_farms_page_shows_progress_until_the_season_is_summed(db, monkeypatch):
    read_farm, summed = state.read_farm, threading.Event()

    def slowly(db, progress):
        progress("", 0.25)
        summed.wait(60)
        return read_farm(db)

    monkeypatch.setattr(state, "read_farm", slowly)
    app = make_app(app_state := state.AppState(db), AccessPolicy(["localhost"], 80, False))
    WarmUp(app, app_state)
    waiting = app.test_client().get("/ponds")
    summed.set()
    assert (waiting.status_code, waiting.headers["Refresh"]) == (202, "2")
    assert '<progress value="0.25">' in waiting.text
    with app_state.working():
        assert app.test_client().get("/progress").json == {"done": None}
    assert app.test_client().get("/ponds").status_code == 200
