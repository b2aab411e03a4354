"""YOLO: a text file of boxes or polygons per picture, as Ultralytics, Roboflow, CVAT and Label Studio lay them out."""

import re
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import yaml

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from edge.media.images import find_files
from trainer.data.formats.reading import (
    DatasetReading,
    LabelEntry,
    PictureFinder,
    label_lines,
    label_text,
    pictures_in,
    split_named_in,
)

_NAME_FILES = ("classes.txt", "obj.names", "classes.names", "labels/classes.txt", "labels/train/classes.txt")


def read(root: Path, settings_file: Path | None = None) -> DatasetReading:
    reading = DatasetReading()
    settings_file = settings_file or _settings_file(root)
    settings = _settings(settings_file) if settings_file else {}
    class_ids = {number: reading.class_id(name) for number, name in _names(root, settings).items()}
    class_ids = class_ids or {0: reading.class_id("crab")}
    splits = _listed_splits(root, settings) if settings_file and settings_file.parent == root else {}
    splits = splits or {path: split_named_in(path.relative_to(root).parent) for path in pictures_in(root)}

    texts = {
        str(path).casefold(): path
        for folder in {root, *(_label_folder(p.parent) for p in splits)}
        for path in find_files(folder, {".txt"})
    }
    unlabelled = []
    used = set()
    for path, split in splits.items():
        entry = LabelEntry(path, split)
        reading.entries.append(entry)
        places = [str(folder / f"{path.stem}.txt").casefold() for folder in (_label_folder(path.parent), path.parent)]
        label_file = next((texts[place] for place in places if place in texts), None)
        if label_file is None:
            unlabelled.append(entry)
            continue
        used.add(label_file)
        with reading.noting_faults(split):
            _read_labels(reading, entry, label_file, class_ids)
    reading.note_unlabelled(unlabelled)
    label_folders = {_label_folder(path.parent) for path in splits} - {root}
    for stray in sorted(set(texts.values()) - used):
        if stray.parent in label_folders and stray.name != "classes.txt":
            reading.warn(f"{stray} has no picture")
    return reading


def _label_folder(pictures: Path) -> Path:
    parts = list(pictures.parts)
    places = [index for index, part in enumerate(parts) if part.lower() in ("images", "jpegimages")]
    if places:
        parts[places[-1]] = "labels"
    return Path(*parts)


def _above(root: Path) -> list[Path]:
    """A folder that holds only the pictures, or one split, has the class names above it."""
    return list(root.parents[:2]) if root.name.lower() == "images" or split_named_in(Path(root.name)) else []


def _settings_file(root: Path) -> Path | None:
    own = sorted(root.glob("*.y*ml"), key=lambda path: (not path.stem.startswith("data"), path))
    files = [*own, *(folder / "data.yaml" for folder in _above(root))]
    return next((path for path in files if path.is_file() and "names" in _settings(path)), None)


def _settings(path: Path) -> dict[str, Any]:
    try:
        settings = yaml.load(label_text(path), yaml.BaseLoader)  # all as text, so that a class "no" is not False
    except yaml.YAMLError as error:
        raise CrabmapError(Code.DATASET_INVALID, f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    return {key.lower(): value for key, value in settings.items()} if isinstance(settings, dict) else {}


def _names(root: Path, settings: dict[str, Any]) -> dict[int, str]:
    files = [folder / name for folder in (root, *_above(root)) for name in _NAME_FILES if (folder / name).is_file()]
    names = settings.get("names") or (label_lines(files[0]) if files else [])
    names = [names] if isinstance(names, str) else names
    try:
        return {
            int(key): name.strip() for key, name in (names.items() if isinstance(names, dict) else enumerate(names))
        }
    except (ValueError, AttributeError) as error:
        raise CrabmapError(
            Code.DATASET_INVALID, f"the names in {root}'s YAML file must be a list, or map class numbers to names"
        ) from error


def _listed_splits(root: Path, settings: dict[str, Any]) -> dict[Path, str]:
    """What the YAML file lists: folders, or text files of pictures. One listed twice counts as val."""
    splits: dict[Path, str] = {}
    for split in ("train", "test", "val"):
        listed = settings.get(split) or []
        for name in [listed] if isinstance(listed, str) else listed:
            # The path may start on another computer, or with Roboflow's "../".
            parts = PureWindowsPath(str(settings.get("path", "")), str(name)).parts
            places = [root.joinpath(*parts[start:]) for start in range(len(parts)) if parts[start] not in ("..", "\\")]
            place = next((place for place in places if place.exists()), None if parts else root)
            if place is None and split == "train":
                raise CrabmapError(
                    Code.DATASET_INVALID, f"{root}'s YAML file lists {name} for training, which is not in that folder"
                )
            if place is not None and place.is_dir():
                splits |= dict.fromkeys(pictures_in(place), split)
            elif place is not None:
                find = PictureFinder(pictures_in(root))
                for line in label_lines(place):
                    if (picture := find(line, place)) is None:
                        raise CrabmapError(Code.DATASET_INVALID, f"{place} lists {line}, which is missing")
                    splits[picture] = split
    # Some files list one folder for both, which is no split at all.
    return dict.fromkeys(splits, "") if settings.get("train") == settings.get("val") else splits


def _read_labels(reading: DatasetReading, entry: LabelEntry, path: Path, class_ids: dict[int, int]) -> None:
    for number, line in enumerate(label_text(path).splitlines(), 1):
        where = f"{path} line {number}"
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
            values = []
        if len(values) < 4 or (len(values) > 5 and len(values) % 2):
            raise CrabmapError(
                Code.DATASET_INVALID, f"{where} is neither 'class x y width height' nor 'class' and a polygon"
            )
        if class_number not in class_ids:
            raise CrabmapError(
                Code.DATASET_INVALID,
                f"{where} has class {fields[0]}, which has no name; list it in data.yaml or classes.txt",
            )
        if max(values) > 2:
            raise CrabmapError(
                Code.DATASET_INVALID, f"{where} seems to be in pixels; YOLO wants shares of the picture, from 0 to 1"
            )
        points = np.reshape(values[: len(values) // 2 * 2], (-1, 2))
        if len(values) < 6:
            if (points[1] < 0).any():
                raise CrabmapError(Code.DATASET_INVALID, f"{where} has a negative width or height")
            points = points[0] + [[-0.5], [0.5]] * points[1]
        entry.model_labelled |= len(values) == 5  # only a detector writes a confidence
        reading.add(entry, where, class_ids[int(class_number)], points, [points] if len(points) > 4 else [])
