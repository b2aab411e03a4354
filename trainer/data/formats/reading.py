"""What the readers share."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError

from crabcore.codes import Code
from crabcore.decoding import decode_text
from crabcore.errors import CrabmapError
from edge.detect.detections import box_areas
from edge.media.images import IMAGE_SUFFIXES, files_in, find_files, read_header, walk_folders
from trainer.data.samples import Label, Outline

CHECKPOINT_NAME = "checkpoint.pt"
MAX_PICTURES = 200_000
MAX_LABEL_FILE_BYTES = 1_000_000_000
_NOT_PICTURES = re.compile(
    r"masks|annotations|(annotations)?visualization|segmentation(class|object)\w*", re.IGNORECASE
)
_MARKS_OUTPUT = (CHECKPOINT_NAME, "label_viz.png")
"""Of a training run, and of LabelMe's export of one picture."""
_LEAST_INSIDE = 0.25
# From shares of the stored picture to shares of the upright one, for the EXIF orientations that swap the sides.
_UPRIGHT = {5: ((0, 1), (1, 0)), 6: ((0, -1), (1, 0)), 7: ((0, -1), (-1, 0)), 8: ((0, 1), (-1, 0))}
_Model = TypeVar("_Model", bound=BaseModel)


@dataclass(frozen=True)
class LabelProblem:
    """A fault or a warning about a data set's labels."""

    message: str
    fatal: bool
    """Else it was mended, or is only worth a look."""
    split: str = ""


@dataclass
class LabelEntry:
    """One picture with the labels read for it so far.

    Its split is train, val, test, or empty where the data set names none.
    """

    path: Path
    split: str
    labels: list[Label] = field(default_factory=list)
    crowds: list[Label] = field(default_factory=list)
    model_labelled: bool = False


@dataclass
class DatasetReading:
    """The classes, pictures and problems that a reader has found in a data set."""

    classes: list[str] = field(default_factory=list)
    entries: list[LabelEntry] = field(default_factory=list)
    problems: list[LabelProblem] = field(default_factory=list)
    unlabelled: set[Path] = field(default_factory=set)
    """The pictures that have no label file."""

    def class_id(self, name: str) -> int:
        """Return a class's number, adding the class if it is new. Letter case and spaces round a name do not count."""
        names = [known.casefold() for known in self.classes]
        if name.strip().casefold() not in names:
            self.classes.append(name.strip())
            return len(names)
        return names.index(name.strip().casefold())

    def warn(self, message: str, split: str = "") -> None:
        self.problems.append(LabelProblem(message, False, split))

    def fault(self, message: str, split: str = "") -> None:
        self.problems.append(LabelProblem(message, True, split))

    @contextmanager
    def noting_faults(self, split: str) -> Iterator[None]:
        """Record an error as a fault and carry on, so that one pass finds every fault."""
        try:
            yield
        except CrabmapError as error:
            self.fault(str(error), split)

    def add(self, entry: LabelEntry, where: str, class_id: int, points: np.ndarray, outline: Outline) -> None:
        """Label the box round `points`, which are shares of the picture's sides."""
        whole = np.concatenate([points.min(axis=0), points.max(axis=0)])
        if not np.isfinite(whole).all():
            raise CrabmapError(Code.DATASET_INVALID, f"{where} has a box that is not numbers")
        if not box_areas(whole):
            return self.warn(f"{where} has a box with no area, which is left out", entry.split)
        xyxy = whole.clip(0, 1)
        if box_areas(xyxy) < _LEAST_INSIDE * box_areas(whole):
            raise CrabmapError(Code.DATASET_INVALID, f"{where} has a box outside its picture")
        if np.abs(xyxy - whole).max() > 0.02:
            self.warn(f"{where} has a box that runs over the edge, and is cut there", entry.split)
        label = Label(class_id, tuple(xyxy.tolist()), outline)
        if any((other.class_id, other.xyxy) == (class_id, label.xyxy) for other in entry.labels):
            return self.warn(f"{where} has the same box twice, which counts once", entry.split)
        entry.labels.append(label)

    def note_unlabelled(self) -> None:
        entries = [entry for entry in self.entries if entry.path in self.unlabelled]
        for split in sorted({entry.split for entry in entries}):
            paths = [entry.path for entry in entries if entry.split == split]
            self.warn(f"pictures with no label file count as empty: {len(paths)}, such as {paths[0]}", split)


def label_text(path: Path) -> str:
    if path.stat().st_size > MAX_LABEL_FILE_BYTES:
        raise CrabmapError(
            Code.DATASET_INVALID,
            f"{path} is larger than the limit of {MAX_LABEL_FILE_BYTES // 10**6} MB for a label file",
        )
    text = decode_text(path.read_bytes())
    if "\0" in text:
        raise CrabmapError(Code.DATASET_INVALID, f"{path} is not text, or is damaged; save it again as UTF-8")
    return text


def label_lines(path: Path) -> list[str]:
    return [line.strip() for line in label_text(path).splitlines() if line.strip()]


def label_json(path: Path, model: type[_Model], form: str) -> _Model:
    try:
        return model.model_validate(json.loads(label_text(path)))
    except ValidationError as error:
        first = error.errors()[0]
        raise CrabmapError(
            Code.DATASET_INVALID, f"{path} is not {form}: {'.'.join(map(str, first['loc']))}: {first['msg']}"
        ) from error
    except (ValueError, RecursionError) as error:
        raise CrabmapError(Code.DATASET_INVALID, f"{path} is not valid JSON, or is cut short: {error}") from error


def files_by_every_path(folder: Path, suffixes: set[str]) -> list[Path]:
    """Like `find_files`, but a file is listed under each link to its folder, since a path tells labels and splits."""
    return files_in(walk_folders(folder), suffixes)


def pictures_in(folder: Path, by_every_path: bool = False) -> list[Path]:
    found = (files_by_every_path if by_every_path else find_files)(folder, IMAGE_SUFFIXES)
    if len(found) > MAX_PICTURES:
        raise CrabmapError(Code.DATASET_INVALID, f"{folder} has more than the limit of {MAX_PICTURES:,} pictures")
    left_out = {
        parent
        for parent in {path.parent for path in found}
        if any((parent / name).exists() for name in _MARKS_OUTPUT)
        or any(map(_NOT_PICTURES.fullmatch, parent.parts[len(folder.parts) :]))
    }
    return [path for path in found if path.parent not in left_out and path.name != "anchors.png"]  # crabmap's own plot


def turned_corners(corners_px: object, angle_rad: float) -> np.ndarray:
    """Return the four corners of a box that is turned about its centre, given two opposite ones before the turn."""
    first, last = np.array(corners_px, float).reshape(2, 2)
    with np.errstate(invalid="ignore", over="ignore"):  # `DatasetReading.add` names a box that is not numbers
        cos = np.cos(angle_rad)
        sin = np.sin(angle_rad)
        offsets = (last - first) / 2 * [[-1, -1], [1, -1], [1, 1], [-1, 1]]
        return np.asarray((first + last) / 2 + offsets @ [[cos, sin], [-sin, cos]])


@dataclass(frozen=True)
class PixelFrame:
    """The pixel coordinates of a label file, which it turns into shares of the upright picture."""

    size_px: tuple[float, float]
    rotation: tuple[tuple[int, int], tuple[int, int]] = ((1, 0), (0, 1))

    @classmethod
    def of(cls, picture: Path, stated_px: tuple[float, float], named_in: Path) -> "PixelFrame":
        """The size that the label file states shows whether its tool obeyed the EXIF rotation."""
        (width, height), orientation = read_header(picture)
        if not min(stated_px) > 0:
            return cls((width, height))
        if abs(np.log(stated_px[0] / stated_px[1] * height / width)) < 0.02:
            return cls(stated_px)
        if orientation in _UPRIGHT and abs(np.log(stated_px[0] / stated_px[1] * width / height)) < 0.02:
            return cls(stated_px, _UPRIGHT[orientation])
        raise CrabmapError(
            Code.DATASET_INVALID,
            f"{named_in} has boxes for {stated_px[0]:g}x{stated_px[1]:g} pixels, "
            f"but {picture.name} is {width}x{height}",
        )

    def shares(self, points_px: object) -> np.ndarray:
        points = np.array(points_px, float).reshape(-1, 2) / self.size_px
        rotation = np.array(self.rotation)
        with np.errstate(invalid="ignore"):  # `DatasetReading.add` names a box that is not numbers
            return points @ rotation.T + (rotation.sum(axis=1) < 0)
