"""YOLO: a text file of boxes or polygons per picture, as Ultralytics, Roboflow, CVAT and Label Studio lay them out."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from trainer.data.formats.finder import PictureFinder
from trainer.data.formats.names import before_upload, plain_name, split_named_in, without_picture_suffix
from trainer.data.formats.reading import DatasetReading, LabelEntry, files_by_every_path, label_text, pictures_in
from trainer.data.formats.split_lists import splits_in_lists
from trainer.data.formats.yolo_classes import NAME_FILES, ClassNames
from trainer.data.formats.yolo_pose import LineKind, line_kinds
from trainer.data.formats.yolo_settings import find_settings_file, holds_all, listed_splits, read_settings

_FULL_WIDTH = str.maketrans("，；", ",;")
_PICTURE_FOLDERS = (("images", "jpegimages"), ("图片", "图像", "照片", "image", "imgs", "img"))
_LABEL_FOLDERS = ("labels", "标签", "标注", "标注文件", "label", "annotations", "YOLOLabels", "txt")


@dataclass(frozen=True)
class _Line:
    where: str
    class_number: float
    values: list[float]
    """Empty if the line is not numbers."""


def read(root: Path, settings_file: Path | None = None) -> DatasetReading:
    reading = DatasetReading()
    pictures = pictures_in(root, by_every_path=True)
    settings_file = settings_file or find_settings_file(root, pictures)
    files = _LabelFiles(root, pictures)
    splits = {}
    if settings_file and holds_all(settings_file.parent, root, pictures):
        splits = listed_splits(reading, settings_file, pictures, lambda picture: bool(files.of(picture)))
    if not splits:
        in_lists = splits_in_lists(root, PictureFinder(pictures))
        splits = {path: split_named_in(path.relative_to(root).parent) or in_lists.get(path, "") for path in pictures}
    reading.entries = [LabelEntry(path, split) for path, split in splits.items()]
    if beyond := sorted(splits.keys() - set(pictures)):  # listed in a hidden folder, or outside
        pictures += beyond
        files = _LabelFiles(root, pictures)

    labelled = []
    for entry in reading.entries:
        with reading.noting_faults(entry.split):
            if not (found := files.of(entry.path)):
                reading.unlabelled.add(entry.path)
            elif len(found) > 1:
                raise CrabmapError(Code.DATASET_INVALID, f"both {found[0]} and {found[1]} label {entry.path}; keep one")
            else:
                labelled.append((entry, found[0], _lines(found[0])))
    folders = {path.parent for entry, file, _ in labelled for path in (entry.path, file)} | files.label_folders
    names = ClassNames(reading, root, settings_file, folders)
    settings = read_settings(settings_file) if settings_file else {}
    kinds = line_kinds((line.values for *_, lines in labelled for line in lines), settings)
    for entry, file, lines in labelled:
        with reading.noting_faults(entry.split):
            for line in lines:
                kind = kinds[len(line.values)]
                points = _points(line, kind, "kpt_shape" in settings)
                class_id = names.class_id(line.class_number, file, entry.path, line.where)
                entry.model_labelled |= len(line.values) == 5  # only a detector writes a confidence
                reading.add(entry, line.where, class_id, points, [points] if len(points) > 4 else [])
    for stray in files.strays(pictures):
        reading.warn(f"{stray} has no picture")
    return reading


class _LabelFiles:
    """The text files of a data set, by the pictures that they label."""

    def __init__(self, root: Path, pictures: list[Path]) -> None:
        self._root = root
        self.label_folders = {_usual_label_folder(folder) for folder in {path.parent for path in pictures}}
        texts = set(files_by_every_path(root, {".txt"}))
        for folder in self.label_folders - {path.parent for path in texts}:
            texts.update(files_by_every_path(folder, {".txt"}))
        self._texts = sorted(texts)
        self._by_stem = defaultdict[tuple[str, str], list[Path]](list)
        self._by_plain_stem = defaultdict[tuple[str, str], list[Path]](list)
        for path in self._texts:
            self._by_stem[str(path.parent).casefold(), path.stem.casefold()] = [path]
        # A file that has a picture of exactly its name is no other picture's.
        taken = {file for picture in pictures for file in self.of(picture)}
        for path in self._texts:
            if path not in taken and path.name not in NAME_FILES:
                # Label Studio may name it by the end of a URL, such as `?d=june%2Fa`.
                stem = re.split(r"[/\\]|\?d=", plain_name(without_picture_suffix(path.stem)))[-1]
                for spelling in {stem, before_upload(stem)}:
                    self._by_plain_stem[str(path.parent).casefold(), spelling].append(path)

    def of(self, picture: Path) -> list[Path]:
        folders = _label_folder_keys(picture.parent) if self._texts else []
        for index, spelling in ((self._by_stem, str.casefold), (self._by_plain_stem, plain_name)):
            for folder in folders:
                if found := index.get((folder, spelling(picture.stem))):
                    return found
        return []

    def strays(self, pictures: list[Path]) -> list[Path]:
        """Return the label files that belong to none of these pictures."""
        used = {file for picture in pictures for file in self.of(picture)}
        unused = [path for path in self._texts if path not in used and path.name not in NAME_FILES]
        real_used = {path.resolve() for path in used} if unused else set()
        folders = self.label_folders - {self._root}
        return [
            path
            for path in unused
            if (path.parent in folders or _holds_labels(path)) and path.resolve() not in real_used
        ]


@lru_cache(maxsize=4096)
def _label_folder_keys(pictures: Path) -> list[str]:
    return [str(folder).casefold() for folder in _label_folders(pictures)]


def _usual_label_folder(pictures: Path) -> Path:
    folders = _label_folders(pictures)
    return next((folder for folder in folders if folder != pictures and folder.is_dir()), folders[0])


def _label_folders(pictures: Path) -> list[Path]:
    """Return where the labels of a folder's pictures may be, with the usual place first."""
    parts = pictures.parts
    for picture_names in _PICTURE_FOLDERS:
        if places := [index for index, part in enumerate(parts) if part.lower() in picture_names]:
            usual, *others = (Path(*parts[: places[-1]], name, *parts[places[-1] + 1 :]) for name in _LABEL_FOLDERS)
            return [usual, pictures, *others]
    return [pictures, pictures / "labels"]


def _holds_labels(path: Path) -> bool:
    """Tells labels from notes and lists."""
    try:
        lines = _lines(path) if path.stat().st_size < 1_000_000 else []
    except (CrabmapError, OSError):
        return False
    return bool(lines) and all(len(line.values) > 3 for line in lines)


def _lines(path: Path) -> list[_Line]:
    lines = []
    for number, line in enumerate(label_text(path).translate(_FULL_WIDTH).splitlines(), 1):
        fields = line.replace(";", " ").split()
        if not fields or fields[0].startswith("#"):
            continue
        # Between spaces a comma is a decimal mark, and without them a separator.
        if len(fields) > 4:
            fields = [field.rstrip(",").replace(",", ".") for field in fields]
        else:
            fields = re.split(r"[,\s]+", line.strip())
        try:
            class_number, *values = map(float, fields)
        except ValueError:
            class_number = 0
            values = []
        lines.append(_Line(f"{path} line {number}", class_number, values))
    return lines


def _points(line: _Line, kind: LineKind, has_kpt_shape: bool) -> np.ndarray:
    """Return a polygon's corners, or two opposite corners of a box."""

    def fault(cause: str) -> CrabmapError:
        return CrabmapError(Code.DATASET_INVALID, f"{line.where} {cause}")

    if kind is LineKind.INVALID:
        other = "that and the keypoints of kpt_shape" if has_kpt_shape else "'class' and a polygon"
        raise fault(f"is neither 'class x y width height' nor {other}")
    if kind is LineKind.AMBIGUOUS:
        raise fault("could be a polygon or a box with keypoints; put 'task: segment' or 'task: pose' in data.yaml")
    points = np.reshape(line.values if kind is LineKind.POLYGON else line.values[:4], (-1, 2))
    if (points > 2).any():
        raise fault("seems to be in pixels; YOLO wants shares of the picture, from 0 to 1")
    if kind is LineKind.POLYGON:
        return points
    if len(line.values) == 5 and not 0 <= line.values[4] <= 1:
        raise fault("has a sixth number that is no confidence; export it without angles or track numbers")
    if (points[1] < 0).any():
        raise fault("has a negative width or height")
    return np.asarray(points[0] + [[-0.5], [0.5]] * points[1])
