"""`crabmap doctor`: whether the boat is ready, and what to do where it is not."""

import platform
import shutil
import statistics
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError, Problem
from crabcore.files import describe_error, scratch_place
from crabcore.progress import Progress
from crabcore.times import iso_utc
from crabcore.translation import tr
from edge.camera.capture import FROZEN, CapturedFrame, LiveCamera
from edge.camera.settings import CameraSettings
from edge.detect.backend_manager import KERNELS_UNUSED, NOT_INSTALLED, VERIFIER_UNUSED, BackendManager
from edge.detect.backends.agreement import PROBE_PATH
from edge.detect.model_file import ModelFile
from edge.feeding.controller import UNCALIBRATED
from edge.feeding.states import describe_feeding
from edge.ipc.status import LoopStatus
from edge.live.status import fix_problem, fix_status
from edge.live.water import water_problem
from edge.live.wording import describe_backend, describe_fix
from edge.media.images import read_image
from edge.nav.clock import Clock
from edge.pipeline import Frame
from edge.recording.settings import RecordingSettings
from edge.survey.build import build_pipeline
from firmware_bridge.feeder.manual import probe_feeder, standalone_feeder
from firmware_bridge.feeder.settings import FeederSettings
from firmware_bridge.link import Link
from firmware_bridge.listen import find_baud
from firmware_bridge.readings import Fix, NoFix, ReceivedReading
from firmware_bridge.settings import GpsSettings
from maps.store.database import check_writable

_LEAST_FPS = 4.0
_WATCH_S = 3.0
_PATIENCE_S = 8.0
_DARK_LEVEL = 14
_WATCHED_WIDTH_PX = 640
_TIMED_FRAMES = 8
_RECORDING_ROOM_GB = 1.0
_LEAST_FREE_GB = 0.2
_NOTABLE_CLOCK_ERROR_S = 5

_CLOCK_UNKNOWN = Problem(Code.CLOCK_UNKNOWN, tr("the time is unknown; it comes with the first dated fix"))
_FIXES_SELDOM = Problem(Code.FIX_SELDOM, tr("fixes come too seldom; set the receiver to send at least one a second"))
_FEW_PICTURES = Problem(Code.CAMERA_STALLED, tr("it sends too few pictures; check its cable"))
_BLACK_PICTURE = Problem(Code.CAMERA_DARK, tr("its picture is black; check its lamp and its lens cap"))


@dataclass(frozen=True)
class DoctorFinding:
    """The result of checking one part of the boat. Its fields are the keys that `crabmap doctor --json` prints."""

    part: str
    ok: bool
    text: str
    """What was found. For a failure, a remedy follows a semicolon."""
    code: Code = Code.OK

    @classmethod
    def of(cls, part: str, problem: Problem | None, otherwise: str = "") -> "DoctorFinding":
        """A failure if there is a problem, and else a success with the text `otherwise`."""
        if problem:
            return cls(part, False, problem, problem.code)
        return cls(part, True, otherwise)


@dataclass
class _DeviceSample:
    """What the cameras and the link send in a few seconds."""

    frames: dict[LiveCamera, list[CapturedFrame]] = field(default_factory=dict)
    link: Link | None = None
    clock: Clock = field(default_factory=Clock)
    last_fix: ReceivedReading | None = None

    def collect(self, progress: Progress) -> None:
        started_s = time.monotonic()
        while (spent_s := time.monotonic() - started_s) < _PATIENCE_S:
            progress(tr("Watching the cameras and the fix"), spent_s / _PATIENCE_S)
            time.sleep(0.1)
            for camera, frames in self.frames.items():
                frames += camera.drain()
            if self.link:
                self._read_link(self.link)
            link_is_done = self.clock.offset_s or not self.link
            if link_is_done and all(_span_s(frames) >= _WATCH_S for frames in self.frames.values()):
                return

    def _read_link(self, link: Link) -> None:
        for chunk in link.drain():
            for received in chunk.readings:
                self.clock.update(received)
                if isinstance(received.reading, Fix | NoFix):
                    self.last_fix = received


def check_devices(
    cameras: Sequence[CameraSettings], gps: GpsSettings, progress: Progress
) -> tuple[list[DoctorFinding], list[Frame]]:
    """Check the cameras, the fix and the clock, all at once. Also returns a few frames of each sound camera."""
    sample = _DeviceSample()
    findings = []
    unopened = []
    sound_frames = []
    with ExitStack() as stack:
        for settings in cameras:
            try:
                camera = stack.enter_context(closing(LiveCamera(settings, _WATCHED_WIDTH_PX)))
                sample.frames[camera] = []
            except CrabmapError as error:
                unopened.append(DoctorFinding(f"camera {settings.name}", False, error.problem, Code.CAMERA_UNSET))
        try:
            sample.link = stack.enter_context(closing(Link(gps)))
        except CrabmapError as error:
            unopened.append(DoctorFinding.of("fix", error.problem))
        sample.collect(progress)
        for camera, frames in sample.frames.items():
            finding = _check_camera(camera, frames)
            findings.append(finding)
            if finding.ok:
                step = max(1, len(frames) // 4)
                sound_frames += [Frame(camera.settings.name, each.capture_s, each.bgr) for each in frames[::step]]
        problem = fix_problem(sample.last_fix, time.monotonic(), sample.clock.offset_s)
        if sample.link:
            problem = sample.link.problem or problem
    findings += unopened
    if sample.link:
        findings.append(_check_fix(sample, sample.link, problem, gps, progress))
    findings.append(_check_clock(sample.clock))
    return findings, sound_frames


def check_running(status: LoopStatus) -> list[DoctorFinding]:
    """Check the boat by its loop's status, since a running loop holds the devices and the GPU."""
    problems = dict(status.problems)
    findings = []
    for camera in status.cameras:
        part = f"camera {camera.name}"
        findings.append(_check_frame_rate(part, camera.fps, problems.pop(part, None)))
    place = describe_fix(status.fix) if status.fix else ""
    findings.append(DoctorFinding.of("fix", problems.pop("fix", None), place))
    if status.time_utc:
        findings.append(DoctorFinding("clock", True, tr("{time}, from the fixes", time=status.time_utc)))
    else:
        findings.append(DoctorFinding.of("clock", _CLOCK_UNKNOWN))
    findings.append(check_backend(status.backend, status.fallback))
    counting = [camera for camera in status.cameras if camera.counted_fps]
    if counting:
        slowest = min(counting, key=lambda camera: (camera.counted_fps, camera.fps))
        findings.append(_judge_speed(slowest.counted_fps, keeps_up=slowest.counted_fps >= 0.9 * slowest.fps))
    if status.feeding:
        findings.append(DoctorFinding.of("feeder", problems.pop("feeder", None), describe_feeding(status.feeding)))
    return findings + [DoctorFinding.of(part, problem) for part, problem in problems.items()]


def has_live_link(findings: Sequence[DoctorFinding]) -> bool:
    """Whether these findings show that the receiver or autopilot is heard, with a usable fix or without."""
    return any(each.part == "fix" and (each.ok or each.code.value.startswith("fix-")) for each in findings)


def check_model(model: ModelFile) -> DoctorFinding:
    """Name the model. The starter is no failure, but has a code of its own."""
    if model.is_starter:
        return DoctorFinding("model", True, tr("the starter, which has never seen a real pond"), Code.MODEL_STARTER)
    return DoctorFinding("model", True, str(model.path))


def unusable_model(error: Exception) -> DoctorFinding:
    """The finding for a model that cannot be loaded or run."""
    text = tr("{error}; see `crabmap model --help`", error=describe_error(error))
    return DoctorFinding("model", False, text, Code.MODEL_UNUSABLE)


def check_counting(
    cameras: Sequence[CameraSettings], frames: Sequence[Frame], backends: BackendManager, progress: Progress
) -> list[DoctorFinding]:
    """Check the back end, the speed and the water, once any engine has been built."""
    backends.wait(progress)
    return [
        check_backend(backends.detector.backend.name, backends.fallback),
        check_speed(cameras, backends),
        *check_water(cameras, frames, backends),
    ]


def check_backend(name: str, fallback: str | None) -> DoctorFinding:
    """Check that the GPU is in use. A computer with no TensorRT is expected to use its CPU, unless it is a Jetson."""
    if fallback is None or (fallback == NOT_INSTALLED and "tegra" not in platform.release()):
        return DoctorFinding("back end", True, describe_backend(name, fallback))
    if fallback.startswith((KERNELS_UNUSED, VERIFIER_UNUSED)):  # slower, and as right
        return DoctorFinding("back end", True, tr("{backend}, but {reason}", backend=name, reason=fallback))
    if "nvdla" in fallback:  # `import tensorrt` needs that library, even for an engine that does not
        remedy = tr("run `sudo apt-get install nvidia-l4t-dla-compiler`, and restart crabmap")
    else:
        remedy = tr('run scripts/install-jetson again, or accept the CPU with backend = "cpu" under [detector]')
    text = tr("on the CPU, as {reason}; {remedy}", reason=fallback, remedy=remedy)
    return DoctorFinding("back end", False, text, Code.BACKEND_CPU)


def check_speed(cameras: Sequence[CameraSettings], backends: BackendManager) -> DoctorFinding:
    """Time the pipeline on the built-in picture, which slides from frame to frame."""
    picture = read_image(PROBE_PATH)
    pipeline = build_pipeline(cameras, backends.detector, every_frame=True)
    ends_s = []
    for index in range(_TIMED_FRAMES):
        pipeline.step(Frame(each.name, index / 10, np.roll(picture, 30 * index, axis=0)) for each in cameras)
        ends_s.append(time.monotonic())
    frame_s = statistics.median(after_s - before_s for before_s, after_s in pairwise(ends_s))
    return _judge_speed(1 / frame_s)


def check_water(
    cameras: Sequence[CameraSettings], frames: Sequence[Frame], backends: BackendManager
) -> list[DoctorFinding]:
    """A failure for each camera that could not count on what it shows, from the height in its settings."""
    pipeline = build_pipeline(cameras, backends.detector, every_frame=True)
    pipeline.step(frames)
    pipeline.finish()
    problems = {camera.name: water_problem(pipeline.conditions(camera.name)) for camera in cameras}
    return [DoctorFinding.of(f"water {name}", problem) for name, problem in problems.items() if problem]


def check_feeder(settings: FeederSettings, gps: GpsSettings, progress: Progress) -> DoctorFinding:
    """Check the feeder, which is sent only stops. A dry run needs no feeder, but one that is set up is checked."""
    is_dry_run = settings.mode != "on"
    if is_dry_run and settings.kind == "serial" and not settings.source:
        return DoctorFinding("feeder", True, tr("a dry run, with no feeder"))
    try:
        with standalone_feeder(settings, gps) as feeder:
            problem = probe_feeder(feeder, progress)
    except CrabmapError as error:
        problem = error.problem
    if not problem and not is_dry_run and not settings.calibration:
        problem = UNCALIBRATED
    text = tr("it answers") if settings.kind == "serial" else tr("its trim, its function and the mission are safe")
    if is_dry_run:
        text = tr("{checked}, and this is a dry run", checked=text)
    return DoctorFinding.of("feeder", problem, text)


def check_parameters(wrong: Sequence[Problem] | None) -> list[DoctorFinding]:
    """The findings for the autopilot's wrong parameters, which are None for a boat with no ArduPilot."""
    if wrong is None:
        return []
    if not wrong:
        return [DoctorFinding("autopilot", True, tr("its parameters suit a feeding"))]
    return [DoctorFinding.of("autopilot", problem) for problem in wrong]


def check_disk(db: Path, recordings: Path, recording: RecordingSettings) -> DoctorFinding:
    """Check that the store can be written, and that there is room for it and for recordings."""
    try:
        check_writable(db)
        free_gb = shutil.disk_usage(scratch_place(db.parent)).free / 1e9
        if recording.enabled:
            _require_room_to_record(recordings, recording)
        elif free_gb < _LEAST_FREE_GB:
            raise CrabmapError(Code.DISK_UNUSABLE, tr("only {free_mb:.0f} MB is free", free_mb=free_gb * 1000))
    except (CrabmapError, OSError) as error:
        text = tr("{error}; free some space, or choose another place with --db", error=describe_error(error))
        return DoctorFinding("disk", False, text, Code.DISK_UNUSABLE)
    return DoctorFinding("disk", True, tr("{free_gb:.1f} GB free beside {store}", free_gb=free_gb, store=db))


def _require_room_to_record(recordings: Path, settings: RecordingSettings) -> None:
    recorded_bytes = sum(path.stat().st_size for path in recordings.glob("*/*.mjpeg"))
    free_bytes = shutil.disk_usage(scratch_place(recordings)).free
    kept_gb = settings.keep_free_gb
    room_gb = (free_bytes + recorded_bytes) / 1e9 - kept_gb
    if room_gb < min(_RECORDING_ROOM_GB, settings.max_gb):
        message = tr("there is no room to record beside the {kept_gb:g} GB that is kept free", kept_gb=kept_gb)
        raise CrabmapError(Code.DISK_UNUSABLE, message)


def _span_s(frames: list[CapturedFrame]) -> float:
    return frames[-1].capture_s - frames[0].capture_s if frames else 0.0


def _check_camera(camera: LiveCamera, frames: list[CapturedFrame]) -> DoctorFinding:
    part = f"camera {camera.settings.name}"
    if fault := camera.fault:
        return DoctorFinding.of(part, fault.problem)
    if not _span_s(frames):
        return DoctorFinding.of(part, _FEW_PICTURES)
    if np.mean([frame.bgr.mean() for frame in frames]) < _DARK_LEVEL:
        return DoctorFinding.of(part, _BLACK_PICTURE)
    is_frozen = all(np.array_equal(frame.bgr, frames[0].bgr) for frame in frames)
    fps = (len(frames) - 1) / _span_s(frames)
    return _check_frame_rate(part, fps, FROZEN.problem if is_frozen else None)


def _check_frame_rate(part: str, fps: float, problem: Problem | None) -> DoctorFinding:
    if not problem and fps < _LEAST_FPS:
        message = tr("only {fps:.1f} frames a second; raise its frame rate or max_fps, or light it better", fps=fps)
        problem = Problem(Code.CAMERA_SLOW, message)
    return DoctorFinding.of(part, problem, tr("{fps:.1f} frames a second", fps=fps))


def _check_fix(
    sample: _DeviceSample, link: Link, problem: Problem | None, gps: GpsSettings, progress: Progress
) -> DoctorFinding:
    """The link must be closed by now, since other baud rates may be tried on its port."""
    baud = find_baud(gps.source, gps.baud, progress) if gps.source and link.garbled else None
    if baud:
        message = tr(
            "the receiver speaks at {baud} baud, not {set_baud}; set baud = {baud} under [gps]",
            baud=baud,
            set_baud=gps.baud,
        )
        problem = Problem(Code.LINK_BAUD, message)
    if not problem and not sample.clock.offset_s:
        problem = _FIXES_SELDOM
    fix = fix_status(sample.last_fix)
    place = describe_fix(fix) if fix else ""
    return DoctorFinding.of("fix", problem, tr("{place}, by {protocol}", place=place, protocol=link.decoder.protocol))


def _check_clock(clock: Clock) -> DoctorFinding:
    if clock.offset_s is None:
        return DoctorFinding.of("clock", _CLOCK_UNKNOWN)
    utc_s = time.monotonic() + clock.offset_s
    text = tr("{time}, from the fixes", time=iso_utc(utc_s))
    error_s = time.time() - utc_s
    if abs(error_s) > _NOTABLE_CLOCK_ERROR_S:
        text = tr("{time} (the system's clock is {error_s:+.0f} s off, which does no harm)", time=text, error_s=error_s)
    return DoctorFinding("clock", True, text)


def _judge_speed(fps: float, keeps_up: bool = False) -> DoctorFinding:
    text = tr("it counts {fps:.1f} frames a second from each camera", fps=fps)
    if keeps_up or fps >= _LEAST_FPS:
        return DoctorFinding("speed", True, text)
    text = tr("{speed}; use TensorRT, the fastest power mode (`sudo nvpmodel`), or one camera", speed=text)
    return DoctorFinding("speed", False, text, Code.DETECTOR_SLOW)
