"""Frames and readings in, records out. It has no threads, no database and no wall clock."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from crabcore.timing import StageTimer, untimed
from edge.camera.settings import CameraSettings
from edge.camera.sizing import working_picture
from edge.count.chance import ChanceEstimator
from edge.count.conditions import ViewingConditions
from edge.count.counter import CrabCounter
from edge.count.frame_skipping import FrameSkipper
from edge.count.notes import CountNotes
from edge.count.observation import FrameAnalyzer, FrameObservation, cut_shortlist
from edge.detect.detections import Detections
from edge.nav.pose import MAX_FIX_GAP_S, PoseTrack
from firmware_bridge.readings import Reading
from maps.records import GapCause, Record

_MAX_WAIT_S = 2 * MAX_FIX_GAP_S
"""How long a frame waits for the fix after it, which is only complete once the next one begins."""


@dataclass(frozen=True)
class Frame:
    """One picture from one camera, as it was filmed."""

    camera: str
    time_s: float
    """The time of capture, in UTC."""
    bgr: np.ndarray
    missed: GapCause | None = None
    """Why frames just before this one were lost."""
    picture: np.ndarray | None = None
    """The resized and undistorted picture, once `Pipeline.prepare` has made it."""


@dataclass(frozen=True)
class MissedFrame:
    """A moment at which a live camera gave nothing to count."""

    camera: str
    time_s: float
    cause: GapCause


class CrabFinder(Protocol):
    """What the pipeline needs from a detector. `DetectorStream` is the usual one."""

    input_size_px: tuple[int, int]

    def find_crabs(self, pictures: Mapping[str, np.ndarray], timer: StageTimer) -> list[Detections]:
        """The boxes in one picture of each camera, in that picture's pixels."""


def observe(
    frame: Frame,
    picture: np.ndarray,
    found: Detections,
    settings: CameraSettings,
    analyzer: FrameAnalyzer,
    timer: StageTimer = untimed,
) -> FrameObservation:
    """All that a counter needs of a frame, given its working picture and what was found in that."""
    observation = analyzer.analyze(frame.time_s, picture, found, timer)
    shortlist = cut_shortlist(found, frame.bgr, observation.size_px, settings)
    timer("boxes")
    return replace(observation, missed=frame.missed, shortlist=shortlist)


@dataclass
class _CameraState:
    settings: CameraSettings
    analyzer: FrameAnalyzer
    counter: CrabCounter
    skipper: FrameSkipper = field(default_factory=FrameSkipper)
    awaiting_fix: deque[FrameObservation | MissedFrame] = field(default_factory=deque)
    latest: FrameObservation | None = None


class Pipeline:
    """The count of one survey, which live runs, replays and the demo share.

    Each frame is prepared, searched for crabs, analysed, and then counted once the fix after it has come.
    """

    def __init__(
        self,
        cameras: Sequence[CameraSettings],
        finder: CrabFinder,
        new_estimator: Callable[[], ChanceEstimator],
        every_frame: bool = False,
        timer: StageTimer = untimed,
        notes: Mapping[str, CountNotes] | None = None,
    ) -> None:
        """Each camera gets an estimator of its own. With `every_frame`, none is skipped. `notes` are for a video."""
        self._finder = finder
        self._every_frame = every_frame
        self._timer = timer
        self._poses = PoseTrack()
        self._cameras = {
            camera.name: _CameraState(
                camera,
                FrameAnalyzer(camera.tilt_deg),
                CrabCounter(camera, new_estimator(), notes[camera.name] if notes else None),
            )
            for camera in cameras
        }

    def step(self, frames: Iterable[Frame | MissedFrame] = (), readings: Iterable[Reading] = ()) -> list[Record]:
        """Take what has come, and return the records that are now complete.

        Each camera's frames must come in order of time. Readings may come early, or a little late.
        Frames of different cameras that follow each other go through the detector together.
        """
        for reading in readings:
            self._poses.add(reading)
        batch: dict[str, Frame] = {}
        for frame in frames:
            if frame.camera in batch:
                self._observe(batch.values())
                batch = {}
            camera = self._cameras[frame.camera]
            if isinstance(frame, MissedFrame):
                camera.awaiting_fix.append(frame)
            elif self._every_frame or frame.time_s >= camera.skipper.due_s:
                camera.skipper.take(frame.time_s)
                batch[frame.camera] = frame
        if batch:
            self._observe(batch.values())
        records = self._count(self._poses.known_until_s)
        self._timer("count")
        return records

    def finish(self) -> list[Record]:
        """Count the frames that still wait, and return the last records."""
        records = self._count(math.inf)
        for camera in self._cameras.values():
            records += camera.counter.finish()
        return records

    def prepare(self, frame: Frame) -> Frame:
        """Give a frame its working picture. `step` does this, unless another thread has done it beforehand."""
        if frame.picture is not None:
            return frame
        settings = self._cameras[frame.camera].settings
        return replace(frame, picture=working_picture(frame.bgr, settings, self._finder.input_size_px))

    def due_after(self, frame: Frame) -> float:
        """If this is its camera's next frame to be taken, those after it and before this time will be skipped."""
        if self._every_frame:
            return frame.time_s
        return self._cameras[frame.camera].skipper.due_after(frame.time_s)

    def latest_observation(self, camera: str) -> FrameObservation | None:
        """The last frame that was searched, with its picture and its boxes."""
        return self._cameras[camera].latest

    def conditions(self, camera: str) -> ViewingConditions | None:
        """How well a camera sees the bottom now. It is None before the first frame."""
        return self._cameras[camera].counter.conditions()

    def contradictions(self) -> list[str]:
        """The settings that the pictures have contradicted, one line each."""
        return [line for camera in self._cameras.values() for line in camera.counter.contradictions()]

    def _observe(self, batch: Iterable[Frame]) -> None:
        frames = [self.prepare(frame) for frame in batch]
        pictures = {frame.camera: frame.picture for frame in frames if frame.picture is not None}
        self._timer("shrink")
        found = self._finder.find_crabs(pictures, self._timer)
        self._timer("boxes")
        for frame, crabs in zip(frames, found, strict=True):
            camera = self._cameras[frame.camera]
            camera.latest = observe(frame, pictures[frame.camera], crabs, camera.settings, camera.analyzer, self._timer)
            camera.skipper.update(camera.latest)
            camera.awaiting_fix.append(camera.latest)

    def _count(self, until_s: float) -> list[Record]:
        records: list[Record] = []
        for camera in self._cameras.values():
            waiting = camera.awaiting_fix
            while waiting and waiting[0].time_s < max(until_s, waiting[-1].time_s - _MAX_WAIT_S):
                observation = waiting.popleft()
                pose = self._poses.at(observation.time_s)
                if isinstance(observation, MissedFrame):
                    records += camera.counter.miss(observation.time_s, pose, observation.cause)
                else:
                    records += camera.counter.add(observation, pose)
            if waiting:
                records += camera.counter.expect(waiting[0].time_s)
        return records
