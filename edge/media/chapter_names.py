"""What the names that cameras give their files say about each file's place in the footage."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

_PREVIEW = re.compile(r"(pro_)?lrv_.*|gl\d{6}|.*[_.](thm|lrv|lrf)")
_MAKERS_CHAPTERS = (
    r"g(?:opr|[phx](?P<chapter>\d\d))(?P<recording>\d{4})",  # GoPro: GOPR0001, GP010001, GH020001
    r"(?P<recording>dji_\d{4})_(?P<chapter>\d{3})",  # DJI: DJI_0001_002
    r"(?P<recording>(?:pro_)?vid_\d{8}_\d{6}_\d\d)_(?P<chapter>\d{3})",  # Insta360: VID_20260601_140000_00_002
)
_PERSONS_CHAPTER = r"(?P<recording>(?:.*[^a-z])?)(?:part|pt|chapter|chap|segment|seg)[ _-]?(?P<chapter>\d+)"
_CAMERA_NUMBER = re.compile(
    r"(?:cam|camera|channel|相机|摄像头|通道)[ _-]?\d{1,2}(?!\d)"
    r"|(?<![a-z])ch\d{1,2}(?=\D+\d)"  # a recorder's channel: ch02_0001
    r"|(?<=_\d{6}_)\d\d(?=_\d{3}$)"  # Insta360's lens
)
_TIME = re.compile(r"(?<!\d)(20\d\d)[_-]?(\d\d)[_-]?(\d\d)[ _t-]?(\d\d)[_.-]?(\d\d)[_.-]?(\d\d)")


def is_preview(path: Path) -> bool:
    """Whether it is a small copy that a camera keeps beside the footage, under a video's extension."""
    return bool(_PREVIEW.fullmatch(path.stem.lower()))


@dataclass(frozen=True)
class ChapterName:
    """The parts of a video file's name."""

    camera: str
    """The same for all the files of one camera."""
    recording: str | None
    """The same for all the chapters of one recording. None if the name does not tell chapters from recordings."""
    is_makers: bool
    """Whether a camera numbered the chapter. A person may call separate recordings part 1 and part 2."""
    numbers: tuple[int, ...]
    """These give the order."""
    time_s: float | None
    """The time that the name holds, on the camera's clock."""

    @classmethod
    def of(cls, path: Path) -> "ChapterName":
        stem = path.stem.lower()
        makers = next(filter(None, (re.fullmatch(pattern, stem) for pattern in _MAKERS_CHAPTERS)), None)
        match = makers or re.fullmatch(_PERSONS_CHAPTER, stem)
        recording = match["recording"] if match else None
        numbered = match["recording"] if match else stem
        numbers = [int(digits) for digits in re.findall(r"\d+", numbered)]
        if match:
            numbers.append(int(match["chapter"] or 0))
        camera = " ".join([re.sub(r"\d+", "#", numbered), *_CAMERA_NUMBER.findall(stem)])
        return cls(camera, recording, bool(makers), tuple(numbers), _time_s(stem))

    def shares_recording(self, other: "ChapterName") -> bool:
        return self.recording is not None and (self.camera, self.recording) == (other.camera, other.recording)

    def is_next_after(self, other: "ChapterName") -> bool:
        steps = [mine - theirs for mine, theirs in zip(self.numbers, other.numbers, strict=False) if mine != theirs]
        return (self.camera, self.recording) == (other.camera, other.recording) and steps == [1]


def _time_s(stem: str) -> float | None:
    if match := _TIME.search(stem):
        year, month, day, hour, minute, second = map(int, match.groups())
        with suppress(ValueError):
            return datetime(year, month, day, hour, minute, second, tzinfo=timezone.utc).timestamp()
    return None
