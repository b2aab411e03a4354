"""Still pictures."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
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
    """Every such file in the folder and below it, less hidden files such as macOS's `._` companions."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes
        and path.is_file()
        and not any(p.startswith(".") for p in path.relative_to(folder).parts)
    )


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
