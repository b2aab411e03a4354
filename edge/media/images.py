"""Still pictures."""

import os
import stat
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr

IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
MAX_PIXELS = 64_000_000
_SIDEWAYS_ORIENTATIONS = (5, 6, 7, 8)


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def find_files(folder: Path, suffixes: set[str]) -> list[Path]:
    """Every such file in the folder and below it. A folder that links also lead to counts once."""
    folders = {place.real: place for place in reversed(list(walk_folders(folder)))}
    return files_in(folders.values(), suffixes)


@dataclass(frozen=True)
class FolderListing:
    """What is in one folder, less hidden files such as macOS's `._` companions."""

    path: Path
    real: Path
    """The path with its symbolic links resolved."""
    files: list[str]
    broken_links: list[str]


def walk_folders(root: Path) -> Iterator[FolderListing]:
    """List a folder and all below it, with those that are behind symbolic links last.

    Each link is followed once, and never to a folder that holds it, which would be a loop.
    """
    waiting = deque[tuple[Path, tuple[Path, ...]]]([(root, (Path(os.path.realpath(root)),))])
    followed = set()
    while waiting:
        path, real_folders = waiting.popleft()
        listing = FolderListing(path, real_folders[-1], [], [])
        for entry in _visible_entries(path):
            if not entry.is_symlink():
                if entry.is_dir():
                    waiting.appendleft((path / entry.name, (*real_folders, listing.real / entry.name)))
                elif entry.is_file():
                    listing.files.append(entry.name)
                continue
            link = listing.real / entry.name
            try:
                mode = link.stat().st_mode
            except OSError:
                listing.broken_links.append(entry.name)
                continue
            if stat.S_ISREG(mode):
                listing.files.append(entry.name)
            elif stat.S_ISDIR(mode) and link not in followed:
                target = link.resolve()
                if not any(above.is_relative_to(target) for above in real_folders):
                    followed.add(link)
                    waiting.append((path / entry.name, (*real_folders, target)))
        yield listing


def _visible_entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted((entry for entry in entries if not entry.name.startswith(".")), key=lambda entry: entry.name)
    except (FileNotFoundError, NotADirectoryError, PermissionError):  # such as a disk's lost+found
        return []


def files_in(folders: Iterable[FolderListing], suffixes: set[str]) -> list[Path]:
    endings = tuple(suffixes)
    return sorted(folder.path / name for folder in folders for name in folder.files if name.lower().endswith(endings))


def read_image(path: Path, least_px: tuple[int, int] | None = None) -> np.ndarray:
    """The picture as a viewer shows it, that is, turned as its EXIF data says.

    With `least_px`, a JPEG may come back smaller, down to that size, which is faster.
    """
    with _open_image(path) as image:
        image.draft(None, least_px)
        upright = ImageOps.exif_transpose(image)
        if upright.mode.startswith("I"):  # Pillow clips 16-bit grey where it should scale it
            upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
        return cv2.cvtColor(np.asarray(upright.convert("RGB")), cv2.COLOR_RGB2BGR)


def read_header(path: Path) -> tuple[tuple[int, int], int]:
    """The upright picture's width and height, and its EXIF orientation."""
    with _open_image(path) as image:
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        width, height = image.size
        if orientation in _SIDEWAYS_ORIENTATIONS:
            return (height, width), orientation
        return (width, height), orientation


@contextmanager
def _open_image(path: Path) -> Iterator[Image.Image]:
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            image = Image.open(file)
            if image.width * image.height > MAX_PIXELS:
                raise _too_large(path)
            yield image
        except Image.DecompressionBombError:
            raise _too_large(path) from None
        except (OSError, SyntaxError, ValueError) as error:
            message = tr("{path} is not a picture, or is damaged", path=path)
            raise CrabmapError(Code.MEDIA_UNREADABLE, message) from error


def _too_large(path: Path) -> CrabmapError:
    message = tr("{path} has more than the limit of {limit} megapixels", path=path, limit=MAX_PIXELS // 10**6)
    return CrabmapError(Code.MEDIA_UNREADABLE, message)


def encode(bgr: np.ndarray, suffix: str, jpeg_quality: int = 95) -> bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, jpeg_quality] if suffix == ".jpg" else []
    return cv2.imencode(suffix, bgr, options)[1].tobytes()


def write_image(path: Path, bgr: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode(bgr, path.suffix))
