"""A recording's files, and what its manifest and journals hold."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, TypeAdapter, ValidationError

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import describe_os_error
from crabcore.translation import tr
from crabcore.versions import refuse_newer
from edge.camera.settings import CameraSettings
from maps.records import GapCause

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
_OF_A_SEGMENT = re.compile(r"(\d{6,})\.(jsonl|camera\d\.mjpeg)")
_FOLDER_NAME = re.compile(r"\d{8}T\d{6}Z-[0-9a-f]{8}")
_MAX_MANIFEST_BYTES = 1_000_000


class Manifest(BaseModel):
    """The contents of a recording's `manifest.json`."""

    format: Literal["crabmap-recording"] = "crabmap-recording"
    format_version: int = FORMAT_VERSION
    survey_id: str
    boat: str
    start_s: float
    cameras: list[CameraSettings] = Field(min_length=1, max_length=10)
    system_id: int | None
    model_sha256: str
    model_is_starter: bool
    settings: dict[str, Any]
    software: str


class _Line(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    time_s: float


class LinkLine(_Line):
    """A journal line with bytes from the receiver or autopilot."""

    kind: Literal["link"] = "link"
    base64: str


class FrameLine(_Line):
    """A journal line that says where one frame's JPEG is."""

    kind: Literal["frame"] = "frame"
    camera: NonNegativeInt
    offset: NonNegativeInt
    size: int = Field(gt=0, lt=100_000_000)
    crc32: int


class MissLine(_Line):
    """A journal line for a moment with no frame. With no cause, the boat counted the frame and could not record it."""

    kind: Literal["miss"] = "miss"
    camera: NonNegativeInt
    cause: GapCause | None


Line = LinkLine | FrameLine | MissLine
LINES: TypeAdapter[Line] = TypeAdapter(Annotated[Line, Field(discriminator="kind")])


def journal_path(folder: Path, segment: int) -> Path:
    return folder / f"{segment:06d}.jsonl"


def video_path(folder: Path, segment: int, camera: int) -> Path:
    return folder / f"{segment:06d}.camera{camera}.mjpeg"


def segments(folder: Path) -> dict[int, list[Path]]:
    """Each segment's files, oldest first."""
    found: dict[int, list[Path]] = {}
    for path in folder.iterdir():
        if match := _OF_A_SEGMENT.fullmatch(path.name):
            found.setdefault(int(match[1]), []).append(path)
    return dict(sorted(found.items()))


def is_recording(folder: Path) -> bool:
    path = folder / MANIFEST
    found = os.path.isfile(path)  # noqa: PTH113  # pathlib raises for a disk's lost+found
    return found and path.stat().st_size < _MAX_MANIFEST_BYTES and b"crabmap-recording" in path.read_bytes()


def recordings_in(folder: Path) -> list[Path]:
    """The folder itself, or those in it, oldest first."""
    return [folder] if is_recording(folder) else sorted(filter(is_recording, folder.iterdir()))


def recordings_and_remains_in(folder: Path) -> list[Path]:
    """Like `recordings_in`, with those whose manifest is damaged or missing."""
    if is_recording(folder):
        return [folder]
    return sorted(filter(_is_or_was_recording, folder.iterdir())) or ([folder] if segments(folder) else [])


def _is_or_was_recording(folder: Path) -> bool:
    try:
        return folder.is_dir() and (is_recording(folder) or bool(segments(folder)))
    except OSError:  # its name tells it from a disk's lost+found
        return bool(_FOLDER_NAME.fullmatch(folder.name))


def read_part(path: Path) -> bytes:
    """One of a recording's files. A failing card spoils that recording, and not those beside it."""
    try:
        return path.read_bytes()
    except OSError as error:
        error.filename = path
        raise CrabmapError(Code.RECORDING_UNUSABLE, describe_os_error(error)) from error


def read_manifest(folder: Path) -> Manifest:
    content = read_part(folder / MANIFEST)
    try:
        refuse_newer(content, FORMAT_VERSION, tr("{path} is a recording", path=folder))
        return Manifest.model_validate_json(content)
    except ValidationError as error:
        message = tr("{path} is damaged: {why}", path=folder / MANIFEST, why=error.errors()[0]["msg"])
        raise CrabmapError(Code.RECORDING_UNUSABLE, message) from None
