"""`crabmap bench`: how long each stage of a frame takes, and how fast a video replays."""

import itertools
import math
import platform
import sys
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from crabcore.translation import tr
from edge.camera.settings import CameraSettings
from edge.detect.backends.agreement import probe_crops
from edge.detect.detector import Detector
from edge.media.letterbox import size_of
from edge.media.video import Video
from edge.native import kernels
from edge.pipeline import Frame
from edge.survey.build import build_pipeline
from edge.survey.replay import CameraVideo, counted
from firmware_bridge.readings import Fix
from maps.geo import LocalPlane

STAGES = ("shrink", "enhance", "network", "boxes", "visibility", "motion", "count")
_CAMERA = CameraSettings(name="bench", hfov_deg=70)
_PLANE = LocalPlane(31.4, 120.8)
_WARM_UP_FRAMES = 5
_TIMED_VIEWS = 5
_RUN_FRAMES = 30
"""Decoded ahead, so that the decoder's threads are idle while frames are timed."""
_RUN_BYTES = 50_000_000


def straight_run() -> Iterator[Fix]:
    """North at 1 m/s, so that the count has its work to do without a log."""
    return (Fix(second, *_PLANE.lat_lon(0, second), speed_m_s=1, course_deg=0) for second in itertools.count(-1))


class FrameTimer:
    """A timer of every stage of a frame, from the decoded picture to the counted crabs."""

    def __init__(self, detector: Detector) -> None:
        self.times_ms: dict[str, list[float]] = defaultdict(list)
        self._pipeline = build_pipeline([_CAMERA], detector, True, self._end_stage)
        self._fixes = straight_run()
        self._fixed_s = -math.inf
        self._stage_times_s = dict.fromkeys(STAGES, 0.0)
        self._last_s = 0.0

    def time(self, frames: Iterable[tuple[float, np.ndarray]]) -> None:
        for time_s, bgr in frames:
            fixes = []
            while self._fixed_s <= time_s:
                fixes.append(next(self._fixes))
                self._fixed_s = fixes[-1].time_s
            self._stage_times_s = dict.fromkeys(STAGES, 0.0)
            started_s = self._last_s = time.perf_counter()
            self._pipeline.step([Frame(_CAMERA.name, time_s, bgr)], fixes)
            for stage, spent_s in (self._stage_times_s | {"frame": time.perf_counter() - started_s}).items():
                self.times_ms[stage].append(1000 * spent_s)

    def _end_stage(self, stage: str) -> None:
        before_s = self._last_s
        self._last_s = time.perf_counter()
        self._stage_times_s[stage] += self._last_s - before_s

    def figures(self) -> dict[str, float]:
        """The median and the 95th percentile of each stage, and of the whole frame."""
        skipped = min(_WARM_UP_FRAMES, len(self.times_ms["frame"]) // 2)
        return {
            f"{stage}{suffix}_ms": round(float(np.percentile(times_ms[skipped:], share)), 3)
            for stage, times_ms in self.times_ms.items()
            for suffix, share in (("", 50), ("_p95", 95))
        }


def bench(video: Video, detector: Detector, most_frames: int, progress: Progress = silent) -> dict[str, Any]:
    timer = FrameTimer(detector)
    frames = video.frames(most=most_frames)
    total = min(most_frames, max(1, round(video.duration_s * video.fps)))
    if (first := next(frames, None)) is None:
        raise CrabmapError(Code.MEDIA_UNREADABLE, tr("{path} holds no frame that can be decoded", path=video.path))
    size_px = size_of(first[1])
    length = max(1, min(_RUN_FRAMES, _RUN_BYTES // first[1].nbytes))
    again = itertools.chain([first], frames)
    while run := list(itertools.islice(again, length)):
        timer.time(run)
        progress(tr("Timing each stage"), min(1, len(timer.times_ms["frame"]) / total))
        run.clear()
    count = len(timer.times_ms["frame"])
    rates = {
        name: round(count / _replay_s(video, count, detector, every_frame, progress), 1)
        for name, every_frame in (("replay_fps", True), ("skipping_replay_fps", False))
    }
    return {
        **timer.figures(),
        **rates,
        "verifier_ms": _verifier_ms(detector),
        "peak_memory_mb": peak_memory_mb(),
        "frames": count,
        "frame_px": size_px,
        "video_fps": round(video.fps, 2),
        "architecture": detector.model.info.architecture,
        "enhancement": detector.model.info.enhancement.name,
        "backend": detector.backend.name,
        "compiled": kernels is not None,
        "machine": platform.machine(),
    }


def _verifier_ms(detector: Detector) -> float | None:
    """The median for one view. Few frames have any, so the stages' medians leave it out."""
    if not detector.verifier or not detector.model.verifier:
        return None
    crop = probe_crops(detector.model.verifier)[:1]
    times_ms = []
    for _ in range(_TIMED_VIEWS):
        started_s = time.perf_counter()
        detector.verifier.backend.infer(crop)
        times_ms.append(1000 * (time.perf_counter() - started_s))
    return round(float(np.median(times_ms)), 3)


def _replay_s(video: Video, count: int, detector: Detector, every_frame: bool, progress: Progress) -> float:
    """Decoding included."""
    pipeline = build_pipeline([_CAMERA], detector, every_frame)
    started_s = time.perf_counter()
    fixes = itertools.takewhile(lambda fix: fix.time_s < video.duration_s + 2, straight_run())
    deque(counted(pipeline, [CameraVideo(_CAMERA, video, 0.0, count)], fixes, progress), maxlen=0)
    return time.perf_counter() - started_s


def peak_memory_mb() -> int | None:
    """Of this process. None on Windows."""
    if sys.platform == "win32":
        return None
    if sys.platform == "linux":  # getrusage would count the parent's, from before this program began
        return round(int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6)
    import resource

    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)


def as_text(figures: dict[str, Any]) -> str:
    lines = [
        "{frames} frames of {frame_px[0]}x{frame_px[1]}, {enhancement}, {architecture} on {backend}".format(**figures),
        f"{'':<12}{'median ms':>10}{'95% ms':>10}",
        *(f"{s:<12}{figures[f'{s}_ms']:>10.2f}{figures[f'{s}_p95_ms']:>10.2f}" for s in (*STAGES, "frame")),
        "Replay with decoding: {replay_fps:.0f} frames a second, or {skipping_replay_fps:.0f} with skipping. "
        "The video has {video_fps:g}.".format(**figures),
    ]
    if figures["verifier_ms"]:
        lines.append(
            "The verifier takes {verifier_ms:.0f} ms for a view, once or twice for each doubtful track.".format(
                **figures
            )
        )
    if figures["peak_memory_mb"]:
        lines.append(f"Peak memory: {figures['peak_memory_mb']} MB")
    if not figures["compiled"]:
        lines.append("The compiled kernels are missing. Install a C compiler, and then crabmap again, to be faster.")
    return "\n".join(lines)
