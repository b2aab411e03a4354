"""The running boat: whether it is ready, its cameras, its track and its count. None of it waits for other work."""

import time
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import shapely
from flask import Blueprint, Response, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabmap.serve.explanations import Explanation, explain_error, explain_problem, part_name
from crabmap.serve.state import AppState, app_state
from crabmap.settings import load_settings
from edge.detect.model_file import load_model
from edge.live import doctor
from edge.live.doctor import DoctorFinding
from edge.live.onlooker import Onlooker
from edge.recording.settings import RecordingSettings

routes = Blueprint("boat", __name__)
_STALE_S = 30.0
_DISK_EVERY_S = 30


@dataclass(frozen=True)
class Readiness:
    state: str
    """ready, not_ready, starting or stopped."""
    troubles: list[tuple[str, Explanation]]
    """Each with the name of its part."""
    sound: list[str]
    remarks: list[Explanation]


def has_boat() -> bool:
    return app_state().on_boat or bool(_status()["running"])


@routes.get("/")
def page() -> ResponseReturnValue:
    if not has_boat():
        return redirect(url_for("trips.days"))
    try:
        ponds = app_state().ponds()
    except CrabmapError:  # the findings say what is wrong with the store
        ponds = []
    rings = shapely.get_rings(shapely.get_parts([pond.water.simplify(2e-6) for pond in ponds])) if ponds else []
    return render_template("boat.html", banks=[shapely.get_coordinates(ring).tolist() for ring in rings], **_now())


@routes.get("/live")
def live() -> dict[str, Any]:
    now = _now()
    return {
        "html": render_template("live.html", **now),
        "cameras": [each["name"] for each in now["status"].get("cameras", [])],
        "planned": bool((now["status"].get("feeding") or {}).get("feeding_id")),
    }


@routes.get("/track")
def track() -> dict[str, Any]:
    return {"track": _onlooker(app_state()).track() if _status()["running"] else []}


@routes.get("/camera/<any(raw, enhanced):look>")
def camera(look: str) -> Response:
    """An old picture is not shown, since it would pass for a working camera."""
    working = [each["name"] for each in _status().get("cameras", []) if not each["problem"]]
    view = _onlooker(app_state()).view(name) if (name := request.args["name"]) in working else None
    if view is None or view.age_s > _STALE_S:
        return Response(status=204)
    return Response(view.raw_jpeg if look == "raw" else view.enhanced_jpeg, mimetype="image/jpeg")


def _now() -> dict[str, Any]:
    return {"status": (status := _status()), "readiness": readiness_of(app_state(), status)}


def readiness_of(own: AppState, status: dict[str, Any]) -> Readiness:
    if status.get("starting"):
        return Readiness("starting", [], [], [])
    if not status["running"]:
        try:
            if own.config:
                load_settings(own.config)  # bad settings are all that keeps a boat's loop from starting
        except (CrabmapError, OSError) as error:
            return Readiness("stopped", [(g.say("settings"), explain_error(error, g.say, "bad_settings"))], [], [])
        return Readiness("stopped", [], [], [])
    findings = [*doctor.check_running(status), _disk(own, int(time.monotonic() / _DISK_EVERY_S))]
    troubles = [(part_name(each.part, g.say), _trouble(each, status)) for each in findings if not each.ok]
    remarks = [explain_problem(Code.MODEL_STARTER, "", g.say)] if _is_starter(status["model"]) else []
    remarks += [Explanation(g.say("contradicted"), line) for line in status["contradictions"]]
    sound = [part_name(each.part, g.say) for each in findings if each.ok]
    return Readiness("not_ready" if troubles else "ready", troubles, sound, remarks)


def _trouble(finding: DoctorFinding, status: dict[str, Any]) -> Explanation:
    trouble = explain_problem(finding.code, finding.text, g.say)
    if finding.code not in (Code.WATER_MURKY, Code.CAMERA_HIGH):
        return trouble
    height_m = next(each["better_height_m"] for each in status["cameras"] if finding.part == f"water {each['name']}")
    advice = g.say("lower_to", height=f"{height_m:g}") if height_m else g.say("no_height")
    return replace(trouble, text=f"{trouble.text} {advice}")


def _status() -> dict[str, Any]:
    """However many are watching, the loop is asked at most twice a second, which is as often as it has news."""
    return _status_in(app_state(), int(2 * time.monotonic()))


@lru_cache(maxsize=1)
def _status_in(own: AppState, period: int) -> dict[str, Any]:
    try:
        return own.status()
    except CrabmapError:  # it hangs, and its watchdog is about to restart it
        return {"running": False}


@lru_cache(maxsize=1)
def _disk(own: AppState, period: int) -> DoctorFinding:
    assert own.path
    try:
        recording = load_settings(own.config).recording if own.config else RecordingSettings(enabled=False)
    except (CrabmapError, OSError):  # spoilt since the loop read it
        recording = RecordingSettings(enabled=False)
    return doctor.check_disk(own.path, own.path.parent / Path(recording.folder).expanduser(), recording)


@lru_cache(maxsize=1)
def _is_starter(model: str) -> bool:
    try:
        return load_model(model).is_starter
    except (CrabmapError, OSError):  # removed since the loop loaded it
        return False


@lru_cache(maxsize=1)
def _onlooker(own: AppState) -> Onlooker:
    assert own.path
    return Onlooker(own.path)
