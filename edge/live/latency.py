"""Measuring each camera's `latency_s` from a recording, by the turns and stops in its pictures and in its track."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from crabcore.translation import tr
from edge.camera.settings import CameraSettings
from edge.pipeline import Frame
from edge.recording.format import recordings_in
from edge.recording.read import Recording
from edge.survey.alignment import Aligner
from edge.survey.picture_path import BottomFollower, PicturePath
from edge.survey.track_path import TrackPath
from firmware_bridge.decoder import LinkChunk
from firmware_bridge.readings import Reading

_LATENCIES_S = (-1.0, 2.0)
"""The limits of the setting."""
_SEARCHED_S = 6.0
_LOOK_S = 900.0
_MAX_ERROR_S = 0.15


@dataclass(frozen=True)
class Latency:
    """How much longer one camera's pictures take to arrive than a fix does."""

    latency_s: float
    error_s: float
    """The standard error, by the match alone."""
    setting_s: float
    """What the recording was made with."""


def measure_latencies(folder: Path, progress: Progress = silent) -> dict[str, Latency | None]:
    """By camera, from a recording or the newest in a folder. It is refused unless at least one can be measured."""
    found = recordings_in(folder) if folder.is_dir() or not folder.exists() else []
    if not found:
        message = tr("{folder} is neither a recording nor a folder of them", folder=folder)
        raise CrabmapError(Code.RECORDING_UNUSABLE, message)
    recording = Recording(found[-1])
    cameras = recording.manifest.cameras
    followers = {camera.name: BottomFollower(camera) for camera in cameras}

    def readings() -> Iterator[Reading]:
        """One pass serves both the track and the pictures."""
        for event in recording.events(lambda task, done: progress(tr("Measuring the latency"), done)):
            if isinstance(event, LinkChunk):
                yield from (each.reading for each in event.readings)
            elif isinstance(event, Frame) and followers[event.camera].wants(event.time_s):
                followers[event.camera].add(event.time_s, event.bgr)
                if min(follower.moving_s for follower in followers.values()) > _LOOK_S:
                    return

    track = TrackPath.of(readings())
    latencies = {camera.name: _latency(followers[camera.name].paths(), track, camera) for camera in cameras}
    if not any(latencies.values()):
        message = tr(
            "{folder} has too few turns and stops that both its pictures and its track show; "
            "record two minutes over clear bottom, with several of each",
            folder=recording.folder,
        )
        raise CrabmapError(Code.CALIBRATION_FAILED, message)
    return latencies


def _latency(paths: list[PicturePath], track: TrackPath, camera: CameraSettings) -> Latency | None:
    aligner = Aligner(paths, track, camera)
    if not aligner.has_paths:
        return None
    # The frames' times are already on the track's clock, so the "start" is what they still lack.
    fits = aligner.fits(np.arange(-_SEARCHED_S, _SEARCHED_S, 0.2))
    shift_s, error_s = aligner.refine(fits.starts_s[fits.best])
    if not fits.is_match or error_s > _MAX_ERROR_S:
        return None
    latency_s = camera.latency_s - shift_s
    least_s, most_s = _LATENCIES_S
    if not least_s <= latency_s <= most_s:
        message = tr(
            "camera {name} has a latency of {latency_s:.1f} s, and latency_s must be from {least:g} to {most:g}; "
            "check forward_m, and shorten the camera's or the receiver's buffering",
            name=camera.name,
            latency_s=latency_s,
            least=least_s,
            most=most_s,
        )
        raise CrabmapError(Code.CALIBRATION_FAILED, message)
    return Latency(latency_s, error_s, camera.latency_s)
