"""`crabmap doctor`: whether the boat is ready, and what to do where it is not."""

import os
import platform
import shutil
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError, Problem
from crabcore.files import scratch_place
from crabcore.progress import Progress
from crabcore.times import iso_utc
from crabcore.translation import tr
from edge.camera.capture import FROZEN, CapturedFrame, LiveCamera
from edge.camera.settings import CameraSettings
from edge.detect.backend_manager import KERNELS_UNUSED, NOT_INSTALLED, VERIFIER_UNUSED, BackendManager
from edge.detect.backends.agreement import PROBE_PATH
from edge.feeding.controller import UNCALIBRATED
from edge.feeding.states import describe_feeding
from edge.live.status import why_no_fix
from edge.live.water import water_problem
from edge.media.images import read_image
from edge.nav.clock import Clock
from edge.pipeline import Frame
from edge.recording.settings import RecordingSettings
from edge.survey.build import build_pipeline
from firmware_bridge.feeder.manual import examine, feeder_alone
from firmware_bridge.feeder.settings import FeederSettings
from firmware_bridge.link import Link
from firmware_bridge.listen import find_baud
from firmware_bridge.readings import Fix, NoFix, ReceivedReading
from firmware_bridge.settings import GpsSettings
from maps.store.database import check_writable

LEAST_FPS = 4.0
_LOOK_S = 3.0
_PATIENCE_S = 8.0
_DARK_LEVEL = 14
_WATCHED_WIDTH_PX = 640
_TIMED_FRAMES = 8
_RECORDING_ROOM_GB = 1.0


@dataclass(frozen=True)
class DoctorFinding:
    part: str
    ok: bool
    text: str
    """What was found. For a failure, a remedy follows a semicolon."""
    code: Code = Code.OK

    @classmethod
    def of(cls, part: str, problem: Problem | None, otherwise: str = "") -> "DoctorFinding":
        return cls(part, False, str(problem), problem.code) if problem else cls(part, True, otherwise)


def check_devices(
    cameras: Sequence[CameraSettings], gps: GpsSettings, progress: Progress
) -> tuple[list[DoctorFinding], list[Frame]]:
    """Cameras, fix and clock, all watched at once. The frames are a few of each sound camera's."""
    unset: list[DoctorFinding] = []
    shots: dict[LiveCamera, list[CapturedFrame]] = {}
    link = None
    clock = Clock()
    fixes = list[ReceivedReading]()
    with ExitStack() as stack:
        for settings in cameras:
            try:
                shots[stack.enter_context(closing(LiveCamera(settings, _WATCHED_WIDTH_PX)))] = []
            except CrabmapError as error:
                unset.append(DoctorFinding(f"camera {settings.name}", False, str(error), Code.CAMERA_UNSET))
        try:
            link = stack.enter_context(closing(Link(gps)))
        except CrabmapError as error:
            unset.append(DoctorFinding.of("fix", error.problem))
        started_s = time.monotonic()
        while (spent_s := time.monotonic() - started_s) < _PATIENCE_S:
            progress(tr("Watching the cameras and the fix"), spent_s / _PATIENCE_S)
            time.sleep(0.1)
            for camera, taken in shots.items():
                taken += camera.take()
            for heard in (heard for chunk in (link.take() if link else ()) for heard in chunk.heard):
                clock.hear(heard)
                fixes += [heard] if isinstance(heard.reading, Fix | NoFix) else []
            if (clock.offset_s or not link) and all(_span_s(taken) >= _LOOK_S for taken in shots.values()):
                break
        findings = [_camera(camera, taken) for camera, taken in shots.items()]
        frames = [
            Frame(camera.settings.name, shot.capture_s, shot.bgr)
            for (camera, taken), finding in zip(shots.items(), findings, strict=True)
            for shot in taken[:: max(1, len(taken) // 4)]
            if finding.ok
        ]
        findings += unset
        no_fix = why_no_fix(fixes[-1] if fixes else None, time.monotonic(), clock.offset_s)
        problem = (link.problem or no_fix) if link else None
    if link and gps.source and link.garbled and (baud := find_baud(gps.source, gps.baud, progress)):
        problem = Problem(
            Code.LINK_BAUD,
            tr(
                "the receiver speaks at {baud} baud, not {baud2}; set baud = {baud} under [gps]",
                baud=baud,
                baud2=gps.baud,
            ),
        )
    if link and not problem and not clock.offset_s:
        problem = Problem(Code.FIX_SELDOM, tr("fixes come too seldom; set the receiver to send at least one a second"))
    if link:
        fix = fixes[-1].reading if fixes else None
        place = f"{fix.quality.value} at {fix.lat:.6f}, {fix.lon:.6f}" if isinstance(fix, Fix) else ""
        findings.append(DoctorFinding.of("fix", problem, f"{place}, by {link.decoder.protocol}"))
    return [*findings, _clock(None if clock.offset_s is None else time.monotonic() + clock.offset_s)], frames


def check_water(
    cameras: Sequence[CameraSettings], frames: Sequence[Frame], backends: BackendManager
) -> list[DoctorFinding]:
    """One for each camera that could not count on what it shows, from the height in its settings."""
    pipeline = build_pipeline(cameras, backends.detector, every_frame=True)
    pipeline.step(frames)
    pipeline.finish()
    problems = {camera.name: water_problem(pipeline.conditions(camera.name)) for camera in cameras}
    return [DoctorFinding.of(f"water {name}", problem) for name, problem in problems.items() if problem]


def check_running(status: dict[str, Any]) -> list[DoctorFinding]:
    """A running loop holds the devices and the GPU, so it is asked."""
    problems = {part: Problem(Code(status["problem_codes"][part]), text) for part, text in status["problems"].items()}
    findings = []
    for camera in status["cameras"]:
        part = f"camera {camera['name']}"
        findings.append(_frame_rate(part, camera["fps"], problems.pop(part, None)))
    fix = status["fix"]
    place = f"{fix['quality']} at {fix['lat']:.6f}, {fix['lon']:.6f}" if fix else ""
    findings.append(DoctorFinding.of("fix", problems.pop("fix", None), place))
    clock = status["time_utc"]
    findings.append(DoctorFinding("clock", True, f"{clock}, from the fixes") if clock else _clock(None))
    findings.append(check_backend(status["backend"], status["fallback"]))
    if rates := [(each["counted_fps"], each["fps"]) for each in status["cameras"] if each["counted_fps"]]:
        findings.append(_speed(min(rates)[0], enough=min(rates)[0] >= 0.9 * min(rates)[1]))
    if feeding := status["feeding"]:
        findings.append(DoctorFinding.of("feeder", problems.pop("feeder", None), describe_feeding(feeding)))
    return findings + [DoctorFinding.of(part, problem) for part, problem in problems.items()]


def check_feeder(settings: FeederSettings, gps: GpsSettings, progress: Progress) -> DoctorFinding:
    """It is sent only stops. A dry run needs no feeder, but one that is set up is checked."""
    if settings.mode != "on" and settings.kind == "serial" and not settings.source:
        return DoctorFinding("feeder", True, "a dry run, with no feeder")
    try:
        with feeder_alone(settings, gps) as feeder:
            problem = examine(feeder, progress)
    except CrabmapError as error:
        problem = error.problem
    if not problem and settings.mode == "on" and not settings.calibration:
        problem = UNCALIBRATED
    checked = "it answers" if settings.kind == "serial" else "its trim, its function and the mission are safe"
    return DoctorFinding.of("feeder", problem, checked + ("" if settings.mode == "on" else ", and this is a dry run"))


def check_parameters(wrong: Sequence[tuple[str, str]] | None) -> list[DoctorFinding]:
    """From each one's code and message, or None for a boat with no ArduPilot."""
    findings = [DoctorFinding("autopilot", False, text, Code(code)) for code, text in wrong or ()]
    return findings or [DoctorFinding("autopilot", True, "its parameters suit a feeding")] * (wrong is not None)


def check_backend(name: str, fallback: str | None) -> DoctorFinding:
    """A computer with no TensorRT is expected to use its CPU, unless it is a Jetson."""
    if fallback is None or (fallback == NOT_INSTALLED and "tegra" not in platform.release()):
        return DoctorFinding("back end", True, name + (f", as {fallback}" if fallback else ""))
    if fallback.startswith((KERNELS_UNUSED, VERIFIER_UNUSED)):  # slower, and as right
        return DoctorFinding("back end", True, f"{name}, but {fallback}")
    remedy = 'run scripts/install-jetson again, or accept the CPU with backend = "cpu" under [detector]'
    if "nvdla" in fallback:  # `import tensorrt` needs that library, even for an engine that does not
        remedy = "run `sudo apt-get install nvidia-l4t-dla-compiler`, and restart crabmap"
    return DoctorFinding("back end", False, f"on the CPU, as {fallback}; {remedy}", Code.BACKEND_CPU)


def check_speed(cameras: Sequence[CameraSettings], backends: BackendManager) -> DoctorFinding:
    """The built-in picture slides through the pipeline."""
    detector = backends.detector
    picture = read_image(PROBE_PATH)
    pipeline = build_pipeline(cameras, detector, every_frame=True)

    def moments_s() -> Iterator[float]:
        for index in range(_TIMED_FRAMES):
            pipeline.step(Frame(each.name, index / 10, np.roll(picture, 30 * index, axis=0)) for each in cameras)
            yield time.monotonic()

    return _speed(1 / statistics.median(after_s - before_s for before_s, after_s in pairwise(moments_s())))


def check_disk(db: Path, recordings: Path, recording: RecordingSettings) -> DoctorFinding:
    try:
        check_writable(db)
        free_gb = shutil.disk_usage(scratch_place(db.parent)).free / 1e9
        if recording.enabled:
            held = sum(path.stat().st_size for path in recordings.glob("*/*.mjpeg"))
            room_gb = (shutil.disk_usage(scratch_place(recordings)).free + held) / 1e9 - recording.keep_free_gb
            if room_gb < min(_RECORDING_ROOM_GB, recording.max_gb):
                raise CrabmapError(
                    Code.LOOP_FAILED,
                    tr(
                        "there is no room to record beside the {keep_free_gb:g} GB that is kept free",
                        keep_free_gb=recording.keep_free_gb,
                    ),
                )
        elif free_gb < 0.2:
            raise CrabmapError(Code.LOOP_FAILED, tr("only {free_gb:.0f} MB is free", free_gb=free_gb * 1000))
    except (CrabmapError, OSError) as error:
        return DoctorFinding(
            "disk", False, f"{error}; free some space, or choose another place with --db", Code.DISK_UNUSABLE
        )
    return DoctorFinding("disk", True, f"{free_gb:.1f} GB free beside {os.fspath(db)}")


def _span_s(shots: list[CapturedFrame]) -> float:
    return shots[-1].capture_s - shots[0].capture_s if shots else 0.0


def _camera(camera: LiveCamera, shots: list[CapturedFrame]) -> DoctorFinding:
    part = f"camera {camera.settings.name}"
    fault = camera.fault
    if fault or not _span_s(shots):
        return DoctorFinding.of(
            part,
            fault.text if fault else Problem(Code.CAMERA_STALLED, tr("it sends too few pictures; check its cable")),
        )
    if np.mean([shot.bgr.mean() for shot in shots]) < _DARK_LEVEL:
        return DoctorFinding(part, False, "its picture is black; check its lamp and its lens cap", Code.CAMERA_DARK)
    frozen = all(np.array_equal(shot.bgr, shots[0].bgr) for shot in shots)
    return _frame_rate(part, (len(shots) - 1) / _span_s(shots), FROZEN.text if frozen else None)


def _frame_rate(part: str, fps: float, problem: Problem | None) -> DoctorFinding:
    if not problem and fps < LEAST_FPS:
        remedy = "raise its frame rate or max_fps, or light it better"
        problem = Problem(Code.CAMERA_SLOW, tr("only {fps:.1f} frames a second; {remedy}", fps=fps, remedy=remedy))
    return DoctorFinding.of(part, problem, f"{fps:.1f} frames a second")


def _clock(utc_s: float | None) -> DoctorFinding:
    if utc_s is None:
        return DoctorFinding(
            "clock", False, "the time is unknown; it comes with the first dated fix", Code.CLOCK_UNKNOWN
        )
    off_s = time.time() - utc_s
    aside = f" (the system's clock is {off_s:+.0f} s off, which does no harm)" if abs(off_s) > 5 else ""
    return DoctorFinding("clock", True, f"{iso_utc(utc_s)}, from the fixes{aside}")


def _speed(fps: float, enough: bool = False) -> DoctorFinding:
    text = f"it counts {fps:.1f} frames a second from each camera"
    if enough or fps >= LEAST_FPS:
        return DoctorFinding("speed", True, text)
    remedy = "use TensorRT, the fastest power mode (`sudo nvpmodel`), or one camera"
    return DoctorFinding("speed", False, f"{text}; {remedy}", Code.DETECTOR_SLOW)
