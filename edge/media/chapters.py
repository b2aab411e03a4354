"""The files into which one camera splits its footage: their order, and when each begins."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import Message, tr
from edge.media.chapter_names import ChapterName, is_preview
from edge.media.continuity import pictures_run_on, stamps_run_on
from edge.media.images import find_files
from edge.media.video_file import VideoFile

VIDEO_SUFFIXES = {
    *(".3gp", ".asf", ".avi", ".dav", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts"),
    *(".ts", ".webm", ".wmv", ".264", ".265", ".h264", ".h265", ".hevc", ".mjpeg", ".mjpg"),
}

_CLOCK_SLACK_S = 1.5
"""Cameras give their times in whole seconds."""
_MOST_OVERLAP_S = 5.0
"""Dash cameras repeat a second or two at each join."""
_MOST_PAUSE_S = 3600.0

_OTHER_SIZE = tr("their pictures differ in size")
_OTHER_NAME = tr("their names are not those of one camera's chapters")
_MISSING = tr("their numbers do not follow each other, so a chapter may be missing")
_SEPARATE = tr("they are separate recordings, and do not say when they began")
_SAME_TIME = tr("they were filmed at the same time, as by two cameras")
_FAR_APART = tr("they were filmed more than an hour apart")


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
    paths = [path for path in find_files(folder, VIDEO_SUFFIXES) if not is_preview(path)]
    paths = [path for path in paths if path.parent == folder] or paths
    if not paths:
        raise CrabmapError(Code.MEDIA_UNREADABLE, tr("there are no videos in {folder}", folder=folder))
    if len({path.parent for path in paths}) > 1:
        message = tr("{folder} has videos in several folders; give the folder of one camera", folder=folder)
        raise CrabmapError(Code.MEDIA_UNREADABLE, message)
    return sorted(paths, key=_order)


def place_chapters(files: Sequence[VideoFile]) -> list[Chapter]:
    """Give each file its start, or refuse files that are not one camera's, or whose times cannot be known."""
    recordings = [[files[0]]]
    for before, after in pairwise(files):
        if after.size_px != before.size_px:
            raise _refusal(before, after, _OTHER_SIZE)
        if _are_named_as_one_recording(before, after):
            recordings[-1].append(after)
        else:
            recordings.append([after])
    times_s = _own_starts_s([recording[0] for recording in recordings])
    if times_s is None:
        for earlier, later in pairwise(recordings):
            _check_untimed_join(earlier[-1], later[0])
        return _end_to_end(files, 0.0)

    chapters: list[Chapter] = []
    origin_s = min(times_s)
    for time_s, recording in sorted(zip(times_s, recordings, strict=True), key=lambda pair: pair[0]):
        start_s = _timed_start_s(chapters[-1], recording[0], time_s - origin_s) if chapters else 0.0
        chapters += _end_to_end(recording, start_s)
    return chapters


def are_chapters(a: Path, b: Path) -> bool:
    """Whether two files are parts of one camera's recording, in either order, and so are not two cameras."""
    paths = sorted((a, b), key=_order)
    earlier, later = map(ChapterName.of, paths)
    if not (a.is_file() and b.is_file()) or earlier.camera != later.camera or earlier.numbers == later.numbers:
        return False
    if later.shares_recording(earlier):
        return True
    try:
        before, after = (VideoFile(path, needs_time=False) for path in paths)
        if before.size_px != after.size_px:
            return False
        times_s = _own_starts_s([before, after])
        if times_s and abs(times_s[1] - times_s[0] - before.duration_s) <= _most_overlap_s(before, after):
            return True
        return stamps_run_on(before, after) or bool(pictures_run_on(before, after))
    except CrabmapError:
        return False  # whoever opens the file will say why


def _order(path: Path) -> tuple[tuple[int, ...], str]:
    return ChapterName.of(path).numbers, path.name.lower()


def _are_named_as_one_recording(before: VideoFile, after: VideoFile) -> bool:
    earlier = ChapterName.of(before.path)
    later = ChapterName.of(after.path)
    if not (later.shares_recording(earlier) and later.is_next_after(earlier)):
        return False
    if later.is_makers:  # many cameras give all the chapters one creation time
        return True
    times_s = _own_starts_s([before, after])
    return times_s is None or times_s[1] - times_s[0] <= before.duration_s + _CLOCK_SLACK_S


def _end_to_end(files: Sequence[VideoFile], start_s: float) -> list[Chapter]:
    chapters = [Chapter(files[0], start_s)]
    for file in files[1:]:
        chapters.append(Chapter(file, chapters[-1].end_s))
    return chapters


def _own_starts_s(files: Sequence[VideoFile]) -> list[float] | None:
    """When each began, by the camera's clock. Names come first, as some cameras give the end as the creation time."""
    named_s = [time_s for file in files if (time_s := ChapterName.of(file.path).time_s) is not None]
    if len(set(named_s)) == len(files):
        return named_s
    created_s = [file.created_s for file in files if file.created_s is not None]
    if len(created_s) < len(files):
        return None
    if_ends_s = [time_s - file.duration_s for time_s, file in zip(created_s, files, strict=True)]
    return if_ends_s if _follow_on(files, if_ends_s) and not _follow_on(files, created_s) else created_s


def _follow_on(files: Sequence[VideoFile], starts_s: Sequence[float]) -> bool:
    return all(
        abs(next_s - start_s - file.duration_s) <= _CLOCK_SLACK_S
        for file, (start_s, next_s) in zip(files, pairwise(starts_s), strict=False)
    )


def _most_overlap_s(before: VideoFile, after: VideoFile) -> float:
    return min(_MOST_OVERLAP_S, max(before.duration_s, after.duration_s) / 2)


def _check_untimed_join(before: VideoFile, after: VideoFile) -> None:
    if stamps_run_on(before, after):
        return
    earlier = ChapterName.of(before.path)
    later = ChapterName.of(after.path)
    runs_on = pictures_run_on(before, after)
    if runs_on or (runs_on is None and later.is_next_after(earlier)):
        return
    if earlier.camera != later.camera:
        raise _refusal(before, after, _OTHER_NAME)
    is_missing = earlier.recording == later.recording and not later.is_next_after(earlier)
    raise _refusal(before, after, _MISSING if is_missing else _SEPARATE)


def _timed_start_s(chapter: Chapter, after: VideoFile, own_start_s: float) -> float:
    """The file's own start is compared with all that went before, so that small overlaps and pauses cannot add up."""
    before = chapter.file
    pause_s = own_start_s - chapter.end_s
    is_simultaneous = -pause_s > _most_overlap_s(before, after) or own_start_s <= chapter.start_s
    if abs(pause_s) <= _CLOCK_SLACK_S and not is_simultaneous:
        return chapter.end_s
    if stamps_run_on(before, after) or pictures_run_on(before, after):  # a program that cut the files dated them
        return chapter.end_s
    earlier = ChapterName.of(before.path)
    later = ChapterName.of(after.path)
    if is_simultaneous:
        raise _refusal(before, after, _MISSING if later.shares_recording(earlier) else _SAME_TIME)
    if earlier.camera != later.camera:  # two cameras' clocks may differ by anything
        raise _refusal(before, after, _OTHER_NAME)
    if pause_s > _MOST_PAUSE_S:
        raise _refusal(before, after, _FAR_APART)
    return own_start_s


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
