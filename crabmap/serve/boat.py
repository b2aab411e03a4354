"""The running boat: whether it is ready, its cameras, its track and its count. None of it waits for other work."""

import time
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal

import shapely
from flask import Blueprint, Response, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabmap.serve.explanations import Explanation, explain_error, explain_problem, part_name
from crabmap.serve.onboard import has_boat, if_started, plan_parts, recent_status
from crabmap.serve.preparer import round_preparer
from crabmap.serve.state import AppState, app_state
from crabmap.settings import load_settings
from crabmap.wiring.boat import recordings_folder
from edge.detect.model_file import load_model
from edge.ipc.status import LoopStatus, StartingStatus, Status, StoppedStatus
from edge.live import doctor
from edge.live.doctor import DoctorFinding
from edge.live.onlooker import Onlooker
from edge.recording.settings import RecordingSettings
from maps.store.database import reading_unchecked
from maps.store.ponds import list_ponds

routes = Blueprint("boat", __name__)
_STALE_S = 30.0
_DISK_EVERY_S = 30
_LOCK_WAIT_S = 1.0


@dataclass(frozen=True)
class Readiness:
    """The verdict on whether the boat is ready, in the page's language."""

    state: Literal["ready", "not_ready", "starting", "stopped"]
    troubles: list[tuple[str, Explanation]] = field(default_factory=list)
    """Each with the name of its part."""
    sound_parts: list[str] = field(default_factory=list)
    remarks: list[Explanation] = field(default_factory=list)


@routes.get("/")
def page() -> ResponseReturnValue:
    if not has_boat():
        return redirect(url_for("trips.days"))
    status = recent_status()
    round_preparer().expire()
    return render_template(
        "boat.html", banks=_banks(), status=if_started(status), readiness=_readiness(status), parts=plan_parts(status)
    )


@routes.get("/live")
def live() -> dict[str, Any]:
    status = recent_status()
    started = if_started(status)
    return plan_parts(status) | {
        "html": render_template("live.html", status=started, readiness=_readiness(status)),
        "cameras": [camera.name for camera in started.cameras] if started else [],
    }


@routes.get("/track")
def track() -> dict[str, Any]:
    return {"track": _onlooker(app_state()).track() if recent_status().running else []}


@routes.get("/camera/<any(raw, enhanced):kind>")
def camera(kind: str) -> Response:
    """A camera's picture. An old one is not shown, since it would pass for a working camera."""
    name = request.args["name"]
    status = if_started(recent_status())
    is_working = status and any(each.name == name and not each.problem for each in status.cameras)
    view = _onlooker(app_state()).view(name) if is_working else None
    if view is None or view.age_s > _STALE_S:
        return Response(status=204)
    return Response(view.raw_jpeg if kind == "raw" else view.enhanced_jpeg, mimetype="image/jpeg")


def _banks() -> list[list[list[float]]]:
    """The longitudes and latitudes of each ring of each pond."""
    try:
        with reading_unchecked(app_state().db, _LOCK_WAIT_S) as connection:
            ponds = list_ponds(connection)
    except CrabmapError:  # the findings say what is wrong with the store
        return []
    if not ponds:
        return []
    polygons = shapely.get_parts([pond.water.simplify(2e-6) for pond in ponds])
    return [shapely.get_coordinates(ring).tolist() for ring in shapely.get_rings(polygons)]


def _readiness(status: Status) -> Readiness:
    if isinstance(status, StartingStatus):
        return Readiness("starting")
    if isinstance(status, StoppedStatus):
        return Readiness("stopped", _settings_troubles())
    findings = doctor.check_running(status)
    findings.append(_check_disk(app_state(), int(time.monotonic() / _DISK_EVERY_S)))
    troubles = [(part_name(each.part, g.say), _explain_finding(each, status)) for each in findings if not each.ok]
    sound_parts = [part_name(each.part, g.say) for each in findings if each.ok]
    remarks = [explain_problem(Code.MODEL_STARTER, "", g.say)] if _is_starter(status.model) else []
    remarks += [Explanation(g.say("contradicted"), g.say.text(line)) for line in status.contradictions]
    return Readiness("not_ready" if troubles else "ready", troubles, sound_parts, remarks)


def _settings_troubles() -> list[tuple[str, Explanation]]:
    """Bad settings are all that keeps a boat's loop from starting."""
    config = app_state().config
    try:
        if config:
            load_settings(config)
    except (CrabmapError, OSError) as error:
        return [(g.say("settings"), explain_error(error, g.say, "bad_settings"))]
    return []


def _explain_finding(finding: DoctorFinding, status: LoopStatus) -> Explanation:
    trouble = explain_problem(finding.code, finding.text, g.say)
    if finding.code not in (Code.WATER_MURKY, Code.CAMERA_HIGH):
        return trouble
    height_m = next(each.better_height_m for each in status.cameras if finding.part == f"water {each.name}")
    advice = g.say("lower_to", height=f"{height_m:g}") if height_m else g.say("no_height")
    return replace(trouble, text=g.say.joined([trouble.text, advice]))


@lru_cache(maxsize=1)
def _check_disk(state: AppState, period: int) -> DoctorFinding:
    assert state.path
    try:
        recording = load_settings(state.config).recording if state.config else RecordingSettings(enabled=False)
    except (CrabmapError, OSError):  # spoilt since the loop read it
        recording = RecordingSettings(enabled=False)
    return doctor.check_disk(state.path, recordings_folder(recording, state.path), recording)


@lru_cache(maxsize=1)
def _is_starter(model: str) -> bool:
    try:
        return load_model(model).is_starter
    except (CrabmapError, OSError):  # removed since the loop loaded it
        return False


@lru_cache(maxsize=1)
def _onlooker(state: AppState) -> Onlooker:
    assert state.path
    return Onlooker(state.path)
