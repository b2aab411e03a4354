"""The files into which one camera splits its footage: their order, and when each begins."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from itertools import pairwise
from pathlib import Path

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import Message, tr
from edge.media.images import find_files
from edge.media.video_file import VideoFile

VIDEO_SUFFIXES = {
    *(".3gp", ".asf", ".avi", ".dav", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts"),
    *(".ts", ".webm", ".wmv", ".264", ".265", ".h264", ".h265", ".hevc"),
}

_PREVIEW = re.compile(r"(pro_)?lrv_.*|gl\d{6}|.*[_.](thm|lrv|lrf)")
"""Small copies that cameras keep beside the footage, under a video's extension."""
_CHAPTER_NAMES = [
    re.compile(pattern)
    for pattern in (
        r"g(?:opr|[phx](?P<chapter>\d\d))(?P<recording>\d{4})",  # GoPro: GOPR0001, GP010001, GH020001
        r"(?P<recording>dji_\d{4})(?:_(?P<chapter>\d{3}))?",  # DJI: DJI_0001_002
        r"(?P<recording>(?:pro_)?vid_\d{8}_\d{6}_\d\d)_(?P<chapter>\d{3})",  # Insta360: VID_20260601_140000_00_002
        r"(?P<recording>(?:.*[^a-z])?)(?:part|pt|chapter|chap|segment|seg)[ _-]?(?P<chapter>\d+)",
    )
]
_CAMERA_NUMBER = re.compile(
    r"(?:cam|camera|channel|相机|摄像头|通道)[ _-]?\d{1,2}(?!\d)|(?<![a-z])ch\d{1,2}(?=\D+\d)|(?<=_\d{6}_)\d\d(?=_\d{3}$)"
)
"""A number that tells cameras apart, as in cam2, a recorder's ch02_0001, or Insta360's second lens."""
_TIME_IN_NAME = re.compile(r"(?<!\d)(20\d\d)[_-]?(\d\d)[_-]?(\d\d)[ _t-]?(\d\d)[_.-]?(\d\d)[_.-]?(\d\d)")
_CLOCK_SLACK_S = 1.5
"""Cameras give their times in whole seconds."""
_MOST_OVERLAP_S = 5.0
"""Dash cameras repeat a second or two at each join."""
_MOST_PAUSE_S = 3600.0


@dataclass(frozen=True)
class _Name:
    """What a file's name says of its place in a camera's footage."""

    camera: str
    """The same for all the files of one camera."""
    recording: str | None
    """The same for all the chapters of one recording. None if the name does not tell chapters from recordings."""
    numbers: tuple[int, ...]
    """These give the order, and the last one counts the chapters."""
    time_s: float | None

    @classmethod
    def of(cls, path: Path) -> "_Name":
        stem = path.stem.lower()
        recording = None
        numbers = _numbers(stem)
        form = re.sub(r"\d+", "#", stem)
        for pattern in _CHAPTER_NAMES:
            if match := pattern.fullmatch(stem):
                recording = match["recording"]
                numbers = (*_numbers(recording), int(match["chapter"] or 0))
                form = re.sub(r"\d+", "#", recording)
                if recording.startswith("dji") and not match["chapter"]:  # these number chapters like recordings
                    recording = None
                    numbers = numbers[:-1]
                break
        time_s = None
        if match := _TIME_IN_NAME.search(stem):
            with suppress(ValueError):
                year, month, day, hour, minute, second = map(int, match.groups())
                time_s = datetime(year, month, day, hour, minute, second, tzinfo=timezone.utc).timestamp()
        return cls(" ".join([form, *_CAMERA_NUMBER.findall(stem)]), recording, numbers, time_s)

    def shares_recording(self, other: "_Name") -> bool:
        return self.recording is not None and (self.camera, self.recording) == (other.camera, other.recording)

    def is_next_after(self, other: "_Name") -> bool:
        steps = [mine - theirs for mine, theirs in zip(self.numbers, other.numbers, strict=False) if mine != theirs]
        return (self.camera, self.recording) == (other.camera, other.recording) and steps == [1]


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)))


@dataclass(frozen=True)
class Chapter:
    """One file of a camera's footage, and when it begins after the first."""

    file: VideoFile
    start_s: float

    @property
    def end_s(self) -> float:
        return self.start_s + self.file.duration_s


def chapter_paths(folder: Path) -> list[Path]:
    """The folder's videos in the order of their names. If it has none, those below it, as on a camera's card."""
    paths = [path for path in find_files(folder, VIDEO_SUFFIXES) if not _PREVIEW.fullmatch(path.stem.lower())]
    paths = [path for path in paths if path.parent == folder] or paths
    if not paths:
        raise CrabmapError(Code.MEDIA_UNREADABLE, tr("there are no videos in {folder}", folder=folder))
    if len({path.parent for path in paths}) > 1:
        message = tr("{folder} has videos in several folders; give the folder of one camera", folder=folder)
        raise CrabmapError(Code.MEDIA_UNREADABLE, message)
    return sorted(paths, key=lambda path: (_Name.of(path).numbers, path.name.lower()))


def place_chapters(files: Sequence[VideoFile]) -> list[Chapter]:
    """Give each file its start, or refuse files that are not one camera's, or whose times cannot be known."""
    recordings = [[files[0]]]
    for before, file in pairwise(files):
        if file.size_px != before.size_px:
            raise _refusal(before, file, tr("their pictures differ in size"))
        if _Name.of(file.path).shares_recording(_Name.of(before.path)) and _is_next(before, file):
            recordings[-1].append(file)
        else:
            recordings.append([file])
    times_s = _own_times_s([recording[0] for recording in recordings])
    if times_s is None:
        for before, file in pairwise(files):
            _check_untimed_join(before, file)
        return _end_to_end(files, 0.0)

    chapters: list[Chapter] = []
    for time_s, recording in sorted(zip(times_s, recordings, strict=True), key=lambda pair: pair[0]):
        start_s = _timed_start_s(chapters[-1], recording[0], time_s - min(times_s)) if chapters else 0.0
        chapters += _end_to_end(recording, start_s)
    return chapters


def _is_next(before: VideoFile, file: VideoFile) -> bool:
    return _Name.of(file.path).is_next_after(_Name.of(before.path))


def _end_to_end(files: Sequence[VideoFile], start_s: float) -> list[Chapter]:
    chapters = [Chapter(files[0], start_s)]
    for file in files[1:]:
        chapters.append(Chapter(file, chapters[-1].end_s))
    return chapters


def _own_times_s(files: Sequence[VideoFile]) -> list[float] | None:
    """When each began, by the camera's clock. Names come first: some phones give the end as the creation time."""
    named_s = [time_s for file in files if (time_s := _Name.of(file.path).time_s) is not None]
    created_s = [file.created_s for file in files if file.created_s is not None]
    if len(set(named_s)) == len(files):
        return named_s
    return created_s if len(created_s) == len(files) else None


def _check_untimed_join(before: VideoFile, file: VideoFile) -> None:
    earlier = _Name.of(before.path)
    later = _Name.of(file.path)
    if _stamps_run_on(before, file) or later.is_next_after(earlier):
        return
    if earlier.camera != later.camera:
        raise _refusal(before, file, tr("their names are not those of one camera's chapters"))
    if earlier.recording != later.recording:
        raise _refusal(before, file, tr("they are separate recordings, and do not say when they began"))
    raise _refusal(before, file, tr("their numbers do not follow each other, so a chapter may be missing"))


def _timed_start_s(before: Chapter, file: VideoFile, own_start_s: float) -> float:
    """The start is compared with all that went before, so that small overlaps and pauses cannot add up."""
    earlier = _Name.of(before.file.path)
    later = _Name.of(file.path)
    pause_s = own_start_s - before.end_s
    is_overlap = -pause_s > min(_MOST_OVERLAP_S, min(before.file.duration_s, file.duration_s) / 2)
    if _stamps_run_on(before.file, file) or (abs(pause_s) <= _CLOCK_SLACK_S and not is_overlap):
        return before.end_s
    if is_overlap and later.shares_recording(earlier):
        raise _refusal(before.file, file, tr("their numbers do not follow each other, so a chapter may be missing"))
    if is_overlap:
        raise _refusal(before.file, file, tr("they were filmed at the same time, as by two cameras"))
    if earlier.camera != later.camera:  # two cameras' clocks may differ by anything
        raise _refusal(before.file, file, tr("their names are not those of one camera's chapters"))
    if pause_s > _MOST_PAUSE_S:
        raise _refusal(before.file, file, tr("they were filmed more than an hour apart"))
    return own_start_s


def _stamps_run_on(before: VideoFile, file: VideoFile) -> bool:
    """Whether one clock stamped both files, as a camcorder's does."""
    if before.first_stamp_s is None or file.first_stamp_s is None or file.first_stamp_s <= before.first_stamp_s:
        return False
    return abs(file.first_stamp_s - before.first_stamp_s - before.duration_s) < 1.5 / before.fps


def _refusal(first: VideoFile, second: VideoFile, cause: Message) -> CrabmapError:
    message = tr(
        "{first} and {second} cannot be joined: {cause}. Keep one recording of one camera in {folder}, "
        "or give the files one at a time",
        first=first.path.name,
        second=second.path.name,
        cause=cause,
        folder=first.path.parent,
    )
    return CrabmapError(Code.MEDIA_UNREADABLE, message)


def are_chapters(a: Path, b: Path) -> bool:
    """Whether two files are parts of one camera's recording, in either order, and so are not two cameras."""
    if not (a.is_file() and b.is_file()):
        return False
    first, second = sorted((a, b), key=lambda path: _Name.of(path).numbers)
    earlier = _Name.of(first)
    later = _Name.of(second)
    if earlier.camera != later.camera or earlier.numbers == later.numbers:
        return False
    if later.shares_recording(earlier):
        return True
    try:
        before = VideoFile(first, needs_time=False)
        file = VideoFile(second, needs_time=False)
    except CrabmapError:
        return False  # whoever opens it will say why
    if before.size_px != file.size_px:
        return False
    if _stamps_run_on(before, file):
        return True
    times_s = _own_times_s([before, file])
    slack_s = min(_MOST_OVERLAP_S, before.duration_s / 2)
    return times_s is not None and abs(times_s[1] - times_s[0] - before.duration_s) < slack_s
