"""What the readers share."""

import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from maps.ponds.datums import Datum

MAX_FILE_BYTES = 10_000_000


@dataclass(frozen=True)
class Outline:
    """One shape of a boundary file, as yet unchecked."""

    name: str
    rings: list[np.ndarray]
    """Rows of longitude and latitude. The first ring is the outer one."""
    kind: str = "polygon"
    """Or a "line" that was drawn, a "track" that a receiver recorded, or the pins, each a "point"."""
    datum: Datum | None = None
    """If the file states one."""
    group: str = ""
    """The folder that it lies in, or the type that its properties give it."""


def check_size(path: Path, size_bytes: int) -> None:
    if size_bytes > MAX_FILE_BYTES:
        message = tr(
            "{path} is larger than the limit of {limit} MB for a boundary", path=path, limit=MAX_FILE_BYTES // 10**6
        )
        raise CrabmapError(Code.BOUNDARY_TOO_LARGE, message)


def zip_members(path: Path, suffix: str, *other_suffixes: str) -> list[zipfile.ZipInfo]:
    """The files of an archive that end in `suffix`, without the hidden twins that macOS adds. There must be one."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = [each for each in archive.infolist() if each.filename.lower().endswith((suffix, *other_suffixes))]
    except zipfile.BadZipFile as error:
        message = tr("{path} is not a zip archive, or is cut short", path=path)
        raise CrabmapError(Code.BOUNDARY_INVALID, message) from error
    members = [each for each in members if not each.filename.startswith("__MACOSX")]
    if not members:
        raise CrabmapError(Code.BOUNDARY_INVALID, tr("{path} holds no {suffix} file", path=path, suffix=suffix))
    return members


def read_member(path: Path, member: zipfile.ZipInfo) -> bytes:
    check_size(path, member.file_size)
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.read(member)
    except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise CrabmapError(Code.BOUNDARY_INVALID, tr("{path} is damaged, or has a password", path=path)) from error
