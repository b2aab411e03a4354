"""Gathering the running loop's status."""

from collections import deque
from collections.abc import Mapping

from crabcore.codes import Code
from crabcore.errors import Problem
from crabcore.times import iso_utc
from crabcore.translation import tr
from edge.camera.capture import FROZEN, LiveCamera
from edge.count.conditions import ViewingConditions
from edge.ipc.status import CameraStatus, FixStatus, LoopStatus
from edge.live.loop import LiveLoop
from edge.live.water import water_problem
from edge.nav.clock import MOST_LATE_S
from edge.nav.pose import MAX_READING_GAP_S, is_usable
from firmware_bridge.nmea.calendar import is_dated
from firmware_bridge.readings import Fix, FixQuality, ReceivedReading
from maps.records import Gap, GapCause

_RECENT_S = 10.0

_NO_FIX = Problem(Code.FIX_NONE, tr("there is no fix; give the antenna a clear view of the sky, and wait a minute"))
_UNDATED = Problem(Code.FIX_UNDATED, tr("the receiver sends no date; switch on its RMC sentence"))
_RECKONED = Problem(
    Code.FIX_RECKONED, tr("the place is dead-reckoned, not measured; give the antenna a clear view of the sky")
)
_POOR = Problem(Code.FIX_POOR, tr("the fix is too poor, by its HDOP; give the antenna a clear view of the sky"))
_LATE = Problem(Code.FIX_LATE, tr("fixes arrive late; raise the baud rate, or switch off messages that are not needed"))


def fix_problem(latest: ReceivedReading | None, now_s: float, offset_s: float | None) -> Problem | None:
    """Why the latest fix cannot be used, on a link that is itself sound."""
    if latest is None or now_s - latest.arrival_s > MAX_READING_GAP_S + 1:
        return _NO_FIX
    fix = latest.reading
    if not isinstance(fix, Fix):
        return _NO_FIX
    if not is_dated(fix.time_s):
        return _UNDATED
    if fix.quality is FixQuality.ESTIMATED:
        return _RECKONED
    if not is_usable(fix):
        return _POOR
    if offset_s is not None and latest.arrival_s + offset_s - fix.time_s > MOST_LATE_S:
        return _LATE
    return None


def fix_status(latest: ReceivedReading | None) -> FixStatus | None:
    """None unless the reading is a fix."""
    fix = latest.reading if latest else None
    if not isinstance(fix, Fix):
        return None
    return FixStatus(lat=fix.lat, lon=fix.lon, quality=fix.quality, speed_m_s=fix.speed_m_s)


def status_of(loop: LiveLoop, startup_problems: Mapping[str, Problem] | None = None) -> LoopStatus:
    """The loop's status now. Call it on the loop's own thread."""
    parts = loop.components
    survey = loop.survey
    now_s = loop.now()
    offset_s = loop.clock.offset_s

    cameras = []
    water_problems = {}
    for camera in parts.cameras:
        name = camera.settings.name
        conditions = survey.conditions(name) if survey else None
        cameras.append(_camera_status(loop, camera, conditions))
        water_problems[f"water {name}"] = None if cameras[-1].problem else water_problem(conditions)

    no_fix = parts.link.problem or fix_problem(loop.last_fix, now_s, offset_s)
    problems = {f"camera {camera.name}": camera.problem for camera in cameras}
    problems["fix"] = no_fix
    problems |= _counting_problems(loop)
    problems |= water_problems
    if parts.feeding:
        problems |= parts.feeding.problems
    if parts.supervisor:
        problems["plan"] = parts.supervisor.objection
    problems |= startup_problems or {}

    detector = parts.backends.detector
    recording = parts.recorder.folder if parts.recorder else None
    return LoopStatus(
        uptime_s=round(now_s - loop.started_s, 1),
        time_utc=None if offset_s is None else iso_utc(now_s + offset_s),
        survey_id=survey.report.survey_id if survey else None,
        crabs_seen=survey.report.crabs_seen if survey else 0,
        area_viewed_m2=round(survey.report.area_viewed_m2, 2) if survey else 0.0,
        fix=None if no_fix else fix_status(loop.last_fix),
        cameras=tuple(cameras),
        model=str(detector.model.path),
        backend=detector.backend.name,
        fallback=parts.backends.fallback,
        recording=str(recording) if recording else None,
        rows_waiting=parts.store_writer.backlog,
        feeding=parts.feeding.status() if parts.feeding else None,
        problems={part: problem for part, problem in problems.items() if problem},
        contradictions=tuple(survey.contradictions()) if survey else (),
    )


def _counting_problems(loop: LiveLoop) -> dict[str, Problem | None]:
    parts = loop.components
    store_problem = parts.store_writer.problem
    if not store_problem and parts.feeding:
        store_problem = parts.feeding.store_writer.problem
    return {
        "detector": _with_code(Code.DETECTOR_FAILED, loop.survey.error if loop.survey else None),
        "store": _with_code(Code.STORE_UNAVAILABLE, store_problem),
        "recording": _with_code(Code.RECORDING_FAILED, parts.recorder.problem if parts.recorder else None),
    }


def _with_code(code: Code, text: str | None) -> Problem | None:
    return Problem(code, text) if text else None


def _camera_status(loop: LiveLoop, camera: LiveCamera, conditions: ViewingConditions | None) -> CameraStatus:
    name = camera.settings.name
    now_s = loop.now()
    stats = loop.camera_stats[name]
    gap = _recent_gap(loop, name)
    fault = camera.fault
    if not fault and gap is GapCause.STUCK_CAMERA:
        fault = FROZEN
    return CameraStatus(
        name=name,
        fps=_recent_fps(stats.captures_s, now_s),
        counted_fps=_recent_fps(stats.counts_s, now_s),
        delay_s=round(stats.delay_s, 3),
        gap=gap,
        problem=fault.problem if fault else None,
        seen_share=round(conditions.seen_share, 2) if conditions else None,
        better_height_m=conditions.better_height_m if conditions else None,
    )


def _recent_gap(loop: LiveLoop, camera: str) -> GapCause | None:
    last_row = loop.survey.last.get(camera) if loop.survey else None
    utc_s = loop.now() + (loop.clock.offset_s or 0)
    if isinstance(last_row, Gap) and utc_s - last_row.end_s < _RECENT_S:
        return last_row.cause
    return None


def _recent_fps(times_s: deque[float], now_s: float) -> float:
    recent_s = [time_s for time_s in times_s if now_s - time_s < _RECENT_S]
    if not recent_s or recent_s[-1] <= recent_s[0]:
        return 0.0
    return round((len(recent_s) - 1) / (recent_s[-1] - recent_s[0]), 1)
