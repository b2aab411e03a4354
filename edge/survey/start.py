"""When a video starts, on its track's clock: as its pictures show, or as it is given if they agree."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from crabcore.times import iso_utc
from crabcore.translation import join_messages, tr
from edge.camera.settings import CameraSettings
from edge.media.video import Video
from edge.nav.pose import MAX_FIX_GAP_S, is_usable
from edge.survey.alignment import MIN_EVIDENCE, Aligner, Fits
from edge.survey.frame_rate import check_height, check_rate
from edge.survey.picture_path import BottomFollower, PicturePath
from edge.survey.replay import CameraVideo
from edge.survey.track_path import TrackPath
from edge.survey.video_start import StartBasis, VideoStart
from firmware_bridge.nmea.calendar import is_dated
from firmware_bridge.readings import Fix
from firmware_bridge.tracks import TrackFile

_FIRST_LOOK_S = 600.0
"""Of moving pictures. The rest of a long video is looked at only if these leave its start open."""
_LONGEST_LOOK_S = 1800.0
_MIN_MOVING_S = 2.0
_TOLERANCE_S = 2.0
"""A given start may be this far from the one that fits. A receiver's own filter can delay its track by a second."""
_MAX_ERROR_S = 0.6
_COVERED_SHARE = 0.7
_HAND_CLOCK_ERROR_S = 660.0
_NETWORK_CLOCK_ERROR_S = 1.5
_TOGETHER_S = 10.0
"""Two things that are switched on one after the other."""
_MOST_NAMED = 3


@dataclass(frozen=True)
class UnplacedVideo:
    """One camera's video, with what the user has said of its time."""

    camera: CameraSettings
    video: Video
    given_start_s: float | None = None
    rate_is_given: bool = False


@dataclass(frozen=True)
class _Match:
    """What the pictures of one video say of its start."""

    track: TrackPath
    aligner: Aligner
    fits: Fits
    rivals_s: list[float]
    """The starts that fit, from the best down. There are none if there is no turn or stop to match."""

    def covers(self, start_s: float) -> bool:
        """Whether most of the shorter path lies within the other. Another trip's lanes can fit a part of it."""
        return bool(self.aligner.fits(np.array([start_s])).weight[0] >= _COVERED_SHARE * self.aligner.most_weight)

    @property
    def is_settled(self) -> bool:
        return len(self.rivals_s) == 1 and self.covers(self.rivals_s[0])


def place_videos(sources: Sequence[UnplacedVideo], log: TrackFile, progress: Progress = silent) -> list[VideoStart]:
    """Find each start that is not given, and check each that is. Refuse a start or a rate that does not fit."""
    track = TrackPath.of(log.readings(progress))
    if any(source.given_start_s is None for source in sources):
        first_fix_s(log)  # which refuses a log with no fix or no date
    examined = [_examine(source, track, progress) for source in sources]
    starts = []
    for source, (start, match) in zip(sources, examined, strict=True):
        placed = [(other, each) for other, (each, _) in zip(sources, examined, strict=True) if each]
        starts.append(start or _by_other_camera(source, match, placed) or _ask(source, match, log))
    return starts


def _examine(source: UnplacedVideo, track: TrackPath, progress: Progress) -> tuple[VideoStart | None, _Match | None]:
    given_s = source.given_start_s
    match = None
    paths: list[PicturePath] = []
    for paths in _looks(source, progress) if len(track.chords_m) else ():
        match = _match(paths, track, source.camera, progress)
        if match and (match.is_settled or (given_s is not None and _near(match.rivals_s, given_s))):
            break
    if paths:
        check_rate(source.video, source.camera, paths, track, match.fits if match else None, given_s, progress)
    if given_s is None:
        return (_found(source, match) if match else None), match
    return _checked(source, given_s, match), match


def _looks(source: UnplacedVideo, progress: Progress) -> Iterator[list[PicturePath]]:
    """The camera's path after the first look, and again after the longest."""
    follower = BottomFollower(source.camera)
    length_s = min(source.video.duration_s, _LONGEST_LOOK_S)
    is_first = True
    for time_s, bgr in source.video.frames(follower.wants):
        if time_s > _LONGEST_LOOK_S:
            break
        follower.add(time_s, bgr)
        progress(tr("Finding the start"), max(time_s / length_s, is_first * follower.moving_s / _FIRST_LOOK_S))
        if is_first and follower.moving_s > _FIRST_LOOK_S:
            is_first = False
            yield follower.paths()
    if follower.moving_s >= _MIN_MOVING_S:  # a picture that never moves says nothing: the camera may be stuck
        yield follower.paths()


def _match(paths: list[PicturePath], track: TrackPath, camera: CameraSettings, progress: Progress) -> _Match | None:
    aligner = Aligner(paths, track, camera)
    if not aligner.has_paths:
        return None
    fits = aligner.search(progress)
    if remounted := aligner.remounted(fits):
        aligner = remounted
        fits = aligner.search(progress)
    return _Match(track, aligner, fits, fits.starts_s[fits.rivals()].tolist() if fits.is_match else [])


def _found(source: UnplacedVideo, match: _Match) -> VideoStart | None:
    track = match.track
    rivals_s = match.rivals_s
    if match.is_settled:
        return _refined(source, match, rivals_s[0], StartBasis.PICTURES)
    # Lanes repeat. Any other start would leave one end of the video with no track, and the other end unfilmed.
    if abs(track.ends_s[-1] - track.starts_s[0] - source.video.duration_s) < 2 * _TOGETHER_S:
        together_s = _near(rivals_s[:1], track.starts_s[0], _TOGETHER_S)
        if together_s:
            return _refined(source, match, together_s[0], StartBasis.PICTURES)
    for within_s in (_HAND_CLOCK_ERROR_S, _NETWORK_CLOCK_ERROR_S):
        timely_s = [start_s for start_s in rivals_s if _clock_error_s(source.video, start_s) <= within_s]
        if len(timely_s) == 1 and (within_s == _NETWORK_CLOCK_ERROR_S or match.covers(timely_s[0])):
            return _refined(source, match, timely_s[0], StartBasis.FILE_TIME)
    return None


def _refined(source: UnplacedVideo, match: _Match, near_s: float, basis: StartBasis) -> VideoStart | None:
    start_s, error_s = match.aligner.refine(near_s)
    start_s = round(start_s, 2)
    return VideoStart(source.camera.name, start_s, basis, start_s) if error_s <= _MAX_ERROR_S else None


def _clock_error_s(video: Video, start_s: float) -> float:
    """How wrong the file's own time would be. It may be that of either end, and in any zone of whole hours."""
    if video.created_s is None:
        return math.inf
    errors_s = (video.created_s - start_s, video.created_s - start_s - video.duration_s)
    return min(abs(error_s - 3600 * hours) for error_s in errors_s for hours in range(-12, 15))


def _by_other_camera(
    source: UnplacedVideo, match: _Match | None, placed: list[tuple[UnplacedVideo, VideoStart]]
) -> VideoStart | None:
    video = source.video
    for other, start in placed:
        if match and match.rivals_s:
            together_s = _near(match.rivals_s, start.start_s, _TOGETHER_S)
            if len(together_s) == 1:
                return _refined(source, match, together_s[0], StartBasis.OTHER_CAMERA)
        elif (
            video.created_s is not None
            and video.created_s == other.video.created_s
            and abs(video.duration_s - other.video.duration_s) < 0.3
        ):  # one recorder made both
            return _checked(source, start.start_s, match, StartBasis.OTHER_CAMERA)
    return None


def _ask(source: UnplacedVideo, match: _Match | None, log: TrackFile) -> VideoStart:
    video = source.video
    if match is None or not match.rivals_s:
        if match is None:
            cause = tr("the bottom cannot be followed in {video} for long enough", video=video.path)
        else:
            cause = tr("{video} and {log} have no turn or stop in common", video=video.path, log=log.path)
        message = tr("{cause}, so its start cannot be found; give --start TIME or --start first-fix", cause=cause)
    else:
        message = tr(
            "the pictures do not settle the start of {video}; give whichever is right: {starts}",
            video=video.path,
            starts=_options(match, sorted(match.rivals_s, key=lambda start_s: _clock_error_s(video, start_s))),
        )
    raise CrabmapError(Code.OPTION_INVALID, message)


def _checked(
    source: UnplacedVideo, given_s: float, match: _Match | None, basis: StartBasis = StartBasis.UNCHECKED
) -> VideoStart:
    standing = VideoStart(source.camera.name, given_s, basis)
    if match is None:
        return standing
    if near_s := _near(match.rivals_s, given_s, _TOLERANCE_S + 1):
        fitted_s = round(match.aligner.refine(near_s[0])[0], 2)
        if abs(fitted_s - given_s) <= _TOLERANCE_S:
            return VideoStart(source.camera.name, given_s, StartBasis.CONFIRMED, fitted_s)

    given = match.aligner.fits(np.array([given_s]))
    values = {"video": source.video.path, "start": iso_utc(given_s)}
    if match.rivals_s:
        if _is_as_good(match, given):
            return standing
        # Whole hours are a slip of the time zone.
        nearest_s = sorted(match.rivals_s, key=lambda start_s: abs(math.remainder(start_s - given_s, 3600)))
        message = tr(
            "the turns and stops in {video} contradict the start {start}; the one that fits is {starts}",
            starts=_options(match, nearest_s),
            **values,
        )
        raise CrabmapError(Code.OPTION_INVALID, message)
    fits = match.fits
    fits_elsewhere = (fits.is_clean & (fits.weight >= 0.9 * given.weight[0]) & (fits.wild < given.wild[0] / 4)).any()
    if given.weight[0] and not given.is_clean[0] and fits_elsewhere:
        message = tr(
            "the track turns or stops where {video} does not, if that starts at {start}; several other starts fit, "
            "so check the camera's clock",
            **values,
        )
        raise CrabmapError(Code.OPTION_INVALID, message)
    if not source.rate_is_given:
        check_height(source.video, source.camera, given)
    return standing


def _is_as_good(match: _Match, given: Fits) -> bool:
    """Whether a given start that is at no peak may still be right."""
    fits = match.fits
    best_cost = fits.mean_cost[fits.best]
    if given.weight[0] < _COVERED_SHARE * fits.weight[fits.best]:
        # Where lanes repeat, the track may have begun late, and another lane then covers more of the video.
        return bool(len(match.rivals_s) > 1 and given.evidence[0] >= MIN_EVIDENCE and given.misfit(best_cost)[0] < 0.5)
    return bool(given.misfit(best_cost)[0] < 0.5)


def _near(starts_s: list[float], to_s: float, within_s: float = _TOLERANCE_S) -> list[float]:
    return [start_s for start_s in starts_s if abs(start_s - to_s) <= within_s]


def _options(match: _Match, starts_s: list[float]) -> str:
    """The first few starts, ready to paste."""
    options = [f"--start {iso_utc(round(match.aligner.refine(each)[0], 1))}" for each in starts_s[:_MOST_NAMED]]
    if len(starts_s) > _MOST_NAMED:
        options.append(tr("one of {count} others", count=len(starts_s) - _MOST_NAMED))
    named = join_messages(tr(" or "), options)
    if any(map(match.covers, starts_s)):
        return named
    return tr("{starts} (only a part of the video fits, so first check that the track is this trip's)", starts=named)


def first_fix_s(log: TrackFile) -> float:
    time_s = next(_fix_times_s(log))
    if not is_dated(time_s):
        raise CrabmapError(
            Code.TRACK_UNUSABLE,
            tr("{path} has no date (no RMC or ZDA sentence); give the start as a date and time", path=log.path),
        )
    return time_s


def _fix_times_s(log: TrackFile, progress: Progress = silent) -> Iterator[float]:
    found = False
    for reading in log.readings(progress):
        if isinstance(reading, Fix) and is_usable(reading):
            found = True
            yield reading.time_s
    if not found:
        raise CrabmapError(
            Code.TRACK_UNUSABLE,
            tr("{path} holds no usable GPS fix: the receiver never found its position", path=log.path),
        )


def check_shared_time(sources: Sequence[CameraVideo], log: TrackFile, progress: Progress) -> None:
    unplaced = list(sources)
    first_s = math.inf
    last_s = -math.inf
    for before_s, after_s in pairwise(_fix_times_s(log, progress)):
        first_s = min(first_s, before_s, after_s)
        last_s = max(last_s, before_s, after_s)
        if 0 < after_s - before_s <= MAX_FIX_GAP_S:
            unplaced = [source for source in unplaced if not (source.start_s < after_s and before_s < source.end_s)]
            if not unplaced:
                return
    source = unplaced[0]
    filmed = _period(source.start_s, source.end_s)
    if first_s <= last_s and (source.end_s <= first_s or last_s <= source.start_s):
        message = tr(
            "{video} ({filmed}) and {log} ({logged}) share no time; check the start and its time zone",
            video=source.video.path,
            filmed=filmed,
            log=log.path,
            logged=_period(first_s, last_s),
        )
    else:
        message = tr(
            "{log} has no usable fixes within {seconds} s of each other while {video} runs ({filmed})",
            log=log.path,
            seconds=MAX_FIX_GAP_S,
            video=source.video.path,
            filmed=filmed,
        )
    raise CrabmapError(Code.TRACK_UNUSABLE, message)


def _period(start_s: float, end_s: float) -> str:
    return tr("{start} to {end}", start=iso_utc(start_s), end=iso_utc(end_s))
