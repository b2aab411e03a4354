"""Frames and readings in, records out. It has no threads, no database and no wall clock."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge.count.counter import Counter
from edge.count.lens import straightened
from edge.count.look import Look, Looker
from edge.count.pose import MAX_READING_GAP_S, PoseTrack
from edge.count.settings import CameraSettings
from edge.detect.detector import Find
from edge.detect.letterbox import fit
from firmware_bridge.readings import Reading
from maps.records import GapCause, Record

_PATIENCE_S = 2 * MAX_READING_GAP_S
"""How long a frame waits for the fix after it, which is only complete once the next one begins."""


@dataclass(frozen=True)
class Frame:
    camera: str
    time_s: float
    """Of capture, in UTC."""
    bgr: np.ndarray
    missed: GapCause | None = None
    """Why frames just before this one were lost."""


@dataclass(frozen=True)
class Miss:
    """A moment at which a live camera gave nothing to count."""

    camera: str
    time_s: float
    cause: GapCause


class Pipeline:
    def __init__(
        self,
        cameras: Sequence[CameraSettings],
        new_finder: Callable[[], Find],
        working_size_px: tuple[int, int],
    ) -> None:
        """`new_finder` is called once per camera. Frames are fitted to `working_size_px` before anything else."""
        self._poses, self._working_size_px = PoseTrack(), working_size_px
        self._cameras = {
            settings.name: _Camera(settings, new_finder(), Looker(), Counter(settings), deque()) for settings in cameras
        }

    def step(self, frames: Iterable[Frame | Miss] = (), readings: Iterable[Reading] = ()) -> list[Record]:
        """Each camera's frames must come in order of time. Readings may come early, or a little late."""
        for reading in readings:
            self._poses.add(reading)
        for frame in frames:
            camera = self._cameras[frame.camera]
            if isinstance(frame, Miss):
                camera.waiting.append(frame)
                continue
            bgr = straightened(fit(frame.bgr, self._working_size_px), camera.settings)
            camera.waiting.append(replace(camera.looker.look(frame.time_s, bgr, camera.find(bgr)), missed=frame.missed))
        return self._count(self._poses.known_until_s)

    def finish(self) -> list[Record]:
        records = self._count(float("inf"))
        return records + [record for camera in self._cameras.values() for record in camera.counter.finish()]

    def contradictions(self) -> list[str]:
        """The settings that the pictures have contradicted, one line each."""
        return [line for camera in self._cameras.values() for line in camera.counter.contradictions()]

    def _count(self, until_s: float) -> list[Record]:
        records: list[Record] = []
        for camera in self._cameras.values():
            waiting = camera.waiting
            while waiting and waiting[0].time_s < max(until_s, waiting[-1].time_s - _PATIENCE_S):
                look = waiting.popleft()
                pose = self._poses.at(look.time_s)
                if isinstance(look, Miss):
                    records += camera.counter.miss(look.time_s, pose, look.cause)
                else:
                    records += camera.counter.add(look, pose)
            if waiting:
                records += camera.counter.expect(waiting[0].time_s)
        return records


@dataclass
class _Camera:
    settings: CameraSettings
    find: Find
    looker: Looker
    counter: Counter
    waiting: deque[Look | Miss]
