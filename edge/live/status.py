"""What the running loop says of itself."""

from collections import deque
from collections.abc import Mapping
from typing import Any

from crabcore.codes import Code
from crabcore.errors import Problem
from crabcore.times import iso_utc
from crabcore.translation import tr
from edge.camera.capture import FROZEN, LiveCamera
from edge.count.conditions import ViewingConditions
from edge.live.loop import LiveLoop
from edge.live.water import water_problem
from edge.nav.clock import MOST_LATE_S
from edge.nav.pose import MAX_READING_GAP_S, is_usable
from firmware_bridge.nmea.calendar import is_dated
from firmware_bridge.readings import Fix, FixQuality, ReceivedReading
from maps.records import Gap

Status = dict[str, Any]
"""What `crabmap status --json` prints."""
_RECENT_S = 10.0


def why_no_fix(heard: ReceivedReading | None, now_s: float, offset_s: float | None) -> Problem | None:
    """For the latest fix of a link that is itself sound."""
    fix = heard.reading if heard and now_s - heard.arrival_s <= MAX_READING_GAP_S + 1 else None
    if heard is None or not isinstance(fix, Fix):
        return Problem(
            Code.FIX_NONE, tr("there is no fix; give the antenna a clear view of the sky, and wait a minute")
        )
    if not is_dated(fix.time_s):
        return Problem(Code.FIX_UNDATED, tr("the receiver sends no date; switch on its RMC sentence"))
    if fix.quality is FixQuality.ESTIMATED:
        return Problem(
            Code.FIX_RECKONED, tr("the place is dead-reckoned, not measured; give the antenna a clear view of the sky")
        )
    if not is_usable(fix):
        return Problem(Code.FIX_POOR, tr("the fix is too poor, by its HDOP; give the antenna a clear view of the sky"))
    if offset_s is not None and heard.arrival_s + offset_s - fix.time_s > MOST_LATE_S:
        return Problem(
            Code.FIX_LATE, tr("fixes arrive late; raise the baud rate, or switch off messages that are not needed")
        )
    return None


def status_of(loop: LiveLoop, standing: Mapping[str, Problem] | None = None) -> Status:
    """`standing` are problems that were found at the start."""
    parts = loop.parts
    trip = loop.trip
    now_s = loop.now()
    offset_s = loop.clock.offset_s
    views = {camera: trip.conditions(camera.settings.name) if trip else None for camera in parts.cameras}
    cameras = [_camera(loop, camera, conditions) for camera, conditions in views.items()]
    no_fix = parts.link.problem or why_no_fix(loop.last_fix, now_s, offset_s)
    fix = loop.last_fix.reading if loop.last_fix and not no_fix else None
    feeding = parts.feeding
    maybe = {f"camera {each['name']}": each["problem"] for each in cameras} | {
        "fix": no_fix,
        "detector": _coded(Code.DETECTOR_FAILED, trip.error if trip else None),
        "store": _coded(
            Code.STORE_UNAVAILABLE, parts.store_writer.problem or (feeding.store_writer.problem if feeding else None)
        ),
        "recording": _coded(Code.RECORDING_FAILED, parts.recorder.problem if parts.recorder else None),
    }
    for camera, conditions in zip(cameras, views.values(), strict=True):
        maybe[f"water {camera['name']}"] = None if camera["problem"] else water_problem(conditions)
    maybe |= feeding.problems if feeding else {}
    maybe["plan"] = parts.supervisor.objection if parts.supervisor else None
    problems = {part: problem for part, problem in maybe.items() if problem} | dict(standing or {})
    detector = parts.backends.detector
    folder = parts.recorder.folder if parts.recorder else None
    return {
        "running": True,
        "uptime_s": round(now_s - loop.started_s, 1),
        "time_utc": None if offset_s is None else iso_utc(now_s + offset_s),
        "survey_id": trip.report.survey_id if trip else None,
        "crabs_seen": trip.report.crabs_seen if trip else 0,
        "area_viewed_m2": round(trip.report.area_viewed_m2, 2) if trip else 0.0,
        "fix": _fix(fix) if isinstance(fix, Fix) else None,
        "cameras": cameras,
        "model": str(detector.model.path),
        "backend": detector.backend.name,
        "fallback": parts.backends.fallback,
        "recording": str(folder) if folder else None,
        "rows_waiting": parts.store_writer.backlog,
        "feeding": feeding.status() if feeding else None,
        "problems": problems,
        "problem_codes": {part: problem.code.value for part, problem in problems.items()},
        "contradictions": trip.contradictions() if trip else [],
    }


def _coded(code: Code, text: str | None) -> Problem | None:
    return Problem(code, text) if text else None


def _fix(fix: Fix) -> dict[str, Any]:
    return {"lat": fix.lat, "lon": fix.lon, "quality": fix.quality.value, "speed_m_s": fix.speed_m_s}


def _camera(loop: LiveLoop, camera: LiveCamera, conditions: ViewingConditions | None) -> dict[str, Any]:
    name = camera.settings.name
    now_s = loop.now()
    trip = loop.trip
    watch = loop.watches[name]
    last = trip.last.get(name) if trip else None
    recent = isinstance(last, Gap) and now_s + (loop.clock.offset_s or 0) - last.end_s < _RECENT_S
    fault = camera.fault or (FROZEN if recent and trip and trip.is_frozen(name) else None)
    return {
        "name": name,
        "fps": _rate(watch.captures_s, now_s),
        "counted_fps": _rate(watch.counts_s, now_s),
        "delay_s": round(watch.delay_s, 3),
        "gap": last.cause.value if recent and isinstance(last, Gap) else None,
        "problem": fault.text if fault else None,
        "seen_share": round(conditions.seen_share, 2) if conditions else None,
        "better_height_m": conditions.better_height_m if conditions else None,
    }


def _rate(times_s: deque[float], now_s: float) -> float:
    recent = [time_s for time_s in times_s if now_s - time_s < _RECENT_S]
    return round((len(recent) - 1) / (recent[-1] - recent[0]), 1) if recent and recent[-1] > recent[0] else 0.0
