"""Frames and readings in, records out. It has no threads, no database and no wall clock."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from crabcore.timing import StageTimer, untimed
from edge.camera.lens import distort_boxes, undistort
from edge.camera.settings import CameraSettings
from edge.count.chance import ChanceEstimator
from edge.count.conditions import ViewingConditions
from edge.count.counter import CrabCounter
from edge.count.frame_skipping import FrameSkipper
from edge.count.observation import FrameAnalyzer, FrameObservation, Shortlist
from edge.detect.detections import Detections, FindAll
from edge.detect.verifier import Proposals
from edge.media.letterbox import fit, fitted_size, size_of
from edge.nav.pose import MAX_READING_GAP_S, PoseTrack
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
    shrunk: np.ndarray | None = None
    """`Pipeline.shrunk` of it, where another thread has done that."""


@dataclass(frozen=True)
class MissedFrame:
    """A moment at which a live camera gave nothing to count."""

    camera: str
    time_s: float
    cause: GapCause


class Pipeline:
    def __init__(
        self,
        cameras: Sequence[CameraSettings],
        find: FindAll,
        working_size_px: tuple[int, int],
        new_estimator: Callable[[], ChanceEstimator],
        every_frame: bool = False,
        timer: StageTimer = untimed,
    ) -> None:
        """`find` loses nothing by a frame's being shrunk to `working_size_px`. Each camera gets its own estimator."""
        self._find = find
        self._working_size_px = working_size_px
        self._every_frame = every_frame
        self._timer = timer
        self._poses = PoseTrack()
        self._cameras = {
            each.name: _Camera(
                each, FrameSkipper(), FrameAnalyzer(each.tilt_deg), CrabCounter(each, new_estimator()), deque()
            )
            for each in cameras
        }

    def step(self, frames: Iterable[Frame | MissedFrame] = (), readings: Iterable[Reading] = ()) -> list[Record]:
        """Each camera's frames must come in order of time. Readings may come early, or a little late.

        Frames of different cameras that follow each other go through the detector together.
        """
        for reading in readings:
            self._poses.add(reading)
        batch: dict[str, Frame] = {}
        for frame in frames:
            if frame.camera in batch:
                self._look(batch)
            camera = self._cameras[frame.camera]
            if isinstance(frame, MissedFrame):
                camera.waiting.append(frame)
            elif self._every_frame or frame.time_s >= camera.skipper.due_s:
                camera.skipper.take(frame.time_s)
                batch[frame.camera] = frame
        if batch:
            self._look(batch)
        records = self._count(self._poses.known_until_s)
        self._timer("count")
        return records

    def due_after(self, frame: Frame) -> float:
        """If this is its camera's next frame to be taken, those after it and before this time will be skipped."""
        return frame.time_s if self._every_frame else self._cameras[frame.camera].skipper.due_after(frame.time_s)

    def shrunk(self, camera: str, bgr: np.ndarray) -> np.ndarray:
        """The first thing done to a frame. Any thread may do it beforehand."""
        settings = self._cameras[camera].settings
        ratio = bgr.shape[1] / fitted_size(size_of(bgr), self._working_size_px)[0]
        # One that is only a little too large is left to the detector, which may have a GPU to do it.
        return bgr if 1 < ratio < 2 and not any(settings.distortion) else fit(bgr, self._working_size_px)

    def _look(self, batch: dict[str, Frame]) -> None:
        """It empties the batch."""
        cameras = [self._cameras[name] for name in batch]
        pictures = {
            name: undistort(self.shrunk(name, frame.bgr) if frame.shrunk is None else frame.shrunk, camera.settings)
            for (name, frame), camera in zip(batch.items(), cameras, strict=True)
        }
        self._timer("shrink")
        found = self._find(pictures)
        self._timer("boxes")
        for camera, frame, crabs in zip(cameras, batch.values(), found, strict=True):
            look = camera.analyzer.look(frame.time_s, pictures[frame.camera], crabs, self._timer)
            camera.skipper.saw(look)
            shortlist = _shortlist(crabs, frame.bgr, look.size_px, camera.settings)
            self._timer("boxes")
            camera.waiting.append(replace(look, missed=frame.missed, shortlist=shortlist))
        batch.clear()

    def finish(self) -> list[Record]:
        records = self._count(float("inf"))
        return records + [record for camera in self._cameras.values() for record in camera.counter.finish()]

    def contradictions(self) -> list[str]:
        """The settings that the pictures have contradicted, one line each."""
        return [line for camera in self._cameras.values() for line in camera.counter.contradictions()]

    def conditions(self, camera: str) -> ViewingConditions | None:
        """How well a camera sees the bottom now. None before its first frame."""
        return self._cameras[camera].counter.conditions()

    def _count(self, until_s: float) -> list[Record]:
        records: list[Record] = []
        for camera in self._cameras.values():
            waiting = camera.waiting
            while waiting and waiting[0].time_s < max(until_s, waiting[-1].time_s - _PATIENCE_S):
                look = waiting.popleft()
                pose = self._poses.at(look.time_s)
                if isinstance(look, MissedFrame):
                    records += camera.counter.miss(look.time_s, pose, look.cause)
                else:
                    records += camera.counter.add(look, pose)
            if waiting:
                records += camera.counter.expect(waiting[0].time_s)
        return records


def _shortlist(
    found: Detections, bgr: np.ndarray, searched_px: tuple[int, int], settings: CameraSettings
) -> Shortlist | None:
    """The crops are cut now, from the frame as it was filmed, since whole frames are too large to keep."""
    if not isinstance(found, Proposals):
        return None
    boxes = found.shortlist
    filmed = replace(boxes, xyxy=distort_boxes(boxes.xyxy, settings, searched_px)).rescaled(searched_px, size_of(bgr))
    strong = np.flatnonzero(filmed.scores >= found.verifier.info.track_score)
    candidates = found.verifier.candidates(bgr, filmed[strong])
    return Shortlist(boxes, dict(zip(strong.tolist(), candidates, strict=True)), found.verifier)


@dataclass
class _Camera:
    settings: CameraSettings
    skipper: FrameSkipper
    analyzer: FrameAnalyzer
    counter: CrabCounter
    waiting: deque[FrameObservation | MissedFrame]
