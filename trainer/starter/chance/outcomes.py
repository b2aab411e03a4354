"""Counting a clip with all of its bottom credited, to learn which of its crabs are found."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from edge.camera.geometry import CameraGeometry
from edge.count.chance import ChanceEstimator
from edge.count.visibility import Visibility
from edge.detect.detector import Detector
from edge.detect.model_file import Detectability
from edge.media.video import Video
from edge.pipeline import Frame, Pipeline
from maps.records import Effort, Sighting
from trainer.starter.chance.clips import TruthClip

_ELSEWHERE_FRAMES = 12
_HOPELESS_SHARE = 0.1


@dataclass(frozen=True)
class ClipOutcome:
    """The result of counting one clip: each look at a crab, and whether that crab was found.

    A look is one frame's view of a crab.
    """

    inputs: dict[str, np.ndarray]
    """This and the next two have a row for each look."""
    looks: np.ndarray
    crabs: np.ndarray
    sightings: np.ndarray
    """For each crab, how many it gave."""
    order: np.ndarray
    """For each crab, how many sightings had come before its last look."""
    owners: np.ndarray
    """This and the next have a row for each sighting, in order. It is the index of its crab."""
    strengths: np.ndarray
    optical_depth: float | None
    """Where the water is simulated, and the camera looks nearly straight down."""
    real: bool
    prior: float = 1.0
    """How likely water of its kind is, where no crab has been found to judge by."""


@dataclass(frozen=True)
class _FrameRecord:
    inputs: Mapping[str, np.ndarray | float]
    visibility: Visibility
    zone_xyxy: np.ndarray
    looks: float
    sightings_before: int


class _RecordingEstimator(ChanceEstimator):
    """An estimator that credits all bottom that shows, and records its inputs."""

    def __init__(self, input_size_px: tuple[int, int], span_m: float) -> None:
        super().__init__(Detectability(offset=30), input_size_px, span_m)
        self.seen: dict[float, _FrameRecord] = {}
        self.strengths: list[float] = []

    def exposures(
        self, time_s: float, visibility: Visibility, geometry: CameraGeometry, height_m: float, looks: float
    ) -> np.ndarray:
        inputs = self.inputs(visibility, geometry, height_m)
        self.seen[time_s] = _FrameRecord(inputs, visibility, geometry.zone_xyxy, looks, len(self.strengths))
        return super().exposures(time_s, visibility, geometry, height_m, looks)

    def glimpse(self, span_m: float, contrast: float) -> None:
        """A look at a crab must not know of that crab."""

    def learn(self, span_m: float | None, contrast: float, strength: float, exposure: float) -> None:
        self.strengths.append(strength)
        super().learn(span_m, contrast, strength, exposure)


def outcome_of(clip: TruthClip, detector: Detector, every: int = 1) -> ClipOutcome | None:
    """Count a clip from one frame in `every`, as a slow boat's computer would. Returns None if no crab was in view."""
    estimator = _RecordingEstimator(detector.input_size_px, clip.span_m)
    video = Video(clip.video)
    pipeline = Pipeline([clip.camera], detector.crab_stream(), lambda: estimator, True)
    records = []
    readings_sent = 0
    for index, (time_s, bgr) in enumerate(video.frames()):
        if index % every == 0:
            due = [each for each in clip.readings[readings_sent:] if each.time_s < clip.start_s + time_s + 2]
            readings_sent += len(due)
            records += pipeline.step([Frame(clip.camera.name, clip.start_s + time_s, bgr)], due)
    records += pipeline.finish()
    seen = {round((time_s - clip.start_s) * video.fps): each for time_s, each in estimator.seen.items()}
    if not seen:
        return None

    inputs, looks, crabs, orders = _looks_at_crabs(clip, seen)
    looked_at = np.flatnonzero(np.bincount(crabs, looks) >= 1)
    if not len(looked_at):
        return None
    kept = np.isin(crabs, looked_at)
    crabs = np.searchsorted(looked_at, crabs[kept])
    order = np.zeros(len(looked_at), int)
    np.maximum.at(order, crabs, orders[kept])
    sightings = [sighting for record in records if isinstance(record, Effort) for sighting in record.sightings]
    owners = np.array([_nearest(clip, each, video.fps, looked_at) for each in sightings], int)
    return ClipOutcome(
        {name: values[kept] for name, values in inputs.items()},
        looks[kept],
        crabs,
        np.bincount(owners, minlength=len(looked_at)),
        order,
        owners,
        np.array(estimator.strengths),
        clip.optical_depth if abs(clip.camera.tilt_deg) < 30 else None,
        real=clip.optical_depth is None,
    )


def _looks_at_crabs(
    clip: TruthClip, seen: dict[int, _FrameRecord]
) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray, np.ndarray]:
    """The bottom's appearance is taken from the same block of another frame, where the crab itself does not show."""
    frames = np.array(list(seen))
    rows = []
    hopeless = np.mean([bool(each.looks) * each.visibility.clear.mean() for each in seen.values()]) < _HOPELESS_SHARE
    for frame, now in seen.items():
        later = frame + _ELSEWHERE_FRAMES
        other = seen[frames[np.abs(frames - (later if later <= frames[-1] else frame - _ELSEWHERE_FRAMES)).argmin()]]
        middles = clip.middles[frame]
        crabs = np.flatnonzero(((now.zone_xyxy[:2] < middles) & (middles < now.zone_xyxy[2:])).all(axis=1))
        shape = now.visibility.clear.shape
        blocks = tuple((middles[crabs, ::-1] * shape).astype(int).T)
        values = {**now.inputs, **other.visibility.appearance}
        inputs = {name: np.broadcast_to(value, shape)[blocks] for name, value in values.items()}
        looks = np.full(len(crabs), 0.5) if hopeless else now.looks * now.visibility.clear[blocks]
        rows.append((inputs, looks, crabs, np.full(len(crabs), now.sightings_before)))
    by_frame, *columns = zip(*rows, strict=True)
    looks, crabs, orders = map(np.concatenate, columns)
    return {name: np.concatenate([each[name] for each in by_frame]) for name in by_frame[0]}, looks, crabs, orders


def _nearest(clip: TruthClip, sighting: Sighting, fps: float, crabs: np.ndarray) -> int:
    """A false sighting goes to its nearest crab too, since it adds to the density all the same."""
    places_m = clip.crabs_m[round((sighting.time_s - clip.start_s) * fps), crabs]
    return int(np.hypot(*(places_m - clip.plane.east_north_m(sighting.lat, sighting.lon)).T).argmin())
