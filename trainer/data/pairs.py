"""Folders of pictures, and finding each one's partner in another folder."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from edge.media.images import IMAGE_SUFFIXES, find_files, is_image, read_image
from edge.media.letterbox import fit, size_of
from trainer.data.formats.reading import MAX_PICTURES


def pictures_of(source: Path) -> dict[str, Path]:
    """Return one picture, or all in and below a folder, by their names within it."""
    source.stat()
    if not source.is_dir():
        if not is_image(source):
            raise CrabmapError(
                Code.DATASET_INVALID,
                f"{source} is not a picture or a folder; `crabmap frames` picks pictures from a video",
            )
        return {source.name: source}
    if not (paths := find_files(source, IMAGE_SUFFIXES)):
        raise CrabmapError(
            Code.DATASET_INVALID, f"there are no pictures in {source}; `crabmap frames` picks some from a video"
        )
    if len(paths) > MAX_PICTURES:
        raise CrabmapError(Code.DATASET_INVALID, f"{source} has more than the limit of {MAX_PICTURES} pictures")
    return {path.relative_to(source).as_posix(): path for path in paths}


def partners(paths: list[Path], folder: Path, suffixes: set[str] = IMAGE_SUFFIXES) -> list[Path]:
    """Find each picture's partner in `folder`, by its stem in any letter case and format.

    Where a stem repeats, the folders above it decide.
    """
    folder.stat()
    if not folder.is_dir() and len(paths) == 1:
        return [folder]
    by_stem = defaultdict(list)
    found = dict[Path, Path]()
    for path in find_files(folder, suffixes):
        by_stem[path.stem.casefold()].append(path)
    for path in paths:
        ranked = sorted((-_shared_folders(path, other), other) for other in by_stem[path.stem.casefold()])
        if not ranked:
            raise CrabmapError(Code.DATASET_INVALID, f"{folder} has nothing named {path.stem} to go with {path}")
        if len(ranked) > 1 and ranked[0][0] == ranked[1][0]:
            raise CrabmapError(
                Code.DATASET_INVALID, f"both {ranked[0][1]} and {ranked[1][1]} could go with {path}; keep one"
            )
        rival = found.setdefault(ranked[0][1], path)
        if rival != path:
            raise CrabmapError(
                Code.DATASET_INVALID, f"{ranked[0][1]} could go with both {rival} and {path}; rename one"
            )
    return list(found)


def _shared_folders(a: Path, b: Path) -> int:
    same = [x.casefold() == y.casefold() for x, y in zip(a.parent.parts[::-1], b.parent.parts[::-1], strict=False)]
    return [*same, False].index(False)


def read_shrunk(path: Path, most_side_px: int | None) -> np.ndarray:
    bgr = read_image(path)
    return fit(bgr, (most_side_px, most_side_px)) if most_side_px and max(size_of(bgr)) > most_side_px else bgr


def read_partner(path: Path, of: np.ndarray, most_side_px: int | None = None) -> np.ndarray:
    bgr = read_shrunk(path, most_side_px)
    if bgr.shape != of.shape:
        size = "{}x{}".format(*size_of(bgr))
        wanted = "{}x{}".format(*size_of(of))
        raise CrabmapError(Code.DATASET_INVALID, f"{path} is {size}, and the picture that it goes with is {wanted}")
    return bgr
