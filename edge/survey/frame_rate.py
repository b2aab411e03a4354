"""Checking a video's rate against its track. A time-lapse or slow motion states a rate that is not the real one."""

import math
from collections.abc import Sequence

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.progress import Progress
from crabcore.translation import tr
from edge.camera.settings import CameraSettings
from edge.media.video import Video
from edge.nav.pose import MIN_SPEED_M_S
from edge.survey.alignment import MIN_EVIDENCE, Aligner, Fits
from edge.survey.picture_path import PicturePath
from edge.survey.track_path import TrackPath

_USUAL_FPS = (1, 2, 3, 4, 5, 6, 7.5, 8, 10, 12, 12.5, 15, 20, 24, 25, 30, 48, 50, 60, 90, 100, 120, 240)
_USUAL_SPEEDS = (1 / 8, 1 / 5, 1 / 4, 1 / 3, 1 / 2, 2 / 3, 3 / 4, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10, 15)
"""At which cameras and editors make a video play."""
_SAME_SHARE = 0.02
_PROOF_WEIGHT = 150.0
"""A match over this many seconds would have drifted apart at any other rate."""
_SURE_WEIGHT = 10.0
_EXCERPT_S = 240.0
_PLAUSIBLE_FACTOR = 4.0
_HEIGHT_FACTOR = 1.6
"""The mildest time-lapse halves the height that the pictures show, and the setting is seldom exact."""
_MIN_RUN_M = 3.0


def check_rate(
    video: Video,
    camera: CameraSettings,
    paths: Sequence[PicturePath],
    track: TrackPath,
    fits: Fits | None,
    given_start_s: float | None,
    progress: Progress,
) -> None:
    """Refuse a video whose turns and stops fit the track far better at another rate. `fits` are at its own."""
    if fits and fits.is_match and fits.weight[fits.best] >= _PROOF_WEIGHT:
        return
    if fits and given_start_s is not None:
        aligner = Aligner(paths, track, camera)
        given = aligner.fits(np.array([given_start_s]))
        if given.is_clean[0] and given.weight[0] >= max(_SURE_WEIGHT, 0.5 * aligner.most_weight):
            return
    scales = _scales(video.fps, camera, paths, track)
    matches = []
    for done, scale in enumerate(scales):
        progress(tr("Checking the frame rate"), done / len(scales))
        scaled = Aligner(_excerpt(paths, _EXCERPT_S / scale), track, camera, scale)
        if scaled.has_paths and (found := scaled.search()).is_match:
            whole = Aligner(paths, track, camera, scale)
            found = whole.fits(found.starts_s[found.rivals()])
            if found.is_match and found.weight[found.best] >= 0.5 * whole.most_weight and _beats(found, fits, camera):
                matches.append((_merit(found, camera), scale))
    if matches:
        message = tr(
            "the track contradicts the {stated:.4g} frames a second of {video}, as in a time-lapse or slow motion; "
            "the rate that fits is --fps {fps:.4g}",
            stated=video.fps,
            video=video.path,
            fps=video.fps / max(matches)[1],
        )
        raise CrabmapError(Code.OPTION_INVALID, message)


def check_height(video: Video, camera: CameraSettings, given: Fits) -> None:
    """With no turn or stop, a wrong rate shows only as a wrong height, so one far from the setting may be either."""
    height_m = float(given.height_m[0])
    ratio = height_m / camera.height_m
    is_under_way = given.run_m[0] >= max(_MIN_RUN_M, MIN_SPEED_M_S * given.weight[0])
    if given.is_clean[0] and is_under_way and not 1 / _HEIGHT_FACTOR < ratio < _HEIGHT_FACTOR:
        message = tr(
            "either the {stated:.4g} frames a second of {video} are not real time, or height_m is {seen:.2f} and not "
            "{setting:g}; give --fps {stated:.4g} if they are, or else the real rate, about --fps {fps:g}",
            stated=video.fps,
            video=video.path,
            seen=height_m,
            setting=camera.height_m,
            fps=float(f"{video.fps * ratio:.2g}"),
        )
        raise CrabmapError(Code.OPTION_INVALID, message)


def _scales(fps: float, camera: CameraSettings, paths: Sequence[PicturePath], track: TrackPath) -> list[float]:
    """The usual real seconds to a second of video, less those at which the camera could not be near its height."""
    speeds_m_s = np.abs(track.chords_m) / track.spans_s
    speeds_m_s = speeds_m_s[speeds_m_s >= MIN_SPEED_M_S]
    if not len(speeds_m_s):
        return []
    flows = np.concatenate([np.abs(np.diff(path.places)) / np.diff(path.times_s) for path in paths])
    expected = camera.height_m * np.percentile(flows, 80) / np.median(speeds_m_s)
    scales = [1.0]
    for scale in (*_USUAL_SPEEDS, *(fps / usual for usual in _USUAL_FPS)):
        is_new = all(abs(scale / other - 1) > _SAME_SHARE for other in scales)
        if is_new and scale / _PLAUSIBLE_FACTOR < expected < scale * _PLAUSIBLE_FACTOR:
            scales.append(scale)
    return scales[1:]


def _excerpt(paths: Sequence[PicturePath], length_s: float) -> list[PicturePath]:
    """So much of the paths, from where the boat first moves off."""
    moved_s = (time_s for path in paths for time_s in path.times_s[np.abs(path.places) > 2][:1])
    first_s = next(moved_s, 0.0) - length_s / 20
    parts = ((path, (first_s <= path.times_s) & (path.times_s <= first_s + length_s)) for path in paths)
    return [PicturePath(path.times_s[at], path.places[at], path.turns_rad[at]) for path, at in parts if at.sum() > 1]


def _beats(other: Fits, own: Fits | None, camera: CameraSettings) -> bool:
    if own is None or own.weight.max() < _SURE_WEIGHT:  # too short to fit at its own rate, whether right or wrong
        return _doubt(other.height_m[other.best], camera) < 2 and (
            own is None or _doubt(own.height_m[own.best], camera) > 5
        )
    # Among many rates, one will fit a short video by chance. It must then give a likelier height as well.
    fitting = np.flatnonzero(own.is_clean & (own.weight >= 0.7 * own.weight.max()))
    if len(fitting):
        own_doubt = _doubt(own.height_m[fitting[own.score[fitting].argmax()]], camera)
        if _doubt(other.height_m[other.best], camera) > own_doubt - 2:
            return False
    if not own.is_match:
        return True
    explains_more = other.evidence[other.best] > own.evidence[own.best] + MIN_EVIDENCE
    return bool(explains_more and own.misfit(other.mean_cost[other.best])[own.best] > 0)


def _doubt(height_m: float, camera: CameraSettings) -> float:
    """The square of how far a height is from the setting, in steps of a fifth."""
    return (math.log(height_m / camera.height_m) / 0.2) ** 2


def _merit(fits: Fits, camera: CameraSettings) -> float:
    """One turn cannot tell near rates apart, so the height that each implies has a say."""
    best = fits.best
    doubt = min(_doubt(fits.height_m[best], camera), 6.0)
    return float(fits.evidence[best] - fits.wild[best] - 10 * fits.mean_cost[best] - doubt)
