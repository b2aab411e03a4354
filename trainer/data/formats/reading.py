"""What the readers share."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePath, PureWindowsPath

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from edge.detect.detections import box_areas
from edge.media.images import IMAGE_SUFFIXES, find_files, read_header
from trainer.data.samples import Label, Outline

CHECKPOINT_NAME = "checkpoint.pt"
MAX_PICTURES = 200_000
MAX_LABEL_FILE_BYTES = 1_000_000_000
_SPLIT_WORDS = {"train": "train", "training": "train", "trainval": "train", "test": "test", "testing": "test"}
_SPLIT_WORDS |= dict.fromkeys(["val", "valid", "validation"], "val")
_NOT_PICTURES = {"masks", "annotations", "segmentationclass", "segmentationobject"}
_LEAST_INSIDE = 0.25
# From shares of the stored picture to shares of the upright one, for the EXIF orientations that swap the sides.
_UPRIGHT = {5: ((0, 1), (1, 0)), 6: ((0, -1), (1, 0)), 7: ((0, -1), (-1, 0)), 8: ((0, 1), (-1, 0))}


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
    unlabelled: int = 0

    def class_id(self, name: str) -> int:
        """Return a class's number, adding the class if it is new. Letter case and spaces round a name do not count."""
        names = [known.casefold() for known in self.classes]
        if name.strip().casefold() not in names:
            self.classes.append(name.strip())
            return len(names)
        return names.index(name.strip().casefold())

    def warn(self, message: str, split: str = "") -> None:
        self.problems.append(LabelProblem(message, False, split))

    @contextmanager
    def noting_faults(self, split: str) -> Iterator[None]:
        """Record an error as a fault and carry on, so that one pass finds every fault."""
        try:
            yield
        except CrabmapError as error:
            self.problems.append(LabelProblem(str(error), True, split))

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

    def note_unlabelled(self, entries: list[LabelEntry]) -> None:
        self.unlabelled = len(entries)
        for split in sorted({entry.split for entry in entries}):
            paths = [entry.path for entry in entries if entry.split == split]
            self.warn(f"pictures with no label file count as empty: {len(paths)}, such as {paths[0]}", split)


def label_bytes(path: Path) -> bytes:
    if path.stat().st_size > MAX_LABEL_FILE_BYTES:
        raise CrabmapError(
            Code.DATASET_INVALID,
            f"{path} is larger than the limit of {MAX_LABEL_FILE_BYTES // 10**6} MB for a label file",
        )
    return path.read_bytes()


def label_text(path: Path) -> str:
    try:
        return label_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise CrabmapError(Code.DATASET_INVALID, f"{path} is not UTF-8 text; save it again as UTF-8") from error


def label_lines(path: Path) -> list[str]:
    return [line.strip() for line in label_text(path).splitlines() if line.strip()]


def split_named_in(path: PurePath) -> str:
    """Return the split named by the nearest part of a path, such as `valid`, `train2017` or `obj_train_data`."""
    words = re.findall("[a-z]+", path.as_posix().lower())
    return next((_SPLIT_WORDS[word] for word in reversed(words) if word in _SPLIT_WORDS), "")


def pictures_in(folder: Path) -> list[Path]:
    found = find_files(folder, IMAGE_SUFFIXES)
    if len(found) > MAX_PICTURES:
        raise CrabmapError(Code.DATASET_INVALID, f"{folder} has more than the limit of {MAX_PICTURES:,} pictures")
    runs = {parent for parent in {path.parent for path in found} if (parent / CHECKPOINT_NAME).exists()}
    found = [path for path in found if path.parent not in runs and path.name != "anchors.png"]  # crabmap's own plots
    return [path for path in found if not _NOT_PICTURES & {part.lower() for part in path.relative_to(folder).parts}]


class PictureFinder:
    """An index of pictures that finds the one a label file means, even by a path on another computer."""

    def __init__(self, paths: list[Path]) -> None:
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for path in paths:
            self._by_stem[path.stem.casefold()].append(path)

    def __call__(self, name: str, named_in: Path) -> Path | None:
        """`name` may lack its suffix."""
        wanted = PureWindowsPath(name.casefold())
        ranks = {}
        for path in self._by_stem.get(wanted.name) or self._by_stem.get(wanted.stem, []):
            parts = PurePath(str(path).casefold()).parts
            ranks[path] = (
                _shared_start(parts[-2::-1], wanted.parts[-2::-1]),
                _shared_start(path.parts, named_in.parts),
                split_named_in(path.parent) == split_named_in(named_in),
                _shared_start(path.parts[-2::-1], named_in.parts[-2::-1]),
                parts[-1] == wanted.name,
            )
        best = [path for path, rank in ranks.items() if rank == max(ranks.values())]
        if len(best) > 1:
            raise CrabmapError(Code.DATASET_INVALID, f"{named_in} could mean either {best[0]} or {best[1]}; rename one")
        return best[0] if best else None


def _shared_start(a: tuple[str, ...], b: tuple[str, ...]) -> int:
    return next((index for index, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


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
